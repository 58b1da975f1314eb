"""Nodes that are one table: a seed and the sources that point at it, or a source and the model that builds it."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from dbt_weir.project.model import Node
from dbt_weir.project.values import without_quotes


def group_by_table(nodes: Iterable[Node]) -> Mapping[str, tuple[str, ...]]:
    """Return the ids of the other nodes with the same table, for each node that shares one with a source or seed."""
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        if node.relations:
            # A source has quoting settings of its own.
            groups.setdefault(without_quotes(node.relations[0]), []).append(node)
    return {
        node.id: tuple(other.id for other in group if other is not node)
        for group in groups.values()
        if len(group) > 1 and not all(each.has_query for each in group)
        for node in group
    }


def merged(node: Node, others: Sequence[Node]) -> Node:
    """Return a source or a seed with the columns that the other sources and seeds of its table declare."""
    inputs = [other for other in others if not other.has_query]
    if not inputs or node.has_query:
        return node
    sightings = [each.observed for each in (node, *inputs) if each.observed]
    return replace(
        node,
        columns=tuple(column for each in (*inputs, node) for column in each.columns),
        observed=max(sightings, key=lambda observed: observed.live, default=None),
        pin_schema=any(each.pin_schema for each in (node, *inputs)),
    )
