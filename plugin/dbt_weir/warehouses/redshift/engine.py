"""Amazon Redshift, from its documentation. Not run against the real service.

`sort` is no partitioning. `meta.partition_by` names a Spectrum partition, or a sort key that scans must use.
"""

from msgspec.structs import replace

from dbt_weir.sql.dialect import Dialect, Fold, Types
from dbt_weir.sql.pruning import UNDOCUMENTED, Pruning, Quirk, Route, Step
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.strategies import (
    APPEND,
    DELETE_INSERT,
    DESTINATION,
    MERGE,
    REPLACE_BATCH,
    Strategies,
    Strategy,
    by_key,
)

# Redshift's statements give the table no alias, but the adapter writes its name in place of DBT_INTERNAL_DEST.
_STRATEGIES = Strategies(
    default="delete+insert",
    rows=(
        Strategy("append", APPEND),
        *by_key("merge", MERGE),
        *by_key("delete+insert", DELETE_INSERT),
        Strategy("microbatch", replace(REPLACE_BATCH, destination=DESTINATION)),
    ),
)


class Redshift(Engine):
    title = "Redshift"
    dialect = Dialect(
        name="redshift",
        fold=Fold.LOWER,
        lateral_aliases=True,
        names_by_function=True,
        pseudo_columns=frozenset({"$path", "$size"}),
        types=Types(
            spellings={"int": "integer", "decimal": "numeric", "double": "double precision", "text": "varchar"},
            untyped={"array": "super", "struct": "super"},
            returns={
                **dict.fromkeys(("sum:int", "sum:bigint", "datediff"), "bigint"),
                **dict.fromkeys(("rank", "denserank"), "?"),
                "sum:double": "double",
            },
        ),
        # "Best practices for designing queries" needs no second filter on a join's column. It warns against
        # functions, and is silent on subqueries.
        pruning=Pruning(
            prunes=frozenset({Route.EQUALITY}),
            unsure=UNDOCUMENTED | ({*Step, *Route, Quirk.SHARED_CTE} - {Route.EQUALITY}),
        ),
    )
    strategies = _STRATEGIES
    lineage_namespace = "redshift://CLUSTER.REGION:PORT"
