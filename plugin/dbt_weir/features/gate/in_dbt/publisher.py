"""Takes each model of a build through the gate, where weir enforces. Elsewhere it does and writes nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from threading import current_thread
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.compat import BatchResults, RunResult, RunStatus, get_invocation_id
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import WeirError, say
from dbt_weir.features.enforce.pre_run_checks import PreRunChecks
from dbt_weir.features.erase.in_dbt.gate_test import Erased
from dbt_weir.features.gate import messages as wording
from dbt_weir.features.gate.in_dbt import strategies as ways
from dbt_weir.features.gate.in_dbt.archive import Archive
from dbt_weir.features.gate.in_dbt.attempt import Attempt, Plan
from dbt_weir.features.gate.in_dbt.clearing import clear_away
from dbt_weir.features.gate.in_dbt.group import CANNOT_BE_TAKEN_BACK, Shared
from dbt_weir.features.gate.in_dbt.lost_views import LostViews
from dbt_weir.features.gate.in_dbt.post_hooks import may_change_rows, surely_change_rows
from dbt_weir.features.gate.in_dbt.scope import GateTest, Scope
from dbt_weir.features.gate.in_dbt.settling import Settling
from dbt_weir.features.gate.readiness import recorded_parents
from dbt_weir.features.gate.tries import WRITES_EARLY, Tried
from dbt_weir.features.signals.in_dbt import record_signals
from dbt_weir.project.model import Node
from dbt_weir.reports.terminal import safe
from dbt_weir.sql.writes import Effect, writes
from dbt_weir.state.releases.records import (
    CHANGE_THE_TABLE,
    DETAIL_VAR,
    STAYS_ERASED,
    GateStrategy,
    Outcome,
    Release,
    TestResult,
    Verdict,
    Window,
)
from dbt_weir.warehouses.erasing import can_erase
from dbt_weir.warehouses.registry import engine_for

Execute = Callable[[], Any]


@dataclass
class _Run:
    """One call of dbt's runner: a model, a microbatch model as a whole, or one of its batches."""

    runner: Any
    model: Any
    node: Node
    window: Window | None
    admitted: bool = False
    batches: list[Any] = field(default_factory=list)


class Publisher:
    """Thread-safe. With `tries`, it publishes nothing, and adds there what it found."""

    def __init__(self, survey: EvidenceCollector, gate: PreRunChecks, task: Any) -> None:
        tries: list[Tried] | None = survey.mode.tries if survey.mode.is_try else None
        selected = {node.unique_id for node in task._flattened_nodes}
        self._survey, self._gate, self._tries = survey, gate, tries
        self._project = project = survey.project
        stored = [node for node in project.nodes.values() if node.has_table]
        enforced = [node for node in stored if gate.enforces(node)]
        wanted = {node.id for node in enforced if node.is_recorded}
        self._backfill = survey.mode.backfill
        wanted.update([self._backfill.node_id] if self._backfill else ())
        self._supported = survey.adapter.type() in ways.PROVEN or project.policy.always_stage
        self._recorded = wanted if self._supported else set()
        self._unsupported = set() if self._supported else wanted.intersection(selected)
        self._retired = {node.id for node in enforced if node.retired}
        self._attempts: dict[str, Attempt] = {}
        self._releases: dict[str, list[Release]] = {}
        self._passes: dict[str, Any] = {}
        self._windows: dict[str, Window] = {}
        written = [node for node in stored if node.id in self._recorded and node.id in selected]
        read = {key for node in written for key in recorded_parents(project, node, self._recorded)}
        is_build = tries is None and not self._backfill
        if is_build and self._supported and enforced:
            clear_away(survey, [node for node in stored if node.id in selected])
        self._archive = Archive(survey.adapter, written, [project.nodes[key] for key in read])
        needed = written or tries is not None
        self._erased = None
        if needed and survey.facts.has_subjects and can_erase(project.adapter):
            self._erased = Erased(survey)
        tested = written if tries is None else [node for node in stored if node.id in selected]
        gated = {node.id for node in tested if self._is_gated(node) and node.id not in self._retired}
        gated.update(key for key in self._unsupported if project.nodes[key].gated)
        with survey.adapter.connection_named("weir"):
            self._scope = Scope(survey, selected, gated, alone=self._backfill is not None or not self._supported)
        self._views = LostViews(survey, self._needed_views(enforced) if is_build else [], selected)
        shared = Shared(survey, self._archive, self._scope, self._releases, self._passes, set(selected), self._views)
        can_take_back = is_build and not survey.limited and survey.adapter.type() in ways.PROVEN
        self._settling = Settling(task, shared, can_take_back=can_take_back)
        self._definitions = survey.definitions_without_data() if needed else {}

    def _needed_views(self, enforced: Sequence[Node]) -> list[str]:
        """Those that are gated or tested, and those that dbt would skip if their parent were taken back."""
        scope = self._scope
        tied = {key for one in scope.tests if len(one.reads) > 1 for key in one.models}
        views = [node for node in enforced if node.is_inlined]
        wanted = [node.id for node in views if node.gated or not tied.isdisjoint(scope.ancestors(node.id))]
        return [*wanted, *(key for one in scope.tests for key in one.reads)]

    def run(self, runner: Any, model: Any, execute: Execute, checked: Callable[[Execute], Any]) -> Any:
        """`checked` runs the checks, and then what it is given."""
        node = self._project.nodes[model.unique_id]
        batch = runner.batches[runner.batch_idx] if hasattr(runner, "batch_idx") else None
        window = Window(batch[0].isoformat(), batch[1].isoformat()) if batch else self._windows.get(node.id)
        run = _Run(runner, model, node, window, batches=[batch] if batch else [])
        if self._tries is not None:
            return self._try(run, execute, checked)
        if node.id in self._retired:
            return self._leave_retired(run)
        if node.id in self._recorded:
            return self._through(run, execute, checked)
        return checked(execute if hasattr(runner, "get_batches") else partial(self._unrecorded, run, execute))

    def _unrecorded(self, run: _Run, execute: Execute) -> Any:
        """A model that is built from one gated model and read by another is taken back with them."""
        group = self._settling.group_of(run.node.id) if run.node.has_table else None
        hooks = group.admit(run.node, run.model, (), ()) if group else None
        return hooks.around(run.model, execute) if hooks else execute()

    def finished(self, result: Any) -> None:
        """Take dbt's result for any node, before dbt starts those that wait for it. A try changes no table."""
        if self._tries is None:
            self._settling.finished(result)

    def finish(self) -> None:
        self._settling.finish()

    def untested(self, results: Sequence[Any]) -> list[str]:
        """The gated models that now hold rows on which one of their tests has not passed."""
        ended = {result.node.unique_id: str(result.status) for result in results}
        passed = {key for key, status in ended.items() if status in ("pass", "warn")}
        found = [key for key in self._unsupported if {one.id for one in self._scope.tests_of(key)} - passed]
        for release in self.releases:
            skipped = {test.id for test in release.tests if test.verdict is Verdict.NOT_GATING}
            if release.outcome is Outcome.UNSETTLED or (release.outcome in CHANGE_THE_TABLE and skipped - passed):
                found.append(release.model)
        return [key for key in found if ended.get(key) == "success"]

    def compile_screen(self, model: Any) -> Callable[[str], None] | None:
        """A model's Jinja runs before its transaction, so what it writes would outlast a try or a rejection."""
        node = self._project.nodes.get(model.unique_id)
        group = self._settling.group_of(model.unique_id) if node and node.gated else None
        if model.resource_type == "test" or (self._tries is None and not self._backfill and not group):
            return None

        def screen(sql: str) -> None:
            found = writes(sql, engine_for(self._project.adapter).dialect.name)
            lasting = [write for write in found if write.effect is not Effect.TEMPORARY]
            if self._tries is not None and lasting:
                raise WeirError(f"{WRITES_EARLY}, which a try could not undo. Move that statement to a pre-hook")
            if not any(write.target[-1:] == (model.alias.lower(),) for write in lasting):
                return
            if not (node and group):
                raise WeirError(f"{WRITES_EARLY}, to its own table. Leave that out when the var weir_start is set")
            group.save_early(node, model)

        return screen

    def note_window(self, node_id: str, start: str, end: str) -> None:
        self._windows[node_id] = Window(
            None if start == str(date.min) else start, None if end == str(date.max) else end
        )

    def attempt(self, release_id: str) -> Attempt:
        return self._attempts[release_id]

    def passed(self, test: Any) -> Any:
        """dbt's result for a test that it need not run again, or None."""
        stores = test.config.store_failures
        stored = getattr(self._survey.config.args, "STORE_FAILURES", False) if stores is None else stores
        return None if stored else self._passes.pop(test.unique_id, None)

    def record_signals(self, results: Sequence[Any]) -> None:
        """A try and a backfill's partitions are no runs of the pipeline."""
        if self._tries is None and not self._backfill and not self._survey.limited:
            record_signals(self._survey, self._archive, self.releases, results)

    def summary(self) -> list[str]:
        unsupported = wording.unsupported(self._project, self._unsupported)
        missing = wording.missing_views(self._project, self._views.missing)
        return [*wording.summary(self._project, self.releases, self._archive.unrecorded), *unsupported, *missing]

    @property
    def lost_a_view(self) -> bool:
        return bool(self._views.missing)

    @property
    def releases(self) -> tuple[Release, ...]:
        return tuple(release for releases in self._releases.values() for release in releases)

    def _try(self, run: _Run, execute: Execute, checked: Callable[[Execute], Any]) -> Any:
        """dbt is told that all went well, so that it tries the later models and batches too."""
        assert self._tries is not None
        try:
            if run.node.retired:
                self._refuse(run, wording.retired(run.node))
            else:
                self._through(run, execute, checked)
        except Exception:
            if not any(tried.release.model == run.node.id for tried in self._tries):
                raise
        return _result(run, RunStatus.Success, "tried")

    def _leave_retired(self, run: _Run) -> Any:
        """A scheduled build goes on. But with no table, what reads the model cannot."""
        self._refuse(run, wording.retired(run.node))
        said = safe(f"{run.node.name} accepts no new release: {wording.retired(run.node)}")
        if not self._scope.exists(run.node):
            raise WeirError(f"{said}, and has no table here.\n= help: add `--exclude {safe(run.node.name)}+`")
        say(said)
        return _result(run, RunStatus.NoOp, "retired, so left as it is")

    def _through(self, run: _Run, execute: Execute, checked: Callable[[Execute], Any]) -> Any:
        def admitted() -> Any:
            run.admitted = True
            return self._batches(run, execute) if hasattr(run.runner, "get_batches") else self._publish(run, execute)

        try:
            return checked(admitted)
        except WeirError as error:
            if not run.admitted:
                self._refuse(run, wording.stopped(error.msg))
            raise

    def _batches(self, run: _Run, execute: Execute) -> Any:
        node, config = run.node, run.model.config
        if not self._is_gated(node) or self._survey.limited:
            return execute()
        piecemeal = self._survey.branches.is_rebuild(node.id) and len(run.runner.get_batches(run.model)) > 1
        if piecemeal and self._scope.exists(node) and not self._gate.overrides(node, "gate/full-refresh"):
            self._refuse(run, wording.PIECEMEAL)
            raise WeirError(wording.piecemeal(node.name))
        # Batches that run at once cannot see each other's rows, so each could pass a test that they fail together.
        concurrent, config.concurrent_batches = config.concurrent_batches, False
        try:
            return execute()
        finally:
            config.concurrent_batches = concurrent

    def _publish(self, run: _Run, execute: Execute) -> Any:
        plan, now, later = self._plan(run)
        if self._backfill:
            if why := self._backfill.refusal(plan.release, limited=self._survey.limited):
                self._refuse(run, why)
                raise WeirError(why)
            plan = replace(plan, keep=plan.keep and self._backfill.keep)
            execute = partial(self._backfill.run, run.model, execute)
        if plan.only_try and plan.release.way is GateStrategy.NONE:
            self._close(Tried(plan.release, untried=True))
            return _result(run, RunStatus.Success, "not tried")
        group = self._settling.group_of(run.node.id)
        in_transaction = plan.release.way is GateStrategy.TRANSACTION
        early = [hook for hook in run.model.config.pre_hook if not (in_transaction and hook.transaction)]
        try:
            if group and may_change_rows(self._survey, early):
                group.save_early(run.node, run.model)
            hooks = group.admit(run.node, run.model, now, later) if group else None
        except WeirError as error:
            self._refuse(run, error.msg.partition("\n")[0])
            raise
        if hooks:
            plan, execute = replace(plan, provisional=True), partial(hooks.around, run.model, execute)
        for one in self._scope.tests_of(run.node.id):
            self._passes.pop(one.id, None)
        attempt = self._attempts[plan.release.id] = Attempt(self._survey, self._archive, run.model, plan)
        try:
            return attempt.run(execute)
        finally:
            del self._attempts[plan.release.id]
            self._passes.update(attempt.passes)
            if group:
                final = {one.id for one in now} - {one.id for one in later}
                group.attempted(attempt.release, attempt.rejected_rows, final)
            self._close(Tried(attempt.release, attempt.rejected_rows, attempt.skipped_hooks))

    def _refuse(self, run: _Run, why: str) -> None:
        release = replace(self._release(run), outcome=Outcome.REFUSED, note=why)
        self._archive.record(run.node, release)
        self._close(Tried(release))

    def _close(self, tried: Tried) -> None:
        self._releases.setdefault(tried.release.model, []).append(tried.release)
        if self._tries is not None:
            self._tries.append(tried)

    def _plan(self, run: _Run) -> tuple[Plan, list[GateTest], list[GateTest]]:
        """Return also the tests to run before the model is committed, and those to run afterwards."""
        node, release = run.node, self._release(run)
        if self._survey.limited:
            way, why = GateStrategy.NONE, "it was built under --empty or --sample"
        else:
            way, why = ways.choose(self._survey, node, run.model, rebuilt=release.rebuilt)
        now, later, others = self._sort_tests(run, way, why)
        stays_erased = self._erased.test_of(node) if self._erased else None
        if stays_erased and (reason := why or self._overridden(node, STAYS_ERASED)):
            stays_erased = None
            others.append(TestResult(STAYS_ERASED, STAYS_ERASED, Verdict.NOT_GATING, note=reason))
        # A stage is not worth its cost where there is nothing to test.
        if way is GateStrategy.STAGE and not (now or stays_erased) and self._tries is None and not self._backfill:
            way = GateStrategy.NONE
        is_last = not run.batches or run.runner.batch_idx == len(run.runner.batches) - 1
        plan = Plan(
            node=node,
            release=replace(release, way=way, note=why, tests=tuple(others)),
            tests=[one.test for one in now],
            left_out={one.id: one.left_out for one in now},
            keep=bool(node.monitoring.keep_releases) and is_last and not node.is_inlined,
            only_try=self._tries is not None,
            stays_erased=stays_erased,
        )
        return plan, now, later

    def _is_gated(self, node: Node) -> bool:
        return node.gated or self._tries is not None or self._backfill is not None

    def _sort_tests(
        self, run: _Run, way: GateStrategy, why: str
    ) -> tuple[list[GateTest], list[GateTest], list[TestResult]]:
        """Return the tests to run before the commit, those to run after it, and the results that stand meanwhile."""
        node, nodes, can_wait = run.node, self._project.nodes, self._settling.can_take_back
        unseen = [hook for hook in run.model.config.post_hook if way is GateStrategy.STAGE or not hook.transaction]
        again = can_wait and may_change_rows(self._survey, unseen)
        stays = node.materialized in CANNOT_BE_TAKEN_BACK
        # A try does not run such a hook, so it cannot say how the tests would end.
        too_early = self._tries is not None or (again and way is GateStrategy.STAGE and not stays)
        if too_early and surely_change_rows(self._survey, unseen):
            why = "must see what a post-hook does to the table"
        now, later, others = [], [], []
        for one in self._scope.tests_of(node.id):
            overrides = (self._overridden(nodes[key], one.test.name) for key in sorted(one.models))
            excuse = one.excuse or next(filter(None, overrides), "")
            wait = excuse or why or self._scope.obstacle(node, one, self._settling.pending)
            if not wait and run.batches and can_wait and one.needs_all_rows_of(node.id):
                wait = "needs all the batches"
            if wait:
                others.append(TestResult(one.id, one.test.name, Verdict.NOT_GATING, note=wait))
            now += [] if wait else [one]
            later += [one] if (wait or again) and not excuse else []
        return now, later, others

    def _overridden(self, node: Node, test_name: str) -> str | None:
        reason = self._gate.overrides(node, f"gate/{test_name}")
        return reason and f"was overridden: {reason}"

    def _release(self, run: _Run) -> Release:
        node, survey = run.node, self._survey
        detail = survey.config.cli_vars.get(DETAIL_VAR)
        parents = {key: self._project.nodes[key] for key in recorded_parents(self._project, node, self._recorded)}
        held = {key: self._archive.current(parent) for key, parent in parents.items()}
        release = Release(
            model=node.id,
            number=self._archive.next_number(node),
            outcome=Outcome.FAILED,
            action="build" if self._tries is None else "try",
            target=survey.config.target_name,
            invocation=get_invocation_id(),
            definition=self._definitions.get(node.id, ""),
            inputs=survey.inputs.get(node.id, ""),
            rebuilt=self._is_rebuild(run),
            window=run.window,
            upstream={key: release.id if release else None for key, release in held.items()},
            detail=detail if isinstance(detail, Mapping) else {},
        )
        return self._backfill.stamped(release) if self._backfill else release

    def _is_rebuild(self, run: _Run) -> bool:
        node, branches = run.node, self._survey.branches
        if run.batches:
            return not (run.runner.incremental_batch and branches.is_built(node.id))
        if node.snapshot:
            return not self._scope.exists(node)
        return node.incremental is None or branches.is_rebuild(node.id)


def _result(run: _Run, status: RunStatus, message: str) -> Any:
    make = partial(RunResult, timing=[], thread_id=current_thread().name, execution_time=0, adapter_response={})
    batches = BatchResults(successful=run.batches) if run.batches else None
    return make(node=run.model, status=status, message=message, failures=None, batch_results=batches)
