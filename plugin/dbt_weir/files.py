"""Reads and writes the files in a user's project. Text is UTF-8, and may start with a byte-order mark."""

import codecs
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from dbt_weir.errors import InputError

ENCODING = "utf-8-sig"
_LOCK_SECONDS = 60


def open_text(path: Path, newline: str | None = None) -> TextIO:
    """Open a file that weir only searches or quotes. A byte that is not UTF-8 is read as U+FFFD."""
    return path.open(encoding=ENCODING, errors="replace", newline=newline)


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def plain_text(text: str) -> str:
    """Return text that dbt has read as `read_text` would give it: dbt keeps the byte-order mark and each CRLF."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def require_bytes(path: Path, limit: int, fix: str) -> bytes:
    """Return the content of a file that weir cannot do without, or raise an InputError that says what is wrong."""
    try:
        if path.is_dir():
            raise InputError(path, "is a folder, not a file", fix)
        if path.stat().st_size > limit:
            raise InputError(path, f"is larger than the limit of {limit:,} bytes", "check that it is the right file")
        return path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except FileNotFoundError:
        raise InputError(path, "does not exist", fix) from None
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}", "check its path and permissions") from None


def require_text(path: Path, limit: int, fix: str) -> str:
    try:
        return require_bytes(path, limit, fix).decode()
    except UnicodeDecodeError:
        raise InputError(path, "is not UTF-8 text", "save it as UTF-8") from None


def replace_file(target: Path, content: bytes) -> None:
    """Write a file in one step, so that a full disk or a kill leaves the old content. A link is replaced."""
    draft = target.with_name(f".weir-{os.urandom(6).hex()}.tmp")
    try:
        draft.write_bytes(content)
        with suppress(FileNotFoundError):
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def update_file(path: Path, content: Callable[[], bytes]) -> None:
    """Replace a file under a lock, so that `content` can read the old file while no other process writes it."""
    # Imported here because an audit only reads, and this library loads asyncio.
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock"), timeout=_LOCK_SECONDS):
        replace_file(path, content())
