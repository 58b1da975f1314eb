"""The contract with a node's readers: the columns that exposures register, and readers of retired models."""

from collections.abc import Iterator

from dbt_weir.analysis.facts import Model
from dbt_weir.checks.common import missing_column
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule, unverified


def _has_registered_columns(model: Model) -> bool:
    return any(exposure.reads or exposure.mistakes for exposure in model.exposures)


@rule("contract/exposure-column", default=FAIL, applies=_has_registered_columns)
def registered_columns_exist(model: Model) -> Iterator[Problem]:
    """A column that an exposure registers under `reads` must exist.

    Otherwise the exposure is broken already, or its list is wrong and `weir diff` would not warn its owner.
    """
    for exposure in model.exposures:
        for mistake in exposure.mistakes if model.node.id == exposure.parents[0] else ():
            fix = "write `reads: {MODEL: [COLUMN, ...]}` for models in the exposure's depends_on"
            claim = f"feeds the exposure {exposure.name}"
            yield unverified(claim, f"the exposure {mistake}", fix, subject=f"{exposure.id} {mistake}")
        for name in model.lacks(exposure.reads.get(model.node.id, ())):
            fix = "restore it, or take it out of the exposure's `reads`"
            yield missing_column(
                model, name, f"is registered by the exposure {exposure.name}", fix, subject=exposure.id
            )


def _is_or_reads_retired(model: Model) -> bool:
    nodes = model.facts.project.nodes
    return bool(model.node.retired) or any(nodes[parent].retired for parent in model.node.parents)


@rule("contract/retired-consumer", default=FAIL, applies=_is_or_reads_retired)
def retired_model_takes_no_consumer(model: Model) -> Iterator[Problem]:
    """Nothing new may read a retired model.

    Its table stays but is no longer refreshed, so whatever is built on it goes stale. A model that reads one fails,
    unless it is retired too. Give each existing reader a waiver, which also sets the day by which it must move. An
    exposure that reads one is a warning here, and `weir diff` blocks a new one.
    """
    if model.node.retired:
        for exposure in model.exposures:
            message = f"is retired, but still feeds the exposure {exposure.name}"
            fix = f"ask {exposure.owner or 'its owner'} to move it to another model"
            yield Problem(message, fix, severity=WARN, subject=exposure.id, near=("retired",), in_yaml=True)
    else:
        for parent in (parent.node for parent in model.parents if parent.node.retired):
            fix = "read its successor, or waive this while a model that already read it is being moved"
            yield Problem(f"reads {parent.name}, which is retired", fix, subject=parent.id, near=(parent.base_name,))
