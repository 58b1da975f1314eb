"""An audit, or a review of changes, in one of the formats for CI."""

from dbt_weir.checks.findings import Audit, CheckStatus, Decision
from dbt_weir.features.diff.findings import CHECK, change_findings
from dbt_weir.features.diff.report import directory_of
from dbt_weir.features.diff.review import Review
from dbt_weir.project.model import Project
from dbt_weir.reports.ci.github import github
from dbt_weir.reports.ci.junit import junit
from dbt_weir.reports.ci.sarif import sarif
from dbt_weir.reports.ci.sheet import Sheet, entry, folder_in_repository
from dbt_weir.reports.text import name_of

_WRITERS = {"sarif": sarif, "junit": junit, "github": github}
_CHECK_STATUSES = {Decision.BLOCKED: CheckStatus.FAIL, Decision.NOT_VERIFIED: CheckStatus.UNVERIFIED}


def audit_for_ci(form: str, command: str, project: Project, audit: Audit) -> bytes:
    folder = folder_in_repository(project)
    entries = (entry(folder, each, name_of(project, each.node) if each.node else "") for each in audit.findings)
    checks = {name: status for name, status in audit.checks.items() if name in audit.requested}
    return _WRITERS[form](Sheet(command, project.name, audit.decision, checks, tuple(entries)))


def review_for_ci(form: str, review: Review) -> bytes:
    project, directory = review.comparison.sides.head.project, directory_of(review)
    folder = folder_in_repository(project)
    entries = tuple(entry(folder, each, directory.name(each.node)) for each in change_findings(review))
    checks = {CHECK: _CHECK_STATUSES.get(review.decision, CheckStatus.PASS)}
    return _WRITERS[form](Sheet("diff", project.name, review.decision, checks, entries))
