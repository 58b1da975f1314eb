"""Traces which key finds the person whom each column is about, since one row can be about two people.

A value belongs to the key of the row that it came from, and to every key that a join makes equal to that key. So in a
model that selects `referrer_id` and the email of the person who was referred, no key finds that email.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import subject_data
from dbt_weir.features.erase.row_owners import Inherited, Role, decide_roles, described_people, keys_of
from dbt_weir.project.model import Node
from dbt_weir.sql.pairing import PairingTracer, StageColumn, columns_behind
from dbt_weir.sql.shapes import Rest
from dbt_weir.sql.values import Value, by_name

# The lower-case columns that hold one person's id. It is empty for a person whose id is not in the row.
Person = frozenset[str]
# By lower-case column, the people whose data or ids it holds.
People = Mapping[str, frozenset[Person]]
# By lower-case column: the roles of the keys that it is made from, and whether it is equal to a reference.
Ancestry = Mapping[str, tuple[frozenset[Role], bool]]


class _Ownership(Struct, frozen=True):
    # By subject.
    people: Mapping[str, People]
    # By lower-case key, of any subject.
    roles: Mapping[str, Role]


def people_in(facts: Facts, node_id: str, subject: str) -> People:
    """Return the people of this subject whom each column is about."""
    return facts.per_node(_find)(node_id).people.get(subject, {})


def roles_in(facts: Facts, node_id: str) -> Mapping[str, Role]:
    return facts.per_node(_find)(node_id).roles


def unkeyed_columns(facts: Facts, node_id: str, subject: str) -> list[str]:
    """Return the columns that may hold the data of a person whose id is in none of the row's keys."""
    return [name for name, people in people_in(facts, node_id, subject).items() if not all(people)]


def _find(facts: Facts, node: Node) -> _Ownership:
    contents, keys = subject_data(facts, node.id), keys_of(facts, node.id)
    carried: dict[str, People] = {subject: {} for subject in contents.subjects}
    ancestry: Ancestry = {}
    if node.has_query and keys:
        trace = PairingTracer(node.id)
        shape = facts.reanalyse(node, tracer=trace).shape
        parents = [key for key in facts.columns.of(node.id).inputs(node) if key != node.id]
        # Each stage is visited twice, because a recursive CTE reads a stage that comes after it.
        stages = [(name, stage.columns, stage.rests) for name, stage in trace.stages.items()] * 2
        stages.append((node.id, by_name(shape.names, shape.values), shape.rests))
        for subject in contents.subjects:
            known = {key: people_in(facts, key, subject) for key in parents}
            for name, columns, rests in stages:
                known[name] = _people_of_stage(name, _inputs(columns, rests, known), trace, known)
            carried[subject] = known[node.id]
        ancestries = {key: _ancestry_from(facts, key) for key in parents}
        for name, columns, rests in stages:
            ancestries[name] = _ancestry_of_stage(
                _inputs(columns, rests, ancestries), trace.equal.get(name, ()), ancestries
            )
        ancestry = ancestries[node.id]
    elif builder := facts.columns.of(node.id).built_by:
        carried = {subject: people_in(facts, builder, subject) for subject in contents.subjects}
        ancestry = _ancestry_from(facts, builder)
    people = {subject: _with_own_keys(facts, node, subject, carried[subject]) for subject in contents.subjects}
    inherited = {
        key: Inherited(frozenset.intersection(*found[key]), *ancestry.get(key, ()))
        for subject, found in people.items()
        for key in map(str.lower, contents.keys(subject))
    }
    has_unkeyed_data = not all(person for found in people.values() for each in found.values() for person in each)
    roles = decide_roles(facts, node, inherited, has_unkeyed_data)
    for subject, found in people.items():
        for name, content in contents.columns.items():
            if subject in content.subjects and name not in found:
                about = described_people(facts, node, name, roles)
                own = (Person([key]) for key in about if contents.columns[key].key_of == subject)
                found[name] = frozenset(own if about else [Person()])
    return _Ownership(people, roles)


def _ancestry_from(facts: Facts, node_id: str) -> Ancestry:
    return {name: (frozenset([role]), role is Role.REFERENCE) for name, role in roles_in(facts, node_id).items()}


def _with_own_keys(facts: Facts, node: Node, subject: str, carried: People) -> dict[str, frozenset[Person]]:
    """Return the people of the node's keys and inherited columns. Data with no key goes to a key declared here."""
    contents = subject_data(facts, node.id)
    keys = frozenset(key.lower() for key in contents.keys(subject))
    declared = keys.difference(carried)
    found = {}
    for name, content in contents.columns.items():
        people = frozenset(person & keys or declared for person in carried.get(name, ()))
        if name in keys:
            found[name] = frozenset(person | {name} for person in people or [Person()])
        elif subject in content.subjects and name in carried:
            found[name] = people
    return found


def _inputs(
    columns: Mapping[str, Value], rests: Sequence[Rest], known: Mapping[str, Collection[str]]
) -> dict[str, set[StageColumn]]:
    """Return the columns that each output of a stage reads, also through a `*` that cannot be listed."""
    inputs = {name: columns_behind(value) for name, value in columns.items()}
    for rest in (rest for rest in rests if rest.node and not rest.listed):
        passing = set(known.get(rest.node or "", ())).difference(inputs, rest.excluded)
        inputs |= {name: {(rest.node or "", name)} for name in passing}
    return inputs


def _people_of_stage(
    stage: str, inputs: Mapping[str, set[StageColumn]], trace: PairingTracer, known: Mapping[str, People]
) -> People:
    """Carry people from a stage's inputs to its outputs, under the names that their keys have there."""

    def moved(name: str, ids: Iterable[StageColumn]) -> Person:
        same = _with_equals(set(ids), trace.equal.get(stage, ()))
        # A window function reads other rows, which are the same person's only if it is partitioned by their id.
        if any(same.isdisjoint(partition) for partition in trace.partitions.get((stage, name), ())):
            return Person()
        return Person(output for output, reads in inputs.items() if not same.isdisjoint(reads))

    return {
        name: frozenset(
            moved(name, ((origin, key) for key in person))
            for origin, column in reads
            for person in known.get(origin, {}).get(column, ())
        )
        for name, reads in inputs.items()
        if any(column in known.get(origin, {}) for origin, column in reads)
    }


def _ancestry_of_stage(
    inputs: Mapping[str, set[StageColumn]], equal: Sequence[set[StageColumn]], known: Mapping[str, Ancestry]
) -> Ancestry:
    def of(reads: set[StageColumn]) -> list[tuple[frozenset[Role], bool]]:
        return [known[origin][column] for origin, column in reads if column in known.get(origin, {})]

    return {
        name: (
            frozenset[Role]().union(*(roles for roles, _ in of(reads))),
            any(is_reference for _, is_reference in of(_with_equals(reads, equal))),
        )
        for name, reads in inputs.items()
        if of(reads)
    }


def _with_equals(same: set[StageColumn], pairs: Sequence[set[StageColumn]]) -> set[StageColumn]:
    while more := [pair for pair in pairs if pair & same and not pair <= same]:
        same = same.union(*more)
    return same
