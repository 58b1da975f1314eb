"""weir diff, weir impact and weir audit --base, as a user runs them."""

import json
import shutil
from pathlib import Path

import pytest

from builders import column, model, not_null, source
from dbt_weir.cli.main import run
from diffed import ORDERS, dashboard, generic, mart, state
from ruled import verdicts

PEOPLE = source("people", {"id": "int", "email": column("text", pii="email")})
SHARED = Path(__file__).parents[5] / "shared" / "manifests"


@pytest.fixture
def weir(tmp_path, monkeypatch, capfd):
    (tmp_path / "head").mkdir()
    monkeypatch.chdir(tmp_path / "head")

    def call(*args, before=None, after=None, **settings):
        for name, nodes in (("base", before), ("head", after)):
            if nodes is not None:
                state(tmp_path / name, nodes, **settings)
        code = run([*map(str, args)])
        captured = capfd.readouterr()
        return code, captured.out or captured.err

    return call


def taxed(factor):
    return [
        ORDERS,
        model("stg", f"select id, tax * {factor} as tax from $orders"),
        mart("m", "select tax from $stg", meta={"owner": "finance"}),
        mart("other", "select id from $stg"),
        not_null("m", "tax"),
        dashboard("m"),
    ]


def test_the_report_answers_four_questions_and_gives_a_selector(weir):
    code, text = weir("diff", "--base", "../base/target", before=taxed(1), after=taxed(2))
    assert code == 3
    assert text.startswith(
        "conditional logic: stg.tax is computed differently\n"
        "   = contract: preserved, needs no new version\n"
        "   = retest: m (finance); exposure board (sales); 1 test\n"
        "   = steps: none\n"
    )
    assert "dbt build --select stg m\n" in text


def test_a_selection_keeps_the_changes_that_reach_it(weir):
    assert weir("diff", "--base", "../base/target/manifest.json", "-s", "m", before=taxed(1), after=taxed(2))[0] == 3
    assert weir("diff", "--base", "../base/target", "-s", "other") == (0, "approved: no change\n")


def test_impact_answers_the_same_before_any_edit(weir):
    diff = json.loads(weir("diff", "--base", "../base/target", "--format", "json", before=taxed(1), after=taxed(2))[1])
    impact = json.loads(weir("impact", "STG.Tax", "--format", "json", after=taxed(1))[1])
    assert (impact["affected"], impact["selector"]) == (diff["changes"][0]["affected"], diff["selector"])
    assert impact["owners"]["exposure.shop.board"] == "sales"
    code, text = weir("impact", "raw.orders.code")
    assert (code, "raw.orders.code" in text, "dbt build" in text) == (0, True, False)
    assert "--select source:raw.orders stg m other" in weir("impact", "raw.orders")[1]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("impact", "stg.tex"), "did you mean `tax`?"),
        (("impact", "stgg.tax"), "did you mean `stg`?"),
        (("impact", ""), "names no model"),
        (("diff",), "--base"),
        (("diff", "--base", "nowhere"), "does not exist"),
        (("audit", "--base", "target/catalog.json"), "not a manifest"),
    ],
)
def test_bad_input_is_named(weir, args, words):
    code, text = weir(*args, after=taxed(1))
    assert (code, words in text) == (2, True), text


def test_a_base_of_another_warehouse_is_refused(weir, tmp_path):
    state(tmp_path / "base", taxed(1), adapter="bigquery")
    assert weir("diff", "--base", "../base/target", after=taxed(1))[0] == 2


def test_a_base_without_its_policy_is_read_under_todays_and_says_so(weir):
    weir("audit", after=taxed(1))
    shutil.copytree("target", "prod")
    policy = "declare: [{select: [m, fresh], scan_budget: 1 GB}]"
    code, text = weir("diff", "--base", "prod", after=[*taxed(1), model("fresh")], policy=policy)
    assert (code, "weir.yml was not compared" in text, "budget" in text) == (3, True, False)


@pytest.mark.parametrize(
    "policy",
    [
        "gate: {select: [m, fresh]}",
        "gate: {exclude: fresh}",
        "cost: {owners: {growth: {scan_budget: 1 GB}}}",
        "pii: {allow: {exposures: {growth_board: []}}}",
    ],
)
def test_todays_policy_may_name_what_the_base_does_not_have_yet(weir, policy):
    weir("audit", after=taxed(1))
    shutil.copytree("target", "prod")
    after = [*taxed(1), model("fresh", meta={"owner": "growth"}), dashboard("fresh", name="growth_board")]
    code, text = weir("diff", "--base", "prod", after=after, policy=policy)
    assert (code, "weir.yml was not compared" in text) == (3, True), text


def test_the_comment_names_personal_data_and_keeps_names_as_text(weir):
    after = [PEOPLE, mart("m", 'select id, email as "<b>|@all" from $people')]
    code, text = weir(
        "diff",
        "--base",
        "../base/target",
        "--format",
        "markdown",
        before=[PEOPLE, mart("m", "select id from $people")],
        after=after,
    )
    assert (code, text.splitlines()[0]) == (3, "### weir: not-verified")
    assert "**Newly exposed personal data:** m.&lt;b>\\|@\u2060all." in text
    assert "**Scan cost:** not measured in both states for m." in text


def test_the_comment_stays_short(weir):
    before, after = (
        [ORDERS, *(mart(f"m{n}", f"select {c} from $orders") for n in range(60))] for c in ("id, tax", "id")
    )
    code, text = weir("diff", "--base", "../base/target", "--format", "markdown", before=before, after=after)
    assert (code, len(text.splitlines()) < 35, "And 48 more" in text) == (1, True, True)


def test_an_audit_with_a_base_reports_only_what_is_new(weir):
    old = [PEOPLE, mart("leaky", "select email from $people")]
    assert weir("audit", "--base", "../base/target", before=old, after=old)[0] == 0
    assert weir("audit")[0] == 1
    after = [*old, mart("also", "select email from $people")]
    code, text = weir("audit", "--base", "../base/target", "--format", "json", after=after)
    report = json.loads(text)
    assert (code, {finding["node"] for finding in report["findings"]}) == (1, {"model.shop.also"})
    assert report["findings_in_base"] > 0


def test_what_was_unverified_before_an_edit_is_still_unverified_after_it(weir):
    old, new = ([ORDERS, model("m", f"select {c} from $orders", meta={"scan_budget": "1 GB"})] for c in ("id", "tax"))
    assert weir("audit", "--base", "../base/target", before=old, after=old)[0] == 0
    assert weir("audit", "--base", "../base/target", after=new)[0] == 3


@pytest.mark.skipif(not SHARED.is_dir(), reason="there is no ../shared/manifests")
@pytest.mark.parametrize("name", ["jaffle-snowflake", "mixpanel", "nba", "bouncer-dbt2"])
def test_a_real_manifest_has_no_change_from_itself_in_another_layout(weir, tmp_path, name):
    manifest = json.loads((SHARED / name / "manifest.json").read_text())
    for node in manifest["nodes"].values():
        if node.get("compiled_code") and node.get("language") == "sql":
            node["compiled_code"] = f"-- Reviewed\n\n{node['compiled_code']}\n"
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert weir("diff", "--base", SHARED / name, "--manifest", tmp_path / "manifest.json") == (
        0,
        "approved: no change\n",
    )


@pytest.mark.parametrize(
    ("sql", "reads", "expected"),
    [
        ("select id from $orders", {"m": ["ID"]}, []),
        ("select id from $orders", {"m": "id, tax"}, ["fail m.tax"]),
        ("select id from $orders", {"n": ["id"]}, ["unverified m"]),
        ("select id from $orders", {"m": 3}, ["unverified m"]),
        ("select * from $unknown", {"m": ["id"]}, ["unverified m.id"]),
    ],
)
def test_a_registered_column_must_exist(sql, reads, expected):
    nodes = [ORDERS, source("unknown"), model("m", sql), dashboard("m", **reads)]
    assert verdicts("contract/exposure-column", *nodes) == expected


def test_readers_of_a_retired_model_are_found():
    retired = {"meta": {"retired": True}}
    nodes = [model("m", **retired), model("r", "select id from $m"), model("old", "select id from $m", **retired)]
    assert verdicts("contract/retired-consumer", *nodes, dashboard("m")) == ["fail r", "warn m"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"raw_code": "{{ config(error_if='>' ~ var('n', 1)) }} select 1"}, ["warn m"]),
        ({"unrendered_config": {"severity": "{{ env_var('LEVEL') }}"}}, ["warn m"]),
        ({"raw_code": "{{ config(severity='warn', schema=var('s')) }} select {{ var('n') }}"}, []),
    ],
)
def test_a_threshold_from_a_var_is_a_finding(fields, expected):
    assert verdicts("policy/movable-threshold", model("m"), {**generic("m", "id", "unique"), **fields}) == expected
