"""The warehouse behind each dbt adapter."""

from dbt_weir.sql.dialect import Dialect
from dbt_weir.warehouses.athena import ATHENA
from dbt_weir.warehouses.bigquery import BIGQUERY
from dbt_weir.warehouses.databricks import DATABRICKS
from dbt_weir.warehouses.duckdb import DUCKDB
from dbt_weir.warehouses.postgres import POSTGRES
from dbt_weir.warehouses.redshift import REDSHIFT
from dbt_weir.warehouses.snowflake import SNOWFLAKE
from dbt_weir.warehouses.spark import SPARK
from dbt_weir.warehouses.trino import TRINO
from dbt_weir.warehouses.warehouse import Warehouse

_BY_ADAPTER = {
    warehouse.dialect.name: warehouse
    for warehouse in (ATHENA, BIGQUERY, DATABRICKS, DUCKDB, POSTGRES, REDSHIFT, SNOWFLAKE, SPARK, TRINO)
}

# Adapters with no file of their own, whose SQL sqlglot can still read.
_OTHER_DIALECTS = {
    "alloydb": "postgres",
    "clickhouse": "clickhouse",
    "fabric": "fabric",
    "glue": "spark",
    "hive": "hive",
    "materialize": "materialize",
    "mysql": "mysql",
    "oracle": "oracle",
    "sqlite": "sqlite",
    "sqlserver": "tsql",
    "starrocks": "starrocks",
    "synapse": "tsql",
    "teradata": "teradata",
}


def warehouse_for(adapter: str) -> Warehouse:
    name = adapter.lower()
    return _BY_ADAPTER.get(name) or Warehouse(
        title=adapter, dialect=Dialect(name=_OTHER_DIALECTS.get(name, ""), lateral_aliases=True), known=False
    )
