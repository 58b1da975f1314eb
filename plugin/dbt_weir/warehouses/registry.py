"""The engine behind each dbt adapter."""

from functools import cache
from importlib import import_module

from dbt_weir.errors import InputError
from dbt_weir.sql.dialect import Dialect
from dbt_weir.warehouses.engine import Engine, Operation

# By dbt's name for the adapter, which is also the folder's: the class in that folder's engine.py.
ENGINES = {
    "athena": "Athena",
    "bigquery": "BigQuery",
    "databricks": "Databricks",
    "duckdb": "DuckDB",
    "postgres": "Postgres",
    "redshift": "Redshift",
    "snowflake": "Snowflake",
    "spark": "Spark",
    "trino": "Trino",
}

# Adapters with no folder of their own, whose SQL sqlglot can still read.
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
_BACKTICK_DIALECTS = ("hive", "mysql", "spark", "starrocks")

# What a user can do instead, on an engine that lacks the operation.
_ALTERNATIVES = {
    Operation.ERASE: ". `weir pii` lists what to erase by hand",
    Operation.REPLAY: ". Give --target a DuckDB target that holds a sample of the sources",
}


class _Unknown(Engine):
    known = False

    def __init__(self, adapter: str) -> None:
        self.title = adapter
        self.dialect = Dialect(name=_OTHER_DIALECTS.get(adapter.lower(), ""), lateral_aliases=True)
        self.quote_mark = "`" if self.dialect.name in _BACKTICK_DIALECTS else '"'


@cache
def engine_for(adapter: str) -> Engine:
    """Import only the engine that is asked for, so that an audit starts quickly."""
    name = adapter.lower()
    if name not in ENGINES:
        return _Unknown(adapter)
    engine: Engine = getattr(import_module(f"dbt_weir.warehouses.{name}.engine"), ENGINES[name])()
    return engine


def engine_that_can(operation: Operation, adapter: str) -> Engine:
    """Return the adapter's engine, or raise an InputError that says where the operation does work."""
    engine = engine_for(adapter)
    if engine.can(operation):
        return engine
    others = ", ".join(name for name in ENGINES if engine_for(name).can(operation))
    cause = f"cannot yet run on {adapter}, so it changed nothing"
    raise InputError(operation.value, cause, f"it works on {others}{_ALTERNATIVES.get(operation, '')}")
