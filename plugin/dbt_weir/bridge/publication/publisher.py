"""Takes each model of a build through the gate, where weir enforces. Elsewhere it does and writes nothing."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from threading import current_thread
from typing import Any

from dbt.artifacts.schemas.batch_results import BatchResults
from dbt.artifacts.schemas.results import RunStatus
from dbt.artifacts.schemas.run import RunResult
from dbt_common.invocation import get_invocation_id
from msgspec.structs import replace

from dbt_weir.bridge.backfill import replacement
from dbt_weir.bridge.gate import Gate
from dbt_weir.bridge.messages import WeirError, say
from dbt_weir.bridge.publication import ways
from dbt_weir.bridge.publication.archive import Archive
from dbt_weir.bridge.publication.attempt import Attempt, Plan
from dbt_weir.bridge.publication.erased import Erased
from dbt_weir.bridge.publication.exams import is_singular, own_tests
from dbt_weir.bridge.publication.signals import record_signals
from dbt_weir.bridge.survey import Survey
from dbt_weir.operations.publish import wording
from dbt_weir.operations.publish.readiness import Progress, obstacle, recorded_parents
from dbt_weir.operations.publish.tries import WRITES_EARLY, Tried
from dbt_weir.operations.releases.records import (
    DETAIL_VAR,
    STAYS_ERASED,
    Outcome,
    Release,
    TestResult,
    Verdict,
    Way,
    Window,
)
from dbt_weir.project.model import Kind, Node
from dbt_weir.reports.terminal import safe
from dbt_weir.sql.writes import Effect, writes
from dbt_weir.warehouses.erasing import can_erase
from dbt_weir.warehouses.registry import warehouse_for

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

    def __init__(self, survey: Survey, gate: Gate, selected: Collection[str], tries: list[Tried] | None) -> None:
        self._survey, self._gate, self._tries = survey, gate, tries
        self._project = project = survey.project
        stored = [node for node in project.nodes.values() if node.has_table]
        enforced = [node for node in stored if gate.enforces(node)]
        wanted = {node.id for node in enforced if node.is_recorded}
        self._backfill = replacement.current()
        wanted.update([self._backfill.node_id] if self._backfill else ())
        self._supported = survey.adapter.type() in ways.PROVEN or project.policy.always_stage
        self._recorded = wanted if self._supported else set()
        self._unsupported = set() if self._supported else wanted.intersection(selected)
        self._retired = {node.id for node in enforced if node.retired}
        # A try leaves every table as it is.
        self._built = frozenset(key for key in selected if key in project.nodes and tries is None)
        self._pending = set(self._built)
        self._attempts: dict[str, Attempt] = {}
        self._releases: list[Release] = []
        self._passes: dict[str, Any] = {}
        self._windows: dict[str, Window] = {}
        written = [node for node in stored if node.id in self._recorded and node.id in selected]
        read = {key for node in written for key in recorded_parents(project, node, self._recorded)}
        self._archive = Archive(survey.adapter, written, [project.nodes[key] for key in read])
        needed = written or tries is not None
        self._erased = None
        if needed and survey.facts.has_subjects and can_erase(project.adapter):
            self._erased = Erased(survey)
        self._tests = own_tests(survey.manifest) if needed else {}
        self._definitions = survey.definitions_without_data() if needed else {}

    def run(self, runner: Any, model: Any, execute: Execute, checked: Callable[[Execute], Any]) -> Any:
        """`checked` runs the checks, and then what it is given."""
        node = self._project.nodes[model.unique_id]
        batch = runner.batches[runner.batch_idx] if hasattr(runner, "batch_idx") else None
        window = Window(batch[0].isoformat(), batch[1].isoformat()) if batch else self._windows.get(node.id)
        run = _Run(runner, model, node, window, batches=[batch] if batch else [])
        if self._tries is not None:
            return self._try(run, execute, checked)
        if node.id in self._retired:
            result = self._leave_retired(run)
        else:
            result = self._through(run, execute, checked) if node.id in self._recorded else checked(execute)
        if not batch and result.status in (RunStatus.Success, RunStatus.NoOp):
            self._pending.discard(node.id)
        return result

    def compile_screen(self, model: Any) -> Callable[[str], None] | None:
        """A model's Jinja runs before its transaction, so what it writes would outlast a try or a failed partition."""
        if model.resource_type == "test" or (self._tries is None and not self._backfill):
            return None

        def screen(sql: str) -> None:
            found = writes(sql, warehouse_for(self._project.adapter).dialect.name)
            lasting = [write for write in found if write.effect is not Effect.TEMPORARY]
            if self._tries is not None and lasting:
                raise WeirError(f"{WRITES_EARLY}, which a try could not undo. Move that statement to a pre-hook")
            if any(write.target[-1:] == (model.alias.lower(),) for write in lasting):
                raise WeirError(f"{WRITES_EARLY}, to its own table. Leave that out when the var weir_start is set")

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
            record_signals(self._survey, self._archive, self._releases, results)

    def summary(self) -> list[str]:
        unsupported = wording.unsupported(self._project, self._unsupported)
        return [*wording.summary(self._project, self._releases, self._archive.unrecorded), *unsupported]

    @property
    def releases(self) -> tuple[Release, ...]:
        return tuple(self._releases)

    @property
    def rejected_any(self) -> bool:
        return any(release.outcome is Outcome.REJECTED for release in self._releases)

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
        if not self._exists(run.node):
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
        if piecemeal and self._exists(node) and not self._gate.overrides(node, "gate/full-refresh"):
            self._refuse(run, wording.PIECEMEAL)
            raise WeirError(wording.piecemeal(node.name))
        # Batches that run at once cannot see each other's rows, so each could pass a test that they fail together.
        concurrent, config.concurrent_batches = config.concurrent_batches, False
        try:
            return execute()
        finally:
            config.concurrent_batches = concurrent

    def _publish(self, run: _Run, execute: Execute) -> Any:
        plan = self._plan(run)
        if self._backfill:
            if why := self._backfill.refusal(plan.release, limited=self._survey.limited):
                self._refuse(run, why)
                raise WeirError(why)
            plan = replace(plan, keep=plan.keep and self._backfill.keep)
            execute = partial(self._backfill.run, run.model, execute)
        if plan.only_try and plan.release.way is Way.NONE:
            self._close(Tried(plan.release, untried=True))
            return _result(run, RunStatus.Success, "not tried")
        for test in self._tests.get(run.node.id, ()):
            self._passes.pop(test.unique_id, None)
        attempt = self._attempts[plan.release.id] = Attempt(self._survey, self._archive, run.model, plan)
        try:
            return attempt.run(execute)
        finally:
            del self._attempts[plan.release.id]
            self._passes.update(attempt.passes)
            self._close(Tried(attempt.release, attempt.rejected_rows, attempt.skipped_hooks))

    def _refuse(self, run: _Run, why: str) -> None:
        release = replace(self._release(run), outcome=Outcome.REFUSED, note=why)
        self._archive.record(run.node, release)
        self._close(Tried(release))

    def _close(self, tried: Tried) -> None:
        self._releases.append(tried.release)
        if self._tries is not None:
            self._tries.append(tried)

    def _plan(self, run: _Run) -> Plan:
        node, release = run.node, self._release(run)
        if self._survey.limited:
            way, why = Way.NONE, "it was built under --empty or --sample"
        else:
            way, why = ways.choose(self._survey, node, run.model, rebuilt=release.rebuilt)
        gating, others = [], []
        for test in self._tests.get(node.id, ()) if self._is_gated(node) else ():
            if reason := why or self._why_not(node, test):
                others.append(TestResult(test.unique_id, test.name, Verdict.NOT_GATING, note=reason))
            else:
                gating.append(test)
        stays_erased = self._erased.test_of(node) if self._erased else None
        if stays_erased and (reason := why or self._overridden(node, STAYS_ERASED)):
            stays_erased = None
            others.append(TestResult(STAYS_ERASED, STAYS_ERASED, Verdict.NOT_GATING, note=reason))
        # A stage is not worth its cost where there is nothing to test.
        if way is Way.STAGE and not (gating or stays_erased) and self._tries is None and not self._backfill:
            way = Way.NONE
        is_last = not run.batches or run.runner.batch_idx == len(run.runner.batches) - 1
        return Plan(
            node=node,
            release=replace(release, way=way, note=why, tests=tuple(others)),
            tests=gating,
            keep=bool(node.keep_releases) and is_last and not node.is_inlined,
            only_try=self._tries is not None,
            stays_erased=stays_erased,
        )

    def _is_gated(self, node: Node) -> bool:
        return node.gated or self._tries is not None or self._backfill is not None

    def _why_not(self, node: Node, test: Any) -> str | None:
        if others := set(test.depends_on.nodes).difference([node.id], node.parents):
            progress = Progress(self._built, self._pending.copy(), self._exists)
            if blocked := obstacle(self._project, node, others, progress, shared=is_singular(test)):
                return blocked
        return self._overridden(node, test.name)

    def _overridden(self, node: Node, test_name: str) -> str | None:
        reason = self._gate.overrides(node, f"gate/{test_name}")
        return reason and f"was overridden: {reason}"

    def _exists(self, node: Node) -> bool:
        # A source may be a file, and dbt has put a deferred model's production table in its place.
        if node.kind is Kind.SOURCE or (len(node.relations) > 1 and node.id not in self._pending):
            return True
        model = self._survey.manifest.nodes[node.id]
        return self._survey.adapter.get_relation(model.database, model.schema, model.alias) is not None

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
            return not self._exists(node)
        return node.incremental is None or branches.is_rebuild(node.id)


def _result(run: _Run, status: RunStatus, message: str) -> Any:
    make = partial(RunResult, timing=[], thread_id=current_thread().name, execution_time=0, adapter_response={})
    batches = BatchResults(successful=run.batches) if run.batches else None
    return make(node=run.model, status=status, message=message, failures=None, batch_results=batches)
