"""BigQuery, from its documentation. Not run against the real service."""

from dbt_weir.sql.dialect import Dialect, Pruning, Step, Types
from dbt_weir.warehouses.warehouse import Warehouse

BIGQUERY = Warehouse(
    title="BigQuery",
    dialect=Dialect(
        name="bigquery",
        whole_rows=True,
        alias_hides_column=True,
        pseudo_columns=frozenset({"_partitiontime", "_partitiondate", "_table_suffix", "_file_name"}),
        types=Types(
            aliases={"int": "bigint", "smallint": "bigint", "tinyint": "bigint", "float": "double"},
            spellings={
                "bigint": "int64",
                "double": "float64",
                "text": "string",
                "decimal": "numeric",
                "timestamp": "datetime",
                "timestamptz": "timestamp",
            },
            returns={
                "sum:bigint": "bigint",
                "sum:double": "double",
                "avg:bigint": "double",
                "avg:double": "double",
                "countif": "bigint",
                "date": "date",
                "datediff": "bigint",
                "timestampdiff": "bigint",
                "length": "bigint",
            },
            integer_literal="bigint",
        ),
        # Partitions are chosen before the query runs, so only constants and script variables prune.
        # DATE_ADD prunes, but `ts + INTERVAL` does not.
        pruning=Pruning(through=frozenset({Step.CAST, Step.TRUNCATE, Step.SHIFT, Step.DIFFERENCE, Step.YEAR})),
    ),
    partition_config=("partition_by",),
)
