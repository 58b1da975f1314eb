"""A command's own connection, through the user's dbt profile."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from dbt.mp_context import get_mp_context

from dbt_weir.bridge.connection import fetch
from dbt_weir.errors import InputError
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.errors import unreachable, without_data
from dbt_weir.warehouses.registry import engine_for


class OwnConnection:
    """The Session port, for one thread. It has an adapter of its own, since each dbt command closes dbt's."""

    def __init__(self, like: Any) -> None:
        self.adapter = type(like)(like.config, get_mp_context())
        self._connections = self.adapter.connections
        self._engine = engine_for(self.adapter.type())
        self._in_transaction = False

    def open(self) -> None:
        """Connect, unless that is done. Raise InputError if the warehouse cannot be reached."""
        try:
            _ = self._connections.set_connection_name("weir").handle
        except Exception as error:
            cause = f"cannot be reached: {str(error).strip()}"
            raise unreachable(error) or InputError("the warehouse", cause, "make `dbt debug` succeed") from None

    def missing_database(self) -> str | None:
        """For a command that must write nothing, since connecting may create the database."""
        return self._engine.missing_database(self.adapter.config.credentials)

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        with self._committed(), self._errors():
            return fetch(self.adapter, sql)[1]

    def execute(self, sql: str) -> None:
        with self._committed(), self._errors():
            self.adapter.execute(sql, auto_begin=False)

    def unlogged(self, sql: str) -> Sequence[Sequence[Any]]:
        """Run one statement on the driver's own cursor, so that dbt logs neither it nor its error."""
        with self._errors():
            handle = self._connections.get_thread_connection().handle
            # psycopg2 would open a transaction, in which VACUUM cannot run.
            if getattr(handle, "autocommit", None) is False:
                handle.commit()
                handle.autocommit = True
            cursor = handle.cursor()
            cursor.execute(sql)
            return list(cursor.fetchall() or ()) if cursor.description else []

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._errors():
            self._connections.begin()
        self._in_transaction = True
        try:
            yield
            with self._errors():
                self._connections.commit()
        except BaseException:
            # dbt has already rolled back after a statement that failed.
            with suppress(Exception):
                self._connections.rollback_if_open()
            raise
        finally:
            self._in_transaction = False

    def close(self) -> None:
        self._connections.cleanup_all()
        # dbt-duckdb would keep its file open, and so locked, until the process ends.
        if hasattr(self._connections, "close_all_connections"):
            self._connections.close_all_connections()

    def _committed(self) -> AbstractContextManager[None]:
        needs_commit = self._engine.driver_opens_transactions and not self._in_transaction
        return self.transaction() if needs_commit else nullcontext()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        self.open()
        try:
            yield
        except Exception as error:
            if self._engine.is_interruption(str(error)):
                raise KeyboardInterrupt from None
            raise unreachable(error) or QueryError(without_data(str(error))) from None
