import json
from datetime import datetime, timezone

import pytest

from builders import macro, model, source, write
from dbt_weir.errors import InputError
from dbt_weir.project.definitions import Definitions
from dbt_weir.project.evidence import VERSION, Entry, Evidence, update_evidence
from dbt_weir.project.load import load, load_project
from dbt_weir.project.model import Cost, Observed, PartitionKey
from dbt_weir.warehouses.connection import Accuracy, Estimate

PROD = {"schema": "prod"}


@pytest.fixture(autouse=True)
def _no_policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def nodes(*, sql="select {{ f() }} from $e", inner="select 1", body="1", fields=None, **config):
    return [
        source("s", {"id": "int"}),
        macro("f", body),
        model("e", inner, materialized="ephemeral", shows=config.get("shows", "ordinary")),
        model("m", sql, fields=fields, **config),
    ]


def slim(tmp_path, head):
    state = write(tmp_path / "prod", *nodes(fields=PROD), catalog={"model.shop.m": {"a": "int"}})
    return load_project(write(tmp_path / "ci", *head, catalog=False), state=state.parent).nodes


def test_sql_schemas_and_relations_come_from_the_state(tmp_path):
    found = slim(tmp_path, nodes(shows=None))
    assert "from __dbt__cte__e" in found["model.shop.m"].code.ordinary
    assert found["model.shop.m"].relations == ('"db"."main"."m"', '"db"."prod"."m"')
    assert found["model.shop.m"].observed == Observed((("a", "int"),))
    assert found["source.shop.raw.s"].observed == Observed((("id", "int"),))


@pytest.mark.parametrize(
    "change",
    [
        {"sql": "select 2, {{ f() }} from $e"},
        {"inner": "select 2"},
        {"body": "2"},
        {"materialized": "view"},
        {"fields": {"unrendered_config": {"event_time": "d"}}},
    ],
)
def test_a_changed_definition_borrows_no_sql(tmp_path, change):
    assert slim(tmp_path, nodes(shows=None, **change))["model.shop.m"].code.ordinary is None


def test_its_own_sql_wins(tmp_path):
    assert slim(tmp_path, nodes(fields={"compiled_code": "select 9"}))["model.shop.m"].code.ordinary == "select 9"


def test_a_source_is_partitioned_by_the_states_catalog_but_not_by_its_meta(tmp_path):
    state = write(tmp_path / "prod", source("a", {"d": "date"}), source("b", meta={"partition_by": "d"}))
    catalog = json.loads(state.with_name("catalog.json").read_text())
    catalog["sources"]["source.shop.raw.a"]["stats"] = {"partitioning_type": {"value": "d"}}
    state.with_name("catalog.json").write_text(json.dumps(catalog))
    found = load_project(write(tmp_path / "ci", source("a"), source("b")), state=state).nodes
    assert [node.partition_by for node in found.values()] == [(PartitionKey("d"),), ()]


def test_a_wrong_state(tmp_path):
    head = write(tmp_path / "ci", model("m"))
    with pytest.raises(InputError, match=r"manifest\.json: "):
        load_project(head, state=tmp_path)
    with pytest.raises(InputError, match=r"trino.*duckdb"):
        load_project(head, state=write(tmp_path / "prod", model("m"), adapter="trino"))


@pytest.mark.parametrize(
    ("view", "inputs", "is_borrowed"),
    [
        ("select id from $s", "ci/vars", True),
        ("select id from $s where id > 1", "ci/vars", False),
        ("select id from $s", "ci/other vars", False),
    ],
)
def test_a_dry_run_is_borrowed_while_nothing_above_the_model_has_changed(tmp_path, view, inputs, is_borrowed):
    cost = Cost("prod", datetime(2030, 1, 1, tzinfo=timezone.utc), Estimate(7, Accuracy.ESTIMATE, "plan"))

    def state(name, sql, read, saved):
        path = write(tmp_path / name, source("s"), model("v", sql, materialized="view"), model("m", "select * from $v"))
        loaded, read = load(path, catalog=None, policy=None, state=None), {"model.shop.v": read}
        definition = Definitions(loaded.manifest).hashes(loaded.project.nodes.values(), read)["model.shop.m"]
        entries = {"model.shop.m": Entry(definition, cost=saved)}
        update_evidence(path.parent, lambda _: Evidence(VERSION, inputs={"": read}, nodes=entries))
        return path

    prod = state("prod", "select id from $s", "prod/vars", cost)
    found = load_project(state("ci", view, inputs, None), state=prod).nodes["model.shop.m"]
    assert found.cost == (cost if is_borrowed else None)


@pytest.mark.parametrize(("inputs", "is_borrowed"), [("ci/vars", True), ("ci/other vars", False)])
def test_sql_is_borrowed_only_for_the_same_vars(tmp_path, inputs, is_borrowed):
    def state(name, read, **config):
        path = write(tmp_path / name, model("m", "select {{ var('column') }}", **config))
        update_evidence(path.parent, lambda _: Evidence(VERSION, inputs={"": {"model.shop.m": read}}))
        return path

    borrowing = load_project(state("ci", inputs, shows=None), state=state("prod", "prod/vars"))
    assert bool(borrowing.nodes["model.shop.m"].code.ordinary) == is_borrowed
