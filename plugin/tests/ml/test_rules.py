"""The rules of the check `ml`, on projects built from SQL."""

import re
from pathlib import Path

import pytest
import yaml

from builders import column, exposure, model, not_null, project, snapshot, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from ruled import findings, verdicts

CASES = yaml.safe_load(Path(__file__).with_name("leakage.yml").read_text())
POLICIES = {"id": "int", "broker": "int", "product": "text", "status": "text", "price": "int", "payload": "json"}
POLICIES |= {"starts_on": "date", "expires_on": "date", "cancelled_on": column("date", known_after_outcome=True)}
PAYMENTS = {"id": "int", "amount": "int", "paid_on": "date", "failed": "boolean"}
SOURCES = (
    source("policies", POLICIES),
    source("payments", {**PAYMENTS, "refunded": column("boolean", known_after_outcome="yes")}),
    source("untyped", {"gone": column(known_after_outcome=True)}),
)


def training_set(sql, features=("f",), name="t", **config):
    return model(name, sql, meta={"ml_label": "y", "ml_features": list(features)}, **config)


@pytest.mark.parametrize("materialized", ["table", "ephemeral"])
@pytest.mark.parametrize("title", CASES)
def test_leakage(title, materialized):
    case = dict(CASES[title])
    expected = [f"fail t.{name}" for name in case.pop("leaks", ())]
    expected += [f"unverified t.{name}" for name in case.pop("unverified", ())]
    expected += [f"warn t.{name}" for name in case.pop("doubted", ())]
    expected += ["warn t"] if case.pop("chosen_by_outcome", False) else []
    features = sorted(set(re.findall(r"\bf(?:_\w+)?\b", " ".join(case.values()))))
    marks = {name: {"marked": column(known_after_outcome=True)} for name in case if "as marked" in case[name]}
    last = training_set(case.pop("t"), features, columns=marks.get("t"))
    kinds = dict.fromkeys(case, materialized) | {"broken": "table"}
    earlier = [model(name, sql, columns=marks.get(name), materialized=kinds[name]) for name, sql in case.items()]
    assert verdicts("ml", *SOURCES, *earlier, last) == sorted(expected)


def test_a_leak_says_how_and_through_which_columns():
    paid = model("paid", "select id, sum(amount) as total from $payments where not refunded group by 1")
    sql = "select status = 'x' as y, total as f, cancelled_on as g from $policies left join $paid using (id)"
    found = findings("ml", *SOURCES, paid, training_set(sql, ["f", "g"]))
    assert [(each.rule, each.column, "rows" in each.message, each.via) for each in found] == [
        ("ml/leakage", "f", True, ("raw.payments.refunded", "paid", "t.f")),
        ("ml/leakage", "g", False, ("raw.policies.cancelled_on", "t.g")),
    ]


def test_a_possible_leak_names_its_column():
    sql = "select status = 'x' and price > 0 as y, status as f from $policies where cancelled_on is null"
    feature, examples = findings("ml/possible-leakage", *SOURCES, training_set(sql))
    assert (feature.column, "status" in feature.message) == ("f", True)
    assert (examples.column, examples.subject) == (None, "raw.policies.cancelled_on")


def test_a_marked_column_is_no_feature():
    marked = training_set("select 1 as y, 2 as f", columns={"f": column(known_after_outcome=True)})
    assert [(found.rule, found.column, found.via) for found in findings("ml", marked)] == [("ml/leakage", "f", ())]


FILTERED = "select id, amount from $payments {% if is_incremental() %} where not refunded {% endif %}"


@pytest.mark.parametrize(
    ("parent", "expected"),
    [
        (model("p", FILTERED, materialized="incremental"), ["fail t.f"]),
        (model("p", FILTERED.replace("refunded", "failed"), materialized="incremental"), []),
        (model("p", FILTERED, materialized="incremental", shows="full_refresh"), ["unverified t.f"]),
        (model("p", FILTERED, shows=None), ["unverified t.f"]),
        (model("p", "$payments", fields={"language": "python"}), ["unverified t.f"]),
        (snapshot("p", "select id, amount from $payments where refunded", unique_key="id"), ["fail t.f"]),
    ],
)
def test_each_kind_of_parent(parent, expected):
    sql = "select a.status = 'x' as y, b.amount as f from $policies a left join $p b on a.id = b.id"
    assert verdicts("ml", *SOURCES, parent, training_set(sql)) == expected


def test_weir_yml_can_declare_it_all():
    policy = """
declare:
  - {select: t, ml_label: y, ml_features: [f]}
  - {select: "source:raw.policies", columns: {price: {known_after_outcome: true}}}
"""
    assert verdicts("ml", *SOURCES, model("t", "select 1 as y, price as f from $policies"), policy=policy) == [
        "fail t.f"
    ]


def test_a_declared_column_must_exist():
    assert verdicts("ml", training_set("select 1 as Y, 2 as F")) == []
    assert verdicts("ml", training_set("select 1 as label, 2 as g")) == ["fail t.f", "fail t.y"]
    assert verdicts("ml", model("t", "select 1 as f", meta={"ml_features": "f"})) == ["undecided t"]
    assert verdicts("ml", model("t", "select 1 as f", meta={"ml_label": "Churn"})) == ["undecided t", "warn t.Churn"]


def test_a_project_that_declares_nothing_gets_no_findings():
    stranger = exposure("churn", "t") | {"type": "ml", "meta": {"ml_framework": "trees"}}
    assert "ml" not in run_audit(Facts(project(model("t"), stranger))).checks
    assert verdicts("ml", training_set("select 1 as y, 2 as f"), stranger) == ["warn t"]


def version(number, features, **fields):
    approval = {"approved_by": "model-risk", "approved_on": "2026-03-05"}
    data = {"training_data_version": "2026-03-01", "feature_set_version": number}
    return {"version": number, "features": features, **approval, **data, **fields}


OLD, NEW = version(1, {"g": "varchar"}), version(2, {"f": "INT4"})
SQL = "select true as y, 2 as f, 'a' as g"


def deployed(*parents, **meta):
    meta = {"ml_version": 2, "ml_rollback_version": "1", "ml_versions": [OLD, NEW], **meta}
    return exposure("churn", *parents) | {"type": "ml", "meta": meta}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (SQL, []),
        ("select true as y, 2 as f", ["fail t.g: rollback version 1"]),
        ("select true as y, 2 as f, 3 as g", ["fail t.g: version 1.* int"]),
        (SQL.replace("2", "cast(2 as bigint)"), ["fail t.f: version 2.*bigint.*INT4"]),
        (SQL.replace("'a'", "own_function(1)"), ["unverified t.g: version 1"]),
        (SQL.replace("'a'", "cast(y as text)").replace("true", "id > 1") + " from $policies", ["fail t.g: label"]),
    ],
)
def test_the_features_of_both_versions_are_kept(sql, expected):
    found = findings("ml", *SOURCES, training_set(sql), deployed("t"))
    assert [f"{each.status.value} t.{each.column}" for each in found] == [line.split(":")[0] for line in expected]
    assert all(re.search(line.partition(": ")[2], each.message) for each, line in zip(found, expected, strict=True))


@pytest.mark.parametrize(
    ("meta", "status", "words"),
    [
        ({"ml_rollback_version": None}, "warn", "ml_rollback_version"),
        ({"ml_versions": [OLD, {**NEW, "approved_by": ""}]}, "warn", "approved_by for version 2"),
        ({"ml_rollback_version": 0}, "fail", "`ml_rollback_version: 0`"),
        ({"ml_rollback_version": 2}, "fail", "deployed"),
        ({"ml_versions": [{**OLD, "training_set": "gone"}, NEW]}, "fail", "gone"),
        ({"ml_versions": [{**OLD, "feature_set_version": 2}, NEW]}, "fail", "`feature_set_version`"),
        ({"ml_versions": [{**OLD, "features": ["g"]}, NEW]}, "unverified", "`features`"),
        ({"ml_versions": [{**OLD, "approved_on": "03/04/2026"}, NEW]}, "unverified", "`approved_on`"),
        ({"ml_versions": [{**OLD, "trainingset": "t"}, NEW]}, "unverified", "`training_set`"),
        ({"ml_versions": [OLD, OLD, NEW]}, "unverified", "`version`"),
        ({"ml_versions": "1, 2"}, "unverified", "`ml_versions`"),
    ],
)
def test_the_exposure_is_whole_and_consistent(meta, status, words):
    [found] = findings("ml", training_set(SQL), deployed("t", **meta))
    assert (found.status.value, found.blocking) == (status, status != "warn")
    assert words in found.message


def test_a_first_version_has_no_rollback():
    assert verdicts("ml", training_set(SQL), deployed("t", ml_rollback_version="None", ml_versions=[NEW])) == []


def test_an_exposure_with_no_parent_is_still_judged():
    assert verdicts("ml", model("other"), deployed()) == ["warn other"]


def test_the_rollback_version_may_have_a_training_set_of_its_own():
    def checked(old_sql):
        versions = [{**OLD, "training_set": "old.v1"}, {**NEW, "training_set": "T"}]
        old = training_set(old_sql, [], "old", fields={"version": 1})
        return verdicts("ml", old, training_set("select 1 as y, 2 as f"), deployed("old", "t", ml_versions=versions))

    assert checked(SQL) == []
    assert checked("select true as y") == ["fail old.g"]


def unique(columns):
    test = not_null("contracts", "x")
    test["test_metadata"] = {"name": "weir_unique_grain", "kwargs": {"columns": columns}}
    return test


@pytest.mark.parametrize(
    ("key", "tests", "expected"),
    [
        ("number", [], ["fail t.f"]),
        ("number", [unique(["number"])], []),
        ("id", [unique(["number"])], []),
        ("id", [unique(["id", "version"])], ["warn t.f"]),
        ("id, version", [unique(["id", "version"])], []),
    ],
)
def test_a_unique_test_says_which_keys_pick_one_row(key, tests, expected):
    contracts = source("contracts", ["id", "number", "version", "status", "price"])
    sql = f"select status = 'x' as y, sum(price) as f from $contracts group by {key}, status"
    assert verdicts("ml", contracts, *tests, training_set(sql)) == expected


def test_a_primary_key_says_so_too():
    contracts = model("contracts", "select * from $policies", columns={"product": column(constraints=["primary_key"])})
    sql = "select status = 'x' as y, sum(price) as f from $contracts group by product, status"
    assert verdicts("ml", *SOURCES, contracts, training_set(sql)) == []


def test_a_leak_is_followed_through_a_source_that_a_model_builds():
    built = model(
        "built", "select status = 'x' as y, status as f_status, cancelled_on as f_late, price as f from $policies"
    )
    again = source("again", fields={"relation_name": '"db"."main"."built"'})
    last = training_set("select y, f, f_status, f_late from $again", ["f", "f_status", "f_late"])
    assert verdicts("ml/leakage", *SOURCES, built, again, last) == ["fail t.f_late", "fail t.f_status"]
