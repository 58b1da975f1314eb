"""A summary of some rows, from which a backfill can tell whether it would leave less than it found."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from math import isclose

from msgspec import Struct

from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.engine import Engine


class Contents(Struct, frozen=True):
    rows: int = 0
    first: datetime = datetime.max
    # By the column's quoted name, how many values it has other than NULL and 0.
    values: Mapping[str, int] = {}
    # By the quoted name of each column of numbers, their sum without the signs.
    totals: Mapping[str, float] = {}

    def is_less_than(self, old: "Contents") -> bool:
        """Return whether there are fewer rows, or a column has fewer values or a lower total."""
        pairs = [(self.values.get(name, 0), count) for name, count in old.values.items()]
        totals = [(self.totals.get(name, 0), total) for name, total in old.totals.items()]
        return any(a < b and not isclose(a, b, rel_tol=1e-6) for a, b in [(self.rows, old.rows), *pairs, *totals])


def read_contents(
    connection: Connection, engine: Engine, rows: str, dated: str, columns: Mapping[str, bool], period: str = ""
) -> Sequence[Contents]:
    """Summarise `rows`, which is the SQL that follows FROM: all together, or for each period of `dated` that has any.

    `columns` says for each column's quoted name whether it holds numbers.
    """
    numbers = {name: engine.sql.try_double.format(value=name) for name, is_number in columns.items() if is_number}
    counts = [f"count(nullif({numbers[name]}, 0))" if name in numbers else f"count({name})" for name in columns]
    outputs = ["count(*)", f"cast(min({dated}) as timestamp)", *counts, *(f"sum(abs({n}))" for n in numbers.values())]
    groups = f" group by {engine.sql.start_of_period.format(period=period, value=dated)}" if period else ""
    return [
        Contents(
            count,
            first,
            dict(zip(columns, rest, strict=False)),
            {name: total or 0 for name, total in zip(numbers, rest[len(columns) :], strict=True)},
        )
        for count, first, *rest in connection.query(f"select {', '.join(outputs)} from {rows}{groups}")
        if count
    ]
