import csv
import io
import json

import pytest

from builders import column, exposure, model, not_null, project, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.inventory import with_copies
from dbt_weir.features.pii.report import format_pii, pii_csv, pii_json

PEOPLE = source(
    "people",
    {
        "id": column("int", subject="customer"),
        "email": column("text", pii="email"),
        "phone": column("text", pii="phone"),
    },
    meta={"erasure": "delete", "retention": "2 years", "owner": "crm"},
)


def models(*nodes, **settings):
    facts = Facts(project(PEOPLE, *nodes, **settings))
    return list(with_copies(map(facts.model, facts.project.nodes)))


def rows(*nodes, **settings):
    listed = json.loads(pii_json(models(*nodes, **settings)))["columns"]
    return {f"{row['node'].rpartition('.')[2]}.{row['column'].lower()}": row for row in listed}


@pytest.mark.parametrize(
    ("adapter", "expression", "form"),
    [
        ("duckdb", "lower(email)", "raw"),
        ("duckdb", "md5(lower(trim(email)))", "hashed"),
        ("duckdb", "left(sha256(email), 8)", "hashed"),
        ("duckdb", "case when email is null then null else hash(email, phone) end", "hashed"),
        ("trino", "to_hex(sha256(to_utf8(email)))", "hashed"),
        ("trino", "hmac_sha256(to_utf8(email), to_utf8('k'))", "hashed"),
        ("bigquery", "farm_fingerprint(email)", "hashed"),
        ("snowflake", "sha2(email, 256)", "hashed"),
        ("duckdb", "coalesce(md5(email), phone)", "raw"),
        ("duckdb", "md5(email) || email", "raw"),
        ("duckdb", "base64(encode(email))", "raw"),
        ("duckdb", "my_mask(email)", "raw"),
        ("duckdb", "'***-' || right(phone, 4)", "masked"),
        ("trino", "concat('****', substr(phone, -4))", "masked"),
        ("duckdb", "left(email, 1) || '***@' || split_part(email, '@', 2)", "masked"),
        ("duckdb", "regexp_replace(email, '^[^@]+', '***')", "masked"),
        ("duckdb", "regexp_replace(email, 'q', '*')", "raw"),
        ("duckdb", "'***' || right(phone, 9)", "raw"),
        ("duckdb", "'***' || right(phone, 4) || email", "raw"),
        ("duckdb", "left(email, 4)", "raw"),
    ],
)
def test_the_form_is_the_most_revealing_way_in_and_stays_below(adapter, expression, form):
    nodes = (
        model("a", f"with t as (select {expression} as x from $people) select x from t"),
        model("b", "select upper(x) as y from $a"),
    )
    found = rows(*nodes, adapter=adapter)
    assert (found["a.x"]["form"], found["b.y"]["form"]) == (form, form)


def test_a_union_of_hashed_and_raw_is_raw():
    nodes = (
        model("a", "select md5(email) as x from $people"),
        model("b", "select x from $a union select phone from $people"),
    )
    assert [rows(*nodes)["b.x"][field] for field in ("form", "classes")] == ["raw", ["email", "phone"]]


def test_an_exposure_is_reached_only_by_the_columns_that_it_reads():
    nodes = (
        model("stg", "select id, email as mail, phone from $people"),
        model("m", "select * from $stg"),
        exposure("mailer", "m") | {"meta": {"reads": {"m": ["mail"]}}},
        exposure("dump", "stg"),
    )
    reached = {name: [key.rpartition(".")[2] for key in row["exposures"]] for name, row in rows(*nodes).items()}
    assert (reached["people.email"], reached["people.phone"]) == (["dump", "mailer"], ["dump"])
    assert (reached["m.mail"], reached["m.phone"]) == (["mailer"], [])


def test_retention_passes_only_through_tables_that_are_rebuilt():
    found = rows(
        model("rebuilt", "select * from $people"),
        model("growing", "select * from $people", materialized="incremental"),
        model("below", "select * from $growing"),
    )
    assert [found[f"{name}.email"]["retention"] for name in ("rebuilt", "growing", "below")] == ["2 years", None, None]


def test_the_text_lists_stored_failures_too():
    listed = models(not_null("people", "id", store_failures=True))
    text = format_pii(listed[0].facts.project, listed)
    assert "not_null_people_id (stored failures)\n  owner: crm; retention: 2 years; erasure: delete; key: id" in text
    assert [row["column"] for row in json.loads(pii_json(listed))["stored_failures"]] == ["email", "phone"]


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =A1", "\t=A1", "a;=A1"])
def test_no_cell_is_a_formula(name):
    data = pii_csv(models(model("m", f'select email as "{name}" from $people', meta={"owner": name})))
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(data.decode("utf-8-sig")), delimiter=separator) for cell in row]
        assert any("A1" in cell or "1+1" in cell for cell in cells)
        assert not any(cell.strip().startswith(tuple("=+-@")) for cell in cells)


def test_the_sheet_has_a_row_for_each_column_and_each_gap():
    data = pii_csv(models(model("m", "select md5(email) as x from $people"), model("broken", "select (x from $people")))
    sheet = {row["relation"]: row for row in csv.DictReader(io.StringIO(data.decode("utf-8-sig")))}
    assert (sheet["m"]["form"], sheet["m"]["path"], sheet["m"]["erasure"]) == (
        "hashed",
        "raw.people.email -> m.x",
        "delete",
    )
    assert "does not parse" in sheet["broken"]["gap"]
