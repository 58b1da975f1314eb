"""Finds the history that a backfill would destroy, because the sources no longer hold it. Nothing here writes.

A restatement may rightly remove rows, so fewer rows alone prove nothing. Rows count as missing only if the query lacks
them even without its own filters. `Expiry.lost` then looks for four signs that a source has expired.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise, takewhile
from statistics import median

from dbt_weir.features.backfill.contents import Contents, read_contents
from dbt_weir.features.backfill.partitions import Layout, Partition, period_of, within
from dbt_weir.sql.parse import UnreadableError
from dbt_weir.sql.windows import first_days, summarises, without_filters
from dbt_weir.warehouses.connection import Connection, QueryError
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.relation import Relation

# A summary of the rows in each of the model's periods, by the period's start.
ByPeriod = dict[datetime, Contents]
_NOTHING = Contents()
_NUMBER = re.compile(
    r"u?(?:tiny|small|big|huge)?int(?:eger)?|real|float|double(?: precision)?|(?:decimal|numeric)(?:\(.*\))?", re.I
)


class Expiry:
    """Compares a model's table with its query. `query` compiles that, and `views` returns the SQL of its views."""

    def __init__(
        self,
        connection: Connection,
        engine: Engine,
        table: Relation,
        layout: Layout,
        query: Callable[[Partition], str],
        views: Callable[[], Mapping[str, str]],
    ) -> None:
        self._connection, self._table, self._layout = connection, table, layout
        self._engine, self._dialect = engine, engine.dialect.name
        self._query, self._views = query, views
        columns = engine.columns(connection, table)
        self._columns = {
            engine.quote(name): bool(_NUMBER.fullmatch(engine.standard_type(kind))) for name, kind in columns
        }
        self._old: ByPeriod = {}
        self._new: ByPeriod = {}
        # How many of a period's rows the sources can no longer account for.
        self._missing: dict[datetime, int] = {}

    def compare(self, partition: Partition) -> int:
        """Return how many of the partition's rows should remain. Raise QueryError if its query cannot be run."""
        old, new = self._old_and_new(partition)
        self._old |= old
        self._new |= new
        fewer = [start for start in old if new.get(start, _NOTHING).rows < old[start].rows]
        unfiltered = self._unfiltered(partition) if fewer else {}
        for start in fewer:
            kept = max(rows.get(start, _NOTHING).rows for rows in (new, unfiltered))
            if kept < old[start].rows:
                self._missing[start] = old[start].rows - kept
        return min(sum(one.rows for one in side.values()) for side in (old, new))

    def stored(self, partition: Partition) -> Contents:
        rows = f"{self._table} where {within(self._engine, self._layout, partition)}"
        return next(
            iter(read_contents(self._connection, self._engine, rows, self._layout.column, self._columns)), _NOTHING
        )

    def lost(self) -> list[Partition]:
        """Return those of the compared periods that would lose history, oldest first."""
        if not any(self._differs(start) for start in self._old):
            return []
        signs = (self._mostly_gone, self._before_the_oldest_row, self._before_an_input_begins, self._emptied_columns)
        return [self._period(start) for start in sorted({start for sign in signs for start in sign()})]

    def _mostly_gone(self) -> Iterator[datetime]:
        """Yield the periods that lack half of their rows.

        A single missing row is taken for a correction, unless it sums up its period or the next period is gone too.
        """
        for pair in pairwise(sorted(self._old)):
            yield from pair if all(self._missing.get(start) == self._old[start].rows for start in pair) else ()
        for start, missing in self._missing.items():
            rows = self._old[start].rows
            if missing >= max(2, rows / 2) or (missing == rows and self._summarises):
                yield start

    def _before_the_oldest_row(self) -> Iterator[datetime]:
        """Yield the periods with missing rows that lie before the oldest row that the sources still have."""
        if self._missing:
            oldest = min((one.first for one in self._unfiltered(self._history).values()), default=datetime.max)
            if self._first < oldest:
                yield from (start for start in self._missing if start <= oldest)

    def _before_an_input_begins(self) -> Iterator[datetime]:
        """Yield the periods that an input no longer covers, as when a total keeps its row but loses part of its sum."""
        for days in self._inputs():
            begins = self._period(days[0][0]).start if days else datetime.max
            for start in (start for start in self._old if start < begins):
                if start in self._missing or (self._summarises and self._is_less(start)):
                    yield start
            if begins in self._old and self._is_cut_short(begins, days):
                yield begins

    def _is_cut_short(self, start: datetime, days: Sequence[tuple[datetime, int]]) -> bool:
        """Return whether the first period of an input seems to have lost its beginning."""
        fewer = self._new.get(start, _NOTHING).rows < self._old[start].rows
        if not (fewer or (self._summarises and self._differs(start))):
            return False
        (first, rows), later = days[0], [rows for _, rows in days[1:]]
        fullness = rows / median(later) if later and first.date() == start.date() else 0
        old, new = self._neighbour(self._period(start).end)
        only_this_shrank = self._is_less(start) and not new.is_less_than(old)
        if self._first < start:
            return fullness < 1 or only_this_shrank
        # The table begins there too, and the first day of any data may well be a short one.
        return self._summarises and fullness <= 0.75 and only_this_shrank

    def _emptied_columns(self) -> Iterator[datetime]:
        """Yield the oldest periods that keep their rows but lose a column's values, as when a joined source expires."""
        in_place = sorted(start for start, new in self._new.items() if new.rows >= self._old.get(start, new).rows)
        for name in self._columns:
            filled = [start for start in in_place if self._old.get(start, _NOTHING).values.get(name)]
            emptied = list(takewhile(lambda start: not self._new[start].values[name], filled))  # noqa: B023
            if sum(self._old[start].values[name] for start in emptied) > 1:
                _, earlier = self._neighbour(emptied[0] - timedelta(microseconds=1))
                yield from () if earlier.values.get(name) else emptied

    def _is_less(self, start: datetime) -> bool:
        return self._new.get(start, _NOTHING).is_less_than(self._old[start])

    def _differs(self, start: datetime) -> bool:
        return self._is_less(start) or self._old[start].is_less_than(self._new[start])

    def _period(self, moment: datetime) -> Partition:
        return period_of(moment, self._layout.period)

    def _neighbour(self, moment: datetime) -> tuple[Contents, Contents]:
        """Return a period that the backfill may not cover, as it is and as it would be."""
        period = self._period(moment)
        try:
            old, new = self._old_and_new(period)
        except QueryError:
            return _NOTHING, _NOTHING
        return old.get(period.start, _NOTHING), new.get(period.start, _NOTHING)

    def _old_and_new(self, stretch: Partition) -> tuple[ByPeriod, ByPeriod]:
        old = self._read(str(self._table), stretch, self._columns)
        return old, self._read(f"(\n{self._query(stretch)}\n)", stretch, self._columns) if old else {}

    def _read(self, relation: str, stretch: Partition, columns: Mapping[str, bool]) -> ByPeriod:
        layout = self._layout
        rows = f"{relation} as weir_rows where {within(self._engine, layout, stretch)}"
        # A batch is cut in UTC, and date_trunc would cut it again in the session's time zone.
        if layout.batched:
            found = read_contents(self._connection, self._engine, rows, layout.column, columns)
            return {stretch.start: found[0]} if found else {}
        found = read_contents(self._connection, self._engine, rows, layout.column, columns, layout.period.value)
        return {self._period(one.first).start: one for one in found}

    def _unfiltered(self, stretch: Partition) -> ByPeriod:
        # The query may fail without its filters, since one may keep a bad value from a cast.
        with suppress(QueryError):
            return self._read(f"(\n{self._without_filters(stretch)}\n)", stretch, {})
        with suppress(QueryError):
            return self._read(f"(\n{self._query(stretch)}\n)", stretch, {})
        return {}

    def _without_filters(self, stretch: Partition) -> str:
        sql = self._query(stretch)
        with suppress(UnreadableError):
            return without_filters(sql, self._dialect, *_days(stretch), self._views())
        return sql

    def _inputs(self) -> Iterator[list[tuple[datetime, int]]]:
        """Yield the first days of each input, each as its first moment and its number of rows."""
        for sql in (self._without_filters(self._history), self._query(self._history)):
            with suppress(QueryError, UnreadableError):
                queries = first_days(sql, self._dialect, *_days(self._history))
                yield from [[(first, rows) for first, rows in self._connection.query(query)] for query in queries]
                return

    @cached_property
    def _summarises(self) -> bool:
        with suppress(UnreadableError):
            return summarises(self._without_filters(self._history), self._dialect)
        return True

    @cached_property
    def _first(self) -> datetime:
        table = self._engine.whole(self._connection, self._table)
        first: datetime = self._connection.query(f"select cast(min({self._layout.column}) as timestamp) from {table}")[
            0
        ][0]
        return first

    @cached_property
    def _history(self) -> Partition:
        """From the table's first period to the end of the last one that was compared."""
        # The window's vars take years of four digits.
        start = max(self._period(self._first).start, datetime(1000, 1, 1))
        return Partition(min(start, *self._old), self._period(max(self._old)).end)


def _days(stretch: Partition) -> tuple[str, str]:
    return str(stretch.start.date()), str(stretch.end.date())
