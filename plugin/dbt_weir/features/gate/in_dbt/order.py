"""Groups the models that a test ties together, and has the rest of the run wait until each group is decided."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import networkx as nx  # type: ignore[import-untyped]

from dbt_weir.features.gate.in_dbt.scope import GateTest


def group_and_order(
    task: Any, tests: Iterable[GateTest], last: Collection[str], size: Callable[[str], int]
) -> list[set[str]]:
    """Return the groups, each with the nodes that lie between its models.

    The last model of a group needs no copy. That place goes to those in `last`, or else to the largest that can wait.

    dbt has not taken anything from its queue yet, so the queue is replaced by one with the added edges.
    """
    shared = [one for one in tests if len(one.reads) > 1 and not one.excuse]
    if not shared:
        return []
    queue = task.job_queue
    graph, tied = queue.graph, nx.DiGraph(queue.graph)
    # With these edges a test's models form a cycle, and so does whatever is built from one and read by another.
    tied.add_edges_from(
        (key, model) for one in shared for key in one.reads for model in one.models if key != model and key in graph
    )
    groups = list(nx.strongly_connected_components(tied))
    for group in groups:
        for key in sorted(group.intersection(last)) or [max(_ends(graph, group), key=size)]:
            graph.add_edges_from([(other, key) for other in group - {key} - nx.descendants(graph, key)])
        waiting = {other for key in group for other in tied.successors(key)} - group
        graph.add_edges_from((end, other) for end in _ends(graph, group) for other in waiting)
    task.job_queue = type(queue)(graph, queue.manifest, queue.get_selected_nodes())
    return [group for group in groups if len(group) > 1]


def _ends(graph: Any, group: set[str]) -> list[str]:
    return sorted(key for key in group if group.isdisjoint(graph.successors(key)))
