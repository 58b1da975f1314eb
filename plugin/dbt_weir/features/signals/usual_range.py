"""What is usual for a model, in a way that allows for the days of the week and ignores one odd week."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_high, median_low

from msgspec import Struct

WEEK = timedelta(days=7)
# Only weeks in which the model ran are counted.
WEEKS_COMPARED = 4
FEWEST_RUNS = 5
_SAME_HOUR = timedelta(minutes=30)


class Point(Struct, frozen=True):
    at: datetime
    value: float


class UsualRange(Struct, frozen=True):
    low: float
    high: float
    # If so, a weekend is among the points.
    spans_a_week: bool


def usual_range(points: Sequence[Point]) -> UsualRange | None:
    """Return the median of each week's lowest value and of each week's highest, or None if there are too few points.

    The points are in order, oldest first.
    """
    if len(points) < FEWEST_RUNS:
        return None
    weeks: dict[int, list[float]] = {}
    for point in reversed(points):
        weeks.setdefault((points[-1].at - point.at) // WEEK, []).append(point.value)
    spans_a_week = len(weeks) > 1
    # The oldest week may lack some of its days.
    whole = list(weeks.values())[:-1][:WEEKS_COMPARED] or [weeks[0]]
    return UsualRange(median_low(map(min, whole)), median_high(map(max, whole)), spans_a_week)


def can_judge(points: Sequence[Point], usual: UsualRange, moment: datetime) -> bool:
    """Whether the points say what is usual at this moment. Weekdays say nothing of a first Saturday, for example."""
    alike = (moment - point.at for point in points if _is_weekend(point.at) == _is_weekend(moment))
    same_hour = any((since + _SAME_HOUR) % timedelta(days=1) <= 2 * _SAME_HOUR for since in alike)
    return usual.spans_a_week or (same_hour and moment.weekday() in {point.at.weekday() for point in points})


def _is_weekend(moment: datetime) -> bool:
    return moment.weekday() >= 5


def gaps(moments: Sequence[datetime]) -> list[Point]:
    """Return the seconds from each moment to the next."""
    return [Point(later, (later - earlier).total_seconds()) for earlier, later in pairwise(moments)]
