"""What an audit finds and decides."""

from collections.abc import Mapping
from enum import Enum

from msgspec import Struct

from dbt_weir.project.baseline import Accepted
from dbt_weir.project.policy import Waiver


class Status(Enum):
    FAIL = "fail"
    WARN = "warn"
    UNVERIFIED = "unverified"
    WAIVED = "waived"


class CheckStatus(Enum):
    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"
    UNVERIFIED = "unverified"
    NOT_RUN = "not-run"


class Decision(Enum):
    APPROVED = "approved"
    BLOCKED = "blocked"
    NOT_VERIFIED = "not-verified"


class Finding(Struct, frozen=True, kw_only=True):
    check: str
    rule: str
    status: Status
    # It blocks approval: it fails, or it is unverified and would fail.
    blocking: bool
    fingerprint: str
    # Empty for a finding about the whole project.
    node: str
    column: str | None
    message: str
    help: str
    path: str | None
    line: int | None
    # How the data or the scan got here, such as raw.brokers.email -> stg_brokers.contact.
    via: tuple[str, ...] = ()
    # The node where the trouble starts. Text shows the findings of one rule and one cause once.
    cause: str | None = None
    # The text of that line.
    snippet: str | None = None
    waiver: Waiver | None = None
    # The rule could not decide. This stays true when a waiver changes the status.
    undecided: bool = False
    # A baseline may accept it. That is false if a rule crashed, or if a dbt command would decide the finding.
    acceptable: bool = False
    # The baseline accepts it. Its status is then `waived`, though it has no waiver.
    accepted: bool = False
    # The baseline has it, but these parts of it have grown since (see extent.py).
    beyond: tuple[str, ...] = ()
    # Tells it from the rule's other findings on the same node and column.
    subject: str = ""
    # It blocks approval, or would without a waiver, the baseline or a lower severity in weir.yml.
    serious: bool = False
    # Among one rule's findings, the text report shows the heaviest first.
    weight: int = 0


class Audit(Struct, frozen=True, kw_only=True):
    decision: Decision
    checks: Mapping[str, CheckStatus]
    findings: tuple[Finding, ...]
    # The nodes that were checked, and those left out because they belong to installed packages.
    checked: tuple[str, ...] = ()
    ungoverned: tuple[str, ...] = ()
    # The checks that were asked for.
    requested: tuple[str, ...] = ()
    # The rules that applied to at least one node.
    applied: frozenset[str] = frozenset()
    # How many findings were left out because the base has them too. None where there is no base.
    known: int | None = None
    # The baseline's entries that no longer apply.
    stale: tuple[Accepted, ...] = ()
    # The baseline's version 1 entries, each with today's extent filled in.
    measured: tuple[Accepted, ...] = ()
