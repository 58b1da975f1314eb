"""The page's decision, its gates, and what they do not prove."""

from dbt_weir.features.assess.criteria import gate_of_rule
from dbt_weir.features.assess.result import Assessment, Criterion
from dbt_weir.reports.json import Json


def overview_data(assessment: Assessment) -> Json:
    rules = sorted({finding.rule for finding in assessment.findings})
    return {
        "decision": assessment.decision,
        "next_step": assessment.next_step,
        "gates": [_gate(gate) for gate in assessment.gates],
        "gate_of_rule": {rule: gate_of_rule(rule) for rule in rules},
        "inspected": assessment.inspected,
        "not_inspected": assessment.not_inspected,
        "not_proved": assessment.not_proved,
        "risks": [{"text": risk.text, "owner": risk.owner} for risk in assessment.risks],
    }


def _gate(gate: Criterion) -> Json:
    return {
        "id": gate.id,
        "title": gate.title,
        "status": gate.status,
        "blocking": gate.blocking,
        "command": gate.command,
        "evidence": gate.evidence,
    }
