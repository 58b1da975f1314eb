"""The evidence that comes from the audit's rules and from the saved replays."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.checks.audit import all_rules, configured_severity, run_live_check
from dbt_weir.checks.findings import Finding, Status
from dbt_weir.checks.rule import Problem, Rule
from dbt_weir.checks.rules.replay import Replayed
from dbt_weir.features.assess import criteria
from dbt_weir.features.assess.evidence import FAIL, NOT_RUN, PASS, Item, ReleaseEvidence, follow_the_help
from dbt_weir.features.assess.result import Proof, Risk
from dbt_weir.project.model import Node
from dbt_weir.project.policy import Severity
from dbt_weir.reports.terminal import count, some
from dbt_weir.state.results.current import CurrentResults

# When a finding's help starts like this, running these commands is the whole fix.
_COMMAND = re.compile(r"run `((?:dbt|weir) [^`]+)`(?: and (?:then )?`((?:dbt|weir) [^`]+)`)?")
_UNREADABLE = "lineage/unreadable-sql"


def replay_findings(facts: Facts, nodes: Sequence[Node], standing: CurrentResults) -> tuple[Finding, ...]:
    """Judge the saved replays under today's policy. A model with no valid replay is unverified."""

    def replayed(node: Node) -> Replayed:
        saved = standing.replays[node.id]
        if isinstance(saved, str):
            missing = Problem(f"is not proved: {saved}", "run `weir replay`", unverified=True)
            return Replayed(facts.model(node.id), [missing], [])
        problems = (msgspec.convert(each, list[Problem]) for each in (saved.differences, saved.changes))
        return Replayed(facts.model(node.id), *problems)

    return run_live_check(facts, "replay", [replayed(node) for node in nodes if node.incremental]).findings


def from_rules(release: ReleaseEvidence) -> Iterator[Item]:
    models = list(map(release.facts.model, release.nodes))
    by_rule: dict[str, list[Finding]] = {}
    for finding in release.findings:
        by_rule.setdefault(finding.rule, []).append(finding)
    passed: dict[str, dict[str, list[str]]] = {}
    for name, rule in all_rules().items():
        criterion = criteria.criterion_of_rule(name)
        findings = by_rule.get(name, [])
        scope = [model.node.id for model in models if isinstance(rule, Rule) and _applies(rule, model)]
        # A rule that this change turns off still has findings under the base's policy.
        if configured_severity(release.facts.project.policy, rule) is Severity.OFF and not findings:
            if scope:
                yield criterion, Proof(NOT_RUN, f"{name} is turned off in weir.yml", None, tuple(scope), excused=True)
                yield from release.risks(criterion, f"{name} is turned off", scope)
            continue
        yield from _of_findings(release, criterion, name, findings)
        # A replay's rules also find nothing if no replay ran, so from_runs.py reports the replays that passed.
        if scope and not findings and rule.check != "replay":
            passed.setdefault(criterion, {})[name] = scope
    for criterion, scopes in passed.items():
        checked = {key for scope in scopes.values() for key in scope}
        yield criterion, Proof(PASS, f"no finding in {count(len(checked), 'node')} under {some(list(scopes))}")
    yield from _unread(release, by_rule.get(_UNREADABLE, []))


def _applies(rule: Rule, model: Model) -> bool:
    try:
        return bool(model.node.incremental) if rule.check == "replay" else rule.applies(model)
    except Exception:
        # The audit has a finding for the crash.
        return True


def _of_findings(release: ReleaseEvidence, criterion: str, rule: str, findings: Sequence[Finding]) -> Iterator[Item]:
    groups: dict[tuple[Status, bool, bool], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.status, finding.undecided, finding.blocking), []).append(finding)
    for (status, undecided, blocking), group in groups.items():
        first, nodes = group[0], tuple(dict.fromkeys(each.node for each in group if each.node))
        subject = ".".join(filter(None, (release.names([first.node]), first.column))) if first.node else ""
        more = f" (and {len(group) - 1:,} more)" if len(group) > 1 else ""
        text = f"{rule}: " + f"{subject} {first.message}{more}".lstrip()
        shown_by = _shown_by(first)
        if undecided or status is Status.UNVERIFIED:
            yield criterion, _undecided(text, group)
        elif status is Status.FAIL:
            yield criterion, Proof(FAIL, text, shown_by, nodes)
        # A failure that the policy lets through does not count as a pass.
        elif any(each.serious for each in group) or rule in criteria.LEAVE_UNPROVED:
            yield criterion, Proof(NOT_RUN, text, shown_by, nodes, excused=True)
        else:
            yield criterion, Proof(PASS, f"{rule} was checked, with {count(len(group), 'warning')}", shown_by, nodes)
        if not blocking:
            yield from _risks(release, criterion, rule, group)


def _shown_by(finding: Finding) -> str:
    return "weir replay" if finding.check == "replay" else "weir audit"


def _undecided(text: str, findings: Sequence[Finding]) -> Proof:
    """Report findings that could not be decided, with the command that would decide them if their help names one."""
    nodes = tuple(dict.fromkeys(each.node for each in findings if each.node))
    excused, shown_by = not any(each.blocking for each in findings), _shown_by(findings[0])
    if command := next(filter(None, (_COMMAND.match(each.help) for each in findings)), None):
        return Proof(NOT_RUN, text, " && ".join(filter(None, command.groups())), nodes, excused)
    return Proof(NOT_RUN, text, shown_by, nodes, excused, follow_the_help(shown_by))


def _risks(release: ReleaseEvidence, criterion: str, rule: str, findings: Sequence[Finding]) -> Iterator[Risk]:
    for waiver, first in {finding.waiver: finding for finding in findings}.items():
        keys = [finding.node for finding in findings if finding.waiver == waiver]
        if waiver:
            text = f"{rule} is waived until {waiver.until} ({waiver.reason}): {release.names(keys)}"
            yield Risk(criterion, text, waiver.owner, tuple(dict.fromkeys(keys)))
        else:
            state = "is in the baseline" if first.accepted else "could not be checked" if first.undecided else "warns"
            yield from release.risks(criterion, f"{rule} {state}", keys)


def _unread(release: ReleaseEvidence, findings: Sequence[Finding]) -> Iterator[Item]:
    if findings:
        names = release.names(each.node for each in findings)
        proof = _undecided(f"the SQL could not be read in full: {names}", findings)
        yield from ((definition.id, proof) for definition in criteria.CRITERIA if definition.reads_sql)
