"""Runs the rules, turns their problems into findings, and decides."""

import pkgutil
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.checks import rules, waivers
from dbt_weir.checks.baseline import BaselineMatcher, lacks_evidence
from dbt_weir.checks.findings import Audit, CheckStatus, Decision, Finding, Status
from dbt_weir.checks.locate import Place, locate
from dbt_weir.checks.names import DECLARED_CHECKS, LIVE_CHECKS, check_of, position_of, suggest
from dbt_weir.checks.personal.suspects import suspects
from dbt_weir.checks.rule import (
    AUDIT_RULES,
    CRASH,
    FAIL,
    RULES,
    WARN,
    AuditRule,
    Outcome,
    Problem,
    Rule,
    WaiverUse,
    all_checks,
    unverified,
)
from dbt_weir.checks.rules.policy import STALE_MANIFEST
from dbt_weir.errors import InputError
from dbt_weir.project.model import Node, Project
from dbt_weir.project.policy import Policy, Severity, Waiver

# Importing a module registers its rules.
for _module in pkgutil.iter_modules(rules.__path__, f"{rules.__name__}."):
    import_module(_module.name)

ALL_CHECKS = all_checks()
# The checks that an audit runs.
CHECKS = tuple(check for check in ALL_CHECKS if check not in LIVE_CHECKS)
# These rules report that other checks missed something, so they run whichever checks are asked for.
_ALWAYS = ("policy/unreadable", "policy/nothing-checked", "policy/other-project")


def all_rules() -> dict[str, Rule | AuditRule]:
    """Return every rule, in the order of the checks and then by name."""
    found: dict[str, Rule | AuditRule] = {**RULES, **AUDIT_RULES}
    return dict(sorted(found.items(), key=lambda item: (position_of(item[1].check), item[0])))


def validate_policy(project: Project) -> None:
    """Refuse a severity that names no rule: it would look like policy and do nothing."""
    _register_custom(project.policy.custom_rules)
    known, path = [*ALL_CHECKS, *all_rules()], project.policy.path or "weir.yml"
    for name in project.policy.severities:
        if name == STALE_MANIFEST:
            raise InputError(path, f"`{name}` cannot be given a severity", "remove it")
        if name not in known:
            raise InputError(path, f"`{name}` is not a rule or a check", suggest(name, known))


def _register_custom(files: Sequence[Path]) -> None:
    """One process may check several projects in turn, so these custom rules replace the previous project's."""
    for name in [name for name, rule in RULES.items() if rule.check == "custom"]:
        del RULES[name]
    if files:
        from dbt_weir.checks.custom import load_rules

        RULES.update(load_rules(files))


def configured_severity(policy: Policy, rule: Rule | AuditRule) -> Severity | None:
    if rule.name == STALE_MANIFEST:
        return None
    return policy.severities.get(rule.name) or policy.severities.get(rule.check)


def requested_checks(checks: Collection[str] | None) -> tuple[str, ...]:
    for name in checks or ():
        if name not in CHECKS:
            raise InputError("checks", f"`{name}` is not a check", f"choose from {', '.join(CHECKS)}")
    return tuple(name for name in CHECKS if not checks or name in checks)


def check_node(
    facts: Facts,
    node_id: str,
    checks: Collection[str] | None = None,
    *,
    together: Iterable[Node] = (),
    apart: Iterable[Node] = (),
) -> list[Finding]:
    """Check one node during a build. `together` and `apart` share its budgets, inside and outside this invocation."""
    run, model = _Run(facts, requested_checks(checks)), facts.model(node_id)
    if model.node.governed:
        run.check_model(model)
        outcome = Outcome(
            today=facts.project.today,
            checked=(model.node,),
            has_selection=True,
            # One run of one model cannot show that a waiver is unused.
            waivers=tuple(WaiverUse(waiver, (model.node,)) for waiver in dict.fromkeys(model.node.waivers)),
            in_invocation=(model, *(Model(node, facts) for node in together if node.id != node_id)),
            outside_invocation=tuple(Model(node, facts) for node in apart),
            during_build=True,
            other_projects=facts.projects.problems,
        )
        run.check_outcome(outcome)
    return run.findings


def look_ahead(model: Model) -> None:
    """Work out the slowest facts that the rules need of a model, while workers analyse those after it."""
    # An error here comes again in the rule, which reports it.
    with suppress(Exception):
        if model.node.governed:
            model.facts.gaps.of(model.node.id)
            list(suspects(model))


def run_audit(facts: Facts, node_ids: Sequence[str] | None = None, checks: Collection[str] | None = None) -> Audit:
    project, run = facts.project, _Run(facts, requested_checks(checks))
    if project.is_stale:
        # What fails in an old manifest may be fixed by now, and what passes may be broken.
        run.check_outcome(Outcome(today=project.today, files=project.files), [AUDIT_RULES[STALE_MANIFEST]])
        audit = run.result()
        statuses = {check: CheckStatus.UNVERIFIED for check in run.checks if check not in DECLARED_CHECKS}
        return replace(audit, checks={**audit.checks, **statuses})
    selected = {node_id: facts.model(node_id) for node_id in (project.nodes if node_ids is None else node_ids)}
    governed = [model for model in selected.values() if model.node.governed]
    # A suspected column is followed through the models that have been analysed, so they all must be by then.
    for model in governed if "pii" in run.checks else ():
        facts.columns.of(model.node.id)
    for model in governed:
        run.check_model(model)
    sharing = (node for node in project.nodes.values() if node.totals)
    outcome = Outcome(
        today=project.today,
        checked=tuple(run.checked),
        ungoverned=tuple(model.node for model in selected.values() if not model.node.governed),
        has_selection=node_ids is not None,
        other_projects=facts.projects.problems,
        selects_changes=project.state_matches is not None,
        waivers=waivers.uses(run.checked, project.nodes.values(), run.used_waivers, run.decided),
        in_invocation=tuple(model for model in selected.values() if model.node.totals),
        outside_invocation=tuple(facts.model(node.id) for node in sharing if node.id not in selected),
        stale=run.baseline.stale(run.decided, project.nodes if node_ids is None else None),
    )
    run.check_outcome(outcome)
    ungoverned = tuple(node.id for node in outcome.ungoverned)
    return replace(run.result(), ungoverned=ungoverned, stale=outcome.stale, measured=tuple(run.baseline.measured))


def run_live_check(facts: Facts, check: str, models: Sequence[Model]) -> Audit:
    """Run a check that an audit cannot, on models that carry what the warehouse showed."""
    run = _Run(facts, (check,), always=())
    for model in models:
        run.check_model(model)
    return run.result(listed=(check,))


def decide(findings: Iterable[Finding]) -> Decision:
    blocking = {finding.status for finding in findings if finding.blocking}
    if Status.FAIL in blocking:
        return Decision.BLOCKED
    return Decision.NOT_VERIFIED if blocking else Decision.APPROVED


def check_statuses(
    findings: Sequence[Finding], applied: Collection[str], checks: Sequence[str] = CHECKS
) -> Mapping[str, CheckStatus]:
    # A waived finding does not block approval, but what could not be verified has still not passed.
    seen = {(finding.check, Status.UNVERIFIED if finding.undecided else finding.status) for finding in findings}
    statuses = {}
    for check in checks:
        if found := [status for status in (Status.FAIL, Status.UNVERIFIED, Status.WARN) if (check, status) in seen]:
            statuses[check] = CheckStatus(found[0].value)
        elif check in applied:
            statuses[check] = CheckStatus.PASS
        elif check not in DECLARED_CHECKS:
            statuses[check] = CheckStatus.NOT_RUN
    return statuses


class _Run:
    """The findings so far, and what is needed to judge the checks, the waivers and the baseline afterwards."""

    def __init__(self, facts: Facts, checks: tuple[str, ...], always: Collection[str] = _ALWAYS) -> None:
        self.facts, self.project, self.checks = facts, facts.project, checks
        _register_custom(self.project.policy.custom_rules)
        self.baseline = BaselineMatcher(facts)
        self.findings: list[Finding] = []
        self.checked: list[Node] = []
        self.used_waivers: set[Waiver] = set()
        self.decided: set[tuple[str, str]] = set()
        self._applied: set[str] = set()
        self._repeats: Counter[str] = Counter()

        def is_on(rule: Rule | AuditRule) -> bool:
            is_asked_for = rule.check in checks or rule.name in always
            return is_asked_for and configured_severity(self.project.policy, rule) is not Severity.OFF

        self._rules = [rule for rule in all_rules().values() if isinstance(rule, Rule) and is_on(rule)]
        self._audit_rules = sorted(filter(is_on, AUDIT_RULES.values()), key=lambda rule: position_of(rule.check))

    def check_model(self, model: Model) -> None:
        self.checked.append(model.node)
        undecided = set()
        for rule in self._rules:
            # A dict drops repeated problems and keeps their order.
            found: dict[Problem, None] = {}
            try:
                if not rule.applies(model):
                    continue
                self._applied.add(rule.name)
                for problem in rule.inspect(model):
                    found[problem] = None
            except Exception as error:
                found[_crash(error)] = None
            for problem in found:
                placed = replace(problem, near=problem.near or rule.near, in_yaml=problem.in_yaml or rule.in_yaml)
                self._record(rule, model.node, placed)
                if problem.unverified:
                    undecided.add(rule.check)
        if model.node.waivers or self.project.policy.baseline.entries:
            self.decided.update((model.node.id, rule.name) for rule in self._rules if rule.check not in undecided)

    def check_outcome(self, outcome: Outcome, only: Sequence[AuditRule] = ()) -> None:
        for rule in only or self._audit_rules:
            try:
                problems = list(rule.inspect(outcome))
            except Exception as error:
                problems = [(None, _crash(error))]
            for node, problem in problems:
                self._record(rule, node, problem)

    def result(self, listed: Sequence[str] = CHECKS) -> Audit:
        return Audit(
            decision=decide(self.findings),
            checks=check_statuses(self.findings, set(map(check_of, self._applied)).intersection(self.checks), listed),
            findings=tuple(self.findings),
            checked=tuple(node.id for node in self.checked),
            requested=self.checks,
            applied=frozenset(self._applied),
        )

    def _record(self, rule: Rule | AuditRule, node: Node | None, problem: Problem) -> None:
        default = problem.severity or rule.default
        severity = configured_severity(self.project.policy, rule) or default
        if severity is Severity.OFF:
            return
        severity = WARN if problem.only_warns else severity
        covering = []
        if node and isinstance(rule, Rule):
            covering = waivers.covering(node, rule.name, problem.column, self.project.today)
        self.used_waivers.update(covering)
        status = Status.UNVERIFIED if problem.unverified else Status(severity.value)
        place = locate(self.project.root, node, problem) if node else Place()
        finding = Finding(
            check=rule.check,
            rule=rule.name,
            status=Status.WAIVED if covering else status,
            blocking=severity is FAIL and not covering and not problem.advisory,
            fingerprint=self._fingerprint(rule.name, node.id if node else "", problem),
            node=node.id if node else "",
            column=problem.column,
            message=problem.message,
            help=problem.help,
            path=place.path,
            line=place.line,
            via=problem.via,
            subject=problem.subject,
            cause=problem.cause,
            snippet=place.text,
            waiver=covering[0] if covering else None,
            undecided=problem.unverified,
            serious=FAIL in (severity, default) and not problem.advisory,
            weight=problem.weight,
            acceptable=node is not None and not covering and self._may_be_in_baseline(rule, node, problem),
        )
        self.findings.append(self.baseline.applied_to(finding))

    def _may_be_in_baseline(self, rule: Rule | AuditRule, node: Node, problem: Problem) -> bool:
        if isinstance(rule, AuditRule) or rule.check in LIVE_CHECKS or rule.name in _ALWAYS or problem.subject == CRASH:
            return False
        return not (problem.unverified and lacks_evidence(self.facts, rule.check, node.id, problem.cause))

    def _fingerprint(self, rule: str, node_id: str, problem: Problem) -> str:
        """Baselines store this. It leaves out the line and the message, which change while the problem stays."""
        identity = "\0".join((rule, node_id, (problem.column or "").lower(), problem.subject))
        repeat = self._repeats[identity]
        self._repeats[identity] += 1
        return sha256(f"{identity}\0{repeat}".encode()).hexdigest()[:16]


def _crash(error: Exception) -> Problem:
    """What the rule would have found is unknown, so this blocks approval unless weir.yml lets the rule only warn."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    detail = str(error).partition("\n")[0][:200]
    where = f"{Path(frame.filename).name}:{frame.lineno}"
    fix = f"this is a bug in weir, at {where}; report it, and waive the rule here until it is fixed"
    return unverified("", f"the rule crashed with {type(error).__name__}: {detail}", fix, severity=FAIL, subject=CRASH)
