"""DuckDB. A native table has no partitions: `partition_by` says that rows are written in that order."""

from dbt_weir.ports import Connection, Estimate, Merge
from dbt_weir.sql.dialect import Dialect, Pruning, Step, Types
from dbt_weir.warehouses.warehouse import Warehouse


def _dry_run(connection: Connection, sql: str, merge: Merge | None) -> Estimate:
    # An audit never makes a dry run, and should not pay for importing one.
    from dbt_weir.warehouses.duckdb_dry_run import estimate

    return estimate(connection, sql, merge)


DUCKDB = Warehouse(
    title="DuckDB",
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
        ),
        pruning=Pruning(
            through=frozenset({Step.CAST, Step.TRUNCATE}),
            at_run_time=True,
            by_join=True,
            across_equalities=True,
        ),
    ),
    partition_config=("partitioned_by", "partition_by", "options.partition_by"),
    keyed_strategy="delete+insert",
    dry_run=_dry_run,
)
