"""Whether a condition bounds a partition column from below, or lists its values, in a form that prunes."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlglot import exp

from dbt_weir.sql import types
from dbt_weir.sql.bound_types import is_wider, may_be_wider, time_kind
from dbt_weir.sql.determinism import volatility
from dbt_weir.sql.expressions import subquery
from dbt_weir.sql.pruning import Form, Obstacle, Quirk, Route, mildest, worst
from dbt_weir.sql.scope import Scope, Source
from dbt_weir.sql.shapes import Carry, Shape
from dbt_weir.sql.steps import Reach, carried, columns_in, is_column, kind_of, locate, rules_for
from dbt_weir.sql.trees import operands


class Verdict(NamedTuple):
    bounded: bool = False
    unprunable: Obstacle | None = None
    capped: bool = False
    # Why it would not prune inside an OR.
    fragile: Obstacle | None = None
    # Its lower bound, if that is a fixed date so early that it may keep every partition.
    since: str = ""
    # Its upper bound, if that is a fixed date.
    until: str = ""
    # Only the running query knows the bound.
    late: bool = False


class Judge(NamedTuple):
    reach: Reach
    scope: Scope
    # The other tables in scope whose rows are a small slice, by themselves or by this scope's filters.
    recent: Collection[Source]


_BOUNDED, _NO_ROWS, _SILENT = Verdict(bounded=True), Verdict(bounded=True), Verdict()
_OPEN_OR = Obstacle("an OR lets other rows in", "bound {column} on each side of the OR, or outside it")
_OTHER_COLUMN = Obstacle("it is compared with another column")
_UNTYPED = Obstacle(
    "its type or the bound's is not known, and the bound may have the wider one",
    "give {column} a data_type, and cast the bound to that type",
    sure=False,
)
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
_DATE = re.compile(r"\d{4}(?:-?\d\d|-\d-)")
# DuckDB and PostgreSQL read these words as dates.
_NAMED_DATES = {"-infinity": "0001-01-01", "epoch": "1970-01-01"}
# A fixed start before this year stands for "all of history", unless a fixed end follows within a few years.
# The year does not move with the clock, so that the same SQL always gets the same verdict.
_FIRST_RECENT_YEAR, _FEW_YEARS = 2020, 5


def verdict(condition: exp.Expr, judge: Judge, negated: bool = False) -> Verdict:
    judge.scope.context.deadline.check()
    node = condition.unnest() if isinstance(condition, exp.Paren) else condition
    if isinstance(node, exp.Not):
        return verdict(node.this, judge, not negated)
    if isinstance(node, exp.And | exp.Or):
        parts = [verdict(operand, judge, negated) for operand in operands(node, type(node))]
        if isinstance(node, exp.And) == negated:
            return _any_of(parts)
        # An optimizer need not take NOT (a OR b) apart.
        return all_of(
            [Verdict(unprunable=part.fragile) if negated and part.bounded and part.fragile else part for part in parts]
        )
    if _constant_truth(node) is negated:
        return _NO_ROWS
    return _predicate(node, judge, negated != bool(node.args.get("negate")))


def all_of(parts: list[Verdict]) -> Verdict:
    bounds = [part for part in parts if part.bounded]
    since = max(part.since for part in bounds) if bounds and all(part.since for part in bounds) else ""
    until = min((part.until for part in parts if part.until), default="")
    return Verdict(
        bool(bounds),
        mildest(*(part.unprunable for part in parts)),
        any(part.capped for part in parts),
        bounds[0].fragile if bounds and all(part.fragile for part in bounds) else None,
        "" if since and until and int(until[:4]) - int(since[:4]) <= _FEW_YEARS else since,
        until,
        not since and bool(bounds) and all(part.late or part.since for part in bounds),
    )


def _any_of(parts: list[Verdict]) -> Verdict:
    parts = [part for part in parts if part is not _NO_ROWS] or [_BOUNDED]
    if len(parts) == 1:
        return parts[0]
    if all(part.bounded or part.unprunable for part in parts):
        obstacle = worst(*(part.fragile if part.bounded else part.unprunable for part in parts))
        return Verdict(obstacle is None, obstacle, since=max(part.since for part in parts))
    if all(part.bounded or part.capped for part in parts):
        return Verdict(capped=True)
    if any(part.bounded or part.unprunable for part in parts):
        return Verdict(unprunable=worst(*(part.fragile for part in parts), _OPEN_OR))
    return _SILENT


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
        return Verdict(bounded=carry is not None and not (carry.padded or carry.blocked or carry.wrapped))
    return _exists(node, judge) if isinstance(node, exp.Exists) else _SILENT


def _exists(node: exp.Expr, judge: Judge) -> Verdict:
    """A correlated EXISTS is a join to some optimizers, whose plans we do not follow."""
    for equality in node.find_all(exp.EQ):
        for side in (equality.this, equality.expression):
            if is_column(side) and side.table and (carry := carried(side, judge.reach, judge.scope)):
                doubt = Obstacle("it is compared inside a correlated subquery", sure=False)
                obstacle = rules_for(carry, judge.scope).obstacle(Route.JOIN)
                return Verdict(unprunable=worst(carry.blocked, carry.late, doubt, obstacle))
    return _SILENT


def _compare(subject: exp.Expr, operator: str, others: list[exp.Expr], judge: Judge) -> Verdict:
    scope = judge.scope
    carry = carried(subject, judge.reach, scope, compared=type(subject.parent) in _OPERATORS)
    if carry is None or carry.minor or operator == "!" or any(_uses_partition(o, judge) for o in others):
        return _SILENT
    operator = _MIRRORED[operator] if carry.descending else operator
    rules = rules_for(carry, scope)
    needs = [need for other in others for need in _needs(other, operator, judge)]
    forms = [*_spelling(subject, others, carry), *(need for need in needs if isinstance(need, Route))]
    obstacles = [carry.blocked, *map(rules.obstacle, forms), *(need for need in needs if isinstance(need, Obstacle))]
    late = any(isinstance(need, Route) for need in needs)
    if late:
        obstacles += (carry.late, rules.obstacle(Quirk.LATE_OR) if len(others) > 1 else None)
    others_by_type = _one_of_each_type(others, scope)
    obstacle = worst(*obstacles, *(_cast_for(subject, other, carry, late, scope) for other in others_by_type))
    fixed = "" if operator == "=" or carry.unordered else _fixed_date(subject, others[0])
    if operator == "<" and not carry.unordered:
        certain = carry.blocked if carry.blocked and carry.blocked.sure else None
        return Verdict(
            unprunable=certain, capped=obstacle is None or not obstacle.sure, until="" if obstacle else fixed
        )
    since = fixed if fixed and int(fixed[:4]) < _FIRST_RECENT_YEAR else ""
    if late:
        return Verdict(obstacle is None, obstacle, fragile=rules.obstacle(Quirk.LATE_OR), since=since, late=True)
    fragile = rules.obstacle(Quirk.FUNCTION_IN_OR)
    if fragile and not carry.wrapped and not any(_is_cast(subject, other, scope) for other in others):
        fragile = rules.obstacle(Quirk.INDIRECT) if carry.indirect else None
    return Verdict(obstacle is None, obstacle, fragile=fragile, since=since)


def _fixed_date(subject: exp.Expr, bound: exp.Expr) -> str:
    """The date or the year that the bound is written as, or "" if it is none or may move."""
    if isinstance(bound, exp.Least):
        return min(filter(None, (_fixed_date(subject, each) for each in bound.iter_expressions())), default="")
    if any(isinstance(node, exp.Column | exp.Table) or volatility(node) for node in bound.walk()):
        return ""
    is_year = any(node.key == "year" or node.name.lower().endswith("year") for node in subject.walk())
    # From the left, since a later argument of `coalesce` is only a fallback.
    dates = [
        _NAMED_DATES.get(literal.name.lower()) or literal.name[:10]
        for literal in bound.find_all(exp.Literal, bfs=False)
        if (literal.is_string and (_DATE.match(literal.name) or literal.name.lower() in _NAMED_DATES))
        or ((is_year or literal.arg_key == "year") and re.match(r"\d{4}", literal.name))
    ]
    return max(dates, default="") if isinstance(bound, exp.Greatest) else next(iter(dates), "")


def _one_of_each_type(bounds: list[exp.Expr], scope: Scope) -> list[exp.Expr]:
    """Judging one member of an IN list reads the whole list, and members of one type are judged alike."""
    if len(bounds) == 1:
        return bounds
    return list({(time_kind(bound, scope), bool(bound.find(exp.Interval))): bound for bound in bounds}.values())


def _spelling(subject: exp.Expr, others: list[exp.Expr], carry: Carry) -> Iterator[Form]:
    if isinstance(subject.parent, exp.NullSafeEQ):
        yield Quirk.NULL_SAFE
    if isinstance(subject.parent, exp.Tuple) and isinstance(others[0], exp.Tuple):
        yield Quirk.ROW_IN_LIST
    if carry.wrapped and len(others) > 1:
        yield Quirk.FUNCTION_IN_LIST
    if carry.truncated and (is_column(subject) or isinstance(subject.parent, exp.Between)):
        yield Quirk.TRUNCATED_ELSEWHERE
    if carry.indirect and len(others) > 1:
        yield Quirk.INDIRECT


def _cast_for(subject: exp.Expr, bound: exp.Expr, carry: Carry, late: bool, scope: Scope) -> Obstacle | None:
    """Why the cast that the warehouse puts around the column, to compare it with this bound, stops pruning."""
    rules = rules_for(carry, scope)
    if not (obstacle := rules.obstacle(Quirk.LATE_OTHER_TYPE)):
        return None
    own, theirs = time_kind(subject, scope), time_kind(bound, scope)
    if late:
        return obstacle if is_wider(theirs, own) else _UNTYPED if may_be_wider(bound, subject, scope) else None
    if not rules.obstacle(Quirk.NESTED_FUNCTION):
        return None
    if own is None and theirs == "timestamptz" and carry.nested:
        return _UNTYPED
    # BETWEEN and IN give all of their members one type.
    among = subject.parent if isinstance(subject.parent, exp.Between | exp.In) else None
    if not _is_cast(subject, among or bound, scope) or not (among or theirs == "timestamptz"):
        return None
    if carry.nested:
        return Obstacle(
            "the bound has a wider type, so the column is cast, above the SELECT that reads it", obstacle.fix
        )
    return (
        Obstacle("the bound has a wider type, so a function of it is cast", obstacle.fix, False)
        if carry.wrapped
        else None
    )


def _is_cast(subject: exp.Expr, bound: exp.Expr, scope: Scope) -> bool:
    return is_wider(time_kind(bound, scope), time_kind(subject, scope))


def _uses_partition(other: exp.Expr, judge: Judge) -> bool:
    """`dt = dt` is no filter at all, and `a.dt = b.dt` is judged as a join."""
    return isinstance(other, exp.Column) and carried(other, judge.reach, judge.scope) is not None


def _needs(other: exp.Expr, operator: str, judge: Judge) -> Iterator[Route | Obstacle]:
    """What the warehouse must be able to do, to prune by this side of a comparison."""
    scope = judge.scope
    for node in other.walk(prune=lambda inner: isinstance(inner, exp.Query)):
        if isinstance(node, exp.Query):
            shape = subquery(node, scope)
            if id(node) in scope.correlated:
                yield Obstacle("it is compared with a correlated subquery")
            elif not (isinstance(other, exp.Any) or node.arg_key == "query"):
                yield from _scalar_route(node, shape, scope)
            elif shape.recent or shape.single:
                yield Route.LIST
            else:
                yield Obstacle("the subquery that lists its values has no bound of its own", "bound that subquery")
        elif isinstance(node, exp.Func) and volatility(node) == "randomness":
            yield Obstacle("it is compared with a random value")
    for column in columns_in(other):
        found = locate(column, scope)
        if found.source is None:
            yield from [_OTHER_COLUMN] if found.value.edges or found.value.gap else []
        elif found.source not in judge.recent:
            yield _OTHER_COLUMN
        else:
            yield join_route(found.source.shape, operator)


def _scalar_route(query: exp.Expr, shape: Shape, scope: Scope) -> Iterator[Route]:
    if not scope.dialect.pruning.constant_subqueries or query.find(exp.AggFunc):
        yield Route.SUBQUERY
    elif query.find(exp.From):
        yield Route.CONSTANT_ROW if join_route(shape) is Route.CONSTANT_ROW else Route.SUBQUERY


def join_route(shape: Shape, operator: str = "=") -> Route:
    if not shape.single:
        return Route.JOIN if operator == "=" else Route.RANGE_JOIN
    return (
        Route.ONE_ROW if shape.rows or any(value.edges or value.gap for value in shape.values) else Route.CONSTANT_ROW
    )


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
    if not _may_be_time(subject, bound, scope):
        return None
    sources = (locate(column, scope).source for column in columns_in(bound))
    return _only_source(subject, scope) if all(s is None or s.shape.single for s in sources) else None


def _may_be_time(subject: exp.Expr, bound: exp.Expr, scope: Scope) -> bool:
    """`amount > 5` keeps a share of every day, whereas `loaded_at > ...` and `id > (a watermark)` keep the last few."""
    if types.is_temporal(kind_of(subject, scope)) or time_kind(bound, scope) or bound.find(exp.Max):
        return True
    if kind_of(subject, scope) is None and bound.find(exp.Column):
        return True
    return any(_DATE.match(literal.name) for literal in bound.find_all(exp.Literal) if literal.is_string)


def _only_source(node: exp.Expr, scope: Scope) -> Source | None:
    sources = {locate(column, scope).source for column in columns_in(node)}
    return sources.pop() if len(sources) == 1 else None
