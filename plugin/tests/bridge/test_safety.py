"""What may be sent while a branch is forced, and what may be repeated of an error."""

import pytest

from dbt_weir.bridge.sandbox import ReadOnlyAdapter, SideEffectError
from dbt_weir.warehouses.errors import without_data


class Recorder(list):
    def execute(self, sql, **options):
        self.append(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "select max(updated_at) from t;",
        "/* delete */ (select 'drop table t; insert into t' as \"update\") -- into",
        "WITH a AS (SELECT 1) SELECT insert('a', 1, 1, 'b') FROM a",
        "describe t",
    ],
)
def test_a_query_is_sent(sql):
    sent = Recorder()
    ReadOnlyAdapter(sent).execute(sql)
    assert sent == [sql]


@pytest.mark.parametrize(
    "sql",
    [
        "select 1; drop table t",
        "select * into backup from t",
        "with gone as (delete from t returning *) select * from gone",
        "with a as (select 1) insert into t select * from a",
        "insert into t values (1) returning id",
        "select 'it\\'s'; drop table t; select ''",
    ],
)
def test_a_query_that_writes_is_refused(sql):
    sent = Recorder()
    with pytest.raises(SideEffectError):
        ReadOnlyAdapter(sent).execute(sql)
    assert sent == []


def test_nothing_is_read_after_a_write_was_skipped():
    sent = Recorder()
    adapter = ReadOnlyAdapter(sent)
    adapter.execute("create table scratch as select 1")
    with pytest.raises(SideEffectError):
        adapter.execute("select * from scratch")
    assert sent == []


@pytest.mark.parametrize(
    "message",
    [
        "Runtime Error\n  Conversion Error: Could not convert string 'Jo Secret' to INT32",
        'Database Error in model m (models/m.sql)\n  invalid input syntax for type integer: "Jo Secret not found"',
        "Bad int64 value: Jo Secret",
        "Compilation Error\n  Jo Secret: not found in the list",
        "Jo Secret has two accounts",
    ],
)
def test_an_error_is_repeated_without_its_data(message):
    assert "Secret" not in without_data(message)


def test_an_error_about_names_is_kept():
    cause = "Catalog Error: Table with name orders does not exist!"
    assert without_data(f"Runtime Error in model m (m.sql)\n  {cause}\n  LINE 1: select 'Jo Secret'") == cause
