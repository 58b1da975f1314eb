"""Whether an attempt changed data or a definition, and which partitions of a backfill still count as done."""

import random
from datetime import date, timedelta

import pytest

from dbt_weir.features.backfill.progress import done
from dbt_weir.features.releases.history import changes
from dbt_weir.state.releases.records import BACKFILL, RESTORES, Outcome, Release, Window


def release(definition, days=None, *, outcome=Outcome.PUBLISHED, **more):
    """`days` of January 2026; with none, the table is rebuilt."""
    bounds = days and [day and str(date(2025, 12, 31) + timedelta(day)) for day in days]
    fields = {"rebuilt": days is None, "window": Window(*bounds) if bounds else None, **more}
    return Release(model="m", number=0, outcome=outcome, definition=definition, **fields)


RECENT = (20, None)
HISTORIES = {
    "a correction": ([release("a"), release("a", RECENT)], "first data"),
    "a new definition, once": ([release("a"), release("b", RECENT), release("b", (21, None))], "first definition data"),
    "other vars": ([release("a"), release("a", inputs="x"), release("b", inputs="y")], "first vars definition"),
    "a rejected definition is still new": (
        [release("a"), release("b", outcome=Outcome.REJECTED), release("b")],
        "first definition definition",
    ),
    "restating old days under it": (
        [release("a"), release("b", RECENT), release("b", (1, 2)), release("b", (1, 2))],
        "first definition definition data",
    ),
    "a full refresh under it": ([release("a"), release("b", RECENT), release("b")], "first definition definition"),
    "a run after a reconstruction of other days": (
        [release("b"), release("a", (1, 2)), release("b", RECENT)],
        "first definition data",
    ),
    "no window": (
        [release("a"), release("b", ()), release("b", ()), release("b")],
        "first definition data definition",
    ),
    "new batches": (
        [release("a", (1, 2), rebuilt=True), release("b", (2, 3)), release("b", (3, 4))],
        "first definition data",
    ),
    "a rollback brings its definition back": (
        [release("a", id="1"), release("b"), release("a", detail={RESTORES: "1"}), release("b", RECENT)],
        "first definition rollback definition",
    ),
}


@pytest.mark.parametrize(("history", "expected"), HISTORIES.values(), ids=HISTORIES)
def test_changes(history, expected):
    assert [change.value for change in changes(history)] == expected.split()


@pytest.mark.parametrize("seed", range(20))
def test_a_change_of_definition_is_one_for_some_day_that_is_replaced(seed):
    draw = random.Random(seed)
    history, expected, by_day = [release("a")], ["first"], dict.fromkeys(range(1, 12), "a")
    for _ in range(30):
        definition, (start, end) = draw.choice("aab"), sorted(draw.sample(range(1, 13), 2))
        history.append(release(definition, (start, end)))
        expected.append("definition" if {by_day[day] for day in range(start, end)} != {definition} else "data")
        by_day.update(dict.fromkeys(range(start, end), definition))
    assert [change.value for change in changes(history)] == expected


@pytest.mark.parametrize(
    ("since", "left"),
    [
        (release("a", (1, None)), ["one", "two"]),
        (release("b", (1, None), outcome=Outcome.REJECTED), ["one", "two"]),
        (release("b", (2, None)), ["one"]),
        (release("a", detail={RESTORES: "1"}), []),
        (release("a", outcome=Outcome.LIMITED), []),
    ],
)
def test_a_partition_is_done_until_something_else_replaces_it(since, left):
    history = [
        release("a", (1, 2), detail={BACKFILL: {"id": "x", "start": "one"}}),
        release("a", (2, 3), detail={BACKFILL: {"id": "x", "start": "two"}}),
        release("a", (3, 4), detail={BACKFILL: {"id": "x", "start": "three"}}, outcome=Outcome.REJECTED),
        release("a", (4, 5), detail={BACKFILL: {"id": "another", "start": "four"}}),
    ]
    assert list(done([*history, since], "x")) == left
