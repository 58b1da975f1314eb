"""Which columns' values may be stored or shown."""

import pytest

from builders import column, model, project, seed, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.reports.masking import shown_columns, shown_times

SIGNUPS = {
    "plan": column("text", pii=False),
    "seats": column("int", pii=False),
    "email": column("text", pii="email"),
    "user_id": column("int", pii=False, subject="customer"),
    "c1": "text",
    "c2": "bigint",
    "c3": "date",
    "signed_at": "timestamp",
    "birth_date": "date",
}
INPUTS = (
    source("signups", SIGNUPS, event_time="signed_at"),
    source("undescribed", {"plan": column(pii=False)}),
    seed("codes", {"code": "text"}),
)


def is_shown(sql, *parents, **described):
    facts = Facts(project(*INPUTS, *parents, model("last", sql, **described)))
    return "x" in shown_columns(facts, "model.shop.last")


@pytest.mark.parametrize(
    "value",
    ["plan", "upper(plan) || seats", "signed_at", "count(*) over ()", "count(email) over ()", "c1 is null", "7"],
)
def test_what_is_known_not_to_be_personal_is_shown(value):
    assert is_shown(f"select {value} as x from $signups")


@pytest.mark.parametrize(
    "value",
    ["c1", "c2", "c3", "email", "md5(email)", "user_id", "plan || c1", "coalesce(plan, c1)", "'ada@example.com'"],
)
def test_anything_else_is_masked(value):
    assert not is_shown(f"select {value} as x from $signups")


@pytest.mark.parametrize(
    "sql",
    [
        "select code as x from $codes",
        "select x from elsewhere.people",
        "select x from read_csv('people.csv')",
        "select x from $undescribed",
        "select plan as x from $signups union all select c1 from $signups",
    ],
)
def test_an_undeclared_or_unknown_origin_is_masked(sql):
    assert not is_shown(sql)


def test_a_declaration_counts_at_any_step_and_through_stars():
    middle = model("middle", "select c1, email from $signups", columns={"c1": column(pii=False)})
    assert is_shown("select c1 as x from $middle", middle)
    assert is_shown("select plan as x from $starred", model("starred", "select * from $undescribed"))
    assert is_shown("select right(email, 3) as x from $signups", columns={"x": column(declassify="only the domain")})


def test_pii_false_does_not_unmask_a_tagged_origin():
    assert not is_shown("select email as x from $signups", columns={"x": column(pii=False)})


def test_a_partition_is_shown_only_if_it_is_a_time_that_does_not_look_personal():
    by_x = {"meta": {"partition_by": "x"}}
    assert is_shown("select c3 as x from $signups", **by_x)
    assert not is_shown("select c1 as x from $signups", **by_x)
    assert not is_shown("select birth_date as x from $signups", **by_x)


@pytest.mark.parametrize(("value", "is_shown_as_a_time"), [("to_day(c1)", True), ("to_day(email)", False)])
def test_a_partition_of_unknown_type_is_shown_once_the_warehouse_says_that_it_is_a_time(value, is_shown_as_a_time):
    facts = Facts(project(*INPUTS, model("last", f"select {value} as x from $signups", meta={"partition_by": "x"})))
    assert shown_columns(facts, "model.shop.last") == set()
    assert ("x" in shown_times(facts, "model.shop.last")) is is_shown_as_a_time
