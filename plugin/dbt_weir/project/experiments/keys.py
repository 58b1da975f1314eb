"""The keys of an experiment's `meta`. Each reader raises ValueError, whose text follows the value."""

import math
from collections.abc import Mapping

from dbt_weir.project import values
from dbt_weir.project.meta import Key

# Thirds and sixths, written to three places, are near enough. weir_sample_ratio allows the same.
_ROUNDING = 0.0025
_LIMITS = ("max_drop", "max_rise")


def variant_name(value: object) -> str:
    """As a warehouse spells the value when it is cast to text."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def number(value: object) -> float:
    """NaN for anything that is not one."""
    try:
        return float(values.scalar(value))
    except ValueError:
        return math.nan


def allocation(value: object) -> dict[str, float]:
    if not isinstance(value, Mapping) or len(value) < 2:
        raise ValueError("does not give the shares of two or more variants")
    shares = {variant_name(variant): number(share) for variant, share in value.items()}
    for variant, share in shares.items():
        if not 0 < share < 1:
            raise ValueError(f"gives {values.show(variant)} a share that is not above 0 and below 1")
    total = sum(shares.values())
    if abs(total - 1) > _ROUNDING:
        raise ValueError(f"has shares that add up to {total:g}, not to 1")
    return {variant: share / total for variant, share in shares.items()}


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("is not one piece of text")
    return value.strip()


def _names(value: object) -> tuple[str, ...]:
    try:
        return values.column_names(value)
    except ValueError:
        raise ValueError("is not a list of names") from None


def _days(value: object) -> int:
    days = number(values.scalar(value).lower().removesuffix("s").removesuffix("day"))
    if not 1 <= days <= 9999 or not days.is_integer():
        raise ValueError("is not a whole number of days from 1 to 9999")
    return int(days)


def _guardrails(value: object) -> dict[str, dict[str, float]]:
    if isinstance(value, Mapping):
        return {str(name): _limits(name, limits or {}) for name, limits in value.items()}
    if isinstance(value, list):
        return {name: limits for item in value for name, limits in _guardrails(item).items()}
    return {name: {} for name in _names(value)}


def _limits(metric: object, limits: object) -> dict[str, float]:
    if not isinstance(limits, Mapping) or any(values.fold(key) not in _LIMITS for key in limits):
        raise ValueError(f"gives {values.show(metric)} something other than `max_drop` and `max_rise`")
    found = {values.fold(key): number(limit) for key, limit in limits.items()}
    if not all(0 <= limit < math.inf for limit in found.values()):
        raise ValueError(f"gives {values.show(metric)} a limit that is not a plain number, 0 or more")
    return found


KEYS = {
    "exposure_event": Key(_text, "name an event of a model's `event_taxonomy`"),
    "exposure_model": Key(_text, "name the model whose `event_taxonomy` has the exposure event"),
    "exposure_filter": Key(_text, "write a SQL condition that picks this experiment's exposures"),
    "assignment_unit": Key(_text, "name the column that was randomised, such as `user_id`"),
    "variant_column": Key(_text, "name the column that holds the variant"),
    "allocation": Key(allocation, "write shares that add up to 1, such as `{control: 0.9, treatment: 0.1}`"),
    "control": Key(variant_name, "set `control` to the variant with which the others are compared"),
    "outcome_window_days": Key(_days, "write a whole number, such as `14`"),
    "primary_metric": Key(_text, "name one dbt metric"),
    "guardrail_metrics": Key(_guardrails, "list dbt metrics, or give their limits: `{revenue: {max_drop: 0.5}}`"),
    "dashboard": Key(_text, "name the dashboard's exposure"),
    "decision_owner": Key(values.owner, "name a dbt group, or a team that owns a model, source or dashboard"),
    "exclusive_with": Key(_names, "list other experiments by name"),
}
