"""One attempt to publish a model, or one batch of it.

dbt's own materialization does the work. The gate adds a last pre-hook and a last post-hook, which call
`Attempt.before` and `Attempt.after`. A staged model is tested in the first, and any other model in the second.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.compat import Hook
from dbt_weir.bridge.connection import ThreadConnection, committed, start_afresh
from dbt_weir.bridge.messages import WeirError, describe_crash, say
from dbt_weir.features.gate.in_dbt.context import Execute, GateContext
from dbt_weir.features.gate.in_dbt.dbt_nodes import dbt_relation, edited
from dbt_weir.features.gate.in_dbt.gate_tests import GateTests
from dbt_weir.features.gate.in_dbt.plan import ModelRun, Plan
from dbt_weir.features.gate.in_dbt.post_hooks import PostHooks, may_change_rows
from dbt_weir.features.gate.in_dbt.stage import Stage
from dbt_weir.features.gate.messages import rejection
from dbt_weir.reports.rejected_rows import RejectedRow
from dbt_weir.reports.terminal import safe
from dbt_weir.state.releases.records import GateStrategy, Outcome
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.engine import TestedOn
from dbt_weir.warehouses.errors import RECONNECT, is_lost, without_data

_TRANSACTION_ENDED = "its transaction ended before the tests could run, as it does when a hook commits"
_COUNTED = ("table", "incremental", "snapshot", "external")


class Attempt:
    """A `provisional` attempt is recorded as unsettled, since its group decides later whether it stays."""

    def __init__(self, gate: GateContext, run: ModelRun, plan: Plan, *, provisional: bool) -> None:
        self._gate, self._plan, self._provisional = gate, plan, provisional
        self._collector, self._history, self._adapter = gate.collector, gate.history, gate.collector.adapter
        self._model, self._node = model, node = run.model, run.node
        self._connection = ThreadConnection(self._adapter)
        self._relation = dbt_relation(gate.collector, model)
        self._existing = self._adapter.get_relation(model.database, model.schema, model.alias)
        self._stage = Stage(gate, node, model) if plan.release.strategy is GateStrategy.STAGE else None
        self._tests: GateTests | None = None
        self._hooks = PostHooks(gate.collector, model, provisional=False)
        self._transaction: object = None
        # Its outcome is always what the history should say if the run ended now.
        self.release = replace(plan.release, outcome=Outcome.FAILED)
        self.rejected_rows: list[RejectedRow] = []
        self.skipped_hooks = 0

    def run(self, execute: Execute) -> Any:
        if self.release.strategy is GateStrategy.NONE:
            self._record_unsettled()
        try:
            result = execute() if self.release.strategy is GateStrategy.NONE else self._run_with_hooks(execute)
        except Exception as error:
            self._failed(without_data(str(error)))
            raise
        # A batch reports its error and does not raise it.
        if result.status == "success":
            self._succeeded()
        else:
            self._failed("the batch failed")
        return result

    @property
    def passes(self) -> dict[str, Any]:
        """dbt's results for the tests that saw exactly what readers now have."""
        hooks = self._model.config.post_hook
        if self.release.strategy is GateStrategy.TRANSACTION:
            exact = all(hook.transaction for hook in hooks) and not self._hooks.delayed_any
        else:
            # The tests saw only a preview of a merge, and a file may not give back exactly what was written to it.
            exact = not hooks and self.release.rebuilt and self._node.materialized != "external"
        return self._tests.passes if self._tests and exact and self.release.outcome is Outcome.PUBLISHED else {}

    def _run_with_hooks(self, execute: Execute) -> Any:
        with edited(self._model), self._gate.mode.handling(self.release.id, self):
            config = self._model.config
            if self._gate.mode.is_try:
                self._skip_lasting_hooks(config)
            for hooks, step in ((config.pre_hook, "before"), (config.post_hook, "after")):
                hooks.append(Hook(f"{{% do modules.weir.handler('{self.release.id}').{step}(context) %}}"))
            if self._stage:
                self._stage.redirect(self._model)
            # The group of a provisional attempt already holds its post-hooks back.
            return execute() if self._stage or self._provisional else self._hooks.around(self._model, execute)

    def _skip_lasting_hooks(self, config: Any) -> None:
        """Under `weir try`, keep only the hooks that a rollback undoes and whose effects the tests must see."""
        total = len(config.pre_hook) + len(config.post_hook)
        config.pre_hook, post_hooks = (
            [hook for hook in hooks if hook.transaction and not self._stage]
            for hooks in (config.pre_hook, config.post_hook)
        )
        config.post_hook = [hook for hook in post_hooks if may_change_rows(self._collector, [hook])]
        self.skipped_hooks = total - len(config.pre_hook) - len(config.post_hook)

    def before(self, context: Any) -> None:
        with self._explaining_errors():
            if self._stage:
                self._test_stage(self._stage, context)
                # On PostgreSQL the view would keep dbt from altering the table.
                self._stage.drop_view(self._connection)
                self._record_unsettled()
            else:
                self._transaction = self._begin()

    def _test_stage(self, stage: Stage, context: Any) -> None:
        """An engine that was not run for real may refuse weir's own SQL, which must not stop an ordinary build."""
        try:
            subject = stage.build(context, rebuilt=self.release.rebuilt)
            self._test(subject, stage.relation(subject))
        except QueryError as error:
            is_optional = self._gate.mode.is_ordinary and self._gate.engine.tested_on is not TestedOn.REAL_SERVICE
            if not (is_optional and stage.is_built) or self._plan.erasure_test or is_lost(error):
                raise
            note = f"the warehouse refused the gate's preview of its rows: {error}"
            say(safe(f"{self._node.name} is published before it is tested, since {note}"))
            self._give_up_gating(note)

    def after(self, context: Any) -> None:
        if self._stage:
            return
        with self._explaining_errors():
            if self._transaction_id() != self._transaction:
                self._give_up_gating(_TRANSACTION_ENDED)
                self._record_unsettled()
                return
            self._test(self._model, self._relation.incorporate(type="view" if self._node.is_inlined else "table"))
            record = replace(self.release, outcome=Outcome.UNSETTLED if self._provisional else Outcome.PUBLISHED)
            keep = self._plan.keep and not self._provisional
            record = self._history.append(self._connection, self._node, record, keep=keep)
            self.release = replace(record, outcome=Outcome.PUBLISHED)
        try:
            self._hooks.run_waiting(self._connection)
        except QueryError as error:
            self._update(note=f"its post-hook failed: {error}")
            raise WeirError(safe(f"{self._node.name}: {self.release.note}. dbt's log has the statement")) from None

    def _update(self, **fields: Any) -> None:
        self.release = replace(self.release, **fields)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except QueryError as error:
            self._update(note=f"the gate could not do its work: {error}")
            fix = "dbt's log has the statement. `gate.exclude` in weir.yml takes a model out of the gate"
            fix = RECONNECT if is_lost(error) else fix
            raise WeirError(f"{safe(self._node.name)} was not published: {self.release.note}\n= help: {fix}") from None

    def _begin(self) -> object:
        """Make sure that a transaction is open, and return its id."""
        if not self._adapter.connections.get_thread_connection().transaction_open:
            self._adapter.connections.begin()
        # After a pre-hook's COMMIT, which dbt-postgres sends for `before_begin`, each statement would commit itself.
        if self._transaction_id() != self._transaction_id():
            self._connection.execute("begin")
        return self._transaction_id()

    def _transaction_id(self) -> object:
        return self._connection.query(f"select {self._gate.engine.sql.transaction_id}")[0][0]

    def _give_up_gating(self, why: str) -> None:
        late = (test.not_gating(why) for test in self._plan.before_commit)
        self._update(strategy=GateStrategy.NONE, note=why, tests=(*late, *self.release.tests))

    def _test(self, subject: Any, relation: Any) -> None:
        """Run the tests on the new rows, and raise WeirError unless they are to be published."""
        # A test may look its model up in dbt's cache, which learns of a new table only after the commit.
        self._adapter.cache_added(relation)
        rows = None if self._node.is_inlined else self._count(self._connection, relation)
        self._tests = GateTests(self._collector, self._model, subject)
        results = [self._plan.erasure_test(self._connection, str(relation))] if self._plan.erasure_test else []
        # If an erased person is back, the other tests must not run, since they would store samples of those rows.
        if not any(result.blocks for result in results):
            self._tests.run([test.dbt_node for test in self._plan.before_commit])
            results += self._tests.results
        self._update(rows=rows, tests=(*results, *self.release.tests))
        if failed := {result.id for result in results if result.blocks}:
            self._update(outcome=Outcome.REJECTED)
            left_out = {name for test in self._plan.before_commit if test.id in failed for name in test.left_out}
            recorded = self._history.store(self._node) is not None
            raise WeirError(rejection(self._node, self.release, recorded=recorded, left_out=left_out))
        if self._gate.mode.is_try:
            self._update(outcome=Outcome.TRIED)
            raise WeirError("this was only a try")

    def _count(self, connection: ThreadConnection, relation: Any) -> int:
        return int(connection.query(f"select count(*) from {self._gate.engine.whole(connection, str(relation))}")[0][0])

    def _record_unsettled(self) -> None:
        """Record that the table is about to change outside a transaction, in case the run is killed meanwhile."""
        unsettled = replace(self.release, outcome=Outcome.UNSETTLED)
        if not self._history.record(self._node, unsettled):
            raise WeirError(f"{safe(self._node.name)} was not published, since its history could not be written")
        self.release = unsettled

    def _succeeded(self) -> None:
        self._drop_stage()
        if self.release.kept:
            self._history.drop_old_copies(self._node)
        elif self.release.outcome is Outcome.UNSETTLED and self.release.note != _TRANSACTION_ENDED:
            self._settle()

    def _settle(self) -> None:
        def count(connection: ThreadConnection, store: Store) -> None:
            self._update(rows=self._count(connection, self._relation))

        if self._collector.limited:
            self._update(outcome=Outcome.LIMITED)
            self._history.record(self._node, self.release)
            return
        if self.release.strategy is GateStrategy.NONE and self._node.materialized in _COUNTED:
            self._history.write(self._node, "its rows were not counted", count)
        if self._provisional:
            self._update(outcome=Outcome.PUBLISHED)
        else:
            self.release = self._history.publish(self._node, self.release, keep=self._plan.keep)

    def _failed(self, cause: str) -> None:
        start_afresh(self._adapter)
        self._drop_stage()
        # The record was in the transaction, so it is there if and only if the commit came before the error.
        if self.release.outcome is Outcome.PUBLISHED and not self._history.has_recorded(self._node, self.release):
            self._update(outcome=Outcome.FAILED, kept=None)
        if self.release.outcome is Outcome.FAILED:
            self._update(note=self.release.note or cause)
        if self.release.outcome is Outcome.REJECTED:
            self._mask_rows()
        if self.release.outcome not in (Outcome.PUBLISHED, Outcome.UNSETTLED):
            self._restore_cache()
            self._history.record(self._node, self.release, self.rejected_rows)

    def _mask_rows(self) -> None:
        try:
            self.rejected_rows = self._tests.rejected_rows() if self._tests else []
        except Exception as error:
            say(f"the rejected rows could not be masked, so none is kept: {describe_crash(error)}")

    def _drop_stage(self) -> None:
        if self._stage:
            start_afresh(self._adapter)
            # If this fails, the next run drops the stage before it builds its own.
            with suppress(QueryError):
                committed(self._adapter, self._stage.drop)

    def _restore_cache(self) -> None:
        """dbt's cache of relations does not roll back, and later batches and hooks trust it."""
        if self.release.strategy is not GateStrategy.TRANSACTION:
            return
        if self._existing is None:
            self._adapter.cache_dropped(self._relation)
            return
        backup = self._adapter.get_relation(
            self._model.database, self._model.schema, f"{self._model.alias}__dbt_backup"
        )
        if backup:
            self._adapter.cache_dropped(self._relation)
            self._adapter.cache_renamed(backup, self._existing)
        self._adapter.cache_added(self._existing)
