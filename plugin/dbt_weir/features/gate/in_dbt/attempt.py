"""One attempt to publish a model, or one batch of it.

dbt's own materialization does the work. Two hooks of ours, each after the user's, step in before and after it.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.bridge.compat import Hook
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import WeirError, describe_crash, say
from dbt_weir.bridge.run_connections import ThreadConnection, committed, start_afresh
from dbt_weir.features.gate.in_dbt.archive import Archive
from dbt_weir.features.gate.in_dbt.gate_tests import GateTests
from dbt_weir.features.gate.in_dbt.post_hooks import PostHooks, may_change_rows
from dbt_weir.features.gate.in_dbt.stage import Stage
from dbt_weir.features.gate.messages import rejection
from dbt_weir.project.model import Node
from dbt_weir.reports.rejected_rows import RejectedRow
from dbt_weir.reports.terminal import safe
from dbt_weir.state.releases.history import append
from dbt_weir.state.releases.kept import keep
from dbt_weir.state.releases.records import GateStrategy, Outcome, Release, TestResult, Verdict
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.errors import RECONNECT, is_lost, without_data
from dbt_weir.warehouses.relation import Relation

_BROKEN = "its transaction ended before the tests could run, as it does when a hook commits"


class Plan(Struct, frozen=True, kw_only=True):
    node: Node
    # All that is known beforehand, with the tests that do not gate.
    release: Release
    tests: Sequence[Any]
    # By test, the tables that it reads and this run does not rebuild.
    left_out: Mapping[str, Sequence[str]]
    keep: bool
    # Its group decides whether it stays, and records that.
    provisional: bool = False
    # Stop once the tests have run.
    only_try: bool
    # Given the new rows' relation, whether they hold a person who was erased.
    stays_erased: Callable[[ThreadConnection, str], TestResult] | None = None


class Attempt:
    def __init__(self, survey: EvidenceCollector, archive: Archive, model: Any, plan: Plan) -> None:
        self._survey, self._archive, self._model, self._plan = survey, archive, model, plan
        self._node, self._adapter = plan.node, survey.adapter
        self._connection = ThreadConnection(survey.adapter)
        self._store = archive.store(plan.node)
        self._relation = survey.adapter.Relation.create_from(survey.config, model)
        self._existing = self._adapter.get_relation(model.database, model.schema, model.alias)
        staged = plan.release.way is GateStrategy.STAGE
        self._stage = Stage(survey, plan.node, model, in_store=self._store is not None) if staged else None
        self._exam: GateTests | None = None
        self._hooks = PostHooks(survey, model, provisional=False)
        self._transaction: object = None
        # Its outcome is what the record should say if the run ended now.
        self.release = replace(plan.release, outcome=Outcome.FAILED)
        self.rejected_rows: list[RejectedRow] = []
        self.skipped_hooks = 0

    def run(self, execute: Callable[[], Any]) -> Any:
        if self.release.way is GateStrategy.NONE:
            self._announce()
        try:
            with self._hooked():
                watched = self.release.way is GateStrategy.TRANSACTION and not self._plan.provisional
                result = self._hooks.around(self._model, execute) if watched else execute()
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
        if self.release.way is GateStrategy.TRANSACTION:
            exact = all(hook.transaction for hook in hooks) and not self._hooks.delayed_any
        else:
            # A merge was only foreseen, and a file may not give back what was written to it.
            exact = not hooks and self.release.rebuilt and self._node.materialized != "external"
        return self._exam.passes if self._exam and exact and self.release.outcome is Outcome.PUBLISHED else {}

    @contextmanager
    def _hooked(self) -> Iterator[None]:
        """The node goes into dbt's artifacts, so it is put back as it was."""
        model = self._model
        before = model.config, model.compiled_code, model.language
        if self.release.way is not GateStrategy.NONE:
            config = model.config = copy.deepcopy(model.config)
            if self._plan.only_try:
                undone = [hook for hook in config.pre_hook if hook.transaction and not self._stage]
                # The tests must see what these do. A statement in them that could not be undone is never sent.
                seen = [hook for hook in config.post_hook if hook.transaction and not self._stage]
                seen = [hook for hook in seen if may_change_rows(self._survey, [hook])]
                self.skipped_hooks = len(config.pre_hook) + len(config.post_hook) - len(undone) - len(seen)
                config.pre_hook, config.post_hook = undone, seen
            for hooks, step in ((config.pre_hook, "before"), (config.post_hook, "after")):
                hooks.append(Hook(f"{{% do modules.weir.attempt('{self.release.id}').{step}(context) %}}"))
            if self._stage:
                self._stage.redirect(model)
        try:
            yield
        finally:
            model.config, model.compiled_code, model.language = before

    def before(self, context: Any) -> None:
        with self._own_errors():
            if self._stage:
                subject = self._stage.build(context, rebuilt=self.release.rebuilt)
                self._judge(subject, self._stage.relation(subject))
                # On PostgreSQL it would keep dbt from altering the table.
                self._stage.drop_view(self._connection)
                self._announce()
            else:
                self._transaction = self._begin()

    def after(self, context: Any) -> None:
        if self._stage:
            return
        with self._own_errors():
            if self._transaction_id() != self._transaction:
                self._lost_the_transaction()
                return
            self._judge(self._model, self._relation.incorporate(type="view" if self._node.is_inlined else "table"))
            if self._store:
                self._write_published(self._connection, self._store)
            self.release = replace(self.release, outcome=Outcome.PUBLISHED)
        try:
            self._hooks.release(self._connection)
        except QueryError as error:
            self.release = replace(self.release, note=f"its post-hook failed: {error}")
            raise WeirError(safe(f"{self._node.name}: {self.release.note}. dbt's log has the statement")) from None

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        try:
            yield
        except QueryError as error:
            self.release = replace(self.release, note=f"the gate could not do its work: {error}")
            fix = "dbt's log has the statement. `gate.exclude` in weir.yml takes a model out of the gate"
            fix = RECONNECT if is_lost(error) else fix
            raise WeirError(f"{safe(self._node.name)} was not published: {self.release.note}\n= help: {fix}") from None

    def _begin(self) -> object:
        if not self._adapter.connections.get_thread_connection().transaction_open:
            self._adapter.connections.begin()
        # After a pre-hook's COMMIT, which dbt-postgres sends for `before_begin`, each statement would commit itself.
        if self._transaction_id() != self._transaction_id():
            self._connection.execute("begin")
        return self._transaction_id()

    def _transaction_id(self) -> object:
        return self._connection.query("select txid_current()")[0][0]

    def _lost_the_transaction(self) -> None:
        late = (TestResult(test.unique_id, test.name, Verdict.NOT_GATING, note=_BROKEN) for test in self._plan.tests)
        self.release = replace(self.release, way=GateStrategy.NONE, note=_BROKEN, tests=(*late, *self.release.tests))
        self._announce()

    def _judge(self, subject: Any, relation: Any) -> None:
        # A test may look its model up in dbt's cache, which learns of a new table only after the commit.
        self._adapter.cache_added(relation)
        rows = None if self._node.is_inlined else self._count(self._connection, relation)
        self._exam = GateTests(self._survey, self._model, subject)
        own = [self._plan.stays_erased(self._connection, str(relation))] if self._plan.stays_erased else []
        # The other tests would keep samples of an erased person's rows.
        self._exam.run(() if any(result.bars for result in own) else self._plan.tests)
        results = (*own, *self._exam.results)
        self.release = replace(self.release, rows=rows, tests=(*results, *self.release.tests))
        if any(result.bars for result in results):
            self.release = replace(self.release, outcome=Outcome.REJECTED)
            left_out = {name for result in results if result.bars for name in self._plan.left_out.get(result.id, ())}
            raise WeirError(rejection(self._node, self.release, recorded=self._store is not None, left_out=left_out))
        if self._plan.only_try:
            self.release = replace(self.release, outcome=Outcome.TRIED)
            raise WeirError("this was only a try")

    def _count(self, connection: ThreadConnection, relation: Any) -> int:
        return int(connection.query(f"select count(*) from {relation}")[0][0])

    def _announce(self) -> None:
        """Say in the record that the table is about to change, in case nothing more can be said."""
        unsettled = replace(self.release, outcome=Outcome.UNSETTLED)
        if not self._archive.record(self._node, unsettled):
            raise WeirError(f"{safe(self._node.name)} was not published, since its history could not be written")
        self.release = unsettled

    def _write_published(self, connection: ThreadConnection, store: Store) -> None:
        release = replace(self.release, outcome=Outcome.PUBLISHED)
        if self._plan.keep and not self._plan.provisional:
            release = keep(connection, store, release, Relation.parse(str(self._relation)))
        append(connection, store, replace(release, outcome=Outcome.UNSETTLED) if self._plan.provisional else release)
        self.release = release

    def _succeeded(self) -> None:
        self._drop_stage()
        if self.release.outcome is Outcome.UNSETTLED and self.release.note != _BROKEN:
            self._settle()
        self._archive.settled(self._node, self.release)
        if self.release.kept:
            self._archive.prune(self._node)

    def _settle(self) -> None:
        def count(connection: ThreadConnection, store: Store) -> None:
            self.release = replace(self.release, rows=self._count(connection, self._relation))

        if self._survey.limited:
            self.release = replace(self.release, outcome=Outcome.LIMITED)
            self._archive.record(self._node, self.release)
            return
        if self.release.way is GateStrategy.NONE and self._node.materialized in (
            "table",
            "incremental",
            "snapshot",
            "external",
        ):
            self._archive.write(self._node, "its rows were not counted", count)
        if self._plan.provisional or self._archive.write(
            self._node, "the release was not recorded", self._write_published
        ):
            self.release = replace(self.release, outcome=Outcome.PUBLISHED)

    def _failed(self, cause: str) -> None:
        start_afresh(self._adapter)
        self._drop_stage()
        # The record was in the transaction, so it is there if and only if the commit came before the error.
        if self.release.outcome is Outcome.PUBLISHED and not self._archive.holds(self._node, self.release):
            self.release = replace(self.release, outcome=Outcome.FAILED, kept=None)
        if self.release.outcome is Outcome.FAILED:
            self.release = replace(self.release, note=self.release.note or cause)
        if self.release.outcome is Outcome.REJECTED:
            self._mask_rows()
        if self.release.outcome not in (Outcome.PUBLISHED, Outcome.UNSETTLED):
            self._restore_cache()
            self._archive.record(self._node, self.release, self.rejected_rows)
        self._archive.settled(self._node, self.release)

    def _mask_rows(self) -> None:
        try:
            self.rejected_rows = self._exam.rejected_rows() if self._exam else []
        except Exception as error:
            say(f"the rejected rows could not be masked, so none is kept: {describe_crash(error)}")

    def _drop_stage(self) -> None:
        if self._stage:
            start_afresh(self._adapter)
            # The next run drops it first.
            with suppress(QueryError):
                committed(self._adapter, self._stage.drop)

    def _restore_cache(self) -> None:
        """dbt's cache of relations does not roll back, and later batches and hooks trust it."""
        if self.release.way is not GateStrategy.TRANSACTION:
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
