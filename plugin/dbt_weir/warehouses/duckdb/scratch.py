"""On DuckDB the scratch area is a database file of its own, and the user's files are opened again to be read only."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dbt_weir.warehouses.connection import QueryError, Session
from dbt_weir.warehouses.engine import Engine


@contextmanager
def scratch_database(engine: Engine, session: Session, folder: Path, name: str) -> Iterator[str]:
    _make_read_only(engine, session, name)
    session.execute(f"attach {engine.literal(folder / 'scratch.duckdb')} as {engine.quote(name)} (read_write)")
    try:
        yield name
    finally:
        # The file goes with its folder, whether or not this works.
        with suppress(QueryError):
            session.execute(f"detach {engine.quote(name)}")


def _make_read_only(engine: Engine, session: Session, spare_name: str) -> None:
    """Attach the user's databases again as read-only, so that DuckDB itself refuses a write that weir did not see."""
    databases = session.query("from duckdb_databases() as d select d where not internal order by database_oid")
    attached = [row[0] for row in databases]
    # The database that was attached first is the default one, so either all are attached again, in order, or none.
    if not all(map(_can_attach_again, attached)) or all(database["readonly"] for database in attached):
        return
    session.execute(f"attach ':memory:' as {engine.quote(spare_name)}")
    session.execute(f"use {engine.quote(spare_name)}")
    for database in attached:
        session.execute(f"detach {engine.quote(database['database_name'])}")
    for database in attached:
        path, name = engine.literal(database["path"]), engine.quote(database["database_name"])
        session.execute(f"attach {path} as {name} (read_only)")
    session.execute(f"use {engine.schema(attached[0]['database_name'], 'main')}")
    session.execute(f"detach {engine.quote(spare_name)}")


def _can_attach_again(database: dict[str, Any]) -> bool:
    return database["type"] == "duckdb" and Path(database["path"] or "").is_file() and not database.get("encrypted")
