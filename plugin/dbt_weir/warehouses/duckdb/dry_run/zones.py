"""Whether a filter can match a row group, given the least and greatest values of its columns."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from decimal import Decimal
from functools import lru_cache
from typing import Any

from dbt_weir.sql.plan_text import AllOf, AnyOf, Comparison, Condition, Filter, IsNull, Opaque, read_filter
from dbt_weir.sql.watermarks import Value

UNDECIDED_FILTER = "a filter that statistics cannot decide may skip more at run time"

_NUMBER_TYPE = re.compile(r"DECIMAL.*|DOUBLE|REAL|U?(TINY|SMALL|BIG|HUGE)?INT(EGER|128)?")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)(\.\d+)?(?:([+-]\d\d)(:\d\d)?)?)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True)
class Zone:
    """DuckDB's zone map: the least and greatest value of one column in a run of rows, or None where unknown."""

    low: str | None
    high: str | None
    has_null: bool = True
    # Statistics keep only the start of a string, but a hive folder's name is all of it.
    truncated: bool = True
    # Counted from the start of a native row group.
    rows: range | None = None


Zones = Mapping[str, Sequence[Zone]]


def read_filters(texts: Iterable[str], columns: Collection[str]) -> list[Filter]:
    return [read_filter(text, columns) for text in texts]


def may_match(condition: Condition, zones: Zones) -> bool:
    match condition:
        case AllOf(parts):
            return all(may_match(part, zones) for part in parts)
        case AnyOf(parts):
            return any(may_match(part, zones) for part in parts)
        case IsNull(column) if zones.get(column):
            return any(zone.has_null for zone in zones[column])
        case Comparison(column, operator, value) if zones.get(column):
            return any(_overlaps(zone, operator, value) for zone in zones[column])
    return True


def is_decided(condition: Condition) -> bool:
    """Whether `may_match` prunes by all of `condition`."""
    match condition:
        case AllOf(parts) | AnyOf(parts):
            return all(is_decided(part) for part in parts)
        case Comparison(value=value):
            return _ordered(value.type, value.text) is not None
    return not isinstance(condition, Opaque)


def _overlaps(zone: Zone, operator: str, value: Value) -> bool:
    low, high, bound = (_ordered(value.type, text) for text in (zone.low, zone.high, value.text))
    if low is None or high is None or bound is None:
        return True
    if isinstance(high, bytes) and zone.truncated:
        high += b"\xff"
    above = high > bound if operator == ">" else high >= bound
    below = low < bound if operator == "<" else low <= bound
    return bool(above if ">" in operator else below if "<" in operator else above and below)


@lru_cache(maxsize=4096)
def _ordered(type_name: str, text: str | None) -> Any:
    """Return a value that sorts as DuckDB sorts `text` in that type, or None."""
    if text is None:
        return None
    if type_name == "TEXT":
        # A backslash may be the escape of a character that a Parquet writer cut in two.
        return None if "\\" in text else text.encode(errors="surrogateescape")
    try:
        if type_name.startswith(("DATE", "TIMESTAMP")):
            return _seconds(text)
        if _NUMBER_TYPE.fullmatch(type_name) and not (number := Decimal(text)).is_nan():
            return number
    except (ValueError, ArithmeticError):
        pass
    return None


def _seconds(text: str) -> Decimal | None:
    match = _MOMENT.fullmatch(text)
    if not match:
        return None
    day, time, fraction, hours, minutes = match.groups()
    moment = datetime.fromisoformat(f"{day} {time or '00:00:00'}{hours or '+00'}{minutes or ':00'}")
    return int((moment - _EPOCH).total_seconds()) + Decimal(fraction or 0)
