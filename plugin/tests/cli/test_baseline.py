import json
import subprocess
from pathlib import Path

import pytest

from audited import only_rule
from builders import column, model, source, write

FILE = Path("weir-baseline.jsonl")
PEOPLE = source("people", {"id": "integer", "email": column("varchar", pii="email")})


def leak(name, sql="select email from $people", **config):
    return model(name, sql, folder="marts", **config)


@pytest.fixture(autouse=True)
def put(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *nodes, policy="rules: {contract: 'off', pii/no-erasure: 'off'}": write(
        tmp_path, PEOPLE, *nodes, policy=policy
    )


@pytest.fixture
def news(weir_json):
    def audit(*flags):
        code, report = weir_json("audit", *flags)
        return code, [(f["rule"], f["node"], f["column"]) for f in report["findings"] if not f["in_baseline"]]

    return audit


def test_only_a_new_finding_blocks_wherever_the_old_one_has_moved(put, weir, weir_json, news):
    put(leak("a"))
    assert news()[0] == 1
    assert weir("baseline")[0] == 0
    assert news() == (0, [])
    assert [finding["in_baseline"] for finding in weir_json("audit")[1]["findings"]] == [True]
    assert "baseline" in weir("audit")[1]
    put(leak("a", "-- moved\n\nselect id,\n  lower(email) as email,\n  email as again from $people"))
    assert news() == (1, [("pii/untagged", "model.shop.a", "again")])


def test_an_entry_that_no_longer_applies_is_reported_and_pruned(put, weir, weir_json, news):
    put(leak("fixed"), leak("gone"), leak("stays"))
    weir("baseline")
    put(leak("fixed", "select id from $people"), leak("stays"), leak("new"))
    assert {(rule, node) for rule, node, _ in news()[1]} == {
        ("policy/stale-baseline", "model.shop.fixed"),
        ("policy/stale-baseline", None),
        ("pii/untagged", "model.shop.new"),
    }
    assert news("--select", "stays") == (0, [])
    update = weir_json("baseline", "--prune")[1]
    assert (update["added"], update["removed"], update["total"]) == (0, 2, 1)
    assert news() == (1, [("pii/untagged", "model.shop.new", "email")])


def test_a_selection_accepts_only_its_own_findings_and_keeps_the_others(put, weir, news):
    put(leak("a"), leak("b"), leak("c"))
    weir("baseline", "--select", "a")
    weir("baseline", "--select", "b")
    assert news() == (1, [("pii/untagged", "model.shop.c", "email")])


def test_missing_evidence_is_never_accepted_and_costs_no_entry(put, weir, weir_json, news):
    put(leak("a"))
    weir("baseline")
    before = FILE.read_text()
    put(leak("a", shows=None), model("budgeted", meta={"scan_budget": "1 GB"}))
    left = weir_json("baseline")[1]["findings"]
    assert {finding["node"] for finding in left} == {"model.shop.a", "model.shop.budgeted"}
    assert left[0]["rule"] in weir("baseline")[1]
    assert FILE.read_text() == before
    assert news()[0] == 3


def test_an_accepted_gap_leaves_its_check_unverified(put, weir, weir_json):
    put(leak("a", fields={"language": "python"}))
    assert weir_json("audit")[0] == 3
    weir("baseline")
    code, report = weir_json("audit")
    assert (code, report["checks"]["pii"]) == (0, "unverified")
    put(leak("a", shows=None))
    assert weir_json("audit")[0] == 3


def test_a_crash_is_never_accepted(put, weir, news, monkeypatch):
    only_rule(monkeypatch, lambda model: 1 / 0)
    put(model("a"), policy="")
    weir("baseline")
    assert (news()[0], FILE.exists()) == (3, False)


def test_an_accepted_warning_blocks_once_it_fails(put, weir, news):
    put(leak("a"), policy="rules: {contract: 'off', pii: warn, pii/no-erasure: 'off'}")
    weir("baseline")
    put(leak("a"))
    assert news()[0] == 1


def test_it_opens_as_an_editor_or_a_merge_leaves_it(put, weir, news):
    put(leak("a"), leak("b"))
    weir("baseline")
    lines = FILE.read_text().splitlines()
    FILE.write_bytes("\ufeff".encode() + "\r\n \r\n".join([*lines[::-1], *lines]).encode())
    assert news() == (0, [])


def test_version_1_accepts_what_cannot_have_grown_and_is_then_measured(put, weir, weir_json, news, tmp_path):
    put(leak("a", "select md5(email) as email from $people"), leak("b"))
    entry = {"node": "model.shop.a", "rule": "pii/untagged", "column": "email", "status": "fail"}
    older = '{"weir_baseline":1}\n\n' + json.dumps({**entry, "fingerprint": "ac7474372f6a6627"})
    FILE.write_text(older)
    assert news("--select", "a") == (0, [])
    report = weir_json("baseline", "--prune")[1]
    assert (report["added"], report["measured"], report["total"]) == (0, 1, 1)
    assert news() == (1, [("pii/untagged", "model.shop.b", "email")])
    # A merge may bring the older lines back.
    FILE.write_text(f"{older}\n{FILE.read_text()}{older}")
    assert news("--select", "a") == (0, [])
    put(leak("a"))
    assert news() == (1, [("pii/untagged", "model.shop.a", "email")])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"weir_baseline":3}', "version 3"),
        (b'{"weir_baseline":1}\n<<<<<<< HEAD', "conflict"),
        (b'{"weir_baseline":1}\n{"node":"a"}', "jsonl:2: "),
        (b"node,rule", "version"),
        ('{"weir_baseline":1}'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_damaged_file_is_refused_and_left_as_it_is(put, weir, text, cause):
    put(leak("a"))
    FILE.write_bytes(text)
    for command in ("audit", "baseline"):
        code, _, err = weir(command)
        assert (code, cause in err) == (2, True), err
    assert FILE.read_bytes() == text


def test_two_branches_that_accept_and_fix_neighbours_merge_cleanly(put, weir, news):
    def git(*words):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *who, *words], check=True, capture_output=True)

    def commit(*names):
        put(*map(leak, names))
        weir("baseline")
        git("add", FILE, ".gitattributes")
        git("commit", "-m", "baseline")

    git("init", "-b", "main")
    commit("a", "m", "x", "z")
    git("switch", "-c", "other")
    commit("a", "b", "m", "z")
    git("switch", "main")
    commit("a", "c", "m", "x", "z")
    git("merge", "other")
    put(*map(leak, "abcmz"))
    assert news() == (0, [])


def test_a_change_cannot_approve_itself_by_growing_the_baseline(put, weir, weir_json, tmp_path):
    put(leak("a"), policy="")
    base = write(tmp_path / "base", PEOPLE, leak("a"), policy="")
    assert weir("diff", "--base", str(base))[0] == 0
    weir("baseline")
    code, report = weir_json("diff", "--base", str(base))
    [change] = report["changes"]
    assert (code, change["kind"], "pii/untagged" in change["message"]) == (3, "policy", True)
    base.with_name(FILE.name).write_bytes(FILE.read_bytes())
    assert weir("diff", "--base", str(base))[0] == 0
    FILE.unlink()
    assert weir("diff", "--base", str(base))[0] == 0


def test_a_baseline_outside_the_project_is_not_taken_for_a_new_one(weir, weir_json, tmp_path):
    head = write(tmp_path / "head", PEOPLE, leak("a"))
    base = write(tmp_path / "base", PEOPLE, leak("a"), policy="")
    Path("weir.yml").touch()
    weir("baseline", "--manifest", str(head))
    assert FILE.exists()
    code, report = weir_json("diff", "--manifest", str(head), "--base", str(base))
    assert (code, report["changes"], len(report["gaps"])) == (3, [], 1)
    base.with_name(FILE.name).write_bytes(FILE.read_bytes())
    assert weir("diff", "--manifest", str(head), "--base", str(base))[0] == 0
