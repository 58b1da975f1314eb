"""PostgreSQL. dbt cannot partition a table here, so `meta.partition_by` names the key of one made elsewhere."""

from dbt_weir.sql.dialect import Dialect, Fold, Pruning, Types
from dbt_weir.warehouses.warehouse import Warehouse

POSTGRES = Warehouse(
    title="PostgreSQL",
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
        # The bare key must be compared. A scalar subquery prunes when the plan starts; a hash join never does.
        pruning=Pruning(at_run_time=True, shared_ctes_block=True),
    ),
    keyed_strategy="delete+insert",
)
