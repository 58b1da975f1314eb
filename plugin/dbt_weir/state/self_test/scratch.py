"""The tables that one self-test makes, and the removal of those that a killed one left."""

import re
import secrets
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock

from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import ClientConnection, Connection, QueryError, Session
from dbt_weir.warehouses.relation import Relation

_PREFIX = "weir_doctor_"
# A self-test's name holds the time when it began and a random part. Its schemas and its tables start with that name.
_NAME = re.compile(rf"{_PREFIX}([0-9a-f]{{8}})[0-9a-f]{{6}}")
# No self-test runs this long. Only its age shows that one from another machine was killed.
_LONGEST_SECONDS = 3600
_VIEW = "_view"


class CommandSession(Session, ClientConnection, Protocol):
    def unlogged(self, sql: str) -> Sequence[Sequence[Any]]:
        """Run one statement on the driver's own cursor, as an erasure does."""


class _PrefixedStore(Store, frozen=True):
    """A store that has only the tables with its prefix, so that it can share a schema with the real store."""

    prefix: str

    def relation(self, table: str) -> Relation:
        return super().relation(self.prefix + table)

    def tables(self, connection: Connection) -> set[str]:
        return {name.removeprefix(self.prefix) for name in super().tables(connection) if name.startswith(self.prefix)}


class Scratch:
    """One self-test's `Session`, and its place in the warehouse. `home` is the real store, beside which it works."""

    def __init__(self, session: CommandSession, home: Store, name: str) -> None:
        self.engine, self.name = home.engine, name
        self._session, self._home, self.with_client = session, home, session.with_client
        self._store: Store | None = None
        self._tables = 0
        # The last statement that the warehouse refused.
        self.refused = ""
        self.is_unlogged = False

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        with self._sending(sql):
            return self._session.unlogged(sql) if self.is_unlogged else self._session.query(sql)

    def execute(self, sql: str) -> None:
        with self._sending(sql):
            (self._session.unlogged if self.is_unlogged else self._session.execute)(sql)

    def transaction(self) -> AbstractContextManager[None]:
        return self._session.transaction()

    @contextmanager
    def _sending(self, sql: str) -> Iterator[None]:
        try:
            yield
        except QueryError:
            self.refused = sql
            raise

    @property
    def store(self) -> Store:
        """A new schema. A role that may not create one works in weir's own schema, if somebody has made that for it."""
        if self._store is None:
            schema = self._home.schema.renamed(self.name)
            try:
                self.engine.create_schema(self, schema)
            except QueryError:
                if not any(found.name.lower() == self._home.schema.name.lower() for found in self.engine.schemas(self)):
                    raise
                schema = self._home.schema
            self._store = _PrefixedStore(self.engine, schema, f"{self.name}_")
        return self._store

    def new_name(self, *, view: bool = False) -> Relation:
        self._tables += 1
        return self.store.relation(f"t{self._tables}{_VIEW if view else ''}")

    def clear(self) -> None:
        """Drop all that was made, so that the next operation starts afresh."""
        store, self._store, self.is_unlogged = self._store, None, False
        if store and store.schema == self._home.schema:
            _drop_tables(self, self._home, [name for name in self._home.tables(self) if name.startswith(self.name)])
        elif store:
            self.engine.drop_schema(self, store.schema)


@contextmanager
def scratch_space(session: CommandSession, home: Store) -> Iterator[Scratch]:
    """Remove what killed self-tests left, and yield a new scratch space. Call its `clear` after each use."""
    # The leftovers of another role cannot be dropped, and need not stop this one.
    with suppress(QueryError):
        _remove_leftovers(session, home)
    name = f"{_PREFIX}{int(time.time()):08x}{secrets.token_hex(3)}"
    scratch, marker = Scratch(session, home, name), _marker(name)
    with FileLock(marker.with_suffix(".lock")):
        marker.touch()
        yield scratch
    _forget(name)


def _marker(name: str) -> Path:
    """This file exists, and its lock is free, only if that self-test began on this machine and did not finish."""
    return Path(tempfile.gettempdir(), name)


def _forget(name: str) -> None:
    for path in (_marker(name), _marker(name).with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()


def _abandoned_by(name: str) -> str | None:
    """Return the self-test that made this schema or table, if that is no longer running."""
    match = _NAME.match(name.lower())
    if match is None:
        return None
    with suppress(OSError):
        if _marker(match[0]).exists():
            with FileLock(_marker(match[0]).with_suffix(".lock"), timeout=0):
                return match[0]
    return match[0] if time.time() - int(match[1], 16) > _LONGEST_SECONDS else None


def _remove_leftovers(session: Session, home: Store) -> None:
    schemas = {schema: test for schema in home.engine.schemas(session) if (test := _abandoned_by(schema.name))}
    tables = {table: test for table in home.tables(session) if (test := _abandoned_by(table))}
    _drop_tables(session, home, list(tables))
    for schema in schemas:
        with suppress(QueryError):
            home.engine.drop_schema(session, schema)
    for test in {*schemas.values(), *tables.values()}:
        _forget(test)


def _drop_tables(session: Session, home: Store, names: Sequence[str]) -> None:
    """Views go first, since an engine may refuse to drop a table that one reads."""
    for name in sorted(names, key=lambda name: not name.endswith(_VIEW)):
        session.execute(f"drop {'view' if name.endswith(_VIEW) else 'table'} if exists {home.relation(name)}")
