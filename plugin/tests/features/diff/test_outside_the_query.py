"""Changes that leave a model's SQL looking as it did: functions, protections, constraints and random values."""

import pytest

from builders import column, macro, model
from diffed import ORDERS, affected, changes, mart, only, reviewed

SQL = "select id, code from $orders"
CALLER = mart("m", "select id, util.gross(amount) as total from $orders")
CREATE = "create or replace function {{ target.schema }}.gross(x int) returns int as $$ select x * %s $$"
OTHER = "create function net(x int) returns int as $$ select x - %s $$"
CHANGED = ["conditional function", "conditional logic m.total"]


def function(name, code, **fields):
    own = {"unique_id": f"function.shop.{name}", "resource_type": "function", "returns": {"data_type": "int"}}
    return model(name, code, fields={**own, **fields})


def between(before, after, *shared, **settings):
    return reviewed([ORDERS, *shared, *before], [ORDERS, *shared, *after], **settings)


def hooked(*hooks, name="setup"):
    return model(name, SQL, **{"post-hook": [{"sql": sql} for sql in hooks]})


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([function("gross", "x * 2")], [function("gross", "x * 3")], CHANGED),
        ([function("gross", "x * 2")], [function("gross", "-- Doubles\nx  *  2")], []),
        ([function("gross", "x")], [function("gross", "x", returns={"data_type": "bigint"})], CHANGED),
        ([function("gross", "x")], [function("gross", "x", returns={"data_type": "int", "description": "Is"})], []),
        ([function("gross", "x")], [], CHANGED),
        ([function("net", "x * 2")], [function("net", "x * 3")], ["conditional function"]),
        (
            [function("gross", "net(x)"), function("net", "x * 2")],
            [function("gross", "net(x)"), function("net", "x * 3")],
            ["conditional function", *CHANGED],
        ),
        ([macro("udfs", CREATE % 2)], [macro("udfs", CREATE % 3)], CHANGED),
        ([macro("udfs", CREATE % 2)], [macro("udfs", f"{CREATE % 2};\n{OTHER % 1};")], ["compatible function"]),
        (
            [macro("udfs", f"{CREATE % 2}; {OTHER % 1}")],
            [macro("udfs", f"{CREATE % 2}; {OTHER % 2}")],
            ["conditional function"],
        ),
        *(
            (*([macro("udfs", CREATE % "{{ rate }}"), macro("all", call % n)] for n in (2, 3)), CHANGED)
            for call in ("{{ udfs(%s) }}", "{%% set r = %s %%} {{ udfs(r) }}")
        ),
        (*([macro("udfs", CREATE % "{{ rate() }}"), macro("rate", n)] for n in "23"), CHANGED),
        ([hooked(CREATE % 2)], [hooked(CREATE % 3)], ["conditional config setup", *CHANGED]),
    ],
)
def test_a_function_reaches_the_columns_that_call_it(before, after, expected):
    result = between(before, after, CALLER)
    assert changes(result) == expected
    assert result.decision.value == ("not-verified" if CHANGED[1] in expected else "approved")


@pytest.mark.parametrize(
    ("caller", "expected"),
    [
        (model("c", 'select id from $orders where "db"."util"."GROSS" (tax) > 1'), "conditional rows c"),
        (model("c", "select * from gross(1)"), "conditional rows c"),
        (model("c", "select gross(id) as id from $orders", shows=None), "conditional unanalysed c"),
    ],
)
def test_a_function_reaches_the_models_below_its_caller(caller, expected):
    result = between([function("gross", "1")], [function("gross", "2")], caller, mart("m", "select id from $c"))
    assert (expected in changes(result), result.decision.value) == (True, "not-verified")


def test_an_acknowledgement_does_not_cover_the_next_edit_of_a_function():
    results = (between([function("gross", "1")], [function("gross", body)], CALLER) for body in "23")
    first, second = ({verdict.change.id for verdict in result.verdicts} for result in results)
    assert first.isdisjoint(second)


def test_a_function_with_a_computed_name_is_not_passed():
    before, after = ([macro("udfs", f"create function {{{{ name }}}}(x int) as {n}")] for n in "23")
    assert between(before, after, CALLER).decision.value == "not-verified"


def test_a_table_reaches_those_who_read_it_through_a_function():
    before, after = ([model("rates", f"select {n} as rate")] for n in "23")
    result = between(before, after, CALLER, function("gross", "select x * rate from $rates"))
    assert (affected(only(result)), result.decision.value) == (["m"], "not-verified")


def loosened(before, after, *shared):
    result = between([model("m", SQL, **before)], [model("m", SQL, **after)], *shared)
    assert result.verdicts
    return result.decision.value == "not-verified" and any(verdict.change.loosens for verdict in result.verdicts)


def on_code(**said):
    return {"columns": {"code": column() | said}}


def post(*hooks):
    return {"post-hook": [{"sql": sql} for sql in hooks]}


FILTERS = {"filters": {"eu": {"row_filter": "region = 'eu'", "principals": ["a"]}}}
TAGGED = {**on_code(policy_tags=["taxonomies/1"]), "persist_docs": {"columns": True}}


@pytest.mark.parametrize(
    ("protected", "exposed"),
    [
        (on_code(column_mask={"function": "masks.code"}), {}),
        (on_code(databricks_tags={"class": "secret"}), {}),
        (on_code(meta={"masking_policy": "hide"}), {}),
        (TAGGED, {"persist_docs": {"columns": True}}),
        (TAGGED, on_code(policy_tags=["taxonomies/1"])),
        (TAGGED, {**TAGGED, "materialized": "view"}),
        ({"secure": True}, {"secure": False}),
        ({"row_access_policy": "by_region on (id)"}, {}),
        ({"table_tag": "secret = 'yes'"}, {}),
        ({"row_filter": {"function": "f", "columns": ["id"]}}, {}),
        ({"databricks_tags": {"secret": "", "team": "a"}}, {"databricks_tags": {"team": "a"}}),
        ({"kms_key_name": "keys/1"}, {}),
        ({"resource_tags": {"p/class": "secret"}}, {}),
        ({"lf_tags_config": {"enabled": True, "tags": {"a": "b"}}}, {"lf_tags_config": {"tags": {"a": "b"}}}),
        ({"lf_grants": {"data_cell_filters": {"enabled": True, **FILTERS}}}, {}),
        ({"view_security": "invoker"}, {"view_security": "definer"}),
        ({"grants": {"select": ["a"]}}, {"grants": {"select": ["a", "public"]}}),
        ({}, {"grant_access_to": [{"project": "p", "dataset": "d"}]}),
        (post("alter table {{ this }} modify column code set masking policy hide"), post()),
        (post("alter table {{ this }} enable row level security"), post()),
        (post("drop policy if exists own on {{ this }}; create policy own on {{ this }} using (id = 1)"), post()),
        (post("attach rls policy own on {{ this }} to public"), post("-- attach rls policy own on x to public")),
        (post(), post("grant select on {{ this }} to public")),
        (post(), post("alter table {{ this }} alter column code drop mask")),
    ],
)
def test_a_protection_cannot_go_unapproved_even_from_an_unpublished_model(protected, exposed):
    assert loosened(protected, exposed)
    assert not loosened(exposed, protected)


def test_a_protection_that_is_swapped_or_edited_may_be_weaker():
    assert loosened(on_code(column_mask={"function": "a"}), on_code(column_mask={"function": "b"}))
    assert loosened({"grants": {"select": []}}, {})
    for user, before, after in (
        (on_code(column_mask={"function": "masks.gross"}), function("gross", "null"), function("gross", "x")),
        ({"row_filter": {"function": "gross"}}, macro("udfs", CREATE % 2), macro("udfs", CREATE % 3)),
        (post("{{ hide() }}"), macro("hide", "revoke all on {{ this }} from public"), macro("hide", "")),
    ):
        result = between([before], [after], model("m", SQL, **user))
        assert [verdict.change.node for verdict in result.verdicts if verdict.change.loosens] == ["model.shop.m"]


def test_a_hook_changes_through_its_macro():
    before, after = ([macro("tidy", f"delete from {{{{ this }}}} where id < {n}")] for n in "19")
    assert changes(between(before, after, hooked("{{ tidy() }}"))) == ["conditional config setup"]


@pytest.mark.parametrize(
    ("materialized", "constraints", "decision"),
    [
        ("view", ["not_null"], "blocked"),
        ("materialized_view", ["primary_key"], "blocked"),
        ("incremental", ["not_null"], "not-verified"),
        ("view", [], "not-verified"),
    ],
)
def test_a_table_that_becomes_a_view_loses_its_constraints(materialized, constraints, decision):
    config = {"contract": True, "columns": {"id": column("integer", constraints=constraints), "code": "varchar"}}
    result = between([mart("m", SQL, **config)], [mart("m", SQL, materialized=materialized, **config)])
    assert result.decision.value == decision


APART, SHARED = "select {0} as a, {0} as b from $orders", "select r as a, r as b from (select {0} as r from $orders)"
BOTH = ["conditional logic m.a", "conditional logic m.b"]
JOINED = "select {} as a from (select id, random() as r from $orders) o join $orders p on o.id = p.tax"


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        *((APART.format(f), SHARED.format(f), BOTH) for f in ("random()", "uuid()", "nextval('s')", "dice()")),
        *((APART.format(f), SHARED.format(f), []) for f in ("now()", "upper(code)")),
        (APART.format("random()"), "select random() as a, a as b from $orders", BOTH),
        (SHARED.format("random()"), "with t as (select random() x from $orders) select x a, x b from t", []),
        (APART.format("random()"), "select random() as b, random() as a from $orders", ["compatible order m"]),
        (APART.format("random()"), "select a, b from (select random() b, random() a from $orders)", []),
        ("select random() - random() a from $orders", "select r - r a from (select random() r from $orders)", BOTH[:1]),
        (JOINED.format("r"), JOINED.format("random()"), BOTH[:1]),
        (
            "select random() as a from $orders where random() < 0.5",
            "select r as a from (select random() as r from $orders) where r < 0.5",
            [BOTH[0], "conditional rows m"],
        ),
    ],
)
def test_a_random_value_that_is_shared_differs_from_two(one, other, expected):
    for before, after in ((one, other), (other, one)):
        assert changes(between([mart("m", before)], [mart("m", after)], function("dice", "random()"))) == expected


def on_dev(template, sql="select id from db.raw.orders"):
    return [mart("m", "$orders", fields={"raw_code": template, "compiled_code": sql})]


BY_TARGET = "select id from x {%% if target.name == '%s' %%} where %s {%% else %%} %s {%% endif %%}"
ON_PROD = BY_TARGET % ("prod", "tax > 0", "")
UNSEEN = ["conditional unanalysed m"]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (on_dev(ON_PROD), on_dev(BY_TARGET % ("prod", "tax > 1", "")), UNSEEN),
        (on_dev(ON_PROD), on_dev(BY_TARGET % ("live", "tax > 0", "")), UNSEEN),
        (on_dev(ON_PROD), on_dev("select id from x"), UNSEEN),
        (on_dev(ON_PROD), on_dev(BY_TARGET % ("prod", "tax>0 -- Why\n", "")), []),
        (
            on_dev(ON_PROD),
            on_dev(BY_TARGET % ("prod", "tax > 0", "limit 9"), "select id from db.raw.orders limit 9"),
            ["conditional rows m"],
        ),
        (*([*on_dev("{{ rows() }}"), macro("rows", BY_TARGET % ("prod", f"id > {n}", ""))] for n in "12"), UNSEEN),
    ],
)
def test_an_edit_that_only_another_target_compiles(before, after, expected):
    assert changes(between(before, after)) == expected


def test_a_model_whose_var_names_a_table_is_among_its_readers():
    reader = model("r", "select tax from db.main.stg", fields={"raw_code": "select tax from {{ var('table') }}"})
    before, after = ([model("stg", f"select {columns} from $orders")] for columns in ("id, tax", "id"))
    assert between(before, after, reader).decision.value == "blocked"
