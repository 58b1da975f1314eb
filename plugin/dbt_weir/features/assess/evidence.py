"""Everything that is known about the release, from which each criterion gets its evidence."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from msgspec import Struct

from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.findings import Finding
from dbt_weir.features.assess.result import CriterionStatus, Proof, Risk
from dbt_weir.features.diff.result import Review
from dbt_weir.project.model import Node
from dbt_weir.reports.terminal import some
from dbt_weir.state.results.current import CurrentResults

PASS, FAIL, NOT_RUN = CriterionStatus.PASS, CriterionStatus.FAIL, CriterionStatus.NOT_RUN

# Each source of evidence yields these: a criterion's id with a proof, or a risk.
Item = tuple[str, Proof] | Risk


class ReleaseEvidence(Struct, frozen=True, kw_only=True):
    facts: Facts
    # The governed nodes of the selection, by id.
    nodes: Mapping[str, Node]
    is_selection: bool
    # The findings of the audit and of the saved replays.
    findings: tuple[Finding, ...]
    diff: Review | None
    standing: CurrentResults
    now: datetime

    def names(self, node_ids: Iterable[str]) -> str:
        known = self.facts.project.nodes
        return some([known[key].name if key in known else key or "the project" for key in dict.fromkeys(node_ids)])

    def risks(self, criterion: str, text: str, node_ids: Iterable[str]) -> list[Risk]:
        """Make one risk for each owner of these nodes."""
        known = self.facts.project.nodes
        by_owner: dict[str | None, list[str]] = {}
        for key in dict.fromkeys(node_ids):
            by_owner.setdefault(known[key].owner if key in known else None, []).append(key)
        return [
            Risk(criterion, f"{text}: {self.names(keys)}", owner, tuple(filter(None, keys)))
            for owner, keys in by_owner.items()
        ]


def follow_the_help(command: str) -> str:
    return f"follow the help that `{command}` gives"
