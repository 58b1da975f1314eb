"""Whether a training set's feature gives away its label, or uses what is known only after the outcome.

A model's own lineage cannot tell: it does not say which of two reads of a table a column came from, nor which columns
a filter bears on. So this follows the stages inside each query.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from dbt_weir.analysis import same_table
from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.leakage_rows import RowEvidence
from dbt_weir.analysis.lineage import Gap
from dbt_weir.analysis.stage_graph import INPUT, Reach, Spot, StageGraph, inputs_of, spot_of
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node
from dbt_weir.sql.stages import INSIDE, ROW_COUNT, WHICH_ROWS
from dbt_weir.sql.tracer import is_time
from dbt_weir.sql.values import Flow

_PICKS = ("max(", "min(", "any_value(", "logical_or(", "logical_and(")


class Leak(Struct, frozen=True):
    # The label, or the marked column as `model.column`.
    source: str
    is_label: bool
    # It only chooses the rows that the feature is taken from.
    by_rows: bool
    via: tuple[str, ...]


class TrainingSet:
    def __init__(self, facts: Facts, node: Node) -> None:
        self._facts, self._node = facts, node
        self._graph = StageGraph(facts)
        self._stage, self._value = self._graph.stage, self._graph.value
        self._labels = {name: self._named(node, name) for name in node.ml.label}
        self._behind_labels = [self._reach(spot) for spot in self._labels.values()]
        self._label_stages = {stage for label in self._behind_labels for stage in label.stages}
        self._marked = dict(self._marks())
        self._label_gap: Gap | None = None
        self._rows = RowEvidence(self._graph, node.id, self._label_stages)

    def verdict(self, feature: str) -> Leak | Gap | None:
        """A leak, or else the gap that could hide one."""
        start = self._named(self._node, feature)
        by_value = self._reach(start)
        if leak := self._leak(by_value, by_value, by_rows=False):
            return leak
        by_rows = self._reach(start, self._choosing_examples(by_value))
        leak = self._leak(by_rows, by_value, by_rows=True) or self._by_keys(start, by_value, trust_any_id=True)
        return leak or self._by_the_labels_rows(by_value) or by_rows.gap or self._label_gap

    def grouped_by_outcome(self, feature: str) -> str | None:
        """Return the label or marked column that a feature is grouped by, beside an id of unknown meaning."""
        start = self._named(self._node, feature)
        leak = self._by_keys(start, self._reach(start), trust_any_id=False)
        return leak.source if leak else None

    def _by_keys(self, start: Spot, by_value: Reach, *, trust_any_id: bool) -> Leak | None:
        """Grouping or ranking changes a feature's value even in a SELECT whose filters only choose the examples."""
        keys = {spot: self._rows.keys_that_sway(spot, trust_any_id=trust_any_id) for spot in by_value.came_from}
        return self._leak(self._reach(start, keys=keys), by_value, by_rows=True) if any(keys.values()) else None

    def _by_the_labels_rows(self, by_value: Reach) -> Leak | None:
        for name, label in zip(self._labels, self._behind_labels, strict=True):
            if hit := self._rows.summary_of_the_same_rows(by_value, label):
                return Leak(name, True, True, self._trail(hit, by_value))
        return None

    def shared_with_label(self, feature: str) -> str | None:
        """A column that both are computed from, with nothing to say that the feature takes it from an earlier time."""
        own = self._reach(self._named(self._node, feature), with_filters=True)
        for label in self._behind_labels:
            if not self._is_dated(own, label) and (asked := self._rows.column_asked_about(own, label)):
                return self._spelled(asked)
            if self._is_dated(own, label) or (self._looks_ahead(label, own) and not own.summarised):
                continue
            for spot, reader in own.came_from.items():
                # The time of prediction is in both as a matter of course.
                if reader and label.find(spot) and not label.find(reader) and not self._is_time(spot, reader):
                    return self._spelled(spot)
        return None

    def choosing_by_outcome(self) -> Iterator[str]:
        """The marked columns by which the examples are filtered, other than through the label itself."""
        labels = {spot for label in self._labels.values() for spot in self._copies(label, Reach())}
        stages = reach(
            [self._node.id], lambda name: (r for r in self._stage(name).inputs if not self._stage(r).optional)
        )
        filters = [each for name in sorted(stages) for each in self._stage(name).conditions if each.narrows]
        pending = [(spot_of(edge), each.is_null_test) for each in filters for edge in each.value.edges]
        read, seen = Reach(), set(pending)
        while pending:
            spot, is_null_test = pending.pop()
            if spot in labels:
                continue
            read.add(spot, None)
            # `rejection is null` leaves out bad rows, whichever columns made them bad.
            inputs = inputs_of(self._value(spot)).items()
            more = {(source, is_null_test) for source, flow in inputs if flow is Flow.DIRECT or not is_null_test}
            pending += more - seen
            seen |= more
        return (name for name, marked in self._marked.items() if any(map(read.find, self._copies(marked, read))))

    def _is_dated(self, feature: Reach, label: Reach) -> bool:
        """Whether a filter, a join, an aggregate or a window of the feature's own goes by a time."""
        if any(each.is_timed for name in feature.stages - label.stages for each in self._stage(name).conditions):
            return True
        summaries = (spot for spot in feature.came_from if spot.column in self._stage(spot.stage).summaries)
        return any(self._is_time(spot_of(edge)) for spot in summaries for edge in self._value(spot).edges)

    def _looks_ahead(self, label: Reach, feature: Reach) -> bool:
        """Whether the label is another row's value: by a window, or by a join on a time."""
        conditions = (each for name in label.stages - feature.stages for each in self._stage(name).conditions)
        is_joined = any(each.is_timed and not each.signature for each in conditions)
        return is_joined or any(" over " in spot.column for spot in label.came_from)

    def _is_time(self, spot: Spot, reader: Spot | None = None) -> bool:
        """Only its reader has the type of a source's column."""
        return is_time(spot.column, self._value(reader if reader and self._stage(spot.stage) is INPUT else spot))

    def _spelled(self, spot: Spot) -> str:
        name = self._facts.model(spot.stage.partition(INSIDE)[0]).node.name
        return f"the rows of {name}" if spot.column == ROW_COUNT else f"{spot.column} in {name}"

    def _named(self, node: Node, column: str) -> Spot:
        name, *path = self._facts.columns.of(node.id).parts(column)
        return Spot(node.id, name, tuple(path))

    def _marks(self) -> Iterator[tuple[str, Spot]]:
        model = self._facts.model
        ancestors = reach([self._node.id], lambda key: model(key).columns.inputs(model(key).node))
        for node in (model(key).node for key in sorted(ancestors, key=self._facts.order.__getitem__)):
            for column in same_table.merged(node, self._facts.same_table(node)).columns:
                if column.known_after_outcome:
                    yield f"{node.name}.{column.name}", self._named(node, column.name)

    def _reach(
        self,
        start: Spot,
        harmless: set[str] | None = None,
        *,
        with_filters: bool = False,
        keys: Mapping[Spot, Sequence[Spot]] | None = None,
    ) -> Reach:
        """By value alone or, given the stages and filters that are harmless, through all other rows too.

        `with_filters` adds only what picks the rows of a value's own aggregates, windows and subqueries. `keys` adds
        more inputs to a spot.
        """
        found, pending = Reach(), deque([start])
        found.add(start, None)
        while pending:
            spot = pending.popleft()
            stage, parts, more = self._stage(spot.stage), [self._value(spot)], []
            for summary in stage.summaries.get(spot.column, ()):
                found.add(Spot(spot.stage, summary), spot)
                found.summarised.add(spot.stage)
            if harmless is not None and spot.stage not in harmless:
                more = [Spot(spot.stage, WHICH_ROWS)]
                if spot.column == WHICH_ROWS:
                    parts = [each.value for each in stage.conditions if each.signature not in harmless]
                    more = [Spot(name, WHICH_ROWS) for name in stage.inputs if not self._stage(name).optional]
            for value in parts:
                if value.gap and not found.gap:
                    found.gap = Gap(value.gap, spot.stage.partition(INSIDE)[0])
                more += sorted(map(spot_of, value.edges)) if with_filters or harmless is not None else inputs_of(value)
            more += keys.get(spot, ()) if keys else ()
            pending += (other for other in more if found.add(other, spot))
        return found

    def _choosing_examples(self, feature: Reach) -> set[str]:
        """The stages and filters that decide which examples there are, and so bear on the label as on the feature."""
        harmless: set[str] = set()
        pending, seen = [(self._node.id, False)], set()
        while pending:
            name, is_features = step = pending.pop()
            # Below the feature's own aggregate, a filter changes its value.
            if step in seen or (is_features and name in feature.summarised):
                continue
            seen.add(step)
            stage = self._stage(name)
            harmless.add(name)
            harmless.update(each.signature for each in stage.conditions if each.signature and not stage.is_select)
            labelled = [read for read in stage.inputs if read in self._label_stages]
            for read in stage.inputs:
                is_shared = read in feature.stages and read in labelled
                is_apart = stage.is_select and name in feature.stages and labelled and read in feature.stages
                if is_shared or not (is_apart or self._stage(read).optional):
                    pending.append((read, is_features))
                elif is_apart and not self._stage(read).optional and all(self._stage(r).optional for r in labelled):
                    # The spine, to which the label is left joined.
                    pending.append((read, True))
        return harmless

    def _leak(self, reached: Reach, by_value: Reach, *, by_rows: bool) -> Leak | None:
        for name, label in self._labels.items():
            if hit := self._gives_away(label, label.column, reached, by_value, {}):
                return Leak(name, True, by_rows, self._trail(hit, reached))
        for name, marked in self._marked.items():
            if hit := next(filter(None, map(reached.find, self._copies(marked, by_value))), None):
                return Leak(name, False, by_rows, self._trail(hit, reached))
        return None

    def _gives_away(
        self, spot: Spot, label: str, reached: Reach, by_value: Reach, known: dict[tuple[Spot, bool], Spot | None],
        is_null_test: bool = False,
    ) -> Spot | None:  # fmt: skip
        """Where the feature has this part of the label, or all that the part is computed from."""
        key = (spot, is_null_test)
        if key in known:
            return known[key]
        # Set now, since an incremental model or a recursive CTE leads back here.
        known[key] = reached.find(spot)
        if known[key]:
            return known[key]
        stage, value = self._stage(spot.stage), self._value(spot)
        if value.gap and not self._label_gap:
            self._label_gap = Gap(value.gap, spot.stage.partition(INSIDE)[0])
        if is_null_test and stage.optional:
            # The label says whether the join found a row, and so does any column of that row.
            known[key] = next((own for own in by_value.came_from if own.stage == spot.stage), None)
            return known[key]

        def behind(source: Spot) -> Spot | None:
            tested = is_null_test or inputs[source] is Flow.COUNTED
            return self._gives_away(source, label, reached, by_value, known, tested)

        inputs = inputs_of(value)
        summaries = [Spot(spot.stage, summary) for summary in sorted(stage.summaries.get(spot.column, ()))]
        is_other_time = spot.stage not in by_value.stages and any(each.is_timed for each in stage.conditions)
        is_copy = all(flow is Flow.DIRECT for flow in inputs.values())
        if summaries or (is_other_time and not stage.is_select):
            found = _all(list(map(reached.find, summaries)))
        else:
            found = next(filter(None, map(behind, inputs)), None) if is_copy else _all(list(map(behind, inputs)))
        # A column that has the label's name and is only picked from, as by max(), is still the label.
        if not found and spot.column == label and all(each.column.startswith(_PICKS) for each in summaries):
            found = next(filter(None, (behind(each) for each in inputs if each.column == label)), None)
        known[key] = found
        return found

    def _copies(self, marked: Spot, feature: Reach) -> Iterator[Spot]:
        """A marked column, and those that it is a plain copy of. A copy of only some rows says nothing of the rest."""
        pending, seen = [marked], {marked}
        while pending:
            yield (spot := pending.pop())
            if spot.stage in feature.stages or not any(each.narrows for each in self._stage(spot.stage).conditions):
                inputs = inputs_of(self._value(spot))
                if all(flow is Flow.DIRECT for flow in inputs.values()):
                    pending += (source for source in inputs if source not in seen)
                    seen.update(inputs)

    def _trail(self, hit: Spot, reached: Reach) -> tuple[str, ...]:
        """The models' columns from the hit down to the feature. A model whose rows carry it is named alone."""
        steps: dict[str, str] = {}
        spot: Spot | None = hit
        while spot:
            if INSIDE not in spot.stage:
                name = self._facts.model(spot.stage).node.name
                steps.setdefault(name, name if spot.column in (WHICH_ROWS, ROW_COUNT) else f"{name}.{spot.column}")
            spot = reached.came_from[spot]
        return tuple(steps.values())


def _all(hits: Sequence[Spot | None]) -> Spot | None:
    return hits[0] if hits and all(hits) else None
