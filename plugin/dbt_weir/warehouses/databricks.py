"""Databricks, from its documentation. Not run against the real service. Its SQL and its pruning are Spark's."""

from msgspec.structs import replace

from dbt_weir.warehouses.spark import SPARK

DATABRICKS = replace(
    SPARK, title="Databricks", dialect=replace(SPARK.dialect, name="databricks"), keyed_strategy="merge"
)
