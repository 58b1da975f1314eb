"""The text about the rows that a model's window left out."""

from collections.abc import Iterator, Sequence

from dbt_weir.features.quarantine.result import Quarantine, Quarantined
from dbt_weir.reports.rejected_rows import how_to_unmask, rejected_tables
from dbt_weir.reports.terminal import count, safe, table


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
    since = f"{quarantine.since:%Y-%m-%d %H:%M:%S}"
    lines = [safe(f"quarantine: since {since} UTC, {name} has {left_out(quarantine.found)}")]
    lines += how_to_load(name, quarantine.found)
    sample = [row for one in quarantine.found for row in one.sample]
    for reason, rows in rejected_tables(sample):
        lines += ["", safe(f"Rows whose {reason}"), *table(rows, "  ")]
    return "\n".join([*lines, *how_to_unmask(sample)])
