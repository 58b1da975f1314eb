"""On DuckDB the scratch area is a database file of its own, and the user's files are opened again to be read only."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dbt_weir.warehouses.connection import QueryError, Session
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.quoting import literal, quoted


@contextmanager
def scratch_database(engine: Engine, session: Session, folder: Path, name: str) -> Iterator[str]:
    _make_read_only(session, name)
    session.execute(f"attach {literal(folder / 'scratch.duckdb')} as {quoted(name)} (read_write)")
    try:
        yield name
    finally:
        # The file goes with its folder, whether or not this works.
        with suppress(QueryError):
            session.execute(f"detach {quoted(name)}")


def _make_read_only(session: Session, spare_name: str) -> None:
    """For the rest of this process's session, so that the engine itself refuses a write that weir did not see."""
    databases = session.query("from duckdb_databases() as d select d where not internal order by database_oid")
    attached = [row[0] for row in databases]
    # The database that was attached first is the default one, so either all are attached again, in order, or none.
    if not all(
        d["type"] == "duckdb" and Path(d["path"] or "").is_file() and not d.get("encrypted") for d in attached
    ) or all(d["readonly"] for d in attached):
        return
    session.execute(f"attach ':memory:' as {quoted(spare_name)}")
    session.execute(f"use {quoted(spare_name)}")
    for database in attached:
        session.execute(f"detach {quoted(database['database_name'])}")
    for database in attached:
        session.execute(f"attach {literal(database['path'])} as {quoted(database['database_name'])} (read_only)")
    session.execute(f"use {quoted(attached[0]['database_name'], 'main')}")
    session.execute(f"detach {quoted(spare_name)}")
