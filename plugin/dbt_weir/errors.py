"""The errors that a user can cure."""


class InputError(Exception):
    """A file or an argument cannot be used. The command exits 2 with this message and no traceback."""

    def __init__(self, subject: object, cause: str, cure: str) -> None:
        super().__init__(f"{subject}: {cause}\n  = help: {cure}")
        self.subject = str(subject)
        self.cause = cause
        self.cure = cure
