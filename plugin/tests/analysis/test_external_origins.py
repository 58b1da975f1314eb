"""Tables, files and functions outside the project are origins, and nothing is assumed of what they hold."""

import json

import pytest

from builders import column, manifest, model, project, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import subject_data
from dbt_weir.features.lineage.report import format_lineage, lineage_json
from dbt_weir.project.load import project_from
from dbt_weir.reports.masking import shown_columns
from ruled import verdicts

PEOPLE = source("people", {"id": column("int", subject="customer"), "email": column("text", pii="email")})
LABELLED = model("a", "select p.id, x.label from $people p join elsewhere.labels x on x.id = p.id")


def origins(*nodes, **options):
    """The origins of each column of the model m, or `?` where it is unresolved."""
    return {
        each.name.lower(): " ".join(
            f"{origin.node.removeprefix('source.shop.raw.')}.{origin.column}".lower()
            for origin in (*each.origins, *each.external_origins)
        )
        if each.resolved
        else "?"
        for each in Facts(project(*nodes, **options)).model("model.shop.m").lineage
    }


@pytest.mark.parametrize(
    ("adapter", "sql", "expected"),
    [
        ("duckdb", "select upper(label) as v from elsewhere.labels", "elsewhere.labels.label"),
        ("duckdb", "select x.info.city as v from read_parquet('in/*.parquet') x", "in/*.parquet.info.city"),
        ("duckdb", "select label as v from 'https://me:secret@host/a.csv?token=secret'", "host/a.csv.label"),
        ("duckdb", "select id as v from $people union all select n from 'a.csv'", "people.id a.csv.n"),
        ("duckdb", "select lower(label) as label, md5(label) as v from labels", "labels.label"),
        ("duckdb", "select lead(id) over (order by x.at) as v from $people, labels x", "people.id"),
        ("duckdb", "select label as v from m", "m.label"),
        ("postgres", "select f.label as v from $people p, labels_of(p.id) f", "people.id labels_of().label"),
        ("postgres", "select v from labels_of(1) as f (v)", "labels_of().*"),
        ("postgres", "select util.label_of(id) as v from $people", "people.id util.label_of().*"),
        ("postgres", "select pg_catalog.abs(id) as v from $people", "people.id"),
        ("postgres", "select ml.score(id) as v from $people", "people.id ml.score().*"),
        ("duckdb", "select util.label_of(id) as v from $people", "people.id util.label_of().*"),
        ("duckdb", "select email.my_mask() as v from $people", "people.email"),
        ("duckdb", "select unlisted.lower() as v from $people", "people.unlisted"),
        ("postgres", "select v from $people, lower(email) v", "people.email"),
        ("postgres", "select v from $people, lateral util.labels_of(id)", "people.id labels_of().v"),
        ("postgres", "select r.v from $people, json_populate_record(null::t, email) r", "people.email"),
        ("trino", "select v from table(sequence(start => 1, stop => 3)) t (v)", ""),
        ("bigquery", "select `p.util.label_of`(id) as v from $people", "people.id p.util.label_of().*"),
        ("bigquery", "select hll_count.extract(id) as v from $people", "people.id"),
        ("snowflake", "select label as v from table(labels_of(1))", "labels_of().label"),
        ("duckdb", "select label as v from one, two", "?"),
        ("duckdb", "select one.a || label as v from one, two", "?"),
        ("duckdb", "select label || one.a as v from one, two", "?"),
        ("duckdb", "select v from query('select email as v from $people')", "?"),
        ("bigquery", "select v from ml.predict(model d.churn, table $people)", "?"),
    ],
)
def test_lineage_goes_on_below_an_external_origin(adapter, sql, expected):
    assert origins(PEOPLE, model("m", sql), adapter=adapter)["v"] == expected
    below = model("a", sql), model("b", "select * from $a"), model("m", "select v from $b")
    if not sql.endswith("from m"):
        assert origins(PEOPLE, *below, adapter=adapter) == {"v": expected}


def test_a_table_that_a_hook_makes_is_not_an_origin():
    hook = {"pre-hook": [{"sql": "create temp table scratch as select email from raw.people"}]}
    assert origins(model("m", "select email from scratch", **hook)) == {"email": "?"}


def test_a_star_needs_a_catalog_but_a_name_below_it_does_not():
    star = "select * from elsewhere.labels"
    assert origins(model("m", star)) == {"*": "?"}
    named = {"label": "elsewhere.labels.label"}
    assert origins(model("m", star), catalog={"model.shop.m": {"label": "text"}}) == named
    assert origins(model("a", star), model("m", "select label from $a")) == named


def test_it_is_reported_once_where_it_is_read():
    nodes = PEOPLE, LABELLED, model("m", "select * from $a")
    assert verdicts("lineage", *nodes, policy="lineage: {min_coverage: 1}") == ["fail a"]
    assert verdicts("lineage", model("m", "select label from labels_of(1)")) == ["warn m"]


def test_the_reports_name_it():
    facts = Facts(project(PEOPLE, LABELLED))
    models = [facts.model("model.shop.a")]
    label = json.loads(lineage_json(models))["columns"][1]
    assert (label["origins"], label["external_origins"]) == ([], [{"name": "elsewhere.labels", "column": "label"}])
    assert "elsewhere.labels.label" in format_lineage(facts.project, models)


@pytest.mark.parametrize(
    ("sql", "columns", "expected"),
    [
        ("select label from $a", None, ["unverified m"]),
        ("select md5(label) as h from $a", None, ["unverified m"]),
        ("select id, count(label) as n from $a where label > '' group by id", None, []),
        ("select label from $a", {"label": column(declassify="a product's name")}, []),
        ("select label from $a", {"label": column(pii="name")}, []),
        ("select label from $star", None, ["unverified m"]),
        ("select * from $star", None, ["unverified m"]),
        ("select * from m", None, ["unverified m"]),
        ("select * from labels_of(1)", None, ["unverified m"]),
        ("select * from account_usage.users", None, ["unverified m"]),
        ("select count(x.label) as n from elsewhere.labels x", None, []),
        ("select util.label_of(1) as label", None, ["unverified m"]),
        ("select x.label || p.email as both from $people p, labels x", None, ["fail m.both", "unverified m"]),
    ],
)
def test_what_it_holds_is_never_passed(sql, columns, expected):
    nodes = PEOPLE, LABELLED, model("star", "select * from labels"), model("m", sql, columns=columns, folder="marts")
    assert verdicts("pii/untagged", *nodes) == expected


@pytest.mark.parametrize(("body", "doubted"), [("n + 1", False), ("(select email from people where id = n)", True)])
def test_a_function_that_the_project_defines_is_judged_by_its_body(body, doubted):
    document = manifest(PEOPLE, model("m", 'select "db"."util"."f"(id) as v from $people'), adapter="postgres")
    function = {"name": "f", "package_name": "shop", "resource_type": "function", "raw_code": body}
    document["functions"] = {"function.shop.f": function}
    facts = Facts(project_from(document))
    assert bool(facts.model("model.shop.m").risky_gap) == doubted
    assert bool(subject_data(facts, "model.shop.m").gap) == doubted


@pytest.mark.parametrize("email", [column("text", pii="email"), "text"])
def test_erasure_and_masking_do_not_take_it_for_clean(email):
    people = source("people", {"id": column("int", subject="customer"), "email": email})
    first = model("a", "select label, cast(born as date) as day from elsewhere.labels")
    facts = Facts(project(people, first, model("m", "select * from $a", event_time="day")))
    assert subject_data(facts, "model.shop.m").gap
    assert shown_columns(facts, "model.shop.m") == set()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("return session.create_dataframe(dbt.ref('codes').to_pandas())", []),
        ("return session.table('raw.people')", ["unverified m"]),
        ("return pandas.read_csv(path)", ["unverified m"]),
    ],
)
def test_a_python_model_that_reads_past_dbt_may_hold_personal_data(code, expected):
    python = model("m", "$codes", folder="marts", fields={"language": "python", "raw_code": code})
    assert verdicts("pii/untagged", PEOPLE, source("codes", {"code": "text"}), python) == expected


def test_a_variable_that_a_hook_fills_may_hold_personal_data():
    hook = {"pre-hook": [{"sql": "set variable who = (select max(email) from raw.people)"}]}
    reader = model("m", "select getvariable('who') as who", folder="marts", **hook)
    assert verdicts("pii/untagged", PEOPLE, reader) == ["unverified m"]


@pytest.mark.parametrize(
    ("hook", "unresolved"),
    [
        ("update {{ this }} t set note = p.email from raw.people p where p.id = t.id", ["note"]),
        ("UPDATE {{ this }} SET note = cast(id as text)", ["note"]),
        ("insert into {{ this }} select id, email from raw.people", ["id", "note"]),
        ("alter table {{ this }} add who text; update {{ this }} set who = (select email from raw.people)", ["*"]),
        ("update main.m set note = (select max(email) from raw.people)", ["note"]),
        ("update {{ this.schema }}.{{ this.name }} set note = p.email from raw.people p", ["note"]),
        ("update {{- this -}} set (note, id) = (select email, id from {{ ref('x') }})", ["id", "note"]),
        ("update {{ this }} set note = 'a;b' || (select max(note) from raw.people)", ["note"]),
        ("update {{ this }} set note = util.email_of(7)", ["note"]),
        ("update {{ this }} set note = {{ describe('id') }}", ["note"]),
        ("copy {{ this }} from 'people.csv'", ["id", "note"]),
        ("create or replace table {{ this }} as select * from raw.people", ["id", "note"]),
        ("merge into {{ this }} t using p on p.id = t.id when matched then update set note = p.email", ["note"]),
        ("merge into {{ this }} t using p on p.id = t.id when not matched then insert by name", ["id", "note"]),
        ("insert into {{ this }} {{ more_rows() }} on what", ["id", "note"]),
        ("merge into {{ this }} t using gone g on g.id = t.id when matched then delete", []),
        ("update other.m set note = (select max(email) from raw.people)", []),
        ("update {{ this }} set note = 'no id' where id in (select id from raw.people)", []),
        ("update {{ this }} set note = {{ dbt.current_timestamp() }} || extract(year from current_date)", []),
        ("insert into {{ this }} select -1, 'not from a source' where not exists (select 1 from {{ this }})", []),
        ("-- update {{ this }} set note = email from raw.people\nanalyze {{ this }}", []),
        ("update {{ this }} set note = trim(note) where id > 0", []),
        ("insert into {{ this }} (id, note) values (-1, 'unknown')", []),
        ("insert into audit.log select count(*) from {{ this }}", []),
    ],
)
def test_a_post_hook_that_fills_a_column_may_put_personal_data_there(hook, unresolved):
    nodes = PEOPLE, model("m", "select id, '' as note from $people", folder="marts", **{"post-hook": [{"sql": hook}]})
    assert [name for name, found in origins(*nodes).items() if found == "?"] == unresolved
    assert verdicts("pii/untagged", *nodes) == (["unverified m"] if unresolved else [])


@pytest.mark.parametrize(("materialized", "expected"), [("incremental", ["unverified m"]), ("table", [])])
def test_a_pre_hook_fills_a_table_that_the_run_keeps(materialized, expected):
    config = {"materialized": materialized, "pre-hook": [{"sql": "insert into {{ this }} select email from people"}]}
    assert verdicts("pii/untagged", PEOPLE, model("m", "select '' as note", folder="marts", **config)) == expected


def test_a_query_that_trino_passes_to_another_database_may_read_anything():
    reader = model("m", "select v from table(crm.system.query(query => 'select 1'))", folder="marts")
    assert verdicts("pii/untagged", PEOPLE, reader, adapter="trino") == ["unverified m"]


def test_dual_is_not_a_table_named_by_hand():
    assert verdicts("lineage", model("m", "select current_date as today from dual"), adapter="snowflake") == []
