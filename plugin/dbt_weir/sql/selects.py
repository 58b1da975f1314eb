"""Works out the shape of one SELECT."""

from typing import TYPE_CHECKING

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql import scans, storage_hints, values
from dbt_weir.sql.bounds import table_cut_to_recent_rows
from dbt_weir.sql.expressions import evaluate
from dbt_weir.sql.joins import Filter, Joined, read_from
from dbt_weir.sql.projections import project, without_duplicates
from dbt_weir.sql.scope import Scope, Source
from dbt_weir.sql.shapes import Rest, Shape, distinct_scans
from dbt_weir.sql.stars import Output, fields
from dbt_weir.sql.steps import locate
from dbt_weir.sql.trees import operands

if TYPE_CHECKING:
    from dbt_weir.sql.tracer import Tracer

_NOT_MODELLED = {"match": "MATCH_RECOGNIZE", "connect": "CONNECT BY", "pivots": "a pivot of a whole SELECT"}
_REJECT_NULL = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In, exp.Like)


def resolve_select(select: exp.Expr, scope: Scope, tracer: "Tracer | None") -> Shape:
    args = select.args
    joined = read_from(select, scope)
    scope.named_windows = {window.name.lower(): window for window in args.get("windows") or ()}
    if where := args.get("where"):
        joined.filters.append(Filter(where.this, scope.sources))
    _mark_never_null(joined, scope)
    outputs, rests = project(select, scope)
    if args.get("kind") == "VALUE" and len(outputs) == 1 and _is_a_row(outputs[0].value) and not _is_expression(select):
        outputs, rests = fields(outputs[0].value)
    if where:
        scope.filter_by(evaluate(where.this, scope))
    _filter_late(select, outputs, scope)

    whole = bool(scope.aggregates) and not args.get("group")
    recent = _recent_sources(joined, scope)
    still_open = scans.through_select(select, scope, joined, outputs, recent)
    if _reads_a_watermark(select, whole, scope):
        still_open = [scan for scan in still_open if scan.table != scope.context.this]
    storage_hints.record(select, scope, joined)

    names = [output.name for output in outputs]
    columns = [output.value for output in outputs]
    if whole or scans.has_subtotals(select):
        # Aggregates of no rows, and the keys of a subtotal, are NULL.
        columns = [o.value if _is_defaulted(o.expression, select) else values.nullable(o.value) for o in outputs]
    shape = Shape(
        tuple(without_duplicates(names) if scope.dialect.renames_duplicates else names),
        tuple(columns),
        tuple(rests),
        frozenset(scope.rows).union(*(source.shape.rows for source in scope.sources)),
        distinct_scans([*still_open, *scope.inner_scans]),
        single=whole or all(source.shape.single for source in scope.sources),
        recent=scans.is_slice(scope, joined, recent),
    )
    unmodelled = next((label for key, label in _NOT_MODELLED.items() if args.get(key)), None)
    if unmodelled and select.is_star:
        shape = replace(shape, names=(), values=(), rests=(Rest(unmodelled),))
    shape = _as_unresolved(shape, f"{unmodelled} is not modelled") if unmodelled else shape
    return tracer.select(select, scope, joined, outputs, shape) if tracer else shape


def _is_a_row(value: values.Value) -> bool:
    return bool(value.gap) or values.spread(value) is not None


def _is_expression(select: exp.Expr) -> bool:
    holder = select.parent.parent if isinstance(select.parent, exp.Subquery) else select.parent
    return not (holder is None or isinstance(holder, exp.From | exp.Join | exp.CTE | exp.SetOperation))


def _is_defaulted(expression: exp.Expr | None, select: exp.Expr) -> bool:
    """Whether an output stays non-NULL in a subtotal row, or when there are no rows to aggregate."""
    group = select.args.get("group")
    if group is None or isinstance(expression, exp.Count):
        return isinstance(expression, exp.Coalesce | exp.Count | exp.Literal)
    # A default fills a subtotal's NULL, unless the default is itself a key: written out, by number or by alias.
    if not isinstance(expression, exp.Coalesce) or group.find(exp.Coalesce, exp.Literal):
        return False
    alias = expression.parent.alias.lower() if expression.parent else ""
    is_key = any(key.name.lower() == alias for key in group.find_all(exp.Column))
    return not is_key and any(isinstance(choice, exp.Literal) for choice in expression.expressions)


def _as_unresolved(shape: Shape, reason: str) -> Shape:
    """Return the shape with every column unresolved and every scan unknown."""
    columns = tuple(values.unresolved(reason, [value]) for value in shape.values)
    unknown = tuple(replace(scan, links=(), unknown=True) for scan in shape.scans)
    return Shape(shape.names, columns, (Rest(reason),) if shape.rests else (), shape.rows, unknown)


def _mark_never_null(joined: Joined, scope: Scope) -> None:
    for condition, reaches in joined.filters:
        for node in operands(condition):
            for column in _rejects_null(node):
                found = locate(column, scope)
                source, index = found.source, found.position
                is_kept = source in reaches and source and (reaches is scope.sources or not source.optional)
                if source and index is not None and is_kept:
                    # After an outer join, a USING column and its own table's column are NULL in different rows.
                    if index not in source.merged or column.args.get("table") or not source.optional:
                        source.values[index] = replace(source.values[index], never_null=True)
                    if index in source.merged:
                        source.merged[index] = replace(source.merged[index], never_null=True)


def _rejects_null(node: exp.Expr) -> list[exp.Expr]:
    test = node.this if isinstance(node, exp.Not) else node
    if isinstance(test, exp.Is) and isinstance(test.expression, exp.Null):
        sides = [test.this] if (test is not node) != bool(test.args.get("negate")) else []
    elif isinstance(node.args.get("expression"), exp.All):
        sides = []
    else:
        sides = [node.this, node.args.get("expression")] if isinstance(node, _REJECT_NULL) else []
    return [side for side in sides if isinstance(side, exp.Column) and isinstance(side.this, exp.Identifier)]


def _filter_late(select: exp.Expr, outputs: list[Output], scope: Scope) -> None:
    """Record the columns by which GROUP BY, HAVING, QUALIFY, DISTINCT and ORDER BY with LIMIT choose rows."""
    args = select.args
    scope.past_select_list = True
    keys: list[exp.Expr] = [clause.this for key in ("having", "qualify") if (clause := args.get(key))]
    everything = False
    if group := args.get("group"):
        for key in group.iter_expressions():
            keys += key.expressions if isinstance(key, exp.Rollup | exp.Cube) else [key]
        if group.args.get("all"):
            keys += (o.expression for o in outputs if o.expression and not o.expression.find(exp.AggFunc))
            for output in outputs:
                scope.filter_by(output.value if output.expression is None else values.CONSTANT)
    distinct = args.get("distinct")
    if distinct:
        on = distinct.args.get("on")
        keys += (on.expressions or [on]) if on else []
        everything = not on
    if (order := args.get("order")) and (args.get("limit") or args.get("offset") or distinct):
        keys += (ordered.this for ordered in order.expressions)
    for key in keys:
        everything |= isinstance(key, exp.Var)
        by_number = key.is_int and 0 < key.to_py() <= len(outputs)
        scope.filter_by(outputs[key.to_py() - 1].value if by_number else evaluate(key, scope))
    for output in outputs if everything else ():
        scope.filter_by(output.value)
    scope.past_select_list = False


def _recent_sources(joined: Joined, scope: Scope) -> list[Source]:
    """Return the tables whose rows, after this SELECT's filters, do not grow with history."""
    cut = {
        source
        for condition, reaches in joined.filters
        for node in operands(condition)
        if (source := table_cut_to_recent_rows(node, scope)) in reaches
    }
    return [source for source in scope.sources if source in cut or source.shape.recent or source.shape.single]


def _reads_a_watermark(select: exp.Expr, whole: bool, scope: Scope) -> bool:
    """Whether the SELECT only takes a maximum, a minimum or the first row of an order."""
    if whole:
        return all(isinstance(call, exp.Max | exp.Min) for call in scope.aggregates)
    limit = select.args.get("limit")
    return bool(limit and select.args.get("order") and limit.text("expression") == "1")
