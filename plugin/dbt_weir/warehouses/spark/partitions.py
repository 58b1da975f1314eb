"""Which rows lie in the same partition, by a model's `partition_by`."""

import re
from collections.abc import Sequence

from dbt_weir.warehouses.relation import Relation
from dbt_weir.warehouses.strategies import DESTINATION

# One of Iceberg's transforms and its arguments, or a column.
_KEY = re.compile(r"(\w+)\s*\(([^()]*)\)|((?:`[^`]+`|[\w.])+)")
_PERIODS = {
    **{name + ending: name for name in ("year", "month", "day", "hour") for ending in ("", "s")},
    "date": "day",
    "date_hour": "hour",
}
# Iceberg cuts an instant into periods in UTC, whatever the session's time zone.
_IN_UTC = "if(typeof({0}) = 'timestamp', to_utc_timestamp({0}, current_timezone()), cast({0} as timestamp))"


def partition_values(partition_by: str | Sequence[str] | None, alias: str) -> list[str] | None:
    """Return SQL for the partition of a row. Return None for a bucket or a width, which Spark has no function for."""
    values = []
    text = partition_by if isinstance(partition_by, str) else ", ".join(partition_by or ())
    for transform, argument, column in _KEY.findall(text):
        value = f"{alias}.{column or argument.strip()}"
        if period := _PERIODS.get(transform.lower()):
            value = f"date_trunc('{period}', {_IN_UTC.format(value)})"
        elif transform.lower() not in ("", "identity"):
            return None
        values.append(value)
    return values


def in_partitions_of(stage: Relation, partition_by: str | Sequence[str] | None) -> str:
    """Return the condition that a row of the destination lies in a partition in which the stage has a row."""
    new, old = (partition_values(partition_by, alias) or () for alias in ("weir_new", DESTINATION))
    same = " and ".join(f"{one} <=> {other}" for one, other in zip(new, old, strict=True))
    return f"exists (select 1 from {stage} as weir_new where {same})" if same else "true"
