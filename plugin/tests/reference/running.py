"""Run dbt in this process, where an invocation costs a fraction of a new process's time."""

import shutil
from pathlib import Path

import duckdb
import pytest
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner

ROOT = Path(__file__).parents[3]


def copy_warehouse(folder):
    """A copy without weir's guard: these tests are about what the models compute."""
    for name in ("macros", "models", "seeds", "tests"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "profiles.yml", folder)
    settings = (ROOT / "dbt_project.yml").read_text()
    (folder / "dbt_project.yml").write_text(settings.replace("{{ weir_guard() }}", ""))
    return folder


def dbt(folder, *args, succeeds=True):
    """Returns each node's result by name, and the windows that were logged."""
    windows = []

    def keep_windows(event):
        if event.info.name == "JinjaLogInfo" and " window " in event.info.msg:
            windows.append(event.info.msg)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("DO_NOT_TRACK", "1")
        try:
            outcome = dbtRunner(callbacks=[keep_windows]).invoke([*args, "--quiet", "--log-level-file", "none"])
        finally:
            # dbt-duckdb would keep the file open, and use it for the next project too.
            DuckDBConnectionManager.close_all_connections()
    assert outcome.exception is None
    results = {result.node.name: result for result in outcome.result.results}
    assert outcome.success is succeeds, {name: result.message for name, result in results.items()}
    return results, windows


def query(folder, sql, *parameters):
    with duckdb.connect(folder / "warehouse.duckdb") as connection:
        return connection.execute(sql, parameters).fetchall()


def tables(folder):
    """The rows of every model that stores any."""
    names = query(folder, "select table_name from duckdb_tables() where schema_name = 'main'")
    return {name: query(folder, f"select * from {name} order by all") for (name,) in names}
