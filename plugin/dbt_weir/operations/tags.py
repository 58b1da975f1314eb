"""Writes the tags that columns inherit into the project's own YAML files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.analysis.inventory import spot, trace
from dbt_weir.analysis.lineage import STAR
from dbt_weir.operations.edits import Edit
from dbt_weir.operations.yaml_additions import load, with_additions
from dbt_weir.project import values
from dbt_weir.project.dbt_project import parse_settings, read_source
from dbt_weir.project.meta import COLUMN_KEYS, merge, read_meta
from dbt_weir.project.model import Node
from dbt_weir.reports.tags import Tag, Tagging

_SHARED = "its YAML is shared through an anchor, or written in a way that weir cannot add to"


class _Style(NamedTuple):
    facts: Facts
    under_config: bool


class _CannotTagError(Exception):
    pass


def plan_tags(root: Path, facts: Facts, node_ids: Sequence[str], dbt_version: str | None) -> tuple[list[Edit], Tagging]:
    by_file: dict[str, list[Tag]] = defaultdict(list)
    edits: list[Edit] = []
    tagging, style = Tagging([], []), _Style(facts, _has_column_config(dbt_version))
    for model in map(facts.model, node_ids):
        if model.node.has_query and not model.node.installed:
            by_file[_yaml_path(model.node)] += (tag for tag, declared in _tags(model) if not declared)
            if model.pii_gap:
                tagging.left.append((Tag(model.node, STAR, True), f"it may hold more: {model.pii_gap}"))
    for name, tags in by_file.items():
        path = root / name
        if not path.resolve().is_relative_to(root.resolve()):
            tagging.left.extend((tag, f"{name} lies outside the project") for tag in tags)
        elif tags:
            edits += _edit_file(path, name, tags, style, tagging)
    return edits, tagging


def _yaml_path(node: Node) -> str:
    """A model that no file describes gets one beside it. A snapshot may be defined in YAML."""
    path = Path(node.path)
    return node.yaml_path or (path if path.suffix == ".yaml" else path.with_suffix(".yml")).as_posix()


def _has_column_config(dbt_version: str | None) -> bool:
    """dbt 1.10 moved a column's `meta` under `config`."""
    return [int(part) for part in re.findall(r"[0-9]+", dbt_version or "1.10")[:2]] >= [1, 10]


def _tags(model: Model) -> Iterator[tuple[Tag, bool]]:
    for personal in model.personal:
        classes = sorted(trace(model.facts, spot(personal.mark)).classes)
        # A class would hide that some of the column's data has none.
        value = True if values.PERSONAL in classes else classes[0] if len(classes) == 1 else classes
        name = personal.column
        is_folded = model.warehouse.dialect.spell(name.lower()) == name
        yield Tag(model.node, name.lower() if is_folded else name, value), personal.declared


def _edit_file(path: Path, name: str, tags: Sequence[Tag], style: _Style, tagging: Tagging) -> list[Edit]:
    before = read_source(path) if path.exists() else ""
    if re.search(r"^\s*[^#\s]", before.removeprefix("\ufeff"), re.MULTILINE):
        # For its error, which names the line.
        parse_settings(path, before)
    text, outcome = _edited(before, tags, style)
    if text is None:
        # One of them cannot be written, so find out which.
        text, outcome = before, []
        for tag in tags:
            edited, alone = _edited(text, [tag], style)
            outcome += alone if edited is not None else [(tag, _SHARED)]
            text = text if edited is None else edited
    tagging.written.extend((tag, name) for tag, reason in outcome if reason is None)
    tagging.left.extend((tag, reason) for tag, reason in outcome if reason)
    return [Edit(path, text.encode(), "tagged")] if text != before else []


def _edited(text: str, tags: Sequence[Tag], style: _Style) -> tuple[str | None, list[tuple[Tag, str | None]]]:
    """The new text, and the tags that it gains or, with a reason, cannot gain."""
    old = load(text)
    document = first = old or ({} if style.under_config else {"version": 2})
    outcome: list[tuple[Tag, str | None]] = []
    for tag in tags:
        draft = copy(document)
        try:
            if _add(draft, tag, style):
                document = draft
                outcome.append((tag, None))
        except _CannotTagError as error:
            outcome.append((tag, str(error)))
    return (text if document is first else with_additions(text, document)), outcome


def _add(document: dict[str, Any], tag: Tag, style: _Style) -> bool:
    """False if the file has the tag already, though the manifest does not show it yet."""
    node = tag.node
    if STAR in tag.column.split("."):
        raise _CannotTagError("the columns that this star brings are not known")
    if node.contract_enforced and all(column.name.lower() != tag.column.lower() for column in node.columns):
        raise _CannotTagError("a new entry would change its contract")
    entry = _named(_own(document, f"{node.kind.value}s", list), _base_name(node), str)
    column = _named(_own(_holder(entry, tag, style.facts), "columns", list), tag.column, _folded)
    config = column.get("config") if isinstance(column.get("config"), dict) else None
    said = merge(column.get("meta"), config and config.get("meta"))
    declared = read_meta(said, COLUMN_KEYS).values
    if declared.get("pii") or declared.get("declassify"):
        return False
    if "pii" in said:
        raise _CannotTagError("its `pii` says that it is not personal; correct that, or give a `declassify` reason")
    has_own = bool(config and "meta" in config)
    is_top_level = not has_own and ("meta" in column or not style.under_config)
    _own(column if is_top_level else _own(column, "config", dict), "meta", dict)["pii"] = copy(tag.value)
    return True


def _holder(entry: dict[str, Any], tag: Tag, facts: Facts) -> dict[str, Any]:
    """The model's entry, or that of its version. A version's column replaces the shared one, tests and all."""
    if tag.node.version is None:
        return entry
    versions = _own(entry, "versions", list)
    index = _position(versions, "v", tag.node.version, str)
    if index is None:
        raise _CannotTagError("its version is not in the file; run `dbt compile`")
    if _has_column(versions[index], tag.column) or not _has_column(entry, tag.column):
        version: dict[str, Any] = _own(versions, index, dict)
        return version
    for other in facts.project.nodes.values():
        if other.version and other.package == tag.node.package and _base_name(other) == _base_name(tag.node):
            place = _position(versions, "v", other.version, str)
            overrides = place is not None and _has_column(versions[place], tag.column)
            if not overrides and any(column.name.lower() == tag.column.lower() for column in other.columns):
                theirs = {each.column.lower(): each.value for each, _ in _tags(facts.model(other.id))}
                if theirs.get(tag.column.lower()) != tag.value:
                    raise _CannotTagError(f"{other.name} shares its entry and holds other data; describe it by version")
    return entry


def _base_name(node: Node) -> str:
    return node.name.removesuffix(f".v{node.version}") if node.version else node.name


def _folded(name: object) -> str:
    return values.unquote(str(name)).lower()


def _has_column(entry: dict[str, Any], name: str) -> bool:
    return _position(entry.get("columns") or [], "name", name, _folded) is not None


def _position(items: list[Any], key: str, name: str, fold: Callable[[object], str]) -> int | None:
    named = (index for index, item in enumerate(items) if isinstance(item, dict) and key in item)
    return next((index for index in named if fold(items[index][key]) == fold(name)), None)


def _named(items: list[Any], name: str, fold: Callable[[object], str]) -> dict[str, Any]:
    index = _position(items, "name", name, fold)
    if index is None:
        if any(isinstance(item, dict) and "{{" in str(item.get("name")) for item in items):
            raise _CannotTagError("its file has a name in Jinja, which may be this one")
        items.append({"name": name})
    found: dict[str, Any] = _own(items, -1 if index is None else index, dict)
    return found


def _own(parent: Any, key: str | int, kind: type) -> Any:
    """A child that may be changed. It is a copy, since an alias may share the original."""
    child = parent[key] if isinstance(key, int) else parent.get(key)
    if child is not None and not isinstance(child, kind):
        raise _CannotTagError(f"its `{key}` is not written as dbt expects")
    parent[key] = kind() if child is None else copy(child)
    return parent[key]
