"""The checksum of each file as dbt parsed it: from weir.json, or else from dbt's own cache for partial parsing."""

import os
import re
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from dbt_weir.project.artifacts import Manifest, Metadata
from dbt_weir.project.dbt_project import PROJECT_FILE
from dbt_weir.project.staleness.files import PACKAGE_LISTS, Package, Role, checksum, has_checksum, plain_path
from dbt_weir.project.values import strings

# By package and then by path. An empty checksum says only that the file was there.
Checksums = Mapping[str, Mapping[str, str]]

_SETTINGS = (PROJECT_FILE, *PACKAGE_LISTS, "vars.yml")
# The releases whose way of hashing a file is known.
_KNOWN_DBT = re.compile(r"1\.(\d|1[0-2])\.")
_DOCS_BLOCK = re.compile(r"\{%-?\s*docs\s")
_NOT_A_COMMENT = re.compile(r"^\s*[^#\s]", re.MULTILINE)


class _Hash(Struct, gc=False):
    name: str
    checksum: str


class _File(Struct, gc=False):
    checksum: _Hash


class _Node(Struct, gc=False):
    created_at: float | None = None


class _State(Struct):
    project_hashes: dict[str, _Hash]


class _PartialParse(Struct):
    metadata: Metadata
    nodes: dict[str, _Node]
    files: dict[str, _File]
    state_check: _State


def _by_package(hashes: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Group checksums by package and path, from dbt's file ids such as `shop://models/orders.sql`."""
    found: dict[str, dict[str, str]] = {}
    for file_id, value in hashes.items():
        package, _, path = file_id.partition("://")
        found.setdefault(package, {})[plain_path(path)] = value
    return found


def take_checksums(root: Path, parsed: Mapping[str, str]) -> Checksums:
    """Return the checksums for weir.json. `parsed` has dbt's own, which reveal a file saved after dbt read it."""
    found, by_dbt = {}, _by_package(parsed)
    for name, package in Package(root).with_installed().items():
        theirs = by_dbt.get(name, {})
        paths = dict.fromkeys((*_SETTINGS, *package.files(), *theirs))
        found[name] = {
            path: theirs[path][:16] if theirs.get(path) and not has_checksum(text, theirs[path]) else checksum(text)
            for path in paths
            if (text := _read(package, path)) is not None
        }
    return found


def _read(package: Package, path: str) -> str | None:
    """Read a package's file. An optional file such as packages.yml counts as empty when it is missing."""
    return package.read(path) or "" if path in _SETTINGS else package.read(path)


def from_partial_parse(folder: Path, manifest: Manifest) -> Checksums | None:
    """Return the checksums in dbt's cache, if it holds the very parse from which the manifest was written."""
    try:
        saved = msgspec.msgpack.decode((folder / "partial_parse.msgpack").read_bytes(), type=_PartialParse)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return None
    theirs, ours = saved.metadata, manifest.metadata
    # dbt leaves the cache alone when no file has changed, and under --no-write-json it writes only the cache.
    if theirs.dbt_version != ours.dbt_version or (theirs.generated_at or "") > (ours.generated_at or ""):
        return None
    made = {key: node.created_at for key, node in saved.nodes.items()}
    if not _KNOWN_DBT.match(ours.dbt_version or "") or made != {k: n.created_at for k, n in manifest.nodes.items()}:
        return None
    hashes = {key: file.checksum for key, file in saved.files.items()}
    hashes |= {f"{name}://{PROJECT_FILE}": each for name, each in saved.state_check.project_hashes.items()}
    return _by_package({key: each.checksum if each.name == "sha256" else "" for key, each in hashes.items()})


def changed_since(package: Package, checksums: Mapping[str, str]) -> Iterator[str]:
    listed = package.files()
    for path, role in listed.items():
        # Older releases of dbt keep no record of a YAML file that holds nothing.
        if path not in checksums and (role is not Role.YAML or _NOT_A_COMMENT.search(package.read(path) or "")):
            yield path
    for path, wanted in checksums.items():
        if path not in listed and path not in _SETTINGS and package.is_ignored(path):
            yield path
        elif not wanted:
            yield from () if (package.folder / path).is_file() else (path,)
        elif not has_checksum(text := _read(package, path), wanted):
            # dbt reads a README among the models too, and takes nothing from it.
            yield from (path,) if not path.endswith(".md") or _DOCS_BLOCK.search(text or "") else ()


def combined_checksum(project: Package) -> str:
    """The one hash of all the project's own files, which is all that an older weir.json holds."""
    kinds = ("model", "test", "macro", "seed", "snapshot")
    folders = (name for kind in kinds for name in strings(project.settings.get(f"{kind}-paths")) or [f"{kind}s"])
    paths = {PROJECT_FILE} | {
        Path(os.path.relpath(file, project.folder)).as_posix()
        for folder in folders
        for file in (project.folder / folder).rglob("*")
        if file.suffix in (".sql", ".py", ".yml", ".yaml", ".csv") and file.name[0] not in ".#~" and file.is_file()
    }
    found = sha256()
    for path in sorted(paths):
        found.update(os.fsencode(path) + b"\0" + (project.folder / path).read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return found.hexdigest()[:16]
