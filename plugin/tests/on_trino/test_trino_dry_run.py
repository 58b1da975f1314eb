"""The dry run against real Trino. The oracle is the bytes that Trino says the query then read."""

import pytest

from dbt_weir.warehouses.connection import Accuracy, Merge
from dbt_weir.warehouses.relation import Relation
from dbt_weir.warehouses.trino.dry_run import estimate

pytestmark = pytest.mark.trino

WATERMARK = "(select max(day) from loaded)"
TABLES = """
create table events with (partitioning = array['month(day)']) as
select id, day, cast(day as timestamp(6)) as moment, with_timezone(cast(day as timestamp(6)), 'UTC') as instant,
    'it''s ' || cast(day as varchar) as label, if(id < 900, id) as early, cast(id as decimal(12, 2)) as "odd price"
from (select id, date '2024-01-01' + interval '1' day * (id / 30) as day from unnest(sequence(0, 3629)) as t(id));
create table loaded as select date '2024-04-10' as day;
create table large as select to_hex(sha512(id)) as wide, from_big_endian_64(xxhash64(id)) as narrow
from (select to_big_endian_64(sequential_number) as id from table(sequence(1, 70000)));
create table copied as select id, day from events;
create view casted as select id, cast(moment as date) as day from events;
create table nothing (id bigint);
create view renamed as select id, day as booked from events;
create view texts as select id, cast(day as varchar) as day from events;
"""


@pytest.fixture(scope="module", autouse=True)
def _tables(trino):
    trino.run(TABLES)


def really_read(trino, sql):
    trino.query(f"explain analyze {sql}")
    return trino.read


@pytest.mark.parametrize(
    "sql",
    [
        "select id from events",
        "select id from events where day >= date '2024-04-01'",
        "select id from events where day in (date '2024-01-05', date '2024-04-05')",
        "select id from events where moment < timestamp '2024-02-01 00:00:00'",
        "select id from events where instant >= timestamp '2024-03-01 05:00:00 America/New_York'",
        "select id from events where label = 'it''s 2024-02-02'",
        'select id from events where "odd price" > 3000',
        "select id from events where early is null",
        "select id from events where early is not null",
        "select id from renamed where booked between date '2024-02-10' and date '2024-03-10' -- a comment",
        "select id from events union all select id from events",
        "select label from events where day < date '2024-01-20' union all select label from events where id > 1000",
        "select narrow from large",
        "select wide from large",
        "select count(*) from events",
        "select id from nothing",
        "select 1",
    ],
)
def test_an_estimate_is_what_the_query_reads(trino, sql):
    found = estimate(trino, sql)

    assert found.accuracy is Accuracy.ESTIMATE, found.note
    assert found.bytes == pytest.approx(really_read(trino, sql), rel=0.25)


def test_a_watermark_is_resolved_and_nothing_else_is_run(trino):
    trino.statements.clear()
    found = estimate(trino, f"select id from events where day > {WATERMARK}")
    run = [sql for sql in trino.statements if not sql.startswith("explain") and "$files" not in sql]

    by_constant = estimate(trino, "select id from events where day > date '2024-04-10'")
    assert (found.accuracy, found.bytes) == (Accuracy.ESTIMATE, by_constant.bytes + estimate(trino, WATERMARK).bytes)
    assert len(run) == 1
    assert "events" not in run[0]


@pytest.mark.parametrize(
    "sql",
    [
        "select id from events join loaded using (day)",
        "select id from events where id < 10 union all select id from events where id > 2000",
        "select id from events where day > (select max(day) from events join loaded using (day))",
    ],
)
def test_what_prunes_only_at_run_time_is_an_upper_bound(trino, sql):
    found = estimate(trino, sql)

    assert found.accuracy is Accuracy.UPPER_BOUND
    assert found.bytes >= really_read(trino, sql)


def test_a_watermark_that_does_not_reach_the_scan_prunes_nothing(trino):
    found = estimate(trino, "select id from texts where day > (select cast(max(day) as varchar) from loaded)")

    assert found.bytes >= estimate(trino, "select id from events").bytes


def test_a_watermark_prunes_its_own_scan_and_not_another_with_a_column_of_that_name(trino):
    # The cast keeps the value from this scan at run time, but a constant would get through it.
    unpruned = f"select id from casted where day > {WATERMARK}"
    found = estimate(trino, f"{unpruned} union all select id from copied where day > {WATERMARK}")
    by_other_name = estimate(trino, f"select id from renamed where booked > {WATERMARK}")

    assert found.bytes >= estimate(trino, "select id from events").bytes
    assert by_other_name == estimate(trino, f"select id from events where day > {WATERMARK}")


def test_a_merge_counts_its_destination(trino):
    batch, key = "select 1 as id, day from loaded where day >= date '2024-04-01'", ("id", "day")
    own, whole = estimate(trino, batch).bytes, estimate(trino, "select id from events").bytes
    april = estimate(trino, "select id from events where day >= date '2024-04-01'").bytes
    recent = ("DBT_INTERNAL_DEST.day >= date '2024-04-01'",)

    assert estimate(trino, batch, Merge(Relation.parse("events"), key)).bytes == own + whole
    assert estimate(trino, batch, Merge(Relation.parse("events"), key)).accuracy is Accuracy.UPPER_BOUND
    assert estimate(trino, batch, Merge(Relation.parse("events"), key, recent)).bytes == own + april
    assert estimate(trino, batch, Merge(Relation.parse("events"), key, bounded=("day",))).bytes == own + april
    assert estimate(trino, batch, Merge(Relation.parse("events"), key, staged=True)).accuracy is Accuracy.ESTIMATE


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("select id from unbuilt", "unbuilt"),
        ("select node_id from system.runtime.nodes", "Iceberg"),
        ("select date 'one@example.com'", "INVALID_LITERAL"),
        ("select 1); drop table loaded; (select 1", "semicolon"),
    ],
)
def test_what_cannot_be_sized_is_unknown(trino, sql, cause):
    found = estimate(trino, sql)

    assert (found.bytes, found.accuracy) == (None, Accuracy.UNKNOWN)
    assert cause in found.note
    assert "example.com" not in found.note


def test_a_watermark_prunes_nothing_where_dynamic_filtering_is_off(trino):
    sql = f"select id from events where day >= {WATERMARK}"
    pruned = estimate(trino, sql).bytes
    trino.query("set session enable_dynamic_filtering = false")
    try:
        assert estimate(trino, sql).bytes >= really_read(trino, sql) * 0.95 > pruned
    finally:
        trino.query("reset session enable_dynamic_filtering")
