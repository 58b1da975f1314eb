"""An audit of a project that declares nothing."""

import json
from xml.etree.ElementTree import fromstring

import pytest

from builders import column, model, project, seed, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from dbt_weir.reports.ci.formats import audit_for_ci
from dbt_weir.reports.json import audit_json
from dbt_weir.reports.text import SCREEN, format_audit

IDLE = {"contract", "partition", "pii", "cost", "rerun", "policy"}


def audited(*nodes, **settings):
    loaded = project(*nodes, **settings)
    return loaded, run_audit(Facts(loaded))


def test_a_check_with_nothing_to_check_passes_in_no_format():
    both = audited(source("items", {"id": "int"}), model("stg", "select id from $items", folder="staging"))
    sarif = json.loads(audit_for_ci("sarif", "audit", *both))["runs"][0]["properties"]
    for report in (json.loads(audit_json(*both)), sarif):
        assert report["checks"] == {"lineage": "pass", **dict.fromkeys(IDLE, "not-run")}
    suites = fromstring(audit_for_ci("junit", "audit", *both))
    assert {suite.get("name") for suite in suites if suite.get("skipped") == "1"} == IDLE
    assert all(check in audit_for_ci("github", "audit", *both).decode() for check in IDLE)
    assert f"{len(IDLE)} of 7 checks had nothing to check" in format_audit(*both).splitlines()[-1]


@pytest.mark.parametrize(
    ("shows", "catalog", "command"),
    [(None, True, "dbt docs generate"), ("ordinary", False, "dbt docs generate"), ("ordinary", True, "weir suggest")],
)
def test_the_next_command(shows, catalog, command):
    nodes = source("users", {"name": "text"}), model("m", "select name from $users", shows=shows)
    assert command in next_step(*nodes, catalog=catalog)


def test_many_findings_fit_on_a_screen_with_the_worst_first():
    people = source("users", {"city": "text", "email": "text", "ssn": "text", "d": "date"}, meta={"partition_by": "d"})
    kinds = (
        lambda name: model(name, "select ssn from $users", folder="marts"),
        lambda name: model(name, f"select * from elsewhere.{name}"),
        lambda name: model(name, f"select random() as {name}", materialized="incremental"),
        lambda name: model(name, meta={f"scan_budge{name[-1]}": 1}),
    )
    both = audited(people, *(kind(f"m{index}_{n}") for index, kind in enumerate(kinds) for n in range(10)))
    text = format_audit(*both)
    assert len(text.splitlines()) <= SCREEN < len(format_audit(*both, show_all=True).splitlines())
    assert all(finding.rule in text for finding in both[1].findings)
    assert text.split("\n\n")[1].startswith("fail")
    assert text.index("users.ssn") < text.index("users.email") < text.index("users.city")


def next_step(*nodes, **settings):
    [step] = [line for line in format_audit(*audited(*nodes, **settings)).splitlines() if line.startswith("Next")]
    return step


def test_seeds_that_no_catalog_has_are_loaded_first():
    assert "dbt seed" in next_step(seed("users"), model("m", "select id from $users"), catalog=False)
    assert "dbt seed" not in next_step(source("users"), model("m", "select id from $users"), catalog=False)


@pytest.mark.parametrize("severity", ["fail", "warn"])
def test_explain_is_not_offered_for_a_projects_own_rule(tmp_path, severity):
    rules = tmp_path / "rules.py"
    rules.write_text(
        "from dbt_weir.api import Problem, rule\n"
        f"@rule('custom/no', default='{severity}')\n"
        "def refuse(model):\n"
        "    yield Problem('is refused', help='ask')\n"
    )
    loaded, audit = audited(model("m"), policy=f"custom_rules: ['{rules}']")
    assert "custom/no" in {finding.rule for finding in audit.findings}
    assert "explain custom" not in format_audit(loaded, audit)


def not_checked(loaded, audit):
    head = format_audit(loaded, audit).split("\n\n")[0].splitlines()
    return [line for line in head[1:] if not line.lstrip().startswith(("Next", "To "))]


def test_every_idle_check_has_a_line_even_if_other_models_would_give_it_work():
    busy = model("busy", materialized="incremental", folder="marts", meta={"scan_budget": "1 GB"})
    loaded = project(busy, model("plain"))
    audit = run_audit(Facts(loaded), ["model.shop.plain"])
    assert {name for name, status in audit.checks.items() if status.value == "not-run"} == IDLE
    assert len(not_checked(loaded, audit)) == len(IDLE)


def test_models_that_were_not_read_are_the_first_thing_not_checked():
    [only] = not_checked(*audited(model("theirs", package="vendor", materialized="incremental")))
    assert "vendor" in only
    first, *_ = not_checked(*audited(model("a", shows=None), model("b", shows=None), model("c")))
    assert "2 models" in first


def test_the_next_command_is_about_the_first_finding_shown():
    config = {"materialized": "incremental", "unique_key": "id", "partition_by": {"field": "d"}}
    merged = model("a", "select 1 as id, date '2030-01-01' as d", **config)
    text = format_audit(*audited(merged, model("b", "select id from $a"), adapter="bigquery"))
    head, first, *_ = text.split("\n\n")
    assert "partition/unbounded-merge" in text
    assert first.startswith("fail partition/missing-filter")
    assert "explain partition/missing-filter" in head


def test_an_approval_says_how_few_models_were_checked():
    nodes = model("ours"), *(model(f"t{n}", package="vendor", materialized="incremental") for n in range(2))
    text = format_audit(*audited(*nodes))
    assert "but only 1 of 3 models was checked" in text.splitlines()[-1]
    assert "`packages: govern`" in text
    assert "no checked model is incremental" in text
    assert "since no model" not in text
    assert "only 1 of" not in format_audit(*audited(*nodes, policy="packages: govern"))
    loaded = project(model("a"), model("b"), model("c"))
    selected = run_audit(Facts(loaded), ["model.shop.a", "model.shop.b"])
    assert "but only 2 of 3 models were checked" in format_audit(loaded, selected)


def test_a_check_that_ran_in_part_is_named_by_that_part():
    later = model("later", "select email from $users", folder="intermediate")
    nodes = source("users", {"email": "text"}), later, model("stg", "select email from $later", folder="staging")
    text = format_audit(*audited(*nodes))
    assert text.splitlines()[0].endswith("for layer order, lineage, columns that look personal.")
    assert "1 warn (checked only for layer order)" in text
    assert "1 warn (checked only for columns that look personal)" in text


def test_tags_with_no_published_model_do_not_claim_that_leaks_were_checked():
    users = source("users", {"email": column("text", pii="email")})
    for folder in ("gold", "marts"):
        lines = not_checked(*audited(users, model("m", "select email from $users", folder=folder)))
        assert any("personal data in published models" in line for line in lines) == (folder == "gold")


@pytest.mark.parametrize("folder", ["data_marts", "mart", "sales/datamarts", "marts_finance"])
def test_a_folder_like_marts_is_suggested_but_not_published(folder):
    users = source("users", {"email": column("text", pii="email")})
    nodes = users, model("m", "select email from $users", folder=f"{folder}/core"), model("n", folder="smart_meters")
    loaded, audit = audited(*nodes)
    setting = f"published: [path:models/{folder}]"
    assert audit.decision.value == "approved"
    assert f"`{setting}`" in format_audit(loaded, audit)
    loaded, audit = audited(*nodes, policy=setting)
    assert audit.decision.value == "blocked"
    assert "published: [" not in format_audit(loaded, audit)


def test_a_folder_like_marts_is_named_beside_other_published_models():
    text = format_audit(*audited(model("a", folder="data_marts"), model("b", folder="marts")))
    assert "column contracts in models/data_marts" in text
    assert "`published: [path:models/data_marts, ...]`" in text


def test_the_default_is_not_given_as_the_reason_once_published_is_set():
    loaded = project(model("a", folder="marts"), model("b"), policy="published: [b]")
    text = format_audit(loaded, run_audit(Facts(loaded), ["model.shop.a"]))
    assert "no checked model is listed under `published` in weir.yml" in text


def test_a_policy_pass_names_only_the_rules_that_ran():
    def row(**settings):
        lines = format_audit(*audited(model("m", meta={"dag": "input"}), **settings)).splitlines()
        return next(line for line in lines if line.startswith("  policy"))

    assert "pass        checked for misspelt `meta` keys" in row()
    assert "pass        checked for unreadable values" in row(policy="rules: {policy/near-miss: 'off'}")
