"""Apache Spark, from its documentation. Not run against the real service."""

from dbt_weir.sql.dialect import Dialect, Types
from dbt_weir.sql.pruning import ORDERED_STEPS, UNDOCUMENTED, Pruning, Quirk, Route, Step
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.strategies import (
    APPEND,
    MERGE,
    OVERWRITE_PARTITIONS,
    OVERWRITE_TABLE,
    Strategies,
    Strategy,
    by_key,
    has,
)

_STRATEGIES = Strategies(
    default="append",
    rows=(
        Strategy("append", APPEND),
        *by_key("merge", MERGE),
        Strategy("insert_overwrite", OVERWRITE_PARTITIONS, has("partition_by")),
        Strategy("insert_overwrite", OVERWRITE_TABLE),
        Strategy("microbatch", OVERWRITE_PARTITIONS),
    ),
)

# The optimizer copies filters across a join on equality. By default, dynamic partition pruning serves a join only if
# its other side is small enough to broadcast, which the SQL does not show.
_JOINS = frozenset({Route.EQUALITY})
_MISPLACED = frozenset({Quirk.FULL_JOIN, Quirk.ANTI_JOIN, Quirk.SUBQUERY_IN_ON, Quirk.EXCEPT, Quirk.LATE_EQUALITY})
_PRUNING = Pruning(
    # Iceberg's transforms are read through another interface, to which a subquery is pushed only by later versions.
    prunes=_JOINS,
    unsure=UNDOCUMENTED | ({*Step, *Route} - _JOINS),
    # A filter on partition columns alone is worked out for each partition, with its scalar subqueries (SPARK-26893).
    by_value=Pruning(
        prunes=frozenset({*ORDERED_STEPS, *_JOINS, Route.SUBQUERY}),
        # On Databricks, a MERGE prunes by its key only with Photon.
        unsure=_MISPLACED | ({Step.OTHER, *Route} - _JOINS - {Route.SUBQUERY}),
    ),
)


class Spark(Engine):
    title = "Spark"
    dialect = Dialect(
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
        pruning=_PRUNING,
    )
    partition_config = ("partition_by",)
    strategies = _STRATEGIES
    lineage_namespace = "spark://HOST:PORT"
    quote_mark = "`"
