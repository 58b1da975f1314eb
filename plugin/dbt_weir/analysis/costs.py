"""How many bytes each run of a model reads: from a saved dry run, or else an upper bound from the catalog."""

from collections import Counter

from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.project.graph import named_in_sql
from dbt_weir.project.model import Node
from dbt_weir.warehouses.connection import NO_DRY_RUN, Accuracy, Estimate, Scanned

METHOD = "catalog table sizes"

_NOTE = "every table that it reads is counted whole, at its size when the catalog was written"


def estimate_of(model: Model, *, rebuild: bool = False) -> Estimate | None:
    """Prefer a saved dry run, even one with no figure, because the catalog may be stale."""
    cost = model.node.cost
    saved = cost and (cost.full_refresh if rebuild else cost.ordinary)
    if saved and saved.method == NO_DRY_RUN:
        return _catalog_bound(model, rebuild) or saved
    return saved or _catalog_bound(model, rebuild)


def known_bytes(estimate: Estimate | None) -> int | None:
    return None if estimate is None or estimate.accuracy is Accuracy.UNKNOWN else estimate.bytes


def _catalog_bound(model: Model, rebuild: bool) -> Estimate | None:
    node, facts = model.node, model.facts
    if not facts.has_sizes or (rebuild and not node.incremental):
        return None
    scans = _stored_scans(facts, node, node.code.full_refresh if rebuild else node.code.ordinary)
    if scans is None:
        return None
    if not rebuild and (node.snapshot or (node.incremental and node.incremental.strategy != "append")):
        # A snapshot compares its query with its table for inserts, updates and deletes, and then it merges.
        times = 3 if node.snapshot else 0
        scans = Counter({key: count * (times or 1) for key, count in scans.items()}) + Counter({node.id: times + 1})
    # Each batch may scan all that one query can, and their number is not known here.
    if node.incremental and node.incremental.strategy == "microbatch":
        return None
    tables = [(facts.model(node_id).node, times) for node_id, times in scans.items()]
    if missing := [table.name for table, _ in tables if table.stored_bytes is None]:
        return Estimate(
            None, Accuracy.UNKNOWN, METHOD, f"no dry run is saved, and the catalog has no size for {missing[0]}"
        )
    parts = [Scanned(table.relations[0], (table.stored_bytes or 0) * times) for table, times in tables]
    largest = max(parts, key=lambda part: part.bytes, default=None)
    return Estimate(sum(part.bytes for part in parts), Accuracy.UPPER_BOUND, METHOD, _NOTE, largest)


def _stored_scans(facts: Facts, node: Node, sql: str | None) -> Counter[str] | None:
    """Count the scans of stored tables, looking through views. Children go first, so each view is opened once."""
    scans = _scans(facts, node, sql)
    if scans is None:
        return None
    scans = scans.copy()
    while views := [key for key in scans if facts.model(key).node.is_inlined]:
        view = facts.model(max(views, key=facts.order.__getitem__)).node
        times, inner = scans.pop(view.id), _scans(facts, view, view.code.ordinary)
        if inner is None or view.id in inner:
            return None
        scans.update({key: count * times for key, count in inner.items()})
    return scans


def _scans(facts: Facts, node: Node, sql: str | None) -> Counter[str] | None:
    from dbt_weir.sql.table_counts import count_scans

    if sql is None or node.python:
        return None
    counted = facts.once(_scan_counts)
    if (node.id, sql) not in counted:
        named = (facts.model(key).node for key in named_in_sql(node.parents, facts.project.nodes))
        spellings = [(each.id, name) for each in (node, *named) for name in each.relations]
        counted[node.id, sql] = count_scans(sql, facts.engine.dialect.name, spellings)
    return counted[node.id, sql]


def _scan_counts(facts: Facts) -> dict[tuple[str, str], Counter[str] | None]:
    """Return an empty cache for `_scans`, by node and SQL, which lasts as long as the facts do."""
    return {}
