"""A stretch of time, cut into the partitions that a model can rebuild by themselves."""

from datetime import datetime, timedelta
from enum import Enum

from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.warehouses.engine import Engine

MOST_PARTITIONS = 10_000


class Period(Enum):
    """From the shortest to the longest."""

    HOUR = "hour"
    DAY = "day"
    MONTH = "month"
    YEAR = "year"
    # The whole stretch, as one partition.
    ALL = "all"


class Partition(Struct, frozen=True):
    """In UTC. The end is exclusive."""

    start: datetime
    end: datetime

    def overlaps(self, other: "Partition") -> bool:
        return self.start < other.end and other.start < self.end


class Layout(Struct, frozen=True):
    """How a model picks its rows: by weir_window, or as dbt's microbatches."""

    column: str
    period: Period
    batched: bool


def spelled(moment: datetime) -> str:
    return moment.date().isoformat() if moment == _floor(moment, Period.DAY) else moment.isoformat()


def within(engine: Engine, layout: Layout, stretch: Partition) -> str:
    """Return the SQL condition that a row lies in this stretch of time."""
    ends = stretch.start, stretch.end
    start, end = (engine.instant(at) if layout.batched else engine.sql.day.format(moment=at) for at in ends)
    return f"{layout.column} >= {start} and {layout.column} < {end}"


def cut(name: str, whole: Partition, layout: Layout, size: Period | None) -> list[Partition]:
    """The first and the last partition may be shorter than `size`, but each holds whole periods of the model."""
    period, size = layout.period, size or layout.period
    if layout.batched and size is not period:
        raise InputError(name, f"is a microbatch model, which dbt runs by the {period.value}", "leave --by out")
    if list(Period).index(size) < list(Period).index(period):
        raise InputError(name, f"recomputes whole {period.value}s", f"give --by {period.value}, or leave --by out")
    first, last = _floor(whole.start, period), _floor(whole.end, period)
    if (first, last) != (whole.start, whole.end):
        widened = f"--start {spelled(first)} --end {spelled(last if last == whole.end else _next(last, period))}"
        cause = f"recomputes whole {period.value}s, so it would touch rows outside these dates"
        raise InputError(name, cause, f"give {widened}; the end is exclusive")
    partitions: list[Partition] = []
    start = whole.start
    while start < whole.end:
        if len(partitions) == MOST_PARTITIONS:
            cause = f"would have more than {MOST_PARTITIONS:,} partitions"
            raise InputError(name, cause, "give fewer dates, or a longer --by")
        partitions.append(Partition(start, min(_next(start, size), whole.end)))
        start = partitions[-1].end
    return partitions


def period_of(moment: datetime, period: Period) -> Partition:
    return Partition(_floor(moment, period), _next(moment, period))


def _floor(moment: datetime, period: Period) -> datetime:
    kept = (moment.year, moment.month, moment.day, moment.hour)[: 4 - list(Period).index(period)]
    year, month, day, hour = (*kept, *(1, 1, 1, 0)[len(kept) :])
    return datetime(year, month, day, hour)


def _next(moment: datetime, period: Period) -> datetime:
    """Return where the period that holds this moment ends."""
    if period is Period.ALL:
        return datetime.max
    longest = {Period.HOUR: 1, Period.DAY: 24, Period.MONTH: 31 * 24, Period.YEAR: 366 * 24}[period]
    try:
        return _floor(_floor(moment, period) + timedelta(hours=longest), period)
    except OverflowError:
        return datetime.max
