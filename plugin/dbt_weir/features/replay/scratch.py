"""The scratch area: where each thing goes in it, and whether a statement stays inside."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path

from dbt_weir.errors import InputError
from dbt_weir.sql.writes import Effect, Write, writes
from dbt_weir.state.replay_leftovers import traceable
from dbt_weir.warehouses.connection import Session
from dbt_weir.warehouses.quoting import quoted
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.scratch import ScratchEngine, scratch_engine


class Area(Enum):
    # The sources, as far as they have been delivered.
    DELIVERED = "in"
    # The seeds, and the models as their runs leave them.
    BUILT = "run"
    # Each incremental model, built whole from the parents in BUILT.
    REBUILT = "full"


class Scratch:
    def __init__(self, session: Session, engine: ScratchEngine, dialect: str, folder: Path, database: str, name: str):
        self.session, self.engine, self.folder, self.database = session, engine, folder, database
        self._dialect, self._name = dialect, name
        self._schemas: dict[tuple[str, str], int] = {}
        self._temporary: set[str] = set()
        self._tables = 0

    def schema(self, area: Area, database: str | None, schema: str) -> str:
        """One for each of the user's schemas, so that every relation can keep its own name."""
        number = self._schemas.setdefault(((database or "").lower(), schema.lower()), len(self._schemas))
        return f"{self._name}_{area.value}{number}"

    def store(self, query: str) -> str:
        """Keep a query's rows in a new table, and return its name."""
        schema = quoted(self.database, f"{self._name}_work")
        if not self._tables:
            self.session.execute(f"create schema {schema}")
        self._tables += 1
        table = f"{schema}.t{self._tables}"
        self.session.execute(f"create table {table} as {query}")
        return table

    def columns(self, table: str) -> dict[str, str]:
        return {row[0]: row[1].lower() for row in self.session.query(f"describe {table}")}

    def count(self, rows: str) -> int:
        return int(self.session.query(f"select count(*) from {rows}")[0][0])

    def trespass(self, sql: str) -> str | None:
        """What a statement that dbt is about to send would do outside the area, if anything."""
        return next(filter(None, map(self._trespass, writes(sql, self._dialect))), None)

    def _trespass(self, write: Write) -> str | None:
        target = write.target
        if write.effect is Effect.UNKNOWN:
            return f"run a statement ({target[0]}) that may write anywhere"
        if write.effect is Effect.FILE:
            return None if Path(target[0]).resolve().is_relative_to(self.folder) else f"write the file {target[0]}"
        if write.effect is Effect.TEMPORARY:
            self._temporary.update(target[-1:])
            return None
        is_temporary = len(target) == 1 and target[0] in self._temporary
        is_inside = len(target) > 1 and target[0] == self.database.lower() and target[1].startswith(self._name)
        return None if is_temporary or is_inside else f"write to {'.'.join(target)}"


@contextmanager
def scratch_area(session: Session, adapter: str, folder: Path) -> Iterator[Scratch]:
    engine, warehouse = scratch_engine(adapter), engine_for(adapter)
    if engine is None:
        fix = "give --target a DuckDB target that holds a sample of the sources"
        raise InputError("weir replay", f"cannot make a scratch area on {warehouse.title}", fix)
    with traceable(session, adapter, folder) as name, engine.area(session, folder, name) as database:
        yield Scratch(session, engine, warehouse.dialect.name, folder, database, name)
