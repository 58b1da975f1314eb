"""The project's files that a manifest is behind, so that its results are not those of the code at hand."""

import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from dbt_weir.errors import InputError
from dbt_weir.project.artifacts import Manifest
from dbt_weir.project.dbt_project import PROJECT_FILE, parse_settings, read_source
from dbt_weir.project.edits import differs
from dbt_weir.project.model import Project
from dbt_weir.project.values import strings

_KINDS = ("model", "test", "macro", "seed", "snapshot")
_SUFFIXES = (".sql", ".py", ".yml", ".yaml", ".csv")


def hash_files(root: Path) -> str | None:
    """Of the names and the bytes of all that dbt parses. None if they cannot be read."""
    found = sha256()
    try:
        for path in sorted(set(_files(root, parse_settings(root / PROJECT_FILE, read_source(root / PROJECT_FILE))))):
            # git may check a file out with other line ends.
            found.update(os.fsencode(path) + b"\0" + (root / path).read_bytes().replace(b"\r\n", b"\n") + b"\0")
    except (OSError, InputError):
        return None
    return found.hexdigest()[:16]


def unparsed_files(
    project: Project, manifest: Manifest, manifest_path: Path, parsed: str | None
) -> tuple[str, ...] | None:
    """A model or a singular test is compared with the manifest's copy.

    `parsed`, the hash of the files as dbt found them, tells whether another differs. Only its time can tell which.
    """
    root = project.root
    settings = parse_settings(root / PROJECT_FILE, read_source(root / PROJECT_FILE)) if root else {}
    # A folder of artifacts may lie anywhere, also inside another project.
    if root is None or settings.get("name") != project.name:
        return None
    own = (raw for raw in manifest.nodes.values() if raw.package_name == project.name and not raw.test_metadata)
    copies = {
        raw.original_file_path.replace("\\", "/"): raw.raw_code
        for raw in own
        if raw.resource_type in ("model", "test") and raw.original_file_path and raw.raw_code
    }
    behind = {path for path, code in copies.items() if not _holds(root / path, code)}
    if parsed and parsed == hash_files(root):
        return tuple(sorted(behind))
    files, written = set(_files(root, settings)), _parsed_at(manifest, manifest_path)
    behind.update(path for path in files - copies.keys() if (root / path).stat().st_mtime > written)
    return tuple(sorted(behind)) or (("a file that was edited, added or deleted",) if parsed else ())


def _parsed_at(manifest: Manifest, path: Path) -> float:
    """A manifest that is copied or downloaded gets a later time than that of files which it never saw."""
    try:
        return datetime.fromisoformat((manifest.metadata.generated_at or "").replace("Z", "+00:00")).timestamp()
    except ValueError:
        return path.stat().st_mtime


def _holds(file: Path, code: str) -> bool:
    try:
        return not differs(file, code)
    except (OSError, ValueError):
        return False


def _files(root: Path, settings: Mapping[str, object]) -> Iterator[str]:
    yield PROJECT_FILE
    for folder in (name for kind in _KINDS for name in strings(settings.get(f"{kind}-paths")) or [f"{kind}s"]):
        for file in (root / folder).rglob("*"):
            # dbt skips the hidden files and backups that editors leave.
            if file.suffix in _SUFFIXES and not file.name.startswith((".", "#", "~")) and file.is_file():
                yield Path(os.path.relpath(file, root)).as_posix()
