"""An audit, or a review of changes, in one of the formats for CI."""

from collections.abc import Iterator

from dbt_weir.analysis.changes.change import What
from dbt_weir.checks.findings import Audit, CheckStatus, Decision, Finding, Status
from dbt_weir.checks.locate import Place, locate
from dbt_weir.checks.review import Review, Verdict
from dbt_weir.checks.rule import Problem
from dbt_weir.project.definitions import digest
from dbt_weir.project.model import Project
from dbt_weir.project.policy_file import POLICY_NAME
from dbt_weir.reports.changes import directory_of
from dbt_weir.reports.ci.github import github
from dbt_weir.reports.ci.junit import junit
from dbt_weir.reports.ci.sarif import sarif
from dbt_weir.reports.ci.sheet import Sheet, entry, folder_in_repository
from dbt_weir.reports.text import name_of

_WRITERS = {"sarif": sarif, "junit": junit, "github": github}
_CHECK = "change"
_STATUSES = {Decision.BLOCKED: Status.FAIL, Decision.NOT_VERIFIED: Status.UNVERIFIED, Decision.APPROVED: Status.WAIVED}
_CHECK_STATUSES = {Decision.BLOCKED: CheckStatus.FAIL, Decision.NOT_VERIFIED: CheckStatus.UNVERIFIED}
_STATED_IN_YAML = (What.TEST, What.FRESHNESS, What.BUDGET, What.COLUMN_TAG, What.PII_TAG, What.WAIVER, What.CONTRACT)


def audit_for_ci(form: str, command: str, project: Project, audit: Audit) -> bytes:
    folder = folder_in_repository(project)
    entries = (entry(folder, each, name_of(project, each.node) if each.node else "") for each in audit.findings)
    checks = {name: status for name, status in audit.checks.items() if name in audit.requested}
    return _WRITERS[form](Sheet(command, project.name, audit.decision, checks, tuple(entries)))


def review_for_ci(form: str, review: Review) -> bytes:
    """A change that is approved with no acknowledgement is no finding."""
    project, directory = review.comparison.sides.head.project, directory_of(review)
    folder = folder_in_repository(project)
    entries = tuple(entry(folder, each, directory.name(each.node)) for each in _findings(review))
    checks = {_CHECK: _CHECK_STATUSES.get(review.decision, CheckStatus.PASS)}
    return _WRITERS[form](Sheet("diff", project.name, review.decision, checks, entries))


def _findings(review: Review) -> Iterator[Finding]:
    for verdict in review.verdicts:
        if verdict.decision is not Decision.APPROVED or verdict.acknowledgement:
            yield _of_verdict(review, verdict)
    for gap, bars in review.gaps:
        place = _place(review, gap.node, Problem("", ""))
        yield Finding(
            check=_CHECK,
            rule=f"{_CHECK}/not-compared",
            status=Status.UNVERIFIED,
            blocking=bars,
            fingerprint=digest(gap.node, gap.message)[:16],
            node=gap.node,
            column=None,
            message=gap.message,
            help=gap.help,
            path=place.path,
            line=place.line,
            undecided=True,
        )


def _of_verdict(review: Review, verdict: Verdict) -> Finding:
    change = verdict.change
    place = _place(review, change.node, Problem("", "", change.column, in_yaml=change.what in _STATED_IN_YAML))
    return Finding(
        check=_CHECK,
        rule=f"{_CHECK}/{change.what.value}",
        status=_STATUSES[verdict.decision],
        blocking=verdict.decision is not Decision.APPROVED,
        fingerprint=change.id,
        node=change.node,
        column=change.column,
        message=f"{change.message}: {verdict.why}",
        help=verdict.help or "",
        path=POLICY_NAME if change.what is What.POLICY else place.path,
        line=place.line,
        undecided=verdict.decision is Decision.NOT_VERIFIED,
    )


def _place(review: Review, node_id: str, problem: Problem) -> Place:
    """A deleted model has no file left to point at."""
    head = review.comparison.sides.head.project
    return locate(head.root, head.nodes[node_id], problem) if node_id in head.nodes else Place()
