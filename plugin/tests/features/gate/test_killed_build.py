"""SIGKILL just before each kind of statement that publishing sends."""

import json
import subprocess
import sys

import pytest

from dbt_weir.state.releases.records import Outcome, current
from gated import GATE_ALL, NOT_NEGATIVE, READ, SALES, SOURCES, contents, guarded, histories, model
from workspace import Workspace

# Imports dbt once. For each line it forks a build, which kills itself once it has met those words in that order.
BUILDER = """
import json, os, signal, sys
from dbt.cli.main import dbtRunner
import dbt.adapters.duckdb.connections, dbt.task.build, dbt_weir.dbt_plugin.build

for line in sys.stdin:
    name, words = json.loads(line)
    def watch(event):
        if words and event.info.name == "SQLQuery" and words[0] in event.data.sql:
            words.pop(0)
            if not words:
                os.kill(os.getpid(), signal.SIGKILL)
    if not (child := os.fork()):
        flags = ["--log-level", "none", "--log-level-file", "none", "--no-write-json", "--select", name]
        os._exit(not dbtRunner(callbacks=[watch]).invoke(["run", *flags]).success)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""
KEEP = "meta={'keep_releases': 1}"
FILES = {
    "models/totals.sql": model(f"materialized='incremental', unique_key='id', {KEEP}"),
    "models/delivered.sql": model(f"materialized='external', location='delivered.parquet', {KEEP}", READ),
    "models/schema.yml": SOURCES + "models:\n" + guarded(["totals", "delivered"]),
    "macros/mine.sql": NOT_NEGATIVE,
}
PUBLISHED = "'published', '{"
# The model, where it is killed, whether readers then have the new rows, and whether the history can tell.
POINTS = {
    "while testing": ("totals", ["dbt_internal_test"], False, True),
    "with the record written": ("totals", [PUBLISHED, "COMMIT"], False, True),
    "after the commit": ("totals", [PUBLISHED, "COMMIT", "drop table"], True, True),
    "while testing the stage": ("delivered", ["dbt_internal_test"], False, True),
    "before the file is written": ("delivered", ["copy "], False, False),
    "after the file is written": ("delivered", ["copy ", "view"], True, False),
}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    space = Workspace.tiny(tmp_path_factory.mktemp("killed") / "tiny", FILES, GATE_ALL, SALES)
    assert space.dbt("run").success
    return space


@pytest.fixture(scope="module")
def build(space):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", BUILDER], cwd=space.root, **pipes) as builder:

        def run(name, words=()):
            print(json.dumps([name, words]), file=builder.stdin, flush=True)
            return int(builder.stdout.readline())

        yield run


@pytest.mark.parametrize("point", POINTS)
def test_readers_see_the_old_rows_or_the_new_and_the_history_never_claims_others(space, build, point, monkeypatch):
    name, words, is_new, is_known = POINTS[point]
    monkeypatch.chdir(space.root)

    def seen():
        release = current(histories(space, [name])[name])
        claimed = release and space.query(f"select id, amount from main_weir.{release.kept} order by all")
        return contents(space)[name], claimed

    old = seen()[0]
    space.query("update raw.sales set amount = amount + 1")
    new = space.query("select id, amount from raw.sales order by all")
    assert build(name, words) == -9
    rows = new if is_new else old
    assert seen() == (rows, rows if is_known else None)

    assert build(name) == 0
    assert seen() == (new, new)
    assert histories(space, [name])[name][-1].outcome is Outcome.PUBLISHED
    assert len(space.query(f"from information_schema.tables where table_name similar to '(kept|stage)_{name}.*'")) == 1
