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
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

from dbt.adapters.sql import SQLConnectionManager

import deliveries
from dbt_weir.bridge.destinations import destination_of
from dbt_weir.bridge.runner import Runner, running
from dbt_weir.ports import Estimate
from dbt_weir.project.model import Node
from dbt_weir.warehouses.registry import warehouse_for

ROOT = Path(__file__).parents[1]
SCHEMA = "benchmark"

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


@dataclass(frozen=True)
class Measured:
    name: str
    full_refresh: int
    ordinary: int
    estimate: Estimate
    seconds: float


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

    def by_this_process() -> int:
        return int(Path("/proc/self/io").read_text().split()[1]) if engine == "duckdb" else 0

    def add_query(manager: Any, *args: Any, **kwargs: Any) -> Any:
        # Opening a database is no part of a scan.
        _ = manager.get_thread_connection().handle
        before = by_this_process()
        connection, cursor = send(manager, *args, **kwargs)
        size = cursor._cursor.stats["physicalInputBytes"] if engine == "trino" else by_this_process() - before
        read[connection.name] += size
        return connection, cursor

    with patch.object(SQLConnectionManager, "add_query", add_query):
        yield read


def _run(dbt: Runner, node: Node) -> int:
    print(f"running {node.name}", file=sys.stderr, flush=True)
    # DuckDB then starts with nothing in memory.
    dbt.connection.close()
    with _metered(dbt.project.adapter) as read:
        result = dbt.invoke("run", [node.id])[node.id]
    if not result.succeeded:
        sys.exit(f"{node.name} failed: {result.error}")
    return read[node.id]


def _dry_run(dbt: Runner, node: Node) -> tuple[Estimate, float]:
    dbt.connection.close()
    sql = dbt.invoke("compile", [node.id])[node.id].sql
    merge = destination_of(node, dbt.connection.adapter, dbt.manifest.nodes[node.id].config)
    start = time.perf_counter()
    estimate = warehouse_for(dbt.project.adapter).dry_run(dbt.connection, sql, merge)
    return estimate, time.perf_counter() - start


def _drop_schemas(dbt: Runner) -> None:
    for schema in (SCHEMA, f"{SCHEMA}_raw"):
        dbt.connection.execute(f"drop schema if exists {schema} cascade")


def _measure(dbt: Runner) -> Iterator[Measured]:
    engine = dbt.project.adapter
    models = [node for node in dbt.project.nodes.values() if node.has_query]
    print(f"loading {engine}", file=sys.stderr, flush=True)
    for statement in deliveries.history(engine, f"{SCHEMA}_raw"):
        dbt.connection.execute(statement)
    whole = {node.id: _run(dbt, node) for node in models}
    for statement in deliveries.last_day(engine, f"{SCHEMA}_raw"):
        dbt.connection.execute(statement)
    for node in (node for node in models if not node.is_inlined):
        estimate, seconds = _dry_run(dbt, node)
        yield Measured(node.name, whole[node.id], _run(dbt, node), estimate, seconds)


def measure(engine: str) -> list[Measured]:
    with tempfile.TemporaryDirectory() as name:
        _copy_project(Path(name))
        os.chdir(name)
        with running(Path(name), ["--target", engine, "--profiles-dir", name, "--vars", "use_seeds: false"]) as dbt:
            _drop_schemas(dbt)
            try:
                return list(_measure(dbt))
            finally:
                _drop_schemas(dbt)


def report(engine: str, results: list[Measured]) -> Iterator[str]:
    yield f"\n## {engine}\n"
    yield "| Model | Full refresh, MB | Daily run, MB | Estimate, MB | Estimate / read | Accuracy | Dry run, s |"
    yield "|---|---|---|---|---|---|---|"
    for each in results:
        size = each.estimate.bytes
        figures = f"{size / 1e6:.2f} | {size / max(each.ordinary, 1):.2f}" if size is not None else " | "
        yield (
            f"| `{each.name}` | {each.full_refresh / 1e6:.2f} | {each.ordinary / 1e6:.2f} | {figures}"
            f" | {each.estimate.accuracy.value} | {each.seconds:.2f} |"
        )
    reference = [each for each in results if each.name not in PROBES]
    daily, whole = sum(each.ordinary for each in reference), sum(each.full_refresh for each in reference)
    yield f"\nThe reference warehouse's daily run read {daily / 1e6:.1f} of {whole / 1e6:.1f} MB: {daily / whole:.2%}."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="+", choices=["duckdb", "trino"])
    for engine in parser.parse_args().engines:
        print(*report(engine, measure(engine)), sep="\n", flush=True)
