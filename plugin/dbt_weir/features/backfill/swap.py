"""Empties one partition just before dbt writes its new rows, and proves that no other row is touched.

It runs in the model's own transaction, so it stands or falls with the gate.
"""

from msgspec import Struct

from dbt_weir.features.backfill.contents import Contents, read_contents
from dbt_weir.features.backfill.partitions import Layout, Partition
from dbt_weir.reports.terminal import count, some
from dbt_weir.warehouses.connection import Writer
from dbt_weir.warehouses.rewrites import Rewrites

HELD = "weir_backfill_partition"
SKIP_THE_HOOK = "let that hook do nothing when the var weir_start is set"
ALLOW_LOSS = "--allow-data-loss"


class SwapError(Exception):
    """The partition cannot be replaced without harm. The message quotes no data."""


class Swap(Struct, frozen=True):
    rewrites: Rewrites
    table: str
    layout: Layout
    partition: Partition
    # The partition and the later ones that are still to come. A key may move a row out of those, but out of no other.
    unsettled: Partition
    # What the new rows must hold at least, so that the partition loses no more than the plan has seen.
    least: Contents

    def within(self, stretch: Partition) -> str:
        return within(self.rewrites, self.layout, stretch)

    @property
    def held_rows(self) -> str:
        """What dbt is to write, in place of the model's query."""
        return f"select * from {HELD} where {self.within(self.partition)}"

    def count_others(self, connection: Writer) -> int:
        return self._count_outside(connection, self.table, self.partition)

    def require_others(self, connection: Writer, before_hooks: int) -> None:
        """A pre-hook often deletes the days that an ordinary run writes again. A backfill would not write them."""
        if changed := abs(before_hooks - self.count_others(connection)):
            raise SwapError(f"its pre-hook would change {count(changed, 'row')} outside the partition: {SKIP_THE_HOOK}")

    def clear(self, connection: Writer, query: str) -> int:
        """Return the number of rows that must be left alone."""
        connection.execute(self.rewrites.hold.format(name=HELD, query=query))
        self.require_fit(connection, HELD)
        connection.execute(f"delete from {self.table} where {self.within(self.partition)}")
        return self._count_outside(connection, self.table, self.unsettled)

    def require_fit(self, connection: Writer, rows: str) -> None:
        missing = sorted(self._columns(connection, self.table) - self._columns(connection, rows))
        if missing:
            raise SwapError(f"its query lacks columns that its table has: {some(missing)}. That needs a full refresh")
        # dbt itself drops what a microbatch returns outside its batch.
        strays = 0 if self.layout.batched else self._count_outside(connection, rows, self.partition)
        if strays:
            raise SwapError(
                f"its query returned {count(strays, 'row')} with a {self.layout.column} outside the partition."
                " Filter that column by both window.start and window.end"
            )
        types = {name: "double" if name in self.least.totals else "" for name in self.least.values}
        new = read_contents(connection, f"{rows} where {self.within(self.partition)}", self.layout.column, types)
        if next(iter(new), Contents()).is_less_than(self.least):
            raise SwapError(
                "it would lose rows or values, and the plan could not rule out that their source has expired."
                f" Run it again with --dry-run to see why, or with {ALLOW_LOSS} to accept that"
            )

    def confirm(self, connection: Writer, protected: int) -> None:
        """Every new row lies in the partition, so a row outside it that was matched has left its place."""
        connection.execute(f"drop table {HELD}")
        lost = protected - self._count_outside(connection, self.table, self.unsettled)
        if lost:
            raise SwapError(
                f"it would change {count(abs(lost), 'row')} outside the partition, which its unique_key matches."
                " Backfill dates that hold both the old rows and the new"
            )

    def _columns(self, connection: Writer, table: str) -> set[str]:
        return {row[0].lower() for row in connection.query(self.rewrites.describe.format(table=table))}

    def _count_outside(self, connection: Writer, table: str, stretch: Partition) -> int:
        # As a difference, since an engine counts a whole table, and prunes to a range, without reading the rest.
        inside = f"select count(*) from {table} where {self.within(stretch)}"
        return int(connection.query(f"select (select count(*) from {table}) - ({inside})")[0][0])


def within(rewrites: Rewrites, layout: Layout, stretch: Partition) -> str:
    literal = rewrites.instant if layout.batched else rewrites.day
    start, end = (literal.format(moment=moment) for moment in (stretch.start, stretch.end))
    return f"{layout.column} >= {start} and {layout.column} < {end}"
