"""A baseline accepts what was seen, and a finding that becomes worse is new."""

import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from builders import column, exposure, macro, model, source, write
from costed import facts_of
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from dbt_weir.features.baseline.update import update_baseline
from dbt_weir.project.baseline import BYTES, baseline_text, find_baseline

EMAIL = column("varchar", pii="email")
PEOPLE = source("people", {"id": "int", "email": EMAIL, "backup": EMAIL, "ssn": column("varchar", pii="national_id")})
EVENTS = source("events", {"id": "int", "day": "date"}, meta={"partition_by": "day"})
SOURCES = (PEOPLE, EVENTS, source("one"), source("two"))
PYTHON = {"language": "python"}


def mart(sql, **config):
    return model("m", sql, folder="marts", **config)


def handle(expression, **config):
    return [mart(f"select {expression} as handle from $people", **config)]


def through_staging(expression):
    return [model("stg", f"select {expression} as handle from $people"), mart("select handle from $stg")]


def behind_a_gap(columns, code="1"):
    python = model("py", f"$stg {code}", fields=PYTHON)
    return [model("stg", f"select {columns} from $people"), python, mart("select * from $py")]


def unreadable(helper):
    return [mart("select (id from $people", fields={"raw_code": "select ({{ helper() }}"}), macro("helper", helper)]


def kept(retention, columns="email"):
    brief = source("brief", {"email": EMAIL, "backup": EMAIL}, meta={"retention": "30 days"})
    return [brief, mart(f"select {columns} from $brief", meta={"retention": retention})]


def topic(copies):
    meta = {"kafka_topic": "t", "kafka_properties": {"replication.factor": copies}}
    return [source("m", {"id": "int"}, meta=meta), model("other")]


TWICE = "select id from $events union all select id from $events"
# The rule, the milder project and the worse one.
CASES = {
    "another class": ("pii/untagged", handle("md5(email)"), handle("md5(email || ssn)")),
    "another origin of one class": ("pii/untagged", handle("email"), handle("coalesce(email, backup)")),
    "hashed becomes clear": ("pii/untagged", handle("md5(email)"), handle("lower(email)")),
    "one of two becomes clear": ("pii/untagged", handle("md5(ssn) || email"), handle("ssn || email")),
    "clear in a parent": ("pii/untagged", through_staging("sha256(email)"), through_staging("email")),
    "made public": ("pii/untagged", handle("email"), handle("email", access="public")),
    "another reader": ("pii/untagged", handle("email"), [*handle("email"), exposure("board", "m")]),
    "kept longer": ("pii/outlives-retention", kept("60 days"), kept("forever")),
    "more columns are kept": ("pii/outlives-retention", kept("60 days"), kept("60 days", "email, backup")),
    "another scan": ("partition/missing-filter", [mart("select id from $events")], [mart(TWICE)]),
    "lower coverage": (
        "lineage/coverage",
        [mart("select a.id, b.email, lost from $one a join $two b on a.id = b.id")],
        [mart("select a.id, lost, gone from $one a join $two b on a.id = b.id")],
    ),
    "fewer replicas": ("stream/low-replication", topic(2), topic(1)),
}
# What could not be checked is new after any edit.
EDITS = {
    "a Python model": ("pii/untagged", behind_a_gap("email"), behind_a_gap("email", "2")),
    "what reaches it": ("pii/untagged", behind_a_gap("email"), behind_a_gap("email, ssn")),
    "a macro": ("lineage/unreadable-sql", unreadable("id"), unreadable("ssn")),
}


def audit(folder, nodes, **settings):
    project = facts_of(*SOURCES, *nodes, **settings).project
    facts = Facts(replace(project, policy=replace(project.policy, baseline=find_baseline([folder]))))
    return facts, run_audit(facts)


def accept(folder, nodes, **settings):
    update_baseline(*audit(folder, nodes, **settings), accept=True)


def is_accepted(folder, rule, nodes, **settings):
    result = audit(folder, nodes, **settings)[1]
    [finding] = [each for each in result.findings if each.rule == rule and each.node.endswith(".m")]
    assert finding.accepted != bool(finding.beyond)
    assert not any(entry.key[0] == finding.fingerprint for entry in result.stale)
    return finding.accepted


@pytest.mark.parametrize("case", [*CASES, *EDITS])
def test_worse_is_new_until_it_is_accepted_and_better_stays_accepted(tmp_path, case):
    rule, milder, worse = {**CASES, **EDITS}[case]
    accept(tmp_path, milder)
    assert is_accepted(tmp_path, rule, milder)
    update_baseline(*audit(tmp_path, worse), accept=False)
    assert not is_accepted(tmp_path, rule, worse)
    accept(tmp_path, worse)
    assert is_accepted(tmp_path, rule, worse)
    assert case in EDITS or is_accepted(tmp_path, rule, milder)


@pytest.mark.parametrize("case", [*CASES, *EDITS])
def test_a_version_1_entry_accepts_nothing_that_may_have_grown(tmp_path, case):
    rule, milder, worse = {**CASES, **EDITS}[case]
    accept(tmp_path, milder)
    baseline = find_baseline([tmp_path])
    baseline.path.write_bytes(baseline_text(replace(entry, seen=None) for entry in baseline.entries.values()))

    def status(nodes):
        [found] = [f.status for f in audit(tmp_path, nodes)[1].findings if f.rule == rule and f.node.endswith(".m")]
        return found.value

    least = ("another class", "hashed becomes clear", "clear in a parent", "another scan", "fewer replicas")
    assert (status(milder), status(worse)) == ("waived" if case in least else "unverified", "unverified")
    update_baseline(*audit(tmp_path, milder), accept=False)
    assert is_accepted(tmp_path, rule, milder)
    assert not is_accepted(tmp_path, rule, worse)


def test_layout_and_another_hash_are_no_worse(tmp_path):
    accept(tmp_path, handle("md5(email)"))
    assert is_accepted(tmp_path, "pii/untagged", handle("sha256(lower(email))"))
    accept(tmp_path, [mart("select (id from $people")])
    assert is_accepted(tmp_path, "lineage/unreadable-sql", [mart("-- Ids.\nSELECT (\n  id /* key */\nFROM $people\n")])


def test_a_scan_may_grow_by_a_quarter_of_the_most_that_was_accepted(tmp_path):
    nodes = [mart("select id from $people", meta={"scan_budget": "100 B"})]
    accept(tmp_path, nodes, scanned={"m": 1000})
    for size, accepted in ((200, True), (1250, True), (1251, False)):
        assert is_accepted(tmp_path, "cost/over-budget", nodes, scanned={"m": size}) == accepted
    for size in (200, 1200):
        accept(tmp_path, nodes, scanned={"m": size})
    assert {BYTES: 1000} in [entry.seen for entry in find_baseline([tmp_path]).entries.values()]


def test_a_base_excuses_only_what_it_had_and_a_widened_entry_shows_in_the_diff(weir, weir_json, tmp_path, monkeypatch):
    policy = "rules: {contract: 'off', pii/no-erasure: 'off'}"
    base = write(tmp_path / "base", PEOPLE, *handle("md5(email)"), policy=policy)
    write(tmp_path / "head", PEOPLE, *handle("md5(lower(email))"), policy=policy)
    monkeypatch.chdir(tmp_path / "head")
    assert weir("audit", "--base", str(base))[0] == 0
    weir("baseline")
    accepted = shutil.move("weir-baseline.jsonl", tmp_path)
    write(tmp_path / "head", PEOPLE, *handle("email"), policy=policy)
    assert weir("audit", "--base", str(base))[0] == 1

    def policy_changes():
        return [each for each in weir_json("diff", "--base", str(base))[1]["changes"] if each["kind"] == "policy"]

    for folder in ("base", "head"):
        shutil.copy(accepted, tmp_path / folder)
    assert not policy_changes()
    weir("baseline")
    assert len(policy_changes()) == 1
    header, _, line = Path(accepted).read_text().splitlines()
    unmeasured = f"{header}\n{json.dumps({**json.loads(line), 'seen': None})}"
    Path("weir-baseline.jsonl").write_text(unmeasured)
    assert len(policy_changes()) == 1
    (tmp_path / "base/weir-baseline.jsonl").write_text(unmeasured)
    assert (weir("audit")[0], weir("audit", "--checks", "pii")[0], weir("audit", "--base", str(base))[0]) == (3, 3, 3)
    proofs = [proof for gate in weir_json("assess")[1]["gates"] for proof in gate["evidence"]]
    assert {proof["blocking"] for proof in proofs if proof["text"].startswith("pii/untagged")} == {True}
    write(tmp_path / "base", PEOPLE, *handle("email"), policy=policy)
    assert weir("audit", "--base", str(base))[0] == 0
    assert weir_json("baseline", "--prune")[1]["findings"] == []
    assert (weir("audit")[0], len(policy_changes())) == (0, 1)
    Path("weir-baseline.jsonl").write_text(unmeasured)
    write(tmp_path / "head", PEOPLE, *handle("md5(email)"), policy=policy)
    weir("baseline", "--prune")
    assert not policy_changes()


def test_a_build_and_weir_check_stop_what_has_become_worse(tiny):
    sources = """\
        sources:
          - name: main
            tables: [{name: people, columns: [{name: email, config: {meta: {pii: email}}}]}]
        """
    files = {
        "models/sources.yml": sources,
        "models/marts/handles.sql": "select md5(email) as handle from {{ source('main', 'people') }}",
        "models/marts/scores.py": "def model(dbt, session):\n    return dbt.source('main', 'people').project('1 as n')",
    }
    space = tiny(
        files, "enforce: everywhere\nunverified: stop", setup="create table people as select 'a@example.com' as email"
    )
    assert space.dbt("compile").success
    assert space.weir("baseline").returncode == 0
    assert space.dbt("build").success
    space.edit("models/marts/handles.sql", "md5(", "lower(")
    space.edit("models/marts/scores.py", "1 as n", "email as n")
    assert not space.check().success
    statuses = space.dbt("build").statuses
    assert (statuses["handles"], statuses["scores"]) == ("error", "error")
    assert space.query("select count(*) from handles where handle like '%@%'") == [(0,)]
