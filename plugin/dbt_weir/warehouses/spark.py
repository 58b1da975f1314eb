"""Apache Spark, from its documentation. Not run against the real service."""

from dbt_weir.sql.dialect import Dialect, Pruning, Step, Types
from dbt_weir.warehouses.warehouse import Warehouse

SPARK = Warehouse(
    title="Spark",
    dialect=Dialect(
        name="spark",
        lateral_aliases=True,
        pseudo_columns=frozenset({"_metadata"}),
        types=Types(
            aliases={"decimal": "decimal(10,0)", "timestampltz": "timestamptz"},
            spellings={"text": "string", "timestamptz": "timestamp", "timestamp": "timestamp_ntz"},
            returns={
                **dict.fromkeys(("rownumber", "rank", "denserank", "length", "year", "month", "day"), "int"),
                "sum:int": "bigint",
                "sum:bigint": "bigint",
                "sum:double": "double",
                "avg:double": "double",
            },
        ),
        # A filter on partition columns alone is evaluated against the list of partitions, whatever its functions.
        pruning=Pruning(through=frozenset(Step), at_run_time=True, by_join=True, across_equalities=True),
    ),
    partition_config=("partition_by",),
    keyed_strategy="append",
)
