"""What reads a node: the columns that exposures register, readers of retired models, and tests that can be eased."""

import re
from collections.abc import Iterator

from dbt_weir.analysis.facts import Model
from dbt_weir.checks.locate import yaml_lines
from dbt_weir.checks.rule import FAIL, LIST_COLUMNS, WARN, Problem, rule
from dbt_weir.project.model import Exposure
from dbt_weir.project.thresholds import DECIDING
from dbt_weir.project.values import closest

_MOVABLE = re.compile(rf"\b({'|'.join(DECIDING)})[\"']?\s*:[^{{]*\{{[{{%][^}}]*\b(?:env_)?var\s*\(")


def _exposures(model: Model) -> list[Exposure]:
    return [exposure for exposure in model.facts.project.exposures if model.node.id in exposure.parents]


def _is_registered(model: Model) -> bool:
    return any(exposure.reads or exposure.mistakes for exposure in _exposures(model))


@rule("contract/exposure-column", default=FAIL, applies=_is_registered)
def registered_columns_exist(model: Model) -> Iterator[Problem]:
    """A column that an exposure registers under `reads` must exist.

    Otherwise the exposure is broken already, or its list is wrong and `weir diff` would not warn its owner.
    """
    node, reading = model.node, model.reading
    for exposure in _exposures(model):
        for mistake in exposure.mistakes if node.id == exposure.parents[0] else ():
            fix = "write `reads: {MODEL: [COLUMN, ...]}` for models in the exposure's depends_on"
            message = f"feeds the exposure {exposure.name}, which {mistake}"
            yield Problem(message, fix, unverified=True, subject=f"{exposure.id} {mistake}")
        for name in exposure.reads.get(node.id, ()):
            if reading.has(name):
                continue
            message = f"is registered by the exposure {exposure.name}"
            if rest := reading.shape.unlisted:
                message += f", but could not be looked for: {rest.reason}"
                yield Problem(message, LIST_COLUMNS, name, unverified=True, subject=exposure.id)
            else:
                meant = closest(name.lower(), reading.index, 0.8)
                fix = f"did you mean `{meant}`?" if meant else "restore it, or take it out of the exposure's `reads`"
                yield Problem(f"{message}, but does not exist", fix, name, subject=exposure.id)


def _touches_retirement(model: Model) -> bool:
    nodes = model.facts.project.nodes
    return bool(model.node.retired) or any(nodes[parent].retired for parent in model.node.parents)


@rule("contract/retired-consumer", default=FAIL, applies=_touches_retirement)
def retired_model_takes_no_consumer(model: Model) -> Iterator[Problem]:
    """A retired model takes no new consumer.

    Its table stays but is no longer refreshed, so whatever is built on it goes stale. A model that reads one fails,
    unless it is retired too: give each that already did a waiver, which also sets the day by which it must move. An
    exposure that reads one is a warning here, and `weir diff` blocks a new one.
    """
    if model.node.retired:
        for exposure in _exposures(model):
            message = f"is retired, but still feeds the exposure {exposure.name}"
            fix = f"ask {exposure.owner or 'its owner'} to move it to another model"
            yield Problem(message, fix, severity=WARN, subject=exposure.id, near=("retired",), in_yaml=True)
        return
    for parent in (parent.node for parent in model.parents if parent.node.retired):
        fix = "read its successor, or waive this while a model that already read it is being moved"
        near = (parent.base_name,)
        yield Problem(f"reads {parent.name}, which is retired", fix, subject=parent.id, near=near)


@rule("policy/movable-threshold", default=WARN, applies=lambda model: True)
def thresholds_are_written_down(model: Model) -> Iterator[Problem]:
    """A test's severity, thresholds and arguments must not come from a var or the environment.

    Anyone who starts a run could then ease the test with `--vars`, and no review would see it. dbt keeps no trace of a
    var in a YAML test's own `config`, so that is found only where the YAML file is at hand.
    """
    node = model.node
    lines = yaml_lines(model.facts.project.root, node, calling="var")
    for name in dict.fromkeys((*node.movable_tests, *(name for line in lines for name in _MOVABLE.findall(line)))):
        message = f"has a test whose `{name}` is read from a var or the environment"
        yield Problem(message, "write the value itself", subject=name, near=(name,), in_yaml=True)
