"""Which key finds the person whom a column is about, where one row can be about two people of a subject.

Beside `referrer_id`, the email of the one referred is found by no key. A value stays with the key of the row that it
came from, and with every key that a join makes equal to that one.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import holding
from dbt_weir.features.erase.row_owners import Inherited, Role, decide_roles, described_people, keys_of
from dbt_weir.project.model import Node
from dbt_weir.sql.pairing import Pairing, Spot, spots
from dbt_weir.sql.shapes import Rest
from dbt_weir.sql.stages import by_name
from dbt_weir.sql.values import Value

# The columns that hold one person's id, in lower case. None do if it is empty.
Person = frozenset[str]
# By lower-case column, the people whose data or ids it holds.
People = Mapping[str, frozenset[Person]]
# By lower-case column: the roles of the keys that it is made from, and whether it is equal to a reference.
Ancestry = Mapping[str, tuple[frozenset[Role], bool]]


class _Belonging(Struct, frozen=True):
    # By subject.
    people: Mapping[str, People]
    # By lower-case key, of any subject.
    roles: Mapping[str, Role]


def people_in(facts: Facts, node_id: str, subject: str) -> People:
    """A column that is about somebody of another subject has no people."""
    return facts.per_node(_find)(node_id).people.get(subject, {})


def roles_in(facts: Facts, node_id: str) -> Mapping[str, Role]:
    return facts.per_node(_find)(node_id).roles


def strays(facts: Facts, node_id: str, subject: str) -> list[str]:
    """The columns that may hold the data of somebody whose id is in none of the row's keys."""
    return [name for name, people in people_in(facts, node_id, subject).items() if not all(people)]


def _find(facts: Facts, node: Node) -> _Belonging:
    held, keys = holding(facts, node.id), keys_of(facts, node.id)
    carried: dict[str, People] = {subject: {} for subject in held.subjects}
    ancestry: Ancestry = {}
    if node.has_query and keys:
        trace = Pairing(node.id)
        shape = facts.reread(node, tracer=trace).shape
        parents = [key for key in facts.readings.of(node.id).inputs(node) if key != node.id]
        # The second round is for a recursive CTE, which reads a stage that comes after it.
        stages = [(name, stage.columns, stage.rests) for name, stage in trace.stages.items()] * 2
        stages.append((node.id, by_name(shape.names, shape.values), shape.rests))
        for subject in held.subjects:
            known = {key: people_in(facts, key, subject) for key in parents}
            for name, columns, rests in stages:
                known[name] = _through(name, _inputs(columns, rests, known), trace, known)
            carried[subject] = known[node.id]
        seen = {key: _handed_on(facts, key) for key in parents}
        for name, columns, rests in stages:
            seen[name] = _ancestry(_inputs(columns, rests, seen), trace.equal.get(name, ()), seen)
        ancestry = seen[node.id]
    elif builder := facts.readings.of(node.id).built_by:
        carried = {subject: people_in(facts, builder, subject) for subject in held.subjects}
        ancestry = _handed_on(facts, builder)
    people = {subject: _settled(facts, node, subject, carried[subject]) for subject in held.subjects}
    inherited = {
        key: Inherited(frozenset.intersection(*found[key]), *ancestry.get(key, ()))
        for subject, found in people.items()
        for key in map(str.lower, held.keys(subject))
    }
    has_strangers = not all(person for found in people.values() for each in found.values() for person in each)
    roles = decide_roles(facts, node, inherited, has_strangers=has_strangers)
    for subject, found in people.items():
        for name, content in held.columns.items():
            if subject in content.subjects and name not in found:
                about = described_people(facts, node, name, roles)
                own = (Person([key]) for key in about if held.columns[key].key_of == subject)
                found[name] = frozenset(own if about else [Person()])
    return _Belonging(people, roles)


def _handed_on(facts: Facts, node_id: str) -> Ancestry:
    return {name: (frozenset([role]), role is Role.REFERENCE) for name, role in roles_in(facts, node_id).items()}


def _settled(facts: Facts, node: Node, subject: str, carried: People) -> dict[str, frozenset[Person]]:
    """Its keys, and the data that it inherits. That may be about anybody whose key starts here."""
    held = holding(facts, node.id)
    keys = frozenset(key.lower() for key in held.keys(subject))
    declared = keys.difference(carried)
    found = {}
    for name, content in held.columns.items():
        people = frozenset(person & keys or declared for person in carried.get(name, ()))
        if name in keys:
            found[name] = frozenset(person | {name} for person in people or [Person()])
        elif subject in content.subjects and name in carried:
            found[name] = people
    return found


def _inputs(
    columns: Mapping[str, Value], rests: Sequence[Rest], known: Mapping[str, Collection[str]]
) -> dict[str, set[Spot]]:
    inputs = {name: spots(value) for name, value in columns.items()}
    for rest in (rest for rest in rests if rest.node and not rest.listed):
        passing = set(known.get(rest.node or "", ())).difference(inputs, rest.excluded)
        inputs |= {name: {(rest.node or "", name)} for name in passing}
    return inputs


def _through(stage: str, inputs: Mapping[str, set[Spot]], trace: Pairing, known: Mapping[str, People]) -> People:
    def moved(name: str, ids: Iterable[Spot]) -> Person:
        same = _with_equals(set(ids), trace.equal.get(stage, ()))
        # A window reads other rows, which are the same person's only if their id partitions it.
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


def _ancestry(inputs: Mapping[str, set[Spot]], equal: Sequence[set[Spot]], known: Mapping[str, Ancestry]) -> Ancestry:
    def of(reads: set[Spot]) -> list[tuple[frozenset[Role], bool]]:
        return [known[origin][column] for origin, column in reads if column in known.get(origin, {})]

    return {
        name: (
            frozenset[Role]().union(*(roles for roles, _ in of(reads))),
            any(is_reference for _, is_reference in of(_with_equals(reads, equal))),
        )
        for name, reads in inputs.items()
        if of(reads)
    }


def _with_equals(same: set[Spot], pairs: Sequence[set[Spot]]) -> set[Spot]:
    while more := [pair for pair in pairs if pair & same and not pair <= same]:
        same = same.union(*more)
    return same
