"""`weir_stream`, and the measuring of a run, on an engine that may bill by the byte."""

import pytest

from landed import CASES, compiled_cases
from releasing import SALES, build, weir
from workspace import Workspace

pytestmark = pytest.mark.trino

SOLD = """
select id, date '2025-12-31' + interval '1' day * id as sold_on, nullif(id, 5) as amount
from unnest(sequence(1, 5)) as t(id)
"""
PROPERTIES = """\
models:
  - name: sales
    config: {properties: {partitioning: "ARRAY['sold_on']"}, meta: {signal_scan: window}}
"""


def test_weir_stream_finds_what_it_does_on_duckdb(trino, tmp_path):
    queries = compiled_cases(tmp_path, trino.profiles("tiny"))
    found = {name: sorted(trino.query(query), key=str) for name, query in queries.items()}
    assert found == {name: case[-1] for name, case in CASES.items()}


def test_only_the_window_is_measured(trino, tmp_path):
    files = {
        "models/sales.sql": SALES,
        "models/stg_sales.sql": "{{ config(materialized='ephemeral') }}" + SOLD,
        "models/shop.yml": PROPERTIES,
        "profiles.yml": trino.profiles("tiny"),
    }
    trino.query(f"create or replace table sales as {SOLD}")
    space = Workspace.tiny(
        tmp_path, files, "enforce: everywhere\ngate: {select: [sales]}\nrules: {rerun: off, partition: off}"
    )
    build(space)
    done = weir(space, "status", "--format", "json")
    signals = done.json["models"][0]["signals"]
    assert (done.code, signals["rows"], signals["newest"]) == (0, 5, "2026-01-05T00:00:00Z")
    assert (signals["measured_since"], signals["null_rates"]) == ("2026-01-04", {"amount": 0.5})
    assert signals["bytes"] > 0
