"""The bars of the page's cost chart: one for each budget, and one for each stored model that has none."""

from collections.abc import Iterator, Sequence

from dbt_weir.analysis.costs import estimate_of, known_bytes
from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.checks.budgets import budgets, in_the_period, priced, shares
from dbt_weir.project.money import Price
from dbt_weir.project.sizes import format_size
from dbt_weir.reports.json import Json
from dbt_weir.reports.terminal import count
from dbt_weir.warehouses.connection import Accuracy, Estimate


def cost_data(facts: Facts, node_ids: Sequence[str]) -> list[Json]:
    models = [model for model in map(facts.model, node_ids) if model.node.has_query and not model.node.is_inlined]
    return [*_shared(facts, models), *(bar for model in models if model.node.governed for bar in _own(model))]


def _bar(size: int | None, limit: int | None, accuracy: str, price: Price | None) -> Json:
    return {
        "bytes": size,
        "limit": limit,
        "accuracy": Accuracy.UNKNOWN.value if size is None else accuracy,
        "figure": None if size is None else priced(size, price),
        "budget": None if limit is None else format_size(limit),
    }


def _own(model: Model) -> Iterator[Json]:
    node = model.node
    declared = [(budget.key, budget.run, budget.limit) for budget in budgets(node)]
    ordinary = [] if node.budgets.scan_budget is not None else [("scan_budget", "a run", None)]
    for key, run, limit in (*ordinary, *declared):
        estimate = estimate_of(model, rebuild=key == "full_refresh_budget")
        size = in_the_period(node, key, estimate)
        accuracy = estimate.accuracy if estimate else Accuracy.UNKNOWN
        bar = _bar(size, limit, accuracy.value, model.policy.scan_price)
        yield {"node": node.id, "name": node.name, "run": run, "note": _note(estimate, size), **bar}


def _note(estimate: Estimate | None, size: int | None) -> str:
    if estimate is None:
        return "no dry run is saved"
    if size is None and known_bytes(estimate) is not None:
        return "how often it runs is not declared"
    return estimate.note if size is None else estimate.method


def _shared(facts: Facts, models: Sequence[Model]) -> Iterator[Json]:
    chosen = {model.node.id for model in models}
    others = [facts.model(key) for key in facts.project.nodes if key not in chosen]
    for total in facts.project.policy.totals:
        if not (parts := shares(total, models, others)):
            continue
        size, unknown = sum(part.bytes or 0 for part in parts), sum(part.bytes is None for part in parts)
        kinds = {each.accuracy for part in parts if (each := estimate_of(facts.model(part.node.id)))}
        accuracy = next((kind for kind in (Accuracy.UPPER_BOUND, Accuracy.ESTIMATE) if kind in kinds), Accuracy.EXACT)
        # If a model's size is unknown so is the sum, unless the known sizes alone exceed the budget.
        bar = _bar(
            None if unknown and size <= total.limit else size,
            total.limit,
            accuracy.value,
            facts.project.policy.scan_price,
        )
        note = count(len(parts), "model") + (f", of which {unknown:,} with no figure" if unknown else "")
        yield {"node": None, "name": total.name, "run": "shared", "note": note, **bar}
