"""Which rows lie in the same partition, by a model's `partition_by`."""

import re
from collections.abc import Sequence

from dbt_weir.warehouses.relation import Relation
from dbt_weir.warehouses.strategies import DESTINATION

# A column, or one of Iceberg's transforms with its width before or after the column.
_COLUMN = r"(?:`[^`]+`|[\w.])+"
_KEY = re.compile(rf"(\w+)\s*\(\s*(?:(\d+)\s*,\s*)?({_COLUMN})\s*(?:,\s*(\d+)\s*)?\)|({_COLUMN})")
_FUNCTIONS = {"year": "years", "month": "months", "day": "days", "date": "days", "hour": "hours", "date_hour": "hours"}


def in_partitions_of(stage: Relation, partition_by: str | Sequence[str] | None, catalog: str) -> str:
    """Return the condition that a row of the destination lies in a partition in which the stage has a row.

    `catalog` is the quoted name of the Iceberg catalog, which has a function for each transform.
    """
    keys = _KEY.findall(partition_by if isinstance(partition_by, str) else ", ".join(partition_by or ()))
    if not keys:
        return "true"

    def values(alias: str) -> list[str]:
        found = []
        for transform, before, argument, after, column in keys:
            function = _FUNCTIONS.get(transform.lower(), transform.lower())
            arguments = ", ".join(filter(None, (before or after, f"{alias}.{column or argument}")))
            found.append(arguments if function in ("", "identity") else f"{catalog}.system.{function}({arguments})")
        return found

    same = " and ".join(f"{new} <=> {old}" for new, old in zip(values("weir_new"), values(DESTINATION), strict=True))
    return f"exists (select 1 from {stage} as weir_new where {same})"
