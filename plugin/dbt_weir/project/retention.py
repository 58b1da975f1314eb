"""A declared retention as a number of days, so that two can be compared."""

import math
import re

_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 365 / 12, "year": 365}
_LENGTH = re.compile(r"([0-9]{1,6})[ _-]*(hour|day|week|month|year)s?")


def in_days(retention: str) -> float | None:
    """None for wording that is not ours, since other tools use the key too."""
    text = retention.strip().lower()
    if text == "forever":
        return math.inf
    length = _LENGTH.fullmatch(text)
    return round(int(length[1]) * _DAYS[length[2]], 6) if length else None
