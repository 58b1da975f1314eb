"""Walks over the graph. None recurses, so a chain may be any length."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from dbt_weir.errors import InputError
from dbt_weir.project.artifacts import WRITE_MANIFEST
from dbt_weir.project.model import Node

T = TypeVar("T")


def parents_first(parents: Mapping[str, Sequence[str]], subject: object) -> list[str]:
    """Order the ids with parents first, in a way that does not depend on the manifest's order."""
    for child, needed in parents.items():
        for parent in needed:
            if parent not in parents:
                raise InputError(subject, f"{child} depends on {parent}, which is missing or disabled", WRITE_MANIFEST)
    try:
        return list(TopologicalSorter({child: sorted(parents[child]) for child in sorted(parents)}).static_order())
    except CycleError as error:
        cycle = error.args[1]
        shown = " -> ".join(cycle if len(cycle) <= 8 else [*cycle[:4], "...", *cycle[-2:]])
        raise InputError(subject, f"has a cycle: {shown}", "remove one of these refs, and run `dbt compile`") from None


def named_in_sql(parents: Iterable[str], nodes: Mapping[str, Node]) -> list[str]:
    """Return the nodes that a query with these parents names. dbt writes an ephemeral parent's SQL into it."""
    found = list(dict.fromkeys(parents))
    seen = set(found)
    for key in found:
        if nodes[key].materialized == "ephemeral":
            found += (parent for parent in nodes[key].parents if parent not in seen)
            seen.update(nodes[key].parents)
    return found


def with_descendants(nodes: Mapping[str, Node], start: Iterable[str]) -> set[str]:
    """Return these ids and all that is downstream of them. `nodes` has parents before children."""
    found = set(start)
    for node in nodes.values():
        if not found.isdisjoint(node.parents):
            found.add(node.id)
    return found


def reach(start: Iterable[T], step: Callable[[T], Iterable[T]], depth: int | None = None) -> set[T]:
    """Return the start, and everything that lies within `depth` steps of it."""
    found = set(start)
    edge, taken = set(found), 0
    while edge and taken != depth:
        edge = {other for item in edge for other in step(item) if other not in found}
        found |= edge
        taken += 1
    return found
