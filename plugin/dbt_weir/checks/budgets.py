"""A model's scan budgets, and what it adds to the budgets that it shares with other models."""

from collections.abc import Sequence

from msgspec import Struct

from dbt_weir.analysis.costs import estimate_of, known_bytes
from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.project.model import Node
from dbt_weir.project.money import Price
from dbt_weir.project.policy import Total
from dbt_weir.project.sizes import format_size
from dbt_weir.project.values import without_quotes
from dbt_weir.warehouses.connection import Accuracy, Estimate

DAILY, FULL_REFRESH = "daily_budget", "full_refresh_budget"
# A run's cost has jumped if it is this many times the median of the recent runs, and more by this many bytes.
JUMP_FACTOR, JUMP_BYTES = 2, 100_000_000


class Budget(Struct, frozen=True):
    # The `meta` key that declares it.
    key: str
    # What it limits, in words.
    run: str
    limit: int


def budgets(node: Node) -> list[Budget]:
    """Building a view scans nothing, so it has no budgets. Only an incremental model has a full refresh to limit."""
    if not node.has_query or node.is_inlined:
        return []
    declared = (
        ("scan_budget", "a run", node.budgets.scan_budget),
        (DAILY, "a day", node.budgets.daily_budget),
        (FULL_REFRESH, "a full refresh", node.budgets.full_refresh_budget if node.incremental else None),
    )
    return [Budget(key, run, limit) for key, run, limit in declared if limit is not None]


def is_budgeted(node: Node) -> bool:
    return bool(node.totals or budgets(node))


def grows_for_ever(node: Node) -> bool:
    return bool(node.incremental or node.snapshot) and node.privacy.retention is None


def in_the_period(node: Node, key: str, estimate: Estimate | None) -> int | None:
    """Return the bytes that count against the budget `key`: a day's for a daily budget, and otherwise one run's."""
    size = known_bytes(estimate)
    if size is None or key != DAILY:
        return size
    return None if node.budgets.runs_per_day is None else round(size * node.budgets.runs_per_day)


def priced(size: float, price: Price | None) -> str:
    return format_size(round(size)) + (f" ({price.of(size)})" if price else "")


def scanned_name(facts: Facts, estimate: Estimate) -> str | None:
    """Return the table that a run reads most of, by its name in the project if it has one."""
    if estimate.largest is None:
        return None
    relation = estimate.largest.relation
    return facts.names_by_relation.get(without_quotes(relation), relation)


class Share(Struct, frozen=True):
    """What one model adds to a shared budget."""

    node: Node
    # None if it is not known.
    bytes: int | None
    is_bound: bool = False


def is_one_invocation(total: Total) -> bool:
    return total.owner is None and total.key != DAILY


def shares(total: Total, selected: Sequence[Model], others: Sequence[Model]) -> list[Share]:
    """An invocation's budget covers only the selected models. An owner's budget, or a day's, covers the others too."""
    models = selected if is_one_invocation(total) else (*selected, *others)
    found = []
    for model in (model for model in models if total in model.node.totals):
        estimate = estimate_of(model)
        is_bound = estimate is not None and estimate.accuracy is Accuracy.UPPER_BOUND
        found.append(Share(model.node, in_the_period(model.node, total.key, estimate), is_bound))
    return found
