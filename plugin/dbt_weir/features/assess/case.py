"""All that is put to the gates, and the words that their evidence shares."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.findings import Finding
from dbt_weir.features.assess.result import GateStatus, Proof, Risk
from dbt_weir.features.diff.result import Review
from dbt_weir.project.model import Node
from dbt_weir.state.results.standing import Standing

PASS, FAIL, NOT_RUN = GateStatus.PASS, GateStatus.FAIL, GateStatus.NOT_RUN
_NAMED = 3

# What one kind of evidence gives: a proof for a gate, or a risk.
Item = tuple[str, Proof] | Risk


class Case(Struct, frozen=True, kw_only=True):
    facts: Facts
    # The governed nodes of the selection, by id.
    nodes: Mapping[str, Node]
    is_selection: bool
    # Those of the audit, and of the saved replays.
    findings: tuple[Finding, ...]
    diff: Review | None
    standing: Standing
    now: datetime

    def names(self, node_ids: Iterable[str]) -> str:
        known = self.facts.project.nodes
        return listed([known[key].name if key in known else key or "the project" for key in dict.fromkeys(node_ids)])

    def risks(self, gate: str, text: str, node_ids: Iterable[str]) -> list[Risk]:
        """One for each owner."""
        known = self.facts.project.nodes
        by_owner: dict[str | None, list[str]] = {}
        for key in dict.fromkeys(node_ids):
            by_owner.setdefault(known[key].owner if key in known else None, []).append(key)
        return [
            Risk(gate, f"{text}: {self.names(keys)}", owner, tuple(filter(None, keys)))
            for owner, keys in by_owner.items()
        ]


def listed(names: Sequence[str]) -> str:
    if len(names) <= _NAMED + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_NAMED])} and {len(names) - _NAMED:,} more"


def follow_the_help(command: str) -> str:
    return f"follow the help that `{command}` gives"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
