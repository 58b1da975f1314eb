"""Retention, egress, joins with no condition, and readers that filter on another column."""

import pytest

from builders import exposure, model, seed, source
from costed import GB, cost_audit, facts_of
from dbt_weir.analysis.filters import Mismatch, mismatches
from dbt_weir.checks.findings import CheckStatus

TABLES = (
    source("orders", {"id": "int", "shop": "int", "day": "date", "tags": "int[]"}),
    source("shops", {"shop": "int", "town": "text"}),
    source("bare"),
    source("dim_date", {"d": "date", "holiday": "boolean"}),
    source("tiny", {"n": "int"}),
    seed("rates", {"rate": "int"}),
    model("totals", "select count(*) as n from $orders"),
    model("stg_shops", "select * from $shops", materialized="view"),
    model("scenarios", "select i from range(1000) as t (i)"),
)


def joins(sql, adapter="duckdb"):
    return list(cost_audit(*TABLES, model("m", sql), adapter=adapter, stored={"tiny": 500}).findings)


@pytest.mark.parametrize(
    "sql",
    [
        "select * from $orders cross join $shops",
        "select * from $orders, $stg_shops where id > 3 and town = 'a'",
        "select * from $orders as o left join $shops as s on true",
        "select * from $orders as o join $shops as s on 1 = 1",
        "with o as (select * from $orders), s as (select * from $bare) select * from o, s",
        "select * from $orders as o join $shops as s using (shop) cross join (select town as t from $shops)",
        "select * from $orders as o, $totals, $shops as s where o.id < n",
    ],
)
def test_two_growing_tables_with_no_condition_are_found(sql):
    [finding] = joins(sql)
    assert (finding.rule, finding.status.value, finding.node) == ("cost/cross-join", "warn", "model.shop.m")


@pytest.mark.parametrize(
    "sql",
    [
        "select * from $orders as o, $shops as s where o.shop = s.shop",
        "select * from $orders cross join $shops where id between length(town) and 9",
        "select * from $orders, $bare where id = other_id",
        "select * from $orders as o, $shops as s, $shops as t where o.shop = t.shop and t.town = s.town",
        "select * from $orders as o cross join $shops as s join $bare as b on b.x = o.id and b.y = s.shop",
        "select * from $orders cross join (select max(shop) from $shops)",
        "select * from $orders cross join (select * from $shops limit 3)",
        "select * from $orders cross join $totals",
        "select * from $orders cross join $dim_date",
        "select * from $shops cross join (select distinct day from $orders)",
        "select * from $orders cross join $rates cross join $tiny cross join $scenarios",
        "select * from $orders cross join unnest(tags) as t (tag)",
        "select * from $orders cross join (values (1), (2)) as v (x)",
        "select * from $orders as o, lateral (select * from $shops as s where s.shop = o.shop)",
        "select * from $orders, lateral (select town from $shops where length(town) = id)",
        "select * from $orders as o, (select town from $shops as s where s.shop = o.shop)",
        "select * from $orders positional join $shops",
        "select * from $orders natural join $shops",
    ],
)
def test_a_join_that_is_tied_or_small_is_no_finding(sql):
    assert joins(sql) == []


def test_an_implicit_unnest_is_no_finding():
    assert joins("select * from $orders as o, o.tags", "bigquery") == []


@pytest.mark.parametrize(
    ("config", "settings", "warns"),
    [
        ({}, {"stored": {"m": 100 * GB}}, True),
        ({}, {"policy": "rules: {cost/no-retention: warn}"}, True),
        ({"partition_expiration_days": 30}, {"stored": {"m": 100 * GB}}, True),
        ({"meta": {"retention": False}}, {"stored": {"m": 100 * GB}}, True),
        ({}, {"stored": {"m": 99 * GB}}, False),
        ({}, {}, False),
        ({"meta": {"retention": "forever"}}, {"stored": {"m": 100 * GB}}, False),
        ({"materialized": "table"}, {"stored": {"m": 100 * GB}}, False),
        ({"partition_expiration_days": 30}, {"stored": {"m": 100 * GB}, "adapter": "bigquery"}, False),
    ],
)
def test_only_a_large_growing_table_is_asked_for_its_retention(config, settings, warns):
    result = cost_audit(model("m", **{"materialized": "incremental", **config}), **settings)
    assert result.checks["cost"] is (CheckStatus.WARN if warns else CheckStatus.NOT_RUN)


def test_an_export_to_another_region_is_priced():
    def exported(region, policy="cost: {region: EU-West-1, egress_price: 0.02 USD per GB, runs_per_day: 4}", **more):
        board = {**exposure("board", "m"), "meta": {"export_region": region}}
        return cost_audit(model("m"), board, policy=policy, **more).findings

    [priced] = exported("us-east-1", stored={"m": 50 * GB})
    assert (priced.rule, priced.status.value, priced.subject) == ("cost/egress", "warn", "the exposure board")
    assert all(part in priced.message for part in ("EU-West-1", "us-east-1", "50 GB (1.00 USD)", "200 GB (4.00 USD)"))
    [unsized] = exported("us-east-1")
    assert (unsized.status.value, "USD" in unsized.message) == ("warn", False)
    assert exported("eu-west-1") == ()
    [no_region] = exported("us-east-1", policy="")
    assert (no_region.status.value, "cost.region" in no_region.message) == ("unverified", True)


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        (["sold >= '2030-01-01'", "date_trunc('day', sold) in (current_date)", "day = current_date"], (2, 3)),
        (["sold > current_date", "sold > (select max(sold) from $this)"], (2, 2)),
        (["sold > current_date"], None),
        (["sold > current_date", "sold > current_date and day > current_date"], None),
        (["sold > current_date", "sold > current_date", "day > current_date", "day > current_date"], None),
        (["sold > day", "sold is not null"], None),
    ],
)
def test_readers_that_mostly_filter_on_another_column_are_reported(filters, found):
    events = source("events", {"day": "date", "sold_at": "timestamp"}, meta={"partition_by": "day"})
    view = model("stg", "select day, sold_at as sold from $events", materialized="view")
    readers = [model(f"r{index}", f"select * from $stg where {text}") for index, text in enumerate(filters)]
    expected = [Mismatch("source.shop.raw.events", "sold_at", *found)] if found else []
    facts = facts_of(events, view, *readers)
    assert list(mismatches(facts, facts.project.nodes)) == expected
    assert list(mismatches(facts, [view["unique_id"]])) == []
