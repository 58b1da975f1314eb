"""Whether a training set's feature gives away its label, or uses data that is known only after the outcome.

Ordinary lineage cannot tell. It does not say which of two reads of a table a column came from, or which columns a
filter affects. So this follows the stages inside each query. A "marked" column is one with `known_after_outcome`.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from dbt_weir.analysis import same_table
from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.leakage_rows import RowEvidence
from dbt_weir.analysis.lineage import Gap
from dbt_weir.analysis.stage_graph import INPUT, Provenance, StageField, StageGraph, field_of, inputs_of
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
    # The source only chooses the rows that the feature is taken from.
    by_rows: bool
    via: tuple[str, ...]


class TrainingSet:
    def __init__(self, facts: Facts, node: Node) -> None:
        self._facts, self._node = facts, node
        self._graph = StageGraph(facts)
        self._stage, self._value = self._graph.stage, self._graph.value
        self._labels = {name: self._named(node, name) for name in node.ml.label}
        self._behind_labels = [self._provenance(field) for field in self._labels.values()]
        self._label_stages = {stage for label in self._behind_labels for stage in label.stages}
        self._marked = dict(self._marks())
        self._label_gap: Gap | None = None
        self._rows = RowEvidence(self._graph, node.id, self._label_stages)

    def verdict(self, feature: str) -> Leak | Gap | None:
        """Return the feature's leak, or a gap in lineage that could hide one, or None if it is safe."""
        start = self._named(self._node, feature)
        by_value = self._provenance(start)
        if leak := self._leak(by_value, by_value, by_rows=False):
            return leak
        by_rows = self._provenance(start, self._choosing_examples(by_value))
        leak = self._leak(by_rows, by_value, by_rows=True) or self._by_keys(start, by_value, trust_any_id=True)
        return leak or self._by_the_labels_rows(by_value) or by_rows.gap or self._label_gap

    def grouped_by_outcome(self, feature: str) -> str | None:
        """Return the label or marked column that a feature is grouped by, along with an id of unknown meaning."""
        start = self._named(self._node, feature)
        leak = self._by_keys(start, self._provenance(start), trust_any_id=False)
        return leak.source if leak else None

    def _by_keys(self, start: StageField, by_value: Provenance, *, trust_any_id: bool) -> Leak | None:
        """Return a leak through the keys of a GROUP BY or a ranking, which affect a value even where filters do not."""
        keys = {field: self._rows.keys_that_affect(field, trust_any_id=trust_any_id) for field in by_value.came_from}
        return self._leak(self._provenance(start, keys=keys), by_value, by_rows=True) if any(keys.values()) else None

    def _by_the_labels_rows(self, by_value: Provenance) -> Leak | None:
        for name, label in zip(self._labels, self._behind_labels, strict=True):
            if hit := self._rows.summary_of_the_same_rows(by_value, label):
                return Leak(name, True, True, self._trail(hit, by_value))
        return None

    def shared_with_label(self, feature: str) -> str | None:
        """Return a column that both the feature and the label use, unless the feature takes it from an earlier time."""
        own = self._provenance(self._named(self._node, feature), with_filters=True)
        for label in self._behind_labels:
            if not self._is_dated(own, label) and (asked := self._rows.column_asked_about(own, label)):
                return self._spelled(asked)
            if self._is_dated(own, label) or (self._looks_ahead(label, own) and not own.summarised):
                continue
            for field, reader in own.came_from.items():
                # Both naturally use the time of prediction, so a time is not reported.
                if reader and label.find(field) and not label.find(reader) and not self._is_time(field, reader):
                    return self._spelled(field)
        return None

    def choosing_by_outcome(self) -> Iterator[str]:
        """Yield the marked columns by which the examples are filtered, other than through the label itself."""
        labels = {field for label in self._labels.values() for field in self._copies(label, Provenance())}
        stages = reach(
            [self._node.id], lambda name: (r for r in self._stage(name).inputs if not self._stage(r).optional)
        )
        filters = [each for name in sorted(stages) for each in self._stage(name).conditions if each.narrows]
        pending = [(field_of(edge), each.is_null_test) for each in filters for edge in each.value.edges]
        read, seen = Provenance(), set(pending)
        while pending:
            field, is_null_test = pending.pop()
            if field in labels:
                continue
            read.add(field, None)
            # `rejection is null` leaves out bad rows, whichever columns made them bad.
            inputs = inputs_of(self._value(field)).items()
            more = {(source, is_null_test) for source, flow in inputs if flow is Flow.DIRECT or not is_null_test}
            pending += more - seen
            seen |= more
        return (name for name, marked in self._marked.items() if any(map(read.find, self._copies(marked, read))))

    def _is_dated(self, feature: Provenance, label: Provenance) -> bool:
        """Whether one of the feature's own filters, joins, aggregates or windows uses a time."""
        if any(each.is_timed for name in feature.stages - label.stages for each in self._stage(name).conditions):
            return True
        summaries = (field for field in feature.came_from if field.column in self._stage(field.stage).summaries)
        return any(self._is_time(field_of(edge)) for field in summaries for edge in self._value(field).edges)

    def _looks_ahead(self, label: Provenance, feature: Provenance) -> bool:
        """Whether the label takes its value from another row, through a window or a join on a time."""
        conditions = (each for name in label.stages - feature.stages for each in self._stage(name).conditions)
        is_joined = any(each.is_timed and not each.signature for each in conditions)
        return is_joined or any(" over " in field.column for field in label.came_from)

    def _is_time(self, field: StageField, reader: StageField | None = None) -> bool:
        """Whether the field is a time. A source's column has no type here, so its reader's type is used."""
        return is_time(field.column, self._value(reader if reader and self._stage(field.stage) is INPUT else field))

    def _spelled(self, field: StageField) -> str:
        name = self._facts.model(field.stage.partition(INSIDE)[0]).node.name
        return f"the rows of {name}" if field.column == ROW_COUNT else f"{field.column} in {name}"

    def _named(self, node: Node, column: str) -> StageField:
        name, *path = self._facts.columns.of(node.id).parts(column)
        return StageField(node.id, name, tuple(path))

    def _marks(self) -> Iterator[tuple[str, StageField]]:
        model = self._facts.model
        ancestors = reach([self._node.id], lambda key: model(key).columns.inputs(model(key).node))
        for node in (model(key).node for key in sorted(ancestors, key=self._facts.order.__getitem__)):
            for column in same_table.merged(node, self._facts.same_table(node)).columns:
                if column.known_after_outcome:
                    yield f"{node.name}.{column.name}", self._named(node, column.name)

    def _provenance(
        self,
        start: StageField,
        harmless: set[str] | None = None,
        *,
        with_filters: bool = False,
        keys: Mapping[StageField, Sequence[StageField]] | None = None,
    ) -> Provenance:
        """Return the fields that `start` is computed from.

        By default it follows only values. Given `harmless`, it also follows what chooses rows, except in those stages
        and filters. `with_filters` adds only what picks the rows of a value's own aggregates, windows and subqueries.
        `keys` gives extra inputs for some fields.
        """
        found, pending = Provenance(), deque([start])
        found.add(start, None)
        while pending:
            field = pending.popleft()
            stage, parts, more = self._stage(field.stage), [self._value(field)], []
            for summary in stage.summaries.get(field.column, ()):
                found.add(StageField(field.stage, summary), field)
                found.summarised.add(field.stage)
            if harmless is not None and field.stage not in harmless:
                more = [StageField(field.stage, WHICH_ROWS)]
                if field.column == WHICH_ROWS:
                    parts = [each.value for each in stage.conditions if each.signature not in harmless]
                    more = [StageField(name, WHICH_ROWS) for name in stage.inputs if not self._stage(name).optional]
            for value in parts:
                if value.gap and not found.gap:
                    found.gap = Gap(value.gap, field.stage.partition(INSIDE)[0])
                more += sorted(map(field_of, value.edges)) if with_filters or harmless is not None else inputs_of(value)
            more += keys.get(field, ()) if keys else ()
            pending += (other for other in more if found.add(other, field))
        return found

    def _choosing_examples(self, feature: Provenance) -> set[str]:
        """Return the stages and filters that only decide which examples exist. They affect the label equally."""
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
                    # This is the table of examples, to which the label is left joined.
                    pending.append((read, True))
        return harmless

    def _leak(self, reached: Provenance, by_value: Provenance, *, by_rows: bool) -> Leak | None:
        for name, label in self._labels.items():
            if hit := self._gives_away(label, label.column, reached, by_value, {}):
                return Leak(name, True, by_rows, self._trail(hit, reached))
        for name, marked in self._marked.items():
            if hit := next(filter(None, map(reached.find, self._copies(marked, by_value))), None):
                return Leak(name, False, by_rows, self._trail(hit, reached))
        return None

    def _gives_away(
        self,
        field: StageField,
        label: str,
        reached: Provenance,
        by_value: Provenance,
        known: dict[tuple[StageField, bool], StageField | None],
        is_null_test: bool = False,
    ) -> StageField | None:
        """Return where the feature uses this part of the label, or everything that the part is computed from."""
        key = (field, is_null_test)
        if key in known:
            return known[key]
        # Set this before recursing, because an incremental model or a recursive CTE leads back here.
        known[key] = reached.find(field)
        if known[key]:
            return known[key]
        stage, value = self._stage(field.stage), self._value(field)
        if value.gap and not self._label_gap:
            self._label_gap = Gap(value.gap, field.stage.partition(INSIDE)[0])
        if is_null_test and stage.optional:
            # The label says whether the join found a row, and so does any column of that row.
            known[key] = next((own for own in by_value.came_from if own.stage == field.stage), None)
            return known[key]

        def behind(source: StageField) -> StageField | None:
            tested = is_null_test or inputs[source] is Flow.COUNTED
            return self._gives_away(source, label, reached, by_value, known, tested)

        inputs = inputs_of(value)
        summaries = [StageField(field.stage, summary) for summary in sorted(stage.summaries.get(field.column, ()))]
        is_other_time = field.stage not in by_value.stages and any(each.is_timed for each in stage.conditions)
        is_copy = all(flow is Flow.DIRECT for flow in inputs.values())
        if summaries or (is_other_time and not stage.is_select):
            found = _all(list(map(reached.find, summaries)))
        else:
            found = next(filter(None, map(behind, inputs)), None) if is_copy else _all(list(map(behind, inputs)))
        # A column that has the label's name and is only picked from, as by max(), is still the label.
        if not found and field.column == label and all(each.column.startswith(_PICKS) for each in summaries):
            found = next(filter(None, (behind(each) for each in inputs if each.column == label)), None)
        known[key] = found
        return found

    def _copies(self, marked: StageField, feature: Provenance) -> Iterator[StageField]:
        """Yield a marked column and those that it is a plain copy of. Stop at a copy of only some of the rows."""
        pending, seen = [marked], {marked}
        while pending:
            yield (field := pending.pop())
            if field.stage in feature.stages or not any(each.narrows for each in self._stage(field.stage).conditions):
                inputs = inputs_of(self._value(field))
                if all(flow is Flow.DIRECT for flow in inputs.values()):
                    pending += (source for source in inputs if source not in seen)
                    seen.update(inputs)

    def _trail(self, hit: StageField, reached: Provenance) -> tuple[str, ...]:
        """Return the models' columns from the hit down to the feature. A model that leaks by its rows has no column."""
        steps: dict[str, str] = {}
        field: StageField | None = hit
        while field:
            if INSIDE not in field.stage:
                name = self._facts.model(field.stage).node.name
                steps.setdefault(name, name if field.column in (WHICH_ROWS, ROW_COUNT) else f"{name}.{field.column}")
            field = reached.came_from[field]
        return tuple(steps.values())


def _all(hits: Sequence[StageField | None]) -> StageField | None:
    return hits[0] if hits and all(hits) else None
