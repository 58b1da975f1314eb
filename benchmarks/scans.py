"""What the reference warehouse reads at 10 million premiums, and how near the dry runs come. Prints Markdown.

python benchmarks/scans.py duckdb trino
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

from dbt.adapters.sql import SQLConnectionManager
from dbt.task.run import ModelRunner
from dbt_common.exceptions import DbtRuntimeError

import deliveries
from dbt_weir.bridge.connection import AdapterConnection
from dbt_weir.bridge.destinations import destination_of
from dbt_weir.bridge.runner import Runner, running
from dbt_weir.project.model import Kind, Node
from dbt_weir.warehouses.connection import Estimate
from dbt_weir.warehouses.estimates import with_lookups
from dbt_weir.warehouses.registry import engine_for
from scans_report import PROBE, Measured, Results, report

ROOT = Path(__file__).parents[1]
SCHEMA = "benchmark"
# The models with these tags are examples of other features. The share is given with them and without.
EXAMPLES = ("experiments", "ml")

_MONTH_AGO, _QUARTER_AGO = (deliveries.LAST_DAY - timedelta(days=days) for days in (30, 90))
_TOTALS = "select broker_id, sum(amount) as amount from {{ ref('fct_premiums') }} WHERE group by 1"
_NEW_ROWS = f"""
{{{{ config(materialized='incremental', SETTINGS) }}}}
select * from {{{{ source('raw', 'premiums') }}}}
where loaded_at > {{% if is_incremental() %}} BOUND {{% else %}} timestamp '{_QUARTER_AGO} 00:00:00' {{% endif %}}
"""
_WATERMARK = "(select max(loaded_at) from {{ this }})"
_MERGE = "incremental_strategy='merge', unique_key='premium_id'"
# Models of the benchmark's own, one for each way to filter. They do not count toward the share.
PROBES = {
    "no_filter": _TOTALS.replace("WHERE", ""),
    "constant_filter": _TOTALS.replace("WHERE", f"where booked_on >= date '{_QUARTER_AGO}'"),
    "constant_merge": _NEW_ROWS.replace("SETTINGS", _MERGE).replace("BOUND", f"timestamp '{_MONTH_AGO} 00:00:00'"),
    "watermark_append": _NEW_ROWS.replace("SETTINGS", "incremental_strategy='append'").replace("BOUND", _WATERMARK),
    "watermark_merge": _NEW_ROWS.replace("SETTINGS", _MERGE).replace("BOUND", _WATERMARK),
}


def _copy_project(folder: Path) -> None:
    """Without weir's guard, so that only the models' own statements are counted."""
    for name in ("macros", "models", "seeds", "tests"):
        shutil.copytree(ROOT / name, folder / name)
    settings = (ROOT / "dbt_project.yml").read_text().replace("{{ weir_guard() }}", "")
    (folder / "dbt_project.yml").write_text(f"{settings}    probes:\n      +materialized: table\n")
    profiles = (ROOT / "profiles.yml").read_text().replace("schema: main", f"schema: {SCHEMA}")
    (folder / "profiles.yml").write_text(profiles.replace("type: duckdb", f"type: duckdb\n      schema: {SCHEMA}"))
    (folder / "models" / "probes").mkdir()
    for name, sql in PROBES.items():
        (folder / "models" / "probes" / f"{name}.sql").write_text(sql)


@contextmanager
def _metered(engine: str) -> Iterator[Counter[str]]:
    """The bytes that each node's statements read: Trino's own count, or for DuckDB the kernel's."""
    read: Counter[str] = Counter()
    send = SQLConnectionManager.add_query

    def add_query(manager: Any, *args: Any, **kwargs: Any) -> Any:
        # Opening a database is no part of a scan.
        _ = manager.get_thread_connection().handle
        before = _counters() if engine == "duckdb" else ""
        connection, cursor = send(manager, *args, **kwargs)
        # The kernel counts the reading of its counters too.
        size = _rchar(_counters()) - _rchar(before) - len(before) if before else None
        read[connection.name] += cursor._cursor.stats["physicalInputBytes"] if size is None else size
        return connection, cursor

    with patch.object(SQLConnectionManager, "add_query", add_query):
        yield read


def _counters() -> str:
    return Path("/proc/self/io").read_text()


def _rchar(counters: str) -> int:
    return int(counters.split()[1])


def _run(dbt: Runner, nodes: Sequence[Node]) -> Counter[str]:
    _say(f"running {', '.join(node.name for node in nodes)}")
    # DuckDB then starts with nothing in memory.
    dbt.connection.close()
    with _metered(dbt.project.adapter) as read:
        results = dbt.invoke("run", [node.id for node in nodes], flags=("--threads", "1"))
    for node_id, result in results.items():
        if not result.succeeded:
            sys.exit(f"{node_id} failed: {result.error}")
    return read


def _dry_run(dbt: Runner, node: Node) -> tuple[Estimate, float]:
    engine = dbt.project.adapter
    # A build sizes the SQL that is about to run, which `dbt compile` need not give. So the run is stopped there.
    with _metered(engine) as looked_up, patch.object(ModelRunner, "execute", side_effect=DbtRuntimeError("")) as stop:
        dbt.invoke("run", [node.id])
    sql = stop.call_args.args[0].compiled_code
    merge = destination_of(node, dbt.connection.adapter, dbt.manifest.nodes[node.id].config)
    dbt.connection.open()
    start = time.perf_counter()
    estimate = engine_for(engine).dry_run(AdapterConnection(dbt.connection.adapter), sql, merge)
    seconds = time.perf_counter() - start
    # As in a build, where only Trino tells what the model's Jinja has read.
    return with_lookups(estimate, looked_up[node.id] if engine == "trino" else 0), seconds


def _drop_schemas(dbt: Runner) -> None:
    for schema in (SCHEMA, f"{SCHEMA}_raw"):
        dbt.connection.execute(f"drop schema if exists {schema} cascade")


def _load(dbt: Runner, days: int) -> None:
    nodes = dbt.project.nodes.values()
    _say(f"loading {dbt.project.adapter}")
    for statement in deliveries.history(dbt.project.adapter, f"{SCHEMA}_raw", days):
        dbt.connection.execute(statement)
    # A source that has no deliveries stays empty.
    for source in (node for node in nodes if node.kind is Kind.SOURCE):
        columns = ", ".join(f"{column.name} {column.data_type}" for column in source.columns)
        dbt.connection.execute(f"create table if not exists {source.relations[0]} ({columns})")
    dbt.invoke("seed", [node.id for node in nodes if node.kind is Kind.SEED])


def _measure(dbt: Runner, days: int) -> Results:
    engine, nodes = dbt.project.adapter, dbt.project.nodes
    _load(dbt, days)
    models = [node for node in nodes.values() if node.has_query]
    # Trino counts each statement's bytes itself, so one command can build all the models.
    batches = [models] if engine == "trino" else _one_table_each(models)
    whole = sum((_run(dbt, batch) for batch in batches), Counter())
    for statement in deliveries.last_day(engine, f"{SCHEMA}_raw"):
        dbt.connection.execute(statement)
    measured = []
    for node in (node for node in models if not node.is_inlined):
        dbt.connection.close()
        estimate, seconds = _dry_run(dbt, node)
        daily = _run(dbt, [node])[node.id]
        measured.append(Measured(node.name, whole[node.id], daily, estimate, seconds, _kind(node)))
    [(version,)] = dbt.connection.query("select version()")
    return Results(engine, version, days * deliveries.PER_DAY["premiums"], measured)


def _kind(node: Node) -> str:
    return PROBE if node.name in PROBES else next((tag for tag in EXAMPLES if tag in node.tags), "")


def _one_table_each(models: Sequence[Node]) -> Iterator[list[Node]]:
    """In order, each with the views before it."""
    batch: list[Node] = []
    for node in models:
        batch.append(node)
        if not node.is_inlined or node is models[-1]:
            yield batch
            batch = []


def _say(progress: str) -> None:
    print(time.strftime("%H:%M:%S"), progress, file=sys.stderr, flush=True)


def measure(engine: str, days: int) -> Results:
    with tempfile.TemporaryDirectory() as name:
        _copy_project(Path(name))
        os.chdir(name)
        with running(Path(name), ["--target", engine, "--profiles-dir", name, "--vars", "use_seeds: false"]) as dbt:
            _drop_schemas(dbt)
            try:
                return _measure(dbt, days)
            finally:
                _drop_schemas(dbt)
                os.chdir(ROOT)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="+", choices=["duckdb", "trino"])
    parser.add_argument("--days", type=int, default=deliveries.DAYS, help="of premiums and claims, for a quicker try")
    arguments = parser.parse_args()
    if not 2 <= arguments.days <= deliveries.DAYS:
        parser.error(f"--days must be from 2 to {deliveries.DAYS}")
    for engine in arguments.engines:
        print(*report(measure(engine, arguments.days)), sep="\n", flush=True)
