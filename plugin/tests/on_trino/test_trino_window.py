"""The window's watermark, its quarantine, and a backfill's search for expired sources, in Trino's SQL."""

import pytest

from releasing import SALES, STAGING, build, weir
from workspace import Workspace

pytestmark = pytest.mark.trino

SOURCE = """
create table raw_sales as
select id, date '2025-12-31' + interval '1' day * (id / 4 + 1) as sold_on, id * 10 as amount
from unnest(sequence(0, 23)) as t(id)
union all values (90, date '2026-06-01', 1), (91, date '2206-01-01', 1), (92, null, 1)
"""
DAILY = """\
{{ config(materialized='incremental', incremental_strategy='merge', unique_key='sold_on') }}
{% set window = weir_window('sold_on', lookback_days=1) %}
with days as (select * from {{ ref('stg_sales') }} where sold_on >= {{ window.start }} and sold_on < {{ window.end }})
select sold_on, sum(amount) as amount from days group by sold_on
"""
SOURCES = 'sources: [{name: raw, schema: "{{ target.schema }}", tables: [{name: sales, identifier: raw_sales}]}]'


def test_no_row_is_lost(trino, tmp_path):
    trino.run(SOURCE)
    files = {"models/sales.sql": SALES, "models/daily.sql": DAILY, "models/stg_sales.sql": STAGING}
    files |= {"models/shop.yml": SOURCES, "profiles.yml": trino.profiles("tiny")}
    space = Workspace.tiny(tmp_path, files, "enforce: everywhere\nrules: {rerun: off, partition: off}\n")
    build(space)
    trino.query("insert into raw_sales values (30, date '2026-01-07', 1), (-1, date '2026-01-03', 1)")
    build(space, "--select", "sales", "daily")
    assert trino.query("select id from sales where id >= 30 order by id") == [(30,), (90,), (91,)]
    quarantines = weir(space, "status", "--format", "json").json["quarantines"]
    found = [[(one["rows"], one.get("start")) for one in model["found"]] for model in quarantines]
    assert found == [[(1, None), (1, "2026-01-03")]] * 2

    def plan(model, day):
        dates = ("--start", f"2026-01-0{day}", "--end", f"2026-01-0{day + 1}")
        done = weir(space, "backfill", "--select", model, *dates, "--restate", "--dry-run")
        return done.code, "--allow-data-loss" in done.err

    # The first day, and one of the second day's four rows.
    trino.query("delete from raw_sales where id < 5")
    space.edit("models/sales.sql", "where", "where id % 4 = 0 and")
    assert [plan("sales", 2), plan("daily", 2), plan("sales", 3)] == [(2, True), (2, True), (0, False)]
