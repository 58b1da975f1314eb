"""An experiment, as its exposure declares it, with the names that it gives looked up in the project."""

from collections.abc import Mapping
from enum import Enum

from msgspec import Struct


class Aggregation(Enum):
    """The aggregations whose totals are sums over units, by dbt's names."""

    SUM = "sum"
    SUM_BOOLEAN = "sum_boolean"
    COUNT = "count"
    COUNT_DISTINCT = "count_distinct"


class Total(Struct, frozen=True):
    """One aggregate of a model's rows. The texts are SQL over that model, from its semantic model."""

    node: str
    aggregation: Aggregation
    value: str
    unit: str
    time: str
    filters: tuple[str, ...]


class Metric(Struct, frozen=True):
    name: str
    north_star: bool = False
    # The metric is the first total, over the second if there is one.
    totals: tuple[Total, ...] = ()
    # Why it has no totals.
    refusal: str | None = None


class Guardrail(Struct, frozen=True):
    metric: Metric
    # In the metric's own terms, as a difference from the control.
    max_drop: float | None = None
    max_rise: float | None = None


class Flaw(Enum):
    UNDECLARED = "undeclared"
    UNREADABLE = "unreadable"
    UNKNOWN_NAME = "unknown-name"
    UNTESTED = "untested"


class Remark(Struct, frozen=True):
    flaw: Flaw
    key: str
    # It completes a sentence that starts with the experiment's name.
    message: str
    help: str


class Experiment(Struct, frozen=True, kw_only=True):
    name: str
    description: str
    # The node on which its findings are reported, since an exposure is not a node.
    anchor: str
    path: str
    exposure_event: str | None
    # The model whose taxonomy has that event.
    events: str | None
    exposure_filter: str | None
    unit: str | None
    variant_column: str
    # The shares add up to 1. The control comes first.
    allocation: Mapping[str, float]
    # Below this p-value the sample ratio fails.
    alpha: float
    window_days: int | None
    primary: Metric | None
    guardrails: tuple[Guardrail, ...]
    dashboard: str | None
    owner: str | None
    exclusive_with: tuple[str, ...]
    remarks: tuple[Remark, ...]
