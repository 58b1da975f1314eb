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
from dbt_weir.sql.shapes import PartitionLink, Shape
from dbt_weir.sql.steps import LinkedColumns, columns_in, is_column, kind_of, link_of, locate, rules_for
from dbt_weir.sql.trees import as_lower_bound, operands, own_nodes


class Verdict(NamedTuple):
    """What a condition does for one scan: it bounds it, sets only an upper bound (`capped`), or fails to prune."""

    bounded: bool = False
    unprunable: Obstacle | None = None
    capped: bool = False
    # Why it would not prune if it were inside an OR.
    obstacle_in_or: Obstacle | None = None
    # Its lower bound, if that is a fixed date so early that it may keep every partition.
    since: str = ""
    # Its upper bound, if that is a fixed date.
    until: str = ""
    # The bound is known only while the query runs.
    late: bool = False


class FilterContext(NamedTuple):
    """What is needed to judge the conditions of one SELECT against one scan."""

    linked: LinkedColumns
    scope: Scope
    # The other tables in scope whose rows are a small slice, by themselves or by this scope's filters.
    recent: Collection[Source]


_BOUNDED, _NO_ROWS, _NO_BOUND = Verdict(bounded=True), Verdict(bounded=True), Verdict()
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


def verdict(condition: exp.Expr, context: FilterContext, negated: bool = False) -> Verdict:
    context.scope.context.deadline.check()
    node = condition.unnest() if isinstance(condition, exp.Paren) else condition
    if isinstance(node, exp.Not):
        return verdict(node.this, context, not negated)
    if isinstance(node, exp.And | exp.Or):
        parts = [verdict(operand, context, negated) for operand in operands(node, type(node))]
        if isinstance(node, exp.And) == negated:
            return _any_of(parts)
        # An optimizer may leave NOT (a OR b) as an OR.
        return all_of(
            [
                Verdict(unprunable=part.obstacle_in_or) if negated and part.bounded and part.obstacle_in_or else part
                for part in parts
            ]
        )
    if _constant_truth(node) is negated:
        return _NO_ROWS
    return _predicate(node, context, negated != bool(node.args.get("negate")))


def all_of(parts: list[Verdict]) -> Verdict:
    """Combine the verdicts of conditions that are joined by AND."""
    bounds = [part for part in parts if part.bounded]
    since = max(part.since for part in bounds) if bounds and all(part.since for part in bounds) else ""
    until = min((part.until for part in parts if part.until), default="")
    return Verdict(
        bool(bounds),
        mildest(*(part.unprunable for part in parts)),
        any(part.capped for part in parts),
        bounds[0].obstacle_in_or if bounds and all(part.obstacle_in_or for part in bounds) else None,
        "" if since and until and int(until[:4]) - int(since[:4]) <= _FEW_YEARS else since,
        until,
        not since and bool(bounds) and all(part.late or part.since for part in bounds),
    )


def _any_of(parts: list[Verdict]) -> Verdict:
    """Combine the verdicts of conditions that are joined by OR."""
    parts = [part for part in parts if part is not _NO_ROWS] or [_BOUNDED]
    if len(parts) == 1:
        return parts[0]
    if all(part.bounded or part.unprunable for part in parts):
        obstacle = worst(*(part.obstacle_in_or if part.bounded else part.unprunable for part in parts))
        return Verdict(obstacle is None, obstacle, since=max(part.since for part in parts))
    if all(part.bounded or part.capped for part in parts):
        return Verdict(capped=True)
    if any(part.bounded or part.unprunable for part in parts):
        return Verdict(unprunable=worst(*(part.obstacle_in_or for part in parts), _OPEN_OR))
    return _NO_BOUND


def _constant_truth(node: exp.Expr) -> bool | None:
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    if isinstance(node, exp.EQ | exp.NEQ) and node.this.is_int and node.expression.is_int:
        return bool(node.this.to_py() == node.expression.to_py()) == isinstance(node, exp.EQ)
    return None


def _predicate(node: exp.Expr, context: FilterContext, negated: bool) -> Verdict:
    if operator := _OPERATORS.get(type(node)):
        operator = _NEGATED[operator] if negated else operator
        left = _compare(node.this, operator, [node.expression], context)
        return all_of([left, _compare(node.expression, _MIRRORED[operator], [node.this], context)])
    if negated:
        return _NO_BOUND
    if isinstance(node, exp.Between):
        low, high = node.args["low"], node.args["high"]
        return all_of([_compare(node.this, ">", [low], context), _compare(node.this, "<", [high], context)])
    if isinstance(node, exp.In):
        listed = [node.args[key] for key in ("query", "unnest", "field") if node.args.get(key)] or node.expressions
        members = node.this.expressions if isinstance(node.this, exp.Tuple) else [node.this]
        return all_of([_compare(member, "=", listed, context) for member in members])
    if isinstance(node, exp.Like) and node.expression.is_string and _DATE.match(node.expression.name):
        return _compare(node.this, "=", [], context)
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        link = link_of(node.this, context.linked, context.scope)
        return Verdict(bounded=link is not None and not (link.padded or link.blocked or link.wrapped))
    return _exists(node, context) if isinstance(node, exp.Exists) else _NO_BOUND


def _exists(node: exp.Expr, context: FilterContext) -> Verdict:
    """Judge a correlated EXISTS. Some optimizers turn it into a join, so the result is never certain."""
    for equality in node.find_all(exp.EQ):
        for side in (equality.this, equality.expression):
            if is_column(side) and side.table and (link := link_of(side, context.linked, context.scope)):
                doubt = Obstacle("it is compared inside a correlated subquery", sure=False)
                obstacle = rules_for(link, context.scope).obstacle(Route.JOIN)
                return Verdict(unprunable=worst(link.blocked, link.late, doubt, obstacle))
    return _NO_BOUND


def _compare(subject: exp.Expr, operator: str, others: list[exp.Expr], context: FilterContext) -> Verdict:
    """Judge the comparison of `subject` with `others`, which are one bound or the members of an IN list."""
    scope = context.scope
    link = link_of(subject, context.linked, scope, compared=type(subject.parent) in _OPERATORS)
    if link is None or link.minor or operator == "!" or any(_uses_partition(o, context) for o in others):
        return _NO_BOUND
    operator = _MIRRORED[operator] if link.descending else operator
    rules = rules_for(link, scope)
    needs = [need for other in others for need in _needs(other, operator, context)]
    forms = [*_special_forms(subject, others, link), *(need for need in needs if isinstance(need, Route))]
    obstacles = [link.blocked, *map(rules.obstacle, forms), *(need for need in needs if isinstance(need, Obstacle))]
    late = any(isinstance(need, Route) for need in needs)
    if late:
        obstacles += (link.late, rules.obstacle(Quirk.LATE_OR) if len(others) > 1 else None)
    others_by_type = _one_of_each_type(others, scope)
    obstacle = worst(*obstacles, *(_cast_for(subject, other, link, late, scope) for other in others_by_type))
    fixed = "" if operator == "=" or link.unordered else _fixed_date(subject, others[0])
    if operator == "<" and not link.unordered:
        certain = link.blocked if link.blocked and link.blocked.sure else None
        return Verdict(
            unprunable=certain, capped=obstacle is None or not obstacle.sure, until="" if obstacle else fixed
        )
    since = fixed if fixed and int(fixed[:4]) < _FIRST_RECENT_YEAR else ""
    if late:
        return Verdict(obstacle is None, obstacle, obstacle_in_or=rules.obstacle(Quirk.LATE_OR), since=since, late=True)
    obstacle_in_or = rules.obstacle(Quirk.FUNCTION_IN_OR)
    if obstacle_in_or and not link.wrapped and not any(_is_cast(subject, other, scope) for other in others):
        obstacle_in_or = rules.obstacle(Quirk.INDIRECT) if link.indirect else None
    return Verdict(obstacle is None, obstacle, obstacle_in_or=obstacle_in_or, since=since)


def _fixed_date(subject: exp.Expr, bound: exp.Expr) -> str:
    """Return the date or the year that the bound is written as, or "" if it is not one or may move."""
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
    """Keep one member of an IN list for each type. Judging every member would take quadratic time."""
    if len(bounds) == 1:
        return bounds
    return list({(time_kind(bound, scope), bool(bound.find(exp.Interval))): bound for bound in bounds}.values())


def _special_forms(subject: exp.Expr, others: list[exp.Expr], link: PartitionLink) -> Iterator[Form]:
    """Yield the forms of this comparison that some warehouses do not prune by."""
    if isinstance(subject.parent, exp.NullSafeEQ):
        yield Quirk.NULL_SAFE
    if isinstance(subject.parent, exp.Tuple) and isinstance(others[0], exp.Tuple):
        yield Quirk.ROW_IN_LIST
    if link.wrapped and len(others) > 1:
        yield Quirk.FUNCTION_IN_LIST
    if link.truncated and (is_column(subject) or isinstance(subject.parent, exp.Between)):
        yield Quirk.TRUNCATED_ELSEWHERE
    if link.indirect and len(others) > 1:
        yield Quirk.INDIRECT


def _cast_for(subject: exp.Expr, bound: exp.Expr, link: PartitionLink, late: bool, scope: Scope) -> Obstacle | None:
    """Return the obstacle if the warehouse casts the column to compare it with this bound, and so cannot prune."""
    rules = rules_for(link, scope)
    if not (obstacle := rules.obstacle(Quirk.LATE_OTHER_TYPE)):
        return None
    own, theirs = time_kind(subject, scope), time_kind(bound, scope)
    if late:
        return obstacle if is_wider(theirs, own) else _UNTYPED if may_be_wider(bound, subject, scope) else None
    if not rules.obstacle(Quirk.NESTED_FUNCTION):
        return None
    if own is None and theirs == "timestamptz" and link.nested:
        return _UNTYPED
    # BETWEEN and IN give all of their members one type.
    among = subject.parent if isinstance(subject.parent, exp.Between | exp.In) else None
    if not _is_cast(subject, among or bound, scope) or not (among or theirs == "timestamptz"):
        return None
    if link.nested:
        return Obstacle(
            "the bound has a wider type, so the column is cast, above the SELECT that reads it", obstacle.fix
        )
    return (
        Obstacle("the bound has a wider type, so a function of it is cast", obstacle.fix, False)
        if link.wrapped
        else None
    )


def _is_cast(subject: exp.Expr, bound: exp.Expr, scope: Scope) -> bool:
    return is_wider(time_kind(bound, scope), time_kind(subject, scope))


def _uses_partition(other: exp.Expr, context: FilterContext) -> bool:
    """Whether the other side is the partition column too. `a.dt = b.dt` is judged as a join, not here."""
    return isinstance(other, exp.Column) and link_of(other, context.linked, context.scope) is not None


def _needs(other: exp.Expr, operator: str, context: FilterContext) -> Iterator[Route | Obstacle]:
    """Yield what the warehouse must support to prune by this side of a comparison, or why it cannot prune."""
    scope = context.scope
    for node in own_nodes(other):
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
        elif found.source not in context.recent:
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


def table_cut_to_recent_rows(condition: exp.Expr, scope: Scope) -> Source | None:
    """Return the table that this condition limits to a window of time, whether or not it is partitioned."""
    if isinstance(condition, exp.In) and (query := condition.args.get("query")):
        shape = subquery(query, scope)
        return _only_source(condition.this, scope) if shape.recent or shape.single else None
    sides = (condition.this, condition.expression) if isinstance(condition, exp.EQ) else as_lower_bound(condition)
    if not sides:
        return None
    subject, bound = sides
    if not _may_be_time(subject, bound, scope):
        return None
    sources = (locate(column, scope).source for column in columns_in(bound))
    return _only_source(subject, scope) if all(s is None or s.shape.single for s in sources) else None


def _may_be_time(subject: exp.Expr, bound: exp.Expr, scope: Scope) -> bool:
    """Whether the comparison keeps only recent rows, as `loaded_at > ...` does and `amount > 5` does not."""
    if types.is_temporal(kind_of(subject, scope)) or time_kind(bound, scope) or bound.find(exp.Max):
        return True
    if kind_of(subject, scope) is None and bound.find(exp.Column):
        return True
    return any(_DATE.match(literal.name) for literal in bound.find_all(exp.Literal) if literal.is_string)


def _only_source(node: exp.Expr, scope: Scope) -> Source | None:
    sources = {locate(column, scope).source for column in columns_in(node)}
    return sources.pop() if len(sources) == 1 else None
