"""Databricks, from its documentation. Not run against the real service. Its SQL and its pruning are Spark's."""

from msgspec.structs import replace

from dbt_weir.warehouses.engine import TestedOn
from dbt_weir.warehouses.spark.engine import Spark
from dbt_weir.warehouses.strategies import (
    APPEND,
    HAS_PREDICATES,
    KEYED,
    MERGE,
    OVERWRITE_PARTITIONS,
    OVERWRITE_TABLE,
    REPLACE_BATCH,
    TABLE_NAME,
    Condition,
    Effect,
    Inserts,
    Replaces,
    Strategies,
    Strategy,
    by_key,
    has,
)

_DELETES = Condition(
    "`not_matched_by_source_action: delete` on no condition",
    lambda config: (
        str(config.get("not_matched_by_source_action")).strip().lower() == "delete"
        and not config.get("not_matched_by_source_condition")
    ),
)
_COMPOSITE = Condition(
    "a key of several columns", lambda config: isinstance(key := config.get("unique_key"), list) and len(key) > 1
)
_MERGE = replace(MERGE, alias_config=("target_alias", "source_alias"), null_safe=True)
# Runtime 17.1 brought REPLACE ON. With it, the predicates of a delete+insert filter the new rows and not the table.
_REPLACE_ON = Effect(Replaces.KEY, Inserts.MATCHING, predicate_config=("incremental_predicates",), null_safe=True)
_DELETE = replace(_REPLACE_ON, destination=TABLE_NAME)
_REPLACE_WHERE = replace(REPLACE_BATCH, inserts=Inserts.CHECKED)
_STRATEGIES = Strategies(
    default="merge",
    rows=(
        Strategy("append", APPEND),
        Strategy("merge", replace(_MERGE, deletes_unmatched=True), KEYED & _DELETES),
        *by_key("merge", _MERGE),
        Strategy("delete+insert", replace(_REPLACE_ON, older=_DELETE), _COMPOSITE),
        Strategy("delete+insert", replace(_REPLACE_ON, older=replace(_DELETE, null_safe=False))),
        Strategy("insert_overwrite", OVERWRITE_PARTITIONS, has("partition_by")),
        Strategy("insert_overwrite", replace(OVERWRITE_PARTITIONS, older=OVERWRITE_TABLE), has("liquid_clustered_by")),
        Strategy("insert_overwrite", OVERWRITE_TABLE),
        Strategy("replace_where", replace(_REPLACE_WHERE, replaces=Replaces.PREDICATES), HAS_PREDICATES),
        Strategy("replace_where", APPEND),
        Strategy("microbatch", _REPLACE_WHERE),
    ),
)


class Databricks(Spark):
    title = "Databricks"
    tested_on = TestedOn.NOTHING
    dialect = replace(Spark.dialect, name="databricks")
    strategies = _STRATEGIES
    lineage_namespace = "databricks://HOST"
