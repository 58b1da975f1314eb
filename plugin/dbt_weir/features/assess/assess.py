"""Puts the evidence to each gate, and decides."""

from collections.abc import Sequence
from datetime import datetime, timezone

from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.findings import Audit, Decision
from dbt_weir.checks.rules.policy import stale_message
from dbt_weir.features.assess import scope
from dbt_weir.features.assess.case import FAIL, NOT_RUN, PASS, Case, follow_the_help
from dbt_weir.features.assess.criteria import GATES, WITH_BASE, Charter, gate_of_rule
from dbt_weir.features.assess.from_changes import from_changes
from dbt_weir.features.assess.from_rules import from_rules, replay_findings
from dbt_weir.features.assess.from_runs import from_runs
from dbt_weir.features.assess.result import Assessment, Criterion, GateStatus, Proof, Risk
from dbt_weir.features.diff.result import Review
from dbt_weir.state.results.standing import Standing

_WORST_FIRST = (FAIL, NOT_RUN, PASS, GateStatus.NOT_APPLICABLE)
# The order in which to supply what is missing. Any other command comes after these.
_STEPS = (
    "weir init",
    "weir init --enforce",
    "dbt compile",
    "dbt build",
    "dbt run-operation weir_check",
    "dbt source freshness",
    "weir replay",
)


def make_assessment(
    facts: Facts,
    selected: Sequence[str] | None,
    audit: Audit,
    diff: Review | None,
    standing: Standing,
    now: datetime | None = None,
) -> Assessment:
    nodes = {key: facts.project.nodes[key] for key in audit.checked}
    case = Case(
        facts=facts,
        nodes=nodes,
        is_selection=selected is not None,
        findings=(*audit.findings, *replay_findings(facts, list(nodes.values()), standing)),
        diff=diff,
        standing=standing,
        now=now or datetime.now(timezone.utc),
    )
    items = [*from_changes(case), *from_runs(case), *from_rules(case)]
    proofs = [item for item in items if not isinstance(item, Risk)]
    gates = tuple(_gate(case, charter, [proof for gate, proof in proofs if gate == charter.id]) for charter in GATES)
    order = [gate.id for gate in gates]
    risks = dict.fromkeys(item for item in items if isinstance(item, Risk))
    decision = _decide(gates)
    return Assessment(
        decision=decision,
        gates=gates,
        inspected=tuple(scope.inspected(case)),
        not_inspected=tuple(scope.not_inspected(case, audit)),
        not_proved=tuple(scope.not_proved(gates)),
        risks=tuple(sorted(risks, key=lambda risk: order.index(risk.gate))),
        next_step=_next_step(decision, gates, bool(risks)),
        at=case.now,
        target=standing.target,
        facts=facts,
        selected=None if selected is None else tuple(selected),
        audit=audit,
        diff=diff,
    )


def _gate(case: Case, charter: Charter, proofs: list[Proof]) -> Criterion:
    if (files := case.facts.project.files) and files.changed:
        # What failed may have been mended, and what did not apply may now.
        proofs = [Proof(NOT_RUN, stale_message(files), "dbt compile")]
    proofs = proofs or [_idle(case, charter)]
    evidence = tuple(sorted(proofs, key=lambda proof: (_WORST_FIRST.index(proof.status), proof.excused)))
    return Criterion(
        id=charter.id,
        title=charter.title,
        status=evidence[0].status,
        evidence=evidence,
        command=(evidence[0].status is not PASS and evidence[0].command) or charter.command,
        findings=tuple(finding for finding in case.findings if gate_of_rule(finding.rule) == charter.id),
    )


def _idle(case: Case, charter: Charter) -> Proof:
    if not any(node.has_query for node in case.nodes.values()):
        edit = "select a model that `weir audit` checks" if case.is_selection else follow_the_help("weir audit")
        return Proof(NOT_RUN, "no model was checked", "weir audit", edit=edit)
    is_part = len(case.nodes) < len(case.facts.project.nodes)
    return Proof(GateStatus.NOT_APPLICABLE, charter.idle + (", in what is assessed" if is_part else ""))


def _decide(gates: Sequence[Criterion]) -> Decision:
    if any(gate.status is FAIL for gate in gates):
        return Decision.BLOCKED
    return Decision.NOT_VERIFIED if any(gate.blocking for gate in gates) else Decision.APPROVED


def _next_step(decision: Decision, gates: Sequence[Criterion], has_risks: bool) -> str:
    if decision is Decision.APPROVED:
        step = "Have each owner accept their risks, then release." if has_risks else "Release."
        unproved = "; ".join(gate.title for gate in gates if gate.status is NOT_RUN)
        return f"{step} Not proved, and no bar to approval: {unproved}." if unproved else step
    barring = [proof for gate in gates for proof in gate.evidence if proof.blocking]
    if decision is Decision.BLOCKED:
        first = next(proof for proof in barring if proof.status is FAIL)
        return f"Mend what fails, starting with what `{first.command}` shows."
    edits = dict.fromkeys(proof.edit for proof in barring if proof.edit)
    # An edit may name the command that only shows what to change.
    wanted = (proof.command for proof in barring if proof.command and f"`{proof.command}`" not in (proof.edit or ""))
    commands = sorted(dict.fromkeys(each for command in wanted for each in command.split(" && ")), key=_turn)
    runs = ["run " + ", then ".join(f"`{command}`" for command in commands)] if commands else []
    steps = ", then ".join([*edits, *runs, *([] if WITH_BASE in commands else ["assess again"])])
    folder = " DIR holds the artifacts of the last release." if " DIR`" in steps else ""
    return f"{steps[0].upper()}{steps[1:]}.{folder}"


def _turn(command: str) -> int:
    return _STEPS.index(command) if command in _STEPS else len(_STEPS) + (command == WITH_BASE)
