"""Findings in one of the formats for CI."""

from collections.abc import Callable, Iterable, Mapping

from dbt_weir.checks.findings import Audit, CheckStatus, Decision, Finding
from dbt_weir.project.model import Project
from dbt_weir.reports.ci.github import github
from dbt_weir.reports.ci.junit import junit
from dbt_weir.reports.ci.sarif import sarif
from dbt_weir.reports.ci.sheet import Sheet, entry, folder_in_repository
from dbt_weir.reports.text import name_of

_WRITERS = {"sarif": sarif, "junit": junit, "github": github}


def audit_for_ci(form: str, command: str, project: Project, audit: Audit) -> bytes:
    checks = {name: status for name, status in audit.checks.items() if name in audit.requested}
    return findings_for_ci(
        form, command, project, audit.decision, checks, audit.findings, lambda node: name_of(project, node)
    )


def findings_for_ci(
    form: str,
    command: str,
    project: Project,
    decision: Decision,
    checks: Mapping[str, CheckStatus],
    findings: Iterable[Finding],
    node_name: Callable[[str], str],
) -> bytes:
    folder = folder_in_repository(project)
    entries = tuple(entry(folder, finding, node_name(finding.node)) for finding in findings)
    return _WRITERS[form](Sheet(command, project.name, decision, checks, entries))
