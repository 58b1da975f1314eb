"""The stages inside every model's query, joined into one graph that can be walked from a column to its inputs."""

from typing import NamedTuple

from dbt_weir.analysis.branches import unseen_branch_only_filters
from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.lineage import Gap
from dbt_weir.project.model import Node
from dbt_weir.sql import values
from dbt_weir.sql.shapes import Rest
from dbt_weir.sql.stages import WHICH_ROWS, Condition, Stage, split_rows
from dbt_weir.sql.tracer import Tracer
from dbt_weir.sql.values import Edge, Flow, Value

# A recursive CTE could lengthen a path for ever. Deeper fields are followed together.
_MAX_PATH = 8
# The stage of a source or a seed, where lineage ends.
INPUT = Stage()


class StageField(NamedTuple):
    """One column of a stage, or a nested field of that column."""

    stage: str
    column: str
    path: tuple[str, ...] = ()


class Provenance:
    """The fields that a column is computed from, each with the field that reads it."""

    def __init__(self) -> None:
        self.came_from: dict[StageField, StageField | None] = {}
        self.by_column: dict[tuple[str, str], list[StageField]] = {}
        self.stages: set[str] = set()
        self.summarised: set[str] = set()
        self.gap: Gap | None = None

    def add(self, field: StageField, reader: StageField | None) -> bool:
        if field in self.came_from:
            return False
        self.came_from[field] = reader
        self.by_column.setdefault(field[:2], []).append(field)
        self.stages.add(field.stage)
        return True

    def find(self, field: StageField) -> StageField | None:
        """Return the field, a struct that contains it, or a field inside it, if one of those was reached."""
        found = self.by_column.get(field[:2], ())
        return next((own for own in found if own.path[: len(field.path)] == field.path[: len(own.path)]), None)


def field_of(edge: Edge) -> StageField:
    return StageField(edge.node, edge.column.lower(), edge.path[:_MAX_PATH])


def inputs_of(value: Value) -> dict[StageField, Flow]:
    """Return each column that a value is computed from, with its weakest flow, in a repeatable order."""
    return dict(sorted((field_of(edge), edge.flow) for edge in value.edges if edge.flow < Flow.ROWS))


class StageGraph:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._stages: dict[str, Stage] = {}

    def stage(self, name: str) -> Stage:
        if name not in self._stages:
            self._stages |= _stages_of(self.facts, self.facts.model(name).node)
        return self._stages[name]

    def value(self, field: StageField) -> Value:
        if field.column == WHICH_ROWS:
            return values.CONSTANT
        stage = self.stage(field.stage)
        value = values.CONSTANT if stage is INPUT else stage.column(field.column)
        for name in field.path:
            value = values.field(value, name)
        return value


def _stages_of(facts: Facts, node: Node) -> dict[str, Stage]:
    if not node.has_query:
        builder = facts.columns.of(node.id).built_by
        return {node.id: Stage(rests=(Rest(node.name, builder),), inputs=(builder,)) if builder else INPUT}
    tracer, analysed = Tracer(node.id), facts.columns.of(node.id)
    shape = analysed.shape if analysed.not_analysed else facts.reanalyse(node, tracer=tracer).shape
    inputs, conditions = split_rows(shape.rows)
    columns = values.by_name(shape.names, shape.values)
    if reason := analysed.reason or _unseen_branch(node):
        conditions += (Condition(values.unresolved(reason)),)
        columns = {
            name: values.chosen_by(value, [values.unresolved(reason)], Flow.ROWS) for name, value in columns.items()
        }
    return {**tracer.stages, node.id: Stage(columns, shape.rests, inputs, conditions)}


def _unseen_branch(node: Node) -> str | None:
    if node.code.ordinary is None:
        return "its incremental branch is not shown"
    if node.incremental and node.code.full_refresh is None and not unseen_branch_only_filters(node):
        return "its full refresh is not shown"
    return None
