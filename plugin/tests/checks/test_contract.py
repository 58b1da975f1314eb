import re

import pytest

from builders import column, exposure, model, source
from dbt_weir.project.model import Observed
from ruled import findings, verdicts

ORDERS = source("orders", {"id": "integer", "amount": "decimal(18,2)", "note": "varchar"})
TYPED = {"id": "integer"}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, []),
        ({"folder": "marts"}, ["warn m"]),
        ({"access": "public"}, ["fail m"]),
        ({"access": "public", "contract": True, "columns": TYPED}, []),
        ({"contract": True}, ["fail m"]),
        ({"contract": True, "columns": ["id"]}, ["fail m.id"]),
        ({"folder": "marts", "materialized": "ephemeral"}, []),
    ],
)
def test_who_needs_a_contract(config, expected):
    assert verdicts("contract/missing", ORDERS, model("m", "select id from $orders", **config)) == expected


def test_an_exposure_publishes_what_it_reads():
    assert verdicts("contract/missing", model("m"), exposure("board", "m")) == ["warn m"]


@pytest.mark.parametrize(
    ("adapter", "sql", "columns", "expected"),
    [
        ("duckdb", "select note, id from $orders", {"ID": "INT4", "note": "text"}, []),
        ("duckdb", "select id, note from $orders", TYPED, ["fail m.note"]),
        ("duckdb", "select id from $orders", {**TYPED, "gone": "date"}, ["fail m.gone"]),
        ("duckdb", "select count(*) as id from $orders", TYPED, ["fail m.id"]),
        ("duckdb", "select amount from $orders", {"amount": "numeric(18, 2)"}, []),
        ("duckdb", "select amount from $orders", {"amount": "decimal(18, 4)"}, ["fail m.amount"]),
        ("postgres", "select amount from $orders", {"amount": "numeric"}, []),
        ("postgres", "select note from $orders", {"note": "character varying(20)"}, []),
        ("snowflake", "select count(*) as id from $orders", {"id": "number"}, []),
        ("bigquery", "select count(*) as id from $orders", TYPED, []),
        ("bigquery", "select cast(note as datetime) as t from $orders", {"t": "timestamp"}, ["fail m.t"]),
        ("bigquery", "select struct(id, note) as s from $orders", {"s.id": "int64", "s.note": "string"}, []),
        ("duckdb", "select my_macro(id) as id from $orders", TYPED, ["undecided m"]),
        ("duckdb", "select id from $orders ((", TYPED, ["unverified m"]),
    ],
)
def test_the_sql_must_match_the_contract(adapter, sql, columns, expected):
    contracted = model("m", sql, contract=True, columns=columns)
    assert verdicts("contract/mismatch", ORDERS, contracted, adapter=adapter) == expected


def test_a_star_over_unknown_columns_is_unverified():
    contracted = model("m", "select * from $loose", contract=True, columns=TYPED)
    assert verdicts("contract/mismatch", source("loose"), contracted) == ["unverified m"]


def test_a_stale_catalog_does_not_override_the_sql():
    contracted = model("m", "select id from $stg", contract=True, columns=TYPED)
    nodes = ORDERS, model("stg", "select note as id from $orders"), contracted
    stale = {"model.shop.stg": TYPED, "model.shop.m": TYPED}
    assert verdicts("contract/mismatch", *nodes, catalog=stale) == ["fail m.id"]


def test_both_branches_must_match():
    sql = "select id {% if is_incremental() %} , note {% endif %} from $orders"
    contracted = model("m", sql, materialized="incremental", contract=True, columns=TYPED)
    assert verdicts("contract/mismatch", ORDERS, contracted) == ["fail m.note"]


@pytest.mark.parametrize(("answer", "expected"), [("INTEGER", []), ("VARCHAR", ["fail m.id"])])
def test_the_warehouse_decides_what_the_sql_does_not(answer, expected):
    contracted = model("m", "select my_macro(id) as id from $orders", contract=True, columns=TYPED)
    revise = {"m": {"described": (("id", answer),)}}
    assert verdicts("contract/mismatch", ORDERS, contracted, revise=revise) == expected


@pytest.mark.parametrize(
    ("real", "extra", "expected"),
    [
        ({"ID": "INT4", "code": "TEXT"}, "warn", []),
        ({"id": "integer"}, "warn", ["fail feed.code"]),
        ({"id": "integer", "code": "integer"}, "warn", ["fail feed.code"]),
        ({"id": "integer", "code": "text", "new": "text"}, "allow", []),
        ({"id": "integer", "code": "text", "new": "text"}, "warn", ["warn feed.new"]),
        ({"id": "integer", "code": "text", "new": "text"}, "fail", ["fail feed.new"]),
        (None, "warn", ["unverified feed"]),
    ],
)
def test_a_pinned_source(real, extra, expected):
    feed = source(
        "feed", {"id": "integer", "code": column("varchar")}, meta={"pin_schema": True, "extra_columns": extra}
    )
    revise = {"raw.feed": {"observed": real and Observed(tuple(real.items()), live=True)}}
    assert verdicts("contract/source-drift", feed, revise=revise) == expected


@pytest.mark.parametrize(
    ("policy", "expected"), [(None, ["warn back"]), ("layers: [staging, marts]", ["fail back", "fail mart"])]
)
def test_layers_are_read_in_order(policy, expected):
    nodes = [
        ORDERS,
        model("stg", "select id from $orders", folder="staging"),
        model("mart", "select id from $stg join $orders using (id)", folder="marts"),
        model("back", "select id from $mart", folder="staging"),
    ]
    assert verdicts("contract/layer-order", *nodes, policy=policy) == expected


def test_a_type_is_named_as_its_warehouse_names_it():
    contracted = model("m", "select cast(id as float64) as id from $orders", contract=True, columns={"id": "int64"})
    [found] = findings("contract/mismatch", ORDERS, contracted, adapter="bigquery")
    assert (found.column, re.findall(r"\w+64", found.message)) == ("id", ["float64", "int64"])
