"""What an expression does to a partition column on the way to a comparison, and whether pruning survives it."""

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql import types
from dbt_weir.sql.dialect import Step
from dbt_weir.sql.scope import Found, Scope, Slot, parts_of
from dbt_weir.sql.shapes import Carry
from dbt_weir.sql.type_names import canonical

# The columns of a scope that stand for one scan's partition column.
Reach = Mapping[Slot, Carry]

_STEPS = {
    **dict.fromkeys(("date", "timestamp", "datetime", "tsordstodate", "tsordstodatetime"), Step.CAST),
    **dict.fromkeys(("datetrunc", "timestamptrunc", "datetimetrunc"), Step.TRUNCATE),
    **dict.fromkeys(("dateadd", "datesub", "timestampadd", "timestampsub", "datetimeadd", "datetimesub"), Step.SHIFT),
    **dict.fromkeys(("datediff", "timestampdiff", "datetimediff"), Step.DIFFERENCE),
    **dict.fromkeys(("add", "sub"), Step.INTERVAL),
    **dict.fromkeys(("attimezone", "converttimezone", "fromtimezone"), Step.TIME_ZONE),
    **dict.fromkeys(("strtodate", "strtotime", "timestrtotime", "fromiso8601date"), Step.FORMAT),
    "tsordsadd": Step.SHIFT,
    "year": Step.YEAR,
}
# A date written from the year down sorts as the date does.
_SORTABLE = re.compile(r"%Y\W?(%m\w*\W?(%d.*)?)?|%F.*")


def carried(node: exp.Expr, reach: Reach, scope: Scope) -> Carry | None:
    """How the expression stands for the partition column, or None if it does not use it."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.Column):
        found = locate(node, scope)
        if found.aliased is not None and not _within(node, found.aliased):
            return carried(found.aliased, reach, scope)
        return reach.get((found.source, found.position)) if found.source and found.position is not None else None
    if not any(carried(column, reach, scope) for column in columns_in(node)):
        return None
    step = _step(node, scope)
    varying = [child for child in node.iter_expressions() if next(columns_in(child), None)]
    inner = carried(varying[0], reach, scope) if step and len(varying) == 1 else None
    if inner is None or step is None:
        return Carry(0, blocked=f"it is inside {_describe(node)}")
    if step not in scope.dialect.pruning.through:
        return replace(inner, blocked=inner.blocked or f"this warehouse does not prune through {step.value}")
    subtracted = varying[0] is node.expression and (step is Step.DIFFERENCE or isinstance(node, exp.Sub))
    return replace(inner, descending=inner.descending != subtracted)


def locate(column: exp.Expr, scope: Scope) -> Found:
    return scope.find(parts_of(column, scope.dialect))


def columns_in(node: exp.Expr) -> Iterator[exp.Expr]:
    """The columns of this scope that an expression names, leaving out its subqueries."""
    for inner in node.walk(prune=lambda inner: isinstance(inner, exp.Query)):
        if isinstance(inner, exp.Column) and isinstance(inner.this, exp.Identifier):
            yield inner


def _within(column: exp.Expr, expression: exp.Expr) -> bool:
    """In `f(x) as x` over a table whose columns we cannot list, the inner x is not the alias."""
    return any(inner is column for inner in columns_in(expression))


def _step(node: exp.Expr, scope: Scope) -> Step | None:
    if isinstance(node, exp.Cast):
        target = canonical(node.args.get("to"), scope.dialect)
        return Step.CAST if types.is_temporal(target) else Step.FORMAT if target in ("text", "int", "bigint") else None
    if isinstance(node, exp.Extract):
        return {"YEAR": Step.YEAR, "DATE": Step.CAST}.get(node.name.upper())
    if isinstance(node, exp.TimeToStr):
        return Step.FORMAT if _SORTABLE.fullmatch(node.text("format")) else None
    return _STEPS.get(node.key)


def _describe(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        return f"{node.name.lower()}()"
    return f"{node.sql_name().lower()}()" if isinstance(node, exp.Func) else "an expression"
