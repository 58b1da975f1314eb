"""Whose row it is, in a table that has the ids of several people: which keys own the row, and which only refer.

Erasing an owner deletes the row. Erasing somebody whom it only refers to must leave the row to its owner.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from enum import Enum

from msgspec import Struct

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import holding
from dbt_weir.project.model import Node
from dbt_weir.sql.values import Flow

Keys = frozenset[str]


class Role(Enum):
    OWNER = "owner"
    REFERENCE = "reference"
    # The project does not say.
    UNDECIDED = "undecided"


def keys_of(facts: Facts, node_id: str) -> Keys:
    """The key columns of every subject, in lower case."""
    return frozenset(name for name, content in holding(facts, node_id).columns.items() if content.key_of)


class Inherited(Struct, frozen=True):
    """What lineage says of one key."""

    # The keys that hold the same person's id in every row, itself included.
    same: Keys
    # The roles of the parents' keys that it is made from, and whether a join makes it equal to a reference.
    roles: frozenset[Role] = frozenset()
    joined_to_reference: bool = False


def decide_roles(facts: Facts, node: Node, keys: Mapping[str, Inherited], *, has_strangers: bool) -> dict[str, Role]:
    """`has_strangers` says that the rows also hold the data of somebody who has no key in them."""
    owners, role = _owners(facts, node, keys, has_strangers=has_strangers)
    return {key: role if key in owners else Role.REFERENCE for key in keys}


def _owners(facts: Facts, node: Node, keys: Mapping[str, Inherited], *, has_strangers: bool) -> tuple[Keys, Role]:
    def with_same(some: Collection[str]) -> Keys:
        return frozenset[str]().union(*(keys[key].same for key in some))

    def is_one_person(some: Keys) -> bool:
        return any(some <= keys[key].same for key in some)

    said = {column.name.lower(): column.owns_row for each in _tables(facts, node) for column in each.columns}
    if declared := [key for key in keys if said.get(key)]:
        return with_same(declared), Role.OWNER
    left = frozenset(key for key in keys if said.get(key) is not False).difference(_self_references(facts, node))
    # A reference that happens to be unique, such as a spouse's id, does not take the row from its owner.
    is_owned = any(Role.OWNER in keys[key].roles for key in left)
    unique = {key for key in left if not is_owned or keys[key].roles != {Role.REFERENCE} or _groups(facts, node, key)}
    identifying = [found for columns in _identifying(facts, node) if (found := columns & unique)]
    if identifying and is_one_person(identifying[0]):
        return with_same(identifying[0]), Role.OWNER
    left = frozenset(key for key in left if keys[key].roles != {Role.REFERENCE})
    # Such as the referrer's own row, joined in by `referred_by`.
    joined = {key for key in left if keys[key].joined_to_reference}
    left = left - joined if left - joined or has_strangers else left
    if not left or (is_one_person(left) and not any(Role.UNDECIDED in keys[key].roles for key in left)):
        return with_same(left), Role.OWNER
    # A key of several columns, such as a referral's giver and taker, makes the row each one's.
    shared = [found for columns in _composite(facts, node) if (found := left & columns)]
    below = frozenset() if node.has_query else left & _unique_below(facts, node)
    if shared or is_one_person(below):
        return with_same(shared[0] if shared else below), Role.OWNER
    return with_same(left), Role.UNDECIDED


def _groups(facts: Facts, node: Node, name: str) -> bool:
    """Whether the model groups, joins or filters its rows by what this column is made from."""
    reading = facts.readings.of(node.id)
    edges = reading.shape.values[reading.index[name]].edges if name in reading.index else ()
    return not {(e.node, e.column) for e in edges}.isdisjoint((e.node, e.column) for e in reading.shape.rows)


def _tables(facts: Facts, node: Node) -> list[Node]:
    """A source that reads a seed is the same table."""
    return [each for each in (facts.twin(node), node) if each]


def _primary(node: Node) -> Iterator[Keys]:
    merged_on = node.snapshot or node.incremental
    for columns in (node.grain, node.row_keys.primary, merged_on.unique_key if merged_on else ()):
        yield frozenset(map(str.lower, columns))


def _identifying(facts: Facts, node: Node) -> list[Keys]:
    """The strongest statement first. All the unique tests count as one, since none says more than another."""
    tables = _tables(facts, node)
    tested = frozenset(name for each in tables for columns in each.row_keys.unique for name in columns)
    primary = [columns for each in tables for columns in _primary(each)]
    return [*primary, frozenset(c[0] for each in tables for c in each.row_keys.unique if len(c) == 1), tested]


def _composite(facts: Facts, node: Node) -> Iterator[Keys]:
    for each in _tables(facts, node):
        yield from _primary(each)
    # Where two keys are each unique by themselves, their combination says nothing more.
    unique = [frozenset(columns) for each in _tables(facts, node) for columns in each.row_keys.unique]
    yield from (columns for columns in unique if len(columns) > 1 and not any(other < columns for other in unique))


def staging_models(facts: Facts, node: Node) -> list[Node]:
    """The models that read only this source or seed. Projects often test those, and not the source."""
    return [] if node.has_query else [other for other in facts.project.nodes.values() if other.parents == (node.id,)]


def _copies(facts: Facts, node: Node) -> dict[tuple[str, str], str]:
    """By node and column, this table's own key that the column is made from: in itself and in its staging models."""
    keys = keys_of(facts, node.id)
    found = {(each.id, key): key for each in _tables(facts, node) for key in keys}
    for model in staging_models(facts, node) if len(keys) > 1 else ():
        reading = facts.readings.of(model.id)
        for name in keys_of(facts, model.id).intersection(reading.index):
            edges = reading.shape.values[reading.index[name]].edges
            inputs = {edge.column.lower() for edge in edges if edge.node == node.id and edge.flow <= Flow.DERIVED}
            if len(inputs) == 1:
                found[model.id, name] = inputs.pop()
    return found


def _self_references(facts: Facts, node: Node) -> Iterator[str]:
    """The keys that a `relationships` test points at another column of the same table."""
    copies = _copies(facts, node)
    for tested in {node_id for node_id, _ in copies}:
        for column, target, field in facts.project.nodes[tested].row_keys.relationships:
            key, other = copies.get((tested, column)), copies.get((target, field))
            if key and (other not in (None, key) or (target == tested and field != column)):
                yield key


def _unique_below(facts: Facts, node: Node) -> Keys:
    """The keys that are unique in a staging model. One that groups by the key, or drops its doubles, proves nothing."""
    models = ((facts.project.nodes[node_id], name, key) for (node_id, name), key in _copies(facts, node).items())
    return frozenset(
        key for model, name, key in models if {name} in _identifying(facts, model) and not _groups(facts, model, name)
    )


def described_people(facts: Facts, node: Node, column: str, roles: Mapping[str, Role]) -> Keys:
    """The keys of the people whom a personal column that starts in this table is about."""
    said = (c.pii_of for each in _tables(facts, node) for c in each.columns if c.name.lower() == column)
    if declared := frozenset(key.lower() for keys in said for key in keys):
        return declared.intersection(roles)
    # `courier_phone` beside `courier_id`. The longest match, so that `customer_id` leaves `customer_rep_name` alone.
    stems = {re.sub(r"_?(?:id|key|number|no)$", "", key) + "_": key for key in roles}
    if stem := max(filter(column.startswith, stems), key=len, default=None):
        return frozenset([stems[stem]])
    return frozenset(key for key, role in roles.items() if role is not Role.REFERENCE)
