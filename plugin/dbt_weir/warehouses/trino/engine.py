"""Trino, on Iceberg or Hive tables."""

from msgspec.structs import replace

from dbt_weir.sql.dialect import Dialect, Fold, Types
from dbt_weir.sql.pruning import ORDERED_STEPS, UNDOCUMENTED, Form, Pruning, Quirk, Route, Step
from dbt_weir.warehouses.connection import Connection, Estimate, Merge
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.strategies import (
    APPEND,
    DELETE_INSERT,
    MERGE,
    REPLACE_BATCH,
    TABLE_NAME,
    Strategies,
    Strategy,
    by_key,
)

_STRATEGIES = Strategies(
    default="append",
    rows=(
        Strategy("append", APPEND),
        *by_key("merge", MERGE),
        *by_key("delete+insert", replace(DELETE_INSERT, destination=TABLE_NAME)),
        Strategy("microbatch", REPLACE_BATCH),
    ),
)

# "Dynamic filtering" covers joins by =, < and >, which a scalar subquery becomes, and IN. It does not name MERGE,
# and says that only the larger side of a join is pruned, which is sure only when the other is one row.
_BY_SIZE = frozenset({Route.JOIN, Route.RANGE_JOIN, Route.LIST, Route.MERGE_KEY})
_DYNAMIC = frozenset(Route) - _BY_SIZE
# The optimizer turns these into a range, which Iceberg's transforms can use.
_UNWRAPPED = frozenset({Step.CAST, Step.TRUNCATE, Step.YEAR, Step.EXTRACT_YEAR})
_NOT_ONE_RANGE = frozenset({Quirk.TWO_FUNCTIONS, Quirk.FUNCTION_IN_LIST, Quirk.FUNCTION_IN_OR})
# tests/on_trino/test_trino_pruning.py finds these in the plan, though the documentation does not promise them.
_MEASURED = frozenset({Quirk.FULL_JOIN, Quirk.EXCEPT, Quirk.LATE_REGROUPED, Quirk.LATE_JOIN, Quirk.LATE_SEMI_JOIN})
_UNSURE: frozenset[Form] = (UNDOCUMENTED - _MEASURED) | _BY_SIZE | {Step.OTHER}
_PRUNING = Pruning(
    prunes=_DYNAMIC | _UNWRAPPED,
    unsure=_UNSURE | (ORDERED_STEPS - _UNWRAPPED) | _NOT_ONE_RANGE,
    # Any function of an identity partition is worked out for each partition.
    by_value=Pruning(prunes=_DYNAMIC | ORDERED_STEPS, unsure=_UNSURE),
)


def _dry_run(connection: Connection, sql: str, merge: Merge | None) -> Estimate:
    from dbt_weir.warehouses.trino.dry_run import estimate

    return estimate(connection, sql, merge)


TRINO = Engine(
    title="Trino",
    dialect=Dialect(
        name="trino",
        fold=Fold.LOWER,
        unnest_spreads_structs=True,
        pseudo_columns=frozenset({"$path", "$file_modified_time", "$partition"}),
        types=Types(
            aliases={"decimal": "decimal(38,0)"},
            decimal_literals=True,
            spellings={"text": "varchar", "int": "integer", "float": "real"},
            returns={
                **dict.fromkeys(("sum:int", "sum:bigint", "countif", "datediff", "length", "year"), "bigint"),
                "sum:double": "double",
                "avg:double": "double",
            },
            compares_precision=True,
        ),
        pruning=_PRUNING,
    ),
    partition_config=("properties.partitioning", "properties.partitioned_by"),
    strategies=_STRATEGIES,
    dry_run=_dry_run,
)
