"""The files that dbt parses in a project and in its installed packages."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from dbt_weir.errors import InputError
from dbt_weir.project.dbt_project import PROJECT_FILE, read_settings
from dbt_weir.project.values import strings

PACKAGE_LISTS = ("packages.yml", "dependencies.yml")
_LIST_ITEM = re.compile(r"^[^#\n]*\b(?:package|git|local|tarball|private)\W?\s*:", re.MULTILINE)
_PATHS = {
    "model": "models",
    "seed": "seeds",
    "snapshot": "snapshots",
    "analysis": "analyses",
    "test": "tests",
    "macro": "macros",
}


class Role(Enum):
    # A model, a singular test or an analysis: the whole file is one node's code.
    CODE = "code"
    MACROS = "macros"
    SNAPSHOTS = "snapshots"
    SEED = "seed"
    YAML = "yaml"


class Package:
    """The root project, or one that is installed in it. Paths are from its folder, with forward slashes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings = read_settings(folder)
        self.name = str(self.settings.get("name"))

    def read(self, path: str) -> str | None:
        """Return a file's text as dbt hashes it, or None if it is gone or cannot be read."""
        try:
            return (self.folder / path).read_bytes().decode(errors="replace")
        except (OSError, ValueError):
            return None

    def search_paths(self) -> Iterator[tuple[str, str]]:
        for kind, default in _PATHS.items():
            stated = self.settings.get(f"{kind}-paths")
            yield from ((kind, folder) for folder in ([default] if stated is None else strings(stated)))

    def files(self) -> dict[str, Role]:
        """List the files that dbt parses. Docs, fixtures and functions matter only once one of these uses them."""
        found = {}
        for kind, top in self.search_paths():
            start = str(self.folder / top)
            for folder, _, names in os.walk(start):
                below = plain_path(folder[len(start) :]).lstrip("/")
                prefix = plain_path(f"{top}/{below}")
                for name in names:
                    role, path = _role(kind, below.partition("/")[0], name), f"{prefix}/{name}".removeprefix("./")
                    if role and not self.is_ignored(path):
                        found[path] = role
        return found

    @cached_property
    def is_ignored(self) -> Callable[[str], bool]:
        if not (patterns := self.read(".dbtignore")):
            return lambda path: False
        from pathspec import PathSpec

        try:
            return PathSpec.from_lines("gitwildmatch", patterns.splitlines()).match_file
        except ValueError as error:
            raise InputError(self.folder / ".dbtignore", f"cannot be used: {error}", "correct that line") from None

    @property
    def install_folder(self) -> Path:
        return self.folder / str(self.settings.get("packages-install-path") or "dbt_packages")

    def lists_packages(self) -> bool:
        return any(_LIST_ITEM.search(self.read(name) or "") for name in PACKAGE_LISTS)

    def with_installed(self) -> dict[str, "Package"]:
        installed = map(Package, sorted(file.parent for file in self.install_folder.glob(f"*/{PROJECT_FILE}")))
        return {package.name: package for package in (*installed, self)}


def _role(kind: str, subfolder: str, name: str) -> Role | None:
    # dbt skips the hidden files and backups that editors leave.
    suffix = "" if name.startswith((".", "#", "~")) or "." not in name else name.rpartition(".")[2].lower()
    if suffix in ("yml", "yaml"):
        return Role.YAML
    if kind == "seed":
        return Role.SEED if suffix == "csv" else None
    if (suffix != "sql" and (kind, suffix) != ("model", "py")) or (kind, subfolder) == ("test", "fixtures"):
        return None
    if kind == "macro" or (kind, subfolder) == ("test", "generic"):
        return Role.MACROS
    return Role.SNAPSHOTS if kind == "snapshot" else Role.CODE


def plain_path(path: str) -> str:
    """Normalise a path, which may come from a manifest written on Windows."""
    return posixpath.normpath(path.replace("\\", "/"))


def built_in_packages(macro_ids: Iterable[str]) -> set[str]:
    """Return dbt's own packages of macros: `dbt_duckdb`, for one, is the package that has `duckdb__` macros."""
    names = (key.split(".")[1:3] for key in macro_ids if key.count(".") > 1)
    return {"dbt", *(package for package, name in names if package == f"dbt_{name.partition('__')[0]}")}


def checksum(text: str) -> str:
    return sha256(text.replace("\r\n", "\n").strip().encode()).hexdigest()[:16]


def has_checksum(text: str | None, wanted: str) -> bool:
    """Whether weir or dbt would give the file this checksum, with whichever line ends git checked it out."""
    return text is not None and any(sha256(form.encode()).hexdigest()[:16] == wanted[:16] for form in _forms(text))


def _forms(text: str) -> Iterator[str]:
    unix = text.replace("\r\n", "\n")
    yield unix.strip()
    # dbt 1.12 collapses white space, and no version strips dbt_project.yml.
    yield " ".join(text.split())
    yield from (unix, text.strip(), unix.strip().replace("\n", "\r\n"))


def is_jinja(value: Any) -> bool:
    """Whether only dbt can say what a value in a YAML file stands for."""
    if isinstance(value, Mapping | list | tuple):
        return any(map(is_jinja, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, str) and ("{{" in value or "{%" in value)
