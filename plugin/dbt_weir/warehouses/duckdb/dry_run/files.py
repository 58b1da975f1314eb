"""Bytes read from files: the column chunks that filters leave in Parquet, and the whole of any other file."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from urllib.parse import unquote

from dbt_weir.sql.plan_text import Call, Filter, table_calls
from dbt_weir.warehouses.connection import Connection, QueryError
from dbt_weir.warehouses.duckdb.dry_run.plan import planned_sql
from dbt_weir.warehouses.duckdb.dry_run.scans import FILE_FUNCTIONS, PARQUET_FUNCTIONS, Read, Scan
from dbt_weir.warehouses.duckdb.dry_run.zones import UNDECIDED_FILTER, Zone, Zones, is_decided, may_match, read_filters
from dbt_weir.warehouses.estimates import UnsizedError

_HIVE_FOLDER = re.compile(r"(?<![^/\\])([^/\\=]+)=([^/\\]*)(?=[/\\])")
_VIRTUAL_COLUMNS = frozenset({"filename", "file_row_number", "file_index"})
_UNNAMED = "DuckDB does not say which files this plan reads; load them in a model of their own"
# DuckDB looks for a footer in the last 16 KiB, which adds up over many small files.
_CHUNKS = """
select file_name, greatest(footer_size, least(file_size_bytes, 16384)), row_group_id, path_in_schema,
    total_compressed_size, stats_min_value, stats_max_value, stats_null_count
from parquet_file_metadata({files}) left join parquet_metadata({files}) using (file_name)
"""


@dataclass
class _RowGroup:
    zones: dict[str, list[Zone]] = field(default_factory=dict)
    # Compressed bytes by the path of each leaf column, such as `address.city`.
    chunks: dict[str, int] = field(default_factory=dict)


@dataclass
class _File:
    partition: Zones
    # Read whatever the columns: a Parquet file's footer, or all of another file.
    fixed_bytes: int
    row_groups: defaultdict[int, _RowGroup] = field(default_factory=lambda: defaultdict(_RowGroup))


def file_reads(connection: Connection, sql: str, all_scans: list[Scan]) -> Read:
    """Size the file scans of `sql`. DuckDB does not cache local files, so each scan counts."""
    scans = [scan for scan in all_scans if not scan.table]
    if not scans:
        return Read(0)
    calls = _calls(connection, sql, scans)
    files = {call: _files(connection, call) for call in dict.fromkeys(calls)}
    reads = [_read(scan, files[call]) for scan, call in zip(scans, calls, strict=True)]
    caveats = tuple(caveat for read in reads for caveat in read.caveats)
    # A file's address can hold credentials, so it is not named.
    parts = tuple((f"the files of {scan.function}()", read.bytes) for scan, read in zip(scans, reads, strict=True))
    return Read(sum(read.bytes for read in reads), caveats, parts)


def _calls(connection: Connection, sql: str, scans: list[Scan]) -> list[Call]:
    """Return each scan's call. Only the SQL form of a plan names files, and it has the scans in the same order."""
    try:
        planned = planned_sql(connection, sql)
    except QueryError as error:
        raise UnsizedError(_UNNAMED) from error
    calls = table_calls(planned, FILE_FUNCTIONS)
    if [call.function for call in calls] != [scan.function for scan in scans]:
        raise UnsizedError(_UNNAMED)
    return calls


def _files(connection: Connection, call: Call) -> list[_File]:
    if call.function not in PARQUET_FUNCTIONS:
        # read_blob opens no content unless that column is selected.
        sizes = connection.query(f"select filename, size from read_blob({call.argument})")
        if not sizes or any(size is None for _, size in sizes):
            raise UnsizedError(f"the files of {call.function} have no known size; load them into a table first")
        return [_File(_partition(name), int(size)) for name, size in sizes]
    files: dict[str, _File] = {}
    for name, footer, number, path, size, low, high, nulls in connection.query(_CHUNKS.format(files=call.argument)):
        if name not in files:
            files[name] = _File(_partition(name), int(footer))
        if number is not None:
            group = files[name].row_groups[int(number)]
            group.chunks[path.replace(", ", ".")] = int(size)
            group.zones[path] = [Zone(low, high, nulls != 0)]
    return list(files.values())


def _partition(path: str) -> Zones:
    folders = {unquote(key): unquote(value) for key, value in _HIVE_FOLDER.findall(path)}
    nulls = ("NULL", "__HIVE_DEFAULT_PARTITION__")
    return {
        key: [Zone(None, None) if text in nulls else Zone(text, text, has_null=False, truncated=False)]
        for key, text in folders.items()
    }


def _read(scan: Scan, files: list[_File]) -> Read:
    stored = {path.split(", ")[0] for file in files for group in file.row_groups.values() for path in group.zones}
    keys = {key for file in files for key in file.partition}
    filters = read_filters(scan.filters + scan.file_filters, stored | keys)
    paths = _paths(scan, filters, stored, keys)
    sizes = sorted(
        (_file_bytes(file, filters, paths) for file in files if _passes(filters, file.partition)), reverse=True
    )
    caveats = list(scan.caveats)
    row_filters = filters[: len(scan.filters)] if stored else []
    if not all(is_decided(each.condition) for each in row_filters):
        caveats.append(UNDECIDED_FILTER)
    if scan.files_left is not None and scan.files_left < len(sizes):
        sizes = sizes[: scan.files_left]
        caveats.append("the plan says how many files a filter leaves but not which, so the largest are counted")
    return Read(sum(sizes), tuple(caveats) if sizes else ())


def _paths(scan: Scan, filters: list[Filter], stored: set[str], keys: set[str]) -> tuple[str, ...]:
    """Return the prefixes of the chunks that are read. A projection that cannot be placed counts as all of them."""
    known = tuple(f"{name.lower()}." for name in stored | keys | _VIRTUAL_COLUMNS)
    wanted = {*scan.projections, *(column for each in filters for column in each.columns)}
    paths = tuple(f"{name.lower()}." for name in wanted)
    return paths if all(path.startswith(known) for path in paths) else ("",)


def _file_bytes(file: _File, filters: list[Filter], paths: tuple[str, ...]) -> int:
    return file.fixed_bytes + sum(
        size
        for group in file.row_groups.values()
        if _passes(filters, group.zones)
        for path, size in group.chunks.items()
        if f"{path.lower()}.".startswith(paths)
    )


def _passes(filters: list[Filter], zones: Zones) -> bool:
    return all(may_match(each.condition, zones) for each in filters)
