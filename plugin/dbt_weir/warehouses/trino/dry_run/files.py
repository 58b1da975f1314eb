"""The bytes of the Iceberg data files that a scan can match, from the table's `$files`.

The files are matched here and not in SQL, where planning the comparisons takes Trino several times as long.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Struct

from dbt_weir.sql.watermarks import TableName
from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.relation import quoted
from dbt_weir.warehouses.trino.dry_run.plan import Constraint, Marker, Range, Scan

# The defaults of Trino's Parquet reader: it fetches a small file whole, and of a larger one first this much of the end.
_SMALL_FILE = 3 * 1024 * 1024
_FOOTER = 48 * 1024
# A file past this size has several row groups, whose statistics are not in the table's metadata.
_ROW_GROUP = 128 * 1024 * 1024
_MOST_RANGES = 50
# `$files` leaves out seconds that are zero.
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d)(?::(\d\d(?:\.\d+)?))?)?Z? ?([+-]\d\d:\d\d)?([A-Z].*)?")


class Read(Struct, frozen=True):
    table: TableName
    scan: Scan
    # The plan may not say which of several sets of constraints is this scan's, so a file counts if it meets any set.
    candidates: Sequence[Sequence[Constraint]]


class Size(Struct, frozen=True):
    bytes: int
    # Whether the scan may skip parts of the files that were counted.
    may_skip: bool


class _File(Struct, frozen=True):
    size: int
    rows: int
    # These three are keyed by Iceberg's field id. ORC and Avro files have no size for each column.
    column_sizes: Mapping[int, int]
    nulls: Mapping[int, int]
    bounds: Mapping[int, tuple[str | None, str | None]]


def sizes(connection: Connection, reads: Sequence[Read]) -> list[Size]:
    filtered: dict[TableName, set[int]] = {read.table: set() for read in reads}
    for read in reads:
        names = {constraint.column_name for constraints in read.candidates for constraint in constraints}
        filtered[read.table].update(field for name, field in read.scan.fields.items() if name in names)
    files = _files(connection, {table: sorted(fields) for table, fields in filtered.items()}) if reads else {}
    return [_size(read, files[read.table]) for read in reads]


def _files(connection: Connection, filtered: Mapping[TableName, Sequence[int]]) -> Mapping[TableName, list[_File]]:
    """List the data files of all the tables in one statement, with the bounds of only the filtered fields."""
    tables = list(filtered)
    queries = (_query(number, table, filtered[table]) for number, table in enumerate(tables))
    files = defaultdict(list)
    for number, content, size, rows, column_sizes, nulls, ends in connection.query("\nunion all\n".join(queries)):
        # The others are delete files, which later versions of Trino list too.
        if content == 0:
            bounds = dict(zip(filtered[tables[number]], zip(ends[::2], ends[1::2], strict=True), strict=True))
            files[tables[number]].append(_File(size, rows, column_sizes or {}, nulls or {}, bounds))
    return files


def _query(number: int, table: TableName, fields: Sequence[int]) -> str:
    ends = ", ".join(f"element_at({side}_bounds, {field})" for field in fields for side in ("lower", "upper"))
    files = ".".join(map(quoted, (*table[:2], f"{table[2]}$files")))
    return (
        f"select {number}, content, file_size_in_bytes, record_count, column_sizes, null_value_counts, array[{ends}]"
        f" from {files}"
    )


def _size(read: Read, files: Sequence[_File]) -> Size:
    total, may_skip = 0, False
    for file in files:
        candidates = [[_may_match(each, read.scan, file) for each in constraints] for constraints in read.candidates]
        if candidates and all(False in answers for answers in candidates):
            continue
        # A bare count(*) is answered from the metadata.
        if read.scan.read:
            by_column = _FOOTER + sum(file.column_sizes.get(field, 0) for field in read.scan.read)
            total += by_column if file.size > _SMALL_FILE and file.column_sizes else file.size
        is_undecided = any(None in answers for answers in candidates)
        may_skip |= is_undecided or not file.column_sizes or (any(candidates) and file.size > _ROW_GROUP)
    return Size(total, may_skip)


def _may_match(constraint: Constraint, scan: Scan, file: _File) -> bool | None:
    """Whether a file's least and greatest values allow a match, or None if they cannot be compared."""
    field, ranges = scan.fields.get(constraint.column_name), constraint.domain.ranges
    ordered = _ORDERS.get(constraint.type.partition("(")[0])
    if field is None or ordered is None:
        return None
    nulls, (low, high) = file.nulls.get(field), file.bounds[field]
    if constraint.domain.nulls_allowed and nulls != 0:
        return True
    if nulls == file.rows:
        return False
    if len(ranges) > _MOST_RANGES:
        # The ranges are sorted. Trino itself prunes a long list only by its two ends.
        ranges = [Range(ranges[0].low, ranges[-1].high)]
    try:
        return any(_reaches(high, each.low, ordered, 1) and _reaches(low, each.high, ordered, -1) for each in ranges)
    except (ValueError, ArithmeticError, ZoneInfoNotFoundError):
        return None


def _reaches(bound: str | None, marker: Marker, ordered: Callable[[str], Any], direction: int) -> bool:
    """Whether a file's bound is at or above (1), or at or below (-1), one end of a filter's range."""
    if bound is None or marker.value is None:
        return True
    in_file, in_filter = ordered(bound), ordered(marker.value)
    return marker.bound == "EXACTLY" if in_file == in_filter else bool(in_file > in_filter) == (direction > 0)


def _moment(text: str) -> tuple[datetime, Decimal]:
    if not (match := _MOMENT.fullmatch(text)):
        raise ValueError("not a date or a time")
    day, minute, seconds, offset, zone = match.groups()
    moment = datetime.fromisoformat(f"{day} {minute or '00:00'}{offset or '+00:00'}")
    return moment if zone in (None, "UTC") else moment.replace(tzinfo=ZoneInfo(zone)), Decimal(seconds or 0)


# How the values of a type sort, as the plan and `$files` spell them. A float's bounds leave NaN out.
_ORDERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("date", "timestamp"), _moment),
    **dict.fromkeys(("integer", "bigint", "decimal"), Decimal),
    **dict.fromkeys(("varchar", "boolean"), str),
}
