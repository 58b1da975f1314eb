"""A backfill that is killed, or one of whose partitions is rejected, is finished by the same command."""

from datetime import date

from dbt_weir.warehouses.engine import Operation

SALES = """\
{% set window = weir_window('sold_on', lookback_days=1) %}
select id, sold_on, amount from {{ source('raw', 'sales') }}
where sold_on >= {{ window.start }} and sold_on < {{ window.end }}
"""
BACKFILL = ("backfill", "--select", "sales", "--start", "2026-01-02", "--end", "2026-01-04", "--restate")
RECORD = "insert into [^(]*release_history"


def statuses(done):
    return [partition["status"] for partition in done.json["partitions"]]


def test_an_interrupted_backfill_resumes(project, target):
    project.require(Operation.BACKFILL)
    properties = project.sources("{name: sales}") + "models: [{name: sales, data_tests: [not_negative]}]"
    sales = project.merge_model(SALES, **target.partition_config("sold_on"))
    project.create({"models/sales.sql": sales, "models/shop.yml": properties})
    rows = [(day, date(2026, 1, day), day * 10) for day in (1, 2, 3, 4)]
    project.create_source("sales", {"id": "int", "sold_on": "date", "amount": "int"}, rows)
    project.build()
    project.update("sales", "amount = amount + 1")
    # A merge alone would keep the row that has the old id.
    project.update("sales", "id = 22", "id = 2")

    # The first partition is published, and the second is under way.
    target.killed("weir", BACKFILL, [f"{RECORD}.*published", RECORD])

    assert project.amounts("sales") == {1: 10, 22: 21, 3: 30, 4: 40}

    project.update("sales", "amount = -1")
    rejected = project.weir(*BACKFILL)

    assert (rejected.code, statuses(rejected)) == (1, ["already-done", "failed"]), rejected.err
    assert project.amounts("sales") == {1: 10, 22: 21, 3: 30, 4: 40}

    project.update("sales", "amount = 99")
    finished = project.weir(*BACKFILL)

    assert (finished.code, statuses(finished)) == (0, ["already-done", "published"]), finished.err
    assert project.amounts("sales") == {1: 10, 22: 21, 3: 99, 4: 40}
    assert project.working_tables() == set()
