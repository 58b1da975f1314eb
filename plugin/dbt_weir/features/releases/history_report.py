"""A model's attempts, and a rollback. Each value's fields are its JSON."""

from collections.abc import Sequence
from datetime import datetime, timezone
from enum import Enum

from msgspec import Struct

from dbt_weir.reports.rejected_rows import RejectedRow, how_to_unmask, rejected_tables
from dbt_weir.reports.terminal import count, safe, some, table
from dbt_weir.state.releases.records import Tested, Window


class Change(Enum):
    """Why an attempt's rows may differ from those that they replace."""

    FIRST = "first"
    DATA = "data"
    VARS = "vars"
    DEFINITION = "definition"
    ROLLBACK = "rollback"


class Attempt(Struct, frozen=True, kw_only=True):
    number: int
    id: str
    at: datetime
    # "build", "try", "restate", "reconstruct" or "rollback".
    action: str
    outcome: str
    change: Change
    definition: str
    target: str
    rebuilt: bool
    window: Window | None
    rows: int | None
    gate: str
    tests: tuple[Tested, ...]
    note: str
    current: bool
    kept: bool
    # The number of the release that a rollback restored, and the commit that a reconstruction ran.
    restored: int | None
    commit: str | None


class Rollback(Struct, frozen=True, kw_only=True):
    node: str
    # False where the table already held that release.
    changed: bool
    restored: int
    # The number under which the rollback is recorded.
    release: int
    rows: int | None
    notes: tuple[str, ...] = ()


def format_history(name: str, attempts: Sequence[Attempt], total: int) -> str:
    if not attempts:
        return safe(f"{name} has no recorded attempt. A build records the models that weir.yml enforces and gates.")
    header = ("#", "at (UTC)", "action", "outcome", "change", "definition", "window", "rows", "tests", "")
    lines = [safe(f"{name}: {count(total, 'attempt')}"), *table([header, *map(_row, attempts)], "  ")]
    if total > len(attempts):
        lines.append(f"These are the last {len(attempts)}; --all shows the rest.")
    if not any(attempt.current for attempt in attempts):
        lines.append("Readers have none of these. `weir status` says why.")
    return "\n".join(lines)


def format_attempt(name: str, attempt: Attempt, rejected: Sequence[RejectedRow]) -> str:
    labels = ("at (UTC)", "action", "outcome", "change", "definition", "window", "rows")
    facts = [*zip(labels, _row(attempt)[1:], strict=False), ("target", attempt.target), ("gate", attempt.gate)]
    facts += [("note", line) for line in attempt.note.splitlines()]
    lines = [safe(f"{name}, attempt {attempt.number} {_marks(attempt, '({})')}").rstrip(), *table(facts, "  ")]
    if attempt.tests:
        results = [(test.verdict, test.name, _found(test)) for test in attempt.tests]
        lines += ["", "Tests", *table(results, "  ")]
    for test, rows in rejected_tables(rejected):
        lines += ["", safe(f"Rows that failed {test}"), *table(rows, "  ")]
    return "\n".join([*lines, *how_to_unmask(rejected)])


def format_rollback(name: str, rollback: Rollback) -> str:
    if rollback.changed:
        rows = count(rollback.rows or 0, "row")
        headline = f"{name} is back at release {rollback.restored} ({rows}), recorded as release {rollback.release}."
    else:
        headline = f"{name} already holds release {rollback.restored}, so nothing was changed."
    return "\n".join(map(safe, (headline, *(f"  = note: {note}" for note in rollback.notes))))


def moment(at: datetime) -> str:
    return f"{at.astimezone(timezone.utc):%Y-%m-%d %H:%M:%S}"


def _row(attempt: Attempt) -> tuple[str, ...]:
    action = f"{attempt.action} {attempt.commit[:8]}" if attempt.commit else attempt.action
    return (
        str(attempt.number),
        moment(attempt.at),
        action,
        attempt.outcome,
        attempt.change.value if attempt.restored is None else f"back to {attempt.restored}",
        attempt.definition[:8],
        str(attempt.window or ("all" if attempt.rebuilt else "-")),
        "-" if attempt.rows is None else f"{attempt.rows:,}",
        _tests(attempt.tests),
        _marks(attempt, "{}"),
    )


def _marks(attempt: Attempt, form: str) -> str:
    marks = ["current"] * attempt.current + ["kept"] * attempt.kept
    return form.format(", ".join(marks)) if marks else ""


def _found(test: Tested) -> str:
    return "; ".join(filter(None, (count(test.failures, "result") if test.failures else "", test.note)))


def _tests(tests: Sequence[Tested]) -> str:
    if barring := [test.name for test in tests if test.verdict in ("fail", "error")]:
        return f"failed {some(barring)}"
    verdicts = [test.verdict for test in tests]
    return ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in dict.fromkeys(verdicts)) or "-"
