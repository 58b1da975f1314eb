"""Whether a condition bounds a partition column from below, or lists its values, in a form that prunes."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlglot import exp

from dbt_weir.sql.determinism import volatility
from dbt_weir.sql.expressions import subquery
from dbt_weir.sql.scope import Scope, Source
from dbt_weir.sql.shapes import Carry
from dbt_weir.sql.steps import Reach, carried, columns_in, locate


class Verdict(NamedTuple):
    bounded: bool = False
    unprunable: str | None = None
    capped: bool = False


class Judge(NamedTuple):
    reach: Reach
    scope: Scope
    # The tables in scope whose rows are a small slice, by themselves or by this scope's filters.
    recent: Collection[Source]


_BOUNDED, _SILENT = Verdict(bounded=True), Verdict()
_OPERATORS: dict[type[exp.Expr], str] = {
    exp.GT: ">",
    exp.GTE: ">",
    exp.LT: "<",
    exp.LTE: "<",
    exp.EQ: "=",
    exp.NullSafeEQ: "=",
    exp.NEQ: "!",
}
_NEGATED = {">": "<", "<": ">", "=": "!", "!": "="}
_MIRRORED = {">": "<", "<": ">", "=": "=", "!": "!"}
_DATE = re.compile(r"\d{4}-?\d\d")


def operands(condition: exp.Expr, connector: type[exp.Expr] = exp.And) -> Iterator[exp.Expr]:
    pending = [condition]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Paren):
            pending.append(node.this)
        elif isinstance(node, connector):
            pending += (node.expression, node.this)
        else:
            yield node


def verdict(condition: exp.Expr, judge: Judge, negated: bool = False) -> Verdict:
    node = condition.unnest() if isinstance(condition, exp.Paren) else condition
    if isinstance(node, exp.Not):
        return verdict(node.this, judge, not negated)
    if isinstance(node, exp.And | exp.Or):
        parts = [verdict(operand, judge, negated) for operand in operands(node, type(node))]
        return all_of(parts) if isinstance(node, exp.And) != negated else _any_of(parts)
    if _constant_truth(node) is negated:
        return _BOUNDED
    return _predicate(node, judge, negated != bool(node.args.get("negate")))


def all_of(parts: list[Verdict]) -> Verdict:
    return Verdict(
        any(part.bounded for part in parts),
        next((part.unprunable for part in parts if part.unprunable), None),
        any(part.capped for part in parts),
    )


def _any_of(parts: list[Verdict]) -> Verdict:
    if all(part.bounded for part in parts):
        return _BOUNDED
    reason = all_of(parts).unprunable
    if all(part.bounded or part.capped for part in parts):
        return Verdict(capped=True)
    return Verdict(unprunable=reason or ("an OR lets other rows in" if all_of(parts).bounded else None))


def _constant_truth(node: exp.Expr) -> bool | None:
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    if isinstance(node, exp.EQ | exp.NEQ) and node.this.is_int and node.expression.is_int:
        return bool(node.this.to_py() == node.expression.to_py()) == isinstance(node, exp.EQ)
    return None


def _predicate(node: exp.Expr, judge: Judge, negated: bool) -> Verdict:
    if operator := _OPERATORS.get(type(node)):
        operator = _NEGATED[operator] if negated else operator
        left = _compare(node.this, operator, [node.expression], judge)
        return all_of([left, _compare(node.expression, _MIRRORED[operator], [node.this], judge)])
    if negated:
        return _SILENT
    if isinstance(node, exp.Between):
        low, high = node.args["low"], node.args["high"]
        return all_of([_compare(node.this, ">", [low], judge), _compare(node.this, "<", [high], judge)])
    if isinstance(node, exp.In):
        listed = [node.args[key] for key in ("query", "unnest", "field") if node.args.get(key)] or node.expressions
        members = node.this.expressions if isinstance(node.this, exp.Tuple) else [node.this]
        return all_of([_compare(member, "=", listed, judge) for member in members])
    if isinstance(node, exp.Like) and node.expression.is_string and _DATE.match(node.expression.name):
        return _compare(node.this, "=", [], judge)
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        carry = carried(node.this, judge.reach, judge.scope)
        return Verdict(bounded=carry is not None and not carry.padded and not carry.blocked)
    return _SILENT


def _compare(subject: exp.Expr, operator: str, others: list[exp.Expr], judge: Judge) -> Verdict:
    carry = carried(subject, judge.reach, judge.scope)
    if carry is None or operator == "!" or any(_uses_partition(other, carry, judge) for other in others):
        return _SILENT
    operator = _MIRRORED[operator] if carry.descending else operator
    reason = carry.blocked or next(filter(None, (_why_not(other, operator, judge) for other in others)), None)
    if operator == "<":
        return Verdict(unprunable=carry.blocked, capped=reason is None)
    return Verdict(reason is None, reason)


def _uses_partition(other: exp.Expr, carry: Carry, judge: Judge) -> bool:
    """`dt = dt` is no filter at all."""
    return isinstance(other, exp.Column) and carried(other, judge.reach, judge.scope) is carry


def _why_not(other: exp.Expr, operator: str, judge: Judge) -> str | None:
    """Why the warehouse cannot prune by this side of a comparison."""
    scope, rules = judge.scope, judge.scope.dialect.pruning
    for node in other.walk(prune=lambda inner: isinstance(inner, exp.Query)):
        if isinstance(node, exp.Query):
            shape = subquery(node, scope)
            is_list = isinstance(other, exp.Any) or node.arg_key == "query"
            if id(node) in scope.correlated:
                return "it is compared with a correlated subquery"
            if not (rules.by_join if is_list else rules.at_run_time):
                return "this warehouse does not prune by such a subquery"
            if is_list and not (shape.recent or shape.single):
                return "the subquery that lists its values has no bound of its own"
        elif isinstance(node, exp.Func) and volatility(node) == "randomness":
            return "it is compared with a random value"
    return next(filter(None, (_why_not_column(column, operator, judge) for column in columns_in(other))), None)


def _why_not_column(column: exp.Expr, operator: str, judge: Judge) -> str | None:
    found, rules = locate(column, judge.scope), judge.scope.dialect.pruning
    if found.source is None and not found.value.edges and not found.value.gap:
        return None
    if found.source and found.source.shape.single and rules.at_run_time:
        return None
    if found.source in judge.recent and operator == "=" and rules.by_join:
        return None
    return "it is compared with another column"


def sliced(condition: exp.Expr, scope: Scope) -> Source | None:
    """The table that this condition cuts down to a window of time, whatever its partitions."""
    if isinstance(condition, exp.In) and (query := condition.args.get("query")):
        shape = subquery(query, scope)
        return _only_source(condition.this, scope) if shape.recent or shape.single else None
    if isinstance(condition, exp.GT | exp.GTE | exp.EQ):
        subject, bound = condition.this, condition.expression
    elif isinstance(condition, exp.LT | exp.LTE):
        subject, bound = condition.expression, condition.this
    elif isinstance(condition, exp.Between):
        subject, bound = condition.this, condition.args["low"]
    else:
        return None
    if isinstance(bound, exp.Boolean | exp.Neg) or (isinstance(bound, exp.Literal) and not _DATE.match(bound.name)):
        return None
    sources = (locate(column, scope).source for column in columns_in(bound))
    return _only_source(subject, scope) if all(s is None or s.shape.single for s in sources) else None


def _only_source(node: exp.Expr, scope: Scope) -> Source | None:
    sources = {locate(column, scope).source for column in columns_in(node)}
    return sources.pop() if len(sources) == 1 else None
