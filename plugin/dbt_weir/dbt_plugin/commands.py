"""What weir does in each dbt command of a project that has opted in."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.compat import PreviousState, environment_variable, get_adapter
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import WeirError, describe_crash, say
from dbt_weir.bridge.mode import BuildMode
from dbt_weir.bridge.policy import cannot_check, project_policy
from dbt_weir.bridge.results import Recorder, is_recorded
from dbt_weir.bridge.spending import data_tests, find_orphans
from dbt_weir.checks.audit import requested_checks, run_audit, validate_policy
from dbt_weir.checks.findings import Decision
from dbt_weir.errors import InputError
from dbt_weir.features.enforce.ending import ending_of
from dbt_weir.features.enforce.model_checks import budgeted_runs
from dbt_weir.features.enforce.overrides import VARIABLE
from dbt_weir.features.enforce.pre_run_checks import PreRunChecks
from dbt_weir.features.erase.in_dbt.keeping_out import KeepingOut
from dbt_weir.features.gate import messages as wording
from dbt_weir.features.gate.in_dbt.publisher import Publisher
from dbt_weir.features.quarantine.in_dbt import Window, quarantine
from dbt_weir.features.releases.catch_up import catching_up
from dbt_weir.project.model import Node, Project
from dbt_weir.project.selectors import select
from dbt_weir.project.shipped import stale_files
from dbt_weir.reports.terminal import some
from dbt_weir.reports.text import format_audit
from dbt_weir.warehouses.errors import CONNECTION_LOST


class Build:
    """`dbt build`, `run` or `snapshot`. Where weir cannot start, `gate` is None and the summary says why."""

    def __init__(self, task: Any, selected: Collection[str], mode: BuildMode) -> None:
        config, manifest = task.config, task.manifest
        self._expected = {
            *selected,
            *(key for key, node in manifest.nodes.items() if node.resource_type == "operation"),
        }
        self._manifest = manifest
        self.gate: PreRunChecks | None = None
        self.windows: set[Window] = set()
        self._complete = False
        self._lasting = not mode.is_try
        self._trouble = ""
        try:
            self._survey = _survey(config, manifest, mode)
            self._survey.limit_to(selected)
            gate = PreRunChecks(self._survey, selected)
            self.publisher = Publisher(self._survey, gate, task)
            self.gate = gate
        except InputError as error:
            self._trouble = cannot_check(config, str(error), always_stop=True)
        except Exception as error:
            self._trouble = cannot_check(config, describe_crash(error))
        # With no gate to stop them, the models would be published.
        if mode.is_try and self.gate is None:
            raise WeirError(self._trouble)

    @property
    def project(self) -> Project | None:
        return self._survey.project if self.gate else None

    def run(self, runner: Any, model: Any, execute: Callable[[], Any], keeping_out: KeepingOut | None) -> Any:
        """Take a model, a seed, a snapshot or one batch through the checks, and then through the publication gate."""

        def without_erased(work: Callable[[], Any]) -> Callable[[], Any]:
            """The checks see the SQL as it was written, and the warehouse gets it without the erased people."""
            return partial(keeping_out.run, model, work) if keeping_out else work

        if self.gate is None:
            return without_erased(execute)()
        with catching_up(self._survey, runner, model):
            if hasattr(runner, "batch_idx"):
                checked = partial(self.gate.run_batch, model)
            else:
                batches = list(runner.get_batches(model).values()) if hasattr(runner, "get_batches") else ()
                checked = partial(self.gate.run_model, model, batches=batches)
            result = self.publisher.run(runner, model, execute, lambda work: checked(without_erased(work)))
        if self._lasting and result.status == "success":
            self._survey.views.built(model.unique_id)
        return result

    def settle(self) -> None:
        """Decide on the models that were still waiting for others when dbt stopped."""
        if self.gate:
            self.publisher.finish()

    def finish(self, results: Sequence[Any], keeping_out: KeepingOut | None, *, interrupted: bool) -> None:
        """`results` are dbt's, for each node that it reached."""
        if self.gate is None:
            return
        with _harmless("the checks could not be finished"):
            if not interrupted:
                self.gate.finish()
                self._complete = True
        with _harmless("weir.json could not be saved"):
            self._survey.views.not_built(result.node.unique_id for result in results if result.status == "error")
            self._survey.save(live=True)
        with _harmless("the rows that a window left out were not searched for"):
            if not interrupted and self._lasting:
                as_run = keeping_out.filtered if keeping_out else attrgetter("compiled_code")
                quarantine(self._survey, self.windows, results, self.gate.enforces, as_run)
        with _harmless("signals were not recorded"):
            if not interrupted:
                self.publisher.record_signals(results)

    def summary(self, results: Sequence[Any]) -> str:
        """`results` are dbt's, also for the project's hooks. A run that did not succeed says so on its last line."""
        with _harmless("the summary could not be written"):
            releases = self.publisher.releases if self.gate else ()
            ending = ending_of(self._manifest, self._expected, results, releases)
            if self.gate is None:
                return "\n".join([self._trouble, *ending.lines])
            untested = self.publisher.untested(results)
            cut_off = any(release.note.endswith(CONNECTION_LOST) for release in releases)
            complete = self._complete and not (cut_off or ending.lines or untested or self.publisher.lost_a_view)
            checks = self.gate.summary(complete=complete, failed=ending.failed and not cut_off)
            doubts = wording.untested(self._survey.project, untested)
            return "\n".join([checks, *self.publisher.summary(), *doubts, *ending.lines])
        return "not-verified"


@contextmanager
def recording(task: Any, selected: Collection[str], build: Build | None) -> Iterator[None]:
    """Save the results of the nodes that dbt runs meanwhile."""
    recorder, trouble = None, "the results are not saved for `weir assess`"
    checked = build if build and build.gate else None
    with _harmless(trouble):
        if is_recorded(task.config):
            recorder = Recorder(task.config, task.manifest, selected, checked._survey if checked else None)
    try:
        yield
    finally:
        with _harmless(trouble):
            if recorder:
                overridden = bool(environment_variable(VARIABLE))
                recorder.finish(task.node_results, checked.publisher.releases if checked else (), overridden)


def record_compile(config: Any, manifest: Any, selected: Collection[str]) -> None:
    with _harmless("weir.json was not updated"):
        survey = _survey(config, manifest)
        node_ids = [node_id for node_id in survey.project.nodes if node_id in selected]
        _gather(survey, node_ids, budgeted_runs, lambda node: manifest.nodes[node.id].compiled_code)
        survey.save(live=False)


def check(config: Any, manifest: Any, checks: object, selectors: object) -> None:
    """`dbt run-operation weir_check`: raise unless the project is approved."""
    try:
        report, decision = _check(config, manifest, _words("checks", checks), _words("select", selectors))
    except InputError as error:
        raise WeirError(str(error)) from None
    except Exception as error:
        raise WeirError(f"not-verified: {describe_crash(error)}") from None
    if decision is not Decision.APPROVED:
        raise WeirError(report)
    say(report)


def _check(config: Any, manifest: Any, checks: list[str], selectors: list[str]) -> tuple[str, Decision]:
    wanted = requested_checks([name for words in checks for name in words.lower().replace(",", " ").split()])
    if environment_variable(VARIABLE):
        say(f"{VARIABLE} lets a model run, and does not apply to weir_check")
    _defer(config, manifest)
    survey = _survey(config, manifest)
    project = survey.project
    selected = select(project, selectors) if selectors else None

    def runs(node: Node) -> set[bool]:
        # A verified budget also excuses a full scan.
        if node.is_inlined or not node.governed or {"cost", "partition"}.isdisjoint(wanted):
            return set()
        return {False, True} if node.incremental else {False}

    node_ids = list(project.nodes) if selected is None else selected
    _gather(survey, node_ids, runs, lambda node: None)
    survey.each(selected or (), lambda node: survey.prepare_named(node.id))
    if "cost" in wanted:
        _survey_costs(survey, [node_id for node_id in node_ids if project.nodes[node_id].has_query])
    with _harmless("weir.json could not be saved"):
        survey.save(live=True)
    for node in survey.spending.outside.values():
        survey.facts.revise(replace(survey.facts.model(node.id).node, cost=node.cost))
    audit = run_audit(survey.facts, selected, wanted)
    return format_audit(project, audit), audit.decision


def _gather(
    survey: EvidenceCollector,
    node_ids: list[str],
    runs: Callable[[Node], set[bool]],
    exact: Callable[[Node], str | None],
) -> None:
    survey.limit_to(node_ids)
    models = [node_id for node_id in node_ids if survey.project.nodes[node_id].has_query]
    survey.each(models, lambda node: survey.inspect(node, runs(node), exact(node)))
    survey.each(node_ids[:1], lambda node: survey.prepare(node_ids))
    survey.each([key for key in models if survey.project.nodes[key].contract_enforced], survey.settle_contract)


def _survey_costs(survey: EvidenceCollector, models: list[str]) -> None:
    """What `weir cost` shows and no budget depends on."""
    with _harmless("the data tests could not be sized"):
        tests = data_tests(survey.manifest)
        survey.each(models, lambda node: survey.size_tests(node, tests.get(node.id, ())))
    with _harmless("the tables that no model owns could not be listed"):
        survey.spending.orphans = find_orphans(survey.adapter, survey.manifest)


def _words(name: str, value: object) -> list[str]:
    words = [] if value is None else value if isinstance(value, list) else [value]
    if (value is not None and not words) or not all(isinstance(word, str) and word.strip(", ") for word in words):
        raise InputError(f"weir_check's `{name}`", "is not a name or a list of names", "correct it, or leave it out")
    return words


def _defer(config: Any, manifest: Any) -> None:
    """dbt takes --defer for an operation but does not apply it."""
    if not getattr(config.args, "defer", False):
        return
    path = config.args.defer_state or config.args.state
    state = PreviousState(path, Path(config.target_path), Path(config.project_root)) if path else None
    if state is None or state.manifest is None:
        raise InputError("--defer", "has no manifest to defer to", "give --state the folder of production's artifacts")
    manifest.merge_from_artifact(other=state.manifest)


def _survey(config: Any, manifest: Any, mode: BuildMode | None = None) -> EvidenceCollector:
    with _harmless("the project's weir macros could not be compared with the plugin's"):
        if stale := stale_files(Path(config.project_root)):
            say(f"these files differ from the installed plugin's: {some(stale)}. Run `weir init` to update them.")
    survey = EvidenceCollector(config, manifest, get_adapter(config), project_policy(config), mode)
    validate_policy(survey.project)
    return survey


@contextmanager
def _harmless(what: str) -> Iterator[None]:
    """For work whose failure must not fail dbt's command."""
    try:
        yield
    except (InputError, OSError) as error:
        say(f"{what}: {error}")
    except Exception as error:
        say(f"{what}: {describe_crash(error)}")
