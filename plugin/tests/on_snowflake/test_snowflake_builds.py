"""Builds that ran before weir could gate on Snowflake still run, and an erasure says when the old rows expire."""

import re
from datetime import datetime, timedelta, timezone

import pytest

from dbt_weir.features.gate.in_dbt import stage
from dbt_weir.state.releases.history import read_history
from dbt_weir.state.releases.records import Verdict
from dbt_weir.state.store import store_beside

pytestmark = pytest.mark.snowflake
READ = "select id, amount from {{ source('raw', 'sales') }}"
SOURCE = "{name: sales, config: {meta: {erasure: delete}}, columns: [{name: id, config: {meta: {subject: buyer}}}]}"


@pytest.fixture
def shop(project):
    properties = project.sources(SOURCE) + "models: [{name: sales, data_tests: [not_negative]}]"
    project.create({"models/sales.sql": project.merge_model(READ), "models/shop.yml": properties}, gated=["sales"])
    project.create_source("sales", {"id": "int", "amount": "int"}, [(1, 10), (2, 20)])
    return project


def test_a_role_that_may_not_create_schemas_still_builds(shop):
    shop.target.create_schema(shop.target.schema)
    shop.target.role = "no_schemas"
    shop.write_profile(shop.target.output())

    shop.build()

    assert shop.amounts("sales") == {1: 10, 2: 20}


def test_a_refused_preview_stops_no_build_and_is_not_recorded_as_a_pass(shop, monkeypatch):
    shop.build()
    shop.insert("sales", [(3, 30)])
    monkeypatch.setattr(stage, "preview", lambda _: "select no_such_function()")

    shop.build()

    assert shop.amounts("sales") == {1: 10, 2: 20, 3: 30}
    assert shop.working_tables() == set()
    store = store_beside(shop.target.engine, shop.target.engine.profile_schema("shop", shop.target.schema))
    history = read_history(shop.target, store, "model.tiny.sales")
    assert [[test.verdict for test in attempt.tests] for attempt in history] == [[Verdict.PASS], [Verdict.NOT_GATING]]


def test_an_erasure_says_when_time_travel_and_fail_safe_end_and_leaves_the_retention_alone(shop):
    shop.build()
    shop.target.query(f"alter table {shop.source('sales')} set data_retention_time_in_days = 30")

    done = shop.weir("erase", "--subject", "buyer", "--id", "1", "--apply")

    assert (done.code, shop.amounts("sales")) == (0, {2: 20}), done.out + done.err
    times = re.findall(r"\d{4}-\d\d-\d\d \d\d:\d\d", " ".join(done.json["notes"]))
    now = datetime.now(timezone.utc).replace(tzinfo=None)
    # The source and the samples of rejected rows are permanent tables, and dbt builds a transient one.
    expected = [37, 30, 8, 1, 1, 1]
    assert [round((datetime.fromisoformat(time) - now) / timedelta(days=1)) for time in times] == expected
    setting = f"show parameters like 'data_retention_time_in_days' in table {shop.source('sales')}"
    assert shop.target.query(setting)[0][1] == "30"
