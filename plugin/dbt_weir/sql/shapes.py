"""What goes into the analysis of one query, and what comes out. All of it can be cached."""

from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.sql.pruning import Obstacle
from dbt_weir.sql.values import Edge, Value, field, unresolved


class Rest(Struct, frozen=True, array_like=True):
    """The columns of a relation beyond those that we can name."""

    # For messages: whose columns they are.
    label: str
    # They pass unchanged from this node, or are fields of this struct. With neither, they are a gap.
    node: str | None = None
    struct: Value | None = None
    # We have a full list of names. The SQL still outranks it, since a catalog can be stale.
    listed: bool = False
    excluded: frozenset[str] = frozenset()

    def column(self, name: str) -> Value:
        if self.node:
            return Value(frozenset((Edge(self.node, name),)))
        return field(self.struct, name) if self.struct else unresolved(self.reason)

    @property
    def reason(self) -> str:
        return f"the columns of {self.label} are not known" if self.node or self.struct else self.label


class Carry(Struct, frozen=True, array_like=True):
    """An output column through which a reader's filter could still reach a scan's partition column."""

    index: int
    # Why it would not prune.
    blocked: Obstacle | None = None
    # Why a bound that only the running query knows would not.
    late: Obstacle | None = None
    # The column falls as the partition column rises.
    descending: bool = False
    # An outer join can make it NULL, so IS NULL no longer picks a partition.
    padded: bool = False
    # It is a function of the partition column, and one whose order is not known.
    wrapped: bool = False
    unordered: bool = False
    # That function is the year or a truncation.
    truncated: bool = False
    # It has come out of a SELECT: a CTE, a subquery or a view.
    nested: bool = False
    # A filter on it must be copied across a join, or merged with those of a shared CTE's other readers.
    indirect: bool = False
    # The table lists its partitions by this column's values, as Hive does.
    by_value: bool = False
    # It is the month or the day beside a year column, and bounds nothing by itself.
    minor: bool = False


class Scan(Struct, frozen=True, array_like=True):
    """A read of a partitioned table that no filter has bounded yet."""

    table: str
    carries: tuple[Carry, ...] = ()
    # Why the filter that there is on the partition column does not prune.
    unprunable: Obstacle | None = None
    # It has a bound from above, which prunes but leaves all of history.
    capped: bool = False
    # It passes through SQL that could not be read, so it may be bounded after all.
    unknown: bool = False
    # The views and ephemeral models that it passes through.
    via: tuple[str, ...] = ()
    # A subquery bounds it. It is still followed, because a reader's semi join could stop that from pruning.
    watermarked: bool = False
    # How many scans like this one it stands for.
    times: int = 1


class Shape(Struct, frozen=True, array_like=True):
    """The result of a query or of a part of one."""

    names: tuple[str, ...] = ()
    values: tuple[Value, ...] = ()
    rests: tuple[Rest, ...] = ()
    # The columns that filter, join, group or limit its rows.
    rows: frozenset[Edge] = frozenset()
    scans: tuple[Scan, ...] = ()
    # It has at most one row.
    single: bool = False
    # Its rows are a slice that does not grow with history: a window of time, a limit or a literal list.
    recent: bool = False

    @property
    def unlisted(self) -> Rest | None:
        return next((rest for rest in self.rests if not rest.listed), None)


class Table(Struct, frozen=True, array_like=True):
    """A node, as the queries that read it see it."""

    node: str
    label: str
    relations: tuple[str, ...]
    names: tuple[str, ...] = ()
    types: tuple[str | None, ...] = ()
    never_null: tuple[int, ...] = ()
    volatile: tuple[tuple[int, str], ...] = ()
    # None if `names` is certain to be all of its columns. Otherwise as Rest.listed.
    listed: bool | None = None
    # A carry's index counts on from `names` into `hidden`: columns that `*` leaves out.
    scans: tuple[Scan, ...] = ()
    hidden: tuple[str, ...] = ()
    single: bool = False
    recent: bool = False


class HardcodedRelation(Struct, frozen=True, array_like=True):
    """A table, file or table function that the query reads, and that is none of the model's parents."""

    text: str
    # The last part of its name, or the file's path.
    name: str
    # The source that has this name, if one does.
    node: str | None = None
    # It is a file or a table function, which a name written by hand is not.
    is_file: bool = False
    # The model's own header or pre-hook creates it.
    is_made_by_a_hook: bool = False


class Fill(Struct, frozen=True):
    """A column of the model's own table that a hook fills with more than a constant."""

    # In lower case. None stands for every column.
    column: str | None
    # The value may come from another table or a file, and not only from the row's other columns.
    from_outside: bool


class MovingBound(Struct, frozen=True):
    """A lower bound that follows the clock or the model's own table. Its names are in lower case."""

    # Those that it bounds, and those that the bound is worked out from.
    columns: frozenset[str]
    bound_columns: frozenset[str] = frozenset()
    # The periods, such as `day`, to which either side is rounded.
    periods: frozenset[str] = frozenset()
    is_watermark: bool = False


class Guard(IntEnum):
    """How well a query leaves out the rows that its own table has, from best to worst."""

    SOUND = 0
    UNSURE = 1
    # It starts at or before its watermark, and so selects the newest rows again.
    OVERLAPS = 2
    NONE = 3


class JoinedTable(Struct, frozen=True, array_like=True):
    """A table in a join with no condition. Those that conditions tie together have the same group."""

    group: int
    alias: str
    name: str
    # The nodes that its columns come from.
    nodes: tuple[str, ...]


class Query(Struct, frozen=True, array_like=True):
    shape: Shape = Shape()
    # Why the SQL could not be read at all.
    error: str | None = None
    hardcoded_relations: tuple[HardcodedRelation, ...] = ()
    reads_itself: bool = False
    guard: Guard = Guard.NONE
    # The nodes whose rows it takes whole or by a pattern, and so with any columns that a stale catalog lacks.
    gathered: tuple[str, ...] = ()
    cross_joins: tuple[tuple[JoinedTable, ...], ...] = ()
    # The columns that a WHERE compares with a constant.
    filtered: tuple[Edge, ...] = ()
    # It uses a variable or a function that its script, header or a pre-hook fills from a table.
    uses_an_earlier_query: bool = False


def opaque(reason: str) -> Shape:
    return Shape(rests=(Rest(reason),))


def distinct_scans(scans: list[Scan]) -> tuple[Scan, ...]:
    """Keep one of the scans that differ only in their route, so that diamonds do not multiply them."""
    kept: dict[object, Scan] = {}
    for scan in scans:
        key = scan.table, scan.carries, scan.unprunable, scan.capped, scan.unknown, scan.watermarked
        # Each diamond doubles the count, which must stay small enough for the cache to store.
        kept[key] = replace(kept[key], times=min(kept[key].times + scan.times, 10**6)) if key in kept else scan
    return tuple(kept.values())
