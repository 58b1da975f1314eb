"""Each batch of a microbatch model passes the gate by itself, and a backfill replaces it."""

from datetime import date

from dbt_weir.warehouses.engine import Operation

BATCHES = {"incremental_strategy": "microbatch", "event_time": "sold_on", "batch_size": "day", "begin": "2026-01-01"}
TWO_DAYS = ("--event-time-start", "2026-01-01", "--event-time-end", "2026-01-03")


def test_a_rejected_batch_keeps_its_old_rows_until_a_backfill_replaces_them(project, target):
    project.require(Operation.GATE, Operation.BACKFILL)
    read = "select id, amount, sold_on from {{ source('raw', 'sales') }}"
    sales = project.model(read, materialized="incremental", **BATCHES, **target.microbatch_config("sold_on"))
    source = project.sources("{name: sales, config: {event_time: sold_on}}")
    properties = source + "models: [{name: sales, data_tests: [not_negative]}]"
    project.create({"models/sales.sql": sales, "models/shop.yml": properties}, gated=["sales"])
    rows = [(1, 10, date(2026, 1, 1)), (2, 20, date(2026, 1, 2))]
    project.create_source("sales", {"id": "int", "amount": "int", "sold_on": "date"}, rows)
    project.build(*TWO_DAYS)
    project.update("sales", "amount = case when id = 1 then 11 else -1 end")

    run = target.dbt("run", *TWO_DAYS)

    assert (run.success, project.amounts("sales")) == (False, {1: 11, 2: 20}), run.log

    project.update("sales", "id = id + 100, amount = 22")
    done = project.weir("backfill", "--select", "sales", "--start", "2026-01-02", "--end", "2026-01-03", "--restate")

    assert (done.code, project.amounts("sales")) == (0, {1: 11, 102: 22}), done.out + done.err
    assert project.working_tables() == set()
