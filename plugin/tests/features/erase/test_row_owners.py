import pytest

from builders import column, model, not_null, project, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.features.erase.column_owners import people_in, roles_in
from dbt_weir.features.erase.id_spelling import Change, normalised_keys
from dbt_weir.features.erase.row_owners import Role

KEY, EMAIL = column("text", subject="customer"), column("text", pii="email")
OWN, PRIMARY = column("text", subject="customer", owns_row=True), {**KEY, "constraints": [{"type": "primary_key"}]}
PEOPLE = "source.shop.raw.people"


def people(**changes):
    meta = changes.pop("meta", {})
    return source("people", {"id": KEY, "boss": KEY, "email": EMAIL, "home": "int", **changes}, meta=meta)


def generic(name, on, column_name, to=None, **arguments):
    test = not_null(on, column_name)
    test |= {"test_metadata": {"name": name, "kwargs": arguments}, "_sql": f"${to} ${on}" if to else f"${on}"}
    return test | {"unique_id": test["unique_id"] + name}


def roles(node_id, *nodes):
    found = roles_in(Facts(project(*nodes)), node_id)
    return {role.value: sorted(key for key in found if found[key] is role) for role in set(found.values())}


STAGED = model("stg", "select id as k, boss as b from $people")


@pytest.mark.parametrize(
    "nodes",
    [
        [people(id=OWN)],
        [people(boss=column("text", subject="customer", owns_row=False))],
        [people(id=PRIMARY), generic("unique", "people", "boss")],
        [people(meta={"grain": ["ID", "home"]})],
        [people(), generic("unique", "people", "id")],
        [people(), generic("unique_combination_of_columns", "people", None, combination_of_columns=["id", "home"])],
        [people(), generic("relationships", "people", "boss", field="id")],
        [people(), STAGED, generic("unique", "stg", "k")],
        [people(), STAGED, generic("relationships", "stg", "b", field="k")],
        [people(boss=column("text", subject="employee")), generic("unique", "people", "id")],
    ],
)
def test_each_way_to_say_whose_row_it_is(nodes):
    assert roles(PEOPLE, *nodes) == {"owner": ["id"], "reference": ["boss"]}


@pytest.mark.parametrize(
    "nodes",
    [
        [people()],
        [people(boss=column("text", subject="employee"))],
        [people(meta={"grain": ["home"]})],
        [people(), generic("unique", "people", "id"), generic("unique", "people", "boss")],
        [people(), model("stg", "select boss, count(*) n from $people group by 1"), generic("unique", "stg", "boss")],
        [people(), model("stg", "select distinct boss from $people"), generic("unique", "stg", "boss")],
    ],
)
def test_what_does_not_say_leaves_it_undecided(nodes):
    assert roles(PEOPLE, *nodes) == {"undecided": ["boss", "id"]}


def test_a_grain_of_two_keys_makes_the_row_each_ones():
    assert roles(PEOPLE, people(meta={"grain": ["id", "boss"]})) == {"owner": ["boss", "id"]}


BOTH = "from $people p left join $people b on b.id = p.boss"


@pytest.mark.parametrize(
    ("sql", "config", "expected"),
    [
        ("select id as k, boss as b from $people", {}, {"owner": ["k"], "reference": ["b"]}),
        ("select id, boss from $people", {"meta": {"grain": ["id", "boss"]}}, {"owner": ["id"], "reference": ["boss"]}),
        ("select home, boss from $people", {}, {"reference": ["boss"]}),
        ("select boss, count(*) n from $people group by 1", {"meta": {"grain": ["boss"]}}, {"owner": ["boss"]}),
        (f"select p.id, b.id as b, b.email {BOTH}", {}, {"owner": ["id"], "reference": ["b"]}),
        (f"select p.email, b.id as b {BOTH}", {}, {"reference": ["b"]}),
        (f"select b.id, b.email, count(*) n {BOTH} group by all", {}, {"owner": ["id"]}),
        ("select a.id, b.id as b from $people a join $people b using (home)", {}, {"undecided": ["b", "id"]}),
        ("select a.id, b.id as b from $people a join $people b on a.id = b.id", {}, {"owner": ["b", "id"]}),
        (
            "select a.id, b.id as b from $people a join $people b using (home)",
            {"materialized": "incremental", "unique_key": "id"},
            {"owner": ["id"], "reference": ["b"]},
        ),
    ],
)
def test_lineage_carries_the_roles_down(sql, config, expected):
    assert roles("model.shop.it", people(id=OWN), model("it", sql, **config)) == expected


def test_a_personal_column_is_the_owners_unless_its_name_or_its_meta_says_otherwise():
    table = people(id=OWN, boss_phone=EMAIL, contact=column("text", pii="email", pii_of="boss"))
    facts = Facts(project(table))
    about = {name: set().union(*each) for name, each in people_in(facts, PEOPLE, "customer").items()}
    assert (about["email"], about["boss_phone"], about["contact"]) == ({"id"}, {"boss"}, {"boss"})
    assert roles_in(facts, PEOPLE)["boss"] is Role.REFERENCE


@pytest.mark.parametrize(
    ("value", "changes"),
    [
        ("trim(id)", set()),
        ("upper(trim(id))", {Change.CASE}),
        ("case when upper(id) like 'C%' then id end", set()),
        ("coalesce(lower(id), id)", set()),
        ("cast(id as integer)::text", {Change.ZEROS}),
        ("lpad(id, 8, '0')", {Change.ZEROS}),
    ],
)
def test_a_key_is_normalised_only_where_no_spelling_survives(value, changes):
    staged = model("stg", f"select {value} as k from $people", columns={"k": KEY})
    facts = Facts(project(people(), staged, model("it", "select * from $stg")))
    assert {change for change in Change if normalised_keys(facts, "model.shop.it", change)} == changes
