"""Numbers of bytes, as people type and read them."""

import re
from decimal import Decimal

_PREFIXES = "KMGTP"
_UNITS = {
    **dict.fromkeys(("", "B", "BYTE", "BYTES"), 1),
    **{f"{prefix}B": 1000**power for power, prefix in enumerate(_PREFIXES, 1)},
    **{f"{prefix}IB": 1024**power for power, prefix in enumerate(_PREFIXES, 1)},
}
_SIZE = re.compile(r"([0-9]{1,19}(?:\.[0-9]{1,19})?|\.[0-9]{1,19})\s*([A-Z]*)")
_LARGEST = 2**63 - 1


def parse_size(text: str | int) -> int:
    """The bytes in `10 GB`, `1.5TiB` or a bare integer. Raises ValueError, whose text says why not."""
    typed = str(text).strip().upper()
    if "," in typed:
        raise ValueError("is ambiguous, since a comma may mark thousands or decimals")
    match = _SIZE.fullmatch(typed)
    if not match:
        raise ValueError("is not a size")
    number, unit = match.groups()
    if unit not in _UNITS:
        if f"{unit}B" in _UNITS and len(unit) == 1:
            raise ValueError(f"is ambiguous, since {unit} may mean {unit}B or {unit}iB")
        raise ValueError("has an unknown unit")
    size = Decimal(number) * _UNITS[unit]
    if _UNITS[unit] == 1 and size % 1:
        raise ValueError("is not a whole number of bytes")
    if size > _LARGEST:
        raise ValueError("is too large")
    return int(size)


def format_size(size: int) -> str:
    """Three significant figures in decimal units: `512 B`, `1.5 GB`."""
    rounded = Decimal(f"{size:.3g}")
    power = min(rounded.adjusted() // 3, len(_PREFIXES)) if size else 0
    unit = f"{_PREFIXES[power - 1]}B" if power else "B"
    return f"{(rounded / 1000**power).normalize():f} {unit}"
