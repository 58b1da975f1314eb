"""The warehouse, through dbt's adapter."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

from dbt_weir.warehouses.connection import QueryError

T = TypeVar("T")

# Errors about a query's text or its names. Any other may quote a row.
_ABOUT_THE_QUERY = re.compile(
    r"(?:Binder|Catalog|Parser) Error: |IO Error: No files found|(?:404 )?Not found: (?:Table|Dataset) "
    r"""|permission denied|(?:relation|schema|column) "[^"]*" does not exist|'\w+' is undefined"""
    r"|Access Denied: (?:Table|Dataset|Project) |Unrecognized name: |Cannot query over table "
)
# Snowflake names the cause on a later line.
_SNOWFLAKE_NAME = re.compile(
    r"SQL compilation error:.*\n\s*((?:Object|Table|Schema|Database) '.+' does not exist|invalid identifier '.+')"
)
_TRINO_ERROR = re.compile(r'Trino\w+Error\(type=\w+, name=(\w+), message="(?:line \d+:\d+: )?(.*?)(?:", query_id=|$)')
_TRINO_NAMING = re.compile(r"(?:CATALOG|SCHEMA|TABLE|COLUMN|FUNCTION)_NOT_FOUND|PERMISSION_DENIED")
# How Trino's client and psycopg2 begin, when no answer came. Anchored, since a row may hold the same words.
_NO_ANSWER = re.compile(
    r"failed to (?:execute|fetch|cancel query): |HTTPS?ConnectionPool\(|\('Connection (?:aborted|broken)"
    r"|error 50[234]: |server closed the connection|(?:could not connect|connection) to server"
    r"|connection already closed|SSL (?:connection has been closed|SYSCALL error)|terminating connection due to"
)
CONNECTION_LOST = "the connection was refused or lost"
RECONNECT = "make `dbt debug` succeed, and run this again"
_ERROR_KIND = re.compile(r"(?:[A-Z][A-Za-z]* ){1,2}Error(?=:)")
_LEFT_OUT = "its text may quote data, so it is left out"
_DBT_HEADING = re.compile(r"(?:Runtime|Database|Compilation) Error(?: in .*)?")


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


def is_lost(error: object) -> bool:
    """Whether the warehouse gave no answer, as its driver says or as one of our own errors repeats."""
    message = str(error).lstrip()
    return CONNECTION_LOST in (message if message.startswith("Weir Error") else without_data(message))


def without_data(message: str) -> str:
    lines = (line.strip() for line in message.splitlines())
    first = next((line for line in lines if line and not _DBT_HEADING.fullmatch(line)), "")
    if _ABOUT_THE_QUERY.match(first):
        return first[:200]
    if _NO_ANSWER.match(first) or first == CONNECTION_LOST:
        return CONNECTION_LOST
    if named := _SNOWFLAKE_NAME.search(message):
        return named[1][:200]
    if trino := _TRINO_ERROR.match(first):
        return trino[2][:200] if _TRINO_NAMING.fullmatch(trino[1]) else f"{trino[1]} ({_LEFT_OUT})"
    kind = _ERROR_KIND.match(first)
    return f"{kind[0] if kind else 'an error'} ({_LEFT_OUT})"
