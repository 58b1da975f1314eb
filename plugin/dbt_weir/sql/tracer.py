"""Records a query's stages while it is resolved, and makes each value name the stage that it came out of."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql import types, values
from dbt_weir.sql.expressions import evaluate
from dbt_weir.sql.joins import Joined
from dbt_weir.sql.scope import Scope, Source
from dbt_weir.sql.shapes import Rest, Shape
from dbt_weir.sql.stages import INSIDE, ROW_COUNT, WHICH_ROWS, Condition, Ranking, Stage, split_rows
from dbt_weir.sql.stars import Output
from dbt_weir.sql.trees import operands
from dbt_weir.sql.values import Edge, Flow, Value

_SUMMARIES = (exp.Window, exp.Filter, exp.WithinGroup, exp.AggFunc, exp.Select)
_NAMED_FOR_TIME = re.compile(r"(^|_)(date|time|timestamp|day|week|month|quarter|year|period)(_|$)|(^|_)(at|on|of|ts)$")


class Tracer:
    def __init__(self, node: str) -> None:
        self.stages: dict[str, Stage] = {}
        self._node = node
        # A recursive CTE is resolved several times, and its stages must keep their names. The expression is stored
        # so that Python does not reuse its id.
        self._names: dict[int, tuple[str, exp.Expr]] = {}
        self._reads: dict[Source, str] = {}

    def read(self, item: exp.Expr, source: Source) -> None:
        stage = self._reads[source] = self._name(item)
        inputs, conditions = ((source.node,), ()) if source.node else split_rows(source.shape.rows)
        if not inputs and isinstance(item, exp.Table) and (unlisted := source.shape.unlisted):
            conditions = (Condition(values.unresolved(unlisted.reason)),)
        self.stages[stage] = Stage(values.by_name(source.names, source.values), source.rests, inputs, conditions)
        source.values, source.rests = list(_out_of(stage, source.names, source.values)), _rests(stage, source.rests)

    def select(self, select: exp.Expr, scope: Scope, joined: Joined, outputs: Sequence[Output], shape: Shape) -> Shape:
        stage, reads = self._name(select), tuple(self._reads[source] for source in scope.sources)
        summaries = [frozenset(_summaries(output.expression, scope)) for output in outputs]
        count = Value(frozenset(Edge(read, ROW_COUNT, Flow.COUNTED) for read in reads))
        columns = [
            values.derive([value, count]) if found and _only_counts_rows(value) else value
            for value, found in zip(shape.values, summaries, strict=False)
        ]
        aggregated = [_is_aggregated(output.expression, scope) for output in outputs]
        group_by = _group_keys(select, outputs, aggregated, scope)
        aggregated = [
            known or _is_own_aggregate(each, group_by) for each, known in zip(outputs, aggregated, strict=True)
        ]
        rankings = [_rankings(output.expression, select, outputs, scope) for output in outputs]
        self.stages[stage] = Stage(
            values.by_name(shape.names, columns),
            shape.rests,
            reads,
            (*self._conditions(select, scope, joined), *_top_rows(select, outputs, scope)),
            is_select=True,
            summaries={name.lower(): found for name, found in zip(shape.names, summaries, strict=False) if found},
            aggregated=frozenset(map(str.lower, compress(shape.names, aggregated))),
            group_by=group_by,
            picks=_picks(select, outputs, scope),
            rankings={name.lower(): found for name, found in zip(shape.names, rankings, strict=False) if found},
        )
        for source, read in zip(scope.sources, reads, strict=True):
            self.stages[read] = replace(self.stages[read], optional=source.optional)
        rows = frozenset((Edge(stage, WHICH_ROWS, Flow.ROWS),))
        return replace(
            shape, values=_out_of(stage, shape.names, shape.values), rests=_rests(stage, shape.rests), rows=rows
        )

    def _name(self, node: exp.Expr) -> str:
        return self._names.setdefault(id(node), (f"{self._node}{INSIDE}{len(self._names)}", node))[0]

    def _conditions(self, select: exp.Expr, scope: Scope, joined: Joined) -> tuple[Condition, ...]:
        """Attach to each read the conditions that filter it, and return those that filter the SELECT's own rows."""
        own: list[Condition] = []
        unplaced = set(scope.rows)
        late = [(clause.this, scope.sources) for key in ("having", "qualify") if (clause := select.args.get(key))]
        for index, (whole, reaches) in enumerate([*joined.filters, *late]):
            scope.past_select_list = index >= len(joined.filters)
            join = whole.parent if isinstance(whole.parent, exp.Join) else None
            for part in operands(whole):
                value = evaluate(part, scope)
                stages = {edge.node for edge in value.edges}
                named = [source for source in scope.sources if self._reads[source] in stages]
                only_read = self.stages[min(stages)] if len(stages) == len(named) == 1 else None
                condition = _condition(part, value, scope, only_read)
                is_outer = bool(join and join.side and join.kind not in ("SEMI", "ANTI"))
                self._attach(condition, (reaches or named) if is_outer else named)
                if not is_outer and (not named or any(source.optional or source.is_semi_joined for source in named)):
                    own.append(condition)
                if not scope.past_select_list:
                    unplaced -= value.edges
        scope.past_select_list = False
        for *slots, reaches in joined.using:
            value = values.derive((source.values[index] for source, index in slots), Flow.DIRECT)
            self._attach(Condition(value), [source for source, _ in slots if source in reaches or not reaches])
            unplaced -= value.edges
        return (*own, Condition(Value(frozenset(unplaced))))

    def _attach(self, condition: Condition, sources: Sequence[Source]) -> None:
        for read in map(self._reads.__getitem__, sources):
            self.stages[read] = replace(self.stages[read], conditions=(*self.stages[read].conditions, condition))


def _out_of(stage: str, names: Sequence[str], found: Sequence[Value]) -> tuple[Value, ...]:
    return tuple(Value(frozenset((Edge(stage, name),)), value.type) for name, value in zip(names, found, strict=True))


def _rests(stage: str, rests: Sequence[Rest]) -> tuple[Rest, ...]:
    return tuple(replace(rest, node=stage, struct=None) if rest.node or rest.struct else rest for rest in rests)


def _summaries(expression: exp.Expr | None, scope: Scope) -> Iterator[str]:
    return (node.sql(comments=False).lower() for node in _outermost(_SUMMARIES, expression, scope))


def _outermost(kinds: tuple[type[exp.Expr], ...], expression: exp.Expr | None, scope: Scope) -> Iterator[exp.Expr]:
    """Yield the outermost nodes of these kinds, in an expression and in the aliases that it uses."""
    pending, seen = [expression] if expression else [], set()
    while pending:
        for node in pending.pop().walk(prune=lambda node: isinstance(node, kinds)):
            if isinstance(node, kinds):
                yield node
            elif isinstance(node, exp.Column) and not node.table and node.name.lower() not in seen:
                seen.add(node.name.lower())
                pending += filter(None, [scope.find_bare(node.name).aliased])


def _only_counts_rows(value: Value) -> bool:
    """Whether an aggregate reads no column, as in `count(*)`. A subquery does not count this SELECT's rows."""
    return all(edge.flow is Flow.ROWS and edge.column != WHICH_ROWS for edge in value.edges)


def _is_aggregated(expression: exp.Expr | None, scope: Scope) -> bool:
    """Whether the expression aggregates. A window's own function does not count, but `sum(sum(x)) over ()` does."""
    for node in _outermost((exp.AggFunc, exp.Window, exp.Select), expression, scope):
        own = node.this.find(exp.Func) if isinstance(node, exp.Window) else None
        if not isinstance(node, exp.Select) and any(each is not own for each in node.find_all(exp.AggFunc)):
            return True
    return False


def _is_own_aggregate(output: Output, group_by: Sequence[Value]) -> bool:
    """A function that sqlglot does not know is an aggregate if it reads a column that the SELECT does not group by."""
    if not (group_by and output.expression and output.expression.find(exp.Anonymous)):
        return False
    keys = {(edge.node, edge.column.lower()) for key in group_by for edge in key.edges}
    return any((edge.node, edge.column.lower()) not in keys for edge in output.value.edges if edge.flow < Flow.ROWS)


def _keys(keys: Iterable[exp.Expr], outputs: Sequence[Output], scope: Scope) -> tuple[Value, ...]:
    """Return the values of keys that may be written as an expression, an alias or a position."""
    scope.past_select_list = True
    found = tuple(
        outputs[key.to_py() - 1].value if key.is_int and 0 < key.to_py() <= len(outputs) else evaluate(key, scope)
        for key in keys
    )
    scope.past_select_list = False
    return found


def _group_keys(
    select: exp.Expr, outputs: Sequence[Output], aggregated: Sequence[bool], scope: Scope
) -> tuple[Value, ...]:
    if (group := select.args.get("group")) is None:
        return ()
    if group.args.get("all"):
        return tuple(
            output.value for output, is_aggregated in zip(outputs, aggregated, strict=True) if not is_aggregated
        )
    return _keys(group.iter_expressions(), outputs, scope)


def _order(holder: exp.Expr) -> list[exp.Expr]:
    order = holder.args.get("order")
    return [ordered.this for ordered in order.expressions] if order else []


def _picks(select: exp.Expr, outputs: Sequence[Output], scope: Scope) -> tuple[Ranking, ...]:
    found = _rankings(select.args.get("qualify"), select, outputs, scope)
    if (distinct := select.args.get("distinct")) and (on := distinct.args.get("on")):
        found += (Ranking(_keys(on.expressions or [on], outputs, scope), _keys(_order(select), outputs, scope)),)
    return found


def _rankings(
    expression: exp.Expr | None, select: exp.Expr, outputs: Sequence[Output], scope: Scope
) -> tuple[Ranking, ...]:
    found = []
    for window in _outermost((exp.Window, exp.Select), expression, scope):
        if isinstance(window, exp.Window):
            parts = [window, *(each for each in select.args.get("windows") or () if each.name == window.alias)]
            per = [key for part in parts for key in part.args.get("partition_by") or () if not key.is_int]
            by = [key for part in parts for key in _order(part) if not key.is_int]
            found.append(Ranking(_keys(per, outputs, scope), _keys(by, outputs, scope)))
    return tuple(found)


def _top_rows(select: exp.Expr, outputs: Sequence[Output], scope: Scope) -> list[Condition]:
    """Return ORDER BY with LIMIT as a filter on the keys of the order."""
    keys = _keys(_order(select), outputs, scope) if select.args.get("limit") else ()
    return [Condition(values.derive(keys), narrows=True, text="limit")] if keys else []


def is_time(name: str, value: Value) -> bool:
    return bool(_NAMED_FOR_TIME.search(name.lower()) or types.is_temporal(value.type))


def _condition(part: exp.Expr, value: Value, scope: Scope, only_read: Stage | None) -> Condition:
    if isinstance(part, exp.EQ) and all(isinstance(side, exp.Column) for side in part.iter_expressions()):
        return Condition(value)
    test = part.this if isinstance(part, exp.Not) else part
    is_null_test = isinstance(test, exp.Is) and isinstance(test.expression, exp.Null)
    columns = [node for node in part.walk(prune=lambda node: isinstance(node, exp.Select)) if type(node) is exp.Column]
    is_timed = not is_null_test and any(is_time(column.name, evaluate(column, scope)) for column in columns)
    bare = part.copy()
    for column in bare.find_all(exp.Column):
        column.set("table", None)
    text = bare.sql(comments=False, normalize=True)
    signature = f"{only_read.inputs} {text}" if only_read and only_read.inputs else ""
    return Condition(value, signature, narrows=True, is_timed=is_timed, is_null_test=is_null_test, text=text)
