"""The macros and generic tests that ship with the plugin, and a project's copies of them."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from dbt_weir.files import read_text
from dbt_weir.project.dbt_project import Folders, read_folders

FOLDER = "weir"

# The checksum tells a copy that is merely old from one that somebody has edited.
_STAMP = "{{# Copied by `weir init`, which replaces this file on an upgrade. Stamp v1: {} #}}\n"
_STAMP_PATTERN = re.compile(r"\A\{# [^\n]* Stamp v1: ([0-9a-f]+) #\}\n")


def shipped_files() -> dict[str, str]:
    """The text of each file that ships, by file name."""
    package = Path(__file__).resolve().parents[1]
    # A wheel carries the files. An editable install reads them where the reference warehouse does.
    home = package / "dbt_files" if (package / "dbt_files").is_dir() else package.parents[1]
    paths = [*home.glob(f"macros/{FOLDER}/*.sql"), *home.glob("tests/generic/weir_*.sql")]
    return {path.name: read_text(path) for path in sorted(paths)}


def stale_files(root: Path) -> list[str]:
    """The project's weir files that differ from the shipped ones, relative to `root`. Line ends do not count."""
    shipped = shipped_files()
    return [
        Path(os.path.relpath(path, root)).as_posix()
        for path, text in project_copies(read_folders(root), shipped).items()
        if unstamped(text) != shipped.get(path.name)
    ]


def project_copies(folders: Folders, shipped: Mapping[str, str]) -> dict[Path, str]:
    """Return the text of the project's weir files, including those from `weir init` that no longer ship."""
    paths = [path for folder in folders.macros for path in sorted(folder.glob(f"{FOLDER}/*.sql"))]
    paths += [path for folder in folders.generic_tests for path in sorted(folder.glob("weir_*.sql"))]
    texts = {path: read_text(path) for path in paths if path.is_file()}
    return {path: text for path, text in texts.items() if path.name in shipped or _STAMP_PATTERN.match(text)}


def stamped(text: str) -> str:
    return _STAMP.format(_checksum(text)) + text


def unstamped(text: str) -> str:
    return _STAMP_PATTERN.sub("", text)


def is_as_written(text: str) -> bool:
    """Whether a copy is still what `weir init`, of any version, wrote."""
    stamp = _STAMP_PATTERN.match(text)
    return stamp is not None and stamp[1] == _checksum(unstamped(text))


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
