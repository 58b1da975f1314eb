"""Lengths of time, as people type and read them."""

import math
import re
from datetime import timedelta

_UNITS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_DURATION = re.compile(
    r"([0-9]{1,5}(?:\.[0-9]{1,2})?) *(w|weeks?|d|days?|h|hrs?|hours?|m|min(?:ute)?s?|s|sec(?:ond)?s?)"
)
_PERIODS = ("minute", "hour", "day")
# A retention may be in months or years, and is never shorter than an hour.
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 365 / 12, "year": 365}
_RETENTION = re.compile(r"([0-9]{1,6})[ _-]*(hour|day|week|month|year)s?")


def parse_duration(text: str) -> timedelta:
    match = _DURATION.fullmatch(text.strip().lower())
    if match is None or not float(match[1]):
        raise ValueError("is not a length of time with its unit")
    unit = next(seconds for name, seconds in _UNITS.items() if name[0] == match[2][0])
    return timedelta(seconds=float(match[1]) * unit)


def freshness_limit(freshness: object, name: str) -> timedelta | None:
    """The `warn_after` or `error_after` in a source's `freshness`."""
    limit = freshness.get(name) if isinstance(freshness, dict) else None
    if isinstance(limit, dict) and isinstance(limit.get("count"), int) and limit.get("period") in _PERIODS:
        return timedelta(seconds=min(limit["count"], 10**6) * _UNITS[limit["period"]])
    return None


def format_duration(length: timedelta) -> str:
    """In the largest unit, up to days, of which it holds at least two."""
    seconds = length.total_seconds()
    unit = next((name for name in ("day", "hour", "minute") if seconds >= 2 * _UNITS[name]), "second")
    number = round(seconds / _UNITS[unit], 1)
    return f"{number:g} {unit}{'' if number == 1 else 's'}"


def in_days(retention: str) -> float | None:
    """So that two can be compared. None for wording that is not ours, since other tools use the key too."""
    text = retention.strip().lower()
    if text == "forever":
        return math.inf
    length = _RETENTION.fullmatch(text)
    return round(int(length[1]) * _DAYS[length[2]], 6) if length else None
