"""The warehouse, through dbt's adapter."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.errors import without_data

T = TypeVar("T")


class AdapterConnection:
    """The calling thread's connection. It never opens a transaction."""

    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        try:
            return fetch(self._adapter, sql)[1]
        except Exception as error:
            raise QueryError(recover(self._adapter, error)) from None

    def query_each(self, statements: Sequence[str]) -> list[Sequence[Sequence[Any]]]:
        with ThreadPoolExecutor(len(statements)) as pool:
            others = [pool.submit(copy_context().run, self._query_apart, sql) for sql in statements[1:]]
            return [self.query(statements[0]), *(other.result() for other in others)]

    def _query_apart(self, sql: str) -> Sequence[Sequence[Any]]:
        with self._adapter.connection_named("weir"):
            return self.query(sql)


def fetch(adapter: Any, sql: str) -> tuple[list[str], Sequence[Sequence[Any]]]:
    """The names of the columns, and the rows. It raises what the adapter raises."""
    # adapter.execute() passes the rows through agate, which is slow and changes their types. But add_select_query
    # raises in a connection manager with no add_query, such as BigQuery's.
    if hasattr(adapter.connections, "add_query"):
        cursor = adapter.connections.add_select_query(sql)[1]
        rows = list(cursor.fetchall())
        return [column[0] for column in cursor.description or ()], rows
    table = adapter.execute(sql, fetch=True)[1]
    return list(table.column_names), [tuple(row) for row in table]


def undisturbed(adapter: Any, work: Callable[[], T]) -> T:
    """Do work whose queries may fail, without harm to the model that is about to run.

    A failed query rolls back what the model's own Jinja has done on its connection, and dbt would still report success.
    So the model's connection is used only while nothing has run on it.
    """
    connection = adapter.connections.get_if_exists()
    if connection is not None and connection.state != "open":
        # A microbatch model's batches leave it closed. This lets it open again when it is needed.
        adapter.acquire_connection(connection.name)
        return work()

    def connected() -> T:
        with adapter.connection_named("weir"):
            return work()

    # dbt keeps one connection for each thread.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(copy_context().run, connected).result()


def recover(adapter: Any, error: Exception) -> str:
    """Make the connection usable after an error, and say what went wrong without quoting data."""
    connection = adapter.connections.get_if_exists()
    if connection is not None and connection.state == "open":
        # PostgreSQL refuses every statement after a failed one, in a transaction that dbt does not know is open.
        adapter.connections.release()
        adapter.acquire_connection(connection.name)
    return without_data(str(error))
