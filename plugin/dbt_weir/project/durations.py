"""Lengths of time, as people type and read them."""

import re
from datetime import timedelta

_UNITS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_DURATION = re.compile(
    r"([0-9]{1,5}(?:\.[0-9]{1,2})?) *(w|weeks?|d|days?|h|hrs?|hours?|m|min(?:ute)?s?|s|sec(?:ond)?s?)"
)


def parse_duration(text: str) -> timedelta:
    match = _DURATION.fullmatch(text.strip().lower())
    if match is None or not float(match[1]):
        raise ValueError("is not a length of time with its unit")
    unit = next(seconds for name, seconds in _UNITS.items() if name[0] == match[2][0])
    return timedelta(seconds=float(match[1]) * unit)


def format_duration(length: timedelta) -> str:
    """In the largest unit, up to days, of which it holds at least two."""
    seconds = length.total_seconds()
    unit = next((name for name in ("day", "hour", "minute") if seconds >= 2 * _UNITS[name]), "second")
    number = round(seconds / _UNITS[unit], 1)
    return f"{number:g} {unit}{'' if number == 1 else 's'}"
