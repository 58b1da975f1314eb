"""Every place that may hold a subject's data, and what is to be done there. It reads no row."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import Holding, holding
from dbt_weir.features.erase.catalog import Catalog, Listed, name_of
from dbt_weir.features.erase.treatment import IN_PLACE, Place, planned, strange_columns
from dbt_weir.project.model import Erasure, Kind, Node
from dbt_weir.reports.terminal import some
from dbt_weir.state.erasures.receipts import Action, Copy
from dbt_weir.state.releases.rejected import REJECTED
from dbt_weir.state.store import SUFFIX, table_prefix

# dbt's names for what it builds beside a table. A batch's has the batch's id after it.
_DBT_SPARE = re.compile(r"(.+?)__dbt_(?:tmp|backup|int)\w*")
# A kept release or a stage, of whichever model.
_OUR_COPY = re.compile(r"(?:kept|stage)_\w+_[0-9a-f]{8}_\w+")
# What dbt's own tests call the value that failed, in a table of stored failures.
_TESTED = {"unique_field", "value_field", "from_field"}
_AGAIN = "then run this again"
_FILE_HOLDS = ("its file still has their rows", f"erase what it reads, or remove stale files, {_AGAIN}")
_VIEW_SHOWS = ("it still shows their rows", f"erase what it reads, or build it, {_AGAIN}")
_READ_ONLY = ("it is a file or a view, which weir cannot change", f"have its owner remove the rows, {_AGAIN}")


class StoredTest(Struct, frozen=True):
    id: str
    name: str
    # Where `store_failures` puts its rows.
    relation: str
    parents: tuple[str, ...]


class Extras(Struct, frozen=True):
    """What only dbt's own manifest tells."""

    tests: Sequence[StoredTest] = ()
    # By unique id, each seed's file and its delimiter.
    seeds: Mapping[str, tuple[Path, str]] = {}
    # The relations of disabled nodes, whose schemas may hold what they left.
    disabled: Sequence[str] = ()


def concerned(facts: Facts, subject: str) -> dict[str, Holding]:
    """The nodes that hold this subject's ids or data, or personal data of which nothing says whose it is."""
    found = {}
    for node in facts.project.nodes.values():
        held = holding(facts, node.id)
        # A key that is declared under a name which the table lacks must not take the table out of sight.
        declares = any(column.subject == subject for column in node.columns)
        if declares or subject in held.subjects or held.personal(subject) or held.gap:
            found[node.id] = held
    return found


def schemas_of(facts: Facts, subject: str, extras: Extras) -> set[tuple[str, str]]:
    nodes = facts.project.nodes
    sources = (name_of(relation) for key in concerned(facts, subject) for relation in nodes[key].relations[:1])
    return _written_schemas(facts, extras) | {name[:2] for name in sources if name}


def _written_schemas(facts: Facts, extras: Extras) -> set[tuple[str, str]]:
    nodes = [node for node in facts.project.nodes.values() if node.kind is not Kind.SOURCE and node.relations]
    tests = (test.relation for test in extras.tests)
    names = map(name_of, [*(node.relations[0] for node in nodes), *tests, *extras.disabled])
    return {(name[0], name[1] + ending) for name in names if name for ending in ("", SUFFIX)}


def find_places(facts: Facts, subject: str, catalog: Catalog, extras: Extras) -> list[Place]:
    """Parents before children, and each node's copies after it."""
    held, places = concerned(facts, subject), []
    for node_id in held:
        node = facts.project.nodes[node_id]
        # A source that reads a seed is the same table.
        if node.materialized != "ephemeral" and not facts.is_second_name(node):
            own = _own_place(facts, node, subject, catalog)
            places += [own] if own else []
            places += _copies(facts, node, subject, catalog)
        if node.kind is Kind.SEED and (keys := held[node_id].keys(subject)):
            places += [_seed_file(node, keys)] if held[node_id].strategy is not Erasure.SHRED else []
    places += _stored_failures(held, catalog, extras)
    places += _rejected_rows(catalog)
    return [*places, *_unowned(facts, subject, places, catalog, extras)]


def _own_place(facts: Facts, node: Node, subject: str, catalog: Catalog) -> Place | None:
    name = name_of(node.relations[0])
    listed = catalog.relations.get(name) if name else None
    place = planned(facts, node, subject, listed)
    if name and name[0] in catalog.errors and node.has_query:
        cause = f"its database cannot be listed: {catalog.errors[name[0]]}"
        return replace(place, action=Action.CHECK, keys=(), doubt=(cause, f"make `dbt debug` succeed, {_AGAIN}"))
    if listed is None and node.materialized == "external":
        cause = "it has no view here, so a file that it wrote cannot be read"
        return replace(place, action=Action.CHECK, keys=(), doubt=(cause, f"build it, {_AGAIN}"))
    if listed is None and node.kind is not Kind.SOURCE:
        return None
    if node.materialized == "external" and place.action is not Action.SHRED:
        return replace(place, kind=Copy.FILE, action=Action.REBUILD, if_found=_FILE_HOLDS)
    if node.materialized == "materialized_view" and place.action is not Action.SHRED:
        return replace(place, action=Action.REBUILD, opaque=True, if_found=_VIEW_SHOWS)
    if node.has_query and not place.is_table:
        # A view stores nothing. It is read where a key allows it, since it shows what its parents still hold.
        view = replace(place, kind=Copy.VIEW, action=Action.CHECK, opaque=False, doubt=None, if_found=_VIEW_SHOWS)
        return view if place.keys and place.action is not Action.SHRED else None
    if not place.is_table and place.action in IN_PLACE:
        return replace(place, action=Action.CHECK, if_found=_READ_ONLY)
    return place


def _copies(facts: Facts, node: Node, subject: str, catalog: Catalog) -> Iterator[Place]:
    name = name_of(node.relations[0])
    if name is None or node.kind is Kind.SOURCE:
        return
    kept, stage = table_prefix("kept", node.id), table_prefix("stage", node.id)
    for (database, schema, table), listed in catalog.relations.items():
        if listed.is_view or database != name[0] or schema not in (name[1], name[1] + SUFFIX):
            continue
        spare = _DBT_SPARE.fullmatch(table)
        if not (table.startswith((kept, stage)) or (spare and (schema, spare[1]) == name[1:])):
            continue
        place = planned(facts, node, subject, listed)
        kind = Copy.KEPT_RELEASE if table.startswith(kept) else Copy.LEFTOVER
        place = replace(place, name=f"{node.name} ({table})", relation=listed.sql, kind=kind, doubt=None)
        if place.opaque or not all(key.lower() in listed.fields for key in place.keys):
            keys = tuple(key for key in place.keys if key.lower() in listed.fields)
            place = replace(place, action=Action.DROP, keys=keys, opaque=True, if_found=None)
        if place.action is not Action.SHRED:
            yield place


def _seed_file(node: Node, keys: tuple[str, ...]) -> Place:
    found = "the seed's file has their rows", f"remove them from it and from its version history, {_AGAIN}"
    return Place(
        node=node.id,
        name=node.path,
        relation=node.path,
        kind=Copy.SEED_FILE,
        action=Action.CHECK,
        keys=keys,
        if_found=found,
    )


def _stored_failures(held: Mapping[str, Holding], catalog: Catalog, extras: Extras) -> Iterator[Place]:
    """A test may rename or compute its columns, so its rows are stored afresh and not searched."""
    for test in extras.tests:
        listed = catalog.relations.get(name) if (name := name_of(test.relation)) else None
        if listed and not listed.is_view and not held.keys().isdisjoint(test.parents):
            yield Place(
                node=test.id,
                name=test.name,
                relation=listed.sql,
                kind=Copy.STORED_FAILURES,
                action=Action.REBUILD,
                listed=listed,
                opaque=True,
            )


def _rejected_rows(catalog: Catalog) -> Iterator[Place]:
    for name, listed in catalog.relations.items():
        if name[2] == REJECTED.name and name[1].endswith(SUFFIX):
            title = f"{name[1]}.{REJECTED.name}"
            yield Place(
                node=None, name=title, relation=listed.sql, kind=Copy.REJECTED_ROWS, action=Action.DELETE, listed=listed
            )


def _unowned(facts: Facts, subject: str, places: Sequence[Place], catalog: Catalog, extras: Extras) -> Iterator[Place]:
    """Such as a renamed model's old table, or the columns that a model's SQL has lost since it was built.

    Only a column's name says what it holds, so weir changes none but its own copies, which it drops.
    """
    key_names = {key.lower() for place in places for key in place.keys}
    personal = {name.lower() for held in concerned(facts, subject).values() for name in held.personal(subject)}
    for listed, columns in _unexplained(facts, places, catalog, extras):
        is_record = listed.name[1].endswith(SUFFIX) and not _OUR_COPY.fullmatch(listed.name[2])
        suspects = [] if is_record else sorted(columns & (personal | _TESTED))
        # Alone, `id` could be anything's.
        keys = tuple(listed.fields[key].name for key in sorted(columns & key_names) if suspects or key != "id")
        fix = f"drop it, build its model again, or declare it as a source, {_AGAIN}"
        doubt = f"no model explains its column {some(suspects)}, and it has no key to find them by", fix
        if keys or suspects:
            yield Place(
                node=None,
                name=".".join(listed.name[1:]),
                relation=listed.sql,
                kind=Copy.UNOWNED,
                action=Action.DROP if _OUR_COPY.fullmatch(listed.name[2]) else Action.CHECK,
                listed=listed,
                keys=keys,
                doubt=None if keys else doubt,
                if_found=("it has their ids, and no model owns it", f"drop it or delete those rows, {_AGAIN}"),
            )


def _unexplained(
    facts: Facts, places: Sequence[Place], catalog: Catalog, extras: Extras
) -> Iterator[tuple[Listed, set[str]]]:
    """The other tables of the schemas that dbt writes, each with the columns of which lineage knows nothing."""
    nodes = [node for node in facts.project.nodes.values() if node.relations and node.materialized != "ephemeral"]
    owners = {name_of(node.relations[0]): node for node in nodes}
    copied = {table_prefix(kind, node.id): node for node in nodes for kind in ("kept", "stage")}
    known = set(map(name_of, [*(place.relation for place in places), *(test.relation for test in extras.tests)]))
    schemas = _written_schemas(facts, extras)
    for name, listed in catalog.relations.items():
        if name in known or name[:2] not in schemas or listed.is_view:
            continue
        spare = _DBT_SPARE.fullmatch(name[2])
        owner = owners.get((name[0], name[1], spare[1]) if spare else name)
        owner = owner or next((node for prefix, node in copied.items() if name[2].startswith(prefix)), None)
        yield listed, set(strange_columns(facts, owner, listed) if owner else listed.fields)
