"""The dry run's estimates, against the pages that PostgreSQL really reads from a cold cache."""

from types import SimpleNamespace

import psycopg2
import pytest

from dbt_weir.warehouses.connection import Accuracy, Merge, QueryError
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.relation import Relation
from engines import own_database, postgres_query

pytestmark = pytest.mark.postgres

POSTGRES = engine_for("postgres")
MONTHS = "".join(
    f"create table month_{n} partition of by_month for values from ('2026-{n}-01') to ('2026-{n + 1}-01');"
    for n in range(1, 11)
)
# 300 days of 1,000 sales each. `buyer` is in no order.
SETUP = f"""
create table plain as
select n as id, date '2026-01-01' + n / 1000 as sold_on, abs(hashint4(n)) % 20000 as buyer, md5(n::text) as note
from generate_series(0, 299999) as n;
create table indexed as table plain;
create unique index on indexed (id); create index on indexed (sold_on); create index on indexed (buyer);
create table by_month (like plain) partition by range (sold_on); {MONTHS}
insert into by_month table plain;
create table arrived as select * from plain where sold_on >= '2026-10-20';
create table corrected as select * from plain where id % 3000 = 0;
create table loaded as select date '2026-10-10' as up_to;
create table documents as select n as id, string_agg(md5((n * m)::text), '') as body
from generate_series(1, 200) as n, generate_series(1, 500) as m group by n;
"""
NEVER_ANALYSED = """
create table fresh (id integer primary key, note text) with (autovacuum_enabled = false);
insert into fresh select id, note from plain where id < 20000;
create extension file_fdw; create server files foreign data wrapper file_fdw;
create foreign table outside (line text) server files options (filename 'PG_VERSION');
create function total() returns bigint stable language plpgsql as 'begin return (select count(*) from plain); end';
"""
LAST_MONTH = ("DBT_INTERNAL_DEST.sold_on >= date '2026-10-01'",)
WATERMARK = "sold_on > (select max(up_to) from loaded)"


def merge_into(table, *predicates, updates=True):
    return Merge(Relation.parse(table), ("id",), predicates, updates=updates)


CASES = {
    "a full scan": ("select * from plain", None),
    "a filter that emits few rows and reads all": ("select * from plain where buyer = 7", None),
    "pruned to a partition": ("select * from by_month where sold_on >= date '2026-10-01'", None),
    "pruned by a watermark": (f"select * from by_month where {WATERMARK}", None),
    "an index range": ("select * from indexed where sold_on >= date '2026-10-01' and note like 'ab%'", None),
    "an index range from a watermark": (f"select * from indexed where {WATERMARK}", None),
    "scattered rows by an index": ("select * from indexed where buyer < 40", None),
    "long values": ("select md5(body) from documents", None),
    "a merge": ("select * from arrived", merge_into("plain")),
    "a merge with a predicate": ("select * from arrived", merge_into("by_month", *LAST_MONTH)),
    "a merge through an index": ("select * from corrected", merge_into("indexed")),
    "a delete+insert": ("select * from arrived", merge_into("by_month", *LAST_MONTH, updates=False)),
}


@pytest.fixture(scope="module")
def database():
    with own_database() as login:
        for script in (SETUP, "vacuum analyze", NEVER_ANALYSED):
            postgres_query(login, script)
        yield login


def estimate(login, sql, merge=None):
    def query(statement):
        try:
            return postgres_query(login, statement)
        except psycopg2.Error as error:
            raise QueryError(str(error)) from None

    return POSTGRES.dry_run(SimpleNamespace(query=query), sql, merge)


def as_dbt_runs_it(sql, merge):
    script = f"create temporary table new_rows as {sql}"
    if merge is None:
        return script
    table, predicates = f"{merge.relation} as DBT_INTERNAL_DEST", "".join(f" and {p}" for p in merge.predicates)
    if not merge.updates:
        deleted = f"delete from {table} where (id) in (select distinct id from new_rows){predicates}"
        return f"{script}; {deleted}; insert into {merge.relation} table new_rows"
    return (
        f"{script}; merge into {table} using new_rows as s on s.id = DBT_INTERNAL_DEST.id{predicates}"
        " when matched then update set note = s.note when not matched then insert values (s.*)"
    )


def really_read(login, script):
    """Run it in a copy of the database's files, of which the server's cache has no page."""
    counts = "coalesce(heap_blks_read, 0) + coalesce(idx_blks_read, 0) + coalesce(toast_blks_read, 0)"
    with own_database(f"template {login['dbname']} strategy file_copy") as cold:
        postgres_query(cold, f"{script}; select pg_stat_force_next_flush()")
        postgres_query(cold, "select pg_sleep(0.1)")
        [(pages,)] = postgres_query(cold, f"select sum({counts}) from pg_statio_user_tables")
    return int(pages) * 8192


@pytest.mark.parametrize("case", CASES)
def test_an_estimate_is_within_a_quarter_of_what_is_read(database, case):
    sql, merge = CASES[case]

    found, read = estimate(database, sql, merge), really_read(database, as_dbt_runs_it(sql, merge))

    print(f"| {case} | {(found.bytes or 0) / 1e6:.2f} | {read / 1e6:.2f} | {found.accuracy.value} |")
    assert found.bytes == pytest.approx(read, rel=0.25), found


def test_the_newest_day_of_an_indexed_table_costs_a_few_pages(database):
    assert estimate(database, "select max(sold_on) from indexed").bytes <= 5 * 8192


def test_the_largest_table_is_named_as_a_whole(database):
    found = estimate(database, "select * from by_month, loaded")
    assert (found.accuracy, found.largest.relation) == (Accuracy.ESTIMATE, f"{database['dbname']}.public.by_month")


def test_a_sequential_scan_needs_no_statistics(database):
    [(size,)] = postgres_query(database, "select pg_relation_size('fresh')")
    assert estimate(database, "select * from fresh").bytes == size


@pytest.mark.parametrize(
    ("sql", "mentions"),
    [
        ("select * from fresh where id = 5", "ANALYZE"),
        ("select * from outside, loaded", "public.outside"),
        ("select total()", "total()"),
        ("select * from missing", "missing"),
        ("select 1) as a; drop table loaded; select * from (select 1", "semicolon"),
    ],
)
def test_what_cannot_be_estimated_has_no_figure_and_says_why(database, sql, mentions):
    found = estimate(database, sql)

    assert (found.bytes, found.accuracy, mentions in found.note) == (None, Accuracy.UNKNOWN, True), found
    assert postgres_query(database, "select count(*) from loaded") == [(1,)]
