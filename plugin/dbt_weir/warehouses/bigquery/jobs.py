"""BigQuery's dry runs and table metadata, through dbt-bigquery's own connection."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

from dbt_weir.warehouses.connection import Connection, QueryError
from dbt_weir.warehouses.errors import without_data


class Jobs:
    """For one model. `header` is its sql_header, which may define functions that the query calls.

    `dry_run` and `table` return a resource of BigQuery's REST API, or raise QueryError.
    """

    def __init__(self, connection: Connection, adapter: Any, header: str | None) -> None:
        self._connection, self._adapter, self._header = connection, adapter, header or ""
        self._tables: dict[tuple[str, str, str], Mapping[str, Any]] = {}

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._connection.query(sql)

    def dry_run(self, sql: str) -> Mapping[str, Any]:
        # A query whose result is cached is sized at 0, and dbt cannot turn the cache off. New text is never cached.
        text = f"/* weir dry run {uuid4().hex} */\n{self._header}\n{sql}"
        try:
            # The adapter's own dry_run() rounds the bytes to text, and drops their accuracy.
            job, _ = self._adapter.connections.raw_execute(text, dry_run=True)
        except Exception as error:
            raise QueryError(without_data(str(error))) from None
        # Google's client has no attribute for the accuracy, and to_api_repr() leaves the statistics out.
        return dict(getattr(job, "_properties", {}))

    def table(self, project: str, dataset: str, name: str) -> Mapping[str, Any]:
        key = (project, dataset, name)
        if key not in self._tables:
            try:
                self._tables[key] = self._adapter.connections.get_bq_table(*key).to_api_repr()
            except Exception as error:
                raise QueryError(without_data(str(error))) from None
        return self._tables[key]
