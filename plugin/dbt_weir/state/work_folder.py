"""A private temporary folder for one command. If the command is killed, the next one removes the folder."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "weir-work-"
_LOCK = "lock"
# Written once the lock is held, so a folder that has it and a free lock has lost its process.
_CLAIMED = "claimed"


@contextmanager
def work_folder() -> Iterator[Path]:
    for old in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        # The folder may be in use, or belong to another user.
        with suppress(OSError):
            remove_abandoned(old)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    try:
        with FileLock(folder / _LOCK):
            (folder / _CLAIMED).touch()
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(folder: Path) -> None:
    """Remove a work folder whose command was killed, and no other kind of folder. Raise OSError if it is in use."""
    if folder.name.startswith(_PREFIX) and (folder / _CLAIMED).exists() and not folder.is_symlink():
        with FileLock(folder / _LOCK, timeout=0):
            pass
        shutil.rmtree(folder)
