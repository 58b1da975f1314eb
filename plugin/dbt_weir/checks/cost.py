"""Scan budgets, held against the dry runs that a dbt command saved, and a model's history of them."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from dbt_weir.analysis.costs import METHOD as FROM_THE_CATALOG
from dbt_weir.analysis.costs import estimate_of, known_bytes
from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.checks.rule import FAIL, WARN, Outcome, Problem, audit_rule, rule
from dbt_weir.checks.waivers import covering
from dbt_weir.project.model import Node
from dbt_weir.project.money import Price
from dbt_weir.project.policy import Total
from dbt_weir.project.sizes import format_size
from dbt_weir.project.values import without_quotes
from dbt_weir.warehouses.connection import Accuracy, Estimate
from dbt_weir.warehouses.engine import Operation

DAILY = "daily_budget"

_HEDGES = {Accuracy.EXACT: "", Accuracy.ESTIMATE: "about ", Accuracy.UPPER_BOUND: "up to "}
_SET_THE_RUNS = "set `runs_per_day` in its meta, or `cost.runs_per_day` in weir.yml"
# A jump is this many times the median of the recent runs, and more by enough bytes to be worth a look.
JUMP_FACTOR, JUMP_BYTES = 2, 100_000_000
_FEWEST_RUNS, _RECENT_RUNS = 3, 10


class Budget(Struct, frozen=True):
    # The key that declares it.
    key: str
    run: str
    limit: int


def budgets(node: Node) -> list[Budget]:
    """The budgets that bind the node. Building a view scans nothing, and every run of a table is an ordinary run."""
    if not node.has_query or node.is_inlined:
        return []
    found = []
    if node.budgets.scan_budget is not None:
        found.append(Budget("scan_budget", "a run", node.budgets.scan_budget))
    if node.budgets.daily_budget is not None:
        found.append(Budget(DAILY, "a day", node.budgets.daily_budget))
    if node.budgets.full_refresh_budget is not None and node.incremental:
        found.append(Budget("full_refresh_budget", "a full refresh", node.budgets.full_refresh_budget))
    return found


def is_budgeted(node: Node) -> bool:
    return bool(node.totals or budgets(node))


def priced(size: float, price: Price | None) -> str:
    return format_size(round(size)) + (f" ({price.of(size)})" if price else "")


def scanned_name(facts: Facts, estimate: Estimate) -> str | None:
    """The table that a run reads most of, by its name in the project if it has one."""
    if estimate.largest is None:
        return None
    relation = estimate.largest.relation
    return facts.names_by_relation.get(without_quotes(relation), relation)


@rule("cost/over-budget", default=FAIL, applies=lambda model: is_budgeted(model.node))
def scan_is_within_budget(model: Model) -> Iterator[Problem]:
    """A model must scan no more than its budget.

    `scan_budget` limits an ordinary run, `daily_budget` a day of them, and `full_refresh_budget` the first build or
    rebuild of an incremental model. The bytes come from a dry run that a dbt command saved for the model's present
    definition, or else from the catalog's table sizes; with neither, the budget is unverified. An upper bound over the
    budget fails. Views and ephemeral models scan nothing when they are built.
    """
    node = model.node
    for budget in budgets(node):
        estimate = estimate_of(model, rebuild=budget.key == "full_refresh_budget")
        size = in_the_period(node, budget.key, estimate)
        if estimate is None or size is None:
            cause, fix = _why_unknown(model, estimate)
            yield _problem(budget.key, f"has a {budget.key} that is not verified: {cause}", fix, unverified=True)
        elif size > budget.limit:
            message = _excess(budget, estimate, size, model.policy.scan_price)
            yield _problem(budget.key, message, _fix(model, budget, estimate))
    for total in node.totals:
        if in_the_period(node, total.key, estimate := estimate_of(model)) is None:
            cause, fix = _why_unknown(model, estimate)
            yield _problem(total.name, f"leaves {total.name} not verified: {cause}", fix, unverified=True)
            break


def in_the_period(node: Node, key: str, estimate: Estimate | None) -> int | None:
    size = known_bytes(estimate)
    if size is None or key != DAILY:
        return size
    return None if node.budgets.runs_per_day is None else round(size * node.budgets.runs_per_day)


def _problem(key: str, message: str, fix: str, unverified: bool = False) -> Problem:
    return Problem(message, fix, unverified=unverified, subject=key, near=(key,), in_yaml=True)


def _compared(scanned: int, limit: int, price: Price | None) -> tuple[str, str]:
    if format_size(scanned) == format_size(limit):
        return f"{scanned:,} bytes", f"{limit:,} bytes"
    return priced(scanned, price), priced(limit, price)


def _excess(budget: Budget, estimate: Estimate, scanned: int, price: Price | None) -> str:
    size, limit = _compared(scanned, budget.limit, price)
    message = f"scans {_HEDGES[estimate.accuracy]}{size} in {budget.run}, over its {budget.key} of {limit}"
    if estimate.accuracy is Accuracy.UPPER_BOUND:
        message += "; the figure is an upper bound" + (f" ({estimate.note})" if estimate.note else "")
    return message


def _fix(model: Model, budget: Budget, estimate: Estimate) -> str:
    if estimate.method == FROM_THE_CATALOG:
        has_dry_run = model.warehouse.can(Operation.DRY_RUN)
        closer = "get a closer figure with `dbt run-operation weir_check`" if has_dry_run else "waive it"
        return f"{closer}, or raise {budget.key}"
    of = f" of {name}" if (name := scanned_name(model.facts, estimate)) else ""
    last = f"{'run it less often, ' if budget.key == DAILY else ''}or raise {budget.key}"
    if estimate.accuracy is Accuracy.UPPER_BOUND:
        return f"filter with literals, which a dry run can see, read fewer columns{of}, {last}"
    return f"read fewer partitions or columns{of}, {last}"


def _why_unknown(model: Model, estimate: Estimate | None) -> tuple[str, str]:
    give_up = "remove the budget, or waive cost/over-budget"
    if known_bytes(estimate) is not None:
        return "how often it runs is not declared", _SET_THE_RUNS
    if model.node.python:
        return "a Python model has no dry run", give_up
    if not model.warehouse.can(Operation.DRY_RUN):
        cause = estimate.note if estimate else "weir has no dry run for this adapter yet"
        return cause, f"run `dbt docs generate`, if this adapter's catalog holds table sizes; otherwise {give_up}"
    if estimate is None or estimate.method == FROM_THE_CATALOG:
        cause = estimate.note if estimate else "no dry run of its present definition is saved"
        return cause, "run `dbt build` or `dbt run-operation weir_check`"
    fix = f"build its parents, then run `dbt run-operation weir_check`; if it stays unknown, {give_up}"
    return estimate.note or "the dry run gave no figure", fix


class Share(Struct, frozen=True):
    """What one model adds to a shared budget. None where that is not known."""

    node: Node
    bytes: int | None
    is_bound: bool


def is_one_invocation(total: Total) -> bool:
    return total.owner is None and total.key != DAILY


def shares(total: Total, selected: Sequence[Model], others: Sequence[Model]) -> list[Share]:
    """One invocation runs only the selected models. An owner's budget, and a day's, cover the others too."""
    models = selected if is_one_invocation(total) else (*selected, *others)
    found = []
    for model in (model for model in models if total in model.node.totals):
        estimate = estimate_of(model)
        is_bound = estimate is not None and estimate.accuracy is Accuracy.UPPER_BOUND
        found.append(Share(model.node, in_the_period(model.node, total.key, estimate), is_bound))
    return found


@audit_rule("cost/over-total", default=FAIL)
def totals_are_within_budget(outcome: Outcome) -> Iterator[tuple[Node | None, Problem]]:
    """An owner's models, and all the models of one invocation, must together stay within their budgets.

    Many models that each look cheap can add up to a bill that nobody agreed to. weir.yml sets these budgets under
    `cost.owners` and `cost.invocation`. An audit reports the dearest model; a build stops the one that would cross the
    limit.
    """
    checked = {node.id for node in outcome.checked}
    for total in dict.fromkeys(total for node in outcome.checked for total in node.totals):
        parts = shares(total, outcome.together, outcome.apart)
        if outcome.running:
            # A bound from the catalog must not stop a build on behalf of a model that has not run yet.
            unseen = {model.node.id for model in outcome.apart if model.node.cost is None}
            parts = [Share(part.node, None, False) if part.node.id in unseen else part for part in parts]
        size = sum(part.bytes or 0 for part in parts)
        dearest = max((part for part in parts if part.node.id in checked), key=lambda part: part.bytes or 0)
        # A checked model that has no figure has a finding of its own, unless weir.yml weakens that rule.
        severities = outcome.together[0].policy.severities
        told = checked if (severities.get("cost/over-budget") or severities.get("cost") or FAIL) is FAIL else set()
        unsized = [part.node for part in parts if part.bytes is None and part.node.id not in told]
        if size > total.limit:
            price = outcome.together[0].policy.scan_price
            spent, limit = _compared(size, total.limit, price)
            adds = f"adds {priced(dearest.bytes, price)} to" if dearest.bytes else "shares"
            message = f"{adds} a total of {spent}, over {total.name}, which is {limit}"
            bound = "; the total is an upper bound" if any(part.is_bound for part in parts) else ""
            fix = "`weir cost` ranks the models to make cheaper; or raise that budget in weir.yml"
            yield dearest.node, Problem(message + bound, fix, subject=total.name)
        elif unsized:
            barring = [
                node
                for node in unsized
                if (node.id in checked or not outcome.running)
                and not covering(node, "cost/over-budget", None, outcome.today)
            ]
            message = f"leaves {total.name} not verified: {(barring or unsized)[0].name} has no figure for it"
            fix = "run `dbt run-operation weir_check` with no selection"
            yield dearest.node, Problem(message, fix, unverified=True, subject=total.name, advisory=not barring)


def _jumps(node: Node) -> Iterator[Problem]:
    if not node.history:
        return
    target = node.cost.target if node.cost else node.history[-1].target
    runs = [run for run in node.history if run.target == target and not run.full_refresh]
    estimates = [run.estimate for run in runs if run.estimate is not None]
    present = known_bytes(node.cost.ordinary) if node.cost else None
    # After a build, the present figure is the newest run's.
    if present is not None and estimates[-1:] != [present]:
        estimates.append(present)
    actuals = [run.actual for run in runs if run.actual is not None]
    for verb, sizes in (("is estimated at", estimates if present is not None else []), ("last read", actuals)):
        earlier = sorted(sizes[-_RECENT_RUNS - 1 : -1])
        usual = earlier[len(earlier) // 2] if len(earlier) >= _FEWEST_RUNS else None
        if usual is not None and sizes[-1] >= max(usual * JUMP_FACTOR, usual + JUMP_BYTES):
            message = f"{verb} {format_size(sizes[-1])}, and the {len(earlier)} runs before at a median of"
            fix = "look for a filter that was lost or a parent that grew; `weir cost` names the largest scan"
            yield Problem(f"{message} {format_size(usual)}", fix)
            return


@rule("cost/jump", default=WARN, applies=lambda model: any(_jumps(model.node)))
def scan_is_as_usual(model: Model) -> Iterator[Problem]:
    """A run should not scan far more than the model's own recent runs did.

    A budget with room to spare hides a lost filter until the bill comes. A jump is twice the median of the last 3 to 10
    ordinary runs on the same target, and at least 100 MB more.
    """
    return _jumps(model.node)
