"""What `weir cost` reports: each model's figures, the shared budgets, and the tables that keep growing."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from dbt_weir.analysis.costs import estimate_of, known_bytes
from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.checks.budgets import DAILY, grows_for_ever, in_the_period, shares
from dbt_weir.project.model import Node
from dbt_weir.project.policy import Total
from dbt_weir.warehouses.connection import Estimate


class ModelCost(Struct, frozen=True):
    model: Model
    ordinary: Estimate | None
    full_refresh: Estimate | None
    tests: Estimate | None
    # The bytes of a day's runs, and those that the engine reported for the last ordinary run.
    daily: int | None
    actual: int | None

    @property
    def weight(self) -> int:
        """The bytes of a day, or of one run if `runs_per_day` is not declared. It is -1 if there is no figure."""
        return next(size for size in (self.daily, known_bytes(self.ordinary), self.actual, -1) if size is not None)


class TotalCost(Struct, frozen=True):
    budget: Total
    bytes: int
    models: int
    models_unknown: int


def most_expensive_first(facts: Facts, node_ids: Sequence[str]) -> list[ModelCost]:
    models = (model for model in map(facts.model, node_ids) if model.node.has_query and not model.node.is_inlined)
    return sorted(map(_cost_of, models), key=lambda cost: cost.weight, reverse=True)


def _cost_of(model: Model) -> ModelCost:
    saved, ordinary = model.node.cost, estimate_of(model)
    runs = [run for run in model.node.history if not run.full_refresh and (not saved or run.target == saved.target)]
    daily, actual = in_the_period(model.node, DAILY, ordinary), runs[-1].actual if runs else None
    return ModelCost(model, ordinary, estimate_of(model, rebuild=True), saved.tests if saved else None, daily, actual)


def totals(facts: Facts, node_ids: Sequence[str]) -> Iterator[TotalCost]:
    selected = {key: facts.model(key) for key in node_ids}
    others = [facts.model(key) for key in facts.project.nodes if key not in selected]
    for total in facts.project.policy.totals:
        sizes = [part.bytes for part in shares(total, list(selected.values()), others)]
        yield TotalCost(total, sum(filter(None, sizes)), len(sizes), sizes.count(None))


def growing(facts: Facts, node_ids: Sequence[str]) -> list[Node]:
    """Return the tables that grow with every run and have no retention, largest first."""
    nodes = (node for node in map(facts.node, node_ids) if node.governed and grows_for_ever(node))
    return sorted(nodes, key=lambda node: node.stored_bytes or 0, reverse=True)
