"""What a MERGE reads of its destination: the keys that it searches, and the rest of the rows that it may update."""

import re
from collections.abc import Iterator
from contextlib import suppress

from dbt_weir.sql.statements import lower_bounds
from dbt_weir.warehouses.connection import Connection, Merge, QueryError
from dbt_weir.warehouses.duckdb.dry_run.keys import Keys
from dbt_weir.warehouses.duckdb.dry_run.plan import Node, explain, only_finds_extremes
from dbt_weir.warehouses.duckdb.dry_run.scans import joins_a_subquery
from dbt_weir.warehouses.estimates import UnsizedError

_MAKE_NO_ROWS = ("EMPTY_RESULT", "FILTER", "HASH_GROUP_BY", "ORDER_BY", "PERFECT_HASH_GROUP_BY", "PROJECTION", "WINDOW")
# The most keys that a dry run holds in memory.
_MOST_KEYS = 500_000
_KEY_TYPES = ("VARCHAR", "TINYINT", "SMALLINT", "INTEGER", "BIGINT")


def implied_bounds(connection: Connection, sql: str, merge: Merge) -> Iterator[str]:
    """Yield the lower bounds that the planner proves for the new keys. A merge skips the stored rows below them."""
    for column in merge.bounded:
        for bound in lower_bounds(sql, "duckdb", column.strip('"'), ""):
            with suppress(QueryError, UnsizedError):
                below = explain(connection, f"select * from (\n{sql}\n) where {column} < {bound}")
                if all(node.name in _MAKE_NO_ROWS for node in below.walk()):
                    yield f"{column} >= {bound}"


def new_keys(connection: Connection, sql: str, merge: Merge) -> Keys | None:
    """Return the new rows' keys, if the query only copies them from a table and they sort as the stored ones do."""
    if len(merge.key) != 1:
        return None
    [key] = merge.key
    query = f"select {key} from (\n{sql}\n)"
    try:
        if not _only_copies(explain(connection, query)):
            return None
        [(column, kind, *_)] = connection.query(f"describe select {key} from {merge.relation}")
        columns = {row[0].lower(): row[1] for row in connection.query(f"describe (\n{sql}\n)")}
        if kind not in _KEY_TYPES or columns.get(column.lower()) != kind or _is_collated(connection, query, merge):
            return None
        rows = connection.query(f"{query} limit {_MOST_KEYS + 1}")
    except (QueryError, UnsizedError):
        return None
    values = sorted(value.encode() if kind == "VARCHAR" else value for (value,) in rows if value is not None)
    return Keys(column, values, len(rows) * len(columns)) if values and len(rows) <= _MOST_KEYS else None


def _only_copies(node: Node) -> bool:
    if joins_a_subquery(node):
        return _only_copies(node.children[0]) and only_finds_extremes(node.children[1])
    is_bare = node.name in ("SEQ_SCAN", "PROJECTION", "UNION") and "(" not in node.text("Projections")
    return is_bare and all(_only_copies(child) for child in node.children)


def _is_collated(connection: Connection, query: str, merge: Merge) -> bool:
    """A collation shows in a plan as a function around the compared column."""
    keys = f"({query}) as new_rows(a), (select {merge.key[0]} from {merge.relation}) as old_rows(b)"
    return bool(re.search(r"\w\([ab]\)", explain(connection, f"select a = b from {keys}").text("Projections")))
