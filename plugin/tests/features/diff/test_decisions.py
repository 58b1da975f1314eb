"""Who is affected, what must be done, and whether the change may ship."""

import pytest

from builders import model, not_null, snapshot, source
from dbt_weir.errors import InputError
from diffed import ORDERS, affected, changes, dashboard, mart, only, reviewed, short, version

MERGE = {"materialized": "incremental", "incremental_strategy": "merge", "unique_key": "id"}


def staged(columns="id, amount, tax", *others):
    return [ORDERS, model("stg", f"select {columns} from $orders"), *others]


def doubled(*others, **settings):
    return reviewed(staged("id, amount, tax", *others), staged("id, amount, tax * 2 as tax", *others), **settings)


def test_affected_follows_columns_down_to_tests_and_exposures():
    verdict = only(
        doubled(
            model("reads", "select id, tax as levy from $stg"),
            model("joins", "select o.id from $orders o join $stg s on o.amount = s.tax"),
            model("ignores", "with s as (select * from $stg) select id from s"),
            model("after_levy", "select levy from $reads"),
            model("after_id", "select id from $reads"),
            model("after_join", "select count(*) as n from $joins"),
            model("unreadable", "select ) from $stg"),
            snapshot("history", "select id, tax from $stg", unique_key="id"),
            not_null("reads", "levy"),
            not_null("reads", "id"),
            dashboard("reads", name="all_of_it"),
            dashboard("reads", name="levy_only", reads=["LEVY"]),
            dashboard("reads", name="id_only", reads=["id"]),
        )
    )
    assert affected(verdict) == [
        *("after_join", "after_levy", "all_of_it", "history", "joins", "levy_only"),
        *("not_null_reads_levy", "reads", "unreadable"),
    ]


def test_a_metric_is_affected_by_its_own_measures_and_filters():
    def metric(name, measure, where=None):
        needs = {"nodes": ["semantic_model.shop.sales"]}
        return {"name": name, "type_params": {"measure": {"name": measure}}, "filter": where, "depends_on": needs}

    sales = {
        "name": "sales",
        "depends_on": {"nodes": ["model.shop.stg"]},
        "measures": [{"name": "levies", "expr": "tax"}, {"name": "amount"}],
        "dimensions": [{"name": "taxed", "expr": "tax > 0"}],
    }
    metrics = [
        metric("levy", "levies"),
        metric("revenue", "amount"),
        metric("taxed_revenue", "amount", {"where_sql_template": "{{ Dimension('order__taxed') }}"}),
        {"name": "ratio", "depends_on": {"nodes": ["metric.shop.levy"]}},
    ]
    boards = [{"name": f"on_{name}", "depends_on": {"nodes": [f"metric.shop.{name}"]}} for name in ("ratio", "revenue")]
    more = {
        "semantic_models": {"semantic_model.shop.sales": sales},
        "metrics": {f"metric.shop.{each['name']}": each for each in metrics},
        "exposures": {f"exposure.shop.{each['name']}": each for each in boards},
    }
    assert affected(only(doubled(more=more))) == ["levy", "on_ratio", "ratio", "sales", "taxed_revenue"]


def test_an_inner_change_is_approved_unless_it_reaches_a_published_model():
    assert (
        doubled(mart("m", "select id from $stg"), model("inner", "select tax from $stg")).decision.value == "approved"
    )
    result = doubled(mart("m", "select id, tax from $stg", **MERGE))
    assert result.decision.value == "not-verified"
    assert [(step.value, short(node)) for step, node in only(result).steps] == [("backfill", "m")]


@pytest.mark.parametrize(
    "reader",
    [
        model("r", "select tax from $stg"),
        model("r", "with s as (select * from $stg) select id from s where tax > 0"),
        not_null("stg", "tax"),
    ],
)
def test_removing_an_inner_column_blocks_only_while_something_reads_it(reader):
    result = reviewed(staged("id, tax", reader), staged("id", reader))
    assert result.decision.value == "blocked"
    assert result.verdicts[0].change.broken == (reader["unique_id"],)
    assert reviewed(staged("id, tax", reader), staged("id")).decision.value == "approved"


def test_a_new_model_that_reads_a_removed_column_is_broken():
    assert reviewed(staged("id, tax"), staged("id", model("r", "select tax from $stg"))).decision.value == "blocked"


def test_a_rename_that_its_readers_follow_is_absorbed():
    before = staged("id, tax", mart("m", "select id, tax from $stg where tax > 0"))
    result = reviewed(before, staged("id, tax as levy", mart("m", "select id, levy as tax from $stg where levy > 0")))
    assert (changes(result), result.decision.value) == (["compatible column-renamed stg.tax"], "approved")


def test_a_sources_rename_is_absorbed_only_if_staging_follows_it():
    def nodes(name, selected):
        raw = source("s", {"id": "int", name: "text"}, meta={"pin_schema": True})
        return [raw, model("stg", f"select id, trim({selected}) as city from $s"), mart("m", "select city from $stg")]

    verdict = only(reviewed(nodes("city", "city"), nodes("town", "town")))
    assert (verdict.change.absorbed_by, affected(verdict)) == (("model.shop.stg",), ["stg"])
    assert verdict.change.absorbed_by
    assert reviewed(nodes("city", "city"), nodes("town", "city")).decision.value == "blocked"


def acknowledging(change_id):
    return "", f"acknowledge:\n  - {{change: {change_id}, reason: Agreed with finance, owner: finance}}"


def test_an_acknowledgement_covers_that_change_only():
    def edit(factor, policies=("", "")):
        before, after = ([ORDERS, mart("m", f"select tax * {n} as tax from $orders")] for n in (1, factor))
        return reviewed(before, after, policies=policies)

    first = edit(2)
    assert first.decision.value == "not-verified"
    acknowledged = acknowledging(only(first).change.id)
    assert only(edit(2, acknowledged)).acknowledgement.owner == "finance"
    assert edit(2, acknowledged).decision.value == "approved"
    assert edit(3, acknowledged).decision.value == "not-verified"


def test_a_breaking_change_cannot_be_acknowledged_or_escape_by_unpublishing():
    before, after = [ORDERS, mart("m", "select id, tax from $orders")], [ORDERS, mart("m", "select id from $orders")]
    verdict = only(reviewed(before, after))
    assert (verdict.contract_preserved, verdict.needs_version) == (False, True)
    assert reviewed(before, after, policies=acknowledging(verdict.change.id)).decision.value == "blocked"
    assert reviewed(before, [ORDERS, model("m", "select id from $orders")]).decision.value == "blocked"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{change: c0123456789a, owner: x}", "has no reason"),
        ("{change: c0123456789a, reason: , owner: x}", "has no value"),
        ("{change: c0123456789a, reason: yes, owner: x}", "is not a reason"),
        ("{change: c0123456789a, reason: It is fine}", "has no owner"),
        ("{change: '*', reason: It is fine, owner: x}", "is not the id"),
    ],
)
def test_an_incomplete_acknowledgement_is_refused(entry, words):
    with pytest.raises(InputError, match=words):
        reviewed([ORDERS], [ORDERS], policies=("", f"acknowledge: [{entry}]"))


@pytest.mark.parametrize(
    ("first", "decision"),
    [
        ({"alias": "m", "deprecated": "2099-01-01T00:00:00+00:00"}, "approved"),
        ({"alias": "m"}, "blocked"),
        ({"alias": "m", "deprecated": "2001-01-01T00:00:00+00:00"}, "blocked"),
        # With no alias, its table gets another name.
        ({"deprecated": "2099-01-01T00:00:00+00:00"}, "blocked"),
        (None, "blocked"),
    ],
)
def test_a_breaking_change_ships_as_a_new_version_while_the_old_one_stays(first, decision):
    old = "select id, tax from $orders"
    versions = [version("m", 1, old, **first)] if first else []
    versions.append(version("m", 2, "select id, tax as levy from $orders"))
    result = reviewed([ORDERS, mart("m", old)], [ORDERS, *versions])
    assert "breaking column-renamed m.v2.tax" in changes(result)
    assert result.decision.value == decision


def test_a_reader_that_follows_the_new_version_is_checked_against_it():
    first = version("m", 1, "select id, tax from $orders", deprecated="2099-01-01")
    second = version("m", 2, "select id from $orders")

    def decision(columns):
        before = [ORDERS, first, mart("r", f"select {columns} from $m_v1")]
        return reviewed(before, [ORDERS, first, second, mart("r", f"select {columns} from $m_v2")]).decision.value

    assert (decision("id"), decision("tax")) == ("approved", "blocked")


@pytest.mark.parametrize(
    ("config", "decision"),
    [
        ({}, "blocked"),
        ({"fields": {"deprecation_date": "2099-01-01"}}, "blocked"),
        ({"fields": {"deprecation_date": "2001-01-01"}}, "approved"),
        ({"meta": {"retired": True}}, "not-verified"),
    ],
)
def test_deleting_a_published_model(config, decision):
    assert reviewed([ORDERS, mart("m", "select id from $orders", **config)], [ORDERS]).decision.value == decision


@pytest.mark.parametrize("reader", [model("r", "select id from $m"), dashboard("m")])
def test_a_retired_model_takes_no_new_consumer(reader):
    nodes = [ORDERS, mart("m", "select id from $orders", meta={"retired": "Replaced"})]
    assert reviewed(nodes, [*nodes, reader]).decision.value == "blocked"
    assert reviewed([*nodes, reader], [*nodes, reader]).decision.value == "approved"


@pytest.mark.parametrize(("setting", "step"), [("fail", "full-refresh"), ("append_new_columns", "backfill")])
def test_a_new_column_of_an_incremental_model_needs_a_step(setting, step):
    before, after = (
        [ORDERS, mart("m", f"select {c} from $orders", on_schema_change=setting, **MERGE)] for c in ("id", "id, tax")
    )
    assert [each.value for each, _ in only(reviewed(before, after)).steps] == [step]
