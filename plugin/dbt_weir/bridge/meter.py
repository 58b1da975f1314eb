"""The bytes that a model's run really read, on the engines that tell."""

from collections.abc import Callable
from threading import local
from typing import Any

from dbt_weir.bridge.connection import AdapterConnection
from dbt_weir.warehouses.registry import engine_for


class Meter:
    """Thread-safe. A model's result names only its main statement, which may read no more than a staged batch."""

    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter
        self._thread = local()
        self._engine = engine_for(adapter.type())
        if self._engine.meters_statements:
            # dbt asks for a response to every statement. Each command has its own connection manager.
            adapter.connections.get_response = self._listening(type(adapter.connections).get_response)

    def _listening(self, get_response: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def listen(cursor: Any) -> Any:
            response = get_response(cursor)
            statements = getattr(self._thread, "statements", None)
            if statements is not None and (query_id := getattr(response, "query_id", None)):
                statements[query_id] = self._engine.statement_bytes(cursor)
            return response

        return listen

    def run(self, execute: Callable[[], Any], *, may_query: bool) -> tuple[Any, int | None]:
        """Run a model on this thread. `may_query` allows a look at the warehouse's query history, which takes time."""
        statements: dict[str, int | None] = {}
        self._thread.statements = statements
        try:
            result = execute()
        finally:
            self._thread.statements = None
        connection = AdapterConnection(self._adapter) if may_query else None
        return result, self._engine.bytes_read(statements, result.adapter_response or {}, connection)
