"""A tracer that also records which columns belong together in a row, through joins' equalities and windows."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from dbt_weir.sql.expressions import evaluate
from dbt_weir.sql.joins import Joined
from dbt_weir.sql.scope import Scope
from dbt_weir.sql.shapes import Shape
from dbt_weir.sql.stars import Output
from dbt_weir.sql.tracer import Tracer
from dbt_weir.sql.trees import operands
from dbt_weir.sql.values import Flow, Value

# A stage or a node, and one of its columns in lower case.
StageColumn = tuple[str, str]


class PairingTracer(Tracer):
    def __init__(self, node: str) -> None:
        super().__init__(node)
        # By stage: the columns that are equal in each of its rows.
        self.equal: dict[str, list[set[StageColumn]]] = {}
        # By stage and output: for each window in it, the columns that partition it.
        self.partitions: dict[StageColumn, list[set[StageColumn]]] = {}

    def select(self, select: exp.Expr, scope: Scope, joined: Joined, outputs: Sequence[Output], shape: Shape) -> Shape:
        stage = self._name(select)
        tests = (part.unnest() for condition, _ in joined.filters for part in operands(condition))
        equalities = (test for test in tests if isinstance(test, exp.EQ | exp.NullSafeEQ))
        pairs = [[evaluate(side, scope) for side in test.iter_expressions()] for test in equalities]
        pairs += ([source.values[index] for source, index in (left, right)] for left, right, _ in joined.using)
        self.equal[stage] = [
            columns_behind(*pair) for pair in pairs if all(len(columns_behind(side)) == 1 for side in pair)
        ]
        for name, output in zip(shape.names, outputs, strict=False):
            windows = output.expression.find_all(exp.Window) if output.expression else ()
            self.partitions[stage, name.lower()] = [columns_behind(*_partition(window, scope)) for window in windows]
        return super().select(select, scope, joined, outputs, shape)


def columns_behind(*values: Value) -> set[StageColumn]:
    """Return the columns whose contents reach these values."""
    return {(edge.node, edge.column.lower()) for value in values for edge in value.edges if edge.flow <= Flow.DERIVED}


def _partition(window: exp.Expr, scope: Scope) -> Iterator[Value]:
    for definition in filter(None, [window, scope.named_windows.get(window.alias.lower())]):
        yield from (evaluate(part, scope) for part in definition.args.get("partition_by") or ())
