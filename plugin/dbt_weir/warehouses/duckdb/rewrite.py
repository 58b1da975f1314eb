"""Writes a DuckDB database to a new file, because the bytes of a deleted row stay in the old one.

The copy is made beside the file and compared with it, and only then renamed over it. The session holds the file's lock
throughout, so a kill or a full disk leaves the old file whole, and no other writer's change is lost.
"""

import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from dbt_weir.sql.quoting import text_literal
from dbt_weir.warehouses.connection import Connection, QueryError, Writer
from dbt_weir.warehouses.relation import quoted

_COPY, _SPARE = "weir_rewritten", "weir_spare"
_OBJECTS = ("schemas", "tables", "columns", "views", "indexes", "constraints", "sequences", "types", "functions")
# The catalog's columns that differ even in a faithful copy. A sequence's next value is compared through its `sql`.
_INCIDENTAL = ("database_name", "estimated_size", "constraint_index", "start_value", "last_value", "is_bound")


class _NotRewrittenError(Exception):
    """The file is left as it was. The message says why."""


def rewrite_files(session: Writer, databases: Collection[str]) -> Iterator[tuple[str, str, str | None]]:
    """For each of these databases that is a DuckDB file, yield its name, its file, and why it failed or None."""
    for (database,) in session.query("from duckdb_databases() as d select d where type = 'duckdb' and path <> ''"):
        name = database["database_name"]
        if name.lower() in databases and not database["readonly"]:
            try:
                _rewrite(session, database)
            except (_NotRewrittenError, QueryError) as error:
                yield name, database["path"], str(error)
            except OSError as error:
                yield name, database["path"], error.strerror
            else:
                yield name, database["path"], None


def _rewrite(session: Writer, database: dict[str, Any]) -> None:
    name, file = database["database_name"], Path(database["path"]).resolve()
    if database.get("encrypted"):
        raise _NotRewrittenError("it is encrypted, and weir does not have its key")
    if file.stat().st_nlink > 1:
        raise _NotRewrittenError("it has a second hard link, which would keep the old contents")
    folder = file.with_name(f"{file.name}.weir-rewrite")
    copy = folder / file.name
    # A killed run may have left this folder.
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    session.execute(f"attach if not exists ':memory:' as {_SPARE}")
    try:
        # This empties the write-ahead log, which would otherwise be replayed into the copy.
        session.execute(f"checkpoint {quoted(name)}")
        session.execute(f"attach {text_literal(copy, 'duckdb')} as {_COPY} ({_storage_options(session, database)})")
        _copy(session, name)
        session.execute(f"checkpoint {_COPY}")
        _detach(session, _COPY)
        _adopt_permissions(copy, file)
        # This reads what reached the disk, and keeps writers out of the copy until the old file is closed.
        session.execute(f"attach {text_literal(copy, 'duckdb')} as {_COPY} (read_only)")
        _compare(session, name)
        copy.replace(file)
        _detach(session, name)
        _detach(session, _COPY)
        session.execute(f"attach {text_literal(database['path'], 'duckdb')} as {quoted(name)}")
    finally:
        with suppress(QueryError):
            _detach(session, _COPY)
        shutil.rmtree(folder, ignore_errors=True)
    _sync(file.parent)


def _detach(session: Writer, name: str) -> None:
    session.execute(f"use {_SPARE}")
    session.execute(f"detach database if exists {quoted(name)}")


def _storage_options(session: Connection, database: dict[str, Any]) -> str:
    """Return the ATTACH options with which every version of DuckDB that can open the file can open the copy."""
    wanted = text_literal(database["database_name"], "duckdb")
    [(block_size,)] = session.query(f"select block_size from pragma_database_size() where database_name = {wanted}")
    version = database["tags"].get("storage_version", "").partition(" ")[0].rstrip("+")
    return f"block_size {block_size}" + (f", storage_version {text_literal(version, 'duckdb')}" if version else "")


def _listed(session: Connection, kind: str, database: str) -> list[dict[str, Any]]:
    if kind == "triggers" and not session.query("from duckdb_functions() where function_name = 'duckdb_triggers'"):
        return []
    rows = session.query(f"from duckdb_{kind}() as d select d where database_name = {text_literal(database, 'duckdb')}")
    return [row[0] for row in rows]


def _tables(session: Connection, database: str) -> dict[int, str]:
    """Return each table's name within the database, by the table's id. Schemas can be nested."""
    schemas = {schema["oid"]: schema for schema in _listed(session, "schemas", database)}

    def path(oid: int | None) -> list[str]:
        return [*path(schemas[oid].get("parent_schema_oid")), schemas[oid]["schema_name"]] if oid in schemas else []

    tables = _listed(session, "tables", database)
    return {
        table["table_oid"]: ".".join(map(quoted, [*path(table["schema_oid"]), table["table_name"]])) for table in tables
    }


def _copy(session: Writer, name: str) -> None:
    """DuckDB's own copy of the rows fails on a table that refers to itself, and it leaves out triggers."""
    session.execute(f"copy from database {quoted(name)} to {_COPY} (schema)")
    tables, columns = _tables(session, name), _listed(session, "columns", name)
    links = [link for link in _listed(session, "constraints", name) if link["constraint_type"] == "FOREIGN KEY"]
    parents: dict[str, list[dict[str, Any]]] = {table: [] for table in tables.values()}
    for link in links:
        table = tables[link["table_oid"]]
        parent = table.removesuffix(quoted(link["table_name"])) + quoted(link["referenced_table"])
        parents[table].append({**link, "parent": next(each for each in parents if each.lower() == parent.lower())})
    graph = {table: {link["parent"] for link in each} - {table} for table, each in parents.items()}
    for table in TopologicalSorter(graph).static_order():
        own = (column for column in columns if tables.get(column["table_oid"]) == table)
        stored = ", ".join(quoted(column["column_name"]) for column in own if _is_stored(session, table, column))
        insert = f"insert into {_COPY}.{table} ({stored}) select {stored} from {quoted(name)}.{table} as old"
        if to_itself := [link for link in parents[table] if link["parent"] == table]:
            _insert_parents_first(session, insert, table, stored, to_itself)
        else:
            session.execute(insert)
    session.execute(f"use {_COPY}")
    for trigger in _listed(session, "triggers", name):
        session.execute(trigger["sql"])


def _is_stored(session: Connection, table: str, column: dict[str, Any]) -> bool:
    """Return False for a generated column, which DuckDB 1 lists as one with a default."""
    if column["column_default"] is None:
        return True
    try:
        session.query(f"explain insert into {_COPY}.{table} ({quoted(column['column_name'])}) values (null)")
    except QueryError:
        return False
    return True


def _insert_parents_first(session: Connection, insert: str, table: str, stored: str, links: Sequence[Any]) -> None:
    tests = []
    for link in links:
        pairs = list(zip(link["constraint_column_names"], link["referenced_column_names"], strict=True))
        same = " and ".join(f"new.{quoted(parent)} = old.{quoted(child)}" for child, parent in pairs)
        unset = " or ".join(f"old.{quoted(child)} is null" for child, _ in pairs)
        tests.append(f"({unset} or exists (from {_COPY}.{table} as new where {same}))")
    while session.query(f"{insert} where {' and '.join(tests)} except all select {stored} from {_COPY}.{table}")[0][0]:
        pass


def _compare(session: Connection, name: str) -> None:
    def objects(kind: str, database: str) -> Counter[str]:
        return Counter(
            repr([value for key, value in row.items() if key not in _INCIDENTAL and not key.endswith("oid")])
            for row in _listed(session, kind, database)
        )

    for kind in (*_OBJECTS, "triggers"):
        if objects(kind, name) != objects(kind, _COPY):
            raise _NotRewrittenError(f"DuckDB did not copy all of its {kind} as they are")
    for table in _tables(session, name).values():
        old, new = (f"select count(*), sum(hash(*columns(*))) from {each}.{table}" for each in (quoted(name), _COPY))
        if session.query(old) != session.query(new):
            raise _NotRewrittenError(f"DuckDB did not copy the rows of {table} as they are")


def _adopt_permissions(copy: Path, file: Path) -> None:
    old, new = file.stat(), copy.stat()
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        os.chown(copy, old.st_uid, old.st_gid)
    # It also copies the access control list.
    shutil.copystat(file, copy)


def _sync(folder: Path) -> None:
    """Flush the folder, so that a power cut does not undo the rename. This fails harmlessly on Windows."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
