"""Compares YAML files with what the manifest made of them, where nothing holds their checksums.

It covers columns, `meta`, tags, the main settings, and which sources, tests and exposures exist.
"""

import stat
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from dbt_weir import __version__
from dbt_weir.files import replace_file
from dbt_weir.project.artifacts import Manifest, RawColumn, RawNode
from dbt_weir.project.branches import Templates
from dbt_weir.project.dbt_project import PROJECT_FILE
from dbt_weir.project.definitions import digest
from dbt_weir.project.staleness.copies import Copies
from dbt_weir.project.staleness.files import Package, checksum, is_jinja, plain_path
from dbt_weir.project.values import strings
from dbt_weir.project.yaml_loader import load_yaml

Entry = Mapping[str, Any]

_SETTINGS = ("enabled", "materialized", "access", "contract", "incremental_strategy", "unique_key", "partition_by")
_KINDS = ("model", "seed", "snapshot", "source")


def changed_yaml(project: Package, paths: Sequence[str], manifest: Manifest, copies: Copies, folder: Path) -> list[str]:
    """Return the YAML files that differ. Parsing them all can take seconds, so a match is cached in `folder`."""
    texts = [(path, checksum(project.read(path) or "")) for path in (PROJECT_FILE, *sorted(paths))]
    proof, note = digest(__version__, manifest.metadata, texts).encode(), folder / "weir-yaml-cache.txt"
    with suppress(OSError):
        if note.read_bytes() == proof:
            return []
    changed = list(_Declarations(project, manifest, copies).changed(paths))
    with suppress(OSError):
        if not changed and folder.stat().st_mode & stat.S_IWUSR:
            replace_file(note, proof)
    return changed


class _Declarations:
    def __init__(self, project: Package, manifest: Manifest, copies: Copies) -> None:
        self._project, self._manifest, self._copies = project, manifest, copies
        self._templates = Templates(manifest)
        self._named: dict[tuple[str, str], list[RawNode]] = defaultdict(list)
        for raw in (raw for nodes in copies.nodes.values() for raw in nodes if raw.resource_type in _KINDS):
            self._named[raw.resource_type, f"{raw.source_name}.{raw.name}" if raw.source_name else raw.name].append(raw)
        # By kind and name: the file that describes it, and the entries there. A source's table has two.
        self._described: dict[tuple[str, str], tuple[str, Sequence[Entry]]] = {}

    def changed(self, paths: Sequence[str]) -> Iterator[str]:
        for path in paths:
            try:
                document = _mapping(load_yaml(self._project.read(path) or ""))
            except (yaml.YAMLError, ValueError, RecursionError):
                yield path
                continue
            if not all([self._has_entries(path, document), self._has_exposures(path, document)]):
                yield path
        for key, (raw, *others) in self._named.items():
            # Which entry describes which version, or which of two nodes with one name, is left to dbt.
            if not others and raw.version is None and raw.package_name == self._project.name:
                yield from self._differences(raw, *self._described.get(key, ("", ())))

    def _has_entries(self, path: str, document: Entry) -> bool:
        """Whether the manifest has the file's sources, and as many tests of each kind as the file."""
        entries: dict[tuple[str, str], Sequence[Entry]] = {
            (kind, str(entry.get("name"))): [entry] for kind in _KINDS[:3] for entry in _entries(document, f"{kind}s")
        }
        for source in _entries(document, "sources"):
            for table in _entries(source, "tables"):
                entries["source", f"{source.get('name')}.{table.get('name')}"] = [source, table]
        self._described |= {key: (path, layers) for key, layers in entries.items()}
        if any(is_jinja(name) or "overrides" in layers[0] for (_, name), layers in entries.items()):
            return True
        if any(key[0] == "source" and key not in self._named for key in entries):
            return False
        described = [self._named.get(key) for key in entries]
        if not all(nodes and nodes[0].enabled and nodes[0].version is None for nodes in described):
            return True
        owners = [each for *_, entry in entries.values() for each in (entry, *_entries(entry, "columns"))]
        declared = Counter(_test_name(test) for each in owners for test in _list(each, "data_tests", "tests"))
        parsed = self._copies.nodes.get((self._project.name, path), ())
        return declared == Counter(raw.test_metadata.name for raw in parsed if raw.test_metadata)

    def _has_exposures(self, path: str, document: Entry) -> bool:
        declared = {str(entry.get("name")): entry for entry in _entries(document, "exposures")}
        for exposure in (self._manifest.exposures or {}).values():
            if plain_path(exposure.original_file_path or "") == path and not is_jinja(list(declared)):
                entry, meta = declared.pop(exposure.name, None), exposure.meta or _mapping(exposure.config).get("meta")
                if entry is None or not _same(_meta([entry]), meta or {}, partly=self._has_settings("exposures")):
                    return False
                parents, needs = _list(entry, "depends_on"), set(exposure.needs)
                if len(set(map(str, parents))) < len(needs) or not all(_names_one(each, needs) for each in parents):
                    return False
        disabled = self._manifest.disabled or {}
        return all(is_jinja(name) or f"exposure.{self._project.name}.{name}" in disabled for name in declared)

    def _has_settings(self, section: str) -> bool:
        return bool(self._project.settings.get(section))

    def _differences(self, raw: RawNode, path: str, entries: Sequence[Entry]) -> Iterator[str]:
        was = raw.original_file_path if raw.source_name else raw.patch_path
        was = plain_path(was.rpartition("://")[2]) if was else ""
        if not path and any(is_jinja(name) for _, name in self._described):
            return
        if raw.enabled and path != was:
            yield from filter(None, (path, was))
        elif raw.enabled and not _has_columns(raw, _entries(entries[-1], "columns") if entries else []):
            yield path
        elif not self._has_config(raw, [*self._inherited(raw), *entries]):
            # Either of the two files may have changed.
            yield f"{path} or {PROJECT_FILE}" if path else PROJECT_FILE

    def _inherited(self, raw: RawNode) -> Iterator[Entry]:
        """What dbt_project.yml sets for the node, from its widest level to its narrowest."""
        level = self._project.settings
        for name in (f"{raw.resource_type}s", *(raw.fqn or ())):
            level = dict(_mapping(level.get(name)))
            # With no plus sign, a mapping is a folder.
            own = (key for key, value in level.items() if str(key).startswith("+") or not isinstance(value, Mapping))
            yield {"config": {str(key).lstrip("+ "): level[key] for key in own}}

    def _has_config(self, raw: RawNode, layers: Sequence[Entry]) -> bool:
        """Whether the node's settings are as the YAML states them. One that its own code mentions is not compared."""
        stated: dict[str, Any] = {}
        for layer in layers:
            stated |= {**layer, **_mapping(layer.get("config"))}
        had = raw.unrendered_config or {}
        same = {
            key: _same(stated[key], raw.setting(key), partly=True)
            if stated.get(key) is not None
            else had.get(key) is None
            for key in (_SETTINGS if raw.enabled else _SETTINGS[:1])
        }
        if raw.enabled:
            meta = {**(raw.source_meta or {}), **(raw.meta or {}), **_mapping(raw.setting("meta"))}
            same["meta"] = _same(_meta(layers), meta)
            same["tags"] = bool(raw.source_name) or _same_tags(layers, raw.tags or ())
        differing = [key for key, is_same in same.items() if not is_same]
        code = "\n".join([raw.raw_code or "", *self._own_macros(raw)]) if differing else ""
        return all(key in code for key in differing)

    def _own_macros(self, raw: RawNode) -> Iterator[str]:
        return (text for text in self._templates.macros_of(raw).values() if "config(" in text)


def _has_columns(raw: RawNode, declared: Sequence[Entry]) -> bool:
    if any(is_jinja(column.get("name")) for column in declared):
        return True
    parsed = {name.strip('"`'): column for name, column in (raw.columns or {}).items()}
    named = {str(column.get("name")).strip('"`'): column for column in declared}
    return parsed.keys() == named.keys() and all(_is_column(raw, named[name], parsed[name]) for name in named)


def _is_column(raw: RawNode, declared: Entry, column: RawColumn) -> bool:
    meta = column.meta or (column.config and column.config.meta) or {}
    tags = strings(column.tags or (column.config and column.config.tags) or ())
    # dbt 2 gives a column that declares no meta or tags those of its node.
    return (
        _same(declared.get("data_type"), column.data_type)
        and (_same(_meta([declared]), meta) or (not _meta([declared]) and meta == raw.meta))
        and (_same_tags([declared], tags) or (_same_tags([declared], ()) and set(tags) == set(raw.tags or ())))
    )


def _same(declared: Any, parsed: Any, *, partly: bool = False) -> bool:
    """Whether a value in YAML is what dbt parsed. With `partly`, dbt may have added keys to a mapping."""
    if isinstance(declared, Mapping) and isinstance(parsed, Mapping):
        stated = {str(key): value for key, value in declared.items() if value is not None}
        is_whole = partly or all(key in stated or value is None for key, value in parsed.items())
        return is_whole and all(_same(value, parsed.get(key), partly=partly) for key, value in stated.items())
    if isinstance(declared, list) and isinstance(parsed, list):
        return len(declared) == len(parsed) and all(map(_same, declared, parsed))
    if is_jinja(declared) or declared == parsed or str(declared).lower() == str(parsed).lower():
        return True
    # dbt 2 reads YAML 1.2, where `yes`, `010` and a date are plain text, and may make a list of one value.
    if isinstance(parsed, str) and not isinstance(declared, str):
        try:
            return bool(load_yaml(parsed) == declared)
        except (yaml.YAMLError, ValueError):
            return False
    return bool([declared] == parsed)


def _stated(layers: Sequence[Entry], key: str) -> list[Any]:
    return [each[key] for layer in layers for each in (layer, _mapping(layer.get("config"))) if each.get(key)]


def _meta(layers: Sequence[Entry]) -> Any:
    stated = _stated(layers, "meta")
    computed = next((each for each in stated if isinstance(each, str)), None)
    return computed or {key: value for meta in stated for key, value in _mapping(meta).items()}


def _same_tags(layers: Sequence[Entry], parsed: Sequence[str]) -> bool:
    stated = _stated(layers, "tags")
    return is_jinja(stated) or {tag for tags in stated for tag in strings(tags)} == set(parsed)


def _test_name(test: Any) -> str:
    name = test.get("test_name") or next(iter(test), "") if isinstance(test, Mapping) else test
    return str(name).rpartition(".")[2]


def _names_one(reference: object, node_ids: set[str]) -> bool:
    """Whether a `ref()` or `source()` holds the name of one of these nodes."""
    # dbt 2 leaves out the metrics that are written in the older YAML.
    words = set() if "metric(" in str(reference) else set(str(reference).replace('"', "'").split("'")[1::2])
    return not words or any(
        not words.isdisjoint(node_id.split(".")[3 if node_id.startswith("source.") else 2 :]) for node_id in node_ids
    )


def _mapping(value: Any) -> Entry:
    return value if isinstance(value, Mapping) else {}


def _list(entry: Entry, *keys: str) -> list[Any]:
    return [item for key in keys if isinstance(entry.get(key), list) for item in entry[key]]


def _entries(entry: Entry, key: str) -> list[Entry]:
    return list(map(_mapping, _list(entry, key)))
