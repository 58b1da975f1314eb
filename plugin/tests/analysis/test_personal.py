"""Where personal data goes: each case is a chain of models, and the personal columns of the last."""

import pytest

from builders import column, model, project, snapshot, source
from dbt_weir.analysis.facts import Facts

EMAIL = column("text", pii="email")
SOURCES = (
    source("people", {"id": "int", "city": "text", "email": EMAIL}),
    source(
        "docs",
        {
            "contact": "struct(email text, city text)",
            "contact.email": column(pii="email"),
            "visits": "struct(ip text, page text)[]",
            "visits.ip": column(pii="ip"),
            "body": "json",
            "body.user.email": column(pii="email"),
            "blob": column("json", pii=True),
            "label": "text",
        },
    ),
    source("events", {"email": column(pii="email")}),
    source("plain"),
)


def last(*steps, columns=None, adapter="duckdb", sources=SOURCES, **options):
    """In each step, `$_` is the step before. `columns` describes the first."""
    models = [
        model(f"m{n}", sql.replace("$_", f"$m{n - 1}"), columns=None if n else columns) for n, sql in enumerate(steps)
    ]
    return Facts(project(*sources, *models, adapter=adapter, **options)).model(f"model.shop.m{len(steps) - 1}")


def personal(found):
    return " ".join(item.column for item in found.personal)


BUILT = "select {'mail': email, 'city': city} as s from $people"
FLOWS = {
    "a rename": (["select email as a from $people", "select a as b, 1 as c from $_"], "b"),
    "a hash": (["select md5(email) as h, hash(p) as r from $people p"], "h r"),
    "a count": (["select count(email) as a, count(distinct email) as b, max(email) as c from $people"], "c"),
    "what is made from a count": (["select count(email) as n from $people", "select n + 1 as k from $_"], ""),
    "a NULL test": (["select email is null as a, email like '%x' as b from $people"], "b"),
    "a condition": (["select case when email = 'a' then city end as c from $people"], "c"),
    "a filter, a join and an order": (
        ["select p.id, rank() over (order by email) as r from $people p join $people using (email) where email > ''"],
        "",
    ),
    "a union by position": (["select city, id from $people union all select email, id from $people"], "city"),
    "the right of an EXCEPT": (["select city from $people except select email from $people"], ""),
    "a built struct": ([BUILT, "select * from $_"], "s.mail"),
    "its fields in a later model": ([BUILT, "select s as t from $_", "select t.mail, t.city from $_"], "mail"),
    "its star": ([BUILT, "select s.* from $_"], "mail"),
    "its text": ([BUILT, "select to_json(s) as j from $_", "select j ->> 'city' as c from $_"], "c"),
    "a cast that renames its fields": (
        [BUILT, "select s::struct(a text, b text) as s from $_", "select s.a from $_"],
        "a",
    ),
    "a tagged field": (["select contact.email, contact.city, contact as c from $docs"], "email c.email"),
    "a struct inside a struct": (["select {'c': contact} as s from $docs", "select s.c from $_"], "c.email"),
    "either of two structs": (["select coalesce(contact, null) as c from $docs", "select c.* from $_"], "email"),
    "an array of structs": (["select unnest(visits) as v from $docs", "select v.ip, v.page from $_"], "ip"),
    "an element": (["select visits[1].ip as a, visits[1].page as b from $docs"], "a"),
    "a built array of structs": (
        [
            "select list({'mail': email, 'city': city}) as l from $people",
            "select u.mail, u.city from $_, unnest(l) t (u)",
        ],
        "mail",
    ),
    "a lambda over an array": (["select list_transform(visits, lambda v: v.ip) as a from $docs"], "a"),
    "a JSON path": (["select body ->> '$.user.email' as a, body ->> '$.user.plan' as b from $docs"], "a"),
    "a JSON path in two steps": (["select body -> 'user' as u from $docs", "select u ->> 'email' as e from $_"], "e"),
    "a JSON path inside a call": (["select lower(body -> 'user' ->> 'email') as a from $docs"], "a"),
    "a JSON key that the data gives": (["select body[label]['email'] as a from $docs"], "a"),
    "any path of a tagged document": (["select blob ->> 'plan' as a from $docs"], "a"),
    "a whole row": (["select p as r from $people p", "select r.email, r.city from $_"], "email"),
    "an unpivot": (["unpivot $people on city, email into name k value v"], "v"),
    "a chained call": (["select concat(city, email).lower() as a from $people"], "a"),
    "stars with no catalog": (["select * from $events", "select * from $_", "select email as a, b from $_"], "a"),
    "an excluded column": (["select * exclude (email) from $people", "select * from $_"], ""),
}


@pytest.mark.parametrize("name", FLOWS)
def test_flow(name):
    steps, expected = FLOWS[name]
    found = last(*steps)
    assert personal(found) == expected
    assert found.risky_gap is None


@pytest.mark.parametrize(
    ("adapter", "sql", "expected"),
    [
        ("bigquery", "select v.ip, v.page from $docs, unnest(visits) v", "ip"),
        ("bigquery", "select to_json_string(p) as j from $people p", "j"),
        ("bigquery", "select array(select as struct city, email from $people) as a", "a.email"),
        ("snowflake", "select body:user.email::text as a, body:user.plan as b from $docs", "A"),
        ("snowflake", "select f.value:email as a from $docs, lateral flatten(body) f", "A"),
        ("snowflake", "select object_construct(*) as o from $people", "O"),
        ("databricks", "select from_json(body, 'a string').a as a from $docs", "a"),
    ],
)
def test_flow_in_other_dialects(adapter, sql, expected):
    assert personal(last(sql, adapter=adapter)) == expected


def test_the_class_and_the_route_travel_with_it():
    (found,) = last("select email as a from $people", "select md5(a) as b from $_").personal
    assert (found.pii_class, found.declared, found.via) == ("email", False, ("raw.people.email", "m0.a", "m1.b"))


@pytest.mark.parametrize(
    ("said", "expected"), [({"declassify": "only the domain"}, "e"), ({"pii": False}, "d e"), ({}, "d e")]
)
def test_only_declassify_stops_it(said, expected):
    first = "select split_part(email, '@', 2) as d, email as e from $people"
    assert personal(last(first, "select * from $_", columns={"d": column(**said)})) == expected


def test_one_field_can_be_declassified():
    first = "select {'a': email, 'b': email} as s from $people"
    assert personal(last(first, "select s.* from $_", columns={"s.a": column(declassify="masked")})) == "b"


def test_declassifying_one_field_leaves_the_rest_of_a_tagged_column():
    columns = {"blob.plan": column(declassify="a product's name")}
    assert "b" in personal(last("select blob from $docs", "select blob ->> 'x' as b from $_", columns=columns))


def test_a_tag_on_a_model_starts_a_flow():
    found = last("select city from $people", "select city as c from $_", columns={"city": column(pii="address")})
    assert [(item.column, item.pii_class) for item in found.personal] == [("c", "address")]


def test_a_snapshots_id_is_a_hash_of_its_key():
    history = snapshot("h", "select email, city from $people", unique_key="email", strategy="check", check_cols="all")
    assert personal(last("select * from $h", sources=(*SOURCES, history))) == "email dbt_scd_id"


@pytest.mark.parametrize(
    "steps",
    [
        ["select from from ( $people", "select a from $_"],
        ["select a from other.things"],
        ["select * similar to 'e.*' from $people", "select a from $_"],
        ["select 1 as a, 2 as b union all select * from $events", "select a from $_"],
        ["select to_json(e) as a from $events e"],
    ],
)
def test_a_gap_that_personal_data_could_pass_through_is_never_a_pass(steps):
    assert last(*steps).risky_gap


def test_a_gap_with_no_personal_data_behind_it_is_harmless():
    found = last("select * from $plain")
    assert found.gaps
    assert found.risky_gap is None


def test_a_tag_answers_a_gap():
    assert last("select to_json(e) as a from $events e", columns={"a": column(pii=True)}).risky_gap is None


@pytest.mark.parametrize(
    "sql",
    [
        "select * from $people",
        "select * from $people union all select * from $people",
        "select * from $people union all by name select 1 as id",
        "select to_json(p) as j from $people p",
        "select columns('.*') from $people",
    ],
)
def test_a_tagged_column_that_a_stale_catalog_lacks_is_never_a_pass(sql):
    found = last(sql, catalog={"source.shop.raw.people": {"id": "int"}})
    assert found.risky_gap or found.personal
