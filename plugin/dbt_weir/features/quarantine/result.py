"""The rows that a model's window left out. Each struct's fields are its JSON."""

from collections.abc import Sequence
from datetime import date, datetime

from msgspec import Struct

from dbt_weir.reports.rejected_rows import RejectedRow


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
    # The time of the first build that found exactly these rows.
    since: datetime
    found: Sequence[Quarantined]
