"""Lineage across the graph: from each model's columns back to sources and seeds."""

import pytest
from msgspec.structs import replace

from builders import model, project, seed, snapshot, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.project.model import Code

PEOPLE = source("people", {"id": "int", "name": "text", "email": "text", "ts": "timestamp"})
UNKNOWN = source("events")


def lineage(*nodes, of="model.shop.m", **options):
    return Facts(project(*nodes, **options)).model(of).lineage


def origins(*nodes, **options):
    """Each column's origins, or `?` where it is unresolved."""
    return {
        column.name: " ".join(f"{o.node.rpartition('.')[2]}.{o.column}" for o in column.origins)
        if column.resolved
        else "?"
        for column in lineage(*nodes, **options)
    }


@pytest.mark.parametrize("materialized", ["table", "view", "ephemeral"])
@pytest.mark.parametrize("adapter", ["duckdb", "bigquery", "postgres", "databricks", "trino"])
def test_schemas_flow_through_unbuilt_models(materialized, adapter):
    first = model("a", "select id, lower(email) as contact from $people", materialized=materialized)
    second = model("b", "with x as (select * from $a) select * from x", materialized=materialized)
    found = origins(PEOPLE, first, second, model("m", "select * from $b"), adapter=adapter)
    assert found == {"id": "people.id", "contact": "people.email"}


@pytest.mark.parametrize("adapter", ["duckdb", "postgres"])
def test_an_ephemeral_model_is_a_parent_like_any_other(adapter):
    inner = model("e", "select email from $people", materialized="ephemeral")
    sql = "with recursive x as (select email from $e) select email from x"
    (column,) = lineage(PEOPLE, inner, model("m", sql), adapter=adapter)
    assert [(link.node, link.kind) for link in column.parents] == [("model.shop.e", "direct")]


def test_a_link_says_how_the_value_is_used():
    sql = "select id, upper(name) as n, count(email) over (order by ts) as c from $people where id > 1"
    found = Facts(project(PEOPLE, model("m", sql))).model("model.shop.m")
    assert [link.kind for column in found.lineage for link in column.parents] == ["direct", "derived", "counted"]
    assert [link.column for link in found.lineage[2].row_parents] == ["ts"]
    assert [link.column for link in found.row_parents] == ["id"]


def test_a_seed_is_an_origin():
    found = origins(seed("codes", {"code": "text"}), model("m", "select * from $codes"))
    assert found == {"code": "codes.code"}


def test_a_snapshot_adds_its_own_columns():
    history = snapshot("h", "select id, email, ts from $people", unique_key="id", strategy="timestamp", updated_at="ts")
    assert origins(PEOPLE, history, model("m", "select * from $h")) == {
        "id": "people.id",
        "email": "people.email",
        "ts": "people.ts",
        "dbt_scd_id": "people.id people.ts",
        "dbt_updated_at": "people.ts",
        "dbt_valid_from": "people.ts",
        "dbt_valid_to": "people.ts",
    }


def test_a_snapshots_key_may_be_an_expression():
    history = snapshot("h", "select * from $events", unique_key="kind || email", strategy="check", check_cols="all")
    assert origins(UNKNOWN, history, model("m", "select dbt_scd_id from $h")) == {"dbt_scd_id": "?"}


def test_versions_of_a_model_are_kept_apart():
    def version(number, sql):
        fields = {"unique_id": f"model.shop.p.v{number}", "version": number, "latest_version": 2}
        return model(f"p_v{number}", sql, fields=fields)

    versions = version(1, "select name as who from $people"), version(2, "select email as who from $people")
    found = origins(PEOPLE, *versions, model("m", "select a.who as old, b.who as new from $p_v1 a, $p_v2 b"))
    assert found == {"old": "people.name", "new": "people.email"}


def test_a_column_read_back_from_this_has_the_origins_that_filled_it():
    sql = "select p.id, p.email, t.email as before, t.before as earlier from $people p left join $this t using (id)"
    found = origins(PEOPLE, model("m", sql, materialized="incremental"))
    assert found == {"id": "people.id", "email": "people.email", "before": "people.email", "earlier": "people.email"}


def test_a_star_over_this_is_no_gap():
    sql = "select id, email from $people {% if is_incremental() %} union all select * from $this {% endif %}"
    assert origins(PEOPLE, model("m", sql, materialized="incremental")) == {"id": "people.id", "email": "people.email"}


def test_a_field_read_back_from_this_keeps_its_origin():
    sql = "select {'a': p.name, 'b': p.email} as s, t.s.b as b from $people p, $this t"
    assert "people.email" in origins(PEOPLE, model("m", sql, materialized="incremental"))["b"]


def test_a_column_holds_what_either_branch_put_there():
    facts = Facts(project(PEOPLE, model("m", "select name as who from $people", materialized="incremental")))
    node = facts.project.nodes["model.shop.m"]
    facts.revise(replace(node, code=Code(node.code.ordinary, node.code.ordinary.replace("name", "email"))))
    (column,) = facts.model(node.id).lineage
    assert [origin.column for origin in column.origins] == ["email", "name"]


def test_named_columns_need_no_catalog():
    nodes = UNKNOWN, model("a", "select * from $events"), model("m", "select kind, lower(who) as w from $a")
    assert origins(*nodes, catalog=False) == {"kind": "events.kind", "w": "events.who"}


def test_a_star_over_unknown_columns_is_one_unresolved_row():
    (column,) = lineage(UNKNOWN, model("a", "select * from $events"), model("m", "select *, 1 as n from $a"))
    assert (column.name, column.resolved, column.cause) == ("*", False, "source.shop.raw.events")


def test_documented_columns_are_not_taken_for_all_of_them():
    assert origins(PEOPLE, model("m", "select * from $people"), catalog=False) == {"*": "?"}


def test_a_pinned_schema_needs_no_catalog():
    pinned = source("people", {"id": "int"}, meta={"pin_schema": True})
    assert origins(pinned, model("m", "select * from $people"), catalog=False) == {"id": "people.id"}


def test_a_name_behind_two_stars_is_unresolved():
    nodes = UNKNOWN, source("more"), model("a", "select * from $events, $more"), model("m", "select kind from $a")
    assert origins(*nodes) == {"kind": "?"}


def test_a_stale_catalog_never_overrides_the_sql():
    nodes = PEOPLE, model("a", "select id, email as contact from $people"), model("m", "select * from $a")
    found = origins(*nodes, catalog={"model.shop.a": {"id": "int", "dropped": "text"}})
    assert found == {"id": "people.id", "contact": "people.email"}


def test_a_column_that_a_stale_catalog_lacks_is_still_traced():
    nodes = PEOPLE, model("a", "select * from $people"), model("m", "select phone from $a")
    assert origins(*nodes) == {"phone": "people.phone"}


def test_a_column_that_the_parent_does_not_make_is_unresolved():
    nodes = PEOPLE, model("a", "select id from $people"), model("m", "select id, email from $a")
    assert origins(*nodes) == {"id": "people.id", "email": "?"}


def test_a_models_own_catalog_names_the_columns_under_its_star():
    found = origins(UNKNOWN, model("m", "select * from $events"), catalog={"model.shop.m": {"kind": "text"}})
    assert found == {"kind": "events.kind"}


def test_only_what_comes_from_unreadable_sql_is_unresolved():
    nodes = PEOPLE, model("bad", "select from from ("), model("m", "select p.id, b.x from $people p, $bad b")
    good, lost = lineage(*nodes)
    assert (good.resolved, lost.resolved, lost.cause) == (True, False, "model.shop.bad")


def test_fields_are_followed_across_models():
    built = model("a", "select {'n': name, 'inner': {'e': email}} as s from $people")
    nodes = PEOPLE, built, model("b", "select s.inner as i, s from $a"), model("m", "select i.e, s.n from $b")
    assert origins(*nodes) == {"e": "people.email", "n": "people.name"}


def test_names_that_differ_only_in_case_lose_no_origin():
    nodes = PEOPLE, model("m", 'select name as "V", email as v from $people')
    found = origins(*nodes, adapter="postgres")
    assert "people.name" in found["V"]
    assert "people.email" in found["v"]


def test_a_chain_1000_models_deep():
    chain = [model(f"c{n + 1}", f"select * from $c{n}") for n in range(1000)]
    nodes = UNKNOWN, model("c0", "select * from $events"), *chain, model("m", "select kind from $c1000")
    assert origins(*nodes) == {"kind": "events.kind"}
