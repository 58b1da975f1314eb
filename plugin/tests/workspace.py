"""A dbt project in a scratch folder, with real dbt, DuckDB and `weir` run on it."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).parents[2]
ENFORCED = "enforce: everywhere\n"

_PROJECT = """\
name: tiny
profile: tiny
flags: {send_anonymous_usage_stats: false, require_all_warnings_handled_by_warn_error: true}
on-run-start: ["{{ weir_guard() }}"]
"""
_PROFILES = """\
tiny:
  target: dev
  outputs:
    dev: {type: duckdb, path: warehouse.duckdb, threads: 4}
    prod: {type: duckdb, path: warehouse.duckdb, threads: 4, schema: prod}
"""


@dataclass(frozen=True)
class DbtRun:
    success: bool
    # What a terminal would show.
    log: str
    # By node name: "success", "error", "skipped", ...
    statuses: dict
    messages: dict

    @property
    def summary(self):
        return self.log[self.log.rindex("weir: ") :]


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def tiny(cls, root, files, policy=ENFORCED, setup=""):
        """A project that has opted in. `setup` is SQL that makes its sources."""
        shutil.copytree(ROOT / "macros" / "weir", root / "macros" / "weir")
        space = cls(root)
        space.write({"dbt_project.yml": _PROJECT, "profiles.yml": _PROFILES, "weir.yml": policy, **files})
        if setup:
            space.query(setup)
        return space

    @classmethod
    def reference(cls, root):
        """The reference warehouse, with no data."""
        for name in ("macros", "models", "seeds", "tests"):
            shutil.copytree(ROOT / name, root / name)
        for name in ("dbt_project.yml", "profiles.yml", "weir.yml"):
            shutil.copy(ROOT / name, root)
        return cls(root)

    def copy(self, root):
        # dbt's parse cache holds the absolute path of each seed.
        return Workspace(shutil.copytree(self.root, root, ignore=shutil.ignore_patterns("partial_parse.msgpack")))

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(dedent(text))

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text, f"{name} no longer holds {old!r}"
        (self.root / name).write_text(text.replace(old, new))

    def dbt(self, *args, env=None):
        """Runs in this process, which spares importing dbt each time."""
        from dbt.adapters.duckdb.connections import DuckDBConnectionManager
        from dbt.cli.main import dbtRunner
        from dbt.deprecations import reset_deprecations

        # dbt keeps them for the whole process, and `dbt retry` takes pytest's -m for a deprecated flag of its own.
        reset_deprecations()
        lines = []

        def keep(event):
            if event.info.level != "debug":
                lines.append(event.info.msg)

        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.root)
            for name, value in {"DO_NOT_TRACK": "1", **(env or {})}.items():
                patch.setenv(name, value)
            try:
                flags = ["--log-level", "none", "--log-level-file", "none", "--no-use-colors"]
                outcome = dbtRunner(callbacks=[keep]).invoke([*args, *flags])
            finally:
                # dbt-duckdb would keep the file open, and use it for the next project too.
                DuckDBConnectionManager.close_all_connections()
        results = [result for result in getattr(outcome.result, "results", ()) if hasattr(result, "node")]
        statuses = {result.node.name: str(result.status) for result in results}
        messages = {result.node.name: result.message for result in results}
        return DbtRun(outcome.success, "\n".join(lines), statuses, messages)

    def check(self, *flags, **arguments):
        return self.dbt("run-operation", "weir_check", "--args", json.dumps(arguments), *flags)

    def weir(self, *args):
        command = [Path(sys.executable).with_name("weir"), *args]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True, check=False)

    def report(self, *args):
        """A weir command's JSON."""
        done = self.weir(*args, "--format", "json")
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def nodes(self):
        """The nodes as an audit sees them, by name."""
        from dbt_weir.project.load import load_project

        policy = self.root / "weir.yml"
        project = load_project(self.root / "target" / "manifest.json", policy=policy)
        return {node.name: node for node in project.nodes.values()}

    def evidence(self):
        return json.loads((self.root / "target" / "weir.json").read_text())

    def query(self, sql):
        import duckdb

        with duckdb.connect(self.root / "warehouse.duckdb") as connection:
            return connection.execute(sql).fetchall()

    def relations(self):
        return {name for (name,) in self.query("select table_name from information_schema.tables")}
