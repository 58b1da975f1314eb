"""Which rows of a row group a filter lets through. DuckDB loads the other columns' blocks only for those."""

from collections.abc import Collection, Iterator, Sequence

from dbt_weir.sql.plan_text import AllOf, Comparison, Condition
from dbt_weir.sql.quoting import text_literal
from dbt_weir.warehouses.connection import Connection, QueryError
from dbt_weir.warehouses.duckdb.dry_run.storage import Part, Table
from dbt_weir.warehouses.duckdb.dry_run.zones import is_decided
from dbt_weir.warehouses.relation import quoted

# DuckDB reads or skips this many rows at a time.
_VECTOR = 2048
# In a sorted table only the outer row groups match in part. Looking at no others keeps the work the same at any size.
_OUTER_GROUPS = 2


def matching_rows(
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
        number: range(0) if low is None else whole_vectors(range(low, high + 1))
        for number, (low, high) in found.items()
    }


def whole_vectors(rows: range) -> range:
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
