"""All the drafts of one run, made in memory."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from dbt_weir.checks.findings import Finding, Status
from dbt_weir.features.suggest import budgets, contracts, personal
from dbt_weir.features.suggest.columns import ColumnEvidence
from dbt_weir.features.suggest.report import Draft, Outcome
from dbt_weir.project.artifacts import Manifest
from dbt_weir.project.model import Column
from dbt_weir.state.edits.properties import Properties


def plan(
    files: Properties,
    facts: Facts,
    manifest: Manifest,
    evidence: ColumnEvidence,
    node_ids: Sequence[str],
    kinds: Collection[str],
    headroom: int,
) -> list[Outcome]:
    findings = run_audit(facts, node_ids, ("contract", "pii")).findings
    outcomes: list[Outcome] = []
    if contracts.KIND in kinds:
        lacking = [facts.model(finding.node) for finding in _unresolved(findings, "contract/missing")]
        lacking = [model for model in lacking if not model.node.contract_enforced]
        outcomes += contracts.draft_contracts(files, lacking, manifest, evidence)
    if personal.KIND in kinds:
        contracted = [outcome.node.id for outcome in outcomes if isinstance(outcome, Draft)]
        outcomes += personal.draft_tags(
            files, _with_contracts(facts, contracted), _unresolved(findings, "pii/suspected")
        )
    if budgets.KIND in kinds:
        outcomes += budgets.draft_budgets(files, list(map(facts.model, node_ids)), headroom)
    return outcomes


def _unresolved(findings: Sequence[Finding], rule: str) -> list[Finding]:
    """Return the rule's findings that no waiver covers. One in the baseline still counts, since it is only put off."""
    return [f for f in findings if f.rule == rule and not f.undecided and (f.accepted or f.status is not Status.WAIVED)]


def _with_contracts(facts: Facts, node_ids: Sequence[str]) -> Facts:
    """Return the facts as they will be with the drafted contracts, so that no tag adds a column to one."""
    nodes = dict(facts.project.nodes)
    for model in map(facts.model, node_ids):
        listed = {column.name.lower() for column in model.node.columns}
        more = [Column(name) for name in model.columns.shape.names if name.lower() not in listed]
        nodes[model.node.id] = replace(model.node, contract_enforced=True, columns=(*model.node.columns, *more))
    return facts.for_other_state(replace(facts.project, nodes=nodes)) if node_ids else facts
