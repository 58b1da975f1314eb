"""Which columns' values must stay out of a report."""

from collections.abc import Iterable

from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.lineage import STAR
from dbt_weir.analysis.subjects import holding
from dbt_weir.checks.pii import looks_personal


def masked_columns(model: Model, names: Iterable[str]) -> set[str]:
    """Those that lineage says are personal, those that it cannot clear, and those that look it, here or at a source."""
    personal = {found.column.lower().partition(".")[0] for found in model.personal}
    personal |= {column.name.lower().partition(".")[0] for column in model.node.columns if column.pii}
    personal |= holding(model.facts, model.node.id).columns.keys()
    if model.risky_gap or STAR in personal:
        return set(names)
    personal |= {
        column.name.lower()
        for column in model.lineage
        if any(looks_personal(origin.column, None, model) for origin in column.origins)
    }
    return {name for name in names if name.lower() in personal or looks_personal(name, None, model)}
