"""Event taxonomies and experiments: what they name must exist, and what they promise must be tested."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dbt_weir.analysis.facts import Model
from dbt_weir.checks.common import missing_column
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule
from dbt_weir.project.policy import Severity
from dbt_weir.project.values import unquote

if TYPE_CHECKING:
    from dbt_weir.project.experiments.declared import Experiment


def _has_taxonomy(model: Model) -> bool:
    return model.node.taxonomy is not None


def _has_experiment(model: Model) -> bool:
    return bool(model.facts.project.experiments) and bool(_experiments(model))


def _experiments(model: Model) -> list["Experiment"]:
    return [each for each in model.facts.project.experiments if each.anchor == model.node.id]


def _problem_of(experiment: "Experiment", message: str, fix: str, severity: Severity | None = None) -> Problem:
    """Baselines store a hash of `message`, so its words must not change."""
    return Problem(
        f"feeds the experiment {experiment.name}, which {message}",
        f"{fix} (the experiment is in {experiment.path})" if experiment.path else fix,
        severity=severity,
        subject=f"{experiment.name} {message}",
    )


def _remarks(model: Model, flaw: str, severity: Severity | None = None) -> Iterator[Problem]:
    """Report one kind of flaw that was found when the experiments were read."""
    for experiment in _experiments(model):
        for remark in experiment.remarks:
            if remark.flaw.value == flaw:
                yield _problem_of(experiment, remark.message, remark.help, severity)


@rule("experiment/incomplete", default=WARN, applies=_has_experiment)
def experiment_is_declared_in_full(model: Model) -> Iterator[Problem]:
    """An experiment must declare its exposure event, unit, allocation, metrics, dashboard and decision owner.

    A choice made after the results are in tends to suit those results. A missing key is a warning. A value that cannot
    be used fails, such as shares that do not add up to 1.
    """
    yield from _remarks(model, "undeclared")
    yield from _remarks(model, "unreadable", FAIL)


@rule("experiment/unknown-name", default=FAIL, applies=_has_experiment)
def named_things_exist(model: Model) -> Iterator[Problem]:
    """The event, metrics, dashboard, owner and other experiments that an experiment names must exist.

    Otherwise it runs for weeks and cannot be read, or nobody is there to decide.
    """
    yield from _remarks(model, "unknown-name")


@rule("experiment/untested", default=WARN, applies=_has_experiment)
def assignment_is_tested(model: Model) -> Iterator[Problem]:
    """An experiment's allocation needs a `weir_sample_ratio` test, and its exclusions a `weir_no_overlap` test.

    A broken assignment biases every result, and without a test nobody sees it until the results are read. The rule
    looks for such a test on the model of the events or on one built on it, and ignores the test's `where`.
    """
    yield from _remarks(model, "untested")


@rule("experiment/deprecated-event", default=WARN, applies=_has_experiment)
def exposure_event_is_current(model: Model) -> Iterator[Problem]:
    """An experiment's exposure event needs a version that is not deprecated.

    Senders stop sending a deprecated event, and the experiment then loses units with no error.
    """
    for experiment in _experiments(model):
        taxonomy = model.facts.project.nodes[experiment.events].taxonomy if experiment.events else None
        if taxonomy and all(event.deprecated for event in taxonomy.named(experiment.exposure_event or "")):
            message = f"has the deprecated exposure event {experiment.exposure_event}"
            yield _problem_of(experiment, message, "use its successor")


@rule("experiment/event-column", default=FAIL, applies=_has_taxonomy, in_yaml=True)
def event_columns_exist(model: Model) -> Iterator[Problem]:
    """The columns that a taxonomy names, and the unit and variant of an experiment on it, must be the model's.

    Other models rely on a required field, and `weir experiment` reads the rest.
    """
    for name, role in _event_columns(model).items():
        if not model.columns.has(unquote(name)):
            yield missing_column(model, name, f"is {role}", "select it, or correct the declaration", near=(name,))


def _event_columns(model: Model) -> dict[str, str]:
    taxonomy = model.node.taxonomy
    if taxonomy is None:
        return {}
    roles = [
        (taxonomy.name_column, "the `event_name_column`"),
        (taxonomy.version_column, "the `event_version_column`"),
        (taxonomy.time_column, "the `event_time_column`"),
        *((field, f"required by the event {event}") for event in taxonomy.events for field in event.required),
    ]
    for experiment in model.facts.project.experiments:
        if experiment.events == model.node.id:
            roles.append((experiment.unit, f"the `assignment_unit` of {experiment.name}"))
            roles.append((experiment.variant_column, f"the `variant_column` of {experiment.name}"))
    return {name: role for name, role in roles if name}


@rule("experiment/unenforced-taxonomy", default=WARN, applies=_has_taxonomy, in_yaml=True)
def taxonomy_is_applied(model: Model) -> Iterator[Problem]:
    """A model with an `event_taxonomy` must mark the rows that break it, with `weir_event_rejection()`.

    Otherwise an unknown event, or one that lacks a required field, reaches the marts like any other.
    """
    node = model.node
    # The macro may be called by another, so its output in the compiled SQL counts too.
    if "weir_event_rejection" not in node.raw_code and "'unknown_event'" not in (node.code.ordinary or ""):
        fix = "select `{{ weir_event_rejection() }} as rejection_reason`, and quarantine the rows that have one"
        yield Problem("does not check its rows against its taxonomy", fix, near=("event_taxonomy",))
