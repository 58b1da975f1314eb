"""Trino, on Iceberg or Hive tables."""

from dbt_weir.sql.dialect import Dialect, Fold, Pruning, Step, Types
from dbt_weir.warehouses.warehouse import Warehouse

TRINO = Warehouse(
    title="Trino",
    dialect=Dialect(
        name="trino",
        fold=Fold.LOWER,
        unnest_spreads_structs=True,
        pseudo_columns=frozenset({"$path", "$file_modified_time", "$partition"}),
        types=Types(
            aliases={"decimal": "decimal(38,0)"},
            spellings={"text": "varchar", "int": "integer", "float": "real"},
            returns={
                **dict.fromkeys(("sum:int", "sum:bigint", "countif", "datediff", "length", "year"), "bigint"),
                "sum:double": "double",
                "avg:double": "double",
            },
            compares_precision=True,
        ),
        # The optimizer rewrites a cast, date_trunc and year() into a range. Dynamic filters do the rest.
        pruning=Pruning(
            through=frozenset({Step.CAST, Step.TRUNCATE, Step.YEAR}),
            at_run_time=True,
            by_join=True,
            across_equalities=True,
        ),
    ),
    partition_config=("properties.partitioning", "properties.partitioned_by"),
    keyed_strategy="append",
)
