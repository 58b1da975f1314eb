"""Scan budgets, held against the dry runs that a dbt command saved."""

from collections.abc import Iterator

from msgspec import Struct

from dbt_weir.analysis.facts import Model
from dbt_weir.checks.rule import FAIL, Problem, rule
from dbt_weir.ports import Accuracy, Estimate
from dbt_weir.project.model import Node
from dbt_weir.project.sizes import format_size

_HEDGES = {Accuracy.EXACT: "", Accuracy.ESTIMATE: "about ", Accuracy.UPPER_BOUND: "up to "}


class Budget(Struct, frozen=True):
    # The key that declares it.
    key: str
    run: str
    limit: int
    estimate: Estimate | None


def estimates(node: Node) -> tuple[Estimate | None, Estimate | None]:
    """The saved dry runs of an ordinary run and of a full refresh."""
    return (node.cost.ordinary, node.cost.full_refresh) if node.cost else (None, None)


def budgets(node: Node) -> list[Budget]:
    """The budgets that bind the node. Building a view scans nothing, and every run of a table is an ordinary run."""
    if not node.has_query or node.is_inlined:
        return []
    ordinary, full_refresh = estimates(node)
    found = []
    if node.scan_budget is not None:
        found.append(Budget("scan_budget", "a run", node.scan_budget, ordinary))
    if node.full_refresh_budget is not None and node.incremental:
        found.append(Budget("full_refresh_budget", "a full refresh", node.full_refresh_budget, full_refresh))
    return found


@rule("cost/over-budget", default=FAIL, applies=lambda model: bool(budgets(model.node)))
def scan_is_within_budget(model: Model) -> Iterator[Problem]:
    """A model must scan no more than its budget.

    `scan_budget` limits an ordinary run, and `full_refresh_budget` the first build or rebuild of an incremental model.
    The bytes come from a dry run that a dbt command saved for the model's present definition; without one, the budget
    is unverified. An upper bound over the budget fails. Views and ephemeral models scan nothing when they are built.
    """
    for budget in budgets(model.node):
        estimate = budget.estimate
        if estimate is None or estimate.bytes is None or estimate.accuracy is Accuracy.UNKNOWN:
            cause, cure = _why_unknown(model, estimate)
            yield _problem(budget, f"has a {budget.key} that is not verified: {cause}", cure, unverified=True)
        elif estimate.bytes > budget.limit:
            yield _problem(budget, _excess(budget, estimate, estimate.bytes), _cure(budget, estimate))


def _problem(budget: Budget, message: str, cure: str, unverified: bool = False) -> Problem:
    return Problem(message, cure, unverified=unverified, subject=budget.key, near=(budget.key,), in_yaml=True)


def _excess(budget: Budget, estimate: Estimate, scanned: int) -> str:
    size, limit = format_size(scanned), format_size(budget.limit)
    if size == limit:
        size, limit = f"{scanned:,} bytes", f"{budget.limit:,} bytes"
    message = f"scans {_HEDGES[estimate.accuracy]}{size} in {budget.run}, over its {budget.key} of {limit}"
    if estimate.accuracy is Accuracy.UPPER_BOUND:
        message += "; the figure is an upper bound" + (f" ({estimate.note})" if estimate.note else "")
    return message


def _cure(budget: Budget, estimate: Estimate) -> str:
    if estimate.accuracy is Accuracy.UPPER_BOUND:
        return f"filter with literals, which a dry run can see, read fewer columns, or raise {budget.key}"
    return f"read fewer partitions or columns, or raise {budget.key}"


def _why_unknown(model: Model, estimate: Estimate | None) -> tuple[str, str]:
    give_up = "remove the budget, or waive cost/over-budget"
    if model.node.python:
        return "a Python model has no dry run", give_up
    if estimate is None and model.warehouse.dry_run is None:
        return "weir has no dry run for this adapter yet", "set the cost check to warn in weir.yml, or waive it"
    if estimate is None:
        return "no dry run of its present definition is saved", "run `dbt build` or `dbt run-operation weir_check`"
    cure = f"build its parents, then run `dbt run-operation weir_check`; if it stays unknown, {give_up}"
    return estimate.note or "the dry run gave no figure", cure
