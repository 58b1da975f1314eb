"""Which release each of a model's destinations holds. Each value's fields are its JSON."""

from collections.abc import Mapping, Sequence
from enum import Enum

from msgspec import Struct

from dbt_weir.features.signals.report import Signals, alert_lines, signal_lines
from dbt_weir.project.model import Node
from dbt_weir.reports.terminal import Paint, count, plain, safe, table


class State(Enum):
    """From the best to the worst."""

    PUBLISHED = "published"
    UNKNOWN = "unknown"
    BEHIND = "behind"
    REJECTED = "rejected"


_STYLES = {State.PUBLISHED: "pass", State.UNKNOWN: "unverified", State.BEHIND: "fail", State.REJECTED: "fail"}


class Destination(Struct, frozen=True):
    # The model itself, or the one that delivers it.
    node: str
    kind: str
    state: State
    # The number, in the delivered model's history, of the release that it holds.
    release: int | None
    message: str = ""
    help: str = ""


class ModelStatus(Struct, frozen=True):
    node: str
    state: State
    release: int | None
    destinations: tuple[Destination, ...]
    notes: tuple[str, ...]
    signals: Signals


def worst(states: Sequence[State]) -> State:
    """Nothing to look at proves nothing."""
    return max(states, key=list(State).index, default=State.UNKNOWN)


def format_status(nodes: Mapping[str, Node], models: Sequence[ModelStatus], paint: Paint = plain) -> str:
    if not models:
        return "unknown: no release is recorded. A build records the models that weir.yml enforces and gates."
    lines = []
    for model in models:
        lines.append(f"{paint(model.state.value, _STYLES[model.state])} {safe(nodes[model.node].name)}")
        rows = [
            (place.kind, nodes[place.node].name, f"release {place.release}" if place.release else "-", place.message)
            for place in model.destinations
        ]
        lines += table(rows, "  ")
        lines += signal_lines(model.signals)
        lines += [safe(f"  = note: {note}") for note in model.notes]
        lines += [safe(f"  = help: {fix}") for fix in dict.fromkeys(one.help for one in model.destinations) if fix]
    state = worst([model.state for model in models])
    share = sum(model.state is state for model in models)
    tally = count(len(models), "model") if share == len(models) else f"{share} of {count(len(models), 'model')}"
    alerts = [line for model in models for line in alert_lines(nodes[model.node].name, model.signals, paint)]
    return "\n".join([*lines, "", f"{paint(state.value, _STYLES[state])}: {tally}", *alerts])
