"""An audit, less what was found in the base already."""

from pathlib import Path

from msgspec.structs import replace

from dbt_weir.analysis.changes.sides import Sides
from dbt_weir.analysis.changes.texts import edit_of
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import check_statuses, decide, run_audit
from dbt_weir.checks.findings import Audit, CheckStatus, Finding
from dbt_weir.project.base import load_base
from dbt_weir.project.graph import reach
from dbt_weir.project.load import Loaded
from dbt_weir.project.revision import Revision


def introduced(loaded: Loaded, base_path: Path, facts: Facts, audit: Audit) -> Audit:
    """`facts` are those that `audit` was made from."""
    head = Revision(loaded)
    sides = Sides(load_base(base_path, head), head)
    # The base is judged by today's custom rules: its own files are never run.
    policy = replace(sides.base.project.policy, custom_rules=head.project.policy.custom_rules)
    old = facts.beside(replace(sides.base.project, policy=policy))
    # Only a node that has a finding now can have had the same one. A waiver is judged on all that carry it.
    found = {finding.node for finding in audit.findings}
    suspects = [key for key, node in old.project.nodes.items() if key in found or node.waivers]
    old.prepare(suspects)
    base = run_audit(old, suspects, audit.requested)
    known = {_sameness(finding) for finding in base.findings}
    nodes = sides.head.project.nodes

    def is_edited(node_id: str) -> bool:
        pair = sides.pairs.get(node_id)
        edit = edit_of(sides, pair) if pair and pair.new.has_query else None
        return pair is None or bool(edit and (edit.differs or edit.unseen))

    undecided = {finding.node for finding in audit.findings if finding.undecided and finding.node}
    edited = set(filter(is_edited, reach(undecided, lambda key: nodes[key].parents)))
    for node in nodes.values():
        if not edited.isdisjoint(node.parents):
            edited.add(node.id)

    def is_new(finding: Finding) -> bool:
        # That the old SQL could not be checked either proves nothing of the new.
        return _sameness(finding) not in known or not finding.node or (finding.undecided and finding.node in edited)

    findings = tuple(filter(is_new, audit.findings))
    applied = [check for check, status in audit.checks.items() if status is not CheckStatus.NOT_RUN]
    checks = check_statuses(findings, applied, list(audit.checks))
    return replace(
        audit, decision=decide(findings), checks=checks, findings=findings, known=len(audit.findings) - len(findings)
    )


def _sameness(finding: Finding) -> object:
    return finding.fingerprint, finding.status, finding.blocking
