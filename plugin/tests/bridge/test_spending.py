"""Shared budgets, history, tests' cost, orphans and skew, with real dbt on DuckDB."""

from types import SimpleNamespace

import pytest

from audited import node
from dbt_weir.bridge.meter import Meter
from dbt_weir.bridge.spending import Spending
from dbt_weir.project.evidence import Evidence
from workspace import ROOT, Workspace

SETUP = """
create schema raw;
create table raw.events as select hash(i) as id, if(i % 2 = 0, null, i) as shop from range(200000) as t (i);
create table raw.few as select 1 as id;
create table left_behind as select 1 as id;
create table switched_off as select 1 as id;
create table landed as select 1 as id;
"""
FILES = {
    "models/first.sql": "{{ config(materialized='table') }} select * from {{ source('raw', 'events') }}",
    "models/second.sql": """
        {{ config(materialized='table') }}
        -- {{ ref('first') }}
        select id from {{ source('raw', 'events') }} union all select id from {{ source('raw', 'few') }}
    """,
    "models/switched_off.sql": "{{ config(enabled=false) }} select 1 as id",
    "models/schema.yml": """
        sources:
          - {name: raw, tables: [{name: events}, {name: few}]}
          - {name: main, tables: [{name: landed}]}
        models:
          - name: first
            columns:
              - {name: id, data_tests: [{weir_skew: {name: even}}]}
              - name: shop
                data_tests:
                  - weir_skew: {name: hot, config: {severity: warn}}
                  - weir_skew: {name: at_its_share, arguments: {max_share: 0.5}}
                  - weir_skew: {name: too_few_rows, arguments: {min_rows: 200001}}
    """,
}
POLICY = "enforce: everywhere\nunverified: stop\ncost: {invocation: {scan_budget: %s}}\n"


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    space = Workspace.tiny(tmp_path_factory.mktemp("spending") / "tiny", FILES, POLICY % "1 GB", SETUP)
    space.write({"tests/generic/weir_skew.sql": (ROOT / "tests/generic/weir_skew.sql").read_text()})
    roomy = space.dbt("build")
    total = sum(runs[0]["estimate"] for runs in space.evidence()["history"].values())
    space.write({"weir.yml": POLICY % (total - 1)})
    tight, checked = space.dbt("run"), space.check()
    return SimpleNamespace(
        space=space, roomy=roomy, tight=tight, checked=checked, cost=space.report("cost"), total=total
    )


def test_the_three_entry_points_agree_on_a_shared_budget(story):
    assert "weir: approved" in story.roomy.summary
    assert (story.tight.statuses["first"], story.tight.statuses["second"]) == ("success", "error")
    assert "cost/over-total" in story.tight.messages["second"]
    assert not story.checked.success
    assert "cost/over-total" in story.checked.log
    assert [finding["rule"] for finding in story.cost["findings"]] == ["cost/over-total"]
    assert story.cost["totals"][0]["bytes"] == story.total


def test_a_full_refresh_leaves_the_invocation_s_budget_to_the_other_models(story, tmp_path):
    first = "{{ config(materialized='incremental') }} select * from {{ source('raw', 'events') }}"
    first += " {% if is_incremental() %} where id > (select max(id) from {{ this }} where shop > 0) {% endif %}"
    files = {**FILES, "models/first.sql": first, "models/schema.yml": FILES["models/schema.yml"].split("models:")[0]}
    space = Workspace.tiny(tmp_path / "tiny", files, POLICY % (story.total - 1), SETUP)

    assert space.dbt("run").statuses["second"] == "success"


def test_only_the_runs_that_ran_are_kept(story):
    kept = {row["node"]: len(row["history"]) for row in story.cost["models"]}
    assert kept == {"model.tiny.first": 2, "model.tiny.second": 1}


def test_the_largest_scan_and_the_tests_stand_beside_a_model(story):
    rows = {row["node"].rpartition(".")[2]: row for row in story.cost["models"]}
    assert rows["second"]["largest_scan"]["relation"].endswith("raw.events")
    assert rows["first"]["test_bytes"] > rows["first"]["bytes"] / 2
    assert rows["second"]["test_bytes"] is None


def test_an_orphan_is_listed_and_left_alone(story):
    assert story.cost["orphans"] == ["warehouse.main.left_behind"]
    assert "left_behind" in story.space.relations()


def test_a_hot_key_is_found_even_if_it_is_null(story):
    statuses = [story.roomy.statuses[name] for name in ("hot", "even", "at_its_share", "too_few_rows")]
    assert statuses == ["warn", "pass", "pass", "pass"]


def test_history_keeps_the_engine_s_own_figure_and_the_newest_runs_of_each_target():
    evidence, model = Evidence(1), node()
    for target, size in [("prod", 7), *(("dev", size) for size in range(40))]:
        spending = Spending(target)
        spending.ran(model, None, size, rebuild=False)
        evidence = spending.added_to(evidence, [model.id])
    assert [run.actual for run in evidence.history[model.id]] == [7, *range(10, 40)]
    assert Spending("prod").added_to(evidence, []).history == {}


class Connections:
    """As dbt-trino and dbt-snowflake: each statement's cursor passes through `get_response`."""

    def __init__(self, history):
        self.history = history

    @classmethod
    def get_response(cls, cursor):
        return SimpleNamespace(query_id=cursor.id)

    def get_if_exists(self):
        return None

    def add_select_query(self, sql):
        assert "in ('q0', 'q1')" in sql
        if isinstance(self.history, Exception):
            raise self.history
        return None, SimpleNamespace(description=None, fetchall=lambda: [self.history])

    add_query = add_select_query


@pytest.mark.parametrize(
    ("kind", "statistics", "response", "history", "actual"),
    [
        ("bigquery", [], {"bytes_processed": 70, "bytes_billed": 10**7}, None, 70),
        ("bigquery", [], {"code": "CREATE VIEW"}, None, None),
        ("duckdb", [], None, None, None),
        ("trino", [{"physicalInputBytes": 30}, {"physicalInputBytes": 40}], {}, None, 70),
        ("trino", [{"physicalInputBytes": 30}, {}], {}, None, None),
        ("snowflake", [None, None], {}, (2, 70), 70),
        ("snowflake", [None, None], {}, (1, 30), None),
        ("snowflake", [None, None], {}, RuntimeError("no current database"), None),
    ],
)
def test_the_actual_is_of_every_statement_or_is_not_given(kind, statistics, response, history, actual):
    adapter = SimpleNamespace(type=lambda: kind, connections=Connections(history))

    def execute():
        for index, stats in enumerate(statistics):
            # dbt asks twice: once for its log, and once for the result.
            for _ in range(2):
                adapter.connections.get_response(SimpleNamespace(id=f"q{index}", _cursor=SimpleNamespace(stats=stats)))
        return SimpleNamespace(adapter_response=response)

    assert Meter(adapter).run(execute, may_query=True)[1] == actual
