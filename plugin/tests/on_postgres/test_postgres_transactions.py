"""What a rollback, a backfill and the gate must respect on PostgreSQL: foreign keys, views and `autocommit`."""

import pytest

from engines import site
from releasing import build, weir

pytestmark = pytest.mark.postgres

SALES = """\
{{ config(materialized='incremental', unique_key='id', incremental_strategy='merge', meta={'keep_releases': 3}) }}
{% set window = weir_window('sold_on', lookback_days=1) %}
select id, sold_on, amount from {{ source('raw', 'raw_sales') }}
where sold_on >= {{ window.start }} and sold_on < {{ window.end }}
"""
FILES = {
    "models/sales.sql": SALES,
    "models/shop.yml": """\
        sources: [{name: raw, schema: public, tables: [{name: raw_sales}]}]
        models: [{name: sales, columns: [{name: amount, data_tests: [not_null]}]}]
    """,
}
SOURCE = "create table raw_sales as select 1 as id, date '2026-01-01' as sold_on, 10 as amount"
BACKFILL = ("backfill", "--select", "sales", "--start", "2026-01-01", "--end", "2026-01-02", "--restate")


@pytest.fixture
def shop(tmp_path):
    with site("postgres", tmp_path, FILES) as here:
        here.query(SOURCE)
        yield here


def amounts(shop):
    return [amount for (amount,) in shop.query("select amount from sales")]


def test_a_backfill_and_a_rollback_keep_the_rows_that_refer_to_the_table(shop):
    build(shop.space)
    shop.query("alter table sales add primary key (id); update raw_sales set amount = 11")
    shop.query("create table refunds (sale integer references sales on delete cascade); insert into refunds values (1)")

    for command, amount in ((BACKFILL, 11), (("rollback", "sales"), 10)):
        done = weir(shop.space, *command)

        assert (done.code, amounts(shop), shop.query("table refunds")) == (0, [amount], [(1,)]), done.out + done.err
    assert shop.query("select count(*) from pg_constraint where conrelid = 'refunds'::regclass") == [(1,)]


@pytest.mark.parametrize("action", ["cascade", "set null"])
def test_a_backfill_keeps_the_rows_of_other_partitions_that_refer_to_its_own(shop, action):
    shop.query("insert into raw_sales values (2, '2026-01-02', 20)")
    build(shop.space)
    shop.query("update sales set amount = 1; update raw_sales set amount = 2; alter table sales add primary key (id)")
    shop.query(f"alter table sales add foreign key (amount) references sales on delete {action}")

    done = weir(shop.space, *BACKFILL)

    rows = shop.query("select id, amount from sales order by id")
    assert (done.code, rows) == (0, [(1, 2), (2, 1)]), done.out + done.err
    assert shop.query("select count(*) from pg_constraint where confrelid = 'sales'::regclass") == [(1,)]


def test_a_rollback_to_other_columns_keeps_the_views_that_read_the_table(shop):
    build(shop.space)
    shop.query("update raw_sales set amount = 11")
    build(shop.space)
    shop.query("alter table sales add extra text; create view narrow as select amount from sales")
    shop.query("create view wide as select * from sales")

    refused = weir(shop.space, "rollback", "sales")

    assert (refused.code, "wide" in refused.err, amounts(shop)) == (2, True, [11]), refused.err

    shop.query("drop view wide")
    done = weir(shop.space, "rollback", "sales")

    assert (done.code, shop.query("table narrow"), len(shop.query("table sales")[0])) == (0, [(10,)], 3), done.err


def test_with_autocommit_the_gate_still_publishes_and_rejects(shop):
    shop.space.edit("profiles.yml", "'threads': 4", "'threads': 4, 'autocommit': True")
    build(shop.space)
    assert amounts(shop) == [10]
    shop.query("update raw_sales set amount = null")

    assert (shop.space.dbt("run").success, amounts(shop)) == (False, [10])

    shop.query("update raw_sales set amount = 11")
    assert (weir(shop.space, *BACKFILL).code > 0, amounts(shop)) == (True, [10])
    build(shop.space)
    assert amounts(shop) == [11]
    assert (weir(shop.space, "rollback", "sales").code, amounts(shop)) == (0, [10])
