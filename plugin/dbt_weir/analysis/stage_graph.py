"""The stages inside every model's query, joined into one graph that can be walked from a column to its inputs."""

from typing import NamedTuple

from dbt_weir.analysis.branches import unseen_branch_only_filters
from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.lineage import Gap
from dbt_weir.project.model import Node
from dbt_weir.sql import values
from dbt_weir.sql.shapes import Rest
from dbt_weir.sql.stages import WHICH_ROWS, Condition, Stage, by_name, split_rows
from dbt_weir.sql.tracer import Tracer
from dbt_weir.sql.values import Edge, Flow, Value

# A recursive CTE could lengthen a path for ever. Deeper fields are followed together.
_MAX_PATH = 8
# A source or a seed, where lineage ends.
INPUT = Stage()


class Spot(NamedTuple):
    stage: str
    column: str
    path: tuple[str, ...] = ()


class Reach:
    """What a column is made from, each spot with the one that led to it."""

    def __init__(self) -> None:
        self.came_from: dict[Spot, Spot | None] = {}
        self.by_column: dict[tuple[str, str], list[Spot]] = {}
        self.stages: set[str] = set()
        self.summarised: set[str] = set()
        self.gap: Gap | None = None

    def add(self, spot: Spot, reader: Spot | None) -> bool:
        if spot in self.came_from:
            return False
        self.came_from[spot] = reader
        self.by_column.setdefault(spot[:2], []).append(spot)
        self.stages.add(spot.stage)
        return True

    def find(self, spot: Spot) -> Spot | None:
        """A struct holds its fields, so either path may be the longer."""
        found = self.by_column.get(spot[:2], ())
        return next((own for own in found if own.path[: len(spot.path)] == spot.path[: len(own.path)]), None)


def spot_of(edge: Edge) -> Spot:
    return Spot(edge.node, edge.column.lower(), edge.path[:_MAX_PATH])


def inputs_of(value: Value) -> dict[Spot, Flow]:
    """Each column that a value is computed from, with its weakest flow, in an order that never varies."""
    return dict(sorted((spot_of(edge), edge.flow) for edge in value.edges if edge.flow < Flow.ROWS))


class StageGraph:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._stages: dict[str, Stage] = {}

    def stage(self, name: str) -> Stage:
        if name not in self._stages:
            self._stages |= _stages_of(self.facts, self.facts.model(name).node)
        return self._stages[name]

    def value(self, spot: Spot) -> Value:
        if spot.column == WHICH_ROWS:
            return values.CONSTANT
        stage = self.stage(spot.stage)
        value = values.CONSTANT if stage is INPUT else stage.column(spot.column)
        for name in spot.path:
            value = values.field(value, name)
        return value


def _stages_of(facts: Facts, node: Node) -> dict[str, Stage]:
    if not node.has_query:
        builder = facts.columns.of(node.id).built_by
        return {node.id: Stage(rests=(Rest(node.name, builder),), inputs=(builder,)) if builder else INPUT}
    tracer, analysed = Tracer(node.id), facts.columns.of(node.id)
    shape = analysed.shape if analysed.not_analysed else facts.reanalyse(node, tracer=tracer).shape
    inputs, conditions = split_rows(shape.rows)
    columns = by_name(shape.names, shape.values)
    if reason := analysed.reason or _unseen_branch(node):
        conditions += (Condition(values.unresolved(reason)),)
        columns = {
            name: values.swayed(value, [values.unresolved(reason)], Flow.ROWS) for name, value in columns.items()
        }
    return {**tracer.stages, node.id: Stage(columns, shape.rests, inputs, conditions)}


def _unseen_branch(node: Node) -> str | None:
    if node.code.ordinary is None:
        return "its incremental branch is not shown"
    if node.incremental and node.code.full_refresh is None and not unseen_branch_only_filters(node):
        return "its full refresh is not shown"
    return None
