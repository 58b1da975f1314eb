"""What needs no server: dbt-spark's statements, Spark's errors, and the formats that Databricks can change."""

import pytest

from dbt_weir.sql.writes import Effect, Write, writes
from dbt_weir.warehouses.errors import without_data
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.relation import Relation

THRIFT = "Database Error\n  org.apache.hive.service.cli.HiveSQLException: Error running query: "


@pytest.mark.parametrize("start", ["insert into table", "insert overwrite", "insert overwrite table"])
def test_a_replay_knows_which_table_an_insert_writes(start):
    assert writes(f"{start} shop.sales select 1", "spark") == [Write(Effect.RELATION, ("shop", "sales"))]


@pytest.mark.parametrize("start", [THRIFT, ""])
def test_an_error_may_name_a_table_but_never_a_value(start):
    missing = "[TABLE_OR_VIEW_NOT_FOUND] The table or view `shop`.`sales` cannot be found. Verify the spelling."
    invalid = "[CAST_INVALID_INPUT] The value 'qqmarker' of the type STRING cannot be cast to INT."

    assert "`sales`" in without_data(start + missing)
    assert without_data(start + invalid).startswith("CAST_INVALID_INPUT")
    assert "qqmarker" not in without_data(start + invalid)


@pytest.mark.parametrize("provider", ["delta", "parquet"])
def test_databricks_changes_rows_only_in_delta(provider):
    class Described:
        def query(self, sql):
            return [("id", "int"), ("", ""), ("# Detailed Table Information", ""), ("Provider", provider)]

    engine, table = engine_for("databricks"), Relation.parse("main.shop.sales")

    assert (engine.why_rows_are_fixed(Described(), table) is None) == (provider == "delta")
