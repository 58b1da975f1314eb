"""The bytes of the Iceberg data files that a scan can match. Trino adds them up, from the table's `$files`."""

import re
from collections.abc import Sequence

from msgspec import Struct

from dbt_weir.ports import Connection
from dbt_weir.warehouses.scratch import literal, quoted
from dbt_weir.warehouses.trino_dry_run.plan import Constraint, Marker, Range, Scan

# The defaults of Trino's Parquet reader: it fetches a small file whole, and of a larger one first this much of the end.
_SMALL_FILE = 3 * 1024 * 1024
_FOOTER = 48 * 1024
# A file past this size has several row groups, whose statistics are not in the table's metadata.
_ROW_GROUP = 128 * 1024 * 1024
# The types whose values the plan and `$files` spell so that they can be cast back. A float's bounds leave NaN out.
_COMPARABLE = re.compile(
    r"date|timestamp\(\d\)(?: with time zone)?|integer|bigint|decimal\(\d+, ?\d+\)|varchar|boolean"
)
_MOST_RANGES = 50


class Read(Struct, frozen=True):
    table: tuple[str, str, str]
    scan: Scan
    # It takes the rows that meet all the constraints of any one of these.
    choices: Sequence[Sequence[Constraint]]


class Size(Struct, frozen=True):
    bytes: int
    # Whether the scan may skip parts of the files that were counted.
    may_skip: bool


def sizes(connection: Connection, reads: Sequence[Read]) -> list[Size]:
    if not reads:
        return []
    rows = connection.query("\nunion all\n".join(_size_query(number, read) for number, read in enumerate(reads)))
    return [Size(size, bool(may_skip)) for _, size, may_skip in sorted(rows, key=lambda row: int(row[0]))]


def _size_query(number: int, read: Read) -> str:
    catalog, schema, table = read.table
    columns = " + ".join(f"coalesce(element_at(column_sizes, {field}), 0)" for field in sorted(read.scan.read))
    # With no size for each column, as in ORC and Avro files, the file counts whole.
    is_unknown = "coalesce(cardinality(column_sizes), 0) = 0"
    whole = f"file_size_in_bytes <= {_SMALL_FILE} or {is_unknown}"
    # A bare count(*) is answered from the metadata.
    size = f"if({whole}, file_size_in_bytes, {_FOOTER} + {columns})" if columns else "0"
    choices = [[_may_match(each, read.scan) for each in constraints] for constraints in read.choices]
    kept = " or ".join(f"({' and '.join(filter(None, tests)) or 'true'})" for tests in choices)
    unused = any(test is None for tests in choices for test in tests)
    partial = "true" if unused else f"file_size_in_bytes > {_ROW_GROUP}" if any(choices) else "false"
    return (
        f"select {number}, coalesce(sum({size}), 0), bool_or({partial} or {is_unknown})"
        f" from {quoted(catalog, schema, f'{table}$files')} where content <> 0 or {kept}"
    )


def _may_match(constraint: Constraint, scan: Scan) -> str | None:
    """Whether a file's least and greatest values allow a match. None where that cannot be asked."""
    field, kind, ranges = scan.fields.get(constraint.column_name), constraint.type, constraint.domain.ranges
    if field is None or not _COMPARABLE.fullmatch(kind):
        return None
    if len(ranges) > _MOST_RANGES:
        # They are in order. Trino itself prunes a long list by its ends.
        ranges = [Range(ranges[0].low, ranges[-1].high)]
    nulls = f"element_at(null_value_counts, {field})"
    overlaps = " or ".join(
        f"({_reaches('upper', '>', each.low, field, kind)} and {_reaches('lower', '<', each.high, field, kind)})"
        for each in ranges
    )
    by_value = f"{nulls} < record_count and ({overlaps or 'false'})"
    return f"coalesce({by_value}{f' or {nulls} > 0' if constraint.domain.nulls_allowed else ''}, true)"


def _reaches(side: str, operator: str, marker: Marker, field: int, kind: str) -> str:
    if marker.value is None:
        return "true"
    bound = f"element_at({side}_bounds, {field})"
    if kind.startswith("timestamp"):
        bound = f"replace({bound}, 'T', ' ')"
    equal = "=" if marker.bound == "EXACTLY" else ""
    return f"try_cast({bound} as {kind}) {operator}{equal} try_cast({literal(marker.value)} as {kind})"
