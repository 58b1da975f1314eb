"""What an assessment holds."""

from datetime import datetime
from enum import Enum

from msgspec import Struct

from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.findings import Audit, Decision, Finding
from dbt_weir.features.diff.result import Review
from dbt_weir.project.model import Project


class GateStatus(Enum):
    PASS = "pass"
    FAIL = "fail"
    NOT_RUN = "not-run"
    NOT_APPLICABLE = "not-applicable"


class Proof(Struct, frozen=True):
    """One piece of a gate's evidence, or the lack of it."""

    status: GateStatus
    text: str
    # What would supply it, or show why it fails.
    command: str | None = None
    # What it is about: the unique ids of nodes or tests, where it fails or is missing.
    nodes: tuple[str, ...] = ()
    # It is missing and bars nothing: a waiver, the baseline or weir.yml lifts the bar, or nothing is declared.
    excused: bool = False
    # What a person must change first, where running the command again would give the same.
    edit: str | None = None

    @property
    def blocking(self) -> bool:
        return self.status in (GateStatus.FAIL, GateStatus.NOT_RUN) and not self.excused


class Criterion(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    status: GateStatus
    # Worst first.
    evidence: tuple[Proof, ...]
    # What supplies its evidence: the part that is missing, if any is.
    command: str
    # Those of the audit, and of the saved replays, that belong to it.
    findings: tuple[Finding, ...] = ()

    @property
    def blocking(self) -> bool:
        return any(proof.blocking for proof in self.evidence)


class Risk(Struct, frozen=True):
    """What bars nothing and is still to be lived with."""

    gate: str
    text: str
    # None where nobody is declared.
    owner: str | None
    nodes: tuple[str, ...] = ()


class Assessment(Struct, frozen=True, kw_only=True):
    decision: Decision
    gates: tuple[Criterion, ...]
    inspected: tuple[str, ...]
    not_inspected: tuple[str, ...]
    not_proved: tuple[str, ...]
    risks: tuple[Risk, ...]
    next_step: str
    at: datetime
    # dbt's target, where the plugin saw the command that wrote the manifest.
    target: str | None
    # What it was made from. There is no diff without a base, and no selection without --select.
    facts: Facts
    selected: tuple[str, ...] | None
    audit: Audit
    diff: Review | None

    @property
    def project(self) -> Project:
        return self.facts.project

    @property
    def findings(self) -> list[Finding]:
        return [finding for gate in self.gates for finding in gate.findings]
