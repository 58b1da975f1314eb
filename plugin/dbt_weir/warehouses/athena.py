"""Amazon Athena, from its documentation. Not run against the real service. Its engine is Trino."""

from msgspec.structs import replace

from dbt_weir.sql.dialect import Step
from dbt_weir.warehouses.trino import TRINO
from dbt_weir.warehouses.warehouse import Warehouse

ATHENA = Warehouse(
    title="Athena",
    dialect=replace(
        TRINO.dialect,
        name="athena",
        types=replace(TRINO.dialect.types, compares_precision=False),
        # Most tables here are Hive's, whose list of partitions is filtered by any function of their columns.
        pruning=replace(TRINO.dialect.pruning, through=frozenset(Step)),
    ),
    partition_config=("partitioned_by",),
    keyed_strategy="insert_overwrite",
    unkeyed_strategy="insert_overwrite",
)
