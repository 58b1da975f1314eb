"""Amazon Athena, from its documentation. Not run against the real service. Its engine is Trino."""

from msgspec.structs import replace

from dbt_weir.sql.pruning import ORDERED_STEPS, UNDOCUMENTED, Pruning, Route, Step
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.strategies import (
    APPEND,
    MERGE,
    OVERWRITE_PARTITIONS,
    Condition,
    Config,
    Strategies,
    Strategy,
    has,
)
from dbt_weir.warehouses.trino.engine import Trino


def _has_a_rule_that_adds(config: Config) -> bool:
    by_column = config.get("merge_update_columns_rules")
    rules = by_column.values() if isinstance(by_column, dict) else ()
    return any(rule in ("sum", "append") for rule in (config.get("merge_update_columns_default_rule"), *rules))


_ADDS = Condition("the update rule `sum` or `append`", _has_a_rule_that_adds)
# A catalog in catalogs.yml can make the table Iceberg too, and only there does a microbatch use a key.
_ICEBERG = Condition(
    "an Iceberg table",
    lambda config: (
        str(config.get("table_type")).lower() == "iceberg"
        or (not config.get("table_type") and config.get("catalog_name") and config.get("unique_key"))
    ),
)
_MERGE = replace(MERGE, predicate_config=("incremental_predicates",), destination="target", source="src")
_STRATEGIES = Strategies(
    default="insert_overwrite",
    rows=(
        Strategy("append", APPEND),
        Strategy("merge", replace(_MERGE, accumulates=True), _ADDS),
        Strategy("merge", _MERGE),
        Strategy("insert_overwrite", OVERWRITE_PARTITIONS, has("partitioned_by")),
        Strategy("insert_overwrite", APPEND),
        Strategy("microbatch", replace(_MERGE, accumulates=True), _ICEBERG & _ADDS),
        Strategy("microbatch", _MERGE, _ICEBERG),
        Strategy("microbatch", OVERWRITE_PARTITIONS),
    ),
)

# The planner is Trino's, which works any function out for each Hive partition. When Athena applies a dynamic filter
# is not confirmed.
_DYNAMIC = UNDOCUMENTED | (frozenset(Route) - {Route.EQUALITY})


class Athena(Engine):
    title = "Athena"
    dialect = replace(
        Trino.dialect,
        name="athena",
        types=replace(Trino.dialect.types, compares_precision=False),
        pruning=Pruning(
            unsure=frozenset({*Step, *_DYNAMIC}),
            prunes=frozenset({Route.EQUALITY}),
            by_value=Pruning(prunes=ORDERED_STEPS | {Route.EQUALITY}, unsure=frozenset({Step.OTHER, *_DYNAMIC})),
        ),
    )
    partition_config = ("partitioned_by",)
    strategies = _STRATEGIES
    lineage_namespace = "awsathena://athena.REGION.amazonaws.com"
