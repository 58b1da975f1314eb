"""Takes each model of a build through the gate. Where weir does not enforce, it does nothing and writes nothing."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from threading import current_thread
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.compat import BatchResults, RunResult, RunStatus, flag, get_invocation_id, starts_batches
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import WeirError, say
from dbt_weir.features.gate import messages
from dbt_weir.features.gate.in_dbt.attempt import Attempt
from dbt_weir.features.gate.in_dbt.context import Checks, ErasureTests, Execute, GateContext
from dbt_weir.features.gate.in_dbt.groups import Groups
from dbt_weir.features.gate.in_dbt.history import BuildHistory
from dbt_weir.features.gate.in_dbt.leftovers import clear_leftovers
from dbt_weir.features.gate.in_dbt.lost_views import LostViews
from dbt_weir.features.gate.in_dbt.plan import ModelRun, plan_attempt
from dbt_weir.features.gate.in_dbt.post_hooks import may_change_rows
from dbt_weir.features.gate.in_dbt.scope import Scope
from dbt_weir.features.gate.in_dbt.self_test import passes_self_test
from dbt_weir.features.gate.in_dbt.strategies import ungated
from dbt_weir.features.gate.result import WRITES_WHILE_COMPILING, Tried
from dbt_weir.project.model import Node
from dbt_weir.reports.terminal import safe
from dbt_weir.sql.writes import Effect, writes
from dbt_weir.state.releases.records import CHANGE_THE_TABLE, GateStrategy, Outcome, Release, Verdict, Window
from dbt_weir.warehouses.engine import Operation
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.relation import Relation

# Runs weir's checks on a model and, if they let it through, what it is given.
Checked = Callable[[Execute], Any]


class Publisher:
    """Thread-safe. `erasure_tests` is called once, and only if some model comes to the gate."""

    def __init__(
        self, collector: EvidenceCollector, checks: Checks, task: Any, erasure_tests: Callable[[], ErasureTests | None]
    ) -> None:
        self._collector, self._mode, self._project = collector, collector.mode, collector.project
        mode, selected = self._mode, {node.unique_id for node in task._flattened_nodes}
        stored = [node for node in self._project.nodes.values() if node.has_table]
        built = [node for node in stored if node.id in selected]
        enforced = [node for node in stored if checks.enforces(node)]
        wanted = {node.id for node in enforced if node.is_recorded}
        wanted.update([mode.backfill.node_id] if mode.backfill else ())
        engine = engine_for(self._project.adapter)
        to_record = [node for node in built if node.id in wanted and mode.is_ordinary]
        # Another database may give this role other privileges, or hold only another kind of table.
        one_per_database = {Relation.parse(node.relations[0]).key[0]: node for node in reversed(to_record)}.values()
        is_proven = engine.can(Operation.GATE) and all(passes_self_test(collector, node) for node in one_per_database)
        is_supported = is_proven or self._project.policy.always_stage
        # By model, what it would need in order to be gated.
        self._unsupported = {} if is_supported else dict.fromkeys(wanted & selected, messages.no_gate(self._project))
        if is_proven and not self._project.policy.always_stage:
            self._unsupported = ungated(collector, [node for node in built if node.id in wanted])
        self._recorded = wanted - self._unsupported.keys() if is_supported else set[str]()
        self._retired = {node.id for node in enforced if node.retired}
        self._windows: dict[str, Window] = {}
        if mode.is_ordinary and is_supported and enforced:
            clear_leftovers(collector, built)
        self.history = BuildHistory(collector.adapter, self._project, self._recorded, selected)

        arriving = [node for node in built if mode.is_try or node.id in self._recorded]
        self._erasure_tests = erasure_tests() if arriving else None
        gated = {node.id for node in arriving if self._is_gated(node)} - self._retired
        gated.update(key for key in self._unsupported if self._project.nodes[key].gated)
        with collector.adapter.connection_named("weir"):
            self._scope = Scope(collector, selected, gated, alone=mode.backfill is not None or not arriving)
        self._gate = GateContext(
            collector=collector,
            engine=engine,
            mode=mode,
            checks=checks,
            history=self.history,
            scope=self._scope,
            views=LostViews(collector, self._scope.needed_views(enforced) if mode.is_ordinary else [], selected),
            can_take_back=mode.is_ordinary and is_proven and bool(arriving) and not collector.limited,
            pending=set(selected),
        )
        self._groups = Groups(task, self._gate)
        self._definitions = collector.definitions_without_data() if arriving else {}

    def run(self, runner: Any, model: Any, execute: Execute, checked: Checked) -> Any:
        """Run a model, a snapshot, a seed or one batch, and return dbt's result."""
        run = ModelRun(runner, model, self._project.nodes[model.unique_id])
        if self._mode.is_try:
            return self._try(run, execute, checked)
        if run.node.id in self._retired:
            return self._leave_retired(run)
        if run.node.id in self._recorded:
            return self._check_and_publish(run, execute, checked)
        return checked(execute if starts_batches(runner) else partial(self._run_unrecorded, run, execute))

    def finished(self, result: Any) -> None:
        """Take dbt's result for any node, before dbt starts the nodes that wait for it."""
        if not self._mode.is_try:
            self._groups.finished(result)

    def finish(self) -> None:
        self._groups.finish()

    def compile_screen(self, model: Any) -> Callable[[str], None] | None:
        """Return a function that must see each statement which the model's Jinja sends while it compiles.

        The Jinja runs before the model's transaction, so what it writes would outlast a try or a rejection.
        """
        node = self._project.nodes.get(model.unique_id)
        group = self._groups.of(model.unique_id) if node and node.gated else None
        if model.resource_type == "test" or (self._mode.is_ordinary and not group):
            return None

        def screen(sql: str) -> None:
            found = writes(sql, self._gate.engine.dialect.name)
            lasting = [write for write in found if write.effect is not Effect.TEMPORARY]
            if self._mode.is_try and lasting:
                raise WeirError(f"{WRITES_WHILE_COMPILING}, which a try could not undo. Move that to a pre-hook")
            if not any(write.target[-1:] == (model.alias.lower(),) for write in lasting):
                return
            if not (node and group):
                fix = "Leave that out when the var weir_start is set"
                raise WeirError(f"{WRITES_WHILE_COMPILING}, to its own table. {fix}")
            group.save_early(node, model)

        return screen

    def note_window(self, node_id: str, start: str, end: str) -> None:
        self._windows[node_id] = Window(
            None if start == str(date.min) else start, None if end == str(date.max) else end
        )

    def passed(self, test: Any) -> Any:
        """Return dbt's result for a test that has passed at the gate and need not run again, or None."""
        stores = test.config.store_failures
        stored = flag(self._collector.config, "store_failures") if stores is None else stores
        return None if stored else self._gate.passes.pop(test.unique_id, None)

    def untested(self, results: Sequence[Any]) -> list[str]:
        """Return the gated models that now hold rows on which one of their tests has not passed."""
        ended = {result.node.unique_id: str(result.status) for result in results}
        passed = {key for key, status in ended.items() if status in ("pass", "warn")}
        found = [key for key in self._unsupported if {test.id for test in self._scope.tests_of(key)} - passed]
        for release in self.releases:
            skipped = {test.id for test in release.tests if test.verdict is Verdict.NOT_GATING}
            if release.outcome is Outcome.UNSETTLED or (release.outcome in CHANGE_THE_TABLE and skipped - passed):
                found.append(release.model)
        return [key for key in found if ended.get(key) == "success"]

    def summary(self) -> list[str]:
        return [
            *messages.summary(self._project, self.releases, self.history.unrecorded),
            *messages.unsupported(self._project, self._unsupported),
            *messages.missing_views(self._project, self._gate.views.missing),
        ]

    @property
    def lost_a_view(self) -> bool:
        return bool(self._gate.views.missing)

    @property
    def releases(self) -> tuple[Release, ...]:
        return tuple(release for releases in self.history.attempts.values() for release in releases)

    def _is_gated(self, node: Node) -> bool:
        return node.gated or not self._mode.is_ordinary

    def _run_unrecorded(self, run: ModelRun, execute: Execute) -> Any:
        """A model that is built from one gated model and read by another is taken back with them."""
        group = self._groups.of(run.node.id) if run.node.has_table else None
        hooks = group.admit(run.node, run.model, (), ()) if group else None
        return hooks.around(run.model, execute) if hooks else execute()

    def _try(self, run: ModelRun, execute: Execute, checked: Checked) -> Any:
        """Tell dbt that the model succeeded, so that it tries the later models and batches too."""
        try:
            if run.node.retired:
                self._refuse(run, messages.retired(run.node))
            else:
                self._check_and_publish(run, execute, checked)
        except Exception:
            if run.node.id not in self.history.attempts:
                raise
        return _result(run, RunStatus.Success, "tried")

    def _leave_retired(self, run: ModelRun) -> Any:
        """Let the build go on without the model, unless it has no table for the later models to read."""
        self._refuse(run, messages.retired(run.node))
        said = safe(f"{run.node.name} accepts no new release: {messages.retired(run.node)}")
        if not self._scope.exists(run.node):
            raise WeirError(f"{said}, and has no table here.\n= help: add `--exclude {safe(run.node.name)}+`")
        say(said)
        return _result(run, RunStatus.NoOp, "retired, so left as it is")

    def _check_and_publish(self, run: ModelRun, execute: Execute, checked: Checked) -> Any:
        passed_checks = False

        def publish() -> Any:
            nonlocal passed_checks
            passed_checks = True
            return self._run_batches(run, execute) if starts_batches(run.runner) else self._publish(run, execute)

        try:
            return checked(publish)
        except WeirError as error:
            if not passed_checks:
                self._refuse(run, messages.stopped(error.msg))
            raise

    def _run_batches(self, run: ModelRun, execute: Execute) -> Any:
        """Start a microbatch model. Each of its batches then comes to `run` by itself."""
        node, config = run.node, run.model.config
        if not self._is_gated(node) or self._collector.limited:
            return execute()
        in_pieces = self._collector.branches.is_rebuild(node.id) and len(run.runner.get_batches(run.model)) > 1
        if in_pieces and self._scope.exists(node) and not self._gate.checks.overrides(node, "gate/full-refresh"):
            self._refuse(run, messages.FIRST_BATCH_ONLY)
            raise WeirError(messages.not_refreshed(node.name))
        # Batches that run at once cannot see each other's rows, so each could pass a test that they fail together.
        concurrent, config.concurrent_batches = config.concurrent_batches, False
        try:
            return execute()
        finally:
            config.concurrent_batches = concurrent

    def _publish(self, run: ModelRun, execute: Execute) -> Any:
        erasure_test = self._erasure_tests.test_of(run.node) if self._erasure_tests else None
        plan = plan_attempt(self._gate, run, self._new_release(run), erasure_test)
        if backfill := self._mode.backfill:
            if why := backfill.refusal(plan.release, limited=self._collector.limited):
                self._refuse(run, why)
                raise WeirError(why)
            execute = partial(backfill.run, run.model, execute)
        if self._mode.is_try and plan.release.strategy is GateStrategy.NONE:
            self._ended(Tried(plan.release, untried=True))
            return _result(run, RunStatus.Success, "not tried")
        group = self._groups.of(run.node.id)
        in_transaction = plan.release.strategy is GateStrategy.TRANSACTION
        lasting_hooks = [hook for hook in run.model.config.pre_hook if not (in_transaction and hook.transaction)]
        try:
            if group and may_change_rows(self._collector, lasting_hooks):
                group.save_early(run.node, run.model)
            hooks = group.admit(run.node, run.model, plan.before_commit, plan.after_commit) if group else None
        except WeirError as error:
            self._refuse(run, error.msg.partition("\n")[0])
            raise
        for test in self._scope.tests_of(run.node.id):
            self._gate.passes.pop(test.id, None)
        attempt = Attempt(self._gate, run, plan, provisional=hooks is not None)
        try:
            return attempt.run(partial(hooks.around, run.model, execute) if hooks else execute)
        finally:
            self._gate.passes.update(attempt.passes)
            if group:
                final = {test.id for test in plan.before_commit} - {test.id for test in plan.after_commit}
                group.attempted(attempt.release, attempt.rejected_rows, final)
            self._ended(Tried(attempt.release, attempt.rejected_rows, attempt.skipped_hooks))

    def _refuse(self, run: ModelRun, why: str) -> None:
        release = replace(self._new_release(run), outcome=Outcome.REFUSED, note=why)
        self.history.record(run.node, release)
        self._ended(Tried(release))

    def _ended(self, tried: Tried) -> None:
        self.history.ended(tried.release)
        if self._mode.is_try:
            self._mode.tries.append(tried)

    def _new_release(self, run: ModelRun) -> Release:
        node, collector, batch = run.node, self._collector, run.batch
        release = Release(
            model=node.id,
            number=self.history.next_number(node),
            outcome=Outcome.FAILED,
            action="try" if self._mode.is_try else "build",
            target=collector.config.target_name,
            invocation=get_invocation_id(),
            definition=self._definitions.get(node.id, ""),
            inputs=collector.inputs.get(node.id, ""),
            rebuilt=self._is_rebuild(run),
            window=Window(batch[0].isoformat(), batch[1].isoformat()) if batch else self._windows.get(node.id),
            upstream=self.history.upstream(node),
        )
        return self._mode.backfill.stamped(release) if self._mode.backfill else release

    def _is_rebuild(self, run: ModelRun) -> bool:
        node, branches = run.node, self._collector.branches
        if run.batch:
            return not (run.runner.incremental_batch and branches.is_built(node.id))
        if node.snapshot:
            return not self._scope.exists(node)
        return node.incremental is None or branches.is_rebuild(node.id)


def _result(run: ModelRun, status: RunStatus, message: str) -> Any:
    make = partial(RunResult, timing=[], thread_id=current_thread().name, execution_time=0, adapter_response={})
    batches = BatchResults(successful=[run.batch]) if run.batch else None
    return make(node=run.model, status=status, message=message, failures=None, batch_results=batches)
