"""Finds the parts of its destination that a MERGE can skip, given its new keys. No key is written into a statement."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dbt_weir.warehouses.duckdb.dry_run.zones import Zone

# A join hands its scan the least and greatest key and, if they are nearer than this, a bitmap of those between.
_BITMAP_SPAN = 2**26
# For a text key, the bitmap holds only this many leading bytes.
_PREFIX = 4


@dataclass(frozen=True)
class Keys:
    column: str
    # Sorted and never empty. They are all integers, or all texts as bytes.
    values: Sequence[Any]
    # How many values the new rows hold in all their columns.
    cells: int

    def may_match(self, zone: Zone) -> bool:
        return (ends := self._ends(zone)) is None or self._any_between(*ends)

    def may_be_searched(self, zones: Sequence[Zone], table_rows: int) -> bool:
        """Whether the join's filter keeps a row group. It has a filter only if the new rows are its smaller side."""
        ends = [end for zone in zones if (end := self._ends(zone))]
        if self.cells > table_rows or len(ends) < len(zones) or not ends:
            return True
        low, high = min(low for low, _ in ends), max(high for _, high in ends)
        if _number(self.values[-1]) - _number(self.values[0]) >= _BITMAP_SPAN:
            return bool(low <= self.values[-1] and high >= self.values[0])
        return self._any_between(
            *((low[:_PREFIX], high[:_PREFIX] + b"\xff") if isinstance(low, bytes) else (low, high))
        )

    def _any_between(self, low: Any, high: Any) -> bool:
        place = bisect_left(self.values, low)
        return place < len(self.values) and bool(self.values[place] <= high)

    def _ends(self, zone: Zone) -> tuple[Any, Any] | None:
        if zone.low is None or zone.high is None:
            return None
        if isinstance(self.values[0], int):
            return int(zone.low), int(zone.high)
        # Statistics keep only the start of a text.
        return zone.low.encode(errors="surrogateescape"), zone.high.encode(errors="surrogateescape") + b"\xff"


def _number(value: int | bytes) -> int:
    return value if isinstance(value, int) else int.from_bytes(value[:_PREFIX].ljust(_PREFIX, b"\0"), "big")
