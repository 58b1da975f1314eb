"""The entry: two states in, every change out, with what it affects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.features.diff.change import COMPATIBLE, CONDITIONAL, EVERY_ROW, Change, Gap, What
from dbt_weir.features.diff.declarations import data_tests, events, lifecycle, metrics, settings
from dbt_weir.features.diff.impact import Impact
from dbt_weir.features.diff.policy import files, nodes, privacy, protections
from dbt_weir.features.diff.queries import logic
from dbt_weir.features.diff.queries.columns import interface_of
from dbt_weir.features.diff.queries.compare import Definitions
from dbt_weir.features.diff.states.functions import UNNAMED, called_from
from dbt_weir.features.diff.states.sides import Pair, Sides
from dbt_weir.project.consumers import Consumer, words
from dbt_weir.project.node_details import NodeTest

_LOST = (What.COLUMN_REMOVED, What.COLUMN_RENAMED)
# These can bring personal data to where it was not.
_CARRIERS = frozenset(
    {
        *(What.COLUMN_ADDED, What.LOGIC, What.UNANALYSED),
        *(What.ADDED, What.VERSION, What.ACCESS, What.DESTINATION),
    }
)


class Comparison(Struct, frozen=True):
    sides: Sides
    changes: tuple[Change, ...]
    gaps: tuple[Gap, ...]
    # Those of both states, by id.
    consumers: Mapping[str, Consumer]


def compare(sides: Sides) -> Comparison:
    definitions = Definitions(sides)
    found = list(definitions.changes())
    found += [*_declared(sides, found), *lifecycle.arrivals(sides), *lifecycle.departures(sides)]
    found += [*lifecycle.destination_changes(sides), *lifecycle.new_readers_of_retired(sides)]
    found += [*metrics.metric_changes(sides), *files.file_changes(sides), *_functions(sides)]
    found += [*settings.project_hook_changes(sides), *protections.project_hook_changes(sides)]
    gaps = [*definitions.gaps, *files.file_gaps(sides)]
    if not found:
        return Comparison(sides, tuple(files.unused_acknowledgements(sides, ())), tuple(gaps), {})

    tracer = _Tracer(sides, definitions, found)
    changes = list(map(tracer.traced, found))
    touched = {key for change in changes if change.what in _CARRIERS for key in (change.node, *change.affected)}
    for item in privacy.newly_exposed(sides, touched):
        if isinstance(item, Gap):
            gaps.append(item)
        else:
            changes.append(tracer.traced(item))
    order = {key: index for index, key in enumerate(sides.head.project.nodes)}
    changes += files.unused_acknowledgements(sides, changes)
    changes.sort(key=lambda change: order.get(change.node, len(order)))
    return Comparison(sides, tuple(changes), tuple(gaps), tracer.consumers())


def _declared(sides: Sides, of_columns: Sequence[Change]) -> Iterator[Change]:
    columns: dict[tuple[str, What], set[str]] = defaultdict(set)
    for change in of_columns:
        columns[change.node, change.what].add((change.column or "").lower())
    for key, pair in sides.pairs.items():
        added, removed = columns[key, What.COLUMN_ADDED], columns[key, What.COLUMN_REMOVED]
        yield from settings.setting_changes(sides, pair)
        yield from lifecycle.stage_changes(sides, pair)
        yield from events.taxonomy_changes(pair)
        yield from data_tests.changed_tests(sides, pair, added, removed)
        yield from _of_policy(sides, pair, removed)
    for pair in sides.successions.values():
        yield from (replace(change, follows=pair.old.id) for change in settings.grain_changes(sides, pair))
    for key, node in sides.head.project.nodes.items():
        if key in sides.replacements:
            yield from _not_carried_over(sides, sides.replacements[key])
        elif key not in sides.pairs:
            yield from nodes.exemptions(sides, node)
    yield from data_tests.changed_tests(sides, None, set(), set())


def _of_policy(sides: Sides, pair: Pair, removed: set[str]) -> list[Change]:
    found = list(nodes.policy_changes(sides, pair, removed))
    personal = {change.column for change in found if change.what is What.PII_TAG}
    # dbt's tag `pii` is both a column's tag and a mark of personal data, and is reported once.
    others = protections.protection_changes(sides, pair, removed)
    return found + [
        each for each in others if each.loosens or each.what is not What.COLUMN_TAG or each.column not in personal
    ]


def _not_carried_over(sides: Sides, pair: Pair) -> Iterator[Change]:
    """The tags, tests and protections that a node drops by coming back under a new name or version."""
    interface, renames = interface_of(sides.new, pair.new), sides.renames[pair.new.id]
    names = (column.name.lower().partition(".")[0] for column in pair.old.columns)
    removed = {name for name in names if interface.complete and renames.get(name, name) not in interface.fields}
    found = _of_policy(sides, pair, removed)
    if pair.new.id in sides.successions:
        found += data_tests.changed_tests(sides, pair, set(), removed)
    yield from (change for change in found if change.loosens)


def _functions(sides: Sides) -> Iterator[Change]:
    """Each model that calls one has a change of its own."""
    for name, edit in sides.changed_functions.items():
        is_new, is_gone = name not in sides.base_functions, name not in sides.head_functions
        subject = "a function whose name Jinja computes" if name == UNNAMED else f"the function {name}"
        message = f"{subject} {'is new' if is_new else 'is no longer defined' if is_gone else 'has another definition'}"
        grade = COMPATIBLE if is_new else CONDITIONAL
        yield Change("", What.FUNCTION, grade, message, identity=[name, edit], inherited=name != UNNAMED)


class _Tracer:
    def __init__(self, sides: Sides, definitions: Definitions, changes: Sequence[Change]) -> None:
        self._sides, self._dangling = sides, definitions.dangling
        self._new = Impact(sides.new, sides.head.consumers)
        needs_base = any(change.effect.in_base for change in changes)
        self._old = Impact(sides.old, sides.base.consumers if needs_base else ())
        self._reshaped = {change.node for change in changes if change.what in _LOST}
        self._known: dict[object, tuple[str, ...]] = {}

    def consumers(self) -> dict[str, Consumer]:
        return {**self._old.consumers, **self._new.consumers}

    def traced(self, change: Change) -> Change:
        if change.what in _LOST:
            return self._lost(change)
        if change.what is What.METRIC:
            reach = self._old if change.effect.in_base else self._new
            return replace(change, affected=self._in_head(reach.built_on([change.node, *change.affected])[1:]))
        if change.effect.in_base:
            return replace(change, affected=self._in_head(self._old.affected(change.node, change.effect)))
        key = (change.node, change.effect)
        if key not in self._known:
            self._known[key] = self._new.affected(change.node, change.effect)
            if change.effect.spreads and (change.effect.rows or change.effect.columns):
                self._known[key] = self._through_functions(change.node, self._known[key])
        return replace(change, affected=tuple(dict.fromkeys((*change.affected, *self._known[key]))))

    def _through_functions(self, node_id: str, affected: tuple[str, ...]) -> tuple[str, ...]:
        """Add the models that read an affected table through a function, and all below them."""
        found = list(affected)
        for key in chain([node_id], found):
            for caller in self._callers.get(key, ()):
                found += [each for each in (caller, *self._new.affected(caller, EVERY_ROW)) if each not in found]
        return tuple(found)

    @cached_property
    def _callers(self) -> Mapping[str, list[str]]:
        head, found = self._sides.head, defaultdict(list)
        reads_tables = any(each.parents for routines in self._sides.head_functions.values() for each in routines)
        for key in head.project.nodes if reads_tables else ():
            called = called_from(head.calls(key) & self._sides.head_functions.keys(), self._sides.head_functions)
            for parent in {
                parent for name in called for each in self._sides.head_functions[name] for parent in each.parents
            }:
                found[parent].append(key)
        return found

    def _lost(self, change: Change) -> Change:
        sides, name = self._sides, (change.column or "").lower()
        readers = self._dangling.get(change.node, {}).get(name)
        broken = () if readers is None else tuple(dict.fromkeys((*readers, *self._needing(change.node, name))))
        if change.follows:
            # The old version's readers keep it. Only those that move to this one can be hurt.
            return replace(change, affected=broken, broken=broken)
        old = sides.pairs[change.node].old
        direct = self._in_head(self._old.affected(old.id, replace(change.effect, spreads=False)))
        models = tuple(key for key in direct if key in sides.pairs)
        only_tests = all(key.startswith(("test.", "unit_test.")) for key in set(direct) - set(models))
        is_taken_in = models and only_tests and not broken and self._reshaped.isdisjoint(models)
        if change.what is What.COLUMN_RENAMED and is_taken_in and not old.published:
            return replace(change, grade=COMPATIBLE, absorbed_by=models, affected=direct)
        affected = self._in_head(self._old.affected(old.id, change.effect))
        return replace(change, affected=tuple(dict.fromkeys((*affected, *broken))), broken=broken)

    def _needing(self, node_id: str, column: str) -> Iterator[str]:
        yield from self._new.needing(node_id, column)
        for key in self._new.readers_by_hand(node_id):
            if column in logic.missing_names(self._sides, self._sides.new.project.nodes[key]):
                yield key
        for test in self._tests_reading.get(node_id, ()):
            tables = (self._sides.new.tables.of(key) for key in test.parents if key in self._sides.new.project.nodes)
            if column in words(test.sql) and column in logic.missing_in(self._sides, [test.sql], tables):
                yield test.id

    @cached_property
    def _tests_reading(self) -> Mapping[str, list[NodeTest]]:
        found = defaultdict(list)
        for test in (test for tests in self._sides.head.tests.values() for test in tests if test.sql):
            for key in test.parents:
                found[key].append(test)
        return found

    def _in_head(self, ids: Sequence[str]) -> tuple[str, ...]:
        """What has gone needs no second look. An exposure is kept, as what it stands for may still be running."""
        moved = (self._sides.in_head.get(key, key) for key in ids)
        nodes = self._sides.head.project.nodes
        return tuple(key for key in moved if key in nodes or key in self._new.consumers or key.startswith("exposure."))
