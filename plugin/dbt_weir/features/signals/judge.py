"""Holds a model's last run against its own earlier ones. Each function takes at least one, oldest first."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

from msgspec import Struct

from dbt_weir.checks.budgets import JUMP_BYTES, JUMP_FACTOR
from dbt_weir.features.signals.baseline import FEWEST_RUNS, Band, Point, band, covers, gaps
from dbt_weir.features.signals.report import Judgement, Reading, Watch
from dbt_weir.project.durations import format_duration
from dbt_weir.project.model import Run
from dbt_weir.project.sizes import format_size

# A change of fewer rows is never a jump, and a smaller table is not expected to get new data.
_FEWEST_ROWS = 100
# How far outside its band a run's added rows must lie, and by what factor the table must change if that is not enough.
_VOLUME_FACTOR, _SIZE_FACTOR = 3, 1.5
_STALL_FACTOR, _STALL_SLACK = 2, timedelta(hours=1)
# The least patience with a model whose weekends have not been seen yet.
_LONG_WEEKEND = timedelta(days=4)
# New data is expected of a model that got some on this share of the days when it ran. Five days in seven is above it.
_REGULAR = 0.6
# In seconds. Runs closer together than this are by hand, and a pause between them means nothing.
_FASTEST_PACE = 600
# A run that comes sooner than this share of the usual gap may well find nothing to do.
_DUE = 0.75
_TOO_LITTLE = f"too little history: it takes {FEWEST_RUNS + 1} earlier runs"
_ONE_DAY = "too little history: its runs do not span a day yet"
_UNDER_A_WEEK = "too little history: its runs do not span a week yet"


class Published(Struct, frozen=True):
    """A run that readers got, with all its batches."""

    at: datetime
    rows: int | None
    newest: datetime | None = None
    # What it was, if it was no ordinary run: "a full refresh", "a backfill", ...
    unusual: str = ""
    # A rollback or a backfill does not show that the pipeline still runs.
    is_build: bool = True


class _Step(Struct, frozen=True):
    at: datetime
    before: int
    added: int
    # Seconds since the run before, and since the row count last changed.
    gap: float
    wait: float


def judge_stall(runs: Sequence[Published], now: datetime, declared: timedelta | None, *, grows: bool) -> Judgement:
    """`grows`: its runs add to its table, or it has a time column, so that new data would show."""
    moves = [runs[0].at, *(run.at for earlier, run in pairwise(runs) if run.is_build and _moved(earlier, run))]
    runs = [run for run in runs if run.is_build] or runs[:1]
    limit = declared or _patience([run.at for run in runs])
    if limit is None:
        return Judgement(Watch.STALL, Reading.NOT_JUDGED, _TOO_LITTLE if len(runs) <= FEWEST_RUNS else _ONE_DAY)
    why = "`stall_after` is" if declared else "its history allows"
    if (idle := now - runs[-1].at) > limit:
        message = f"no release for {format_duration(idle)}; {why} {format_duration(limit)}"
        return Judgement(Watch.STALL, Reading.ALERT, message)
    limit = declared if declared and grows else _patience_for_data(runs, moves)
    if limit and (idle := runs[-1].at - moves[-1]) > limit:
        message = f"its runs brought no new data for {format_duration(idle)}; {why} {format_duration(limit)}"
        return Judgement(Watch.STALL, Reading.ALERT, message)
    return Judgement(Watch.STALL, Reading.USUAL, "" if limit else "its history does not say when new data is due")


def _moved(earlier: Published, run: Published) -> bool:
    if not (run.newest and earlier.newest):
        return run.rows != earlier.rows
    # A table of the last 30 days loses rows when nothing arrives.
    return run.newest != earlier.newest or (run.rows or 0) > (earlier.rows or 0)


def _patience(moments: Sequence[datetime]) -> timedelta | None:
    usual = band(gaps(moments))
    # An afternoon of runs by hand is no schedule.
    if usual is None or moments[-1] - moments[0] < timedelta(days=1):
        return None
    limit = timedelta(seconds=usual.high * _STALL_FACTOR) + _STALL_SLACK
    return limit if usual.seasoned else max(limit, _LONG_WEEKEND)


def _patience_for_data(runs: Sequence[Published], moves: Sequence[datetime]) -> timedelta | None:
    days_run = {run.at.date() for run in runs if run.at <= moves[-1]}
    is_regular = len({moment.date() for moment in moves}) >= _REGULAR * len(days_run)
    return _patience(moves) if is_regular and (runs[-1].rows or 0) >= _FEWEST_ROWS else None


def judge_volume(runs: Sequence[Published]) -> Judgement:
    if runs[-1].unusual or runs[-1].rows is None:
        cause = f"its last run was {runs[-1].unusual}" if runs[-1].unusual else "its rows are not counted"
        return Judgement(Watch.VOLUME, Reading.NOT_JUDGED, cause)
    steps = _steps(runs)
    points = [Point(step.at, step.added) for step in steps[:-1]]
    usual = band(points)
    if usual is None or steps[-1].at != runs[-1].at:
        return Judgement(Watch.VOLUME, Reading.NOT_JUDGED, _TOO_LITTLE)
    last, previous = steps[-1], steps[-2]
    if not covers(points, usual, last.at):
        return Judgement(Watch.VOLUME, Reading.NOT_JUDGED, _UNDER_A_WEEK)
    pace = median(step.gap for step in steps[:-1])
    typical = median(point.value for point in points)
    is_steady = usual.seasoned and typical >= _FEWEST_ROWS
    direction = _direction(last, usual, pace, is_steady=is_steady)
    if not direction or _repairs(previous, last, usual, typical):
        return Judgement(Watch.VOLUME, Reading.USUAL)
    message = (
        f"jumped {direction}: its last run changed {last.before:,} rows by {last.added:+,},"
        f" where {usual.low:+,.0f} to {usual.high:+,.0f} is usual"
    )
    return Judgement(Watch.VOLUME, Reading.ALERT, message)


def _steps(runs: Sequence[Published]) -> list[_Step]:
    """What each ordinary run added. Any other run only moves the count that the next one starts from."""
    steps = []
    changed = runs[0].at
    for earlier, run in pairwise(runs):
        if not run.unusual and run.rows is not None and earlier.rows is not None:
            waits = ((run.at - moment).total_seconds() for moment in (earlier.at, changed))
            steps.append(_Step(run.at, earlier.rows, run.rows - earlier.rows, *waits))
        # A backfill or a rollback does not bring what an ordinary run is still to catch up on.
        if run.rows != earlier.rows and not run.unusual:
            changed = run.at
    return steps


def _direction(step: _Step, usual: Band, pace: float, *, is_steady: bool) -> str:
    most = max(usual.high, 0) * _VOLUME_FACTOR * _catching_up(step.wait, pace)
    after = step.before + step.added
    if step.added > max(most, _FEWEST_ROWS) and (is_steady or after > step.before * _SIZE_FACTOR):
        return "up"
    if step.added < min(usual.low * _VOLUME_FACTOR, -_FEWEST_ROWS) and after < step.before / _SIZE_FACTOR:
        return "down"
    is_due = usual.low > 0 and step.gap >= pace * _DUE
    least = usual.low / _VOLUME_FACTOR if is_due else min(usual.low * _VOLUME_FACTOR, -usual.high)
    return "down" if is_steady and step.added < min(least, usual.low - _FEWEST_ROWS) else ""


def _catching_up(wait: float, pace: float) -> float:
    """For how many runs one after a pause may have to do the work."""
    return max(wait / max(pace, _FASTEST_PACE), 1)


def _repairs(previous: _Step, last: _Step, usual: Band, typical: float) -> bool:
    """Whether the last run undid the one before, and left the table about where two usual runs would have."""
    both = previous.added + last.added
    # To take back what a usual run added is a loss, and no repair.
    is_nearer = abs(both - typical) < abs(previous.added - typical)
    is_near = abs(both) <= abs(last.added) / _VOLUME_FACTOR + 2 * max(usual.high, 0)
    return previous.added * last.added < 0 and is_nearer and is_near


def judge_cost(runs: Sequence[Run], unusual: str = "") -> Judgement:
    """`runs` are the ordinary ones, and end with the last run unless that has no figure or was `unusual`."""
    if unusual or not runs:
        cause = f"its last run was {unusual}" if unusual else "its last run has no figure: give it a `scan_budget`"
        return Judgement(Watch.COST, Reading.NOT_JUDGED, cause)
    # What was read is never compared with what was only estimated.
    was_read = runs[-1].actual is not None
    sizes = ((run.at, run.actual if was_read else run.estimate) for run in runs)
    *points, last = [Point(at, size) for at, size in sizes if size is not None]
    usual = band(points)
    if usual is None or not covers(points, usual, last.at):
        return Judgement(Watch.COST, Reading.NOT_JUDGED, _UNDER_A_WEEK if usual else _TOO_LITTLE)
    pace = median(gap.value for gap in gaps([point.at for point in points]))
    wait = (last.at - points[-1].at).total_seconds()
    # With the run before in the band, a lasting change is reported once.
    most = max(usual.high * _catching_up(wait, pace), points[-1].value)
    least = min(usual.low, points[-1].value) if usual.seasoned and wait >= pace * _DUE else 0
    if not _far_above(last.value, most) and not _far_above(least, last.value):
        return Judgement(Watch.COST, Reading.USUAL)
    size, low, high = (format_size(round(value)) for value in (last.value, usual.low, usual.high))
    message = (
        f"jumped {'up' if last.value > most else 'down'}: its last run {'read' if was_read else 'was estimated at'}"
        f" {size}, where {low} to {high} is usual"
    )
    return Judgement(Watch.COST, Reading.ALERT, message)


def _far_above(size: float, other: float) -> bool:
    return size >= max(other * JUMP_FACTOR, other + JUMP_BYTES)
