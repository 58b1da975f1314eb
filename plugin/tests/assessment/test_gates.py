"""Each piece of evidence is needed, and counts only for the code that it came from."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from msgspec.structs import replace

from assessing import ORDERS, POLICY, SKEW, SOURCE, STAGED, TEST, Release, barring, nodes, statuses
from builders import macro, model, not_null, source
from dbt_weir.checks.assessment.gates import GATES, gate_of_rule
from dbt_weir.checks.audit import all_rules
from dbt_weir.checks.findings import Decision
from dbt_weir.checks.names import ALL_CHECKS
from dbt_weir.errors import InputError
from dbt_weir.project.evidence import update_evidence
from dbt_weir.project.results.store import RESULTS_FILE, Ending
from workspace import ROOT

DIFFERS = {"message": "differs from a full rebuild", "help": "widen the window"}


def ago(**span):
    return datetime.now(timezone.utc) - timedelta(**span)


def orders(**config):
    usual = nodes()[2]
    return {**usual, "config": {**usual["config"], **config}}


def disable_the_test(release):
    def move(document):
        document["disabled"] = {TEST: [{**document["nodes"].pop(TEST), "attached_node": ORDERS}]}

    release.edit_manifest(move)


@pytest.fixture
def release(tmp_path):
    return Release(tmp_path)


def test_every_rule_belongs_to_a_gate_and_every_entry_names_something():
    assert len(GATES) == len({gate.id for gate in GATES}) == 13
    assert [name for name in all_rules() if gate_of_rule(name) is None] == []
    named = [name for gate in GATES for name in gate.rules]
    assert len(named) == len(set(named))
    assert set(named) <= {*all_rules(), *ALL_CHECKS}
    shipped = {path.stem for path in (ROOT / "tests" / "generic").iterdir()}
    assert {name for gate in GATES for name in gate.tests} <= shipped


def test_all_the_evidence_approves(release):
    result = release.assess()
    assert result.decision is Decision.APPROVED, barring(result)
    idle = {"personal-data", "streams", "experiments", "ml", "spending"}
    assert statuses(result) == {gate.id: "not-applicable" if gate.id in idle else "pass" for gate in GATES}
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
    "disabled test": (disable_the_test, "quality", "disabled"),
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
    "unparsed model": (lambda r: r.save_later("models/staged.sql", "select 2"), "ml", "behind models/staged.sql"),
    "unparsed new file": (lambda r: r.save_later("tests/new.sql", "select 2"), "quality", "behind tests/new.sql"),
    "deleted model": (lambda r: (r.root / "models/staged.sql").unlink(), "schema", "behind models/staged.sql"),
}


@pytest.mark.parametrize(("spoil", "gate", "words"), MISSING.values(), ids=MISSING)
def test_any_one_piece_that_is_missing_or_stale_is_not_verified(release, spoil, gate, words):
    spoil(release)
    result = release.assess()
    assert result.decision is Decision.NOT_VERIFIED
    assert statuses(result)[gate] == "not-run"
    assert words in barring(result)[gate]
    assert f"`{next(each.command for each in result.gates if each.id == gate)}`" in result.next_step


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


@pytest.mark.parametrize(("spoil", "gates"), FAILING.values(), ids=FAILING)
def test_a_failure_blocks_at_its_own_gate(release, spoil, gates):
    spoil(release)
    result = release.assess()
    assert result.decision is Decision.BLOCKED
    assert {key for key, status in statuses(result).items() if status == "fail"} == gates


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
    assert "1 test (not_null_orders_id): last ran with other code" in barring(release.assess())["quality"]


def test_a_waived_or_unwanted_replay_bars_nothing_and_is_no_pass(tmp_path):
    waiver = {"rule": "replay", "reason": "no scratch area", "owner": "platform", "until": "2999-01-01"}
    waived = Release(tmp_path / "waived", orders=orders(meta={"waive": [waiver]}))
    off = Release(tmp_path / "off", POLICY + "rules: {replay: off}")
    for release, owner in ((waived, "platform"), (off, "sales")):
        release.change(ORDERS, "replays")
        result = release.assess()
        assert (result.decision, statuses(result)["reruns"]) == (Decision.APPROVED, "not-run")
        assert {risk.owner for risk in result.risks if risk.gate == "reruns"} == {owner}


def test_a_column_that_nobody_has_classified_is_no_pass(tmp_path):
    result = Release(tmp_path, source=source("orders_in", {"id": "int", "email": "text"})).assess()
    assert (result.decision, statuses(result)["personal-data"]) == (Decision.APPROVED, "not-run")


def test_not_applicable_needs_proof(tmp_path):
    plain = {"source": source("orders_in", {"id": "int"}), "skew": None}
    table = model("orders", "select id from $staged")
    found = statuses(Release(tmp_path / "plain", orders=table, **plain).assess())
    assert {found[key] for key in ("reruns", "freshness", "partitioning", "scans")} == {"not-applicable"}
    blind = model("orders", "select id from $staged", shows=None)
    found = statuses(Release(tmp_path / "blind", orders=blind, **plain).assess())
    assert {found[key] for key in ("partitioning", "scans", "personal-data", "lineage")} == {"not-run"}


def test_where_no_model_is_checked_nothing_is_known_not_to_apply(release):
    assert "not-applicable" not in statuses(release.assess("source:raw.orders_in")).values()


def test_a_selection_needs_its_ancestors_and_nothing_else(release):
    release.change(ORDERS)
    assert release.assess("staged").decision is Decision.APPROVED
    release.run_everything()
    release.change(SOURCE)
    assert list(barring(release.assess("orders"))) == ["freshness"]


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
    assert words in barring(result)["partitioning"] if words else statuses(result)["partitioning"] == "pass"
    assert any(line.startswith("sources.json, which is truncated") for line in result.not_inspected)


@pytest.mark.parametrize(("content", "cause"), [("{", "is damaged"), ('{"version": 2}', "has version 2")])
def test_an_unreadable_results_file_is_named(release, content, cause):
    (release.target / RESULTS_FILE).write_text(content)
    with pytest.raises(InputError, match=cause):
        release.assess()
