"""The changes that need someone's attention, as findings."""

from collections.abc import Iterator

from dbt_weir.checks.findings import CheckStatus, Decision, Finding, Status
from dbt_weir.checks.locate import Place, locate
from dbt_weir.checks.rule import Problem
from dbt_weir.features.diff.change import What
from dbt_weir.features.diff.result import Review, Verdict
from dbt_weir.project.definitions import digest
from dbt_weir.reports.ci.formats import findings_for_ci

CHECK = "change"
_STATUSES = {Decision.BLOCKED: Status.FAIL, Decision.NOT_VERIFIED: Status.UNVERIFIED, Decision.APPROVED: Status.WAIVED}
_CHECK_STATUSES = {Decision.BLOCKED: CheckStatus.FAIL, Decision.NOT_VERIFIED: CheckStatus.UNVERIFIED}
_STATED_IN_YAML = (What.TEST, What.FRESHNESS, What.BUDGET, What.COLUMN_TAG, What.PII_TAG, What.WAIVER, What.CONTRACT)


def review_for_ci(form: str, review: Review) -> bytes:
    project, findings = review.sides.head.project, change_findings(review)
    checks = {CHECK: _CHECK_STATUSES.get(review.decision, CheckStatus.PASS)}
    return findings_for_ci(form, "diff", project, review.decision, checks, findings, review.directory.name)


def change_findings(review: Review) -> Iterator[Finding]:
    """A change that is approved with no acknowledgement is no finding."""
    for verdict in review.verdicts:
        if verdict.decision is not Decision.APPROVED or verdict.acknowledgement:
            yield _of_verdict(review, verdict)
    for gap in review.gaps:
        place = _place(review, gap.node, Problem("", ""))
        yield Finding(
            check=CHECK,
            rule=f"{CHECK}/not-compared",
            status=Status.UNVERIFIED,
            blocking=gap.blocking,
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
        check=CHECK,
        rule=f"{CHECK}/{change.what.value}",
        status=_STATUSES[verdict.decision],
        blocking=verdict.decision is not Decision.APPROVED,
        fingerprint=change.id,
        node=change.node,
        column=change.column,
        message=f"{change.message}: {verdict.why}",
        help=verdict.help or "",
        path=change.path or place.path,
        line=place.line,
        undecided=verdict.decision is Decision.NOT_VERIFIED,
    )


def _place(review: Review, node_id: str, problem: Problem) -> Place:
    """A deleted model has no file left to point at."""
    head = review.sides.head.project
    return locate(head.root, head.nodes[node_id], problem) if node_id in head.nodes else Place()
