"""Odd names, NULL keys, awkward texts and time zones, through a backfill, a rollback and a comparison."""

from datetime import date, datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

from dbt_weir.features.compare.fingerprints import read_fingerprint
from dbt_weir.warehouses.engine import Operation

ORDERS = """\
{% set window = weir_window('sold_on', lookback_days=1) %}
select * from {{ source('raw', 'orders') }} where sold_on >= {{ window.start }} and sold_on < {{ window.end }}
"""
TEXT = 'it\'s "quoted" \\n 100%s; -- é'
# In UTC this is already the next day.
EVENING = datetime(2026, 1, 1, 23, 30, 0, 123456, timezone(timedelta(hours=-5)))
# Clocks in New York skip this time.
SKIPPED = datetime(2026, 3, 8, 2, 30)
ROWS = [
    (None, date(2026, 1, 1), 10, TEXT, 0.1, EVENING, SKIPPED),
    (None, date(2026, 1, 1), 10, TEXT, 0.1, EVENING, SKIPPED),
    (1, date(2026, 1, 1), 20, "", -2.5e10, None, None),
    (None, date(2026, 1, 2), 30, None, None, EVENING, SKIPPED),
    (2, date(2026, 1, 3), 40, "plain", 0.0, EVENING, SKIPPED),
]
# What DuckDB makes of these rows. Any two engines can be compared only if all of them make the same.
COLUMN_HASHES = {
    "amount": 1889680649795301260,
    "id": 2252327604784081386,
    "local_time": 1895189557711751794,
    "paid_at": 3323497667898444446,
    "select": 4210335973029407873,
    "sold_on": 4667688632377002178,
    "unit price": 1986113757124743265,
}
ROW_HASH = 2565781906440777185


@pytest.fixture(scope="module")
def orders(project, target):
    """The model's table, which is named by a reserved word wherever dbt quotes names."""
    alias = "order" if target.engine.dbt_quotes_names else "orders"
    config = {"alias": alias, "meta": {"keep_releases": 3}, **target.partition_config("sold_on")}
    properties = project.sources("{name: orders}") + "models: [{name: orders, data_tests: [not_negative]}]"
    project.create({"models/orders.sql": project.merge_model(ORDERS, **config), "models/shop.yml": properties})
    output = target.in_time_zone(target.output(), "America/New_York")
    project.write_profile(output, other=target.in_time_zone(project.beside("_other").target.output(), "Asia/Kolkata"))
    odd = {target.quote("select"): "text", target.quote("Unit Price"): "double"}
    columns = {"id": "int", "sold_on": "date", "amount": "int", **odd, "paid_at": "instant", "local_time": "timestamp"}
    project.create_source("orders", columns, ROWS)
    project.build()
    return target.quote(alias) if target.engine.dbt_quotes_names else alias


def test_every_engine_gives_the_same_rows_the_same_fingerprint(orders, project, target):
    project.require(Operation.COMPARE)
    node = SimpleNamespace(relations=[project.relation(orders)], audit_columns=())

    found = read_fingerprint(target, target.engine, node)

    assert (found.error, found.unhashed, found.rows) == ("", [], len(ROWS))
    assert found.column_hashes == COLUMN_HASHES
    assert found.row_hash == ROW_HASH


def test_two_targets_are_the_same_until_one_value_differs(orders, project, target):
    project.require(Operation.COMPARE)
    project.build("--target", "other")

    same = project.weir("compare", "dev", "other")

    assert (same.code, [each["rows"] for each in same.json["relations"]]) == (0, [[5, 5]]), same.out
    assert [test["status"] for test in same.json["tests"]] == ["same"]

    later = target.literal(EVENING + timedelta(hours=1))
    target.query(f"update {project.beside('_other').relation(orders)} set paid_at = {later} where id = 2")
    changed = project.weir("compare", "dev", "other")

    [difference] = changed.json["relations"][0]["differences"]
    assert (changed.code, "paid_at" in difference, "local_time" in difference) == (1, True, False)


def test_every_value_survives_a_backfill_and_its_rollback(orders, project):
    project.require(Operation.BACKFILL, Operation.ROLLBACK)
    table, source = project.relation(orders), project.source("orders")
    before = project.rows(source)
    assert [row[3] for row in before].count(TEXT) == 2
    project.update("orders", "amount = amount + 1", "sold_on = date '2026-01-01'")

    done = project.weir("backfill", "--select", "orders", "--start", "2026-01-01", "--end", "2026-01-02", "--restate")

    assert done.code == 0, done.out + done.err
    assert project.rows(table) == project.rows(source) != before

    done = project.weir("rollback", "orders")

    assert done.code == 0, done.err
    assert project.rows(table) == before
    project.update("orders", "amount = amount - 1", "sold_on = date '2026-01-01'")
