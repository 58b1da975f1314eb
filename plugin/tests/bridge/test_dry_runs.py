"""A figure is of this definition, on this target, with the table that the run reads. Real dbt and DuckDB."""

from types import SimpleNamespace

import duckdb
import pytest

from audited import node
from dbt_weir.bridge.dry_runs import DryRuns
from dbt_weir.project.model import Incremental, Snapshot
from dbt_weir.sql.view_text import with_views_written_out
from dbt_weir.sql.watermarks import Value, bound_by_watermarks, mark_watermarks
from dbt_weir.warehouses.connection import Accuracy, Estimate
from workspace import Workspace

SETUP = """
create schema raw;
create table raw.small as select 1 as id;
create table raw.big as select hash(i) as id from range(500000) as t (i);
"""
FILES = {
    "models/inner_view.sql": "select id from {{ source('raw', 'small') }}",
    "models/outer_view.sql": "select id from {{ ref('inner_view') }}",
    "models/reader.sql": """
        {{ config(materialized='table', meta={'scan_budget': '1 MB'}) }} select id from {{ ref('outer_view') }}
    """,
    "models/schema.yml": "sources: [{name: raw, tables: [{name: small}, {name: big}]}]",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    space = Workspace.tiny(tmp_path_factory.mktemp("views"), FILES, setup=SETUP)
    assert "weir: approved" in space.dbt("build").summary
    return space


def test_a_reader_of_an_edited_view_has_no_figure_until_the_view_is_built(built, tmp_path):
    space = built.copy(tmp_path / "tiny")
    space.edit("models/inner_view.sql", "small", "big")
    assert space.dbt("compile").success
    estimate = space.nodes()["reader"].cost.ordinary
    assert estimate.bytes is None
    assert "inner_view" in estimate.note
    assert "cost/over-budget" in space.dbt("run", "-s", "inner_view", "reader").messages["reader"]
    assert space.nodes()["reader"].cost.ordinary.bytes > 10**6


def test_with_no_record_of_its_build_a_view_is_sized_as_the_project_has_it_too(built, tmp_path):
    space = built.copy(tmp_path / "tiny")
    (space.root / "target/weir.json").unlink()
    assert space.dbt("compile").success
    assert space.nodes()["reader"].cost.ordinary.bytes < 10**6
    space.edit("models/inner_view.sql", "small", "big")
    assert space.dbt("compile").success
    assert space.nodes()["reader"].cost.ordinary.bytes > 10**6


@pytest.mark.parametrize(
    ("dialect", "name"), [("bigquery", "`my-db`.`s`.`v`"), ("snowflake", "db.s.v"), ("trino", '"db"."s"."v"')]
)
def test_a_view_is_written_out_under_its_own_name(dialect, name):
    sql = f"with v as (select 'é' from {name}) select 1 from v join {name} as b using (id)"
    expected = (
        f"with v as (select 'é' from ( select 2 ) as {name.split('.')[2]}) select 1 from v join ( select 2 ) as b"
    )
    assert with_views_written_out(sql, dialect, {name: "select 2"}).replace("\n", " ") == f"{expected} using (id)"


def test_a_figure_of_another_target_is_not_used_though_the_names_are_the_same(built, tmp_path):
    space = built.copy(tmp_path / "tiny")
    space.edit("profiles.yml", ", schema: prod", "")
    assert space.nodes()["reader"].cost.target == "dev"
    assert space.dbt("parse", "--target", "prod").success
    reader = space.nodes()["reader"]
    assert reader.code.ordinary
    assert reader.cost is None


@pytest.fixture(scope="module")
def size():
    with duckdb.connect() as database:
        database.execute("create table kept as select range as id from range(500000)")
        connections = SimpleNamespace(
            add_query=None, add_select_query=lambda sql: (None, database.execute(sql)), get_if_exists=lambda: None
        )
        adapter = SimpleNamespace(type=lambda: "duckdb", connections=connections)

        def estimate(*, built=True, **fields):
            branches = SimpleNamespace(is_built=lambda _: built, is_batched=lambda _: False, config_of=lambda _: {})
            model = node("kept", relations=("kept",), **fields)
            return DryRuns(adapter, branches, lambda _: []).estimate(model, rebuild=False, sql="select 1 as id")

        yield estimate


def test_a_built_snapshot_reads_its_own_table(size):
    snapshot = Snapshot(("id",), None, ())
    assert size(snapshot=snapshot, built=False).bytes == 0
    built = size(snapshot=snapshot)
    assert built.accuracy is Accuracy.UPPER_BOUND
    assert built.bytes > 4 * 10**6


def test_a_custom_strategy_has_no_figure(size):
    assert size(incremental=Incremental("append")).bytes == 0
    assert size(incremental=Incremental("my_merge", ("id",))).accuracy is Accuracy.UNKNOWN


@pytest.mark.parametrize("each", [Accuracy.UPPER_BOUND, Accuracy.EXACT])
def test_a_sample_of_batches_is_only_an_estimate(monkeypatch, each):
    monkeypatch.setattr(DryRuns, "_batch", lambda *_: Estimate(1, each, "plan"))
    branches = SimpleNamespace(is_batched=lambda _: True)
    dry_runs = DryRuns(SimpleNamespace(type=lambda: "duckdb"), branches, lambda _: [])
    estimate = dry_runs.estimate(node("daily"), rebuild=True, batches=[(day, day + 1) for day in range(64)])
    assert (estimate.bytes, estimate.accuracy) == (64, Accuracy.ESTIMATE)


@pytest.mark.parametrize(
    ("kind", "written"),
    [("VARCHAR", False), ("varchar(9)", False), ("UUID", False), ("STRUCT(date VARCHAR)", False)]
    + [(kind, True) for kind in ("DATE", "BIGINT", "DECIMAL(9,2)", "timestamp(6) with time zone")],
)
def test_only_a_date_a_time_or_a_number_is_written_into_a_plan(kind, written):
    sql = "select id from events where mark > (select max(mark) from loaded)"
    value = Value(kind, "its value")
    assert (value.text in mark_watermarks(sql, lambda _: value)) is written
    assert (value.text in bound_by_watermarks(sql, "trino", lambda *_: value)) is written
