"""Partitioned tables whose readers mostly filter on another column."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from dbt_weir.analysis.facts import Facts
from dbt_weir.sql.values import Edge, Flow


class Mismatch(Struct, frozen=True):
    node: str
    column: str
    # How many models filter on `column` and on no partition column, out of how many filter the table at all.
    readers: int
    of: int


def mismatches(facts: Facts, node_ids: Iterable[str]) -> Iterator[Mismatch]:
    """Yield those of these tables that most readers filter on one column that is not a partition column."""
    nodes = facts.project.nodes
    tables = {key for key in node_ids if nodes[key].partition_by and not nodes[key].is_inlined}
    leading = set(tables)
    # By table and by reader, the columns that are filtered.
    filtered: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for node in nodes.values():
        if leading.isdisjoint(node.parents):
            continue
        if node.is_inlined:
            leading.add(node.id)
        query = facts.model(node.id).columns.ordinary
        for edge in _stored(facts, query.filtered if query else ()):
            if edge.node != node.id and edge.node in tables:
                filtered[edge.node][node.id].add(edge.column.lower())
    for node_id, readers in filtered.items():
        keys = {key.column.lower() for key in nodes[node_id].partition_by}
        keys |= {"_partitiondate"} if "_partitiontime" in keys else set()
        others = Counter(
            column for columns in readers.values() if keys.isdisjoint(columns) for column in sorted(columns)
        )
        for column, count in others.most_common(1):
            if count > 1 and count * 2 > len(readers):
                yield Mismatch(node_id, column, count, len(readers))


def _stored(facts: Facts, edges: tuple[Edge, ...]) -> Iterator[Edge]:
    """Yield the columns of stored tables that these columns come from, looking through views."""
    pending, seen = list(edges), set(edges)
    while pending:
        edge = pending.pop()
        model = facts.model(edge.node)
        if not model.node.is_inlined:
            yield edge
            continue
        shape, index = model.columns.shape, model.columns.index.get(edge.column.lower())
        found = [rest.column(edge.column) for rest in shape.rests] if index is None else [shape.values[index]]
        below = {Edge(e.node, e.column) for value in found for e in value.edges if e.flow <= Flow.DERIVED}
        pending += below - seen
        seen |= below
