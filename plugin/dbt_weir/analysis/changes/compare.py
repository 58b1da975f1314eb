"""The entry: two states in, every change out, with what it affects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.analysis.changes import acceptance, events, lifecycle, logic, metrics, policies, privacy, settings
from dbt_weir.analysis.changes.change import COMPATIBLE, Change, Gap, What
from dbt_weir.analysis.changes.definitions import Definitions
from dbt_weir.analysis.changes.impact import Impact
from dbt_weir.analysis.changes.sides import Sides
from dbt_weir.project.consumers import Consumer, words
from dbt_weir.project.revision import Test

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
    found += [*metrics.metric_changes(sides), *policies.file_changes(sides)]
    gaps = list(definitions.gaps)
    if not found:
        return Comparison(sides, (), tuple(gaps), {})

    tracer = _Tracer(sides, definitions, found)
    changes = list(map(tracer.traced, found))
    touched = {key for change in changes if change.what in _CARRIERS for key in (change.node, *change.affected)}
    for item in privacy.newly_exposed(sides, touched):
        if isinstance(item, Gap):
            gaps.append(item)
        else:
            changes.append(tracer.traced(item))
    order = {key: index for index, key in enumerate(sides.head.project.nodes)}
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
        yield from acceptance.changed_tests(sides, pair, added, removed)
        yield from policies.policy_changes(sides, pair, removed)
    for pair in sides.successions.values():
        yield from (replace(change, follows=pair.old.id) for change in settings.grain_changes(sides, pair))
    for key, node in sides.head.project.nodes.items():
        if key not in sides.pairs:
            inherited = sides.successions[key].old.waivers if key in sides.successions else ()
            yield from policies.waiver_changes(inherited, node)
    yield from acceptance.changed_tests(sides, None, set(), set())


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
        return replace(change, affected=tuple(dict.fromkeys((*change.affected, *self._known[key]))))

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
    def _tests_reading(self) -> Mapping[str, list[Test]]:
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
