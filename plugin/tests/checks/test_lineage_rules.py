import pytest

from builders import column, macro, model, source
from dbt_weir.project.model import Code
from ruled import findings, verdicts

PEOPLE = source("people", {"id": "integer", "email": column("varchar", pii="email")})


def python(name="py", **config):
    return model(name, "$people", fields={"language": "python"}, **config)


def test_unreadable_sql_leaves_only_what_takes_its_columns_unverified():
    nodes = [
        PEOPLE,
        model("broken", "select id from $people (("),
        model("reader", "select id from $broken"),
        model("counter", "select count(*) as n from $broken"),
        model("other", "select id from $people"),
    ]
    assert verdicts("lineage", *nodes) == ["unverified broken", "unverified reader"]


def test_a_model_with_no_compiled_sql_is_unverified():
    [found] = findings("lineage", PEOPLE, model("m", "select id from $people", shows=None))
    assert (found.status.value, found.blocking) == ("unverified", True)
    assert "dbt compile" in found.help


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select id from $people", []),
        ("with t as (select 1 as id) select id from t", []),
        ("select id from elsewhere.people", ["fail m"]),
        ("select id from people", ["fail m"]),
        ("select id from 'people'", ["fail m"]),
        ("select 1 as id where exists (select 1 from db.raw.people)", ["fail m"]),
        ("select id from read_csv('people.csv')", ["warn m"]),
        ("select table_name from information_schema.tables", []),
    ],
)
def test_names_written_by_hand(sql, expected):
    assert verdicts("lineage/hardcoded-relation", PEOPLE, model("m", sql)) == expected


def test_a_branch_that_did_not_compile_is_unverified():
    revise = {"m": {"code": Code(None, "select 1 as id", "the table does not exist")}}
    assert verdicts("lineage", model("m", materialized="incremental"), revise=revise) == ["unverified m"]


def test_a_name_that_a_variable_supplies_only_warns():
    raw = "with people as (select * from {{ var('people') }}) select id from people"
    supplied = model("m", "select id from db.other.people", fields={"raw_code": raw})
    assert verdicts("lineage/hardcoded-relation", supplied) == ["warn m"]


@pytest.mark.parametrize(("table", "fix"), [("db.raw.people", "source('raw', 'people')"), ("main.stg", "ref('stg')")])
def test_tags_follow_a_name_written_by_hand(table, fix):
    nodes = PEOPLE, model("m", f"select email as e from {table}", folder="marts"), model("stg", "select * from $people")
    assert verdicts("pii/untagged", *nodes) == ["fail m.e"]
    assert fix in findings("lineage/hardcoded-relation", *nodes)[0].help


def test_names_written_by_hand_may_form_a_circle():
    nodes = model("a", "select id from main.b"), model("b", "select id from main.a")
    assert verdicts("lineage/hardcoded-relation", *nodes) == ["fail a", "fail b"]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [(None, ["warn m"]), ("lineage: {min_coverage: 0.5}", []), ("lineage: {min_coverage: 0.51}", ["fail m"])],
)
def test_the_threshold(policy, expected):
    half = model("m", "select a.id, whose from $a a, $b b")
    assert verdicts("lineage/coverage", source("a"), source("b"), half, policy=policy) == expected


def test_a_python_model_is_one_gap_that_personal_data_may_cross():
    nodes = PEOPLE, python(), model("m", "select handle from $py", folder="marts")
    catalog = {"model.shop.py": {"handle": "varchar"}}
    assert verdicts("lineage", *nodes, catalog=catalog) == ["warn py"]
    assert verdicts("pii/untagged", *nodes, catalog=catalog) == ["unverified m"]


@pytest.mark.parametrize(("meta", "expected"), [({"pii": True}, ["fail m.handle"]), ({"declassify": "a serial"}, [])])
def test_a_python_models_column_can_say_what_it_holds(meta, expected):
    nodes = PEOPLE, python(columns={"handle": column(**meta)}), model("m", "select handle from $py", folder="marts")
    assert verdicts("pii/untagged", *nodes, catalog={"model.shop.py": {"handle": "varchar"}}) == expected


@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        ("create or replace temp table scratch as select 1 as id", "warn m"),
        ("create table other as from scratch", "fail m"),
    ],
)
def test_a_table_that_the_models_own_hook_makes_cannot_be_a_ref(hook, expected):
    reader = model("m", "select id from scratch", **{"pre-hook": [{"sql": hook}]})
    assert verdicts("lineage/hardcoded-relation", reader) == [expected]


def test_the_fix_for_a_pivot_is_to_list_its_values():
    pivot = model("m", "select * from (pivot $s on kind using sum(n))")
    (found,) = findings("lineage/coverage", source("s", {"kind": "varchar", "n": "integer"}), pivot)
    assert "pivot" in found.help


LOOKUP = "{{ return(adapter.get_relation('db', 'main', 'stg')) }}"
DEPEND = "add `-- depends_on: {{ ref('stg') }}` to this model; "


@pytest.mark.parametrize(
    ("supplied", "body", "fix"),
    [
        ("outer()", LOOKUP, DEPEND + "its macro inner calls adapter.get_relation, which dbt does not track"),
        (
            "api.Relation.create('db', 'main', 'stg')",
            "",
            DEPEND + "it calls api.Relation.create, which dbt does not track",
        ),
        (
            "outer()",
            "(select id from {{ target.schema }}.stg)",
            "its macro inner spells the name; there, use ref('stg')",
        ),
        ("outer()", "{# adapter.get_relation() #}{{ var('t') }}", DEPEND + "a macro or a variable supplies the name"),
        ("var('t')", LOOKUP, DEPEND + "a macro or a variable supplies the name"),
    ],
)
def test_the_fix_for_a_name_that_jinja_supplies(supplied, body, fix):
    reader = model("m", "select id from db.main.stg", fields={"raw_code": f"select id from {{{{ {supplied} }}}}"})
    nodes = reader, model("stg"), macro("outer", "{{ inner() }}"), macro("inner", body)
    [found] = findings("lineage/hardcoded-relation", *nodes)
    assert (found.status.value, found.help) == ("warn", fix)
    assert found.message == "reads db.main.stg, a dependency that dbt does not know of"


def test_a_lookup_of_a_table_that_dbt_knows_as_a_parent_is_not_reported():
    raw = "-- depends_on: {{ ref('stg') }}\nselect id from {{ find() }}"
    reader = model("m", "-- depends_on: $stg\nselect id from db.main.stg", fields={"raw_code": raw})
    assert verdicts("lineage", reader, model("stg"), macro("find", LOOKUP)) == []
