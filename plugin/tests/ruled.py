"""The findings of one rule or check on a project built from SQL."""

from msgspec.structs import replace

from builders import project
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit


def findings(rule, *nodes, revise=None, **settings):
    """`revise` maps a node's name to fields that a dbt command would have saved for it."""
    facts = Facts(project(*nodes, **settings))
    for node in facts.project.nodes.values():
        if node.name in (revise or {}):
            facts.revise(replace(node, **revise[node.name]))
    return [finding for finding in run_audit(facts).findings if rule in (finding.rule, finding.check)]


def verdicts(rule, *nodes, **settings):
    """Each finding as `status model.column`. An unverified one that does not block is `undecided`."""
    return sorted(
        f"{'undecided' if found.status.value == 'unverified' and not found.blocking else found.status.value} "
        + ".".join(filter(None, (found.node.rpartition(".")[2], found.column)))
        for found in findings(rule, *nodes, **settings)
    )
