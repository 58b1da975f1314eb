"""The errors that a user can fix."""

# dbt's log is off in weir's own commands, since a warehouse's error may quote a row.
LOG_VARIABLE = "WEIR_LOG_DATA"
SEE_THE_LOG = f"to write the whole error, which may quote data, to logs/dbt.log, run again with {LOG_VARIABLE}=1"


class StaleManifestError(Exception):
    """The manifest is older than the project's files. The command does nothing, and exits 3 with this message."""


class InputError(Exception):
    """A file or an argument cannot be used. The command exits 2 with this message and no traceback."""

    def __init__(self, subject: object, cause: str, fix: str) -> None:
        super().__init__(f"{subject}: {cause}\n  = help: {fix}")
        self.subject = str(subject)
        self.cause = cause
        self.fix = fix


def check_format(subject: object, version: int, newest: int) -> None:
    """Refuse a file or a table that a later release of weir wrote, or whose version no release has written."""
    if not 1 <= version <= newest:
        cause = f"is in format version {version}, and this release of weir reads up to version {newest}"
        raise InputError(subject, cause, "upgrade dbt-weir")
