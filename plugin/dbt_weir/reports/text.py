"""An audit for people to read: what was checked, each cause once, then each check's status and the decision."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from dbt_weir.checks.findings import Audit, CheckStatus, Decision, Finding, Status
from dbt_weir.checks.names import position_of
from dbt_weir.checks.rules.stream import ONLY_DECLARED
from dbt_weir.project.model import Project
from dbt_weir.reports.headline import headline, idle_checks, models_left_out, scope_notes
from dbt_weir.reports.staleness import audited_lines
from dbt_weir.reports.terminal import Paint, count, plain, safe, some

NO_BUDGET = "No model has a budget, so no cost is checked. Set `scan_budget: 10 GB` in a table's meta."

# How many causes of one rule are shown in full, in the order of the report.
_SHOWN = {Status.FAIL: 5, Status.UNVERIFIED: 2, Status.WARN: 2, Status.WAIVED: 2}
_SNIPPET_WIDTH = 160
# A `from:` chain wraps at this width. Without --all, its middle is left out until it fits in this many lines.
_CHAIN_WIDTH, _CHAIN_LINES = 105, 2
# The lines that an audit may take without --all, and how many of them are blank, the hint and the decision.
SCREEN, _OTHER_LINES = 50, 5
_DECISIONS = {
    Decision.APPROVED: "nothing fails, and nothing required is unverified",
    Decision.NOT_VERIFIED: "nothing fails, but something that would block could not be checked",
}


def format_findings(
    project: Project, findings: Iterable[Finding], *, show_all: bool = False, paint: Paint = plain
) -> str:
    blocks = []
    for alike in _by_rule(findings):
        groups = [[finding] for finding in alike] if show_all else _by_cause(alike)
        blocks += _blocks(project, groups, len(groups) if show_all else _shown(groups), paint, show_all=show_all)
    return "\n\n".join(blocks)


def format_audit(project: Project, audit: Audit, *, show_all: bool = False, paint: Paint = plain) -> str:
    if project.is_stale:
        return f"{format_findings(project, audit.findings, paint=paint)}\n\n{format_decision(audit, paint)}"
    worst_first = [finding for alike in _by_rule(audit.findings) for finding in alike]
    head, summary = list(headline(project, audit, worst_first)), list(_summary(project, audit, paint))
    if show_all:
        findings = format_findings(project, audit.findings, show_all=True, paint=paint)
    else:
        room = SCREEN - len(head) - len(summary) - _OTHER_LINES
        findings, in_full = _fitted(project, _not_in_baseline(audit), room, paint)
        if in_full < len(audit.findings) or any(len(_wrapped(each.via)) > _CHAIN_LINES for each in audit.findings):
            summary.append("`weir audit --all` shows every finding in full, and `weir explain RULE` explains one.")
    decision = format_decision(audit, paint, left_out=models_left_out(project, audit))
    return "\n\n".join(filter(None, ["\n".join(head), findings, "\n".join(summary), decision]))


def _fitted(project: Project, findings: Sequence[Finding], room: int, paint: Paint) -> tuple[str, int]:
    """Return the findings in about `room` lines, and how many are shown in full. Every rule keeps at least a line.

    What blocks approval gets the room first. Then each rule gets one cause in turn, from the most serious down.
    """
    rules = list(map(_by_cause, _by_rule(findings)))
    turns = [(turn, index) for index, groups in enumerate(rules) for turn in range(_shown(groups))]
    shown = [0] * len(rules)

    def render() -> str:
        blocks = (_blocks(project, groups, number, paint) for groups, number in zip(rules, shown, strict=True))
        in_full = [block for number, own in zip(shown, blocks, strict=True) if number for block in own]
        brief = [_brief(project, groups, paint) for number, groups in zip(shown, rules, strict=True) if not number]
        return "\n\n".join(filter(None, [*in_full, "\n".join(brief)]))

    for _, index in sorted(turns, key=lambda turn: (not rules[turn[1]][0][0].blocking, turn)):
        shown[index] += 1
        if sum(shown) > 1 and render().count("\n") >= room:
            shown[index] -= 1
            break
    return render(), sum(shown)


def _blocks(
    project: Project, groups: Sequence[Sequence[Finding]], shown: int, paint: Paint, *, show_all: bool = False
) -> list[str]:
    blocks = ["\n".join(_block(project, group, paint, show_all=show_all)) for group in groups[:shown]]
    if rest := [finding for group in groups[shown:] for finding in group]:
        blocks.append(_counted(project, rest, "more finding", paint))
    return blocks


def _brief(project: Project, groups: Sequence[Sequence[Finding]], paint: Paint) -> str:
    findings = [finding for group in groups for finding in group]
    if len(findings) == 1 or not findings[0].node:
        return next(_block(project, findings, paint))
    return _counted(project, findings, "finding", paint)


def _counted(project: Project, findings: Sequence[Finding], noun: str, paint: Paint) -> str:
    subjects = _subjects(project, findings)
    return f"{_label(findings[0], paint)} {count(len(findings), noun)}{f', in {subjects}' if subjects else ''}"


def _not_in_baseline(audit: Audit) -> list[Finding]:
    return [finding for finding in audit.findings if not finding.accepted]


def format_decision(audit: Audit, paint: Paint = plain, *, left_out: str = "") -> str:
    """`left_out` says how few of the models were checked, which an approval must not hide."""
    failures = sum(finding.status is Status.FAIL for finding in audit.findings)
    reason = _DECISIONS.get(audit.decision) or f"{count(failures, 'finding')} fail{'s' if failures == 1 else ''}"
    limits = [left_out] if left_out else []
    if idle := len(idle_checks(audit)):
        ran = sum(status is not CheckStatus.NOT_RUN for status in audit.checks.values())
        limits.append(f"{idle} of {count(ran + idle, 'check')} had nothing to check")
    if audit.decision is Decision.APPROVED and limits:
        reason += f", but {', and '.join(limits)}"
    return f"{paint(audit.decision.value, audit.decision.value)}: {reason}"


def name_of(project: Project, node_id: str, column: str | None = None) -> str:
    name = project.nodes[node_id].name if node_id in project.nodes else node_id
    return f"{name}.{column}" if column and column != "*" else name


def _by_rule(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group the findings by status and rule, with the most serious group first."""
    rules: dict[tuple[int, bool, int, str], list[Finding]] = {}
    order = list(_SHOWN)
    for finding in findings:
        check = position_of(finding.check)
        rules.setdefault((order.index(finding.status), not finding.blocking, check, finding.rule), []).append(finding)
    return [sorted(rules[key], key=lambda finding: -finding.weight) for key in sorted(rules)]


def _by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group the findings that start at one node, and those that have the same message."""
    causes = {finding.cause for finding in findings}
    leaders: dict[object, Finding] = {}
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        cause = finding.cause or (finding.node if finding.node in causes else None)
        leader = leaders.setdefault((finding.waiver, cause), finding) if cause else finding
        groups.setdefault((leader.waiver, leader.message, leader.help, leader.via[:1]), []).append(finding)
    return list(groups.values())


def _shown(groups: Sequence[Sequence[Finding]]) -> int:
    """Return how many causes to show. A single one over the limit is shown too, since hiding it saves little."""
    limit = _SHOWN[groups[0][0].status]
    return limit if len(groups) > limit + 1 else len(groups)


def _label(finding: Finding, paint: Paint) -> str:
    return f"{paint(finding.status.value, finding.status.value)} {paint(finding.rule, 'strong')}:"


def _block(project: Project, group: Sequence[Finding], paint: Paint, *, show_all: bool = False) -> Iterator[str]:
    first, others = group[0], group[1:]
    subject = name_of(project, first.node, first.column)
    yield f"{_label(first, paint)} {safe(f'{subject} {first.message}'.strip())}"
    margin = " " * max(len(str(first.line or "")), 2)
    if first.path:
        yield f"{margin}{paint('-->', 'faint')} {safe(first.path)}{f':{first.line}' if first.line else ''}"
    if first.snippet and not first.waiver:
        bar = paint("|", "faint")
        text = safe(first.snippet.expandtabs(4).rstrip())
        text = text if len(text) <= _SNIPPET_WIDTH else f"{text.strip()[:_SNIPPET_WIDTH]}..."
        yield from (f"{margin} {bar}", f"{first.line:>2} {bar} {text}", f"{margin} {bar}")
    for index, line in enumerate(_wrapped(first.via) if show_all else _shortened(first.via)):
        yield f"{margin} {'     ->' if index else '= from:'} {safe(line)}"
    notes = [("also", _subjects(project, others))]
    if waiver := first.waiver:
        notes.append(("waiver", f"{waiver.reason} ({waiver.owner}, until {waiver.until})"))
    else:
        worse = f"worse than when it was accepted: {some(first.beyond)}" if first.beyond else ""
        notes += [("baseline", "accepted" if first.accepted else worse), ("help", first.help)]
    yield from (f"{margin} = {label}: {safe(note)}" for label, note in notes if note)


def _wrapped(steps: Sequence[str]) -> list[str]:
    """Return a chain as lines, which break only between its steps."""
    lines = list(steps[:1])
    for step in steps[1:]:
        if len(longer := f"{lines[-1]} -> {step}") <= _CHAIN_WIDTH:
            lines[-1] = longer
        else:
            lines.append(step)
    return lines


def _shortened(steps: Sequence[str]) -> list[str]:
    """Keep where a chain starts and ends, and as many of its last steps as fit."""
    lines = _wrapped(steps)
    for hidden in range(2, len(steps) - 1):
        if len(lines) <= _CHAIN_LINES:
            break
        lines = _wrapped([steps[0], f"({hidden:,} more steps)", *steps[hidden + 1 :]])
    return lines


def _subjects(project: Project, findings: Sequence[Finding]) -> str:
    nouns = {name_of(project, each.node, each.column): _noun(project, each) for each in findings if each.node}
    kinds = set(nouns.values())
    return safe(some(list(nouns), kinds.pop() if len(kinds) == 1 else "place"))


def _noun(project: Project, finding: Finding) -> str:
    if finding.column and finding.column != "*":
        return "column"
    return project.nodes[finding.node].kind.value if finding.node in project.nodes else "node"


def _summary(project: Project, audit: Audit, paint: Paint) -> Iterator[str]:
    yield from audited_lines(project.files)
    if audit.known is not None:
        yield f"Only what is new counts. Left out: {count(audit.known, 'finding')} that the base has too."
    if accepted := len(audit.findings) - len(_not_in_baseline(audit)):
        yield f"The baseline accepts {count(accepted, 'finding')}, counted as waived."
    tally = Counter((finding.check, finding.status) for finding in audit.findings)
    blocking = {finding.check for finding in audit.findings if finding.blocking}
    width, notes = max(map(len, audit.checks)), scope_notes(project, audit)
    for check, status in audit.checks.items():
        detail = ", ".join(f"{tally[check, kind]:,} {kind.value}" for kind in _SHOWN if tally[check, kind])
        if status is CheckStatus.NOT_RUN:
            detail = "nothing to check" if check in audit.requested else "not asked for"
        elif status is CheckStatus.UNVERIFIED and check not in blocking:
            detail += " (does not block approval)"
        elif check == "stream" and not detail:
            detail = ONLY_DECLARED
        if note := notes.get(check):
            detail = f"{detail} ({note})" if detail else note
        padding = " " * (len("unverified") - len(status.value))
        yield f"  {check:<{width}}  {paint(status.value, status.value)}{padding}  {detail}".rstrip()
