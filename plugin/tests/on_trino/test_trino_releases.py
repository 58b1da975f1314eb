"""The gate, history, rollback and backfill with no transactions. Iceberg's snapshots show what readers could see."""

import shutil

import pytest

from releasing import BATCHES, FIRST, SALES, STAGING, build, weir
from workspace import ROOT, Workspace

pytestmark = pytest.mark.trino

SOURCE = """
create or replace table raw_sales as
select id, date '2025-12-31' + interval '1' day * id as sold_on, id * 10 as amount from unnest(sequence(1, 5)) as t(id)
"""
PROPERTIES = """\
sources: [{name: raw, schema: "{{ target.schema }}", tables: [{name: sales, identifier: raw_sales}]}]
models:
  - name: sales
    config: {properties: {partitioning: "ARRAY['sold_on']"}, meta: {keep_releases: 3}}
    data_tests: [{weir_unique_grain: {name: one_a_day, arguments: {columns: [sold_on]}}}]
"""
POLICY = "enforce: everywhere\ngate: {select: [sales]}\nrules: {rerun: off, partition: off}\n"
DAYS = ("--start", "2026-01-02", "--end", "2026-01-04")


@pytest.fixture
def shop(trino, tmp_path):
    def make(sales=SALES, *flags):
        trino.run(f"drop table if exists sales;\ndrop schema if exists {trino.schema}_weir cascade;\n{SOURCE}")
        files = {"models/sales.sql": sales, "models/stg_sales.sql": STAGING, "models/shop.yml": PROPERTIES}
        space = Workspace.tiny(tmp_path, {**files, "profiles.yml": trino.profiles("tiny")}, POLICY)
        shutil.copytree(ROOT / "tests" / "generic", tmp_path / "tests" / "generic")
        build(space, *flags)
        return space

    return make


def amounts(trino):
    rows = trino.query("select id, amount from sales")
    assert len(rows) == len(dict(rows)), rows
    return dict(rows)


def outcomes(space):
    return [attempt["outcome"] for attempt in weir(space, "history", "sales", "--format", "json").json["attempts"]]


def test_a_rejected_batch_is_never_visible_and_a_release_can_be_undone(trino, shop):
    space = shop(SALES.replace("unique_key='id'", "unique_key=['id', 'sold_on']"))
    # The batch is sound by itself. Only with the row that the table already has does it break the grain.
    trino.query("update raw_sales set id = 50 where id = 5")
    seen = trino.commits("sales")

    run = space.dbt("build")

    assert run.statuses["sales"] == "error"
    assert "one_a_day" in run.messages["sales"]
    assert trino.commits("sales") == seen
    assert "2026-01-05" in weir(space, "rejected", "sales").out
    assert not trino.query(f"show tables from {trino.schema}_weir like 'stage%'")

    trino.query("update raw_sales set id = 5, amount = 55 where id = 50")
    build(space)
    assert amounts(trino) == {**FIRST, 5: 55}
    merge = (space.root / "target/run/tiny/models/sales.sql").read_text()
    assert "DEST.sold_on between cast('2026-01-04' as date) and cast('2026-01-05' as date)" in merge
    seen = trino.commits("sales")

    done = weir(space, "rollback", "sales")

    assert done.code == 0, done.err
    assert amounts(trino) == FIRST
    assert trino.commits("sales")[:-1] == seen
    assert "ARRAY['sold_on']" in trino.query("show create table sales")[0][0]
    assert sorted(outcomes(space)) == ["published", "published", "published", "rejected"]

    # As if it had been killed before its last record.
    history = f"{trino.schema}_weir.release_history"
    trino.query(f"delete from {history} where release_number = 4 and outcome = 'published'")
    assert weir(space, "rollback", "sales", "--format", "json").json["restored"] == 1
    assert amounts(trino) == FIRST


def test_a_backfill_replaces_each_partition_in_one_step_or_not_at_all(trino, shop):
    space = shop()
    trino.run("""
        update raw_sales set amount = amount + 1;
        update raw_sales set id = 20 where id = 2;
        insert into raw_sales values (30, date '2026-01-03', 0);
    """)
    seen = trino.commits("sales")

    done = weir(space, "backfill", "--select", "sales", *DAYS, "--restate", "--format", "json")

    assert [step["status"] for step in done.json["partitions"]] == ["published", "failed"]
    assert "one_a_day" in done.json["partitions"][1]["message"]
    assert amounts(trino) == {1: 10, 20: 21, 3: 30, 4: 40, 5: 50}
    states = [trino.query(f"select count(*) from sales for version as of {state}") for state in trino.commits("sales")]
    assert states[len(seen) :]
    assert all(rows == [(5,)] for rows in states[len(seen) :])

    trino.run("delete from raw_sales where id = 30;\nupdate raw_sales set id = 1 where id = 3")
    done = weir(space, "backfill", "--select", "sales", *DAYS, "--restate", "--format", "json")

    assert [step["status"] for step in done.json["partitions"]] == ["already-done", "failed"]
    assert "1 row outside the partition" in done.json["partitions"][1]["message"]
    assert amounts(trino)[1] == 10


def test_a_microbatch_model_is_gated_and_backfilled(trino, shop):
    space = shop(BATCHES, "--event-time-start", "2026-01-01", "--event-time-end", "2026-01-03")
    trino.query("update raw_sales set amount = amount + 1")
    seen = trino.commits("sales")

    done = weir(space, "backfill", "--select", "sales", "--start", "2026-01-02", "--end", "2026-01-03", "--restate")

    assert done.code == 0, done.out + done.err
    assert amounts(trino) == {1: 10, 2: 21}
    for state in trino.commits("sales")[len(seen) :]:
        assert trino.query(f"select count(*) from sales for version as of {state}") == [(2,)]
