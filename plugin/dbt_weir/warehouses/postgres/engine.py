"""PostgreSQL. dbt cannot partition a table here, so `meta.partition_by` names the key of one made elsewhere."""

from dbt_weir.sql.dialect import Dialect, Fold, Types
from dbt_weir.sql.pruning import Pruning, Quirk, Route
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.strategies import APPEND, DELETE_INSERT, MERGE, Strategies, Strategy, by_key

_STRATEGIES = Strategies(
    default="delete+insert",
    rows=(
        Strategy("append", APPEND),
        *by_key("merge", MERGE),
        *by_key("delete+insert", DELETE_INSERT),
        Strategy("microbatch", MERGE),
    ),
)

POSTGRES = Engine(
    title="PostgreSQL",
    reads_are_free=True,
    dialect=Dialect(
        name="postgres",
        fold=Fold.LOWER,
        whole_rows=True,
        names_by_function=True,
        unnest_spreads_structs=True,
        pseudo_columns=frozenset({"ctid", "tableoid"}),
        types=Types(
            spellings={"int": "integer", "decimal": "numeric", "double": "double precision", "float": "real"},
            returns={"sum:int": "bigint", "sum:bigint": "decimal", "sum:double": "double", "length": "int"},
        ),
        # Measured on PostgreSQL 15. The bare key must be compared. A scalar subquery prunes when the plan starts;
        # a hash join never does, and a range is not carried across a join.
        pruning=Pruning(
            prunes=frozenset({Route.SUBQUERY, Route.CONSTANT_ROW}),
            quirks=frozenset({Quirk.SHARED_CTE, Quirk.EXCEPT, Quirk.NULL_SAFE}),
        ),
    ),
    strategies=_STRATEGIES,
)
