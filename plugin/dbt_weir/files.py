"""Writes a file in one step."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def replace_file(target: Path, content: bytes) -> None:
    """A reader, a full disk or a kill leaves the old content or the new. The mode is kept, and a link is replaced."""
    draft = target.with_name(f".weir-{os.urandom(6).hex()}.tmp")
    try:
        draft.write_bytes(content)
        with suppress(FileNotFoundError):
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
