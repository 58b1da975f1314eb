"""`weir cost` as text and as JSON: the most expensive models, the scans to fix, shared budgets and storage."""

from collections.abc import Iterator, Sequence

from dbt_weir.analysis.costs import known_bytes
from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.analysis.filters import mismatches
from dbt_weir.checks.budgets import is_budgeted, priced, scanned_name
from dbt_weir.checks.findings import Audit
from dbt_weir.features.cost.result import ModelCost, TotalCost, growing, most_expensive_first, totals
from dbt_weir.project.money import Price
from dbt_weir.project.sizes import format_size
from dbt_weir.reports.headline import models_left_out
from dbt_weir.reports.json import Json, encode, finding_json
from dbt_weir.reports.terminal import Paint, count, plain, safe, some, table
from dbt_weir.reports.text import NO_BUDGET, format_decision, format_findings
from dbt_weir.warehouses.connection import Accuracy, Estimate

_SIGNS = {Accuracy.ESTIMATE: "~", Accuracy.UPPER_BOUND: "<= "}
_MODELS_SHOWN, _SCANS_SHOWN = 20, 5
_HEADER = ("model", "run", "budget", "a day", "tests", "last actual", "full refresh", "budget", "measured")
_ALWAYS_SHOWN = ("model", "run")


def format_cost(
    facts: Facts, node_ids: Sequence[str], audit: Audit, *, show_all: bool = False, paint: Paint = plain
) -> str:
    project = facts.project
    rows = most_expensive_first(facts, node_ids)
    known = [row for row in rows if show_all or _has_figure_or_budget(row)]
    shown = known if show_all else known[:_MODELS_SHOWN]
    notes = []
    if not any(is_budgeted(node) for node in project.nodes.values() if node.governed):
        notes.append(NO_BUDGET)
    if len(known) < len(rows):
        notes.append(f"Not listed: {count(len(rows) - len(known), 'model')} with no budget and no saved dry run.")
    more = [f"and {count(len(known) - len(shown), 'more model')}, which --all lists"] if len(shown) < len(known) else []
    parts = [
        notes,
        [*_table(shown), *more],
        _section("Scans to fix first:", list(_scans_to_fix(shown))[: None if show_all else _SCANS_SHOWN]),
        _section("Shared budgets:", list(_total_lines(facts, node_ids))),
        _section("Storage:", list(_storage_lines(facts, node_ids, show_all))),
        [format_findings(project, audit.findings, show_all=show_all, paint=paint)],
        [format_decision(audit, paint, left_out=models_left_out(project, audit))],
    ]
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _has_figure_or_budget(row: ModelCost) -> bool:
    has_figure = any(known_bytes(each) is not None for each in (row.ordinary, row.full_refresh))
    return has_figure or bool(row.model.node.cost or row.model.node.history) or is_budgeted(row.model.node)


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return [title, *(f"  {safe(line)}" for line in lines)] if lines else []


def _table(rows: Sequence[ModelCost]) -> list[str]:
    if not rows:
        return []
    columns = zip(_HEADER, *map(_cells, rows), strict=True)
    kept = [column for column in columns if column[0] in _ALWAYS_SHOWN or set(column[1:]) != {"-"}]
    return table(list(zip(*kept, strict=True)))


def _cells(row: ModelCost) -> tuple[str, ...]:
    node, cost, price = row.model.node, row.model.node.cost, row.model.policy.scan_price
    sign = _SIGNS.get(row.ordinary.accuracy, "") if row.ordinary else ""
    measured = f"{cost.measured_at:%Y-%m-%d %H:%M} on {cost.target}" if cost else "-"
    return (
        node.name,
        _figure(row.ordinary, price),
        _optional(node.budgets.scan_budget),
        "-" if row.daily is None else sign + priced(row.daily, price),
        _figure(row.tests) if row.tests else "-",
        _optional(row.actual),
        _figure(row.full_refresh) if node.incremental else "-",
        _optional(node.budgets.full_refresh_budget if node.incremental else None),
        "from the catalog" if not cost and (row.ordinary or row.full_refresh) else measured,
    )


def _optional(size: int | None) -> str:
    return "-" if size is None else format_size(size)


def _figure(estimate: Estimate | None, price: Price | None = None) -> str:
    size = known_bytes(estimate)
    return "unknown" if estimate is None or size is None else _SIGNS.get(estimate.accuracy, "") + priced(size, price)


def _scans_to_fix(rows: Sequence[ModelCost]) -> Iterator[str]:
    for row in rows:
        if row.ordinary and row.ordinary.largest and (name := scanned_name(row.model.facts, row.ordinary)):
            size = format_size(row.ordinary.largest.bytes)
            yield f"{row.model.node.name} reads up to {size} of {name}: {_advice(row.model, name)}"


def _advice(model: Model, name: str) -> str:
    if name == model.node.name:
        return "bound its own table, with `incremental_predicates` if it merges"
    for scan in model.open_scans:
        table = model.facts.node(scan.table)
        if table.name == name and table.partition_by and not scan.unknown:
            column = table.partition_by[0].column
            return scan.unprunable.fix.replace("{column}", column) if scan.unprunable else f"bound {column} from below"
    return (
        "read fewer columns or a shorter window" if model.node.incremental else "read fewer columns, or only new rows"
    )


def _total_lines(facts: Facts, node_ids: Sequence[str]) -> Iterator[str]:
    price = facts.project.policy.scan_price
    for total in totals(facts, node_ids):
        gaps = f", of which {total.models_unknown:,} with no figure" if total.models_unknown else ""
        used = f"{priced(total.bytes, price)} of {priced(total.budget.limit, price)}"
        yield f"{total.budget.name}: {used}, from {count(total.models, 'model')}{gaps}"


def _storage_lines(facts: Facts, node_ids: Sequence[str], show_all: bool) -> Iterator[str]:
    listed = ", ".join if show_all else some
    project = facts.project
    if names := [node.name for node in growing(facts, node_ids)]:
        yield f"Growing, with no retention: {listed(names)}"
    if project.orphans:
        yield f"Owned by no model at the last weir_check (weir drops nothing): {listed(project.orphans)}"
    for found in mismatches(facts, node_ids):
        node = project.nodes[found.node]
        keys = ", ".join(key.column for key in node.partition_by)
        readers = f"{found.readers} of the {found.of} models that filter it"
        yield f"{node.name} is partitioned by {keys}, but {readers} use {found.column} instead"


def cost_json(facts: Facts, node_ids: Sequence[str], audit: Audit) -> bytes:
    price = facts.project.policy.scan_price
    filters = [
        {"node": found.node, "column": found.column, "readers": found.readers, "filtering_readers": found.of}
        for found in mismatches(facts, node_ids)
    ]
    return encode(
        {
            "decision": audit.decision,
            # That of `cost.scan_price`.
            "currency": price and price.money.currency,
            # The models that store rows, with the most expensive first.
            "models": [_model_json(row, price) for row in most_expensive_first(facts, node_ids)],
            # The shared budgets.
            "totals": [_total_json(total) for total in totals(facts, node_ids)],
            # The incremental models and snapshots that declare none.
            "no_retention": [node.id for node in growing(facts, node_ids)],
            # The relations that no node names. None until a weir_check has looked.
            "orphans": facts.project.orphans,
            "filtered_by_another_column": filters,
            "findings": [finding_json(finding) for finding in audit.findings],
        }
    )


def _total_json(total: TotalCost) -> Json:
    budget = {"owner": total.budget.owner, "key": total.budget.key, "budget_bytes": total.budget.limit}
    return {**budget, "bytes": total.bytes, "models_unknown": total.models_unknown}


def _model_json(row: ModelCost, price: Price | None) -> Json:
    node, cost, ordinary, full_refresh = row.model.node, row.model.node.cost, row.ordinary, row.full_refresh
    size = known_bytes(ordinary)
    return {
        "node": node.id,
        # What an ordinary run reads.
        "bytes": ordinary and ordinary.bytes,
        "budget_bytes": node.budgets.scan_budget,
        "method": ordinary and ordinary.method,
        # `exact`, `estimate`, `upper-bound` or `unknown`.
        "accuracy": ordinary.accuracy if ordinary else "unknown",
        # Why the figure is a bound or is unknown.
        "note": (ordinary and ordinary.note) or None,
        "price": float(price.of(size).amount) if price and size is not None else None,
        # The `relation` that it reads most of, with its `bytes`.
        "largest_scan": ordinary and ordinary.largest,
        "runs_per_day": node.budgets.runs_per_day,
        "daily_bytes": row.daily,
        "daily_budget_bytes": node.budgets.daily_budget,
        # Its data tests together, as of the last weir_check.
        "test_bytes": known_bytes(row.tests),
        "test_accuracy": row.tests.accuracy if row.tests else "unknown",
        "full_refresh_bytes": full_refresh and full_refresh.bytes,
        "full_refresh_budget_bytes": node.budgets.full_refresh_budget if node.incremental else None,
        "full_refresh_accuracy": full_refresh.accuracy if full_refresh else "unknown",
        # Where the dry run was made.
        "target": cost and cost.target,
        "measured_at": cost and cost.measured_at,
        # Its last runs, oldest first: `at`, `target`, `full_refresh`, and the bytes as `estimate` and `actual`.
        "history": node.history,
    }
