"""The bytes that a model's run really read, on the engines that tell."""

from collections.abc import Callable, Mapping
from threading import local
from typing import Any

from dbt_weir.bridge.connection import AdapterConnection
from dbt_weir.sql.quoting import text_literal
from dbt_weir.warehouses.connection import QueryError

_SNOWFLAKE_HISTORY = """
select count(*), sum(bytes_scanned)
from table(information_schema.query_history_by_session(result_limit => 1000))
where query_id in ({})
"""


class Meter:
    """Thread-safe. A model's result names only its main statement, which may read no more than a staged batch."""

    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter
        self._thread = local()
        if adapter.type() in ("trino", "snowflake"):
            # dbt asks for a response to every statement. Each command has its own connection manager.
            adapter.connections.get_response = self._listening(type(adapter.connections).get_response)

    def _listening(self, get_response: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def listen(cursor: Any) -> Any:
            response = get_response(cursor)
            statements = getattr(self._thread, "statements", None)
            if statements is not None and (query_id := getattr(response, "query_id", None)):
                statistics = getattr(getattr(cursor, "_cursor", None), "stats", None) or {}
                statements[query_id] = statistics.get("physicalInputBytes")
            return response

        return listen

    def run(self, execute: Callable[[], Any], *, may_query: bool) -> tuple[Any, int | None]:
        """Run a model on this thread. `may_query` allows a look at Snowflake's history, which takes time."""
        statements: dict[str, int | None] = {}
        self._thread.statements = statements
        try:
            result = execute()
        finally:
            self._thread.statements = None
        if self._adapter.type() == "snowflake":
            return result, self._from_history(statements) if statements and may_query else None
        sizes = list(statements.values()) or [(result.adapter_response or {}).get("bytes_processed")]
        return result, sum(filter(None, sizes)) if all(isinstance(size, int) for size in sizes) else None

    def _from_history(self, statements: Mapping[str, object]) -> int | None:
        sql = _SNOWFLAKE_HISTORY.format(", ".join(text_literal(query_id, "snowflake") for query_id in statements))
        try:
            [(found, size)] = AdapterConnection(self._adapter).query(sql)
        except (QueryError, ValueError):
            return None
        return int(size) if found == len(statements) and size is not None else None
