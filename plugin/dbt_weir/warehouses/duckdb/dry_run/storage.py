"""Where a native table's columns lie: its row groups, their segments, and the blocks and statistics of each."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from dbt_weir.sql.quoting import text_literal
from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.duckdb.dry_run.zones import Zone
from dbt_weir.warehouses.estimates import UnsizedError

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
select row_group_id, column_name, column_path, segment_type, start, count, has_updates, persistent,
    list_prepend(block_id, additional_block_ids),
    try_cast(stats.min as varchar), try_cast(stats.max as varchar), try_cast(stats.has_null as boolean),
    coalesce(try_cast(stats.total_string_length as bigint), try_cast(stats.max_string_length as bigint) * count, 0),
    (select any_value(block_size) from pragma_database_size() where database_name = {database})
from pragma_storage_info({table})
"""

# A column, and the place of a struct's field in it. The column's own values and its NULL mask are at 0.
Part = tuple[str, int]


@dataclass(frozen=True)
class Segment:
    # Counted from the start of the row group. None inside a nested value, whose segments may not count rows.
    rows: range | None
    blocks: frozenset[int]


@dataclass
class RowGroup:
    size: int = 0
    zones: defaultdict[str, list[Zone]] = field(default_factory=lambda: defaultdict(list))
    segments: defaultdict[Part, list[Segment]] = field(default_factory=lambda: defaultdict(list))
    # Uncompressed bytes, by part, that no checkpoint has put in blocks yet.
    unwritten: Counter[Part] = field(default_factory=Counter)


@dataclass(frozen=True)
class Table:
    name: str
    database: str
    block_size: int
    # Each column's type.
    columns: dict[str, str]
    parts: frozenset[Part]
    row_groups: dict[int, RowGroup]

    @property
    def size(self) -> int:
        return sum(group.size for group in self.row_groups.values())


def read_storage(connection: Connection, name: str) -> Table:
    match = _DATABASE.match(name)
    if not match or not match[0]:
        raise UnsizedError(f"the plan does not say which database holds {name}")
    database = match[1].replace('""', '"') if match[1] else match[0]
    rows = connection.query(
        _SEGMENTS.format(database=text_literal(database, "duckdb"), table=text_literal(name, "duckdb"))
    )
    groups: defaultdict[int, RowGroup] = defaultdict(RowGroup)
    columns: dict[str, str] = {}
    parts: set[Part] = set()
    for number, column, path, kind, start, count, updated, persistent, blocks, low, high, has_null, text, _ in rows:
        group, span = groups[int(number)], range(int(start), int(start) + int(count))
        part = (column, int([*path.strip("[]").split(","), 0][1]))
        parts.add(part)
        columns.setdefault(column, kind)
        if not part[1]:
            group.size = max(group.size, span.stop)
        if persistent:
            # A segment that holds one constant has block -1: its statistics are all that is stored.
            used = frozenset(block for block in blocks if block is not None and block >= 0)
            group.segments[part].append(Segment(None if part[1] else span, used))
        else:
            group.unwritten[part] += int(len(span) * _WIDTHS.get(kind, 16)) + int(text) + 1
        zones = group.zones[column]
        if updated:
            # The statistics of a segment leave out its updates until the next checkpoint.
            zones.append(Zone(None, None))
        elif "," not in path:
            zones.append(Zone(_unescaped(low), _unescaped(high), has_null is not False, rows=span))
        elif has_null and zones and path.count(",") == 1:
            # NULLs are recorded in the column's validity mask, which is listed after its values.
            zones[-1] = replace(zones[-1], has_null=True)
    block_size = int(rows[0][-1] or 0) if rows else 0
    return Table(name, database, block_size or _DEFAULT_BLOCK_SIZE, columns, frozenset(parts), dict(groups))


def _unescaped(text: str | None) -> str | None:
    """Undo the `\\xC3` with which statistics print each byte of a string that is not plain ASCII."""
    if text is None or "\\" not in text:
        return text
    return text.encode().decode("unicode_escape").encode("latin-1").decode(errors="surrogateescape")
