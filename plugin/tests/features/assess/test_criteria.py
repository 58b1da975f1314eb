"""Each piece of evidence is needed, and counts only for the code that it came from."""

import json
import re
from datetime import datetime, timedelta, timezone

import pytest
from msgspec.structs import replace

from assessing import ORDERS, POLICY, SKEW, SOURCE, STAGED, TEST, Release, blockers, nodes, statuses
from builders import macro, model, not_null, source, write
from dbt_weir.checks.audit import ALL_CHECKS, all_rules
from dbt_weir.checks.findings import Decision
from dbt_weir.cli.main import run
from dbt_weir.commands.options import Inputs
from dbt_weir.errors import InputError
from dbt_weir.features.assess.command import assessed
from dbt_weir.features.assess.criteria import CRITERIA, criterion_of_rule
from dbt_weir.project.evidence import update_evidence
from dbt_weir.state.results.store import RESULTS_FILE, Ending
from workspace import ROOT

DIFFERS = {"message": "differs from a full rebuild", "help": "widen the window"}
RULE = """
from dbt_weir.api import Problem, rule

@rule("custom/no", default="fail")
def refuse(model):
    yield Problem("is refused", help="ask")
"""


def ago(**span):
    return datetime.now(timezone.utc) - timedelta(**span)


def orders(**config):
    usual = nodes()[2]
    return {**usual, "config": {**usual["config"], **config}}


def disable_the_test(release):
    def move(document):
        document["disabled"] = {TEST: [{**document["nodes"].pop(TEST), "attached_node": ORDERS}]}

    release.edit_manifest(move)


def evidence(result, criterion):
    return "\n".join(proof.text for each in result.criteria if each.id == criterion for proof in each.evidence)


@pytest.fixture
def release(tmp_path):
    return Release(tmp_path)


def test_every_rule_belongs_to_a_criterion_and_every_entry_names_something():
    assert len(CRITERIA) == len({criterion.id for criterion in CRITERIA}) == 13
    named = [name for criterion in CRITERIA for name in criterion.rules]
    assert len(named) == len(set(named))
    assert set(ALL_CHECKS) <= set(named) <= {*all_rules(), *ALL_CHECKS}
    shipped = {path.stem for path in (ROOT / "tests" / "generic").iterdir()}
    assert {name for criterion in CRITERIA for name in criterion.tests} <= shipped


def test_a_rule_that_the_table_does_not_name_goes_with_its_check():
    expected = {"pii/new": "personal-data", "cost/new": "spending", "contract/new": "schema", "other/new": "quality"}
    assert {name: criterion_of_rule(name) for name in expected} == expected


def test_all_the_evidence_approves(release):
    result = release.assess()
    assert result.decision is Decision.APPROVED, blockers(result)
    idle = {"personal-data", "streams", "experiments", "ml"}
    expected = {criterion.id: "not-applicable" if criterion.id in idle else "pass" for criterion in CRITERIA}
    assert statuses(result) == {**expected, "spending": "not-run"}
    assert [each.id for each in result.criteria if each.title in result.next_step] == ["spending"]
    assert "1 model (orders)" in evidence(result, "reruns")
    assert [risk.owner for risk in result.risks if "retention" in risk.text] == ["sales"]


MISSING = {
    "base": (lambda r: setattr(r, "base", None), "schema", "no base"),
    "build of a parent": (lambda r: r.change(STAGED), "quality", "(staged): no result"),
    "build": (lambda r: r.change(ORDERS), "quality", "(orders): no result"),
    "test": (lambda r: r.change(TEST), "quality", "no result"),
    "skew test": (lambda r: r.change(SKEW), "partitioning", "no result"),
    "freshness": (lambda r: r.change(SOURCE), "freshness", "no result"),
    "replay": (lambda r: r.change(ORDERS, "replays"), "reruns", "no replay"),
    "dry run": (lambda r: update_evidence(r.target, lambda saved: replace(saved, nodes={})), "scans", "no dry run"),
    "results file": (lambda r: (r.target / RESULTS_FILE).unlink(), "quality", "no result"),
    "weir.json": (lambda r: (r.target / "weir.json").unlink(), "quality", "no result"),
    "publication gate": (lambda r: r.change(ORDERS, gated=False), "quality", "no test ran before"),
    "void run": (lambda r: r.change(TEST, ending=Ending.VOID, note="skipped by dbt"), "quality", "skipped"),
    "disabled test": (disable_the_test, "quality", "lost its test"),
    "rebuilt after its test": (
        lambda r: r.change(ORDERS, started=ago(minutes=2), finished=ago(minutes=1)),
        "quality",
        "ran before a table",
    ),
    "old freshness": (lambda r: r.change(SOURCE, started=ago(hours=25)), "freshness", "24 hours"),
    "aged past the limit": (lambda r: r.change(SOURCE, started=ago(hours=8), age=18000), "freshness", "error_after"),
    "other target": (lambda r: r.parse(target="dev"), "quality", "another target"),
    "replay on another target": (lambda r: r.parse(target="dev"), "reruns", "another target"),
    "edited parent": (
        lambda r: r.parse(staged=model("staged", "select id from $orders_in -- x", materialized="view")),
        "reruns",
        "other code",
    ),
    "edited test": (lambda r: r.parse(test=not_null("orders", "id", error_if=">9")), "quality", "other code"),
    "edited test macro": (
        lambda r: r.parse(test={**not_null("orders", "id"), "raw_code": "{{ test_x() }}"}, m=macro("test_x", "1")),
        "quality",
        "other code",
    ),
    "edited hook": (lambda r: r.parse(orders=orders(**{"post-hook": [{"sql": "x"}]})), "quality", "other code"),
    "edited limits": (
        lambda r: r.edit_manifest(lambda d: d["sources"][SOURCE]["freshness"]["error_after"].update(count=7)),
        "freshness",
        "other code",
    ),
    "unparsed model": (lambda r: r.save_later("models/staged.sql", "select 2"), "ml", "models/staged.sql"),
    "unparsed new file": (lambda r: r.save_later("tests/new.sql", "select 2"), "quality", "tests/new.sql"),
    "deleted model": (lambda r: (r.root / "models/staged.sql").unlink(), "schema", "models/staged.sql"),
}


@pytest.mark.parametrize(("spoil", "criterion", "words"), MISSING.values(), ids=MISSING)
def test_any_one_piece_that_is_missing_or_stale_is_not_verified(release, spoil, criterion, words):
    spoil(release)
    result = release.assess()
    assert result.decision is Decision.NOT_VERIFIED
    assert statuses(result)[criterion] == "not-run"
    assert words in blockers(result)[criterion]
    assert f"`{next(each.command for each in result.criteria if each.id == criterion)}`" in result.next_step


FAILING = {
    "test": (lambda r: r.change(TEST, ending=Ending.FAILED), {"quality"}),
    "skew": (lambda r: r.change(SKEW, ending=Ending.FAILED), {"partitioning"}),
    "build": (lambda r: r.change(ORDERS, ending=Ending.FAILED), {"quality"}),
    "freshness": (lambda r: r.change(SOURCE, ending=Ending.FAILED, age=1e6), {"freshness"}),
    "replay": (lambda r: r.change(ORDERS, "replays", differences=(DIFFERS,)), {"reruns"}),
    "budget": (lambda r: r.parse(orders=orders(meta={"scan_budget": "10 B"})), {"scans"}),
    "breaking change": (
        lambda r: r.parse(orders=model("orders", "select 1 as other", folder="marts")),
        {"schema", "consumers"},
    ),
}


@pytest.mark.parametrize(("spoil", "criteria"), FAILING.values(), ids=FAILING)
def test_a_failure_blocks_at_its_own_criterion(release, spoil, criteria):
    spoil(release)
    result = release.assess()
    assert result.decision is Decision.BLOCKED
    assert {key for key, status in statuses(result).items() if status == "fail"} == criteria


def test_a_failure_of_other_code_blocks_nothing(release):
    release.change(TEST, ending=Ending.FAILED, code="earlier")
    assert release.assess().decision is Decision.NOT_VERIFIED


def test_what_changes_no_result_keeps_it(release):
    release.parse(orders=orders(tags=["daily"], description="Orders."))
    release.save_later("models/staged.sql", "\ufeff" + (release.root / "models/staged.sql").read_text() + "\r\n")
    assert release.assess().decision is Decision.APPROVED


def test_a_test_that_reads_meta_is_stale_once_that_changes(tmp_path):
    reader = {"test": {**not_null("orders", "id"), "raw_code": "{{ graph.nodes }}"}}
    release = Release(tmp_path, orders=orders(meta={"retention": "400 days"}), **reader)
    release.parse(orders=orders(meta={"retention": "30 days"}), **reader)
    assert "1 test (not_null_orders_id): last ran with other code" in blockers(release.assess())["quality"]


def test_a_waived_or_unwanted_replay_does_not_block_and_is_no_pass(tmp_path):
    waiver = {"rule": "replay", "reason": "no scratch area", "owner": "platform", "until": "2999-01-01"}
    waived = Release(tmp_path / "waived", orders=orders(meta={"waive": [waiver]}))
    off = Release(tmp_path / "off", POLICY + "rules: {replay: off}")
    for release, owner in ((waived, "platform"), (off, "sales")):
        release.change(ORDERS, "replays")
        result = release.assess()
        assert (result.decision, statuses(result)["reruns"]) == (Decision.APPROVED, "not-run")
        assert {risk.owner for risk in result.risks if risk.criterion == "reruns"} == {owner}


def test_a_missing_replay_is_no_evidence_of_anything(release):
    release.change(ORDERS, "replays")
    assert "not-idempotent" not in evidence(release.assess(), "reruns")


def test_a_failure_that_is_let_through_is_no_pass(tmp_path):
    release = Release(tmp_path, POLICY + "rules: {replay: warn}")
    assert statuses(release.assess())["reruns"] == "pass"
    release.change(ORDERS, "replays", differences=(DIFFERS,))
    result = release.assess()
    assert (result.decision, statuses(result)["reruns"]) == (Decision.APPROVED, "not-run")
    assert "1 model (orders)" not in evidence(result, "reruns")
    assert "Re-runs proved" in result.next_step


def test_a_teams_rule_blocks_until_the_baseline_accepts_it_and_then_is_no_pass(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "rules.py").write_text(RULE)
    waiver = {"rule": "custom", "reason": "agreed", "owner": "platform", "until": "2999-01-01"}
    staged = model("staged", "select id from $orders_in", materialized="view", meta={"waive": [waiver]})
    release = Release(tmp_path, POLICY + "custom_rules: [rules.py]", staged=staged)
    (release.base / "rules.py").write_text(RULE)
    result = release.assess()
    assert (result.decision, blockers(result)) == (Decision.BLOCKED, {"quality": "custom/no: orders is refused"})
    assert run(["baseline", *release.flags()[:4]]) == 0
    assert release.assess().decision is not Decision.APPROVED
    (release.base / "weir-baseline.jsonl").write_bytes((release.root / "weir-baseline.jsonl").read_bytes())
    result = release.assess()
    assert (result.decision, statuses(result)["quality"]) == (Decision.APPROVED, "not-run")
    risks = {(risk.owner, risk.text[:28]) for risk in result.risks if "custom/no" in risk.text}
    assert risks == {("platform", "custom/no is waived until 29"), ("sales", "custom/no is in the baseline")}


def test_what_the_project_turned_off_does_not_block_and_is_no_pass(tmp_path):
    ungated = Release(tmp_path / "ungated", POLICY + "gate: {exclude: orders}")
    disabled = Release(tmp_path / "disabled")
    disable_the_test(disabled)
    disabled.base = disabled.target
    for release, words in ((ungated, "publication gate"), (disabled, "1 test disabled")):
        result = release.assess()
        assert (result.decision, statuses(result)["quality"]) == (Decision.APPROVED, "not-run")
        assert words in evidence(result, "quality")


WARNING_ONLY = {"test": not_null("orders", "id", severity="WARN"), "skew": None, "orders": orders(contract={})}
UNPARSABLE = {"staged": model("staged", "select ((( from $orders_in", materialized="view")}


@pytest.mark.parametrize(
    ("policy", "changed", "gated", "named"),
    [
        ("enforce: nowhere", {}, False, ["weir init --enforce", "dbt build"]),
        ("enforce: {targets: [ci]}", {}, False, ["enforce", "dbt build"]),
        (POLICY, WARNING_ONLY, True, ["contract", "dbt build"]),
        (POLICY, UNPARSABLE, True, ["weir audit"]),
    ],
)
def test_the_next_step_is_one_that_helps(tmp_path, policy, changed, gated, named):
    release = Release(tmp_path, policy, **changed)
    release.change(ORDERS, gated=gated)
    result = release.assess()
    assert result.decision is Decision.NOT_VERIFIED
    assert re.search(".*".join(named), result.next_step)
    assert "dbt compile" not in result.next_step


def test_with_no_plugin_the_next_step_is_to_add_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sql = "select id from $orders_in {% if is_incremental() %} where id > 1 {% endif %}"
    log = model("log", sql, materialized="incremental", incremental_strategy="append", shows="full_refresh")
    result = assessed(Inputs(write(tmp_path, nodes()[0], log), None, None, None, (), False), None)
    commands = {proof.command for criterion in result.criteria for proof in criterion.evidence}
    assert {"weir init && dbt compile", "weir init && dbt source freshness"} <= commands
    assert re.findall("`(.*?)`", result.next_step)[:3] == ["weir init", "dbt build", "dbt source freshness"]


def test_a_column_that_nobody_has_classified_is_no_pass(tmp_path):
    result = Release(tmp_path, source=source("orders_in", {"id": "int", "email": "text"})).assess()
    assert (result.decision, statuses(result)["personal-data"]) == (Decision.APPROVED, "not-run")


def test_not_applicable_needs_proof(tmp_path):
    plain = {"source": source("orders_in", {"id": "int"}), "skew": None}
    table = model("orders", "select id from $staged")
    found = statuses(Release(tmp_path / "plain", orders=table, **plain).assess())
    assert {found[key] for key in ("reruns", "partitioning", "scans")} == {"not-applicable"}
    # There is a source, and there are dry runs, so these apply, though there is too little to judge by.
    assert (found["freshness"], found["spending"]) == ("not-run", "not-run")
    blind = model("orders", "select id from $staged", shows=None)
    found = statuses(Release(tmp_path / "blind", orders=blind, **plain).assess())
    assert {found[key] for key in ("partitioning", "scans", "personal-data", "lineage")} == {"not-run"}


def test_where_no_model_is_checked_nothing_is_known_not_to_apply(release):
    result = release.assess("source:raw.orders_in")
    assert "not-applicable" not in statuses(result).values()
    assert (re.findall("`(.*?)`", result.next_step), "select" in result.next_step.lower()) == (["weir audit"], True)


def test_a_selection_needs_its_ancestors_and_nothing_else(release):
    release.change(ORDERS)
    assert release.assess("staged").decision is Decision.APPROVED
    release.run_everything()
    release.change(SOURCE)
    assert list(blockers(release.assess("orders"))) == ["freshness"]


@pytest.mark.parametrize(
    ("invocation", "args", "words"),
    [
        ("now", {"which": "build"}, None),
        ("earlier", {"which": "build"}, "no result"),
        ("now", {"which": "compile"}, "no result"),
        ("now", {"which": "build", "empty": True}, "--empty"),
        ("now", {"which": "build", "defer": True, "favor_state": True}, "--favor-state"),
    ],
)
def test_with_no_plugin_dbts_results_count_only_beside_their_own_manifest(release, invocation, args, words):
    (release.target / "weir.json").unlink()
    schema = "https://schemas.getdbt.com/dbt/run-results/v6.json"
    metadata = {"dbt_schema_version": schema, "invocation_id": invocation, "generated_at": "2030-01-02T03:04:05.6Z"}
    rows = [{"unique_id": key, "status": "success"} for key in (STAGED, ORDERS)]
    rows += [{"unique_id": SKEW, "status": "pass"}]
    (release.target / "run_results.json").write_text(json.dumps({"metadata": metadata, "results": rows, "args": args}))
    (release.target / "sources.json").write_text("{")
    result = release.assess()
    assert words in blockers(result)["partitioning"] if words else statuses(result)["partitioning"] == "pass"
    assert any(line.startswith("sources.json, which is truncated") for line in result.not_inspected)


@pytest.mark.parametrize(("content", "cause"), [("{", "is damaged"), ('{"version": 2}', "version 2")])
def test_an_unreadable_results_file_is_named(release, content, cause):
    (release.target / RESULTS_FILE).write_text(content)
    with pytest.raises(InputError, match=cause):
        release.assess()
