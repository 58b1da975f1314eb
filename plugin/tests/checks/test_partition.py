"""The cases in partition/, one file a warehouse.

A case is one model, with `sql`, `config`, `upstream` models, and a dry run's `bytes`. `is` says `pass`, or the status
and the rule of its only kind of finding, whose message or help holds `says`.
Names that start with `_` only hold anchors.
"""

import json
from pathlib import Path

import pytest
import yaml
from msgspec.structs import replace

from audited import scans
from builders import catalog_of, model, project, source, write
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from dbt_weir.project.load import load_project
from dbt_weir.sql.bounds import Verdict
from dbt_weir.warehouses.connection import Accuracy

FOLDER = Path(__file__).with_name("partition")
SOURCES = yaml.safe_load((FOLDER / "sources.yml").read_text())
CASES = [
    pytest.param(path.stem, case, id=f"{path.stem}-{name}")
    for path in sorted(set(FOLDER.glob("*.yml")) - {FOLDER / "sources.yml"})
    for name, case in yaml.safe_load(path.read_text()).items()
    if not name.startswith("_")
]


def findings(loaded):
    return [found for found in run_audit(Facts(loaded), None, ["partition"]).findings if found.node == "model.shop.m"]


def project_of(adapter, case):
    models = {**case.get("upstream", {}), "m": {"sql": case["sql"], **case.get("config", {})}}
    text = " ".join(spec["sql"] for spec in models.values())
    nodes = [source(name, **spec) for name, spec in SOURCES.items() if f"${name}" in text]
    loaded = project(*nodes, *(model(name, **spec) for name, spec in models.items()), adapter=adapter)
    if "bytes" not in case:
        return loaded
    cost = scans(case["bytes"], accuracy=Accuracy(case.get("accuracy", "estimate")))
    return replace(loaded, nodes={**loaded.nodes, "model.shop.m": replace(loaded.nodes["model.shop.m"], cost=cost)})


@pytest.mark.parametrize(("adapter", "case"), CASES)
def test_case(adapter, case):
    found = findings(project_of(adapter, case))
    words = " | ".join(f"{finding.message}; {finding.help}" for finding in found)
    outcomes = {f"{finding.status.value} {finding.rule.removeprefix('partition/')}" for finding in found}
    assert (outcomes or {"pass"}) == {case["is"]}, words
    assert case.get("says", "") in words
    assert "{column}" not in words


@pytest.mark.parametrize(("condition", "rules"), [("true", ["partition/missing-filter"]), ("dt = '2026-03-01'", [])])
def test_a_source_is_partitioned_by_the_catalog(tmp_path, condition, rules):
    nodes = (source("events"), model("m", f"select id from $events where {condition}"))
    path = write(tmp_path, *nodes, adapter="bigquery")
    catalog = catalog_of({"source.shop.raw.events": {"id": "INT64", "dt": "DATE"}})
    catalog["sources"]["source.shop.raw.events"]["stats"] = {"partitioning_type": {"value": "dt", "include": True}}
    path.with_name("catalog.json").write_text(json.dumps(catalog))
    assert [finding.rule for finding in findings(load_project(path))] == rules


def test_a_finding_shows_the_views_on_the_way():
    views = {"a": {"sql": "select * from $events", "materialized": "view"}}
    views["b"] = {"sql": "select * from $a", "materialized": "ephemeral"}
    [finding] = findings(project_of("duckdb", {"sql": "select id from $b", "upstream": views}))
    assert finding.via == ("raw.events", "a", "b", "m")


def test_a_query_with_no_partitioned_table_judges_no_filter(monkeypatch):
    judged = []
    monkeypatch.setattr("dbt_weir.sql.scans.verdict", lambda *arguments: judged.append(arguments) or Verdict())
    assert not findings(project_of("duckdb", {"sql": "select id from $orders where amount > 1"}))
    assert not judged
    assert findings(project_of("duckdb", {"sql": "select id from $events where id > 1"}))
    assert judged
