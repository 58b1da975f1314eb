"""Bytes read from native tables: the distinct blocks of the columns read, in the row groups that filters leave."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from dbt_weir.ports import Connection, QueryError
from dbt_weir.warehouses.duckdb_dry_run.plan import UnsizedError, literal
from dbt_weir.warehouses.duckdb_dry_run.scans import Read, Scan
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


# A column, and the place of a struct's field in it. The column's own values and its NULL mask are at 0.
_Part = tuple[str, int]


@dataclass
class _RowGroup:
    zones: defaultdict[str, list[Zone]] = field(default_factory=lambda: defaultdict(list))
    blocks: defaultdict[_Part, set[int]] = field(default_factory=lambda: defaultdict(set))
    # Uncompressed bytes, by part, that no checkpoint has put in blocks yet.
    unwritten: Counter[_Part] = field(default_factory=Counter)


@dataclass(frozen=True)
class _Table:
    database: str
    block_size: int
    columns: frozenset[str]
    parts: frozenset[_Part]
    row_groups: dict[int, _RowGroup]


def table_reads(connection: Connection, scans: Sequence[Scan]) -> Read:
    """Size `scans` together, because DuckDB keeps a block that it has read, and tables can share one."""
    tables = {name: _storage(connection, name) for name in dict.fromkeys(scan.table for scan in scans)}
    read: defaultdict[tuple[str, int], set[_Part]] = defaultdict(set)
    doubts: list[str] = []
    for scan in scans:
        table = tables[scan.table]
        filters = read_filters(scan.filters, table.columns)
        wanted = {*scan.projections, *(column for each in filters for column in each.columns)}
        parts = {part for name in wanted for part in _parts(connection, scan.table, table, name)}
        kept = [
            number
            for number, group in table.row_groups.items()
            if all(may_match(each.condition, group.zones) for each in filters)
        ]
        for number in kept:
            read[scan.table, number] |= parts
        if kept:
            doubts += scan.doubts
            if not all(is_decided(each.condition) for each in filters):
                doubts.append(UNREAD_FILTER)

    blocks: defaultdict[str, dict[tuple[str, int], int]] = defaultdict(dict)
    unwritten: Counter[str] = Counter()
    for (name, number), parts in read.items():
        table = tables[name]
        group = table.row_groups[number]
        blocks[name] |= {(table.database, block): table.block_size for part in parts for block in group.blocks[part]}
        unwritten[name] += _unwritten_blocks(group, parts, table.block_size) * table.block_size
    if unwritten.total():
        doubts.append("rows that are not yet checkpointed are counted uncompressed")
    distinct = {block: size for held in blocks.values() for block, size in held.items()}
    by_table = tuple((name, sum(held.values()) + unwritten[name]) for name, held in blocks.items())
    return Read(sum(distinct.values()) + unwritten.total(), tuple(doubts), by_table)


def _parts(connection: Connection, name: str, table: _Table, projection: str) -> Collection[_Part]:
    """Return what is read for a column, or for a path such as `address.city`. What cannot be placed counts as all."""
    if projection in table.columns:
        return {part for part in table.parts if part[0] == projection}
    owners = [column for column in table.columns if projection.startswith(f"{column}.")]
    if len(owners) == 1:
        fields = enumerate(_fields(connection, name, owners[0]), start=1)
        places = [place for place, field_name in fields if f"{projection}.".startswith(f"{owners[0]}.{field_name}.")]
        if places:
            return {(owners[0], place) for place in (0, *places)}
    return {part for part in table.parts if not owners or part[0] in owners}


def _fields(connection: Connection, table: str, column: str) -> list[str]:
    quoted = '"' + column.replace('"', '""') + '"'
    try:
        return [row[0] for row in connection.query(f"describe select unnest({quoted}) from {table}")]
    except QueryError:
        # A VARIANT has paths too, but no fixed fields.
        return []


def _unwritten_blocks(group: _RowGroup, parts: Collection[_Part], block_size: int) -> int:
    """Return how many blocks the parts may lie in after a checkpoint, which packs small columns together."""
    apart = sum(-(-group.unwritten[part] // block_size) for part in parts)
    together = -(-group.unwritten.total() // block_size)
    return min(apart, together)


def _unescaped(text: str | None) -> str | None:
    """Undo the `\\xC3` with which statistics print each byte of a string that is not plain ASCII."""
    if text is None or "\\" not in text:
        return text
    return text.encode().decode("unicode_escape").encode("latin-1").decode(errors="surrogateescape")


def _storage(connection: Connection, name: str) -> _Table:
    match = _DATABASE.match(name)
    if not match or not match[0]:
        raise UnsizedError(f"the plan does not say which database holds {name}")
    database = match[1].replace('""', '"') if match[1] else match[0]
    rows = connection.query(_SEGMENTS.format(database=literal(database), table=literal(name)))
    groups: defaultdict[int, _RowGroup] = defaultdict(_RowGroup)
    parts: set[_Part] = set()
    for number, column, path, kind, count, updated, persistent, blocks, low, high, has_null, text_bytes, _ in rows:
        group = groups[int(number)]
        part = (column, int([*path.strip("[]").split(","), 0][1]))
        parts.add(part)
        if persistent:
            # A segment that holds one constant has block -1: its statistics are all that is stored.
            group.blocks[part].update(block for block in blocks if block is not None and block >= 0)
        else:
            group.unwritten[part] += int(int(count) * _WIDTHS.get(kind, 16)) + int(text_bytes) + 1
        zones = group.zones[column]
        if updated:
            # The statistics of a segment leave out its updates until the next checkpoint.
            zones.append(Zone(None, None))
        elif "," not in path:
            zones.append(Zone(_unescaped(low), _unescaped(high), has_null is not False))
        elif has_null and zones and path.count(",") == 1:
            # NULLs are recorded in the column's validity mask, which is listed after its values.
            zones[-1] = Zone(zones[-1].low, zones[-1].high)
    block_size = int(rows[0][-1] or 0) if rows else 0
    columns = frozenset(column for column, _ in parts)
    return _Table(database, block_size or _DEFAULT_BLOCK_SIZE, columns, frozenset(parts), dict(groups))
