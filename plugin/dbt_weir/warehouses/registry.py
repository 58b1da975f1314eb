"""The warehouse behind each dbt adapter."""

from dbt_weir.sql.dialect import Dialect
from dbt_weir.warehouses.athena.engine import ATHENA
from dbt_weir.warehouses.bigquery.engine import BIGQUERY
from dbt_weir.warehouses.databricks.engine import DATABRICKS
from dbt_weir.warehouses.duckdb.engine import DUCKDB
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.postgres.engine import POSTGRES
from dbt_weir.warehouses.redshift.engine import REDSHIFT
from dbt_weir.warehouses.snowflake.engine import SNOWFLAKE
from dbt_weir.warehouses.spark.engine import SPARK
from dbt_weir.warehouses.trino.engine import TRINO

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


def engine_for(adapter: str) -> Engine:
    name = adapter.lower()
    return _BY_ADAPTER.get(name) or Engine(
        title=adapter, dialect=Dialect(name=_OTHER_DIALECTS.get(name, ""), lateral_aliases=True), known=False
    )
