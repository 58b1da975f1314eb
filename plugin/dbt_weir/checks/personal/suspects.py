"""The columns that look personal and have no tag, each at the first table that has it, with the models it reaches."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.analysis.lineage import behind_stars
from dbt_weir.checks.personal.cache import GuessCache, Guesses
from dbt_weir.checks.personal.fields import answered_places, unanswered_fields, upstream_fields, with_its_structs
from dbt_weir.checks.personal.guess import Guess, class_of, is_ruled_out
from dbt_weir.checks.personal.judge import BY_LIKENESS, judge
from dbt_weir.checks.personal.tables import Table
from dbt_weir.checks.personal.terms import TRAITS
from dbt_weir.checks.personal.vocabulary import Owner
from dbt_weir.checks.personal_names import is_answered, is_named_in_policy, looks_personal
from dbt_weir.checks.waivers import covering
from dbt_weir.project.hints import Hints
from dbt_weir.project.model import Kind, Node
from dbt_weir.project.policy import Severity
from dbt_weir.project.values import PERSONAL, without_quotes
from dbt_weir.sql import types
from dbt_weir.sql.values import Flow, Value

SUSPECTED = "pii/suspected"
_MEASURED = frozenset({"location", "income", "health", "birth_date"})
_FRACTION = re.compile(r"decimal\(\d+,[1-9]\d*\)")
_ALWAYS_TEXT = frozenset({"name", "username", "email", "photo"})
# A node's id, and the name of one of its columns in lower case.
_Place = tuple[str, str]


class Suspect(NamedTuple):
    column: str
    guess: Guess
    # Whether its name is in the short list, to which `pii: fail` in weir.yml applies.
    is_listed: bool


def suspects(model: Model) -> Iterator[Suspect]:
    shape, linked = model.columns.shape, model.facts.linked_seed_or_source(model.node)
    # If a source reads a seed's table, the source is reported in place of the seed.
    in_source = model.facts.model(linked.id).columns.index if linked and model.node.kind is Kind.SEED else {}
    guesses = model.facts.per_node(_guesses)(model.node.id)
    for name in filter(model.columns.index.__contains__, guesses):
        if name in in_source or (is_answered(model, name) and not _has_untagged_fields(model, name)):
            continue
        column, value = shape.names[model.columns.index[name]], shape.values[model.columns.index[name]]
        is_listed = looks_personal(column, value.type, model)
        is_kept = is_listed and _is_relied_on(model, column)
        found = _reported(model, name)
        if (found or is_kept) and _starts_here(column, value, model, listed_only=is_kept):
            if not is_kept and _is_left_to_a_source(model, name):
                continue
            yield Suspect(column, found or Guess(class_of(column) or PERSONAL, "its name"), is_listed)
    if not guesses.keys() <= model.columns.index.keys():
        yield from _suspected_fields(model)


def _suspected_fields(model: Model) -> Iterator[Suspect]:
    """Yield each field that looks personal, unless it or its struct is reported or answered here or upstream."""
    for key, name in unanswered_fields(model).items():
        if (found := _reported(model, key)) and not _reported(model, key.partition(".")[0]):
            places = (
                (parent, each) for parent, field in upstream_fields(model, key) for each in with_its_structs(field)
            )
            if not any(_reported(parent, each) or each in answered_places(parent) for parent, each in places):
                yield Suspect(name, found, is_listed=False)


def _reported(model: Model, key: str) -> Guess | None:
    """Return the column's guess, if it is strong enough to report."""
    guess = model.facts.per_node(_guesses)(model.node.id).get(key)
    if guess is None or guess.is_overruled or (guess.evidence == BY_LIKENESS and _is_a_copy(model, key)):
        return None
    return guess


def _is_a_copy(model: Model, key: str) -> bool:
    """Whether a parent has it under the same name.

    Every copy of a column gets a slightly different score, so heeding each would raise an alarm sooner or later.
    """
    value = model.value_of(key)
    copied = (e for e in (value.edges if value else ()) if e.flow <= Flow.DERIVED and e.column.lower() == key)
    return any(key in model.facts.columns.of(behind_stars(edge, model.facts.graph)[0]).index for edge in copied)


def may_be_personal(model: Model, column: str) -> bool:
    """Whether the column, or one that it comes from, looks personal and has not said whether it is.

    This decides what is masked, so a guess counts even if the classifier overruled it.
    """
    key, facts = column.lower(), model.facts
    if is_answered(model, key):
        return False
    origins = (origin for each in model.lineage if each.name.lower() == key for origin in each.origins)
    places = ((model, column), *((facts.model(origin.node), origin.column) for origin in origins))
    return any(_is_suspected(*place) for place in places)


def _is_suspected(model: Model, column: str) -> bool:
    is_guessed = model.facts.per_node(_guesses)(model.node.id).get(column.lower()) is not None
    return (is_guessed or looks_personal(column, None, model)) and not is_answered(model, column)


def _is_left_to_a_source(model: Model, key: str) -> bool:
    """Whether it is in a seed that stands in for a source in another schema, where it is reported or ruled out.

    A tag on that source does not protect the seed's own table, so the seed is reported once the source has one.
    """
    facts, node = model.facts, model.node
    if node.kind is not Kind.SEED or node.id in facts.once(_readers):
        return False
    sources = (facts.model(each) for each in facts.once(_sources_by_table).get(_table_name(node), ()))
    return any(
        key not in facts.marks.of(source.node.id)
        and (is_answered(source, key) or key in facts.per_node(_guesses)(source.node.id))
        for source in sources
    )


def _sources_by_table(facts: Facts) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {}
    for node in facts.project.nodes.values():
        if node.kind is Kind.SOURCE and node.governed and node.relations:
            sources.setdefault(_table_name(node), []).append(node.id)
    return sources


def _table_name(node: Node) -> str:
    return without_quotes(node.relations[0]).rpartition(".")[2] if node.relations else ""


def _has_untagged_fields(model: Model, key: str) -> bool:
    """Whether only some of a struct's fields are tagged, and a scan found personal values in the others."""
    marks = model.facts.marks.of(model.node.id).get(key) if key in model.node.hints.sampled else None
    return bool(marks and all(mark.path for mark in marks))


def _is_relied_on(model: Model, column: str) -> bool:
    """Whether `pii: fail` stops on this finding, or it was accepted. No guess may then move it or rule it out."""
    policy, node = model.policy, model.node
    return (
        (SUSPECTED not in policy.severities and policy.severities.get("pii") is Severity.FAIL)
        or (node.id, column.lower()) in model.facts.once(_in_baseline)
        or bool(covering(node, SUSPECTED, column, model.facts.project.today))
    )


def _in_baseline(facts: Facts) -> set[_Place]:
    entries = facts.project.policy.baseline.entries.values()
    return {(entry.node, entry.column.lower()) for entry in entries if entry.rule == SUSPECTED}


def _table(facts: Facts, node: Node) -> Table:
    return Table(node.base_name, facts.columns.of(node.id).shape.names)


def _guesses(facts: Facts, node: Node) -> Guesses:
    """Return the guess for each column that has one. A name that its table or description rules out has None."""
    model, hints, linked = facts.model(node.id), node.hints, facts.linked_seed_or_source(node)
    if linked:
        hints = replace(hints, descriptions={**linked.hints.descriptions, **hints.descriptions})
    shape = model.columns.shape
    tagged = sorted(key for key in facts.marks.of(node.id) if not _has_untagged_fields(model, key))
    kinds, fields = [value.type for value in shape.values], unanswered_fields(model)
    inputs = node.base_name, shape.names, kinds, hints.descriptions, hints.labels, hints.sampled, tagged, fields
    return facts.once(GuessCache).get(
        (*inputs, model.policy.pii_names), lambda: _work_out(model, hints, set(tagged), fields)
    )


def _work_out(model: Model, hints: Hints, tagged: Collection[str], fields: Mapping[str, str]) -> Guesses:
    def judged(table: Table, names: Sequence[str]) -> list[Guess | None]:
        return judge(table, names, [hints.descriptions.get(name.lower(), "") for name in names])

    shape, table = model.columns.shape, _table(model.facts, model.node)
    found: Guesses = {}
    for name, value, named in zip(shape.names, shape.values, judged(table, shape.names), strict=True):
        if (key := name.lower()) in tagged:
            continue
        is_listed = looks_personal(name, value.type, model)
        if named and not (is_listed or _fits(named, value.type)):
            named = None
        if key in hints.sampled:
            found[key] = Guess(hints.sampled[key], "a sample of its values")
        elif named and not named.is_overruled:
            found[key] = named
        elif key in hints.labels:
            found[key] = Guess(class_of(name) or PERSONAL, hints.labels[key])
        elif is_listed and is_named_in_policy(name, model):
            found[key] = Guess(PERSONAL, "its name")
        elif named or is_listed or is_ruled_out(name, table, hints.descriptions.get(key, "")):
            found[key] = named
    # The fields are judged beside the columns, but the columns without them: `login.port` says nothing of the table.
    names = [*shape.names, *fields.values()]
    of_fields = judged(Table(model.node.base_name, names), names)[len(shape.names) :] if fields else ()
    return found | {key: named for key, named in zip(fields, of_fields, strict=True) if named}


def _fits(guess: Guess, kind: str | None) -> bool:
    """Whether a column of this type can hold such data."""
    pii_class = guess.pii_class
    if kind is None or (pii_class == PERSONAL and guess.evidence != BY_LIKENESS):
        return True
    if kind == "boolean":
        return pii_class in TRAITS
    if types.is_temporal(kind):
        return pii_class == "birth_date"
    if kind in ("double", "float") or _FRACTION.fullmatch(kind):
        return pii_class in _MEASURED
    return pii_class not in _ALWAYS_TEXT or kind not in ("int", "bigint")


def _starts_here(column: str, value: Value, model: Model, *, listed_only: bool) -> bool:
    """Whether the column holds data, and no column that it comes from looks personal or has said whether it is."""
    if not (model.node.has_query or value.edges):
        return True
    facts = model.facts
    pending = [edge for edge in value.edges if edge.flow <= Flow.DERIVED]
    if not pending:
        return model.node.python
    seen = set(pending)
    while pending:
        edge = pending.pop()
        parent = facts.model(behind_stars(edge, facts.graph)[0])
        if (upstream := parent.value_of(edge.column)) is None:
            continue
        if is_answered(parent, edge.column):
            return False
        if listed_only:
            is_settled = looks_personal(edge.column, upstream.type, parent)
        else:
            is_settled = _settles(parent, edge.column, model, column)
        if is_settled:
            return False
        further = {inner for inner in upstream.edges if inner.flow <= Flow.DERIVED} - seen
        pending += further
        seen |= further
    return True


def _settles(parent: Model, column: str, reader: Model, name: str) -> bool:
    """Whether the column is reported in the parent, or is plainly no person's there, as a store's phone is not."""
    key, guesses = column.lower(), parent.facts.per_node(_guesses)(parent.node.id)
    if _reported(parent, key):
        return True
    is_ruled_out_there = key in guesses and guesses[key] is None
    # A score is weaker evidence than a rule, so it settles only the copies that keep the name.
    is_overruled = bool((guess := guesses.get(key)) and guess.is_overruled) and key == name.lower()
    return (is_ruled_out_there or is_overruled) and _table(reader.facts, reader.node).owner is not Owner.PERSON


class Reach(NamedTuple):
    # The names of the models that hold the column's values, and the steps to the nearest of them.
    models: list[str]
    via: tuple[str, ...]


def reach_of(model: Model, column: str) -> Reach:
    """Follow a column to the published models or, if there are none, to the models that no other model reads.

    Only the models that have been analysed are followed, so that a selection or a build pays for no others.
    """
    facts = model.facts
    readers, ends = facts.once(_readers), facts.once(_ends)
    start = model.node.id, column.lower()
    paths: dict[_Place, tuple[str, ...]] = {start: (f"{model.node.name}.{column}",)}
    places = [start]
    for place in places:
        for reader in readers.get(place[0], ()):
            for name in facts.per_node(_uses)(reader).get(place, ()) if reader in facts.columns.known else ():
                if (step := (reader, name.lower())) not in paths:
                    paths[step] = (*paths[place], f"{facts.node(reader).name}.{name}")
                    places.append(step)
    reached = [place for place in places[1:] if place[0] in ends]
    names = list(dict.fromkeys(facts.node(node_id).name for node_id, _ in reached))
    return Reach(names, paths[reached[0]] if reached else ())


def _readers(facts: Facts) -> dict[str, list[str]]:
    readers: dict[str, list[str]] = {}
    for node in facts.project.nodes.values():
        for parent in node.parents:
            readers.setdefault(parent, []).append(node.id)
    return readers


def _ends(facts: Facts) -> set[str]:
    models, readers = [node for node in facts.project.nodes.values() if node.has_table], facts.once(_readers)
    return {node.id for node in models if node.published} or {node.id for node in models if node.id not in readers}


def _uses(facts: Facts, node: Node) -> dict[_Place, list[str]]:
    """Return the node's columns that carry the values of each of its parents' columns."""
    shape = facts.columns.of(node.id).shape
    uses: dict[_Place, list[str]] = {}
    for name, value in zip(shape.names, shape.values, strict=True):
        for edge in value.edges:
            if edge.flow <= Flow.DERIVED:
                uses.setdefault((edge.node, edge.column.lower()), []).append(name)
    for parent in (rest.node for rest in shape.rests if rest.node and not rest.listed):
        passed = set(facts.columns.of(parent).index).difference(*(rest.excluded for rest in shape.rests))
        uses |= {(parent, name): [name] for name in passed if (parent, name) not in uses}
    return uses
