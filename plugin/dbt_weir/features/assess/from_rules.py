"""What the audit's rules, and the saved replays, give each gate."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.checks.audit import all_rules, configured_severity, run_live_check
from dbt_weir.checks.findings import Finding, Status
from dbt_weir.checks.rule import Problem, Rule
from dbt_weir.checks.rules.replay import Replayed
from dbt_weir.features.assess import criteria as gates
from dbt_weir.features.assess.case import FAIL, NOT_RUN, PASS, Case, Item, counted, follow_the_help, listed
from dbt_weir.features.assess.result import Proof, Risk
from dbt_weir.project.model import Node
from dbt_weir.project.policy import Severity
from dbt_weir.state.results.standing import Standing

# A help that starts so asks for nothing else.
_COMMAND = re.compile(r"run `((?:dbt|weir) [^`]+)`(?: and (?:then )?`((?:dbt|weir) [^`]+)`)?")
_UNREADABLE = "lineage/unreadable-sql"


def replay_findings(facts: Facts, nodes: Sequence[Node], standing: Standing) -> tuple[Finding, ...]:
    """As `weir replay` would give them under today's policy. A model with no replay that counts is unverified."""

    def replayed(node: Node) -> Replayed:
        saved = standing.replays[node.id]
        if isinstance(saved, str):
            missing = Problem(f"is not proved: {saved}", "run `weir replay`", unverified=True)
            return Replayed(facts.model(node.id), [missing], [])
        problems = (msgspec.convert(each, list[Problem]) for each in (saved.differences, saved.changes))
        return Replayed(facts.model(node.id), *problems)

    return run_live_check(facts, "replay", [replayed(node) for node in nodes if node.incremental]).findings


def from_rules(case: Case) -> Iterator[Item]:
    models = list(map(case.facts.model, case.nodes))
    by_rule: dict[str, list[Finding]] = {}
    for finding in case.findings:
        by_rule.setdefault(finding.rule, []).append(finding)
    held: dict[str, dict[str, list[str]]] = {}
    for name, rule in all_rules().items():
        gate = gates.gate_of_rule(name) or gates.QUALITY
        findings = by_rule.get(name, [])
        scope = [model.node.id for model in models if isinstance(rule, Rule) and _applies(rule, model)]
        # A rule that this change turns off still has findings under the base's policy.
        if configured_severity(case.facts.project.policy, rule) is Severity.OFF and not findings:
            if scope:
                yield gate, Proof(NOT_RUN, f"{name} is turned off in weir.yml", None, tuple(scope), excused=True)
                yield from case.risks(gate, f"{name} is turned off", scope)
            continue
        yield from _of_findings(case, gate, name, findings)
        # A replay's rules also find nothing where there was no replay. from_runs names those that there were.
        if scope and not findings and rule.check != "replay":
            held.setdefault(gate, {})[name] = scope
    for gate, scopes in held.items():
        checked = {key for scope in scopes.values() for key in scope}
        yield gate, Proof(PASS, f"no finding in {counted(len(checked), 'node')} under {listed(list(scopes))}")
    yield from _unread(case, by_rule.get(_UNREADABLE, []))


def _applies(rule: Rule, model: Model) -> bool:
    try:
        return bool(model.node.incremental) if rule.check == "replay" else rule.applies(model)
    except Exception:
        # The audit has a finding for the crash.
        return True


def _of_findings(case: Case, gate: str, rule: str, findings: Sequence[Finding]) -> Iterator[Item]:
    groups: dict[tuple[Status, bool, bool], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.status, finding.undecided, finding.blocking), []).append(finding)
    for (status, undecided, blocking), group in groups.items():
        first, nodes = group[0], tuple(dict.fromkeys(each.node for each in group if each.node))
        subject = ".".join(filter(None, (case.names([first.node]), first.column))) if first.node else ""
        more = f" (and {len(group) - 1:,} more)" if len(group) > 1 else ""
        text = f"{rule}: " + f"{subject} {first.message}{more}".lstrip()
        shown_by = _shown_by(first)
        if undecided or status is Status.UNVERIFIED:
            yield gate, _undecided(text, group)
        elif status is Status.FAIL:
            yield gate, Proof(FAIL, text, shown_by, nodes)
        # A failure that is let through has still not passed.
        elif any(each.serious for each in group) or rule in gates.LEAVE_IT_OPEN:
            yield gate, Proof(NOT_RUN, text, shown_by, nodes, excused=True)
        else:
            yield gate, Proof(PASS, f"{rule} was checked, with {counted(len(group), 'warning')}", shown_by, nodes)
        if not blocking:
            yield from _risks(case, gate, rule, group)


def _shown_by(finding: Finding) -> str:
    return "weir replay" if finding.check == "replay" else "weir audit"


def _undecided(text: str, findings: Sequence[Finding]) -> Proof:
    """With the command that would decide them. Where none would, running the one that shows them fixes nothing."""
    nodes = tuple(dict.fromkeys(each.node for each in findings if each.node))
    excused, shown_by = not any(each.blocking for each in findings), _shown_by(findings[0])
    if command := next(filter(None, (_COMMAND.match(each.help) for each in findings)), None):
        return Proof(NOT_RUN, text, " && ".join(filter(None, command.groups())), nodes, excused)
    return Proof(NOT_RUN, text, shown_by, nodes, excused, follow_the_help(shown_by))


def _risks(case: Case, gate: str, rule: str, findings: Sequence[Finding]) -> Iterator[Risk]:
    for waiver, first in {finding.waiver: finding for finding in findings}.items():
        keys = [finding.node for finding in findings if finding.waiver == waiver]
        if waiver:
            text = f"{rule} is waived until {waiver.until} ({waiver.reason}): {case.names(keys)}"
            yield Risk(gate, text, waiver.owner, tuple(dict.fromkeys(keys)))
        else:
            state = "is in the baseline" if first.accepted else "could not be checked" if first.undecided else "warns"
            yield from case.risks(gate, f"{rule} {state}", keys)


def _unread(case: Case, findings: Sequence[Finding]) -> Iterator[Item]:
    if findings:
        proof = _undecided(f"the SQL could not be read in full: {case.names(each.node for each in findings)}", findings)
        yield from ((charter.id, proof) for charter in gates.GATES if charter.reads_sql)
