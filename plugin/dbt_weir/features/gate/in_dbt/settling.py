"""Follows a run node by node, and settles each group of models as soon as the last of them is done."""

from typing import Any

from dbt_weir.bridge.compat import FailFastError, RunStatus
from dbt_weir.bridge.messages import describe_crash, say
from dbt_weir.features.gate.in_dbt.group import CANNOT_BE_TAKEN_BACK, Group, Shared
from dbt_weir.features.gate.in_dbt.order import group_and_order


class Settling:
    """Thread-safe. Without `can_take_back` there are no groups, and a test gates only where it can run first."""

    def __init__(self, task: Any, shared: Shared, *, can_take_back: bool) -> None:
        self._task, self._shared, self.can_take_back = task, shared, can_take_back
        self.pending = shared.pending
        self._groups: dict[str, Group] = {}
        if can_take_back:
            nodes, tests = shared.survey.project.nodes, shared.scope.tests
            last = {key for key, node in nodes.items() if node.materialized in CANNOT_BE_TAKEN_BACK}
            self._groups = {key: Group(shared, [key]) for key in {key for one in tests for key in one.models}}
            for node_ids in group_and_order(task, tests, last, self._rows_spared):
                self._groups.update(dict.fromkeys(node_ids, Group(shared, node_ids)))

    def _rows_spared(self, node_id: str) -> int:
        """How many rows need no copy if it is built last. Batches are committed one by one, so they always need one."""
        survey = self._shared.survey
        node = survey.project.nodes.get(node_id)
        if node is None or not node.gated or survey.branches.is_batched(node_id):
            return 0
        release = self._shared.archive.current(node)
        return (release and release.rows) or int(bool(node.incremental or node.snapshot))

    def group_of(self, node_id: str) -> Group | None:
        return self._groups.get(node_id)

    def finished(self, result: Any) -> None:
        """It never raises an error, since dbt would wait for ever for the node's result."""
        key = result.node.unique_id
        try:
            group = self._groups.get(key)
            self.pending.discard(key)
            self._shared.views.put_back([key], self.pending)
            is_last = group is not None and group.finished(result)
            for failed in group.settle() if group and is_last else ():
                self._task._mark_dependent_errors(failed.node.unique_id, failed, None)
                if self._task.args.fail_fast:
                    self._task._raise_next_tick = FailFastError("a model was taken back", failed, failed.node)
        except Exception as error:
            result.status, result.message = RunStatus.Error, f"the gate could not finish: {describe_crash(error)}"

    def finish(self) -> None:
        """After Ctrl-C or --fail-fast, some groups are still waiting for models that will not come."""
        self.pending.clear()
        for group in dict.fromkeys(self._groups.values()):
            try:
                group.settle()
            except Exception as error:
                say(f"some models are left unsettled: {describe_crash(error)}", error=True)
        self._shared.views.put_back(None, ())
