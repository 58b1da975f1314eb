"""Which key finds the person whom a column is about, where one row can be about two people of a subject.

Beside `referrer_id`, the email of the one referred is found by no key. A value stays with the key of the row that it
came from, and with every key that a join makes equal to that one.
"""

from collections.abc import Iterable, Mapping, Sequence

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import holding
from dbt_weir.project.model import Node
from dbt_weir.sql.pairing import Pairing, Spot, spots
from dbt_weir.sql.shapes import Rest
from dbt_weir.sql.stages import by_name
from dbt_weir.sql.values import Value

# The columns that hold one person's id, in lower case. None do if it is empty.
Person = frozenset[str]
# By lower-case column, the people whose data or ids it holds.
People = Mapping[str, frozenset[Person]]


def people_in(facts: Facts, node_id: str, subject: str) -> People:
    return facts.per_node(_find)(node_id).get(subject, {})


def strays(facts: Facts, node_id: str, subject: str) -> list[str]:
    """The columns that may hold the data of somebody whose id is in none of the row's keys."""
    return [name for name, people in people_in(facts, node_id, subject).items() if not all(people)]


def _find(facts: Facts, node: Node) -> dict[str, People]:
    held, reading = holding(facts, node.id), facts.readings.of(node.id)
    carried: dict[str, People] = {}
    if node.has_query and any(map(held.keys, held.subjects)):
        trace = Pairing(node.id)
        shape = facts.reread(node, tracer=trace).shape
        for subject in held.subjects:
            known = {key: people_in(facts, key, subject) for key in reading.inputs(node) if key != node.id}
            # The second round is for a recursive CTE, which reads a stage that comes after it.
            for name, stage in [*trace.stages.items()] * 2:
                known[name] = _through(name, stage.columns, stage.rests, trace, known)
            carried[subject] = _through(node.id, by_name(shape.names, shape.values), shape.rests, trace, known)
    return {subject: _settled(facts, node, subject, carried.get(subject, {})) for subject in held.subjects}


def _settled(facts: Facts, node: Node, subject: str, carried: People) -> People:
    """Data that starts here may be about anybody with a key here. So may any, if a key starts here."""
    held = holding(facts, node.id)
    keys = frozenset(key.lower() for key in held.keys(subject))
    anybody = frozenset(Person([key]) for key in keys) or frozenset([Person()])
    declared = keys.difference(carried)
    found = {}
    for name, content in held.columns.items():
        people = frozenset(person & keys or declared for person in carried.get(name, ()))
        if name in keys:
            found[name] = frozenset(person | {name} for person in people or [Person()])
        elif subject in content.subjects:
            found[name] = people or anybody
    return found


def _through(
    stage: str, columns: Mapping[str, Value], rests: Sequence[Rest], trace: Pairing, known: Mapping[str, People]
) -> People:
    inputs = {name: spots(value) for name, value in columns.items()}
    for rest in (rest for rest in rests if rest.node and not rest.listed):
        passing = set(known.get(rest.node or "", ())).difference(inputs, rest.excluded)
        inputs |= {name: {(rest.node or "", name)} for name in passing}

    def moved(name: str, ids: Iterable[Spot]) -> Person:
        same = _with_equals(set(ids), trace.equal.get(stage, ()))
        # A window reads other rows, which are the same person's only if their id partitions it.
        if any(same.isdisjoint(partition) for partition in trace.partitions.get((stage, name), ())):
            return Person()
        return Person(output for output, reads in inputs.items() if not same.isdisjoint(reads))

    found = {
        name: frozenset(
            moved(name, ((origin, key) for key in person))
            for origin, column in reads
            for person in known.get(origin, {}).get(column, ())
        )
        for name, reads in inputs.items()
    }
    return {name: people for name, people in found.items() if people}


def _with_equals(same: set[Spot], pairs: Sequence[set[Spot]]) -> set[Spot]:
    while more := [pair for pair in pairs if pair & same and not pair <= same]:
        same = same.union(*more)
    return same
