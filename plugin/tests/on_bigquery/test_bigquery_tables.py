"""Partitioned tables keep their layout, options and grants, also where they demand a partition filter."""

from datetime import date
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.bigquery

READ = "select id, sold_on, amount from {{ source('raw', 'sales') }}"
WINDOW = "{% set window = weir_window('sold_on', lookback_days=9) %} where sold_on >= {{ window.start }}"
LAYOUT = {
    "partition_by": {"field": "sold_on", "data_type": "date"},
    "cluster_by": ["id"],
    "require_partition_filter": True,
    "partition_expiration_days": 4000,
    "labels": {"team": "sales"},
    "meta": {"keep_releases": 3},
}
FILTERED = "[{not_negative: {config: {where: \"sold_on > '2000-01-01'\"}}}]"
SETTINGS = ("timePartitioning", "clustering", "requirePartitionFilter", "labels")
FIRST = {1: 10, 2: 20}


@pytest.fixture(scope="module")
def shop(project):
    overwrite = {"materialized": "incremental", "incremental_strategy": "insert_overwrite", **LAYOUT}
    newest = READ + "{% if is_incremental() %} where sold_on >= _dbt_max_partition {% endif %}"
    models = {
        "newest": project.model(newest, **overwrite),
        "daily": project.model(READ + WINDOW + " and sold_on < {{ window.end }}", **overwrite),
        "merged": project.merge_model(READ, **LAYOUT),
        "whole": project.table_model(READ.replace("amount", "amount {{ var('extra', '') }}"), **LAYOUT),
    }
    tests = "".join(f"  - {{name: {name}, data_tests: {FILTERED}}}\n" for name in models)
    files = {f"models/{name}.sql": sql for name, sql in models.items()}
    project.create({**files, "models/shop.yml": project.sources("{name: sales}") + "models:\n" + tests}, gated=models)
    rows = [(day, date(2026, 1, day), amount) for day, amount in FIRST.items()]
    project.create_source("sales", {"id": "int", "sold_on": "date", "amount": "int"}, rows)
    project.build()
    return project


def amounts(shop, model):
    return dict(shop.target.query(f"select id, amount from {shop.relation(model)} where sold_on is not null"))


def settings(target, model):
    with target.server.lock:
        table = target.server.project.table(target.schema, model)
    return {name: table[name] for name in SETTINGS}, target.server.project.policies.get((target.schema, model))


def test_weirs_dataset_lies_beside_the_users_and_is_closed_to_readers(shop, target):
    store = target.client.get_dataset(f"{target.schema}_weir")

    assert (store.location, store.max_time_travel_hours) == ("EU", "48")
    assert {entry.entity_id for entry in store.access_entries} == {"projectWriters", "projectOwners"}


def test_a_kept_release_is_a_clone_that_loses_no_partition(shop, target):
    kept = [table for key, table in target.server.project.tables.items() if key[1].startswith("kept_")]

    assert [table["timePartitioning"] for table in kept] == [{"type": "DAY", "field": "sold_on"}] * 4
    assert not [sql for sql in target.server.queries if "kept_" in sql and "as select" in sql]


def test_rows_are_tested_before_they_are_published_and_an_overwritten_partition_does_not_count(shop, target):
    shop.update("sales", "amount = -1", "id = 2")
    target.server.queries.clear()

    run = target.dbt("build", "--select", "newest", "merged")

    assert (run.statuses["newest"], run.statuses["merged"]) == ("error", "error"), run.log
    assert amounts(shop, "newest") == amounts(shop, "merged") == FIRST
    assert not [sql for sql in target.server.queries if "merge into" in sql and "weir_doctor_" not in sql]

    target.query(f"update {shop.relation('newest')} set amount = -5 where sold_on = '2026-01-02'")
    shop.update("sales", "id = 3, amount = 30", "id = 2")
    shop.build("--select", "newest")

    assert amounts(shop, "newest") == {1: 10, 3: 30}


def test_a_backfill_and_its_rollback_change_only_rows(shop, target):
    before = settings(target, "daily")
    shop.update("sales", "amount = 11")

    done = shop.weir("backfill", "--select", "daily", "--start", "2026-01-01", "--end", "2026-01-02", "--restate")

    assert (done.code, amounts(shop, "daily")) == (0, {1: 11, 2: 20}), done.out + done.err

    done = shop.weir("rollback", "daily")

    assert (done.code, amounts(shop, "daily"), settings(target, "daily")) == (0, FIRST, before), done.err


def test_a_rollback_to_other_columns_keeps_the_options_and_the_grants(shop, target):
    shop.build("--select", "whole", "--vars", "{extra: ', 1 as added'}")
    target.query(f"grant `roles/bigquery.dataViewer` on table {shop.relation('whole')} to 'group:a@example.com'")
    before = settings(target, "whole")

    done = shop.weir("rollback", "whole")

    assert (done.code, amounts(shop, "whole"), settings(target, "whole")) == (0, FIRST, before), done.err
    assert [field.name for field in target.client.get_table(f"{target.schema}.whole").schema][-1] == "amount"


def test_a_dataset_that_a_killed_run_left_open_is_closed_and_one_made_by_hand_is_left_alone(target):
    left, by_hand = (target.engine.schema("weir-test", f"{target.schema}_{name}_weir") for name in ("left", "own"))
    target.create_schema(by_hand.name)

    def create(schema, execute):
        connection = SimpleNamespace(query=target.query, with_client=target.with_client, execute=execute)
        target.engine.create_schema(connection, schema)

    def is_open(schema):
        return "projectReaders" in [one.entity_id for one in target.client.get_dataset(schema.name).access_entries]

    def execute_and_die(sql):
        target.query(sql)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        create(left, execute_and_die)
    assert is_open(left)

    for schema in (left, by_hand):
        create(schema, target.query)

    assert (is_open(left), target.client.get_dataset(left.name).labels, is_open(by_hand)) == (False, {}, True)
