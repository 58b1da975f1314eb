"""An erasure's plan and its receipt. Neither holds an id, or any other personal value."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import Enum

from msgspec import Struct

from dbt_weir.reports.terminal import Paint, count, plain, safe, some, table


class Copy(Enum):
    SOURCE = "source"
    SEED = "seed"
    SEED_FILE = "seed-file"
    MODEL = "model"
    SNAPSHOT = "snapshot"
    VIEW = "view"
    FILE = "file"
    KEPT_RELEASE = "kept-release"
    # A stage, or dbt's temporary or backup table, that a killed run left.
    LEFTOVER = "leftover"
    STORED_FAILURES = "stored-failures"
    REJECTED_ROWS = "rejected-rows"
    # A table in one of the project's schemas that no node owns.
    UNOWNED = "unowned"
    # The scratch area of a replay that was killed.
    REPLAY = "replay"
    # A DuckDB file, which keeps the bytes of deleted rows until it is written anew.
    DATABASE_FILE = "database-file"


class Action(Enum):
    DELETE = "delete"
    PSEUDONYMISE = "pseudonymise"
    SHRED = "shred"
    # The rows are other people's, and only their references to the person are cleared.
    CLEAR = "clear"
    REBUILD = "rebuild"
    DROP = "drop"
    # It is only read, to see that the person is not there.
    CHECK = "check"


class Step(Struct, frozen=True, kw_only=True):
    node: str | None
    name: str
    relation: str
    kind: Copy
    action: Action
    # The people's rows before the erasure. None where no key finds them.
    rows: int | None = None
    # How many of those rows are other people's, and only refer to them.
    references: int = 0
    # Old Iceberg snapshots before the erasure.
    snapshots: int = 0
    # Why the people may still be there, or in a plan would be, and the fix.
    left: str | None = None
    help: str | None = None


class State(Enum):
    PLANNED = "planned"
    # Written before the first change. One that stays so was killed or is still running.
    UNFINISHED = "unfinished"
    APPROVED = "approved"
    NOT_VERIFIED = "not-verified"


class Receipt(Struct, frozen=True, kw_only=True):
    id: str
    subject: str
    target: str
    at: datetime
    decision: State
    # How many ids were given, and how many of them were new to the suppression record.
    given: int = 0
    added: int = 0
    # Where the ids stood that match no row, such as "line 4".
    unmatched: tuple[str, ...] = ()
    # Since when no key has found these people. A table with no key must have been rebuilt after that.
    erased_at: datetime | None = None
    # The tables that wait for a rebuild, since a model gave somebody's id the same spelling as another person's.
    merged: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()


def format_erasure(receipt: Receipt, paint: Paint = plain) -> str:
    is_plan = receipt.decision is State.PLANNED
    asked = f"{count(receipt.given, 'id')}, {receipt.added:,} new" if receipt.given else "all who were erased before"
    lines = [safe(f"{'Plan to erase' if is_plan else 'Erasure of'} {receipt.subject} on {receipt.target}: {asked}")]
    if receipt.steps:
        rows = [(step.action.value, _rows(step), step.kind.value, _where(step)) for step in receipt.steps]
        lines += ["", *table([("action", "rows", "kind", "where"), *rows], "  ")]
    problems = list(_problems(receipt, paint("would be left" if is_plan else "left", "unverified")))
    lines += ["", *problems] if problems else []
    lines += ["", *map(safe, receipt.notes)] if receipt.notes else []
    return "\n".join([*lines, "", _verdict(receipt, paint)])


def format_receipts(receipts: Sequence[Receipt]) -> str:
    rows = [
        (one.id, f"{one.at:%Y-%m-%d %H:%M:%S}", one.subject, f"{one.added:,}", one.decision.value) for one in receipts
    ]
    return "\n".join(table([("receipt", "at (UTC)", "subject", "new ids", "decision"), *rows])) if rows else _NONE


_NONE = "Nobody has been erased on this target."


def _rows(step: Step) -> str:
    return "-" if step.rows is None else f"{step.rows:,}"


def _where(step: Step) -> str:
    return f"{step.name} ({count(step.references, 'row')} of other people, kept)" if step.references else step.name


def _problems(receipt: Receipt, label: str) -> Iterator[str]:
    if receipt.unmatched:
        yield f"{label}: no row has the id at {some(receipt.unmatched)}, so it is not recorded"
        yield "  = help: check it. If it is right, --allow-unmatched records it, so that the person can never arrive"
    causes: dict[tuple[str, str | None], list[str]] = {}
    for step in receipt.steps:
        if step.left:
            causes.setdefault((step.left, step.help), []).append(step.name)
    for (cause, fix), names in causes.items():
        yield f"{label}: {safe(', '.join(names))}: {safe(cause)}"
        yield f"  = help: {safe(fix or '')}"


def _verdict(receipt: Receipt, paint: Paint) -> str:
    if receipt.decision is State.PLANNED:
        return "Nothing was changed. Add --apply to carry this out; it cannot be undone."
    word = paint(receipt.decision.value, receipt.decision.value)
    if not receipt.steps:
        return f"{word}: nothing was changed."
    found = (
        "a fresh read finds them nowhere" if receipt.decision is State.APPROVED else "fix the above and run it again"
    )
    return f"{word}: {found}. Receipt {receipt.id}."
