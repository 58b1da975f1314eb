"""Bytes read from native tables: the distinct blocks of the columns read, in the row groups that filters leave."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from dbt_weir.ports import Connection
from dbt_weir.warehouses.duckdb_dry_run.plan import Read, Scan, UnsizedError, literal
from dbt_weir.warehouses.duckdb_dry_run.zones import UNREAD_FILTER, Zone, is_decided, may_match, read_filters

# A database in memory has no blocks, and is sized as a file with the default ones.
_DEFAULT_BLOCK_SIZE = 256 * 1024
_DATABASE = re.compile(r'"((?:[^"]|"")*)"|[^.]*')
# Bytes of one uncompressed value; a string's are its offset, and its text comes on top. No type is wider than 16.
_WIDTHS = {
    "VALIDITY": 1 / 8,
    **dict.fromkeys(("BOOLEAN", "TINYINT", "UTINYINT"), 1),
    **dict.fromkeys(("SMALLINT", "USMALLINT"), 2),
    **dict.fromkeys(("INTEGER", "UINTEGER", "FLOAT", "DATE", "VARCHAR", "BLOB", "JSON"), 4),
    **dict.fromkeys(("BIGINT", "UBIGINT", "DOUBLE", "TIME", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"), 8),
}
_SEGMENTS = """
select row_group_id, column_name, column_path, segment_type, count, has_updates, persistent,
    list_prepend(block_id, additional_block_ids),
    try_cast(stats.min as varchar), try_cast(stats.max as varchar), try_cast(stats.has_null as boolean),
    coalesce(try_cast(stats.total_string_length as bigint), try_cast(stats.max_string_length as bigint) * count, 0),
    (select any_value(block_size) from pragma_database_size() where database_name = {database})
from pragma_storage_info({table})
"""


@dataclass
class _RowGroup:
    zones: defaultdict[str, list[Zone]] = field(default_factory=lambda: defaultdict(list))
    blocks: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    # Uncompressed bytes, by column, that no checkpoint has put in blocks yet.
    unwritten: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class _Table:
    database: str
    block_size: int
    columns: frozenset[str]
    row_groups: dict[int, _RowGroup]


def table_reads(connection: Connection, scans: Sequence[Scan]) -> Read:
    """Size `scans` together, because DuckDB keeps a block that it has read, and tables can share one."""
    tables = {name: _storage(connection, name) for name in dict.fromkeys(scan.table for scan in scans)}
    read: defaultdict[tuple[str, int], set[str]] = defaultdict(set)
    doubts: list[str] = []
    for scan in scans:
        table = tables[scan.table]
        filters = read_filters(scan.filters, table.columns)
        columns = _projected(scan, table.columns).union(*(each.columns for each in filters))
        kept = [
            number
            for number, group in table.row_groups.items()
            if all(may_match(each.condition, group.zones) for each in filters)
        ]
        for number in kept:
            read[scan.table, number] |= columns
        if kept:
            doubts += scan.doubts
            if not all(is_decided(each.condition) for each in filters):
                doubts.append(UNREAD_FILTER)
            if not table.columns.issuperset(scan.projections):
                doubts.append("a field of a nested column is counted as the whole column")

    blocks: dict[tuple[str, int], int] = {}
    unwritten = 0
    for (name, number), columns in read.items():
        table = tables[name]
        group = table.row_groups[number]
        blocks |= {(table.database, block): table.block_size for column in columns for block in group.blocks[column]}
        unwritten += _unwritten_blocks(group, columns, table.block_size) * table.block_size
    if unwritten:
        doubts.append("rows that are not yet checkpointed are counted uncompressed")
    return Read(sum(blocks.values()) + unwritten, tuple(doubts))


def _projected(scan: Scan, columns: frozenset[str]) -> set[str]:
    """Return the columns behind a scan's projections. One that cannot be placed counts as all of them."""
    found: set[str] = set()
    for projection in scan.projections:
        if projection in columns:
            found.add(projection)
        else:
            found |= {column for column in columns if projection.startswith(f"{column}.")} or columns
    return found


def _unwritten_blocks(group: _RowGroup, columns: Collection[str], block_size: int) -> int:
    """Return how many blocks the columns may lie in after a checkpoint, which packs small columns together."""
    apart = sum(-(-group.unwritten[column] // block_size) for column in columns)
    together = -(-group.unwritten.total() // block_size)
    return min(apart, together)


def _storage(connection: Connection, name: str) -> _Table:
    match = _DATABASE.match(name)
    if not match or not match[0]:
        raise UnsizedError(f"the plan does not say which database holds {name}")
    database = match[1].replace('""', '"') if match[1] else match[0]
    rows = connection.query(_SEGMENTS.format(database=literal(database), table=literal(name)))
    groups: defaultdict[int, _RowGroup] = defaultdict(_RowGroup)
    for number, column, path, kind, count, updated, persistent, blocks, low, high, has_null, text_bytes, _ in rows:
        group = groups[int(number)]
        if persistent:
            # A segment that holds one constant has block -1: its statistics are all that is stored.
            group.blocks[column].update(block for block in blocks if block is not None and block >= 0)
        else:
            group.unwritten[column] += int(int(count) * _WIDTHS.get(kind, 16)) + int(text_bytes) + 1
        zones = group.zones[column]
        if updated:
            # The statistics of a segment leave out its updates until the next checkpoint.
            zones.append(Zone(None, None))
        elif "," not in path:
            zones.append(Zone(low, high, has_null is not False))
        elif has_null and zones and path.count(",") == 1:
            # NULLs are recorded in the column's validity mask, which is listed after its values.
            zones[-1] = Zone(zones[-1].low, zones[-1].high)
    block_size = int(rows[0][-1] or 0) if rows else 0
    return _Table(database, block_size or _DEFAULT_BLOCK_SIZE, frozenset(row[1] for row in rows), dict(groups))
