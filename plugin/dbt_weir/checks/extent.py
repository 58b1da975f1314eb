"""How far a finding goes, so that the baseline can tell when an accepted finding has become worse.

A rule needs no entry here if what it finds is simply there or not. Baselines store the names of the parts, such as
"data from raw.people.email", so those words must not change.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from hashlib import sha256

from dbt_weir.analysis.costs import estimate_of, known_bytes
from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.analysis.lineage import STAR
from dbt_weir.analysis.own_macros import own_macros
from dbt_weir.checks.budgets import FULL_REFRESH, in_the_period
from dbt_weir.checks.findings import Finding
from dbt_weir.checks.rules.ml import missing_declarations
from dbt_weir.checks.rules.stream import FEWEST_REPLICAS
from dbt_weir.project.baseline import BYTES, Extent, beyond
from dbt_weir.project.definitions import query_text
from dbt_weir.project.durations import in_days
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node
from dbt_weir.sql.shapes import Guard

# Telling a hash from clear text means parsing the SQL again, so that level is worked out only when it is needed.
_Level = int | Callable[[], int]
_Parts = Mapping[str, _Level]
_CLEAR = 3
# Stands for "for ever" and "too many to list".
_UNBOUNDED = 1_000_000
_STRING_OR_LAYOUT = re.compile(r"""('[^'\n]*'|"[^"\n]*")|--[^\n{]*(?=\n|\Z)|\{#.*?#\}|/\*[^{]*?\*/|\s+""", re.DOTALL)


def extent_of(facts: Facts, finding: Finding, seen: Extent | None = None) -> Extent | None:
    """Return None if the finding cannot be measured. Data that was `seen` as clear text is assumed to still be."""
    measure = _unchecked if finding.undecided else _MEASURES.get(finding.rule) or _MEASURES.get(finding.check)
    if not (measure and finding.node):
        return None
    clear = {name for name, level in (seen or {}).items() if level == _CLEAR}
    parts = measure(facts.model(finding.node), finding).items()
    return {name: level if isinstance(level, int) else _CLEAR if name in clear else level() for name, level in parts}


def is_worse(facts: Facts, finding: Finding, earlier: Facts, same: Finding) -> bool:
    """Whether a finding goes further than the same one did in an earlier state of the project."""
    before = None if finding.undecided else extent_of(earlier, same)
    return before is not None and bool(beyond(before, extent_of(facts, finding, before) or {}))


def _personal(model: Model, column: str | None = None) -> dict[str, _Level]:
    """Each tagged column that reaches `column` (or any column) is a part, of level 1 if hashed, 2 masked, 3 clear."""
    from dbt_weir.analysis.inventory import MarkId, mark_id, origins, trace

    def level(at: MarkId, origin: str) -> int:
        return origins(model.facts, at)[origin] + 1

    found: dict[str, _Level] = {}
    for each in (each for each in model.personal if column in (None, each.column)):
        at, where = mark_id(each.mark), "" if column else f"{model.node.name}.{each.column} with ".lower()
        found |= {f"{where}data of class {name}": 1 for name in trace(model.facts, at).classes}
        mark_ids = [at]
        for above in mark_ids:
            feeds = trace(model.facts, above).feeds
            mark_ids += feeds.difference(mark_ids)
            if not feeds:
                found[f"{where}data from {above[1].lower()}"] = partial(level, at, above[1])
    return found


def _of_column(model: Model, finding: Finding) -> _Parts:
    return _personal(model, finding.column)


def _of_table(model: Model, finding: Finding) -> _Parts:
    return _personal(model)


def _untagged(model: Model, finding: Finding) -> _Parts:
    from dbt_weir.analysis.inventory import received

    readers = [e.name for e in model.exposures if any(each.column == finding.column for each in received(e, model))]
    audience = [f"the exposure {name}" for name in readers] + ["public access"] * model.node.public
    return {**_of_column(model, finding), **dict.fromkeys(audience, 1)}


def _retention(model: Model, finding: Finding) -> _Parts:
    own, most = (
        in_days(node.privacy.retention or "") or 0 for node in (model.node, model.facts.node(finding.cause or ""))
    )
    return {**_personal(model), "days too long": round(max(0, min(own - most, _UNBOUNDED)))}


def _egress(model: Model, finding: Finding) -> _Parts:
    regions = {f"the region {region}": 1 for reader, region in model.node.privacy.exports if reader == finding.subject}
    return {**_personal(model), **regions}


def _over_budget(model: Model, finding: Finding) -> _Parts:
    estimate = estimate_of(model, rebuild=finding.subject == FULL_REFRESH)
    return {BYTES: in_the_period(model.node, finding.subject, estimate) or 0}


def _jump(model: Model, finding: Finding) -> _Parts:
    node = model.node
    return {BYTES: max(known_bytes(node.cost.ordinary if node.cost else None) or 0, node.history[-1].actual or 0)}


def _open_scans(model: Model, finding: Finding) -> _Parts:
    is_missing = finding.rule == "partition/missing-filter"
    scans = [scan for scan in model.open_scans if scan.table == finding.subject and is_missing != bool(scan.unprunable)]
    return {"scans": sum(scan.times for scan in scans)}


def _coverage(model: Model, finding: Finding) -> _Parts:
    gaps = {name for name, gap in model.gaps.items() if not gap.unread and not gap.traced}
    if STAR in gaps:
        return {"unresolved columns": _UNBOUNDED, "percent unresolved": 100}
    return {"unresolved columns": len(gaps), "percent unresolved": 100 * len(gaps) // len(model.columns.shape.names)}


def _drift(model: Model, finding: Finding) -> _Parts:
    real = {name.lower() for name, _ in model.node.observed.columns} if model.node.observed else set()
    return {} if (finding.column or "").lower() in real else {"a missing column": 1}


def _append(model: Model, finding: Finding) -> _Parts:
    query = model.columns.ordinary
    return {} if query and query.guard is Guard.OVERLAPS else {"no guard at all": 1}


def _feature(model: Model, finding: Finding) -> _Parts:
    columns = (column for column in model.lineage if column.name.lower() == (finding.column or "").lower())
    names = (f"{model.facts.node(each.node).name}.{each.column}" for column in columns for each in column.origins)
    return {f"data from {name.lower()}": 1 for name in (*names, *finding.via[:1])}


def _undeclared(model: Model, finding: Finding) -> _Parts:
    exposures = (exposure for exposure in model.facts.project.exposures if exposure.id == finding.subject)
    missing = (keys for exposure in exposures for keys in missing_declarations(exposure).values())
    return {"missing declarations": sum(map(len, missing))}


def _replicas(model: Model, finding: Finding) -> _Parts:
    copies = model.node.topic.properties.get("replication.factor", "") if model.node.topic else ""
    return {"missing replicas": max(0, FEWEST_REPLICAS - (int(copies) if copies.isdigit() else 1))}


def _lag(model: Model, finding: Finding) -> _Parts:
    topic = model.node.topic
    late = topic.lag_alert - topic.freshness if topic and topic.lag_alert and topic.freshness else None
    return {"seconds late": int(late.total_seconds())} if late else {}


def _custom(model: Model, finding: Finding) -> _Parts:
    """Only the message says what a custom rule found, so a finding with another message counts as worse."""
    return {f"the message {_short_hash(finding.message)}": 1}


def _unchecked(model: Model, finding: Finding) -> _Parts:
    """An unverified finding is accepted only until the code changes, in this model or between it and the gap."""
    facts, nodes = model.facts, model.facts.project.nodes
    ancestors = reach([model.node.id], lambda key: nodes[key].parents)
    on_the_way: set[str] = set()
    for node in (node for node in nodes.values() if node.id in ancestors):
        is_gap = node.id in (finding.cause, model.node.id) or (
            node.has_query and facts.model(node.id).columns.not_analysed
        )
        if is_gap or not on_the_way.isdisjoint(node.parents):
            on_the_way.add(node.id)
    found: dict[str, _Level] = {
        f"the code of {nodes[key].name} ({_code(facts, nodes[key])})": 1 for key in on_the_way if nodes[key].has_query
    }
    # Personal data that newly arrives at the gap may pass through it unseen.
    for key in {parent for each in on_the_way for parent in nodes[each].parents} if finding.check == "pii" else ():
        found |= _personal(facts.model(key))
    return found


def _code(facts: Facts, node: Node) -> str:
    """Return a hash of the code that leaves out layout, comments and `config()`."""
    query = query_text(node.raw_code)
    if node.python:
        return _short_hash(query)
    texts = (query, *own_macros(facts, query))
    return _short_hash("".join(_STRING_OR_LAYOUT.sub(r"\1", text) for text in texts).lower())


def _short_hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:12]


_MEASURES: dict[str, Callable[[Model, Finding], _Parts]] = {
    "pii/untagged": _untagged,
    "pii/not-allowed": _of_column,
    "pii/no-erasure": _of_table,
    "pii/no-subject-key": _of_table,
    "pii/outlives-retention": _retention,
    "cost/over-budget": _over_budget,
    "cost/jump": _jump,
    "cost/egress": _egress,
    "partition/missing-filter": _open_scans,
    "partition/unprunable-filter": _open_scans,
    "lineage/coverage": _coverage,
    "contract/source-drift": _drift,
    "rerun/unguarded-append": _append,
    "ml/leakage": _feature,
    "ml/possible-leakage": _feature,
    "ml/incomplete-exposure": _undeclared,
    "stream/low-replication": _replicas,
    "stream/no-lag-alert": _lag,
    "custom": _custom,
}
