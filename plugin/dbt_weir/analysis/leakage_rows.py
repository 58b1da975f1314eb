"""How the rows behind a feature can give the label away: by their grouping, their ranking, or their very existence."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from dbt_weir.analysis.stage_graph import INPUT, Provenance, StageField, StageGraph, field_of, inputs_of
from dbt_weir.project.graph import reach
from dbt_weir.sql.stages import INSIDE, ROW_COUNT, WHICH_ROWS, Condition, Ranking
from dbt_weir.sql.values import Flow, Value

_ID = re.compile(r"(?:(\w+)_)?(?:id|key|uuid)")


class RowEvidence:
    def __init__(self, graph: StageGraph, training_set: str, label_stages: Collection[str]) -> None:
        self._graph, self._training_set = graph, training_set
        self._label_tables = {name for name in label_stages if INSIDE not in name}
        self._picks = cache(self._find_picks)

    def keys_that_affect(self, field: StageField, *, trust_any_id: bool) -> list[StageField]:
        """Return the keys of a GROUP BY, or of a ranking, on which this column's value depends.

        `group by policy_id, status` makes the same groups as `group by policy_id`, so there the status has no effect.
        """
        stage = self._graph.stage(field.stage)
        keys: list[Value] = []
        if field.column in stage.aggregated:
            has_an_id = trust_any_id and any(_ID.fullmatch(copy.column) for copy in self._copies(stage.group_by))
            if not has_an_id and not self._identified(stage.group_by, self._label_tables):
                keys += stage.group_by
        is_column = field.column in stage.columns or field.column.isidentifier()
        for ranking in self._picks(field.stage) if is_column else ():
            tables = {
                each.stage for each in self._behind([field], Flow.COUNTED) if self._graph.stage(each.stage) is INPUT
            }
            if tables - self._identified(ranking.per, tables):
                keys += ranking.by
        return [source for key in keys for source in inputs_of(key)]

    def _find_picks(self, name: str) -> list[Ranking]:
        """Return the rankings by which a stage keeps rows: its own, and those behind a filter such as `rn = 1`."""
        stage = self._graph.stage(name)
        filtered = [field for each in stage.conditions if each.narrows for field in inputs_of(each.value)]
        ranked = sorted(self._behind(filtered, Flow.DERIVED))
        return [
            *stage.picks,
            *(r for field in ranked for r in self._graph.stage(field.stage).rankings.get(field.column, ())),
        ]

    def summary_of_the_same_rows(self, feature: Provenance, label: Provenance) -> StageField | None:
        """Return where the feature counts or sums rows, any one of which makes the label true."""
        examples = reach([self._training_set], self._required_inputs)
        for table, filters in self._rows_asked_about(label):
            asked = {each.text for each in filters}
            if not asked and table in examples:
                continue
            for field in feature.came_from:
                rows = (found for select in self._summarised(field) for found in self._rows_of(select))
                if any(own == table and asked <= {each.text for each in has} for own, has in rows):
                    return field
        return None

    def column_asked_about(self, feature: Provenance, label: Provenance) -> StageField | None:
        """Return a column that decides whether the label's rows exist, and that a summary in the feature reads too."""
        own = [
            field_of(edge)
            for field in feature.came_from
            for select in self._summarised(field)
            for value in (self._graph.value(field), *(c.value for _, filters in self._rows_of(select) for c in filters))
            for edge in value.edges
        ]
        asked = [
            field
            for _, filters in self._rows_asked_about(label)
            for each in filters
            if not each.is_timed
            for field in inputs_of(each.value)
        ]
        return min(
            self._behind(own, Flow.COUNTED) & self._behind(asked, Flow.COUNTED), key=_nearest_the_source, default=None
        )

    def _rows_asked_about(self, label: Provenance) -> Iterator[tuple[str, list[Condition]]]:
        """Yield the table and the filters of each EXISTS, IN or count(*) in the label."""
        for field in label.came_from:
            edges = self._graph.value(field).edges
            if any(edge.column in (WHICH_ROWS, ROW_COUNT) for edge in edges):
                for select in self._summarised(field):
                    yield from self._rows_of(select)

    def _summarised(self, field: StageField) -> list[str]:
        """Return the SELECTs whose rows a column aggregates: its subqueries, or else its own SELECT."""
        subqueries = sorted(edge.node for edge in self._graph.value(field).edges if edge.column == WHICH_ROWS)
        return subqueries or ([field.stage] if field.column in self._graph.stage(field.stage).aggregated else [])

    def _rows_of(self, select: str) -> Iterator[tuple[str, list[Condition]]]:
        """Yield each table that a SELECT reads, with the filters on the way down to it."""
        for name in self._graph.stage(select).inputs:
            filters, seen = list(self._graph.stage(select).conditions), set()
            while name not in seen and len((stage := self._graph.stage(name)).inputs) == 1 and not stage.aggregated:
                seen.add(name)
                filters += stage.conditions
                name = stage.inputs[0]
            yield name, [each for each in filters if each.narrows]

    def _required_inputs(self, name: str) -> list[str]:
        return [read for read in self._graph.stage(name).inputs if not self._graph.stage(read).optional]

    def _identified(self, keys: Sequence[Value], tables: Collection[str]) -> set[str]:
        """Return the tables in which these keys identify one row, going by a declared key or by an id's name."""
        copies = self._copies(keys)
        found = set()
        for table in tables:
            node = self._graph.facts.model(table).node
            own = {copy.column for copy in copies if copy.stage == table}
            primary = [set(map(str.lower, key)) for key in (node.grain, node.row_keys.primary) if key]
            declared = [*primary, *(set(key) for key in node.row_keys.unique if key)]
            nouns = {named[1] for copy in copies if (named := _ID.fullmatch(copy.column)) and named[1]}
            # For example, `policy_id` identifies a row of `policies` or of `stg_policy`.
            is_named = any(re.search(rf"(?:^|[._]){noun[:-1]}\w{{1,3}}$", node.base_name.lower()) for noun in nouns)
            # An id that is only a part of a declared key picks several rows.
            trusts_names = not primary and all(own.isdisjoint(key) for key in declared)
            if any(key <= own for key in declared) or (trusts_names and ("id" in own or is_named)):
                found.add(table)
        return found

    def _copies(self, keys: Sequence[Value]) -> set[StageField]:
        starts = [field for key in keys for field, flow in inputs_of(key).items() if flow <= Flow.INTACT]
        return self._behind(starts, Flow.INTACT)

    def _behind(self, fields: Sequence[StageField], weakest: Flow) -> set[StageField]:
        """Return these fields and all that they are computed from, through flows no weaker than `weakest`."""

        def inputs(field: StageField) -> Iterator[StageField]:
            return (source for source, flow in inputs_of(self._graph.value(field)).items() if flow <= weakest)

        return reach(fields, inputs)


def _nearest_the_source(field: StageField) -> tuple[bool, StageField]:
    return INSIDE in field.stage, field
