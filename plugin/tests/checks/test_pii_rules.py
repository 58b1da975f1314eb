import pytest

from builders import column, exposure, model, seed, snapshot, source
from ruled import verdicts

PEOPLE = source("people", {"id": "integer", "email": column("varchar", pii="email")})


@pytest.mark.parametrize(
    "name", ["email", "billing_email_address", "FirstName", "phone_number", "date_of_birth", "ip_address", "iban"]
)
def test_a_name_that_looks_personal(name):
    assert verdicts("pii/suspected", source("s", {name: "varchar"})) == [f"warn s.{name}"]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("has_email", "varchar"),
        ("email_count", "integer"),
        ("email_sent_at", "timestamp"),
        ("last_email", "timestamp"),
        ("phone", "boolean"),
        ("product_name", "varchar"),
        ("membership", "varchar"),
        ("repository_full_name", "varchar"),
    ],
)
def test_a_name_that_does_not(name, kind):
    assert verdicts("pii/suspected", source("s", {name: kind})) == []


def test_the_policy_adds_names():
    assert verdicts("pii/suspected", source("s", {"home_bsn": "text"}), policy="pii: {names: [bsn]}") == [
        "warn s.home_bsn"
    ]


@pytest.mark.parametrize(
    ("meta", "expected"), [({}, ["warn s.email"]), ({"pii": False}, []), ({"declassify": "a shared inbox"}, [])]
)
def test_it_is_asked_once_at_the_origin(meta, expected):
    nodes = [
        source("s", {"email": column("varchar", **meta)}),
        model("stg", "select lower(email) as contact from $s"),
        model("m", "select contact as email from $stg"),
    ]
    assert verdicts("pii/suspected", *nodes) == expected


def test_a_model_that_first_names_it_is_its_origin():
    nodes = [
        source("s", {"body": "json"}),
        model("stg", "select body ->> 'e' as email, cast(null as text) as phone from $s"),
        model("m", "select * from $stg"),
    ]
    assert verdicts("pii/suspected", *nodes) == ["warn stg.email"]


@pytest.mark.parametrize(("meta", "expected"), [({}, ["warn loaded.email"]), ({"pii": True}, ["fail m.email"])])
def test_a_seed_and_the_source_over_it_are_one_table(meta, expected):
    nodes = [
        seed("file", {"email": column("varchar", **meta)}, fields={"schema": "raw", "alias": "loaded"}),
        source("loaded", {"email": "varchar"}),
        model("m", "select email from $loaded", folder="marts"),
    ]
    assert verdicts("pii", *nodes) == expected


def test_a_tagged_column_that_the_catalog_lacks_is_not_assumed_away():
    nodes = source("s", {"id": "integer", "email": column(pii=True)}), model("m", "select * from $s", folder="marts")
    assert verdicts("pii/untagged", *nodes) == ["unverified m"]


@pytest.mark.parametrize(
    ("block", "expected"),
    [("where id > 9", []), ("union all select email from $people", ["unverified m"])],
)
def test_a_branch_that_is_not_shown_could_leak_unless_it_only_filters(block, expected):
    sql = "select id from $people {% if is_incremental() %} " + block + " {% endif %}"
    hidden = model("m", sql, folder="marts", materialized="incremental", shows="full_refresh")
    assert verdicts("pii/untagged", PEOPLE, hidden) == expected


@pytest.mark.parametrize(
    ("adapter", "table"),
    [
        ("duckdb", "query_table('raw.people')"),
        ("duckdb", "query('select email from raw.people')"),
        ("snowflake", "identifier('raw.people')"),
        ("snowflake", "table('raw.people')"),
        ("databricks", "identifier('raw.people')"),
    ],
)
def test_a_table_that_is_named_in_a_string_may_be_a_tagged_one(adapter, table):
    nodes = PEOPLE, model("m", f"select * from {table}", folder="marts")
    assert verdicts("pii/untagged", *nodes, adapter=adapter) == ["unverified m"]
    assert verdicts("lineage/hardcoded-relation", *nodes, adapter=adapter) == ["warn m"]


def test_a_parent_that_is_named_in_a_string_is_not_a_hardcoded_relation():
    assert verdicts("lineage/hardcoded-relation", PEOPLE, model("m", "select * from query_table(' $people')")) == []


def test_a_snapshot_that_feeds_an_exposure_is_published():
    nodes = PEOPLE, snapshot("kept", "select * from $people", unique_key="id"), exposure("board", "kept")
    assert verdicts("pii/untagged", *nodes) == ["fail kept.email"]
