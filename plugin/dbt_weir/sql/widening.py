"""Whether one type holds every value of another."""

import re
from enum import Enum

from dbt_weir.sql import types

# The number of decimal digits that holds every value of each type.
_INTEGERS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19, "int128": 39}
_FLOATS = ("float", "double")
_TIMES = ("date", "timestamp", "timestamptz", "timestampltz")
TIMES_OF_DAY = ("time", "timetz", *_TIMES[1:])
# A double holds every integer of this many digits.
_DOUBLE_DIGITS = 15
_SIZED = re.compile(r"(\w+)\((\d+)(?:,(\d+))?\)")


class Retyping(Enum):
    WIDER = "holds every value that it held"
    ALTERED = "may round or shift some values"
    NARROWER = "no longer holds every value"
    TEXT_TO_NUMBER = "loses an identifier's leading zeros"
    UNRELATED = "is another kind of value"


def retyping(old: str, new: str) -> Retyping:
    """Classify a change between two different canonical types. They may have a length or a precision."""
    if (before := types.element_of(old)) and (after := types.element_of(new)):
        return retyping(before, after)
    if (old_fields := types.fields_of(old)) and (new_fields := types.fields_of(new)):
        return _of_structs(dict(old_fields), dict(new_fields))
    if old.startswith("text") and new.startswith("text"):
        return Retyping.WIDER if _length(new) >= _length(old) else Retyping.NARROWER
    if _is_number(new):
        if _is_number(old):
            return _of_numbers(old, new)
        return Retyping.TEXT_TO_NUMBER if old.startswith("text") else Retyping.UNRELATED
    was, now = old.partition("(")[0], new.partition("(")[0]
    if was == now and was in TIMES_OF_DAY:
        # The default precision differs between warehouses.
        if was in (old, new):
            return Retyping.ALTERED
        return Retyping.WIDER if _length(new) >= _length(old) else Retyping.NARROWER
    if was in _TIMES and now in _TIMES:
        return Retyping.NARROWER if new == "date" else Retyping.ALTERED
    return Retyping.UNRELATED


def _of_structs(old: dict[str, str | None], new: dict[str, str | None]) -> Retyping:
    if not old.keys() <= new.keys():
        return Retyping.NARROWER
    found = [retyping(kind or "?", new[name] or "?") for name, kind in old.items() if kind != new[name]]
    return max(found, key=list(Retyping).index, default=Retyping.WIDER)


def _of_numbers(old: str, new: str) -> Retyping:
    before, after = _digits(old), _digits(new)
    if new in _FLOATS:
        is_exact = old == "float" or (old in _INTEGERS and _INTEGERS[old] <= _DOUBLE_DIGITS)
        if new == "double" and is_exact:
            return Retyping.WIDER
        return Retyping.NARROWER if old == "double" else Retyping.ALTERED
    if old in _FLOATS:
        return Retyping.NARROWER
    if before is None or after is None:
        return Retyping.NARROWER if new in _INTEGERS else Retyping.ALTERED
    # An integer type does not reach the largest number that has as many digits.
    whole = after[0] - (new in _INTEGERS and old not in _INTEGERS)
    return Retyping.WIDER if whole >= before[0] and after[1] >= before[1] else Retyping.NARROWER


def _is_number(kind: str) -> bool:
    return kind in _INTEGERS or kind in _FLOATS or "decimal" in kind.partition("<")[0]


def _digits(kind: str) -> tuple[int, int] | None:
    """Return the number of digits before and after the decimal point."""
    if match := _SIZED.fullmatch(kind):
        return int(match[2]) - int(match[3] or 0), int(match[3] or 0)
    return (_INTEGERS[kind], 0) if kind in _INTEGERS else None


def _length(kind: str) -> float:
    match = _SIZED.fullmatch(kind)
    return int(match[2]) if match else float("inf")
