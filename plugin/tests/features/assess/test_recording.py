"""Real dbt commands, and what an assessment makes of each."""

import shutil

import pytest

from assessing import blockers, statuses
from dbt_weir.checks.findings import Decision
from dbt_weir.commands.options import Inputs
from dbt_weir.features.assess.command import assessed

pytestmark = pytest.mark.slow

FILES = {
    "models/staged.sql": "select id from {{ source('raw', 'events') }}",
    "models/marts/totals.sql": "{{ config(materialized='table') }} select id from {{ ref('staged') }}",
    "tests/reads_the_graph.sql": """
        select * from {{ ref('totals') }}, {{ source('raw', 'events') }} where {{ graph.nodes is none }}
        """,
    "models/schema.yml": """
        sources:
          - name: raw
            schema: main
            tables:
              - name: events
                config: {loaded_at_field: loaded_at, freshness: {error_after: {count: 2, period: day}}}
        models:
          - name: totals
            columns:
              - name: id
                data_tests:
                  - accepted_values: {arguments: {values: [1, "{{ var('other', 2) }}"], quote: false}}
        """,
}
EVENTS = "create table events as select 1 as id, now()::timestamp as loaded_at"


def assess(space, base="base"):
    inputs = Inputs(space.root / "target/manifest.json", None, space.root / "weir.yml", None, (), False)
    return assessed(inputs, base and space.root.parent / base)


def test_only_a_whole_ordinary_run_of_this_code_approves(tiny):
    space = tiny(FILES, setup=EVENTS)

    def after(*command, **options):
        space.dbt(*command, **options)
        return blockers(assess(space))

    space.dbt("source", "freshness")
    space.dbt("build")
    shutil.copytree(space.root / "target", space.root.parent / "base")
    assert assess(space).decision is Decision.APPROVED
    # As a fresh checkout does.
    (space.root / "models/schema.yml").touch()
    assert assess(space).decision is Decision.APPROVED
    assert after("compile") == {}
    assert after("parse", "--vars", "{other: 3}")["quality"].startswith("1 test (accepted_values")
    assert "another target" in after("parse", "--target", "prod")["quality"]
    assert "ran before a table" in after("run")["quality"]
    assert after("test", "--store-failures") == {}
    assert "--empty" in after("build", "--empty", "--no-write-json")["quality"]
    override = {"WEIR_OVERRIDE": "totals:gate:at night"}
    assert "(totals): ran under WEIR_OVERRIDE" in after("build", env=override)["quality"]

    space.edit("models/staged.sql", "select id", "select id + 5 as id")
    assert "models/staged.sql" in blockers(assess(space))["quality"]
    assert "(totals): ran on tables that are not known" in after("build", "--select", "totals")["quality"]
    assert "(totals): last ran before a table" in after("build", "--select", "staged")["quality"]
    assert "1 build failed: totals" in after("build")["quality"]


def test_a_backfill_or_a_rollback_voids_the_build(tiny):
    config = "materialized='incremental', unique_key='id', event_time='loaded_at', meta={'keep_releases': 2}"
    sql = f"{{{{ config({config}) }}}} select id, loaded_at from {{{{ source('raw', 'events') }}}}"
    window = "{% set window = weir_window('loaded_at', 3) %} where loaded_at >= {{ window.start }}"
    space = tiny({**FILES, "models/marts/totals.sql": sql + window + " and loaded_at < {{ window.end }}"}, setup=EVENTS)
    space.dbt("build")
    space.dbt("build")
    assert "quality" not in blockers(assess(space, None))
    assert space.weir("rollback", "totals").returncode == 0
    assert "(totals): rolled back since it was built" in blockers(assess(space, None))["quality"]
    dates = ("--start", "2020-01-01", "--end", "2020-01-02", "--restate")
    assert space.weir("backfill", "--select", "totals", *dates).returncode == 0
    assert "(totals): backfilled since it was built" in blockers(assess(space, None))["quality"]


def test_with_no_plugin_the_last_command_is_all_that_counts(tiny):
    space = tiny(FILES, setup=EVENTS)
    space.edit("dbt_project.yml", "{{ weir_guard() }}", "")
    space.dbt("build")
    assert blockers(assess(space, None))["quality"].startswith("no test ran before readers had the rows")
    space.dbt("source", "freshness")
    result = assess(space, None)
    assert statuses(result)["freshness"] == "pass"
    assert "no result is saved" in blockers(result)["quality"]
    assert any(line.startswith("run_results.json, which is from another") for line in result.not_inspected)
    assert not list(space.root.glob("target/weir*.json"))


def test_the_reference_warehouse_is_approved(reference):
    shutil.copytree(reference.root / "target", reference.root.parent / "base")
    replayed = reference.weir("replay", "--deliveries", "3", "--format", "github")
    assert replayed.stdout == "weir replay: approved, with 0 findings\n"
    assert list(blockers(assess(reference))) == ["freshness"]
    assert reference.dbt("source", "freshness").success
    report = reference.report("assess", "--base", "../base")
    assert report["decision"] == "approved", report["next_step"]
    # One build is too few for a cost anomaly to show.
    assert [criterion["id"] for criterion in report["gates"] if criterion["status"] != "pass"] == ["spending"]
