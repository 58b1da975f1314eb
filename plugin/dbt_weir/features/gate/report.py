"""The text that `weir try` prints."""

from collections.abc import Iterator, Sequence

from dbt_weir.checks.findings import Decision
from dbt_weir.features.gate.result import Delivery
from dbt_weir.reports.rejected_rows import how_to_unmask, rejected_tables
from dbt_weir.reports.terminal import Paint, count, safe, table

_ROWS_SHOWN = 10


def format_tries(decision: Decision, deliveries: Sequence[Delivery], project_hooks: int, paint: Paint) -> str:
    lines = [line for delivery in deliveries for line in _delivery(delivery, paint)]
    if project_hooks:
        lines.append(f"Skipped {count(project_hooks, 'hook')} of on-run-start and on-run-end.")
    models = count(len({delivery.node for delivery in deliveries}), "model")
    return "\n".join([*lines, f"{paint(decision.value, decision.value)}: tried {models}, and published nothing"])


def _delivery(delivery: Delivery, paint: Paint) -> Iterator[str]:
    window = f" {delivery.window}" if delivery.window and str(delivery.window) != "all" else ""
    size = "" if delivery.rows is None else f": would have {count(delivery.rows, 'row')}"
    yield f"{paint(delivery.status, delivery.status)} {safe(delivery.name)}{window}{size}"
    if delivery.note:
        yield from (f"  {safe(line)}" for line in delivery.note.splitlines())
    elif not delivery.tests:
        yield "  it has no test of severity error"
    yield from table([test.table_row for test in delivery.tests], "  ")
    for test, rows in rejected_tables(delivery.rejected_rows, _ROWS_SHOWN):
        yield safe(f"  Rows that failed {test}:")
        yield from table(rows, "    ")
    yield from how_to_unmask(delivery.rejected_rows)
    if delivery.skipped_hooks:
        yield f"  = note: skipped {count(delivery.skipped_hooks, 'hook')}, so a build may end otherwise"
    yield ""
