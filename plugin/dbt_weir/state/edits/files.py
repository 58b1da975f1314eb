"""Changes to a project's files, made all together or not at all."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from dbt_weir.errors import InputError
from dbt_weir.files import replace_file


@dataclass(frozen=True)
class Edit:
    path: Path
    # None removes the file.
    content: bytes | None
    # For the user: "created", "added the guard".
    summary: str


def apply(edits: Sequence[Edit]) -> None:
    """Make the edits in order. If one fails, those before it are undone."""
    with ExitStack() as undo:
        for edit in edits:
            try:
                _apply(edit, undo)
            except OSError as error:
                fix = "make it writable, then try again; nothing was changed"
                raise InputError(edit.path, f"cannot be written: {error.strerror}", fix) from error
        undo.pop_all()


def _apply(edit: Edit, undo: ExitStack) -> None:
    for folder in reversed(edit.path.parents):
        if not folder.is_dir():
            folder.mkdir()
            undo.callback(folder.rmdir)
    before = edit.path.read_bytes() if edit.path.exists() else None
    _put(edit.path, edit.content)
    undo.callback(_put, edit.path, before)


def _put(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink()
    else:
        # Through a link, so that it stays a link.
        replace_file(path.resolve(), content)
