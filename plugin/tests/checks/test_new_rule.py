"""A rule in a new file of checks/rules needs no entry anywhere else, even if its check is new too."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import dbt_weir
from builders import manifest, model

RULE = '''
from dbt_weir.checks.rule import FAIL, Problem, rule


@rule("naming/temporary", default=FAIL)
def name_is_not_temporary(model):
    """A model's name must not start with `tmp_`."""
    if model.node.name.startswith("tmp_"):
        yield Problem("is named like a temporary table", "rename it")
'''


def test_one_new_file_is_enough(tmp_path):
    shutil.copytree(Path(dbt_weir.__file__).parent, tmp_path / "dbt_weir")
    (tmp_path / "dbt_weir/checks/rules/naming.py").write_text(RULE)
    (tmp_path / "target").mkdir()
    (tmp_path / "target/manifest.json").write_text(json.dumps(manifest(model("tmp_orders"), model("orders"))))

    def weir(*arguments):
        command = [sys.executable, "-c", "from dbt_weir.cli.main import main; main()", *arguments, "--format", "json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert not done.stderr
        return done.returncode, json.loads(done.stdout)

    code, report = weir("audit", "--checks", "naming")
    assert (code, report["checks"]["naming"]) == (1, "fail")
    assert [(each["rule"], each["node"]) for each in report["findings"]] == [
        ("naming/temporary", "model.shop.tmp_orders")
    ]
    code, explained = weir("explain", "naming/temporary")
    assert (code, "`tmp_`" in explained["summary"]) == (0, True)
