"""Snowflake, from its documentation. Not run against the real service.

It has no partitions to configure: `meta.partition_by` names the column by which micro-partitions are ordered.
"""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from dbt_weir.sql.dialect import Dialect, Fold, Types
from dbt_weir.sql.pruning import UNDOCUMENTED, Pruning, Quirk, Route, Step
from dbt_weir.warehouses.connection import Connection, Estimate, IncrementalRun, Merge, QueryError
from dbt_weir.warehouses.engine import Engine, Operation, TestedOn
from dbt_weir.warehouses.strategies import (
    APPEND,
    DELETE_INSERT,
    MERGE,
    OVERWRITE_TABLE,
    REPLACE_BATCH,
    Replaces,
    Strategies,
    Strategy,
    by_key,
)

_STRATEGIES = Strategies(
    default="merge",
    rows=(
        Strategy("append", APPEND),
        *by_key("merge", MERGE),
        *by_key("delete+insert", DELETE_INSERT),
        Strategy("insert_overwrite", OVERWRITE_TABLE),
        Strategy("microbatch", replace(REPLACE_BATCH, destination="DBT_INTERNAL_TARGET")),
    ),
)

# Snowflake names the cause on a later line.
_NAMING_ERROR = (
    r"SQL compilation error:.*\n\s*((?:Object|Table|Schema|Database) '.+' does not exist|invalid identifier '.+')"
)
_HISTORY = """
select count(*), sum(bytes_scanned)
from table(information_schema.query_history_by_session(result_limit => 1000))
where query_id in ({})
"""


class Snowflake(Engine):
    title = "Snowflake"
    tested_on = TestedOn.STAND_IN
    dialect = Dialect(
        name="snowflake",
        fold=Fold.UPPER,
        lateral_aliases=True,
        pseudo_columns=frozenset({"metadata$filename", "metadata$file_row_number", "metadata$action"}),
        types=Types(
            aliases={
                **dict.fromkeys(("int", "bigint", "smallint", "tinyint"), "decimal(38,0)"),
                "float": "double",
            },
            spellings={"decimal": "number", "double": "float", "text": "varchar", "timestamp": "timestamp_ntz"},
            untyped={"array": "array", "struct": "object"},
            returns={"sum:double": "double", "avg:double": "double", "datediff": "decimal(38,0)"},
        ),
        # "Micro-partitions & Data Clustering" rules out a predicate with a subquery, even one that gives a constant.
        # It promises nothing for functions or joins.
        pruning=Pruning(unsure=UNDOCUMENTED | ({*Step, *Route, Quirk.SHARED_CTE} - {Route.SUBQUERY, Route.LIST})),
    )
    strategies = _STRATEGIES
    lineage_namespace = "snowflake://ORGANIZATION-ACCOUNT"
    operations = frozenset({Operation.DRY_RUN})
    dbt_quotes_names = False
    meters_statements = True

    def safe_error(self, message: str) -> str | None:
        named = re.search(_NAMING_ERROR, message)
        return named[1] if named else None

    def bytes_read(
        self, statements: Mapping[str, int | None], response: Mapping[str, Any], connection: Connection | None
    ) -> int | None:
        if not statements or connection is None:
            return None
        try:
            [(found, size)] = connection.query(_HISTORY.format(", ".join(map(self.literal, statements))))
        except (QueryError, ValueError):
            return None
        return int(size) if found == len(statements) and size is not None else None

    def destination(self, run: IncrementalRun) -> Merge | None:
        if run.batch is None or run.effect.replaces is not Replaces.BATCH:
            return run.merge
        window = run.in_batch(str(run.event_time), "to_timestamp_tz")
        return Merge(run.relation, (), (window, *run.predicates), overwrites=True)

    def dry_run(self, connection: Connection, sql: str, merge: Merge | None) -> Estimate:
        from dbt_weir.warehouses.snowflake.dry_run import estimate

        return estimate(connection, sql, merge)
