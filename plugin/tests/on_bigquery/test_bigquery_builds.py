"""A build that ran without the gate still runs with it, and what cannot be staged is taken back."""

from datetime import date

import pytest

pytestmark = pytest.mark.bigquery

READ = "select id, sold_on, amount from {{ source('raw', 'sales') }}"
INGESTED = {"field": "sold_on", "data_type": "date", "time_ingestion_partitioning": True}
# Each script is a session of its own, so the second statement cannot be sent without the first.
SCRIPT = "declare answer int64 default 42; insert into {{ source('raw', 'audit') }} values (answer)"


@pytest.fixture(scope="module")
def shop(project):
    floor = {
        "sql_header": "declare oldest date default date '2000-01-01';",
        "incremental_predicates": ["DBT_INTERNAL_DEST.sold_on > oldest"],
    }
    models = {
        "ingested": project.merge_model(READ, partition_by=INGESTED),
        "bounded": project.merge_model(READ, post_hook=SCRIPT, **floor),
        "plain": project.table_model(READ),
    }
    tests = "".join(f"  - {{name: {name}, data_tests: [not_negative]}}\n" for name in models)
    files = {f"models/{name}.sql": sql for name, sql in models.items()}
    properties = project.sources("{name: sales}, {name: audit}") + "models:\n" + tests
    project.create({**files, "models/shop.yml": properties}, gated=models)
    project.create_source("sales", {"id": "int", "sold_on": "date", "amount": "int"}, [(1, date(2026, 1, 1), 10)])
    project.create_source("audit", {"answer": "int"}, [(0,)])
    project.build()
    return project


def test_a_model_that_cannot_be_staged_is_taken_back_and_its_script_waits(shop, target):
    shop.write_profile({**target.output(), "maximum_bytes_billed": 10**9})
    shop.update("sales", "amount = -1")
    target.server.queries.clear()

    run = target.dbt("build")

    shop.write_profile(target.output())
    assert [run.statuses[name] for name in ("ingested", "bounded", "plain")] == ["error"] * 3, run.log
    assert [shop.amounts(name) for name in ("ingested", "bounded", "plain")] == [{1: 10}] * 3
    assert shop.rows(shop.relation("ingested"), "date(_PARTITIONTIME)") == [(date(2026, 1, 1),)]
    assert shop.rows(shop.source("audit")) == [(0,), (42,)]
    assert not [sql for sql in target.server.queries if "stage_" in sql and "_new`" in sql]


def test_a_merge_whose_predicate_has_a_variable_is_published_with_its_script(shop, target):
    shop.update("sales", "amount = 11")

    shop.build("--select", "bounded")

    assert (shop.amounts("bounded"), shop.rows(shop.source("audit"))) == ({1: 11}, [(0,), (42,), (42,)])


def test_a_role_that_is_confined_to_the_users_datasets_builds_without_the_gate(shop, target):
    shop.update("sales", "amount = 12")

    with target.confined():
        shop.write_profile(target.output())
        run = target.dbt("build", "--select", "plain")

    shop.write_profile(target.output())
    assert (run.success, shop.amounts("plain")) == (True, {1: 12}), run.log
