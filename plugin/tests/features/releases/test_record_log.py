"""The append-only table behind every history, on DuckDB."""

from types import SimpleNamespace

import duckdb
import pytest
from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.state.record_log import RecordLog
from gated import store_named

STORE = store_named("duckdb", "memory", "it's odd")
AWKWARD = "it's \\' \"é\"; -- {{ x }} %s ?\n"


class Note(Struct, frozen=True):
    name: str
    size: int
    tags: dict[str, str | None]


AS_COLUMNS, AS_JSON = RecordLog("notes", Note), RecordLog("notes", Note, lookup={"name": "name"})


@pytest.fixture
def connection():
    with duckdb.connect() as database:
        sent = []

        def execute(sql):
            sent.append(sql)
            database.execute(sql)

        yield SimpleNamespace(query=lambda sql: database.execute(sql).fetchall(), execute=execute, sent=sent)


@pytest.mark.parametrize(("log", "columns"), [(AS_COLUMNS, ["name", "size", "tags"]), (AS_JSON, ["name", "record"])])
def test_records_come_back_as_written(connection, log, columns):
    assert log.read(connection, STORE) == []
    notes = [Note(AWKWARD, 2**40, {AWKWARD: None}), Note("", -1, {})]
    for note in notes:
        log.create(connection, STORE)
        log.append(connection, STORE, note)
    log.append(connection, STORE)
    assert log.read(connection, STORE) == notes
    assert [log.read(connection, STORE, name=note.name) for note in notes] == [[note] for note in notes]
    stored = STORE.engine.columns(connection, STORE.relation("notes"))
    assert [column.name for column in stored] == ["format_version", *columns]


@pytest.mark.parametrize("lookup", [None, {"name": "name"}])
def test_each_row_is_migrated_from_its_own_format(connection, lookup):
    steps = [lambda old: {**old, "size": old["size"] * 10}, lambda old: {**old, "size": old["size"] + 1}]
    logs = [RecordLog("notes", Note, lookup=lookup, migrations=steps[:number]) for number in range(3)]
    for log in logs:
        log.create(connection, STORE)
        log.append(connection, STORE, Note("a", 2, {}))
    assert [note.size for note in logs[-1].read(connection, STORE)] == [21, 3, 2]
    with pytest.raises(InputError, match="notes"):
        logs[1].read(connection, STORE)


@pytest.mark.parametrize(("atomic", "statements"), [(False, 3), (True, 1)])
def test_a_long_insert_is_split_unless_it_must_be_atomic(connection, atomic, statements):
    notes = [Note("x" * 150_000, size, {}) for size in range(5)]
    AS_COLUMNS.create(connection, STORE)
    connection.sent.clear()
    AS_COLUMNS.append(connection, STORE, *notes, atomic=atomic)
    assert (len(connection.sent), AS_COLUMNS.read(connection, STORE)) == (statements, notes)


@pytest.mark.parametrize(
    ("log", "edit"),
    [
        (AS_JSON, "format_version = null"),
        (AS_JSON, "record = null"),
        (AS_JSON, "record = '[]'"),
        (AS_COLUMNS, "size = null"),
        (AS_COLUMNS, "tags = '{'"),
    ],
)
def test_an_edited_row_is_an_error_that_names_its_table(connection, log, edit):
    log.create(connection, STORE)
    log.append(connection, STORE, Note("a", 1, {}))
    connection.execute(f"update {STORE.relation('notes')} set {edit}")
    with pytest.raises(InputError, match="notes"):
        log.read(connection, STORE)
