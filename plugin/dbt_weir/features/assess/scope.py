"""How far an assessment reaches: what it inspected, what it did not, and what its evidence does not prove."""

from collections.abc import Iterator, Sequence

from dbt_weir.checks.findings import Audit
from dbt_weir.features.assess import criteria as gates
from dbt_weir.features.assess.case import Case, counted
from dbt_weir.features.assess.result import Criterion, GateStatus

_NEVER_SEEN = (
    "Consumers that are not registered as exposures, such as dashboards and queries written by hand",
    "A live schema registry, stream broker or data catalog",
    "Shadow traffic, and concept drift in a model that is serving",
    "The warehouse's grants, backups and bills",
    "Stalled models, and jumps in volume or cost, in the warehouse's record of runs: `weir status` shows them",
)
# By gate. Each is said only where the gate applies.
_NOT_PROVED = {
    gates.SCHEMA: "That the base is what production runs",
    gates.RERUNS: "That a re-run is safe for deliveries unlike those that were replayed",
    gates.QUALITY: "That the data is right in ways that no test states, or that no table was changed outside dbt",
    gates.PERSONAL_DATA: "That a column with no tag and a harmless name holds nothing personal",
    gates.SCANS: "That a scan stays within its budget as the tables grow",
    gates.LINEAGE: "That a catalog has the lineage, which `weir export openlineage` sends",
    gates.FRESHNESS: "That a fresh source is complete",
    "experiments": "That an experiment's effect is real",
    "ml": "That a model trained on the data is any good",
}


def inspected(case: Case) -> Iterator[str]:
    models = sum(node.has_query for node in case.nodes.values())
    tables = len(case.nodes) - models
    yield f"The code and declarations of {counted(models, 'model')} and {counted(tables, 'source or seed table')}"
    if case.diff:
        yield f"The difference from the base: {counted(len(case.diff.verdicts), 'change')}"
    standing = case.standing
    tests = [test.id for test in standing.tests if not case.nodes.keys().isdisjoint((test.node, *test.reads))]
    present = {key for key in (*case.nodes, *tests) if not isinstance(standing.runs.get(key, ""), str)}
    sources = present & standing.limits.keys()
    numbers = {
        "build": len(present & case.nodes.keys()) - len(sources),
        "test": len(present.intersection(tests)),
        "freshness check": len(sources),
        "replay": sum(not isinstance(standing.replays.get(key, ""), str) for key in case.nodes),
        "dry run": sum(node.cost is not None for node in case.nodes.values()),
    }
    if results := ", ".join(counted(number, noun) for noun, number in numbers.items() if number):
        yield f"Results of this code{f' on the target {standing.target}' if standing.target else ''}: {results}"


def not_inspected(case: Case, audit: Audit) -> Iterator[str]:
    if case.is_selection:
        outside = len(case.facts.project.nodes) - len(audit.checked) - len(audit.ungoverned)
        yield f"{counted(outside, 'node')} outside the selection"
    if audit.ungoverned:
        yield f"{counted(len(audit.ungoverned), 'node')} of installed packages"
    files = case.facts.project.files
    if files is None or files.root is None:
        yield "The project's files, which are not at hand: the manifest stands for them"
    elif files.not_compared:
        yield f"Whether these changed after the manifest was written: {'; '.join(files.not_compared)}"
    yield from case.standing.unused
    yield from _NEVER_SEEN
    if any(column.subject for node in case.facts.project.nodes.values() for column in node.columns):
        yield "Whether each erasure has finished: `weir erase --receipts` shows it"


def not_proved(judged: Sequence[Criterion]) -> Iterator[str]:
    applying = (gate.id for gate in judged if gate.status is not GateStatus.NOT_APPLICABLE)
    return filter(None, map(_NOT_PROVED.get, applying))
