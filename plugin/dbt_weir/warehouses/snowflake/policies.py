"""Finds the row access policies and masks that may keep a role from seeing a person's rows.

POLICY_REFERENCES needs privileges on the policies. A query's plan needs none, and shows what applies to this role.
"""

import re
from collections.abc import Sequence

import msgspec

from dbt_weir.warehouses.catalog import Table, Unseen
from dbt_weir.warehouses.connection import Connection, QueryError
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.relation import Relation, Schema
from dbt_weir.warehouses.snowflake import catalog
from dbt_weir.warehouses.snowflake.dry_run import Plan, PlanOperation

_HIDDEN_ROWS = Unseen(
    "a row access policy may hide some of their rows from this role",
    "run this again as a role to which the policy shows every row. For a view, declare its table as the source",
)
# A column that a plan passes on as it is, such as SALES.ID.
_PLAIN_COLUMN = re.compile(r'(?:(?:"(?:[^"]|"")+"|[\w$]+)\.)+(?:"((?:[^"]|"")+)"|([\w$]+))')


def unseen(engine: Engine, connection: Connection, table: Table, keys: Sequence[str]) -> Unseen | None:
    plan = _plan(connection, f"select {', '.join(['1', *map(engine.quote, keys)])} from {table.relation}")
    has_row_policy = any("RowAccessPolicy" in name for operation in plan for name in operation.objects)
    if has_row_policy and not _sees_every_row(engine, connection, table):
        return _HIDDEN_ROWS
    masked = _masked(engine, connection, table, keys, plan)
    if masked and connection.query(f"select 1 from {table.relation} limit 1"):
        return Unseen(
            f"a masking policy may hide the values of {', '.join(masked)} from this role",
            "run this again as a role that sees them unmasked, or take the policy or its tag off that column meanwhile",
        )
    return None


def _plan(connection: Connection, sql: str) -> list[PlanOperation]:
    [[text]] = connection.query(f"explain using json {sql}")
    try:
        return [operation for step in msgspec.json.decode(text, type=Plan).operations for operation in step]
    except msgspec.DecodeError:
        raise QueryError("Snowflake's plan has an unknown form") from None


def _sees_every_row(engine: Engine, connection: Connection, table: Table) -> bool:
    """No policy filters the number of rows that the catalog has. A view or an external table has none."""
    if table.is_view:
        return False
    [(seen,)] = connection.query(f"select count(*) from {table.relation}")
    return catalog.properties(engine, connection, table.relation).rows == int(seen)


def _masked(
    engine: Engine, connection: Connection, table: Table, keys: Sequence[str], plan: Sequence[PlanOperation]
) -> list[str]:
    """A plan shows a mask's result in place of its column.

    It also shows a constant for a column that has one value, and nothing of what a secure view does. So a key that it
    does not show to be plain counts only if it has a policy, or a tag, which can carry one.
    """
    is_open = not any("SecureView" in operation.operation for operation in plan)
    shown = next((operation.expressions[1:] for operation in plan if operation.operation == "Result"), ())
    names = {key: _column_name(text) for key, text in zip(keys, shown, strict=False)} if is_open else {}
    # A view may rename its table's column.
    doubtful = [key for key in keys if not (names.get(key) == key or (table.is_view and names.get(key)))]
    if not doubtful:
        return []
    if table.is_view and is_open:
        scanned = [Relation.parse(name) for each in plan if each.operation == "TableScan" for name in each.objects]
        if not scanned or any(_protected_columns(engine, connection, relation) for relation in scanned):
            return doubtful
    protected = _protected_columns(engine, connection, table.relation)
    return [key for key in doubtful if key in protected]


def _column_name(expression: str) -> str | None:
    match = _PLAIN_COLUMN.fullmatch(expression)
    return (match[2] or match[1].replace('""', '"')) if match else None


def _protected_columns(engine: Engine, connection: Connection, relation: Relation) -> set[str]:
    """DESCRIBE names only the policies that are set on a column directly."""
    described = catalog.pick(connection, f"describe table {relation}", ["name", "policy name"])
    functions = Schema(relation.database, "information_schema", (relation.marks[0], ""))
    tags = f"{functions}.tag_references_all_columns({engine.literal(relation)}, 'table')"
    tagged = connection.query(f"select column_name from table({tags})")
    return {name for name, policy in described if policy} | {name for (name,) in tagged}
