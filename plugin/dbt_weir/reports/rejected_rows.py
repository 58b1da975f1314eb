"""Sample rows that failed a test or were quarantined, and how they are shown."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

MASK = "[masked]"


class RejectedRow(Struct, frozen=True):
    # The test that it failed (its unique id in the store, its name in a report), or why it was quarantined.
    test: str
    # By column, in order, as text. `reports.masking` has already masked them.
    values: Mapping[str, str | None]


def rejected_tables(rows: Sequence[RejectedRow], most: int | None = None) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield each test with a table of its rows, whose first line names the columns."""
    for test in dict.fromkeys(row.test for row in rows):
        failed = [row.values for row in rows if row.test == test][:most]
        cells = (["NULL" if value is None else value for value in row.values()] for row in failed)
        yield test, [list(failed[0]), *cells]


def how_to_unmask(rows: Sequence[RejectedRow]) -> Iterator[str]:
    if any(MASK in row.values.values() for row in rows):
        yield "  = help: a value is stored only if it is known not to be personal. Give such columns `pii: false`"
