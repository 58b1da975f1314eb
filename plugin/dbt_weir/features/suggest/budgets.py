"""Budgets for the models that have none, from the dry runs that dbt commands saved."""

from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, Context
from typing import NamedTuple

from dbt_weir.analysis.costs import known_bytes
from dbt_weir.analysis.facts import Model
from dbt_weir.features.suggest.report import Draft, NotDrafted, Outcome
from dbt_weir.project.model import Kind, Node
from dbt_weir.project.sizes import format_size
from dbt_weir.state.edits.properties import CannotAddError, Document, Properties, entry_of, meta_of, yaml_path
from dbt_weir.warehouses.engine import Operation

KIND = "budgets"
# Below this, a day's growth can double a scan, and the scan costs next to nothing.
SMALLEST = 100_000_000
_FEWEST_RUNS = 3
_RUN_DRY_RUNS = "run `weir init`, `dbt build` and then `dbt run-operation weir_check`"
_IN_THE_POLICY = "set it under `declare` in weir.yml"


class _Budget(NamedTuple):
    node: Node
    key: str
    # The bytes that it must allow, or why they are not known.
    size: int | CannotAddError


def draft_budgets(files: Properties, models: Sequence[Model], headroom: int) -> Iterator[Outcome]:
    def add(document: Document, budget: _Budget) -> bool:
        existing, meta = meta_of(entry_of(document, budget.node), under_config=True)
        if budget.key in existing:
            return False
        if isinstance(budget.size, CannotAddError):
            raise budget.size
        meta[budget.key] = with_headroom(budget.size, headroom)
        return True

    budgets = [_Budget(model.node, key, _size(model, key)) for model in models for key in _missing(model.node)]
    refused = set()
    for (node, key, size), error in files.add(budgets, add):
        if error and (node.id, error.cause) not in refused:
            refused.add((node.id, error.cause))
            yield NotDrafted(KIND, node, None, error.cause, error.fix)
        elif not error and isinstance(size, int) and node.cost:
            floor = f", at least {format_size(SMALLEST)}" if size * (100 + headroom) < SMALLEST * 100 else ""
            basis = f"{format_size(size)} on the target {node.cost.target}, plus {headroom}%{floor}"
            yield Draft(KIND, node, None, f"{key}: {with_headroom(size, headroom)} ({basis})", yaml_path(node))


def with_headroom(size: int, percent: int) -> str:
    """Return the size with its headroom, rounded up to two significant figures."""
    allowed = max(-(-size * (100 + percent) // 100), SMALLEST)
    return format_size(int(Context(prec=2, rounding=ROUND_CEILING).create_decimal(allowed)))


def _missing(node: Node) -> list[str]:
    if node.kind is not Kind.MODEL or node.is_inlined or node.installed:
        return []
    keys = ["scan_budget"] if node.budgets.scan_budget is None else []
    keys += ["full_refresh_budget"] if node.incremental and node.budgets.full_refresh_budget is None else []
    # A budget that is declared but unreadable is left for the audit to report.
    return [key for key in keys if key not in node.meta]


def _size(model: Model, key: str) -> int | CannotAddError:
    node, cost, is_rebuild = model.node, model.node.cost, key == "full_refresh_budget"
    if node.python or not model.engine.can(Operation.DRY_RUN):
        what = "a Python model" if node.python else model.engine.title
        return CannotAddError(f"weir has no dry run for {what}", "leave it with no budget")
    if node.version:
        return CannotAddError("its versions share one `meta`", _IN_THE_POLICY)
    estimate = (cost.full_refresh if is_rebuild else cost.ordinary) if cost else None
    if cost is None or (size := known_bytes(estimate)) is None:
        return CannotAddError((estimate and estimate.note) or "no dry run of it is saved", _RUN_DRY_RUNS)
    runs = [run for run in node.history if run.target == cost.target]
    seen = [run.estimate for run in runs if run.estimate and (not node.incremental or run.full_refresh == is_rebuild)]
    if node.incremental and not is_rebuild and len(seen) < _FEWEST_RUNS:
        # Just after a build its window is nearly empty, which says little of tomorrow's.
        if (whole := known_bytes(cost.full_refresh)) is None:
            return CannotAddError("too few of its runs have been seen, and its full refresh has no size", _RUN_DRY_RUNS)
        seen.append(whole)
    return max([size, *seen])
