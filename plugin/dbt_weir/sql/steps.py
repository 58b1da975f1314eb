"""What an expression does to a partition column on the way to a comparison, and whether pruning survives it."""

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql import types
from dbt_weir.sql.pruning import Obstacle, Pruning, Quirk, Step, worst
from dbt_weir.sql.scope import Found, Scope, Slot, parts_of
from dbt_weir.sql.shapes import PartitionLink
from dbt_weir.sql.trees import function_key
from dbt_weir.sql.type_names import canonical

# The columns of a scope that derive from one scan's partition column.
LinkedColumns = Mapping[Slot, PartitionLink]
# Results by the id of an alias's expression. Without them, each alias in a chain would double the work.
_ByAlias = dict[int, PartitionLink | None]

_STEPS = {
    **dict.fromkeys(("dateadd", "datesub", "timestampadd", "timestampsub"), Step.SHIFT),
    **dict.fromkeys(("datetimeadd", "datetimesub", "datetimetrunc"), Step.DATETIME),
    **dict.fromkeys(("datediff", "timestampdiff", "datetimediff"), Step.DIFFERENCE),
    **dict.fromkeys(("add", "sub"), Step.INTERVAL),
    **dict.fromkeys(("attimezone", "converttimezone", "fromtimezone"), Step.TIME_ZONE),
    **dict.fromkeys(("timestrtotime", "fromiso8601date", "fromiso8601timestamp", "left", "replace"), Step.TEXT),
    "tsordsadd": Step.SHIFT,
    "year": Step.YEAR,
}
_CONVERSIONS = {"date": "date", "tsordstodate": "date", "datetime": "timestamp", "tsordstodatetime": "timestamp"}
_TO_TIMESTAMP = (exp.Timestamp, exp.TsOrDsToTimestamp)
# sqlglot puts one of these around the argument of FORMAT_DATE and FORMAT_DATETIME.
_FORMATTED_DATES = (exp.TsOrDsToDate, exp.TsOrDsToDatetime)
_REPEATING = {"month", "day", "quarter", "week", "weekofyear", "hour", "minute", "mod", "extract", "timetostr"}
# What can put the date together from year, month and day columns.
_ASSEMBLING = {"concat", "concatws", "dpipe", "datefromparts", "make_date", "add", "mul"}
# A date written from the year down sorts as the date does.
_SORTABLE = re.compile(r"%Y\W?(%m\w*\W?(%d.*)?)?|%F.*")
_WHOLE_DAY = ("%F", "%Y-%m-%d", "%Y%m%d")


def rules_for(link: PartitionLink, scope: Scope) -> Pruning:
    rules = scope.dialect.pruning
    return (rules.by_value if link.by_value else None) or rules


def with_obstacle(link: PartitionLink, obstacle: Obstacle | None, late: Obstacle | None = None) -> PartitionLink:
    return replace(link, blocked=worst(link.blocked, obstacle), late=worst(link.late, late))


def link_of(node: exp.Expr, linked: LinkedColumns, scope: Scope, compared: bool = False) -> PartitionLink | None:
    """Return how the expression derives from the partition column, or None if it does not use that column.

    `compared` says that the expression is one whole side of a comparison, which an optimizer may rewrite.
    """
    return _link_of(node, linked, scope, {}, compared)


def _link_of(
    node: exp.Expr, linked: LinkedColumns, scope: Scope, known: _ByAlias, compared: bool = False
) -> PartitionLink | None:
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.Column):
        return _column(node, linked, scope, known)
    uses = [_column(column, linked, scope, known) for column in columns_in(node)]
    if not (first := min(filter(None, uses), key=lambda use: use.minor, default=None)):
        return None
    varying = [child for child in node.iter_expressions() if next(columns_in(child), None)]
    if isinstance(node, exp.TimeToStr) and isinstance(varying[0], (*_FORMATTED_DATES, exp.TsOrDsToTimestamp)):
        varying[0] = varying[0].this
    assembled = function_key(node) in _ASSEMBLING and uses[0] is first and all(use and use.minor for use in uses[1:])
    inner = _link_of(varying[0], linked, scope, known) if len(varying) == 1 or assembled else None
    rounds = isinstance(node, exp.Cast) and node.to.expressions and types.is_temporal(_target(node, scope))
    if inner and not rounds and _target(node, scope) and _target(node, scope) == kind_of(varying[0], scope):
        return inner
    step = Step.TEXT if assembled and len(varying) > 1 else _step(node, varying[0], scope)
    if inner is None or step is None:
        return replace(first, blocked=Obstacle(f"it is inside {_describe(node)}"), wrapped=True)
    subtracted = varying[0] is node.expression and (step is Step.DIFFERENCE or isinstance(node, exp.Sub))
    inner = replace(inner, descending=inner.descending != subtracted)
    return _after_step(inner, step, scope, compared and _is_rewritten(node, varying[0], rules_for(inner, scope), scope))


def _after_step(link: PartitionLink, step: Step, scope: Scope, rewritten: bool = False) -> PartitionLink:
    """Return the link after a function has been applied to the column."""
    rules = rules_for(link, scope)
    obstacle = rules.obstacle(step)
    if link.nested and not rewritten and step is not Step.OTHER:
        obstacle = worst(obstacle, rules.obstacle(Quirk.NESTED_FUNCTION))
    if link.wrapped:
        obstacle = worst(obstacle, rules.obstacle(Quirk.TWO_FUNCTIONS))
    if link.indirect:
        obstacle = worst(obstacle, rules.obstacle(Quirk.INDIRECT))
    link = with_obstacle(link, obstacle, rules.obstacle(Quirk.LATE_FUNCTION))
    truncated = step in (Step.TRUNCATE, Step.OTHER_TRUNCATE, Step.YEAR)
    return replace(link, wrapped=True, truncated=truncated, unordered=link.unordered or step is Step.OTHER)


def locate(column: exp.Expr, scope: Scope) -> Found:
    return scope.find(parts_of(column, scope.dialect))


def is_column(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier)


def columns_in(node: exp.Expr) -> Iterator[exp.Expr]:
    """Yield the columns that an expression names, from left to right, leaving out its subqueries."""
    return filter(is_column, node.dfs(prune=lambda inner: isinstance(inner, exp.Query)))


def kind_of(node: exp.Expr, scope: Scope) -> str | None:
    """Return the type of a column or a cast, with no precision."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    kind = locate(node, scope).value.type if is_column(node) else _target(node, scope)
    return kind and kind.partition("(")[0]


def _column(node: exp.Expr, linked: LinkedColumns, scope: Scope, known: _ByAlias) -> PartitionLink | None:
    found = locate(node, scope)
    if found.aliased is not None and not _within(node, found.aliased):
        if id(found.aliased) not in known:
            known[id(found.aliased)] = _link_of(found.aliased, linked, scope, known)
        return known[id(found.aliased)]
    return linked.get((found.source, found.position)) if found.source and found.position is not None else None


def _within(column: exp.Expr, expression: exp.Expr) -> bool:
    """Whether the column is inside the expression. In `f(x) as x`, the inner x is not the alias."""
    return any(inner is column for inner in columns_in(expression))


def _target(node: exp.Expr, scope: Scope) -> str | None:
    """Return the type that a cast or a conversion function converts to."""
    if isinstance(node, exp.Cast):
        return canonical(node.args.get("to"), scope.dialect)
    return None if node.args.get("zone") or node.args.get("format") else _CONVERSIONS.get(node.key)


def _is_rewritten(node: exp.Expr, argument: exp.Expr, rules: Pruning, scope: Scope) -> bool:
    target = _target(node, scope)
    cannot_fail = target == "text" or (target == "timestamp" and kind_of(argument, scope) == "date")
    return is_column(argument) and (cannot_fail or node.key in rules.rewrites)


def _step(node: exp.Expr, argument: exp.Expr, scope: Scope) -> Step | None:
    """Return the kind of function that this is, or None if no comparison of its result can bound the column."""
    written = node.text("format")
    if isinstance(node, exp.TimeToStr) and _SORTABLE.fullmatch(written):
        if isinstance(node.this, _FORMATTED_DATES):
            return Step.FORMAT_DATE
        return Step.DAY_FORMAT if written in _WHOLE_DAY else Step.OTHER_FORMAT
    if isinstance(node, exp.DateTrunc | exp.TimestampTrunc):
        return Step.TRUNCATE if node.text("unit").upper() in ("HOUR", "DAY", "MONTH", "YEAR") else Step.OTHER_TRUNCATE
    if isinstance(node, exp.StrToDate | exp.StrToTime) or (isinstance(node, exp.Substring) and _is_prefix(node)):
        return Step.TEXT
    if isinstance(node, (exp.Cast, *_TO_TIMESTAMP)) or node.key in _CONVERSIONS:
        return _conversion(node, argument, scope)
    if isinstance(node, exp.Extract) and node.name.upper() in ("YEAR", "DATE"):
        return Step.EXTRACT_YEAR if node.name.upper() == "YEAR" else Step.CAST
    if node.key in _REPEATING or node.key.startswith("dayof") or isinstance(node, exp.AggFunc | exp.Window):
        return None
    return _STEPS.get(node.key, Step.TEXT if node.key in _ASSEMBLING and _is_year_first(node) else Step.OTHER)


def _conversion(node: exp.Expr, argument: exp.Expr, scope: Scope) -> Step:
    target = _target(node, scope)
    if kind_of(argument, scope) == "text" or (isinstance(node, exp.Cast) and not types.is_temporal(target)):
        return Step.TEXT
    if node.args.get("zone"):
        return Step.TIME_ZONE
    return Step.CAST if target == "date" else Step.TIMESTAMP_CAST


def _is_prefix(node: exp.Expr) -> bool:
    return node.text("start") in ("0", "1")


def _is_year_first(node: exp.Expr) -> bool:
    """Whether this starts a date that other partition columns complete, as `year

    '-'` and `year * 100` do.
    """
    return isinstance(node, exp.DPipe | exp.Mul) and isinstance(node.expression, exp.Literal)


def _describe(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        return f"{node.name.lower()}()"
    return f"{node.sql_name().lower()}()" if isinstance(node, exp.Func) else "an expression"
