"""A backfill's plan, its progress and its outcome. Each value's fields are its JSON."""

from collections.abc import Mapping, Sequence
from enum import Enum
from itertools import groupby

from msgspec import Struct

from dbt_weir.project.model import Node
from dbt_weir.project.sizes import format_size
from dbt_weir.reports.terminal import count, safe, table
from dbt_weir.warehouses.connection import Accuracy

_HEDGES = {Accuracy.EXACT: "", Accuracy.ESTIMATE: "about ", Accuracy.UPPER_BOUND: "up to "}


class Fate(Enum):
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
    status: Fate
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
        return any(step.status in (Fate.FAILED, Fate.SKIPPED) for step in self.partitions)


def estimated_bytes(steps: Sequence[Step]) -> int | None:
    sizes = [step.bytes for step in steps if step.status is not Fate.ALREADY_DONE]
    return None if None in sizes else sum(size or 0 for size in sizes)


def format_plan(nodes: Mapping[str, Node], backfill: Backfill) -> str:
    how = f"the definition at {backfill.commit[:8]}" if backfill.commit else "today's definition"
    lines = [f"{backfill.mode.capitalize()} [{backfill.start}, {backfill.end}) under {how}"]
    rows = []
    for node_id, group in groupby(backfill.partitions, key=lambda step: step.node):
        steps = list(group)
        done = sum(step.status is Fate.ALREADY_DONE for step in steps)
        todo = count(len(steps) - done, "partition") + (f" ({done:,} already done)" if done else "")
        rows.append((nodes[node_id].name, todo, _cost(steps)))
    lines += table(rows, "  ")
    lines.append(safe(f"Estimated scan, without the tests: {_cost(backfill.partitions)}"))
    return "\n".join([*lines, *(safe(f"  = note: {note}") for note in backfill.notes)])


def format_step(nodes: Mapping[str, Node], step: Step) -> str:
    headline = f"{step.status.value} {nodes[step.node].name} [{step.start}, {step.end})"
    if step.status is Fate.PUBLISHED:
        headline += f": release {step.release}, and the table has {count(step.rows or 0, 'row')}"
    return safe(headline)


def format_outcome(nodes: Mapping[str, Node], backfill: Backfill) -> str:
    lines = []
    for step in backfill.partitions:
        if step.status is Fate.FAILED:
            lines += [format_step(nodes, step), *(f"  {safe(line)}".rstrip() for line in step.message.splitlines()), ""]
    fates = [step.status for step in backfill.partitions]
    tally = ", ".join(f"{fates.count(fate):,} {fate.value.replace('-', ' ')}" for fate in Fate if fate in fates)
    lines.append(f"{'incomplete' if backfill.failed else 'complete'}: {count(len(fates), 'partition')}: {tally}")
    if backfill.failed:
        lines.append("  = help: once that is corrected, the same command redoes only what was not published")
    return "\n".join(lines)


def _cost(steps: Sequence[Step]) -> str:
    waiting = [step for step in steps if step.status is not Fate.ALREADY_DONE]
    total = estimated_bytes(waiting)
    if total is None:
        return f"unknown ({next(step.message for step in waiting if step.bytes is None)})"
    weakest = max((step.accuracy for step in waiting), key=list(Accuracy).index, default=Accuracy.EXACT)
    return _HEDGES.get(weakest, "") + format_size(total)
