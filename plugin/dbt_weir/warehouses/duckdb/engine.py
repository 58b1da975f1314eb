"""DuckDB. A native table has no partitions: `partition_by` says that rows are written in that order."""

from msgspec.structs import replace

from dbt_weir.sql.dialect import Dialect, Types
from dbt_weir.sql.pruning import ORDERED_STEPS, Pruning, Quirk, Route, Step
from dbt_weir.warehouses.connection import Connection, Estimate, Merge
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.strategies import (
    APPEND,
    DELETE_INSERT,
    KEYED,
    MERGE,
    REPLACE_BATCH,
    TABLE_NAME,
    Condition,
    Config,
    Inserts,
    Strategies,
    Strategy,
    by_key,
    has,
)


def _deletes_unmatched(config: Config) -> bool:
    match config.get("merge_clauses"):
        case {"when_not_matched": [*clauses]}:
            plain = [clause for clause in clauses if isinstance(clause, dict) and not clause.get("condition")]
            return any(str(each.get("by")).lower() == "source" and each.get("action") == "delete" for each in plain)
    return False


_DELETES = Condition("a clause that deletes whatever is not matched by source", _deletes_unmatched)
_KEY_LIST = KEYED & Condition("a list as its value", lambda config: isinstance(config.get("unique_key"), list))
_USING = replace(MERGE, key_config="merge_on_using_columns")
_STRATEGIES = Strategies(
    default="delete+insert",
    rows=(
        Strategy("append", APPEND),
        Strategy("merge", replace(_USING, deletes_unmatched=True), has("merge_on_using_columns") & _DELETES),
        Strategy("merge", _USING, has("merge_on_using_columns")),
        Strategy("merge", replace(MERGE, deletes_unmatched=True), KEYED & _DELETES),
        *by_key("merge", MERGE),
        Strategy("delete+insert", replace(DELETE_INSERT, destination="DBT_INCREMENTAL_TARGET"), _KEY_LIST),
        *by_key("delete+insert", replace(DELETE_INSERT, destination=TABLE_NAME)),
        Strategy("microbatch", replace(REPLACE_BATCH, inserts=Inserts.IN_BATCH)),
    ),
)

# These prune or not with the plan, which changes with the data's statistics.
_BY_THE_PLAN = frozenset(
    {
        Quirk.LATE_REGROUPED,
        Quirk.LATE_EQUALITY,
        Quirk.LATE_JOIN,
        Quirk.LATE_SEMI_JOIN,
        Quirk.CORRELATED,
        Quirk.EXCEPT,
        Quirk.FUNCTION_IN_OR,
        Quirk.SUBQUERY_IN_ON,
        Quirk.INDIRECT,
        Quirk.FULL_JOIN,
    }
)
# A join, which IN (subquery) becomes, prunes only the side that the optimizer takes to be the larger.
_BY_SIZE = frozenset({Route.JOIN, Route.RANGE_JOIN, Route.LIST})
# A comparison through one of these becomes a range of the column. Any other function could raise an error, so it
# reaches a table's scan only if every other filter on that table does, including those that a reader adds.
_AS_A_RANGE = frozenset({Step.CAST, Step.TIMESTAMP_CAST, Step.TRUNCATE, Step.OTHER_TRUNCATE, Step.YEAR})
_NOT_AS_A_RANGE = frozenset({Quirk.TWO_FUNCTIONS, Quirk.TRUNCATED_ELSEWHERE})
# Measured on DuckDB 2, and held to it by tests/sql/test_pruning_on_duckdb.py.
_TABLES = Pruning(
    prunes=frozenset({*_AS_A_RANGE, *Route} - _BY_SIZE),
    # Zone maps never see through text.
    unsure=frozenset({*Step, *_NOT_AS_A_RANGE, *_BY_THE_PLAN, *_BY_SIZE} - {Step.TEXT, *_AS_A_RANGE}),
    # A function that could raise an error is not pushed below a SELECT. A subquery becomes a join, which hands its
    # scan the least and the greatest value, but only for a bare column.
    quirks=frozenset(Quirk) - {Quirk.NULL_SAFE, Quirk.SHARED_CTE, Quirk.WINDOW, *_NOT_AS_A_RANGE, *_BY_THE_PLAN},
    rewrites=frozenset({"datetrunc", "timestamptrunc", "year"}),
)
# Hive folders are chosen by working the filter out for each folder's value.
_FILES = replace(
    _TABLES,
    prunes=_TABLES.prunes | ORDERED_STEPS,
    # A filter that cannot go below a window keeps the others from choosing the files.
    unsure=(_TABLES.unsure - ORDERED_STEPS - _NOT_AS_A_RANGE) | {Quirk.WINDOW},
    quirks=_TABLES.quirks - {Quirk.FUNCTION_IN_LIST},
)


def _dry_run(connection: Connection, sql: str, merge: Merge | None) -> Estimate:
    # An audit never makes a dry run, and should not pay for importing one.
    from dbt_weir.warehouses.duckdb.dry_run import estimate

    return estimate(connection, sql, merge)


DUCKDB = Engine(
    title="DuckDB",
    reads_are_free=True,
    dialect=Dialect(
        name="duckdb",
        lateral_aliases=True,
        whole_rows=True,
        using_first=False,
        renames_duplicates=True,
        pseudo_columns=frozenset({"rowid"}),
        types=Types(
            spellings={"text": "varchar", "int": "integer", "int128": "hugeint", "binary": "blob"},
            returns={
                "sum:int": "int128",
                "sum:bigint": "int128",
                "sum:double": "double",
                "avg:int": "double",
                "avg:bigint": "double",
                "avg:double": "double",
                "avg:decimal": "double",
                "datediff": "bigint",
                "length": "bigint",
                "year": "bigint",
                "month": "bigint",
                "day": "bigint",
            },
            compares_precision=True,
            fields_by_name=True,
            arithmetic_gives_timestamps=True,
        ),
        pruning=replace(_TABLES, by_value=_FILES),
    ),
    partition_config=("partitioned_by", "partition_by", "options.partition_by"),
    strategies=_STRATEGIES,
    dry_run=_dry_run,
)
