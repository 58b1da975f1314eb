"""Computes facts over the graph with parents before children."""

from collections.abc import Callable, Iterable, Mapping
from typing import Generic, TypeVar

from dbt_weir.project.model import Node

T = TypeVar("T")


class PerNode(Generic[T]):
    """Computes and keeps one fact for each node, parents first. It does not recurse, so any depth is safe."""

    def __init__(self, nodes: Mapping[str, Node], find: Callable[[Node], T]) -> None:
        self._nodes, self._find = nodes, find
        self.known: dict[str, T] = {}

    def of(self, node_id: str) -> T:
        if node_id in self.known:
            return self.known[node_id]
        pending = [node_id]
        while pending:
            node = self._nodes[pending[-1]]
            if missing := [parent for parent in node.parents if parent not in self.known]:
                pending += missing
            elif pending.pop() not in self.known:
                self.known[node.id] = self._find(node)
        return self.known[node_id]


def in_levels(nodes: Iterable[Node]) -> list[list[Node]]:
    """Split the nodes into groups, each of which depends only on earlier groups."""
    depth: dict[str, int] = {}
    levels: dict[int, list[Node]] = {}
    for node in nodes:
        depth[node.id] = max((depth[parent] + 1 for parent in node.parents), default=0)
        levels.setdefault(depth[node.id], []).append(node)
    return list(levels.values())
