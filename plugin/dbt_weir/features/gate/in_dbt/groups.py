"""Finds the groups of models that tests tie together, orders dbt's queue around them, and settles each as it ends."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import networkx as nx  # type: ignore[import-untyped]

from dbt_weir.bridge.compat import FailFastError, RunStatus
from dbt_weir.bridge.messages import describe_crash, say
from dbt_weir.features.gate.in_dbt.context import GateContext
from dbt_weir.features.gate.in_dbt.group import CANNOT_BE_TAKEN_BACK, Group
from dbt_weir.features.gate.in_dbt.scope import GateTest


class Groups:
    """Thread-safe. Where models cannot be taken back there are no groups, and tests gate only before the commit."""

    def __init__(self, task: Any, gate: GateContext) -> None:
        self._task, self._gate = task, gate
        self._groups: dict[str, Group] = {}
        if gate.can_take_back:
            nodes, tests = gate.collector.project.nodes, gate.scope.tests
            last = {key for key, node in nodes.items() if node.materialized in CANNOT_BE_TAKEN_BACK}
            self._groups = {key: Group(gate, [key]) for key in {key for test in tests for key in test.models}}
            for node_ids in _group_and_order(task, tests, last, self._rows_spared):
                self._groups.update(dict.fromkeys(node_ids, Group(gate, node_ids)))

    def _rows_spared(self, node_id: str) -> int:
        """Return how many rows need no copy if the model is built last. A microbatch model always needs a copy."""
        collector = self._gate.collector
        node = collector.project.nodes.get(node_id)
        if node is None or not node.gated or collector.branches.is_batched(node_id):
            return 0
        release = self._gate.history.current(node_id)
        return (release and release.rows) or int(bool(node.incremental or node.snapshot))

    def of(self, node_id: str) -> Group | None:
        return self._groups.get(node_id)

    def finished(self, result: Any) -> None:
        """Take dbt's result for a node. This never raises an error, since dbt would then wait for ever."""
        key, gate = result.node.unique_id, self._gate
        try:
            gate.pending.discard(key)
            gate.views.put_back([key], gate.pending)
            group = self.of(key)
            for failed in group.settle() if group and group.finished(result) else ():
                self._task._mark_dependent_errors(failed.node.unique_id, failed, None)
                if self._task.args.fail_fast:
                    self._task._raise_next_tick = FailFastError("a model was taken back", failed, failed.node)
        except Exception as error:
            result.status, result.message = RunStatus.Error, f"the gate could not finish: {describe_crash(error)}"

    def finish(self) -> None:
        """Settle the groups that are still waiting for a model, as they are after Ctrl-C or --fail-fast."""
        self._gate.pending.clear()
        for group in dict.fromkeys(self._groups.values()):
            try:
                group.settle()
            except Exception as error:
                say(f"some models are left unsettled: {describe_crash(error)}", error=True)
        self._gate.views.put_back(None, ())


def _group_and_order(
    task: Any, tests: Iterable[GateTest], last: Collection[str], size: Callable[[str], int]
) -> list[set[str]]:
    """Return the groups, each with the nodes that lie between its models, and make their readers wait for them.

    The model that is built last in a group needs no copy. That place goes to the models in `last`, or else to the
    largest one that no other model of the group reads.
    """
    shared = [test for test in tests if len(test.reads) > 1 and not test.why_not_gating]
    if not shared:
        return []
    queue = task.job_queue
    graph, tied = queue.graph, nx.DiGraph(queue.graph)
    # With these edges a test's models form a cycle, and so does whatever is built from one and read by another.
    tied.add_edges_from(
        (key, model) for test in shared for key in test.reads for model in test.models if key != model and key in graph
    )
    groups = list(nx.strongly_connected_components(tied))
    for group in groups:
        for key in sorted(group.intersection(last)) or [max(_leaves(graph, group), key=size)]:
            graph.add_edges_from([(other, key) for other in group - {key} - nx.descendants(graph, key)])
        waiting = {other for key in group for other in tied.successors(key)} - group
        graph.add_edges_from((leaf, other) for leaf in _leaves(graph, group) for other in waiting)
    # dbt has taken nothing from its queue yet, so the queue can be replaced by one that has the added edges.
    task.job_queue = type(queue)(graph, queue.manifest, queue.get_selected_nodes())
    return [group for group in groups if len(group) > 1]


def _leaves(graph: Any, group: set[str]) -> list[str]:
    return sorted(key for key in group if group.isdisjoint(graph.successors(key)))
