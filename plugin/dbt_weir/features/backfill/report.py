"""The text of a backfill's plan, its progress and its outcome."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from dbt_weir.features.backfill.result import Backfill, Status, Step, estimated_bytes
from dbt_weir.project.model import Node
from dbt_weir.project.sizes import format_size
from dbt_weir.reports.terminal import count, safe, table
from dbt_weir.warehouses.connection import Accuracy

_QUALIFIERS = {Accuracy.EXACT: "", Accuracy.ESTIMATE: "about ", Accuracy.UPPER_BOUND: "up to "}


def format_plan(nodes: Mapping[str, Node], backfill: Backfill) -> str:
    how = f"the definition at {backfill.commit[:8]}" if backfill.commit else "today's definition"
    lines = [f"{backfill.mode.capitalize()} [{backfill.start}, {backfill.end}) under {how}"]
    rows = []
    for node_id, group in groupby(backfill.partitions, key=lambda step: step.node):
        steps = list(group)
        done = sum(step.status is Status.ALREADY_DONE for step in steps)
        todo = count(len(steps) - done, "partition") + (f" ({done:,} already done)" if done else "")
        rows.append((nodes[node_id].name, todo, _cost(steps)))
    lines += table(rows, "  ")
    lines.append(safe(f"Estimated scan, without the tests: {_cost(backfill.partitions)}"))
    return "\n".join([*lines, *(safe(f"  = note: {note}") for note in backfill.notes)])


def format_step(nodes: Mapping[str, Node], step: Step) -> str:
    headline = f"{step.status.value} {nodes[step.node].name} [{step.start}, {step.end})"
    if step.status is Status.PUBLISHED:
        headline += f": release {step.release}, and the table has {count(step.rows or 0, 'row')}"
    return safe(headline)


def format_outcome(nodes: Mapping[str, Node], backfill: Backfill) -> str:
    lines = []
    for step in backfill.partitions:
        if step.status is Status.FAILED:
            lines += [format_step(nodes, step), *(f"  {safe(line)}".rstrip() for line in step.message.splitlines()), ""]
    statuses = [step.status for step in backfill.partitions]
    tally = ", ".join(f"{statuses.count(one):,} {one.value.replace('-', ' ')}" for one in Status if one in statuses)
    lines.append(f"{'incomplete' if backfill.failed else 'complete'}: {count(len(statuses), 'partition')}: {tally}")
    if backfill.failed:
        lines.append("  = help: once that is corrected, the same command redoes only what was not published")
    return "\n".join(lines)


def _cost(steps: Sequence[Step]) -> str:
    waiting = [step for step in steps if step.status is not Status.ALREADY_DONE]
    total = estimated_bytes(waiting)
    if total is None:
        return f"unknown ({next(step.message for step in waiting if step.bytes is None)})"
    weakest = max((step.accuracy for step in waiting), key=list(Accuracy).index, default=Accuracy.EXACT)
    return _QUALIFIERS.get(weakest, "") + format_size(total)
