"""Bytes read from native tables: the distinct blocks of the columns read, for the rows that filters leave."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from dbt_weir.sql.plan_text import AllOf, Comparison, Condition
from dbt_weir.sql.quoting import text_literal
from dbt_weir.warehouses.connection import Connection, QueryError
from dbt_weir.warehouses.duckdb.dry_run.scans import Read, Scan
from dbt_weir.warehouses.duckdb.dry_run.storage import Part, RowGroup, Table, read_storage
from dbt_weir.warehouses.duckdb.dry_run.zones import UNDECIDED_FILTER, is_decided, may_match, read_filters
from dbt_weir.warehouses.relation import quoted

# DuckDB reads or skips this many rows at a time.
_VECTOR = 2048
# In a sorted table only the outer row groups match in part. Looking at no others keeps the work the same at any size.
_OUTER_GROUPS = 2


class TableReads:
    """Sizes scans together, because DuckDB keeps a block that it has read, and tables can share one."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._tables: dict[str, Table] = {}
        self._blocks: defaultdict[str, set[int]] = defaultdict(set)
        self._parts: defaultdict[tuple[str, int], set[Part]] = defaultdict(set)
        self._caveats: list[str] = []

    def add(self, scan: Scan) -> None:
        if scan.table not in self._tables:
            self._tables[scan.table] = read_storage(self._connection, scan.table)
        table = self._tables[scan.table]
        filters, size = read_filters(scan.filters, table.columns), table.size
        kept = [
            number
            for number, group in table.row_groups.items()
            if all(may_match(each.condition, group.zones) for each in filters)
            and (scan.keys is None or scan.keys.may_be_searched(group.zones[scan.keys.column], size))
        ]
        # The columns that filters test are read for a whole row group, and the others only where rows match.
        always = self._parts_of(table, [*scan.key_columns, *(column for each in filters for column in each.columns)])
        others = self._parts_of(table, scan.projections) - always
        row_filters = [each.condition for each in read_filters(scan.row_filters, table.columns)]
        matching = _matching_rows(self._connection, table, kept, row_filters, others)
        for number in kept:
            group = table.row_groups[number]
            rows = list(_wanted_rows(scan, group, matching.get(number, range(group.size))))
            self._blocks[table.name].update(_blocks(group, always, [range(group.size)]), _blocks(group, others, rows))
            self._parts[table.name, number] |= always | others
        if kept:
            self._caveats += scan.caveats
            if not all(is_decided(each.condition) for each in filters):
                self._caveats.append(UNDECIDED_FILTER)

    def total(self) -> Read:
        unwritten: Counter[str] = Counter()
        for (name, number), parts in self._parts.items():
            table = self._tables[name]
            unwritten[name] += _unwritten_blocks(table.row_groups[number], parts, table.block_size) * table.block_size
        caveats = ["rows that are not yet checkpointed are counted uncompressed"] if unwritten.total() else []
        read = [(self._tables[name], blocks) for name, blocks in self._blocks.items()]
        distinct = {(table.database, block): table.block_size for table, blocks in read for block in blocks}
        by_table = tuple((table.name, len(blocks) * table.block_size + unwritten[table.name]) for table, blocks in read)
        return Read(sum(distinct.values()) + unwritten.total(), (*self._caveats, *caveats), by_table)

    def _parts_of(self, table: Table, names: Sequence[str]) -> set[Part]:
        return {part for name in set(names) for part in _parts(self._connection, table, name)}


def _wanted_rows(scan: Scan, group: RowGroup, matching: range) -> Iterator[range]:
    if scan.keys is None:
        yield matching
        return
    for zone in filter(scan.keys.may_match, group.zones[scan.keys.column]):
        yield _common(_whole_vectors(zone.rows or range(group.size)), matching)


def _common(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def _blocks(group: RowGroup, parts: Collection[Part], rows: Sequence[range]) -> Iterator[int]:
    for segment in (segment for part in parts for segment in group.segments[part]):
        if any(_common(segment.rows or span, span) for span in rows):
            yield from segment.blocks


def _parts(connection: Connection, table: Table, projection: str) -> Collection[Part]:
    """Return what is read for a column, or for a path such as `address.city`. An unknown path counts as everything."""
    if projection in table.columns:
        return {part for part in table.parts if part[0] == projection}
    owners = [column for column in table.columns if projection.startswith(f"{column}.")]
    if len(owners) == 1:
        fields = enumerate(_fields(connection, table.name, owners[0]), start=1)
        places = [place for place, field_name in fields if f"{projection}.".startswith(f"{owners[0]}.{field_name}.")]
        if places:
            return {(owners[0], place) for place in (0, *places)}
    return {part for part in table.parts if not owners or part[0] in owners}


def _fields(connection: Connection, table: str, column: str) -> list[str]:
    try:
        return [row[0] for row in connection.query(f"describe select unnest({quoted(column)}) from {table}")]
    except QueryError:
        # A VARIANT has paths too, but no fixed fields.
        return []


def _unwritten_blocks(group: RowGroup, parts: Collection[Part], block_size: int) -> int:
    """Return how many blocks the parts may lie in after a checkpoint, which packs small columns together."""
    apart = sum(-(-group.unwritten[part] // block_size) for part in parts)
    together = -(-group.unwritten.total() // block_size)
    return min(apart, together)


def _matching_rows(
    connection: Connection, table: Table, kept: Sequence[int], conditions: Sequence[Condition], parts: Collection[Part]
) -> dict[int, range]:
    """Return the span from the first match to the last, for each row group where that may skip a block of `parts`."""
    tests = " and ".join(test for condition in conditions for test in _tests(condition))
    outer = dict.fromkeys((*kept[:_OUTER_GROUPS], *kept[-_OUTER_GROUPS:]))
    numbers = [number for number in outer if any(_is_split(table, number, part) for part in parts)]
    if not tests or not numbers or "rowid" in map(str.lower, table.columns):
        return {}
    starts = [sum(group.size for other, group in table.row_groups.items() if other < number) for number in numbers]
    queries = [
        f"select {number}, min(rowid) - {start}, max(rowid) - {start} from {table.name}"
        f" where rowid >= {start} and rowid < {start + table.row_groups[number].size} and {tests}"
        for number, start in zip(numbers, starts, strict=True)
    ]
    # Row ids can have gaps where whole row groups were deleted, and then they do not tell a row's place.
    gaps = f"select -1, min(rowid), max(rowid) from {table.name} where rowid >= {table.size}"
    try:
        found = {number: ends for number, *ends in connection.query(" union all ".join((*queries, gaps)))}
    except QueryError:
        return {}
    if found.pop(-1)[0] is not None:
        return {}
    return {
        number: range(0) if low is None else _whole_vectors(range(low, high + 1))
        for number, (low, high) in found.items()
    }


def _whole_vectors(rows: range) -> range:
    return range(rows.start // _VECTOR * _VECTOR, -(-rows.stop // _VECTOR) * _VECTOR)


def _is_split(table: Table, number: int, part: Part) -> bool:
    return sum(bool(segment.blocks) for segment in table.row_groups[number].segments[part]) > 1


def _tests(condition: Condition) -> Iterator[str]:
    """Yield the comparisons that every matching row meets. Those of text are left out, as it may have a collation."""
    match condition:
        case AllOf(parts):
            for part in parts:
                yield from _tests(part)
        case Comparison(column, operator, value) if value.type != "TEXT" and is_decided(condition):
            constant = (
                value.text if value.type == "DECIMAL" else f"cast({text_literal(value.text, 'duckdb')} as {value.type})"
            )
            yield f"{quoted(column)} {operator} {constant}"
