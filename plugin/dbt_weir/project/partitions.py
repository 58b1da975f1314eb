"""A table's partitioning, from each way that adapters and users spell it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dbt_weir.project.artifacts import CatalogTable, RawNode
from dbt_weir.project.model import PartitionKey
from dbt_weir.project.values import scalar, strings, unquote

INGESTION_TIME = "_PARTITIONTIME"
_NAME = r'(?:"[^"]+"|`[^`]+`|[\w$.]+)'
# A comma inside a call's brackets or a quoted name does not end a key.
_ITEM = re.compile(r'(?:"[^"]*"|`[^`]*`|\([^()]*\)|[^,])+')
_ARRAY = re.compile(r"array\s*\[(.*)\]", re.IGNORECASE | re.DOTALL)
# Trino and Athena put a width after the column, and Spark before it.
_CALL = re.compile(rf"(\w+)\s*\(\s*(?:\d+\s*,\s*)?({_NAME})\s*(?:,\s*'?(\w+)'?\s*)?\)")
_PERIODS = ("year", "month", "day", "hour")
_TRANSFORMS = {**{f"{period}s": period for period in _PERIODS}, "date": "day", "date_hour": "hour", "identity": None}
_MAX_LENGTH = 2000


def parse(value: object) -> tuple[PartitionKey, ...]:
    """Keys from a column, a transform, BigQuery's map, Trino's ARRAY[...] or a list. Raises ValueError."""
    keys: list[PartitionKey] = []
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, Mapping):
            keys += _from_map(item)
        elif isinstance(item, str) and len(item) <= _MAX_LENGTH:
            array = _ARRAY.fullmatch(item.strip())
            parts = _ITEM.findall(array[1] if array else item)
            keys += [_from_text(part.strip().strip("'")) for part in parts if part.strip()]
        else:
            raise ValueError("does not name a column")
    return tuple(keys)


def _from_text(text: str) -> PartitionKey:
    if call := _CALL.fullmatch(text):
        function, argument = call[1].lower(), (call[3] or "").lower()
        transform = argument if argument in _PERIODS else _TRANSFORMS.get(function, function)
        return PartitionKey(unquote(call[2]), transform)
    if re.fullmatch(_NAME, text):
        return PartitionKey(unquote(text))
    raise ValueError("does not name a column")


def _from_map(config: Mapping[str, Any]) -> list[PartitionKey]:
    field = config.get("field") or config.get("name")
    if not isinstance(field, str):
        raise ValueError("has no `field`")
    if "field" not in config:
        # An entry of `external.partitions`.
        return [PartitionKey(unquote(field))]
    if scalar(config.get("data_type")).lower() == "int64":
        return [PartitionKey(unquote(field), "range")]
    granularity = scalar(config.get("granularity")).lower() or "day"
    # dbt then writes the field's value to the pseudo-column, and the table has no column of that name.
    column = INGESTION_TIME if config.get("time_ingestion_partitioning") is True else unquote(field)
    return [PartitionKey(column, granularity)]


def configured(raw: RawNode, config_keys: Sequence[str]) -> tuple[str, object] | None:
    """The setting by which dbt partitions this table on this adapter, and its value."""
    if raw.resource_type == "source":
        external = raw.external or {}
        return ("external.partitions", external["partitions"]) if external.get("partitions") else None
    for key in config_keys:
        value: Any = raw.config
        for part in key.split("."):
            value = value.get(part) if isinstance(value, Mapping) else None
        if value:
            return key, value
    return None


def as_stored(keys: tuple[PartitionKey, ...], raw: RawNode) -> tuple[PartitionKey, ...]:
    """Spark reads a plain column of an Iceberg table as one more transform, and not as Hive's folders."""
    if scalar(raw.setting("file_format")).lower() != "iceberg":
        return keys
    return tuple(PartitionKey(key.column, key.transform or "identity") for key in keys)


def catalogued(table: CatalogTable | None) -> tuple[PartitionKey, ...]:
    """Return the partitioning column from the catalog. BigQuery gives it, though not its granularity."""
    statistic = table.stats.get("partitioning_type") if table and table.stats else None
    return tuple(map(PartitionKey, strings(statistic.value))) if statistic else ()
