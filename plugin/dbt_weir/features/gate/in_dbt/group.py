"""Models that are published together or not at all, since a test can judge them only once they are committed.

Each model is copied before it is built, and is recorded as unsettled. When the last one is done, each is either
confirmed or taken back, which means that it gets its previous contents again.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.compat import RunStatus, TestStatus
from dbt_weir.bridge.connection import committed
from dbt_weir.bridge.messages import WeirError, say
from dbt_weir.features.gate import messages
from dbt_weir.features.gate.in_dbt.context import GateContext
from dbt_weir.features.gate.in_dbt.dbt_nodes import update_cache
from dbt_weir.features.gate.in_dbt.gate_tests import run_on_committed_tables
from dbt_weir.features.gate.in_dbt.post_hooks import PostHooks
from dbt_weir.features.gate.in_dbt.scope import GateTest
from dbt_weir.project.model import Node
from dbt_weir.reports.rejected_rows import RejectedRow
from dbt_weir.reports.terminal import safe
from dbt_weir.state.releases import undo
from dbt_weir.state.releases.records import CHANGE_THE_TABLE, Outcome, Release, TestResult, Verdict
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.engine import TestedOn
from dbt_weir.warehouses.errors import is_lost
from dbt_weir.warehouses.relation import Relation

# These materializations write outside their relation, or to one into which no rows can be inserted.
CANNOT_BE_TAKEN_BACK = ("external", "materialized_view", "table_function")
_BUILT_IN = ("table", "view", "incremental", "snapshot")


@dataclass
class _Change:
    """A model of the group that has started to run, and may have to be taken back."""

    node: Node
    hooks: PostHooks
    tests: dict[str, GateTest] = field(default_factory=dict)
    # None if it cannot be taken back.
    saved: undo.Saved | None = None
    # The warehouse's error, if it refused to copy the table.
    copy_error: str = ""
    # Its table may change before the gate is reached, so a rollback would not be enough.
    written_early: bool = False

    @property
    def was_a_view(self) -> bool:
        return self.saved is not None and self.saved.is_view


class Group:
    """Thread-safe."""

    def __init__(self, gate: GateContext, node_ids: Iterable[str]) -> None:
        self._gate, self._adapter, self._lock = gate, gate.collector.adapter, Lock()
        self._pending = set(node_ids)
        self._is_one_model = len(self._pending) == 1
        self._changes: dict[str, _Change] = {}
        # What each test says of the tables as they now are, and the rows that failed it.
        self._verdicts: dict[str, TestResult] = {}
        self._rows: list[RejectedRow] = []
        # dbt's result for each node of the group that has finished.
        self._results: dict[str, Any] = {}

    def save_early(self, node: Node, model: Any) -> None:
        """Save a model whose pre-hook or Jinja is about to write to its table outside the transaction."""
        if node.materialized not in CANNOT_BE_TAKEN_BACK:
            self.admit(node, model, (), (), always=True)
            self._changes[node.id].written_early = True

    def admit(
        self, node: Node, model: Any, before: Sequence[GateTest], after: Sequence[GateTest], *, always: bool = False
    ) -> PostHooks | None:
        """Save the model if it may have to be taken back, and return its post-hooks. Otherwise return None.

        `before` and `after` are the tests to run before its commit and after it.
        """
        with self._lock:
            change = self._changes.get(node.id)
            is_new = change is None
            if change is None:
                if not (after or always) and self._needs_no_copy(node, before):
                    return None
                if node.materialized in CANNOT_BE_TAKEN_BACK and self._failed():
                    raise WeirError(messages.not_written(node, self._failed()))
                hooks = PostHooks(self._gate.collector, model, provisional=True)
                change = self._changes[node.id] = _Change(node, hooks)
            change.tests.update({test.id: test for test in (*before, *after)})
        try:
            if is_new and node.materialized not in CANNOT_BE_TAKEN_BACK:
                change.saved = self._save(node)
        except QueryError as error:
            # A service that was not run for real may refuse to clone some tables, such as one with a row filter.
            if self._gate.engine.tested_on is not TestedOn.REAL_SERVICE and not is_lost(error):
                change.copy_error = f"the warehouse refused to copy it: {error}"
                say(safe(f"{node.name} cannot be taken back if a test fails, since {change.copy_error}"))
                return change.hooks
            with self._lock:
                del self._changes[node.id]
            raise WeirError(messages.not_saved(node, str(error))) from None
        return change.hooks

    def _needs_no_copy(self, node: Node, before: Sequence[GateTest]) -> bool:
        """Return whether nothing can fail the model any more once it has passed the tests before its commit."""
        if self._is_one_model:
            return True
        if self._pending != {node.id} or self._gate.collector.branches.is_batched(node.id):
            return False
        self._run_tests(test for test in self._open_tests() if node.id not in test.reads)
        return not self._failed() and {test.id for test in self._open_tests()} <= {test.id for test in before}

    def _save(self, node: Node) -> undo.Saved | None:
        engine = self._gate.engine
        save = partial(undo.save, engine=engine, relation=Relation.parse(node.relations[0]))
        in_store, beside_model = undo.places_for_copy(engine, node)
        try:
            saved = committed(self._adapter, partial(save, copy=in_store))
        except QueryError:
            saved = committed(self._adapter, partial(save, copy=beside_model))
        # The view of a custom materialization may read tables that it has changed too.
        return None if saved and saved.is_view and node.materialized not in _BUILT_IN else saved

    def attempted(self, release: Release, rows: Sequence[RejectedRow], final: Collection[str]) -> None:
        """Note what the gate's tests found. Only those in `final` saw the table as the model left it."""
        several = {test.id for test in self._gate.scope.tests_of(release.model) if len(test.models) > 1}
        with self._lock:
            for result in release.tests:
                passed = result.verdict in (Verdict.PASS, Verdict.WARN) and release.outcome is Outcome.PUBLISHED
                if (result.blocks and result.id in several) or (passed and result.id in final):
                    known = self._verdicts.get(result.id)
                    self._verdicts[result.id] = known if known and known.blocks else result
            self._rows += [row for row in rows if row.test in several]

    def finished(self, result: Any) -> bool:
        """Take dbt's result for one of its nodes. Return whether that was the last."""
        with self._lock:
            self._results[result.node.unique_id] = result
            self._pending.discard(result.node.unique_id)
            return not self._pending

    def settle(self) -> list[Any]:
        """Confirm or take back each model. Return dbt's results of those that now count as failed."""
        if not self._changes:
            return []
        with self._lock, self._adapter.connection_named("weir"):
            errors: dict[str, str] = {}
            for change in [change for change in self._changes.values() if not self._has_changed(change)]:
                del self._changes[change.node.id]
                if not change.written_early:
                    self._drop_copy(change)
                    continue
                if failure := self._restore(change):
                    errors[change.node.id] = messages.taken_back(change.node, "its run failed", (), failure)
                self._forget_passes([change.node.id])
            # Taking a model back changes what the other tests that read it would say.
            while rejected := self._to_take_back():
                # A table may have a foreign key to its parent's new rows, and a view needs its parent's old columns.
                views = [key for key in rejected if self._changes[key].was_a_view]
                for key in [*(key for key in reversed(rejected) if key not in views), *views]:
                    errors[key] = self._take_back(self._changes.pop(key), rejected[key])
                self._gate.views.put_back(rejected, self._gate.pending)
                self._forget_passes(rejected.keys())
            for key in list(self._changes):
                errors.update(self._confirm(self._changes.pop(key)))
            for key, message in errors.items():
                say(message, error=True)
                if result := self._results.get(key):
                    # With no batches on record, `dbt retry` redoes them all.
                    result.status, result.message, result.batch_results = RunStatus.Error, message, None
            return [self._results[key] for key in errors if key in self._results]

    def _has_changed(self, change: _Change) -> bool:
        """Assume that a model with no recorded attempt has committed, whatever dbt's result says."""
        releases = self._gate.history.attempts.get(change.node.id)
        if releases is None:
            return not change.written_early
        return any(release.outcome in CHANGE_THE_TABLE for release in releases)

    def _open_tests(self) -> list[GateTest]:
        tests = {key: test for change in self._changes.values() for key, test in change.tests.items()}
        return [test for key, test in tests.items() if key not in self._verdicts]

    def _failed(self) -> list[TestResult]:
        return [result for result in self._verdicts.values() if result.blocks]

    def _run_tests(self, tests: Iterable[GateTest]) -> None:
        collector, scope = self._gate.collector, self._gate.scope
        for test in list(tests):
            nodes = (collector.project.nodes[key] for key in sorted(test.reads))
            if missing := {node.id: node.name for node in nodes if not scope.exists(node)}:
                # A model with no table has no rows that its own test could fail.
                verdict = Verdict.NOT_GATING if test.declared_on in missing else Verdict.ERROR
                note = f"needs {missing[min(missing)]}, which was not built"
                self._verdicts[test.id] = TestResult(test.id, test.name, verdict, note=note)
                continue
            ran = run_on_committed_tables(collector, test.dbt_node, min(test.models))
            self._verdicts[test.id] = ran.results[0]
            self._rows += ran.rejected_rows()
            self._gate.passes.update(ran.passes)

    def _to_take_back(self) -> dict[str, str]:
        """Return the models to take back, parents first, each with the reason."""
        self._run_tests(self._open_tests())
        nodes, rejected = self._gate.collector.project.nodes, dict[str, str]()
        for key in (key for key in nodes if key in self._changes):
            if failed := [result.name for result in self._failed() if result.id in self._changes[key].tests]:
                rejected[key] = f"{', '.join(failed)} did not pass"
            elif parents := rejected.keys() & self._gate.scope.ancestors(key):
                rejected[key] = f"it was built from rows of {nodes[min(parents)].name} that were rejected"
        return rejected

    def _forget_passes(self, node_ids: Collection[str]) -> None:
        """A test that passed on rows which have since been taken back proves nothing."""
        for test in self._gate.scope.tests:
            known = self._verdicts.get(test.id)
            if known and not known.blocks and not test.reads.isdisjoint(node_ids):
                del self._verdicts[test.id]
        for result in self._results.values():
            if result.status in (TestStatus.Pass, TestStatus.Warn) and set(result.node.depends_on_nodes) & {*node_ids}:
                result.status, result.message = TestStatus.Skipped, "the rows that it tested were taken back"

    def _take_back(self, change: _Change, why: str) -> str:
        node, failure = change.node, self._restore(change)
        outcome = Outcome.UNSETTLED if failure else Outcome.REJECTED
        note = f"{why}, and it could not be taken back: {failure}" if failure else f"it was taken back, since {why}"
        rows = [row for row in self._rows if row.test in change.tests]
        releases = self._gate.history.attempts.get(node.id, [])
        for index, release in enumerate(releases):
            if release.outcome in CHANGE_THE_TABLE:
                releases[index] = replace(self._with_verdicts(release, change), outcome=outcome, note=note)
                self._gate.history.record(node, releases[index], rows)
                rows = []
        failed = [result for result in self._failed() if result.id in change.tests]
        return messages.taken_back(node, why, failed, failure)

    def _restore(self, change: _Change) -> str:
        """Give the model its previous contents. Return why that failed, or "" if it succeeded."""
        node, saved, collector = change.node, change.saved, self._gate.collector
        if saved is None:
            return change.copy_error or f"weir cannot undo what the materialization `{node.materialized}` wrote"
        try:
            committed(self._adapter, partial(undo.restore, engine=self._gate.engine, saved=saved))
        except QueryError as error:
            where = f". Until it is next built, its previous rows are in {saved.copy}" if saved.copy else ""
            return f"{error}{where}"
        update_cache(collector, node.id, None)
        if saved.definition:
            update_cache(collector, node.id, saved.definition.kind)
        self._drop_copy(change)
        return ""

    def _confirm(self, change: _Change) -> dict[str, str]:
        """Record the model as published, and run its waiting post-hooks. Return its error by its id if they fail."""
        node = change.node
        status = self._results[node.id].status if node.id in self._results else None
        releases = self._gate.history.attempts.get(node.id, [])
        for index, release in enumerate(releases):
            has_succeeded = release.outcome is Outcome.UNSETTLED and status == RunStatus.Success
            if release.outcome is Outcome.PUBLISHED or has_succeeded:
                keep = release is releases[-1] and bool(node.monitoring.keep_releases) and not node.is_inlined
                releases[index] = self._gate.history.publish(node, self._with_verdicts(release, change), keep=keep)
        self._drop_copy(change)
        try:
            if status in (RunStatus.Success, RunStatus.PartialSuccess) and change.hooks.delayed_any:
                committed(self._adapter, change.hooks.run_waiting)
        except QueryError as error:
            return {node.id: messages.late_hook_failed(node, str(error))}
        return {}

    def _with_verdicts(self, release: Release, change: _Change) -> Release:
        known = {key: result for key, result in self._verdicts.items() if key in change.tests}
        return replace(release, tests=tuple(known.get(test.id, test) for test in release.tests))

    def _drop_copy(self, change: _Change) -> None:
        if change.saved and (copy := change.saved.copy):
            drop = self._gate.engine.sql.drop_table.format(table=copy)
            try:
                committed(self._adapter, lambda connection: connection.execute(drop))
            except QueryError as error:
                say(f"{copy} was not dropped, and the model's next build drops it: {error}")
