from types import SimpleNamespace

import duckdb
import pytest
from msgspec.structs import replace

from dbt_weir.errors import InputError
from dbt_weir.project.model import Kind, Node
from dbt_weir.reports.rejected_rows import RejectedRow
from dbt_weir.sql.quoting import text_literal
from dbt_weir.state.releases.history import append, create_store, latest, read_history, recent_attempts
from dbt_weir.state.releases.kept import copies, keep, kept_releases, prune
from dbt_weir.state.releases.records import Outcome, Release, TestResult, Verdict, Window, current
from dbt_weir.state.releases.rejected import append_rejected, read_rejected
from dbt_weir.state.store import store_of

MODEL = "model.tiny.o'rders"
AWKWARD = "it's \\' \"é\"; -- {{ x }} %s ?\n\0"


def node(relation):
    return Node(id=MODEL, kind=Kind.MODEL, name="orders", relations=(relation,))


STORE = store_of(node('"memory"."it\'s ""a"".b"."orders"'), "duckdb")


@pytest.fixture
def connection():
    with duckdb.connect() as database:
        connection = SimpleNamespace(query=lambda sql: database.execute(sql).fetchall(), execute=database.execute)
        assert read_history(connection, STORE, MODEL) == []
        create_store(connection, STORE)
        yield connection


def release(number, outcome=Outcome.PUBLISHED, **fields):
    return Release(model=MODEL, number=number, outcome=outcome, **fields)


@pytest.mark.parametrize(
    ("adapter", "relation", "path"),
    [
        ("duckdb", '"a.b"."main"."t"', '"a.b"."main_weir"'),
        ("snowflake", "db.marts.t", "db.marts_weir"),
        ("bigquery", "`a-b`.`marts`.`t`", "`a-b`.`marts_weir`"),
        ("spark", "marts.t", "marts_weir"),
    ],
)
def test_the_store_lies_beside_the_models_schema(adapter, relation, path):
    assert str(store_of(node(relation), adapter).schema) == path


def test_a_backslash_cannot_end_a_literal_where_it_escapes():
    assert text_literal("\\'", "bigquery") == r"'\\\''"
    assert text_literal("\\'", "trino") == r"'\'''"


def test_a_record_and_its_rows_come_back_as_written(connection):
    written = release(
        1,
        Outcome.REJECTED,
        window=Window("2026-01-01", None),
        tests=(TestResult("test.a", AWKWARD, Verdict.FAIL, 2),),
        detail={"why": [AWKWARD]},
    )
    rows = [RejectedRow("test.a", {AWKWARD: AWKWARD + str(index), "empty": None}) for index in range(150)]
    append(connection, STORE, written)
    append_rejected(connection, STORE, written, rows)
    assert read_history(connection, STORE, MODEL) == [written]
    assert read_rejected(connection, STORE, written) == rows
    assert (latest(connection, STORE, MODEL), latest(connection, STORE, "other")) == (written, None)


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([Outcome.REJECTED], 1),
        ([Outcome.UNSETTLED], None),
        ([Outcome.UNSETTLED, Outcome.PUBLISHED], 2),
        ([Outcome.UNSETTLED, Outcome.FAILED], 1),
        ([Outcome.LIMITED], None),
    ],
)
def test_no_release_is_current_while_a_write_is_in_doubt(connection, later, expected):
    append(connection, STORE, release(1))
    second = release(2)
    for outcome in later:
        append(connection, STORE, replace(second, outcome=outcome))
    history = read_history(connection, STORE, MODEL)
    assert [attempt.outcome for attempt in history] == [Outcome.PUBLISHED, later[-1]]
    recent = recent_attempts(connection, STORE)[MODEL]
    assert recent[-1] == latest(connection, STORE, MODEL) == history[-1]
    assert current(history) == current(recent) == (expected and history[expected - 1])


def test_pruning_leaves_the_last_copies_and_drops_one_with_no_record(connection):
    for number in (1, 2, 3):
        append(connection, STORE, keep(connection, STORE, release(number), f"(select {number})"))
    keep(connection, STORE, release(4), "(select 4)")
    history = read_history(connection, STORE, MODEL)
    prune(connection, STORE, history, 2)
    assert kept_releases(connection, STORE, history) == history[1:]
    assert copies(connection, STORE, MODEL) == {history[1].kept, history[2].kept}
    assert connection.query(f"from {STORE.relation(history[1].kept)}") == [(2,)]


@pytest.mark.parametrize(("change", "cause"), [("format_version = 2", "version 2"), ("record = '{'", "cannot be read")])
def test_a_record_that_cannot_be_understood_is_refused(connection, change, cause):
    append(connection, STORE, release(1))
    connection.execute(f"update {STORE.relation('release_history')} set {change}")
    with pytest.raises(InputError, match=cause):
        read_history(connection, STORE, MODEL)
