"""Databricks cannot run here, so these check the statements that it is sent."""

from types import SimpleNamespace

from dbt_weir.state.releases import undo
from dbt_weir.warehouses.catalog import Column, Definition
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.errors import without_data
from dbt_weir.warehouses.registry import engine_for

DATABRICKS = engine_for("databricks")
SALES, COPY = (DATABRICKS.relation("shop", "marts", name) for name in ("sales", "copy"))


def query(sql):
    if sql.startswith("show views"):
        raise QueryError(without_data("[CROSS_CATALOG_SCHEMA_REFERENCE_NOT_SUPPORTED] Run USE CATALOG first."))
    answers = {
        "show tables": [("marts", "sales", False), ("marts", "shown", False)],
        "show create": [("CREATE TABLE sales (amount INT)",)],
        "describe": [("amount", "int"), ("", ""), ("# Detailed Table Information", ""), ("Provider", "delta")],
    }
    return next(rows for start, rows in answers.items() if sql.startswith(start))


def test_a_schema_outside_the_current_catalog_is_listed():
    assert DATABRICKS.table_names(SimpleNamespace(query=query), SALES.parent) == {"sales", "shown"}


def test_a_table_whose_columns_changed_is_taken_back_without_a_drop_that_would_lose_its_grants():
    sent = []
    before = Definition("table", "CREATE TABLE sales (id INT)", [Column("id", "int")])

    undo.restore(SimpleNamespace(query=query, execute=sent.append), DATABRICKS, undo.Saved(SALES, before, COPY))

    assert sent == [f"create or replace table {SALES} deep clone {COPY}"]


def test_a_view_is_taken_back_with_its_own_grants_and_not_those_of_its_schema():
    sent = []
    answers = {
        "describe": [("id", "int"), ("", ""), ("# Detailed Table Information", ""), ("Type", "VIEW")],
        "show create": [("CREATE VIEW sales AS SELECT 1 AS id",)],
        "show grants": [
            ("all analysts", "SELECT", "TABLE", "shop.marts.sales"),
            ("auditors", "SELECT", "SCHEMA", "shop.marts"),
            ("builder", "OWN", "TABLE", "shop.marts.sales"),
            ("guests", "DENIED_SELECT", "TABLE", "shop.marts.sales"),
        ],
    }
    connection = SimpleNamespace(
        query=lambda sql: next(rows for start, rows in answers.items() if sql.startswith(start)), execute=sent.append
    )
    saved = undo.save(connection, DATABRICKS, SALES, COPY)
    answers["show grants"] = []

    undo.restore(connection, DATABRICKS, saved)

    assert sent[-2:] == [f"grant SELECT on view {SALES} to `all analysts`", f"deny SELECT on view {SALES} to `guests`"]
    assert len(sent) == 4
