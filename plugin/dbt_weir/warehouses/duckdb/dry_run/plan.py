"""Asks DuckDB for a query's plan, without running any of it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from dbt_weir.sql.quoting import text_literal
from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.estimates import UnsizedError

UNKNOWN_FORMAT = "the plan is in an unknown format; use DuckDB 2 with the default explain_output"

_FINDS_EXTREMES = frozenset({"PROJECTION", "FILTER", "UNGROUPED_AGGREGATE", "CROSS_PRODUCT", "CTE", "LIMIT"})


class Node(msgspec.Struct, frozen=True):
    name: str
    children: list["Node"]
    extra_info: dict[str, Any] = {}

    def text(self, key: str) -> str:
        return " ".join(self.items(key))

    def items(self, key: str) -> tuple[str, ...]:
        value = self.extra_info.get(key) or []
        return tuple(map(str, value)) if isinstance(value, list) else (str(value),)

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(node.children)


def explain(connection: Connection, sql: str) -> Node:
    _require_one_select(connection, sql)
    outputs = {row[0]: row[1] for row in connection.query(f"explain (format json) {sql}")}
    try:
        [root] = msgspec.json.decode(outputs["physical_plan"], type=list[Node])
    except (KeyError, ValueError, msgspec.DecodeError) as error:
        raise UnsizedError(UNKNOWN_FORMAT) from error
    return root


def planned_sql(connection: Connection, sql: str) -> str:
    """Return the plan as SQL, with views and macros expanded, of a query that `explain` has accepted."""
    return str(connection.query(f"explain (sql) {sql}")[0][1])


def only_finds_extremes(plan: Node) -> bool:
    """Whether the plan does no more than take the least or greatest values of scans."""
    return all(_finds_extremes(node) for node in plan.walk())


def _require_one_select(connection: Connection, sql: str) -> None:
    """Ask DuckDB's own parser, since EXPLAIN runs a second statement, and the query that finds a PIVOT's columns."""
    [(version, error, statements)] = connection.query(
        "select version(), tree ->> 'error_type', json_array_length(tree, 'statements') "
        f"from (select json_serialize_sql({text_literal(sql, 'duckdb')}) as tree)"
    )
    if version.startswith(("v0.", "v1.")):
        raise UnsizedError(f"DuckDB {version} has other plans and statistics; upgrade to DuckDB 2")
    if error == "parser":
        raise UnsizedError("DuckDB cannot parse it; run the model to see why")
    if error or statements != 1:
        raise UnsizedError("it is not a single SELECT; remove other statements, and give each PIVOT an IN list")


def _finds_extremes(node: Node) -> bool:
    if not node.children:
        return True
    # A scalar subquery is wrapped in first() and count_star().
    cheap = all(
        call.lstrip('"').startswith(("min(", "max(", "first", "count_star(")) for call in node.items("Aggregates")
    )
    return cheap and node.name in _FINDS_EXTREMES and (len(node.children) == 1 or _yields_one_row(node))


def _yields_one_row(node: Node) -> bool:
    if node.name == "UNGROUPED_AGGREGATE":
        return True
    if not node.children:
        return node.name in ("DUMMY_SCAN", "CTE_SCAN", "COLUMN_DATA_SCAN")
    return all(_yields_one_row(child) for child in node.children)
