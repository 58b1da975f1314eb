"""Writes an erasure's plan, or its receipt, as text."""

from collections.abc import Iterator, Sequence

from dbt_weir.reports.terminal import Paint, count, plain, safe, some, table
from dbt_weir.state.erasures.receipts import Receipt, Status, Step


def format_erasure(receipt: Receipt, paint: Paint = plain) -> str:
    is_plan = receipt.decision is Status.PLANNED
    asked = f"{count(receipt.given, 'id')}, {receipt.added:,} new" if receipt.given else "all who were erased before"
    lines = [safe(f"{'Plan to erase' if is_plan else 'Erasure of'} {receipt.subject} on {receipt.target}: {asked}")]
    if receipt.steps:
        lines += ["", *table([("action", "rows", "kind", "where"), *map(_row, receipt.steps)], "  ")]
    problems = list(_problems(receipt, paint("would be left" if is_plan else "left", "unverified")))
    lines += ["", *problems] if problems else []
    lines += ["", *map(safe, receipt.notes)] if receipt.notes else []
    return "\n".join([*lines, "", _verdict(receipt, paint)])


def format_receipts(receipts: Sequence[Receipt]) -> str:
    rows = [
        (one.id, f"{one.at:%Y-%m-%d %H:%M:%S}", one.subject, f"{one.added:,}", one.decision.value) for one in receipts
    ]
    heading = ("receipt", "at (UTC)", "subject", "new ids", "decision")
    return "\n".join(table([heading, *rows])) if rows else "Nobody has been erased on this target."


def _row(step: Step) -> tuple[str, ...]:
    kept = f" ({count(step.references, 'row')} of other people, kept)" if step.references else ""
    return step.action.value, "-" if step.rows is None else f"{step.rows:,}", step.kind.value, step.name + kept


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
    if receipt.decision is Status.PLANNED:
        return "Nothing was changed. Add --apply to carry this out; it cannot be undone."
    word = paint(receipt.decision.value, receipt.decision.value)
    if not receipt.steps:
        return f"{word}: nothing was changed."
    if receipt.decision is Status.APPROVED:
        return f"{word}: a fresh read finds them nowhere. Receipt {receipt.id}."
    return f"{word}: fix the above and run it again. Receipt {receipt.id}."
