"""The rows that a model's window left out. Each value's fields are its JSON."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime

from msgspec import Struct

from dbt_weir.features.releases.history_report import moment
from dbt_weir.reports.rejected_rows import RejectedRow, how_to_unmask, rejected_tables
from dbt_weir.reports.terminal import count, safe, table


class Quarantined(Struct, frozen=True, omit_defaults=True):
    # Such as "sold_on is NULL".
    reason: str
    # For late rows, the fewest that there can be.
    rows: int
    # The dates to load again, for late rows. The end is exclusive.
    start: date | None = None
    end: date | None = None
    # Some of the rows with no date, masked.
    sample: Sequence[RejectedRow] = ()


class Quarantine(Struct, frozen=True):
    node: str
    # Of the first build that found just these rows.
    since: datetime
    found: Sequence[Quarantined]


def left_out(found: Sequence[Quarantined]) -> str:
    each = (f"{'at least ' if one.start else ''}{count(one.rows, 'row')} whose {one.reason}" for one in found)
    return f"left out {', and '.join(each)}"


def how_to_load(name: str, found: Sequence[Quarantined]) -> Iterator[str]:
    if any(one.start is None for one in found):
        yield "  = help: correct those dates, or have the model's SQL keep or reject such rows"
    for one in (one for one in found if one.start):
        dates = f"--start {one.start} --end {one.end}"
        yield safe(f"  = help: `weir backfill --select {name} {dates} --by all --restate` loads the late rows")


def format_quarantine(name: str, quarantine: Quarantine) -> str:
    lines = [safe(f"quarantine: since {moment(quarantine.since)} UTC, {name} has {left_out(quarantine.found)}")]
    lines += how_to_load(name, quarantine.found)
    sample = [row for one in quarantine.found for row in one.sample]
    for reason, rows in rejected_tables(sample):
        lines += ["", safe(f"Rows whose {reason}"), *table(rows, "  ")]
    return "\n".join([*lines, *how_to_unmask(sample)])
