"""The pre-commit hooks and the GitHub workflow, run on a small project in git."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from workspace import ROOT, Workspace

pytestmark = pytest.mark.slow

CONTRACT = """\
models:
  - name: orders
    config: {access: public, contract: {enforced: true}}
    columns: [{name: id, data_type: integer}]
"""
AUTHOR = {f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


@pytest.fixture
def space(tmp_path):
    ignored = "target/\nlogs/\n*.duckdb\n.user.yml\n"
    files = {"models/orders.sql": "select 1 as id", "models/orders.yml": CONTRACT, ".gitignore": ignored}
    return Workspace.tiny(tmp_path / "shop", files)


def bash(space, script):
    outside = space.root.parent
    environment = {
        **os.environ,
        **AUTHOR,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "DO_NOT_TRACK": "1",
        "PRE_COMMIT_HOME": str(outside / "pre-commit"),
        "RUNNER_TEMP": str(outside),
        "GITHUB_STEP_SUMMARY": str(outside / "summary.md"),
    }
    return subprocess.run(["bash", "-ec", script], cwd=space.root, env=environment, capture_output=True, text=True)


def test_the_hooks_let_a_sound_commit_through_and_stop_a_broken_one(space):
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    space.write({".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})})
    sound = bash(space, "git init; pre-commit install; git add .; git commit -m sound")
    assert sound.returncode == 0, sound.stderr
    space.write({"models/orders.sql": "select 1 as key"})
    broken = bash(space, "git commit -am broken")
    assert (broken.returncode, "fail contract/mismatch" in broken.stderr) == (1, True)


def test_the_workflow_fails_a_breaking_pull_request_and_still_writes_its_reports(space):
    bash(space, "git init -b main; git add .; git commit -m base; git switch -c change")
    space.write({"models/orders.sql": "select 1 as key"})
    bash(space, "git commit -am change; git switch main; git merge --no-ff -m merge change")
    steps = yaml.safe_load((ROOT / "examples/weir-pull-request.yml").read_text())["jobs"]["weir"]["steps"]
    scripts = {step["name"]: step["run"] for step in steps if "run" in step and step["name"] != "Install"}
    codes = {name: bash(space, script).returncode for name, script in scripts.items()}
    assert {name: code for name, code in codes.items() if code} == {"Audit": 1, "Diff": 1}
    assert "blocked" in (space.root.parent / "summary.md").read_text()
    results = json.loads((space.root.parent / "weir.sarif").read_text())["runs"][0]["results"]
    assert "contract/mismatch" in {result["ruleId"] for result in results}
