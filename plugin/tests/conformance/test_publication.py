"""The gate and rollback, for a table, a view and an incremental model."""

from datetime import date
from types import SimpleNamespace

import pytest

from dbt_weir.warehouses.engine import Operation

READ = "select id, sold_on, amount from {{ source('raw', 'sales') }}"
PROPERTIES = (
    "models:\n"
    "  - {name: merged, data_tests: [not_negative], columns: [{name: sold_on, data_tests: [unique]}]}\n"
    "  - {name: whole, data_tests: [not_negative]}\n"
    "  - {name: shown, data_tests: [not_negative]}\n"
)
MODELS = ("merged", "whole", "shown", "parent", "child")
# This can judge `parent` only once that is committed, so a failure must put its rows back.
NO_ID_0 = "select 1 as found from {{ ref('parent') }} as p join {{ ref('child') }} as c on p.id = c.id where p.id = 0"
FIRST = {1: 10, 2: 20, 3: 30}


@pytest.fixture(scope="module")
def shop(project, target):
    project.require(Operation.GATE, Operation.ROLLBACK)
    kept = {"meta": {"keep_releases": 3}}
    recent = READ + "{% if is_incremental() %} where id >= 3 {% endif %}"
    files = {
        "models/merged.sql": project.merge_model(recent, **kept, **target.partition_config("sold_on")),
        "models/whole.sql": project.table_model(READ, **kept),
        "models/parent.sql": project.table_model(READ),
        "models/child.sql": project.table_model("select id, amount from {{ ref('parent') }}"),
        "tests/no_id_0.sql": NO_ID_0,
        "models/shown.sql": "select 1 as id, {{ var('shown', 10) }} as amount",
        "models/shop.yml": project.sources("{name: sales}") + PROPERTIES,
    }
    project.create(files, gated=MODELS)
    rows = [(day, date(2026, 1, day), amount) for day, amount in FIRST.items()]
    project.create_source("sales", {"id": "int", "sold_on": "date", "amount": "int"}, rows)
    project.build()
    return project


@pytest.fixture(scope="module")
def rejected(shop, target):
    """A build that every model fails, and what a reader sees just after it."""
    # The new row of `merged` is sound by itself. It fails only beside the row that the table has for the same day.
    shop.insert("sales", [(4, date(2026, 1, 1), 40), (0, date(2026, 1, 9), -1)])
    run = target.dbt("build", "--vars", "{shown: -1}")
    target.query(f"delete from {shop.source('sales')} where id in (0, 4)")
    return SimpleNamespace(
        run=run,
        amounts={name.lower(): shop.amounts(name) for name in target.tables(target.schema)},
        working_tables=shop.working_tables(),
        attempts=shop.weir("history", "merged").json["attempts"],
    )


def test_a_rejected_publication_leaves_the_old_rows(rejected):
    run = rejected.run
    assert [run.statuses[name] for name in MODELS] == ["error"] * len(MODELS), run.log
    assert rejected.amounts == {**dict.fromkeys(MODELS, FIRST), "shown": {1: 10}}
    assert rejected.working_tables == set()
    assert sorted(attempt["outcome"] for attempt in rejected.attempts) == ["published", "rejected"], run.log


def test_a_killed_build_publishes_nothing_the_next_one_does_and_a_rollback_restores(rejected, shop, target):
    shop.update("sales", "amount = 33", "id = 3")
    shop.insert("sales", [(5, date(2026, 1, 5), 50)])

    target.killed("dbt", ["build", "--select", "merged"], ["amount < 0"])

    assert shop.amounts("merged") == FIRST

    shop.build("--vars", "{shown: 11}")

    assert shop.amounts("merged") == shop.amounts("whole") == {**FIRST, 3: 33, 5: 50}
    assert shop.amounts("shown") == {1: 11}
    for model in ("merged", "whole"):
        done = shop.weir("rollback", model)
        assert done.code == 0, done.out + done.err
        assert shop.amounts(model) == FIRST
    assert shop.working_tables() == set()
