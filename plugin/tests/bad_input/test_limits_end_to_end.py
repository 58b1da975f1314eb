"""Huge and hostile input, through whole commands. The caps on memory and processor time are guards, not measures."""

import json
import subprocess
import sys

import pytest

from builders import column, model, project, source, write
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import requested_checks, run_audit
from dbt_weir.errors import InputError
from dbt_weir.project.artifacts import MAX_ARTIFACT_BYTES
from dbt_weir.sql import deadline

EVENTS = source(
    "events", {"id": "int", "day": "date", "email": column("text", pii="email")}, meta={"partition_by": "day"}
)
# Runs each command of standard input in one capped process, and prints how each ended.
CAPPED = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (900 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from dbt_weir.cli.main import run
for args in json.load(sys.stdin):
    with contextlib.redirect_stderr(io.StringIO()) as said:
        print(json.dumps([run([*args, "--output", "out.json"]), said.getvalue()]))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")


def capped(folder, *commands):
    pipes = {"input": json.dumps(commands), "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", CAPPED], cwd=folder, check=False, **pipes)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def repeated(form, times, between=" "):
    return between.join(form.format(n=n, m=n + 1) for n in range(times))


DAY = "'2026-01-01'"
BOUNDED = {
    "listed": f"select id from $events where day in ({repeated(DAY, 10_000, ',')})",
    "aliased": f"select day as a0, {repeated('coalesce(a{n}, a{n}) as a{m}', 60, ',')} from $events where day > {DAY}",
    "joined": f"select e0.id from $events e0 {repeated('join $events e{m} using (day)', 150)} where day > {DAY}",
    "liked": f"select * like '{'%a' * 25}%' from (select 1 as {'a' * 25}, 2 as {'b' + 'a' * 24 + 'b' * 40})",
    "globbed": f"select id from $events where day > {DAY} and email in ({repeated(repr('/*{n}'), 10_000, ',')})",
}
UNREADABLE = {
    "padded": f"select {repeated('{n}', 20_000, ',')}, {'date(' * 40}1{')' * 40}",
    "nested": f"select {'(' * 5_000}1{')' * 5_000}",
    "long": "select 1" + " " * 5_000_000,
}


@pytest.mark.slow
def test_a_pathological_model_is_unverified_and_the_others_are_judged(tmp_path):
    models = [model(name, sql) for name, sql in (BOUNDED | UNREADABLE).items()]
    write(tmp_path, EVENTS, *models, model("whole", "select id from $events"))
    assert capped(tmp_path, ["audit", "--format", "json"]) == [[1, ""]]
    findings = json.loads((tmp_path / "out.json").read_text())["findings"]
    by_status = {
        status: {one["node"].rpartition(".")[2] for one in findings if one["status"] == status}
        for status in ("fail", "unverified")
    }
    assert by_status == {"fail": {"whole"}, "unverified": set(UNREADABLE)}


def test_a_query_past_the_time_limit_is_unverified(monkeypatch):
    def messages():
        facts = Facts(project(EVENTS, model("slow", "select id from $events where day > '2026-01-01'")))
        found = run_audit(facts, None, requested_checks(["lineage"])).findings
        return [finding.message for finding in found if finding.status.value == "unverified"]

    assert messages() == []
    monkeypatch.setattr(deadline, "MAX_SECONDS", 0)
    assert "takes more than the limit" in messages()[0]


def test_a_file_past_a_limit_is_refused(tmp_path):
    text = write(tmp_path, model("m", meta={"note": "DEEP"})).read_text()
    refused = {
        "brackets/weir.yml": ("rules: " + "[a, " * 200_000, "more than 20 levels"),
        "dashes/weir.yml": ("- " * 200_000, "more than 20 levels"),
        "long/weir.yml": ("#" * 1_000_001, "larger than the limit"),
        "deep/manifest.json": (text.replace('"DEEP"', "[" * 200_000 + "]" * 200_000), "nested"),
        "deep_catalog/catalog.json": ('{"other": ' + "[" * 200_000, "nested"),
        "deep_evidence/weir.json": ('{"other": ' + "[" * 200_000, "damaged"),
        **{f"huge_{name}/{name}.json": (None, "larger than the limit") for name in ("manifest", "catalog", "weir")},
    }
    commands = []
    for name, (content, _) in refused.items():
        path = tmp_path / name
        path.parent.mkdir()
        path.with_name("manifest.json").write_text(text)
        with path.open("w") as file:
            # A sparse file, which takes no room.
            file.write(content) if content else file.truncate(MAX_ARTIFACT_BYTES + 1)
        policy = ["--policy", name] if name.endswith(".yml") else []
        commands.append(["audit", "--manifest", str(path.with_name("manifest.json")), *policy])
    for (code, said), (name, (_, cause)) in zip(capped(tmp_path, *commands), refused.items(), strict=True):
        assert (code, name in said, cause in said) == (2, True, True), said


@pytest.mark.parametrize("depth", [100, 400, 900])
def test_deep_values_are_read_or_refused_and_crash_nothing(tmp_path, depth):
    path = write(tmp_path, model("m", meta={"note": "DEEP"}, setting="DEEP"))
    write(tmp_path / "base", model("m"))
    path.write_text(path.read_text().replace('"DEEP"', '{"a": ' * depth + "1" + "}" * depth))
    for code, said in capped(tmp_path, ["audit"], ["diff", "--base", "base/target"], ["assess"]):
        assert said == "" or (depth > 100 and code == 2 and "nested" in said), said[-1500:]


@pytest.mark.parametrize("config", [{"contract": {"enforced": "yes"}}, {"meta": "x"}, {"materialized": 7}])
def test_a_retyped_setting_is_refused_and_named(config):
    with pytest.raises(InputError, match=rf"config of model\.shop\.m .*\$\.{next(iter(config))}"):
        project(model("m", **config))
