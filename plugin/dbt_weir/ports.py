"""What the engine needs from a live warehouse, and the values that cross that boundary."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, Protocol

from msgspec import Struct


class QueryError(Exception):
    """The warehouse refused a statement."""


class Connection(Protocol):
    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        """Return the rows of one statement, or raise QueryError."""


class Accuracy(Enum):
    EXACT = "exact"
    ESTIMATE = "estimate"
    UPPER_BOUND = "upper-bound"
    UNKNOWN = "unknown"


class Estimate(Struct, frozen=True):
    """What a dry run says that one run of a model would read."""

    bytes: int | None
    accuracy: Accuracy
    method: str
    # Why the figure is unknown, or only an upper bound.
    note: str = ""


class Merge(Struct, frozen=True):
    """The destination that an incremental run reads to match its rows."""

    relation: str
    key: tuple[str, ...]
    # dbt's `incremental_predicates`, which call the destination DBT_INTERNAL_DEST.
    predicates: tuple[str, ...] = ()
