"""Finds the row access policies and masks that may keep a role from seeing a person's rows.

Listing policies needs privileges of its own. A query's job needs none, and says which kinds of policy applied to it.
"""

from collections.abc import Sequence

from google.cloud.bigquery import SchemaField

from dbt_weir.warehouses.bigquery.client import Client, Resource, call, find
from dbt_weir.warehouses.catalog import Table, Unseen
from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.engine import Engine

_HIDDEN_ROWS = Unseen(
    "a row access policy may hide some of their rows from this role",
    "give this role a policy with `filter using (true)`, then run this again. For a view, declare its table as the"
    " source",
)


def unseen(engine: Engine, connection: Connection, table: Table, keys: Sequence[str]) -> Unseen | None:
    counts = ", ".join(f"count({column})" for column in ("*", *map(engine.quote, keys)))
    statistics = _statistics(connection, f"select {counts} from {engine.whole(connection, table.relation)}")
    if statistics.get("dataMaskingStatistics", {}).get("dataMaskingApplied"):
        return Unseen(
            f"data masking hides the values of {' or '.join(keys)} from this role",
            "make this role a Fine-Grained Reader of that column, then run this again",
        )
    has_row_policy = statistics.get("rowLevelSecurityStatistics", {}).get("rowLevelSecurityApplied")
    return _HIDDEN_ROWS if has_row_policy and not _sees_every_row(connection, table, keys) else None


def _statistics(connection: Connection, sql: str) -> Resource:
    def run(client: Client) -> Resource:
        job = client.start(sql, use_query_cache=False)
        job.result(retry=client.retry)
        job.reload(retry=client.retry)
        # Google's client has no property for these statistics.
        return dict(job._properties["statistics"])

    return call(connection, run)


def _sees_every_row(connection: Connection, table: Table, keys: Sequence[str]) -> bool:
    """BigQuery lists a table's rows without a query only for a role whose filter is TRUE."""

    def list_one(client: Client) -> bool:
        fields = [SchemaField(name, "STRING") for name in keys[:1] or [table.columns[0].name]]
        table_id = client.table_id(table.relation)
        next(client.google.list_rows(table_id, fields, max_results=1, retry=client.retry).pages)
        return True

    return not table.is_view and bool(find(connection, list_one, or_denied=True))
