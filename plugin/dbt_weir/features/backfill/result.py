"""A backfill's plan and its outcome. Each value's fields are its JSON."""

from collections.abc import Sequence
from enum import Enum

from msgspec import Struct

from dbt_weir.warehouses.connection import Accuracy


class Status(Enum):
    PLANNED = "planned"
    PUBLISHED = "published"
    # By an earlier run of the same backfill.
    ALREADY_DONE = "already-done"
    FAILED = "failed"
    # The same dates of a parent failed.
    SKIPPED = "skipped"


class Step(Struct, frozen=True, kw_only=True):
    """One partition of one model."""

    node: str
    start: str
    end: str
    status: Status
    # What a dry run says that it reads. None if that is unknown, or if it is already done.
    bytes: int | None = None
    accuracy: Accuracy = Accuracy.UNKNOWN
    # Its attempt's number in the model's history, and the rows of the whole table afterwards.
    release: int | None = None
    rows: int | None = None
    # Why it failed, or why its size is unknown.
    message: str = ""


class Backfill(Struct, frozen=True, kw_only=True):
    id: str
    # "restate" or "reconstruct".
    mode: str
    commit: str | None
    start: str
    end: str
    partitions: tuple[Step, ...]
    notes: tuple[str, ...]

    @property
    def failed(self) -> bool:
        return any(step.status in (Status.FAILED, Status.SKIPPED) for step in self.partitions)


def estimated_bytes(steps: Sequence[Step]) -> int | None:
    sizes = [step.bytes for step in steps if step.status is not Status.ALREADY_DONE]
    return None if None in sizes else sum(size or 0 for size in sizes)
