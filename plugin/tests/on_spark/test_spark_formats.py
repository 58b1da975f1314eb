"""Tables that are not Iceberg's, and the settings that only dbt-spark has."""

from datetime import date, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from dbt_weir.warehouses.relation import Relation
from dbt_weir.warehouses.spark.partitions import partition_values

pytestmark = pytest.mark.spark

READ = "select id, sold_on, amount from {{ source('raw', 'sales') }}"
WINDOWED = "{% set window = weir_window('sold_on', 1) %}" + READ + " where sold_on >= {{ window.start }}"
SOURCE = "{name: sales, config: {loaded_at_field: loaded_at}}"
TESTS = (
    "models: [{name: plain, data_tests: [not_negative]}, {name: months, columns: [{name: id, data_tests: [unique]}]}]"
)


@pytest.fixture(scope="module")
def shop(project, tmp_path_factory):
    overwrite = {"incremental_strategy": "insert_overwrite", "partition_by": "sold_on"}
    latest = READ + "{% if is_incremental() %} where sold_on >= date '2026-02-01' {% endif %}"
    # dbt-spark never sends a header.
    own = {"location_root": str(tmp_path_factory.mktemp("tables")), "sql_header": "set a = b;"}
    files = {
        "models/plain.sql": project.model(WINDOWED, materialized="incremental", file_format="parquet"),
        "models/months.sql": project.model(latest, materialized="incremental", **overwrite, **own),
        "models/shop.yml": project.sources(SOURCE) + TESTS,
    }
    project.create(files, gated=["plain", "months"])
    rows = [(month, date(2026, month, 1), 10, datetime(2026, month, 2)) for month in (1, 2)]
    project.create_source("sales", {"id": "int", "sold_on": "date", "amount": "int", "loaded_at": "instant"}, rows)
    project.build()
    return project


def test_a_parquet_table_is_built_with_no_gate_and_its_rows_are_not_replaced(shop):
    done = shop.weir("backfill", "--select", "plain", "--start", "2026-01-01", "--end", "2026-01-02", "--restate")

    assert (done.code, "file_format" in done.err) == (2, True), done.out + done.err
    assert shop.amounts("plain") == {1: 10, 2: 10}


def test_the_gate_sees_which_partitions_an_overwrite_keeps(shop, target):
    # This id is January's too, and that partition stays.
    shop.update("sales", "id = 1", "id = 2")
    assert target.dbt("run", "--select", "months").statuses["months"] == "error"
    assert shop.amounts("months") == {1: 10, 2: 10}

    # This one is only in the partition that is replaced.
    shop.update("sales", "id = 2, amount = 11", "sold_on = date '2026-02-01'")
    run = target.dbt("run", "--select", "months")

    assert (run.success, shop.amounts("months")) == (True, {1: 10, 2: 11}), run.log


def test_a_replay_writes_nothing_to_the_folder_of_the_real_table(shop, target):
    details = {name: text for name, text, _ in target.query(f"describe extended {shop.relation('months')}")}
    folder = Path(details["Location"].removeprefix("file:"))
    before = set(folder.rglob("*"))

    done = shop.weir("replay", "--select", "months", "--deliveries", "2")

    assert (done.code, set(folder.rglob("*"))) == (0, before), done.out + done.err


def test_an_instant_belongs_to_its_month_in_utc(target, connection):
    [month] = partition_values("months(paid_at)", "sales")
    rows = "values (timestamp '2026-02-01 01:00:00Z') as sales (paid_at)"
    connection.execute("set spark.sql.session.timeZone = America/New_York")

    found = connection.query(f"select string(date({month})) from {rows}")

    connection.execute("set spark.sql.session.timeZone = UTC")
    assert found == [("2026-02-01",)]
    assert partition_values(["sold_on", "bucket(8, id)"], "sales") is None


def test_a_catalog_with_no_views_is_left_ungated(target, connection, tmp_path):
    for key, value in (("", "org.apache.iceberg.spark.SparkCatalog"), (".type", "hadoop"), (".warehouse", tmp_path)):
        connection.execute(f"set spark.sql.catalog.lake{key} = {value}")
    connection.execute("create schema lake.shop")
    view, here, there = SimpleNamespace(materialized="view"), f"{target.schema}.v", "lake.shop.v"

    ungated = target.engine.ungated(connection, {Relation.parse(here): view, Relation.parse(there): view})

    assert list(map(str, ungated)) == [there]
    assert target.engine.table_names(connection, target.engine.schema("", "lake.shop")) == set()
