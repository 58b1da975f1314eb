"""Each kind of change gets its class, and what is no change gets none."""

import pytest

from builders import column, macro, model, seed, source
from diffed import ORDERS, changes, dashboard, generic, mart, only, reviewed

SQL = "select id, amount from $orders"
MERGE = {"materialized": "incremental", "incremental_strategy": "merge", "unique_key": "id"}
WAIVER = {"rule": "pii", "reason": "Agreed", "owner": "finance", "until": "2099-01-01"}
CONTRACT = {"contract": True, "columns": {"id": "integer", "amount": "integer"}}


def of_mart(before, after):
    def nodes(config):
        config = dict(config)
        return [ORDERS, mart("m", config.pop("sql", SQL), **config)]

    return reviewed(nodes(before), nodes({**before, **after}))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({}, {"sql": "with o as (select * from $orders) -- all\nselect o.id, o.amount from o"}, []),
        ({}, {"tags": ["daily"], "meta": {"owner": "finance"}}, []),
        ({}, {"fields": {"schema": "ci_42", "database": "scratch"}}, []),
        ({}, {"sql": "select id, amount, tax from $orders"}, ["compatible column-added m.tax"]),
        ({}, {"sql": "select amount, id from $orders"}, ["compatible order m"]),
        ({}, {"sql": f"{SQL} order by id"}, ["compatible order m"]),
        ({}, {"sql": "select id from $orders"}, ["breaking column-removed m.amount"]),
        ({}, {"sql": "select id, amount as total from $orders"}, ["breaking column-renamed m.amount"]),
        ({}, {"sql": "select id, tax from $orders"},
         ["breaking column-removed m.amount", "compatible column-added m.tax"]),
        ({}, {"sql": "select id, amount::bigint as amount from $orders"}, ["compatible column-retyped m.amount"]),
        ({}, {"sql": "select id, amount::smallint as amount from $orders"}, ["breaking column-retyped m.amount"]),
        ({}, {"sql": "select id, tax::bigint as amount from $orders"},
         ["compatible column-retyped m.amount", "conditional logic m.amount"]),
        ({"sql": "select sum(tax) s from $orders"}, {"sql": "select sum(tax) s from $orders where id > 1"},
         ["conditional rows m"]),
        ({**CONTRACT, "sql": "select id, code as amount from $orders"},
         {"sql": "select id, cast(code as integer) as amount from $orders"}, ["conditional cast-added m.amount"]),
        ({}, {"sql": "select id, amount from $orders where ) broken"}, ["conditional unanalysed m"]),
        ({"shows": None}, {"sql": "select id from $orders"}, ["conditional unanalysed m"]),
        ({"shows": None}, {"sql": f"-- why\n{SQL}"}, []),
        ({"fields": {"language": "python"}}, {"sql": f"{SQL} # x"}, ["conditional unanalysed m"]),
        ({"meta": {"grain": ["id"]}}, {"meta": {"grain": ["id", "amount"]}}, ["breaking grain m"]),
        ({"meta": {"grain": ["id", "amount"]}}, {"meta": {"grain": ["AMOUNT", "id"]}}, []),
        (MERGE, {"unique_key": ["id", "amount"]}, ["breaking grain m"]),
        (MERGE, {"incremental_strategy": "delete+insert"}, ["conditional materialization m"]),
        ({}, {"meta": {"partition_by": "id"}}, ["conditional partitioning m"]),
        ({}, {"materialized": "view"}, ["conditional materialization m"]),
        ({}, {"materialized": "ephemeral"}, ["breaking materialization m"]),
        ({}, {"schema": "finance", "fields": {"schema": "main_finance"}}, ["breaking location m"]),
        ({}, {"fields": {"alias": "other"}}, ["breaking location m"]),
        ({"materialized": "external", "location": "a.parquet"}, {"location": "b.parquet"}, ["breaking location m"]),
        ({"access": "public"}, {"access": "protected"}, ["breaking access m"]),
        ({}, {"access": "public"}, ["compatible access m"]),
        ({}, {"grants": {"select": ["all"]}}, ["conditional access m"]),
        (CONTRACT, {"contract": False}, ["breaking contract m"]),
        ({**CONTRACT, "columns": {"id": column("integer", constraints=["not_null"]), "amount": "integer"}}, CONTRACT,
         ["breaking contract m.id"]),
        ({"post-hook": []}, {"post-hook": [{"sql": "delete from x"}]}, ["conditional config m"]),
        ({}, {"meta": {"retired": True}}, ["conditional retired m"]),
        ({"meta": {"scan_budget": "1 GB"}}, {"meta": {"scan_budget": "2 GB"}}, ["conditional budget m"]),
        ({"meta": {"scan_budget": "1 GB"}}, {"meta": {}}, ["conditional budget m"]),
        ({"meta": {"scan_budget": "2 GB"}}, {"meta": {"scan_budget": "1 GB"}}, ["compatible budget m"]),
        ({"columns": {"id": column(tags=["pii"])}}, {"columns": ["id"]}, ["conditional pii-tag m.id"]),
        ({}, {"columns": {"id": column(tags=["pii"])}}, ["compatible pii-tag m.id"]),
        ({}, {"columns": {"id": column(declassify="It is a hash")}}, ["conditional pii-tag m.id"]),
        ({"columns": {"id": column(subject="customer")}}, {"columns": ["id"]}, ["conditional pii-tag m.id"]),
        ({"meta": {"erasure": "delete"}}, {"meta": {"erasure": "pseudonymise"}}, ["conditional pii-tag m"]),
        ({}, {"meta": {"erasure": "delete"}}, ["compatible pii-tag m"]),
        ({}, {"meta": {"waive": [WAIVER]}}, ["conditional waiver m"]),
        ({"meta": {"waive": [WAIVER]}}, {"meta": {"waive": [{**WAIVER, "until": "2100-01-01"}]}},
         ["conditional waiver m"]),
        ({"meta": {"waive": [WAIVER]}}, {"meta": {}}, ["compatible waiver m"]),
    ],
)  # fmt: skip
def test_a_change_to_one_model(before, after, expected):
    assert changes(of_mart(before, after)) == expected


@pytest.mark.parametrize(
    ("mode", "dropping", "requiring"),
    [("backward", "breaking", "compatible"), ("forward", "conditional", "breaking"), ("full", "breaking", "breaking")],
)
def test_compatibility_says_who_is_protected(mode, dropping, requiring):
    before = {**CONTRACT, "meta": {"compatibility": mode}}
    dropped = {"sql": "select id from $orders", "columns": {"id": "integer"}}
    assert changes(of_mart(before, dropped)) == [f"{dropping} column-removed m.amount"]
    for constraints, expected in ((["not_null"], requiring), ([], "compatible")):
        columns = {**CONTRACT["columns"], "tax": column("integer", constraints=constraints)}
        added = of_mart(before, {"sql": "select id, amount, tax from $orders", "columns": columns})
        assert changes(added) == [f"{expected} column-added m.tax"]
        assert ("required" if constraints else "optional") in only(added).change.message


def test_a_change_cannot_loosen_the_compatibility_that_it_is_judged_by():
    result = of_mart({}, {"sql": "select id from $orders", "meta": {"compatibility": "forward"}})
    assert changes(result) == ["breaking column-removed m.amount", "conditional contract m"]


def test_a_shorter_text_is_breaking_where_the_warehouse_has_lengths():
    def nodes(kind):
        return [ORDERS, mart("m", "select code from $orders", contract=True, columns={"code": kind})]

    assert changes(reviewed(nodes("varchar(9)"), nodes("varchar(5)"), adapter="postgres")) == [
        "breaking column-retyped m.code"
    ]
    assert changes(reviewed(nodes("varchar(9)"), nodes("varchar(5)"))) == []


@pytest.mark.parametrize(
    ("before", "after", "grade", "words"),
    [
        (None, {}, "conditional", "can stop a build"),
        (None, {"severity": "warn"}, "compatible", "only warns"),
        ({}, None, "conditional", "lost its test"),
        ({}, {"enabled": False}, "conditional", "lost its test"),
        ({}, {"severity": "warn"}, "conditional", "now only warns"),
        ({"severity": "warn"}, {}, "conditional", "now blocks"),
        ({}, {"error_if": "> 100"}, "conditional", "error_if went from !=0 to >100"),
        ({}, {"where": "id > 3"}, "conditional", "other rows"),
        ({}, {"arguments": {"values": [1, 2, 30]}}, "conditional", "widened by 1"),
        ({}, {"arguments": {"values": [1]}}, "conditional", "narrowed by 1"),
        ({"arguments": {"max": 5}}, {"arguments": {"max": 50}}, "conditional", "max went from 5 to 50"),
    ],
)
def test_a_change_to_a_test_is_its_models(before, after, grade, words):
    def nodes(config):
        tests = (
            []
            if config is None
            else [generic("m", "id", "accepted_values", **{"arguments": {"values": [1, 2]}, **config})]
        )
        return [ORDERS, mart("m", SQL), *tests]

    result = reviewed(nodes(before), nodes(after))
    assert changes(result) == [f"{grade} test m.id"]
    assert words in only(result).change.message


def test_an_enum_in_another_order_is_the_same():
    before, after = (
        [ORDERS, mart("m", SQL), generic("m", "id", "accepted_values", {"values": v})] for v in ([1, 2], [2, 1])
    )
    assert changes(reviewed(before, after)) == []


def test_a_sources_terms():
    def nodes(extra, hours):
        freshness = {"error_after": {"count": hours, "period": "hour"}}
        return [
            source(
                "s", {"id": "int"}, meta={"pin_schema": True, "extra_columns": extra}, fields={"freshness": freshness}
            )
        ]

    result = reviewed(nodes("fail", 1), nodes("allow", 9))
    assert changes(result) == ["conditional extra-columns raw.s", "conditional freshness raw.s"]
    assert "loosened" in result.verdicts[0].change.message


def test_a_source_that_moves_is_told_from_another_target():
    def nodes(schema, written):
        return [
            source("s", {"id": "int"}, fields={"schema": schema, "unrendered_schema": written}),
            mart("m", "select id from $s"),
        ]

    by_target = "{{ target.schema }}_raw"
    assert changes(reviewed(nodes("dev_raw", by_target), nodes("ci_raw", by_target))) == []
    assert changes(reviewed(nodes("old", "old"), nodes("new", "new"))) == ["conditional location raw.s"]


def test_a_seed_with_other_content():
    before, after = ([seed("s", {"id": "int"}, fields={"checksum": {"checksum": text}})] for text in "ab")
    assert changes(reviewed(before, after)) == ["conditional rows s"]


def test_weir_yml_is_compared_by_meaning():
    nodes = [ORDERS, mart("m", SQL)]
    assert changes(reviewed(nodes, nodes, policies=("rules: {pii: fail}", "# Ours\r\nrules:\r\n  pii: FAIL\r\n"))) == []
    result = reviewed(nodes, nodes, policies=("rules: {pii: fail}", "rules: {pii: off}"))
    assert (changes(result), result.decision.value) == (["conditional policy"], "not-verified")


def test_a_change_through_a_star_reaches_the_mart():
    def nodes(columns):
        return [ORDERS, model("stg", f"select {columns} from $orders"), mart("m", "select * from $stg")]

    assert changes(reviewed(nodes("id, code"), nodes("id as key, code::int as code"))) == [
        "breaking column-renamed m.id",
        "breaking column-renamed stg.id",
        "breaking column-retyped m.code",
        "breaking column-retyped stg.code",
    ]


def test_a_star_that_cannot_be_listed_is_never_compatible():
    before, after = ([source("s"), mart("m", f"select {columns} from $s")] for columns in ("*", "id"))
    assert changes(reviewed(before, after)) == ["conditional unanalysed m"]


def test_an_ephemeral_parents_change_is_its_own():
    before, after = (
        [
            ORDERS,
            model("e", f"select id, {tax} as tax from $orders", materialized="ephemeral"),
            mart("m", "select tax from $e"),
        ]
        for tax in ("tax", "tax + 1")
    )
    assert changes(reviewed(before, after)) == ["conditional logic e.tax"]


def compiled(template, sql, *macros, **config):
    fields = {"raw_code": template, "compiled_code": sql.replace("$orders", '"db"."raw"."orders"')}
    return [ORDERS, mart("m", "$orders", fields=fields, **config), *macros]


def test_a_change_that_comes_from_a_macro_names_it():
    before, after = (
        compiled("select {{ net() }} as n from x", f"select {body} as n from $orders", macro("net", body))
        for body in ("amount", "amount - tax")
    )
    assert "macro net" in only(reviewed(before, after)).change.message


LOOKUP = "{% set newest = run_query('select max(day) from ' ~ this) %}"
WINDOW = "select id from x where day > '{{ newest }}' and tax > 5"


def window(day, template=LOOKUP + WINDOW, tax=5, columns="id"):
    return compiled(template, f"select {columns} from $orders where day > '{day}' and tax > {tax}")


def test_a_watermark_that_moved_is_no_change():
    assert changes(reviewed(window("2030-01-01"), window("2030-02-03"))) == []
    wider = window("2030-02-03", (LOOKUP + WINDOW).replace("id", "id, 7 as k"), columns="id, 7 as k")
    assert changes(reviewed(window("2030-01-01"), wider)) == ["compatible column-added m.k"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (window("2030-01-01"), window("2030-02-03", (LOOKUP + WINDOW).replace("> 5", "> 6"), tax=6)),
        (window("2030-01-01"), window("2029-12-01", LOOKUP.replace("day)", "day) - 31") + WINDOW)),
        [window(day, LOOKUP + WINDOW.replace("{{ newest }}", day)) for day in ("2030-01-01", "2030-02-03")],
        [window(f"2030-{end}", LOOKUP + WINDOW.replace("}}", "}}-" + end)) for end in ("01-01", "02-03")],
        [window(day, WINDOW.replace("newest", "var('since')")) for day in ("2030-01-01", "2030-02-03")],
        [window("2030-01-01", LOOKUP + WINDOW.replace("5", "{{ var('least') }}"), tax) for tax in (5, 6)],
    ],
    ids=["beside it", "in its query", "typed in its place", "typed inside it", "a var", "a var beside it"],
)
def test_a_literal_that_someone_changed_is_no_watermark(before, after):
    assert changes(reviewed(before, after)) == ["conditional rows m"]


def test_a_branch_that_is_not_shown_is_not_passed():
    def nodes(bound):
        sql = f"select id from $orders {{% if is_incremental() %}} where id > {bound} {{% endif %}}"
        return [ORDERS, mart("m", sql, shows="full_refresh", **MERGE)]

    assert changes(reviewed(nodes(1), nodes(2))) == ["conditional unanalysed m"]
    assert reviewed(nodes(1), nodes(1)).decision.value == "approved"
    unknown = reviewed(nodes("{{ var('n') }}"), nodes("{{ var('n') }}"))
    assert (changes(unknown), unknown.decision.value) == ([], "not-verified")


def test_personal_data_is_new_only_where_it_was_not():
    people = source("people", {"id": "int", "email": column("text", pii="email")})
    plain, personal = mart("m", "select id from $people"), mart("m", "select id, email from $people")
    assert "conditional pii-exposed m.email" in changes(reviewed([people, plain], [people, personal]))
    assert changes(reviewed([people, personal], [people, personal, dashboard("m")])) == [
        "compatible destination m",
        "conditional pii-exposed m.email",
    ]
    assert changes(reviewed([people, personal], [people, personal, dashboard("m", m=["id"])])) == [
        "compatible destination m"
    ]
