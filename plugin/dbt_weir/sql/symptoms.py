"""Finds things in a query that may explain why its incremental runs differ from its full refresh."""

from collections.abc import Iterator

from sqlglot import exp

from dbt_weir.sql.determinism import volatility
from dbt_weir.sql.parse import UnreadableError, parse_statements


def clock_reads(sql: str, dialect_name: str) -> int:
    return sum(volatility(node) == "the clock" for node in _nodes(sql, dialect_name))


def computed_across_rows(sql: str, dialect_name: str) -> set[str]:
    """Return the lower-case aliases of the aggregates and window functions in any of its SELECTs."""
    aliases = (node for node in _nodes(sql, dialect_name) if isinstance(node, exp.Alias))
    return {alias.alias.lower() for alias in aliases if alias.find(exp.AggFunc, exp.Window)}


def _nodes(sql: str, dialect_name: str) -> Iterator[exp.Expr]:
    try:
        statements = parse_statements(sql, dialect_name)
    except UnreadableError:
        return
    for statement in statements:
        yield from statement.walk()
