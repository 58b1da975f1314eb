"""The stages inside a query: each SELECT and each read of a table. They are finer than a model's own lineage."""

from collections.abc import Mapping

from msgspec import Struct

from dbt_weir.sql import values
from dbt_weir.sql.shapes import Rest, rests_that_may_have
from dbt_weir.sql.values import Edge, Flow, Value

# Pseudo-columns of a stage, for which rows it has and for how many.
WHICH_ROWS, ROW_COUNT = "", "*"
# Separates a node's id from the number of a stage inside its query.
INSIDE = "#"


class Condition(Struct, frozen=True):
    value: Value
    # Identifies one filter on one table, wherever it is written. It is empty for any other condition.
    signature: str = ""
    # `narrows` is set if it does more than equate two columns, and `is_timed` if it also compares a time.
    narrows: bool = False
    is_timed: bool = False
    is_null_test: bool = False
    # Its SQL with no table names, if it narrows.
    text: str = ""


class Ranking(Struct, frozen=True):
    """The PARTITION BY keys and the ORDER BY keys of a window or a DISTINCT ON."""

    per: tuple[Value, ...]
    by: tuple[Value, ...]


class Stage(Struct, frozen=True):
    """A node, one SELECT, or one read of a table in a FROM clause. An edge names a stage as it would a node."""

    # By lower-case name.
    columns: Mapping[str, Value] = {}
    rests: tuple[Rest, ...] = ()
    # The stages that its rows come from. For a SELECT, these are its reads in order.
    inputs: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    is_select: bool = False
    # It is the side of an outer join that may have no matching row.
    optional: bool = False
    # The aggregates, windows and subqueries in each column, as SQL.
    summaries: Mapping[str, frozenset[str]] = {}
    # The columns with an aggregate of this SELECT's own rows, and the keys of its GROUP BY.
    aggregated: frozenset[str] = frozenset()
    group_by: tuple[Value, ...] = ()
    # How it keeps the first rows of each group, by DISTINCT ON or QUALIFY.
    picks: tuple[Ranking, ...] = ()
    # The windows in each column. A filter on that column, here or in a reader, picks rows in the same way.
    rankings: Mapping[str, tuple[Ranking, ...]] = {}

    def column(self, name: str) -> Value:
        if name == ROW_COUNT:
            return Value(frozenset(Edge(stage, ROW_COUNT, Flow.COUNTED) for stage in self.inputs))
        if name in self.columns:
            return self.columns[name]
        found = [rest.column(name) for rest in rests_that_may_have(name, self.rests)]
        if len(found) == 1:
            return found[0]
        return values.unresolved(f"the column {name} cannot be traced to one table", found)


def split_rows(rows: frozenset[Edge]) -> tuple[tuple[str, ...], tuple[Condition, ...]]:
    """Split a traced shape's `rows` into the stages that they come from and the conditions that choose them."""
    others = frozenset(edge for edge in rows if edge.column != WHICH_ROWS)
    return tuple(sorted({edge.node for edge in rows - others})), (Condition(Value(others)),) if others else ()
