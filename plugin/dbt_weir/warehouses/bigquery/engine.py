"""BigQuery, from its documentation. Not run against the real service."""

from typing import Any

from dbt_weir.sql.dialect import ByValue, Dialect, Types
from dbt_weir.sql.pruning import UNDOCUMENTED, Pruning, Quirk, Route, Step
from dbt_weir.warehouses.connection import Connection, Estimate, IncrementalRun, Merge
from dbt_weir.warehouses.engine import Engine, Operation, TestedOn
from dbt_weir.warehouses.strategies import (
    MERGE,
    OVERWRITE_PARTITIONS,
    Effect,
    Replaces,
    Strategies,
    Strategy,
    by_key,
    has,
)

_STRATEGIES = Strategies(
    default="merge",
    rows=(
        *by_key("merge", MERGE),
        Strategy("insert_overwrite", Effect(Replaces.LISTED), has("partitions")),
        Strategy("insert_overwrite", OVERWRITE_PARTITIONS),
        Strategy("microbatch", Effect(Replaces.LISTED), has("partitions")),
        Strategy("microbatch", OVERWRITE_PARTITIONS),
    ),
)

# "Query partitioned tables" asks for a constant, which a script variable is, and rules out a subquery that "uses
# table values". It does not speak of joins or of IN (subquery).
_JOINS = frozenset({Route.CONSTANT_ROW, Route.LIST, Route.JOIN, Route.EQUALITY})
_PRUNING = Pruning(
    # That page lists these functions, and says that others, `ts + INTERVAL` among them, scan the whole table.
    prunes=frozenset(
        {Step.CAST, Step.TRUNCATE, Step.OTHER_TRUNCATE, Step.SHIFT, Step.DIFFERENCE, Step.EXTRACT_YEAR, Step.DAY_FORMAT}
    ),
    # These are close to the listed ones, and the page shows none of them either way.
    unsure=_JOINS | UNDOCUMENTED | {Step.TIMESTAMP_CAST, Step.DATETIME, Step.TIME_ZONE, Quirk.TWO_FUNCTIONS},
    constant_subqueries=True,
    # Wildcard tables are documented only for a constant bound on the bare _TABLE_SUFFIX.
    by_value=Pruning(unsure=UNDOCUMENTED | {*Step, Route.CONSTANT_ROW}),
)


class BigQuery(Engine):
    title = "BigQuery"
    tested_on = TestedOn.STAND_IN
    dialect = Dialect(
        name="bigquery",
        whole_rows=True,
        alias_hides_column=True,
        pseudo_columns=frozenset({"_partitiontime", "_partitiondate", "_table_suffix", "_file_name"}),
        types=Types(
            aliases={"int": "bigint", "smallint": "bigint", "tinyint": "bigint", "float": "double"},
            spellings={
                "bigint": "int64",
                "double": "float64",
                "text": "string",
                "decimal": "numeric",
                "timestamp": "datetime",
                "timestamptz": "timestamp",
            },
            returns={
                "sum:bigint": "bigint",
                "sum:double": "double",
                "avg:bigint": "double",
                "avg:double": "double",
                "countif": "bigint",
                "date": "date",
                "datediff": "bigint",
                "timestampdiff": "bigint",
                "length": "bigint",
            },
            integer_literal="bigint",
            fields_by_name=True,
        ),
        function_schemas=frozenset({"bqutil", "net", "ml", "ai", "obj", "keys", "aead", "hll_count", "kll_quantiles"}),
        by_value=ByValue.WILDCARDS,
        pruning=_PRUNING,
    )
    partition_config = ("partition_by",)
    strategies = _STRATEGIES
    lineage_namespace = "bigquery"
    can_require_partition_filter = True
    can_expire_rows = True
    quote_mark = "`"
    operations = frozenset({Operation.DRY_RUN})
    harmless_errors = (
        r"(?:404 )?Not found: (?:Table|Dataset) |Access Denied: (?:Table|Dataset|Project) |Unrecognized name: "
        r"|Cannot query over table "
    )

    def dry_run_connection(self, connection: Connection, adapter: Any, sql_header: str | None) -> Connection:
        from dbt_weir.warehouses.bigquery.dry_run import Jobs

        return Jobs(connection, adapter, sql_header)

    def destination(self, run: IncrementalRun) -> Merge | None:
        from dbt_weir.warehouses.bigquery.dry_run import destination

        return destination(run)

    def dry_run(self, connection: Connection, sql: str, merge: Merge | None) -> Estimate:
        from dbt_weir.warehouses.bigquery.dry_run import estimate

        return estimate(connection, sql, merge)
