"""What DuckDB skips while it runs: the rows that a filter rejects, and those that a MERGE's keys cannot match."""

import shutil

import duckdb
import pytest

from dbt_weir.warehouses.connection import Accuracy, Merge
from dbt_weir.warehouses.duckdb.dry_run import estimate
from dbt_weir.warehouses.relation import Relation
from warehouses.test_duckdb_dry_run import BLOCK, Recorder, bytes_read, needs_io_counters

# The counters include their own reading.
NOT_BLOCKS = 1000


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("skipping") / "w.duckdb"
    with duckdb.connect() as database:
        database.execute(f"""
            attach '{path}' (block_size {BLOCK}, row_group_size 8192); use w;
            create table ledger as
            select i as id, 'K' || lpad(i::varchar, 6, '0') as code, date '2024-01-01' + (i // 2048)::int as day,
                hash(i) as amount, hash(i, 4) as more
            from range(240000) as numbers(i);
            create table arrived as from ledger; checkpoint w
        """)
    return path


@needs_io_counters
@pytest.mark.parametrize(
    ("key", "rows", "is_near"),
    [
        ("id", "id >= 230000", True),
        ("id", "day > (select max(day) - 14 from ledger)", True),
        ("code", "id >= 230000", True),
        ("code", "id < 5000 union all from arrived where id >= 235000", True),
        # Too many rows to be sure of the join's filter, matches everywhere, and keys that need the query run.
        ("id", "id >= 180000", False),
        ("id", "amount < 20000000000000000", False),
        ("id", "id >= 230000 qualify row_number() over (partition by code) = 1", False),
    ],
)
def test_a_merge_is_bounded_with_the_rows_that_it_updates(key, rows, is_near, stored, tmp_path):
    sql = f"select * from arrived where {rows}"
    with duckdb.connect(stored, read_only=True) as database:
        connection = Recorder(database)
        result = estimate(connection, sql, Merge(Relation.parse("ledger"), (key,), updates=True))
    with duckdb.connect(shutil.copy(stored, tmp_path)) as database:
        database.execute("begin; from pragma_storage_info('ledger'); from pragma_storage_info('arrived')").fetchall()
        actual = bytes_read(database, f"create temp table new as {sql}") + bytes_read(
            database, f"merge into ledger using new using ({key}) when matched then update when not matched then insert"
        )
    assert result.accuracy is Accuracy.UPPER_BOUND
    assert actual - NOT_BLOCKS <= result.bytes
    assert not is_near or result.bytes <= 1.25 * actual
    assert not any("K2" in statement for statement in connection.statements)


def test_keys_that_are_compared_by_a_collation_skip_nothing(tmp_path):
    scratch = duckdb.connect(tmp_path / "collated.duckdb")
    scratch.execute(
        "create table old as select ('K' || i) collate nocase as code, hash(i) as amount from range(130000) r(i);"
        "create table new as select 'k' || i as code, hash(i) as amount from range(0, 130000, 999) r(i); checkpoint"
    )
    merge = estimate(Recorder(scratch), "from new", Merge(Relation.parse("old"), ("code",), updates=True))
    assert merge.bytes == estimate(Recorder(scratch), "from new union all from old").bytes
    scratch.close()


@needs_io_counters
def test_only_the_segments_that_hold_matching_rows_are_counted(tmp_path):
    with duckdb.connect() as database:
        database.execute(
            f"attach '{tmp_path}/big.duckdb' (block_size {BLOCK}, row_group_size 32768);"
            "create table big.t as select i // 100 as day, hash(i) as amount from range(98304) r(i); checkpoint big"
        )
    for change in ("select 1", "delete from t where rowid < 32768; checkpoint"):
        with duckdb.connect(tmp_path / "big.duckdb") as database:
            database.execute(change)
        with duckdb.connect(tmp_path / "big.duckdb") as database:
            database.execute("from pragma_storage_info('t')").fetchall()
            actual = bytes_read(database, "from t where day >= 900") - NOT_BLOCKS
            size = estimate(Recorder(database), "from t where day >= 900").bytes
        assert actual <= size
        assert change != "select 1" or size <= 1.25 * actual
