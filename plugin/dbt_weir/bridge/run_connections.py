"""The gate's two ways to the warehouse: inside the model's transaction, and apart from it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from dbt_weir.bridge.connection import fetch, undisturbed
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.errors import without_data
from dbt_weir.warehouses.registry import engine_for

T = TypeVar("T")


class ThreadConnection:
    """The calling thread's connection, as it stands. An error ends its transaction, so none may be swallowed."""

    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        return self.fetch(sql)[1]

    def fetch(self, sql: str) -> tuple[list[str], Sequence[Sequence[Any]]]:
        try:
            return fetch(self._adapter, sql)
        except Exception as error:
            raise QueryError(without_data(str(error))) from None

    def execute(self, sql: str) -> None:
        try:
            self._adapter.execute(sql, auto_begin=False)
        except Exception as error:
            raise QueryError(without_data(str(error))) from None


def has_transactions(adapter: Any) -> bool:
    """dbt-duckdb lets a profile turn them off."""
    disabled = getattr(adapter.config.credentials, "disable_transactions", False)
    return engine_for(adapter.type()).has_transactions and not disabled


def committed(adapter: Any, work: Callable[[ThreadConnection], T]) -> T:
    """Do work that must last whatever becomes of the model, and whose failure must not harm it."""

    def atomically() -> T:
        try:
            if has_transactions(adapter):
                adapter.connections.begin()
            result = work(ThreadConnection(adapter))
            if has_transactions(adapter):
                adapter.connections.commit()
            return result
        finally:
            start_afresh(adapter)

    return undisturbed(adapter, atomically)


def start_afresh(adapter: Any) -> None:
    """Close this thread's connection, which rolls back even a transaction that dbt does not know of."""
    if connection := adapter.connections.get_if_exists():
        adapter.connections.release()
        adapter.acquire_connection(connection.name)
