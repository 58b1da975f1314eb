"""Writes the query that finds late rows: the days on which a model's table has less than its query now returns."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date

from sqlglot import exp

from dbt_weir.sql.determinism import volatility
from dbt_weir.sql.parse import UnreadableError, parse_statements
from dbt_weir.sql.quoting import quoted_name, type_name

# A sum of single-precision floats can differ by this factor with the order of its rows.
_ROUNDING = 1.0000002
# Each column's name and type.
Columns = Sequence[tuple[str, str]]


def summed_columns(sql: str, dialect: str, columns: Callable[[], Columns]) -> Columns:
    """Return the numeric columns to compare. In a model that aggregates, a late row changes sums but adds no row."""
    with suppress(UnreadableError):
        nodes = [node for tree in parse_statements(sql, dialect) for node in tree.walk()]
        if any(isinstance(node, exp.Group) for node in nodes) and not any(map(volatility, nodes)):
            return [(name, kind) for name, kind in columns() if _is_number(kind, dialect)]
    return []


def late_days(
    sql: str, table: str, column: str, keys: Sequence[str], summed: Columns, days: tuple[date, date], dialect: str
) -> str:
    """Return a query for each of `days` that lacks rows, with the least number that it lacks.

    The end of `days` is exclusive. A day on which the table has more rows is not reported, since a source may expire
    old rows. Nor is a row whose key the table has on a later day, since that is an older version of the row.
    """
    day = f"cast({column} as date)"
    within = f"{day} >= date '{days[0]}' and {day} < date '{days[1]}'"
    named = [f"{key} as weir_key_{n}" for n, key in enumerate(keys)]
    # Cast each amount to the column's type, which may round it as the table did.
    amounts = [
        f"abs(cast(cast({quoted_name(name, dialect)} as {kind}) as {type_name('double', dialect)})) as weir_amount_{n}"
        for n, (name, kind) in enumerate(summed)
    ]
    totals = "".join(f", sum(weir_amount_{n}) as total_{n}" for n in range(len(summed)))
    outputs = ", ".join([f"{day} as weir_day", *named, *amounts])
    stored = f"(select {outputs} from {table} where {within}) as found"
    given = f"(select {outputs} from (\n{sql}\n) as weir_rows where {within}) as found"
    unknown = "0"
    if keys:
        places = range(len(keys))
        given += f"""
left join (
    select {", ".join(named)}, max({day}) as weir_newest from {table} where {day} >= date '{days[0]}'
    group by {", ".join(str(n + 1) for n in places)}
) as held on {" and ".join(f"found.weir_key_{n} = held.weir_key_{n}" for n in places)}
where weir_newest is null or weir_newest <= weir_day"""
        has_key = " and ".join(f"found.weir_key_{n} is not null" for n in places)
        unknown = f"count(case when weir_newest is null and {has_key} then 1 end)"
    more = "in_query.row_count - coalesce(in_table.row_count, 0)"
    grown = "".join(f" or in_query.total_{n} > in_table.total_{n} * {_ROUNDING}" for n in range(len(summed)))
    return f"""\
select in_query.weir_day, greatest({more}, in_query.new_keys, 1)
from (select weir_day, count(*) as row_count, {unknown} as new_keys{totals} from {given} group by weir_day) as in_query
left join (select weir_day, count(*) as row_count{totals} from {stored} group by weir_day) as in_table
    on in_query.weir_day = in_table.weir_day
where {more} > 0 or in_query.new_keys > 0{grown}
order by 1"""


def _is_number(kind: str, dialect: str) -> bool:
    return exp.DataType.build(kind, dialect=dialect or None, udt=True).is_type(*exp.DataType.NUMERIC_TYPES)
