"""Edits that are easy to miss, and rewrites that are easy to mistake for one."""

import json

import pytest

from builders import column, model, not_null, source
from dbt_weir.features.diff.compare import compare
from dbt_weir.features.diff.report import format_review, review_json
from dbt_weir.features.diff.review import review
from dbt_weir.features.diff.states.base import load_base
from dbt_weir.features.diff.states.revision import Revision
from dbt_weir.features.diff.states.sides import Sides
from dbt_weir.project.load import load
from diffed import ORDERS, affected, changes, mart, only, reviewed, state

SQL = "select id, code, day from $orders"
WINDOWS = "select sum(tax) over {1} as s from $orders window {0} as (partition by {2}), {1} as ({0} order by id)"


def between(before, after, make, **settings):
    return reviewed([ORDERS, *make(before)], [ORDERS, *make(after)], **settings)


def singular(sql):
    fields = {"name": "sane", "unique_id": "test.shop.sane", "test_metadata": None, "column_name": None}
    return {**not_null("stg", "id", materialized="test"), **fields, "_sql": sql, "_shows": "ordinary"}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (WINDOWS.format("v", "w", "code"), WINDOWS.format("v", "w", "day"), ["conditional logic m.s"]),
        (WINDOWS.format("v", "w", "code"), WINDOWS.format("a", "b", "code"), []),
        (f"{SQL} where id = tax", f"{SQL} where tax = id", []),
        (f"{SQL} where id < tax", f"{SQL} where tax < id", ["conditional rows m"]),
        (f"{SQL} where id in (1, 2)", f"{SQL} where id in (2, 1)", []),
        (f"{SQL} where id in (1, 2)", f"{SQL} where id in (1, 3)", ["conditional rows m"]),
        (f"{SQL} where id in (1, 2)", f"{SQL} where tax in (1, 2)", ["conditional rows m"]),
        (f"{SQL} where id > 0", f"{SQL} where 1 = 1 and true and id > 0", []),
        (SQL, f"{SQL} where 1 = 0", ["conditional rows m"]),
        (SQL, f"{SQL} where tax = tax", ["conditional rows m"]),
    ],
)
def test_sql(before, after, expected):
    assert changes(between(before, after, lambda sql: [mart("m", sql)])) == expected


@pytest.mark.parametrize(
    ("before", "after", "grade"),
    [
        ("timestamp(6)", "timestamp(3)", "breaking"),
        ("timestamp(3)", "timestamp(6)", "compatible"),
        ("timestamp", "timestamp(3)", "conditional"),
        ("date", "timestamp(3)", "conditional"),
        ("varchar(9)", "varchar(5)", "breaking"),
    ],
)
def test_the_precision_in_a_contract_or_a_source(before, after, grade):
    promised = between(before, after, lambda t: [mart("m", SQL, contract=True, columns={"day": t})], adapter="trino")
    assert changes(promised) == [f"{grade} column-retyped m.day"]
    stored = between(before, after, lambda t: [source("s", {"at": t})], adapter="trino")
    assert changes(stored) == [f"{grade} column-retyped raw.s.at"]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"tags": ["secret"]}, {}, ["conditional column-tag m.id"]),
        ({}, {"tags": ["secret"]}, ["compatible column-tag m.id"]),
        ({"policy_tags": ["taxonomies/1"]}, {"policy_tags": ["taxonomies/2"]}, ["conditional column-tag m.id"]),
        ({"tags": ["a", "b"]}, {"config": {"tags": ["b", "a"]}}, []),
        ({"tags": ["pii"]}, {}, ["conditional pii-tag m.id"]),
    ],
)
def test_column_tags(before, after, expected):
    assert changes(between(before, after, lambda said: [mart("m", SQL, columns={"id": column() | said})])) == expected


def test_the_step_of_a_partition_range():
    def ranged(step):
        bounds = {"start": 0, "end": 100, "interval": step}
        return [mart("m", SQL, partition_by={"field": "id", "data_type": "int64", "range": bounds})]

    assert changes(between(1, 10, ranged, adapter="bigquery")) == ["conditional partitioning m"]


@pytest.mark.parametrize(("written", "expected"), [({"full_refresh": False}, ["conditional config m"]), ({}, [])])
def test_false_differs_from_unset_where_the_project_wrote_it(written, expected):
    guarded = mart("m", SQL, full_refresh=False, fields={"unrendered_config": written})
    assert changes(reviewed([ORDERS, guarded], [ORDERS, mart("m", SQL, full_refresh=None)])) == expected


def test_a_retention():
    result = between("30 days", "forever", lambda kept: [mart("m", SQL, meta={"retention": kept})])
    assert changes(result) == ["conditional config m"]


@pytest.mark.parametrize(("to", "expected"), [("ref('b')", ["breaking contract m"]), ('"db"."main"."a"', [])])
def test_the_other_end_of_a_foreign_key(to, expected):
    def pointing(end):
        key = {**column("int"), "constraints": [{"type": "foreign_key", "to": end, "to_columns": ["id"]}]}
        return [model("a"), model("b"), mart("m", "select id from $a, $b", contract=True, columns={"id": key})]

    assert changes(between("ref('a')", to, pointing)) == expected


@pytest.mark.parametrize(("condition", "expected"), [("levy < 0", []), ("levy < -9", ["conditional test stg"])])
def test_a_rename_hides_no_edit_to_a_test(condition, expected):
    result = reviewed(
        [ORDERS, model("stg", "select tax from $orders"), singular("select 1 from $stg where tax < 0")],
        [ORDERS, model("stg", "select tax as levy from $orders"), singular(f"select 1 from $stg where {condition}")],
    )
    assert changes(result) == ["breaking column-renamed stg.tax", *expected]


@pytest.mark.parametrize(
    ("reader", "decision"),
    [
        (singular("select 1 from $stg where tax < 0"), "blocked"),
        (singular("select id as tax from $stg"), "approved"),
        (model("m", "select tax from db.main.stg"), "blocked"),
        (model("m", "select tax from main.stg"), "blocked"),
        (model("m", "select id from db.main.stg"), "approved"),
    ],
)
def test_a_dropped_column_blocks_while_something_names_it(reader, decision):
    result = between("id, tax", "id", lambda columns: [model("stg", f"select {columns} from $orders"), reader])
    assert result.decision.value == decision


def test_a_model_that_hardcodes_a_table_is_affected():
    def nodes(tax):
        return [
            model("by_hand", "select tax from main.stg"),
            model("other_column", "select id from main.stg"),
            model("own_cte", "with stg as (select 1 as tax) select tax from stg"),
            mart("below", "select tax from $by_hand"),
            model("stg", f"select id, {tax} as tax from $orders"),
        ]

    result = between("tax", "tax * 2", nodes)
    assert affected(only(result)) == ["below", "by_hand"]
    assert result.decision.value == "not-verified"


def layer(agg="sum", where=None, label="Levy", without=None):
    measures = [{"name": "levies", "expr": "tax", "agg": agg}, {"name": "amount", "agg": "sum"}]
    on_sales = {"nodes": ["semantic_model.shop.sales"]}
    metrics = [
        {"name": "levy", "type_params": {"measure": {"name": "levies", "label": label}}, "filter": where},
        {"name": "revenue", "type_params": {"measure": {"name": "amount"}}},
        {"name": "levies", "type_params": {"expr": "tax"}},
        {"name": "ratio", "depends_on": {"nodes": ["metric.shop.levy"]}},
    ]
    sales = {"name": "sales", "measures": measures, "depends_on": {"nodes": ["model.shop.m"]}}
    return {
        "semantic_models": {"semantic_model.shop.sales": sales},
        "metrics": {f"metric.shop.{m['name']}": {"depends_on": on_sales, **m} for m in metrics if m["name"] != without},
    }


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"label": "Tax"}, {}),
        ({"where": {"where_sql_template": "1 = 0"}}, {"metric.shop.levy": ["metric.shop.ratio"]}),
        (
            {"agg": "max"},
            {"semantic_model.shop.sales": ["metric.shop.levy", "metric.shop.levies", "metric.shop.ratio"]},
        ),
        ({"without": "revenue"}, {"metric.shop.revenue": []}),
    ],
)
def test_an_edit_to_the_semantic_layer(tmp_path, edit, expected):
    nodes = [ORDERS, mart("m", "select tax, amount from $orders")]
    old, new = state(tmp_path / "old", nodes, more=layer()), state(tmp_path / "new", nodes, more=layer(**edit))
    head = Revision(load(new, catalog=None, policy=tmp_path / "new/weir.yml", state=None))
    result = review(compare(Sides(load_base(old, head), head)))
    assert {each["node"]: each["affected"] for each in json.loads(review_json(result))["changes"]} == expected
    assert format_review(result).splitlines()[-1].startswith("not-verified" if expected else "approved")
