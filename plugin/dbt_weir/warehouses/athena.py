"""Amazon Athena, from its documentation. Not run against the real service. Its engine is Trino."""

from msgspec.structs import replace

from dbt_weir.sql.pruning import ORDERED_STEPS, Pruning, Route, Step
from dbt_weir.warehouses.trino import TRINO
from dbt_weir.warehouses.warehouse import Warehouse

# The planner is Trino's, which works any function out for each Hive partition. When Athena applies a dynamic filter
# is not confirmed.
_DYNAMIC = frozenset(Route) - {Route.EQUALITY}

ATHENA = Warehouse(
    title="Athena",
    dialect=replace(
        TRINO.dialect,
        name="athena",
        types=replace(TRINO.dialect.types, compares_precision=False),
        pruning=Pruning(
            unsure=frozenset({*Step, *_DYNAMIC}),
            prunes=frozenset({Route.EQUALITY}),
            by_value=Pruning(prunes=ORDERED_STEPS | {Route.EQUALITY}, unsure=frozenset({Step.OTHER, *_DYNAMIC})),
        ),
    ),
    partition_config=("partitioned_by",),
    keyed_strategy="insert_overwrite",
    unkeyed_strategy="insert_overwrite",
)
