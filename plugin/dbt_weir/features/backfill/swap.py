"""Replaces the rows of one partition, and proves that no row outside it is touched.

With transactions, the partition is emptied just before dbt writes its new rows, in the model's own transaction.
With none, the gate stages the new rows, and one statement exchanges them for the old ones.
"""

from collections.abc import Sequence

from msgspec import Struct

from dbt_weir.features.backfill.contents import Contents, read_contents
from dbt_weir.features.backfill.partitions import Layout, Partition, within
from dbt_weir.reports.terminal import count, some
from dbt_weir.warehouses.connection import Writer
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.relation import Relation

# The temporary table that holds the partition's new rows.
NEW_ROWS = Relation.parse("weir_backfill_partition")
SKIP_THE_HOOK = "let that hook do nothing when the var weir_start is set"
ALLOW_LOSS = "--allow-data-loss"


class SwapError(Exception):
    """The partition cannot be replaced without harm. The message quotes no data."""


class Swap(Struct, frozen=True):
    engine: Engine
    table: Relation
    layout: Layout
    partition: Partition
    # The partition and the later ones that are still to come. A key may move a row out of those, but out of no other.
    still_to_do: Partition
    # What the new rows must hold at least, so that the partition loses no more than the plan has seen.
    minimum: Contents

    @property
    def condition(self) -> str:
        """The SQL condition that a row lies in the partition."""
        return within(self.engine, self.layout, self.partition)

    # In a transaction

    def count_others(self, connection: Writer) -> int:
        return self._count_outside(connection, self.table, self.partition)

    def require_others(self, connection: Writer, before_hooks: int) -> None:
        """A pre-hook often deletes the days that an ordinary run writes again. A backfill would not write them."""
        if changed := abs(before_hooks - self.count_others(connection)):
            raise SwapError(f"its pre-hook would change {count(changed, 'row')} outside the partition: {SKIP_THE_HOOK}")

    def clear(self, connection: Writer, query: str) -> int:
        """Compute the new rows and delete the old ones. Return how many rows of the table must be left alone."""
        self.engine.create_temporary(connection, NEW_ROWS, query)
        self._require_fit(connection, NEW_ROWS)
        # They are counted first, since a trigger may pass the delete on.
        protected = self._count_outside(connection, self.table, self.still_to_do)
        connection.execute(f"delete from {self.table} where {self.condition}")
        return protected

    def confirm(self, connection: Writer, protected: int) -> None:
        """Every new row lies in the partition, so a row outside it that the key matched is now missing there."""
        connection.execute(f"drop table {NEW_ROWS}")
        _require_none_matched(abs(protected - self._count_outside(connection, self.table, self.still_to_do)))

    # With a stage

    def check_stage(self, connection: Writer, stage: Relation, key: str | Sequence[str] | None) -> None:
        """Raise SwapError unless the staged rows can replace the partition and leave every other row as it is."""
        self._require_fit(connection, stage)
        if not key:
            return
        if isinstance(key, str):
            matched = f"({key}) in (select {key} from {stage})"
        else:
            same = " and ".join(f"staged.{column} = kept.{column}" for column in key)
            matched = f"exists (select 1 from {stage} as staged where {same})"
        outside = f"not coalesce({self.condition}, false)"
        table = self.engine.whole(connection, self.table)
        [(rows,)] = connection.query(f"select count(*) from {table} as kept where {outside} and {matched}")
        _require_none_matched(rows, ", with --by all")

    def publish_stage(self, connection: Writer, stage: Relation) -> None:
        columns = [column.name for column in self.engine.columns(connection, self.table)]
        self.engine.replace_rows(connection, self.table, stage, columns, self.condition)

    def _require_fit(self, connection: Writer, new_rows: Relation) -> None:
        old, new = (
            {name.lower() for name, _ in self.engine.columns(connection, one)} for one in (self.table, new_rows)
        )
        if missing := sorted(old - new):
            raise SwapError(f"its query lacks columns that its table has: {some(missing)}. That needs a full refresh")
        # dbt itself drops what a microbatch returns outside its batch.
        if outside := 0 if self.layout.batched else self._count_outside(connection, new_rows, self.partition):
            raise SwapError(
                f"its query returned {count(outside, 'row')} with a {self.layout.column} outside the partition."
                " Filter that column by both window.start and window.end"
            )
        columns = {name: name in self.minimum.totals for name in self.minimum.values}
        found = read_contents(
            connection, self.engine, f"{new_rows} where {self.condition}", self.layout.column, columns
        )
        if next(iter(found), Contents()).is_less_than(self.minimum):
            raise SwapError(
                "it would lose rows or values, and the plan could not rule out that their source has expired."
                f" Run it again with --dry-run to see why, or with {ALLOW_LOSS} to accept that"
            )

    def _count_outside(self, connection: Writer, table: Relation, stretch: Partition) -> int:
        # As a difference, since an engine counts a whole table, and prunes to a range, without reading the rest.
        inside = f"select count(*) from {table} where {within(self.engine, self.layout, stretch)}"
        return int(connection.query(f"select (select count(*) from {table}) - ({inside})")[0][0])


def _require_none_matched(rows: int, how: str = "") -> None:
    if rows:
        raise SwapError(
            f"it would change {count(rows, 'row')} outside the partition, which its unique_key or a cascade reaches."
            f" Backfill dates that hold both the old rows and the new{how}"
        )
