"""Puts the evidence to each gate, and decides."""

from collections.abc import Sequence
from datetime import datetime, timezone

from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.assessment.gates import GATES, Charter, gate_of_rule
from dbt_weir.checks.assessment.result import Assessment, Gate, GateStatus, Proof, Risk
from dbt_weir.checks.findings import Audit, Decision, Status
from dbt_weir.checks.review import Review


def assess(facts: Facts, selected: Sequence[str] | None, audit: Audit, diff: Review | None) -> Assessment:
    gates = tuple(_gate(charter, audit) for charter in GATES)
    nodes = facts.project.nodes
    first = min(gates, key=lambda gate: gate.status is not GateStatus.FAIL)
    blocked = first.status is GateStatus.FAIL or (diff and diff.decision is Decision.BLOCKED)
    return Assessment(
        decision=Decision.BLOCKED if blocked else Decision.NOT_VERIFIED,
        gates=gates,
        inspected=(f"The declarations and SQL of {len(audit.checked)} nodes.",),
        not_inspected=("Test results, source freshness and replays.", "Consumers that are not exposures."),
        not_proved=("That the data is right.",),
        risks=tuple(
            Risk(gate.id, f"{nodes[each.node].name} {each.message}", nodes[each.node].owner, (each.node,))
            for gate in gates
            for each in gate.findings
            if not each.blocking and each.node in nodes
        ),
        next_step=f"Run `{first.command}`.",
        at=datetime.now(timezone.utc),
        target=None,
        facts=facts,
        selected=None if selected is None else tuple(selected),
        audit=audit,
        diff=diff,
    )


def _gate(charter: Charter, audit: Audit) -> Gate:
    findings = tuple(each for each in audit.findings if gate_of_rule(each.rule) == charter.id)
    failing = sorted({each.rule for each in findings if each.status is Status.FAIL})
    evidence = [Proof(GateStatus.FAIL, f"{rule} fails", "weir audit") for rule in failing]
    evidence.append(Proof(GateStatus.NOT_RUN, "nothing but the audit was read", charter.command))
    return Gate(
        id=charter.id,
        title=charter.title,
        status=evidence[0].status,
        evidence=tuple(evidence),
        command=evidence[0].command or charter.command,
        findings=findings,
    )
