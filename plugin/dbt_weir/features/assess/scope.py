"""How far an assessment reaches: what it inspected, what it did not, and what its evidence does not prove."""

from collections.abc import Iterator, Sequence

from dbt_weir.checks.findings import Audit
from dbt_weir.features.assess import criteria
from dbt_weir.features.assess.evidence import ReleaseEvidence
from dbt_weir.features.assess.result import Criterion, CriterionStatus
from dbt_weir.reports.staleness import not_compared
from dbt_weir.reports.terminal import count

_NEVER_SEEN = (
    "Consumers that are not registered as exposures, such as dashboards and queries written by hand",
    "A live schema registry, stream broker or data catalog",
    "Shadow traffic, and concept drift in a model that is serving",
    "The warehouse's grants, backups and bills",
    "Stalled models, and jumps in volume or cost, in the warehouse's record of runs: `weir status` shows them",
)
# What even a criterion that passes does not prove. Each is listed only if its criterion applies.
_NOT_PROVED = {
    criteria.SCHEMA: "That the base is what production runs",
    criteria.RERUNS: "That a re-run is safe for deliveries unlike those that were replayed",
    criteria.QUALITY: "That the data is right in ways that no test states, or that no table was changed outside dbt",
    criteria.PERSONAL_DATA: "That a column with no tag and a harmless name holds nothing personal",
    criteria.SCANS: "That a scan stays within its budget as the tables grow",
    criteria.LINEAGE: "That a catalog has the lineage, which `weir export openlineage` sends",
    criteria.FRESHNESS: "That a fresh source is complete",
    "experiments": "That an experiment's effect is real",
    "ml": "That a model trained on the data is any good",
}


def inspected(release: ReleaseEvidence) -> Iterator[str]:
    models = sum(node.has_query for node in release.nodes.values())
    tables = len(release.nodes) - models
    yield f"The code and declarations of {count(models, 'model')} and {count(tables, 'source or seed table')}"
    if release.diff:
        yield f"The difference from the base: {count(len(release.diff.verdicts), 'change')}"
    standing = release.standing
    tests = [test.id for test in standing.tests if not release.nodes.keys().isdisjoint((test.node, *test.reads))]
    present = {key for key in (*release.nodes, *tests) if not isinstance(standing.runs.get(key, ""), str)}
    sources = present & standing.limits.keys()
    numbers = {
        "build": len(present & release.nodes.keys()) - len(sources),
        "test": len(present.intersection(tests)),
        "freshness check": len(sources),
        "replay": sum(not isinstance(standing.replays.get(key, ""), str) for key in release.nodes),
        "dry run": sum(node.cost is not None for node in release.nodes.values()),
    }
    if results := ", ".join(count(number, noun) for noun, number in numbers.items() if number):
        yield f"Results of this code{f' on the target {standing.target}' if standing.target else ''}: {results}"


def not_inspected(release: ReleaseEvidence, audit: Audit) -> Iterator[str]:
    if release.is_selection:
        outside = len(release.facts.project.nodes) - len(audit.checked) - len(audit.ungoverned)
        yield f"{count(outside, 'node')} outside the selection"
    if audit.ungoverned:
        yield f"{count(len(audit.ungoverned), 'node')} of installed packages"
    files = release.facts.project.files
    if files is None or files.root is None:
        yield "The project's files, which were not found: only the manifest was read"
    elif files.not_compared:
        yield f"Whether these changed after the manifest was written: {not_compared(files)}"
    yield from release.standing.unused
    yield from _NEVER_SEEN
    if any(column.subject for node in release.facts.project.nodes.values() for column in node.columns):
        yield "Whether each erasure has finished: `weir erase --receipts` shows it"


def not_proved(judged: Sequence[Criterion]) -> Iterator[str]:
    applying = (criterion.id for criterion in judged if criterion.status is not CriterionStatus.NOT_APPLICABLE)
    return filter(None, map(_NOT_PROVED.get, applying))
