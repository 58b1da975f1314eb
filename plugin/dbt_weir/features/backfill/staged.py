"""Replaces one partition where there are no transactions: its new rows wait in a stage, and go in by one statement."""

from collections.abc import Sequence

from dbt_weir.features.backfill.swap import Swap, SwapError
from dbt_weir.reports.terminal import count
from dbt_weir.sql.quoting import quoted_name
from dbt_weir.warehouses.connection import Writer


def vet(connection: Writer, swap: Swap, stage: str, key: str | Sequence[str] | None) -> None:
    """Raise SwapError unless the staged rows can take the partition's place, and leave every other row as it is."""
    swap.require_fit(connection, stage)
    if not key:
        return
    if isinstance(key, str):
        matched = f"({key}) in (select {key} from {stage})"
    else:
        same = " and ".join(f"staged.{column} = kept.{column}" for column in key)
        matched = f"exists (select 1 from {stage} as staged where {same})"
    outside = f"not coalesce({swap.within(swap.partition)}, false)"
    [(rows,)] = connection.query(f"select count(*) from {swap.table} as kept where {outside} and {matched}")
    if rows:
        raise SwapError(
            f"it would change {count(rows, 'row')} outside the partition, which its unique_key matches."
            " Backfill dates that hold both the old rows and the new, with --by all"
        )


def publish(connection: Writer, swap: Swap, stage: str, dialect: str) -> None:
    described = connection.query(swap.rewrites.describe.format(table=swap.table))
    columns = [quoted_name(row[0], dialect) for row in described]
    assert swap.rewrites.exchange
    connection.execute(swap.rewrites.exchange(swap.table, stage, columns, swap.within(swap.partition)))
