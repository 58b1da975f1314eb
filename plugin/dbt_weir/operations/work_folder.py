"""A private temporary folder that does not outlive its command, even one that was killed."""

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
    _remove_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    try:
        with FileLock(folder / _LOCK):
            (folder / _CLAIMED).touch()
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        # It may be in use, or another user's.
        with suppress(OSError):
            if (folder / _CLAIMED).exists() and not folder.is_symlink():
                with FileLock(folder / _LOCK, timeout=0):
                    pass
                shutil.rmtree(folder)
