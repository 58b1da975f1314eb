"""Whether a model that replaces whole partitions may select only part of one, and so lose the rest."""

import re

from dbt_weir.analysis import standby
from dbt_weir.analysis.facts import Model
from dbt_weir.sql.shapes import Guard, MovingBound

# Periods from the finest to the coarsest. Weeks do not divide a month, so a week counts only as whole days.
_COARSENESS = {"hour": 1, "day": 2, "week": 2, "isoweek": 2, "month": 3, "quarter": 3, "year": 4}
_NAMED_FOR_TIME = re.compile(
    r"(?:^|_)(?:date|day|dt|ds|hour|week|month|quarter|year|period|partitiondate|suffix)(?:_|$)"
)


def may_select_part_of_a_partition(model: Model) -> bool:
    node, query = model.node, model.columns.ordinary
    if query is None or not node.partition_by:
        return False
    bounds = standby.call(_read_bounds, node.code.ordinary or "", node.relations[0], model.engine.dialect.name)
    if any(bound.is_watermark for bound in bounds) or query.guard is not Guard.SOUND:
        return any(_cuts(bound, model) for bound in bounds)
    # An anti-join, or a watermark from a CTE, skips stored rows by these columns.
    skipped_by = frozenset(edge.column.lower() for edge in query.shape.rows if edge.node == node.id)
    return any(_cuts(MovingBound(frozenset([name]), is_watermark=True), model) for name in skipped_by)


def _read_bounds(sql: str, relation: str, dialect: str) -> list[MovingBound]:
    from dbt_weir.sql.moving_bounds import moving_bounds

    return moving_bounds(sql, relation, dialect)


def _cuts(bound: MovingBound, model: Model) -> bool:
    """Whether this lower bound can fall in the middle of a partition."""
    columns = {name: model.columns.shape.values[index] for name, index in model.columns.index.items()}
    keys = {key.column.lower(): key.transform for key in model.node.partition_by}
    if any(name in keys and keys[name] in (None, "identity") for name in bound.columns):
        return False
    behind_keys = {edge.column.lower() for name in keys if name in columns for edge in columns[name].edges}
    is_related = not bound.columns.isdisjoint({*keys, *behind_keys})
    if not (is_related or bound.is_watermark or bound.columns <= columns.keys()):
        # It picks the current rows of some other table, as `valid_to > now()` does.
        return False
    tables = [parent.table for parent in model.parents]
    types = {name.lower(): kind or "" for table in tables for name, kind in zip(table.names, table.types, strict=True)}
    types |= {name: value.type for name, value in columns.items() if value.type}
    has_a_time = any(keys.values()) or any(
        _NAMED_FOR_TIME.search(name) or types.get(name, "").startswith(("date", "time")) for name in keys
    )
    if not (is_related or has_a_time):
        return True
    periods = set(bound.periods)
    for name in bound.columns | bound.bound_columns:
        kind = types.get(name, "")
        if kind == "date" or (_NAMED_FOR_TIME.search(name) and "time" not in kind):
            periods.add("day")
    # With no transform, only a key's name says how much time it holds.
    wanted = [
        transform or next((p for p in _COARSENESS if p in name.split("_")), "day") for name, transform in keys.items()
    ]
    needed = min((_COARSENESS[period] for period in wanted if period in _COARSENESS), default=1)
    return max((_COARSENESS.get(period, 0) for period in periods), default=0) < needed
