"""Compares SQL, Python and seed files with the copies and checksums that the manifest itself holds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from dbt_weir.files import plain_text
from dbt_weir.project.artifacts import Manifest, RawNode, disabled_entries, package_of
from dbt_weir.project.staleness.files import Package, Role, has_checksum, plain_path

_COMMENT = re.compile(r"\{#.*?#\}|\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}", re.DOTALL)
_MACRO = re.compile(r"\{%[-+]?\s*(?:macro|test|materialization)\s")
_SNAPSHOT = re.compile(r"\{%-?\s*snapshot\s+(\w+)\s*-?%\}(.*?)\{%-?\s*endsnapshot\s*-?%\}", re.DOTALL)


class Copies:
    """What a manifest holds of each file, by package and path."""

    def __init__(self, manifest: Manifest) -> None:
        self.nodes: dict[tuple[str, str], list[RawNode]] = defaultdict(list)
        self.macros: dict[tuple[str, str], list[str]] = defaultdict(list)
        # Only dbt 1.11 and later read a folder of functions, so the manifest says which files are functions.
        self.functions: dict[str, list[str]] = defaultdict(list)
        for raw in (manifest.functions or {}).values():
            self.functions[raw.package_name] += [plain_path(raw.original_file_path)] if raw.original_file_path else []
        listed = {**manifest.nodes, **(manifest.sources or {}), **(manifest.functions or {})}
        for _, raw in (*listed.items(), *disabled_entries(manifest)):
            if raw.original_file_path:
                self.nodes[raw.package_name, plain_path(raw.original_file_path)].append(raw)
        for key, macro in (manifest.macros or {}).items():
            if macro.original_file_path:
                self.macros[package_of(key), plain_path(macro.original_file_path)].append(macro.macro_sql)

    def changed(self, package: Package, name: str, files: dict[str, Role]) -> Iterator[str]:
        """Yield the files that were edited or added."""
        for path, role in files.items():
            key = name, path
            if role is not Role.YAML and not _holds(
                package, path, role, self.nodes.get(key, ()), self.macros.get(key, ())
            ):
                yield path

    def paths(self, package: str) -> set[str]:
        return {path for owner, path in (*self.nodes, *self.macros) if owner == package}

    def is_hashed(self, package: str, seed: str) -> bool:
        """Whether the manifest has a seed's checksum. dbt does not hash a large seed."""
        return all(_checksum(raw) for raw in self.nodes.get((package, seed), ()))


def _holds(package: Package, path: str, role: Role, nodes: Sequence[RawNode], macros: Sequence[str]) -> bool:
    if role is Role.SEED:
        return bool(nodes) and all(
            has_checksum(package.read(path), each) for each in filter(None, map(_checksum, nodes))
        )
    text = _lines(package.read(path) or "")
    if role is Role.MACROS:
        return _has_just(text, macros)
    if role is Role.SNAPSHOTS:
        blocks = {name: _lines(body) for name, body in _SNAPSHOT.findall(_COMMENT.sub("", text))}
        return blocks == {raw.name: _lines(_COMMENT.sub("", raw.raw_code or "")) for raw in nodes}
    if not nodes:
        return not _COMMENT.sub("", text).strip()
    return any(text == _lines(raw.raw_code or "") or has_checksum(text, _checksum(raw)) for raw in nodes)


def _checksum(raw: RawNode) -> str:
    return str(raw.checksum.get("checksum")) if raw.checksum and raw.checksum.get("name") == "sha256" else ""


def _lines(text: str) -> str:
    return plain_text(text).strip()


def _has_just(text: str, macros: Sequence[str]) -> bool:
    """Whether the text defines each of these macros outside a comment, and no other macro."""
    for macro in macros:
        text = text.replace(_lines(macro), "\0")
    rest = _COMMENT.sub("", text)
    return rest.count("\0") >= len(macros) and not _MACRO.search(rest)
