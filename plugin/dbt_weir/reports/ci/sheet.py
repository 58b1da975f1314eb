"""A command's findings, with the paths and the text that every CI format needs."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from msgspec import Struct

from dbt_weir.checks.findings import CheckStatus, Decision, Finding, Status
from dbt_weir.project.dbt_project import PROJECT_FILE
from dbt_weir.project.model import Project
from dbt_weir.reports.terminal import safe


class Entry(Struct, frozen=True):
    finding: Finding
    # The name of its node and column. It is empty for a finding about the whole project.
    subject: str
    # Relative to the repository's root.
    path: str

    @property
    def message(self) -> str:
        finding = self.finding
        prefix = "Not verified: " if finding.undecided else ""
        return safe(prefix + f"{self.subject} {finding.message}".strip())

    @property
    def text(self) -> str:
        finding = self.finding
        notes = {"From": " -> ".join(finding.via), "Help": finding.help, "Waived": self.waived_because}
        return "\n".join([self.message, *(safe(f"{label}: {note}") for label, note in notes.items() if note)])

    @property
    def waived_because(self) -> str | None:
        waiver = self.finding.waiver
        if waiver:
            return safe(f"{waiver.reason} ({waiver.owner}, until {waiver.until})")
        if self.finding.status is not Status.WAIVED:
            return None
        return "it is in the baseline" if self.finding.accepted else "it is acknowledged"

    @property
    def level(self) -> int:
        """2 if the finding blocks approval, 1 if it does not, and 0 if it is waived."""
        return 0 if self.finding.status is Status.WAIVED else 2 if self.finding.blocking else 1


class Sheet(Struct, frozen=True):
    command: str
    project: str
    decision: Decision
    checks: Mapping[str, CheckStatus]
    entries: tuple[Entry, ...]


def entry(folder: PurePosixPath, finding: Finding, name: str) -> Entry:
    """CI shows only what has a file, so a finding about the whole project points at dbt_project.yml."""
    subject = ".".join(filter(None, (name, finding.column)))
    return Entry(finding, subject, str(folder / (finding.path or PROJECT_FILE)))


def folder_in_repository(project: Project) -> PurePosixPath:
    """Return the project's folder within its git repository. If that is not known, the current folder is used."""
    root = (project.root or Path.cwd()).resolve()
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    return PurePosixPath(root.relative_to(top).as_posix())
