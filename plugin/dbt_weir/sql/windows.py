"""Finds where a compiled query filters by its window of days, and writes queries about the rows that it filters."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import ErrorLevel

from dbt_weir.sql.determinism import volatility
from dbt_weir.sql.parse import UnreadableError, parse_statements
from dbt_weir.sql.relations import Relations, key_of
from dbt_weir.sql.trees import operands, own_nodes

_CLAUSES = ("where", "having", "qualify")
_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)


class Undated(NamedTuple):
    """Rows that no window selects, because their date is missing or out of range."""

    # Such as "sold_on is NULL".
    reason: str
    # Selects the rows that the window's filter drops for that reason.
    sql: str


class _Filter(NamedTuple):
    """The conditions by which one SELECT limits one of its dates to the window."""

    select: exp.Select
    dated: exp.Expr
    conditions: list[exp.Expr]


def undated_rows(sql: str, dialect: str, start: str, end: str) -> list[Undated]:
    """Return queries for the rows that no window will ever take. Raise UnreadableError if no filter is found."""
    tree = _query(sql, dialect)
    found = []
    for index in range(len(_filters(tree, start, end))):
        for is_null in (True, False):
            filters = _filters(tree.copy(), start, end)
            own = filters[index]
            # A row may lack two dates, so the window on the other one must not hide it.
            for other in (other for other in filters if other.select is own.select and other is not own):
                for condition in other.conditions:
                    _put(condition, exp.or_(condition, _is_null(other.dated), _is_last(other.dated)))
            test = _is_null(own.dated) if is_null else _is_last(own.dated)
            kept = exp.func("coalesce", exp.and_(*own.conditions), exp.false())
            reason = f"{own.dated.sql(dialect, comments=False)} is {'NULL' if is_null else f'{date.max} or later'}"
            found.append(Undated(reason, _rows_of(own, exp.and_(test, exp.not_(kept)), dialect)))
    if not found:
        raise UnreadableError("no filter in its SQL compares a column with window.start")
    return found


def first_days(sql: str, dialect: str, start: str, end: str) -> list[str]:
    """Return a query for each input that the window bounds: the first time and the row count of its first days."""
    tree = _query(sql, dialect)
    queries = []
    for index in range(len(_filters(tree, start, end))):
        own = _filters(tree.copy(), start, end)[index]
        if any(_mentions(condition, end) for condition in own.conditions):
            dated = exp.alias_(exp.cast(own.dated, "timestamp"), "weir_at")
            rows = _rows_of(own, exp.not_(_is_null(own.dated)), dialect, dated)
            days = "group by cast(weir_at as date) order by 1 limit 8"
            queries.append(f"select min(weir_at), count(*) from (\n{rows}\n) as filtered {days}")
    return queries


def without_filters(sql: str, dialect: str, start: str, end: str, views: Mapping[str, str]) -> str:
    """Return the query with each of `views` written out, and with no filter but the window and those that join.

    What this query lacks is missing from the sources, whatever the model and its views choose to leave out.
    """
    relations = Relations(((name, name) for name in views), dialect)

    def expanded(text: str, above: frozenset[str]) -> exp.Expr:
        tree = _query(text, dialect)
        for table in list(tree.find_all(exp.Table)):
            if table.db and (name := relations.find(key_of(table))) and name not in above:
                alias = table.args.get("alias") or exp.TableAlias(this=table.this)
                table.replace(exp.Subquery(this=expanded(views[name], above | {name}), alias=alias))
        return tree

    def is_choice(condition: exp.Expr) -> bool:
        joins = isinstance(condition, exp.EQ) and all(side.find(exp.Column) for side in condition.iter_expressions())
        # A filter on the clock is how a view lets history expire.
        follows = any(isinstance(node, exp.Query) or volatility(node) for node in condition.walk())
        return not (joins or follows or _mentions(condition, start) or _mentions(condition, end))

    tree = expanded(sql, frozenset())
    for select in list(tree.find_all(exp.Select)):
        if not select.find_ancestor(exp.Condition, exp.Lateral):
            select.set("distinct", None)
            for condition in filter(is_choice, list(_conditions(select, joins=False))):
                condition.replace(exp.true())
    return _text(tree, dialect)


def summarises(sql: str, dialect: str) -> bool:
    """Return whether one row of the result may stand for several rows that were read."""
    return _query(sql, dialect).find(exp.AggFunc, exp.Group) is not None


def _query(sql: str, dialect: str) -> exp.Expr:
    statements = parse_statements(sql, dialect)
    if len(statements) != 1:
        raise UnreadableError("its SQL is not one query")
    return statements[0]


def _text(tree: exp.Expr, dialect: str) -> str:
    return tree.sql(dialect, comments=False, unsupported_level=ErrorLevel.IGNORE)


def _conditions(select: exp.Select, *, joins: bool) -> Iterator[exp.Expr]:
    clauses = [clause.this for key in _CLAUSES if (clause := select.args.get(key))]
    clauses += [join.args["on"] for join in select.args.get("joins") or () if joins and join.args.get("on")]
    return (condition for clause in clauses for condition in operands(clause))


def _mentions(node: exp.Expr, day: str) -> bool:
    return any(isinstance(inner, exp.Literal) and inner.name.startswith(day) for inner in own_nodes(node))


def _compared(condition: exp.Expr, day: str) -> Iterator[exp.Expr]:
    for comparison in (node for node in own_nodes(condition) if isinstance(node, _COMPARISONS)):
        sides = list(comparison.iter_expressions())
        if any(_mentions(side, day) and not side.find(exp.Column) for side in sides):
            yield from (side for side in sides if side.find(exp.Column))


def _filters(tree: exp.Expr, start: str, end: str) -> list[_Filter]:
    found = []
    # A correlated subquery cannot run by itself.
    for select in (one for one in tree.find_all(exp.Select) if not one.find_ancestor(exp.Exists, exp.Lateral)):
        conditions = list(_conditions(select, joins=True))
        for dated in dict.fromkeys(side for condition in conditions for side in _compared(condition, start)):
            own = [one for one in conditions if dated in (*_compared(one, start), *_compared(one, end))]
            found.append(_Filter(select, dated.copy(), own))
    return found


def _is_null(dated: exp.Expr) -> exp.Expr:
    """Return a test for NULL. It tests the column inside a cast, because a warehouse can skip files by that."""
    while type(dated) is exp.Cast:
        dated = dated.this
    return dated.copy().is_(exp.null())


def _is_last(dated: exp.Expr) -> exp.Expr:
    return dated.copy() >= exp.cast(f"'{date.max}'", "date")


def _put(old: exp.Expr, new: exp.Expr) -> None:
    old.replace(exp.paren(new))


def _rows_of(own: _Filter, condition: exp.Expr, dialect: str, output: exp.Expr | None = None) -> str:
    """Return the filter's SELECT as a query of its own, with `condition` in place of the window. This edits it."""
    select, first = own.select, own.conditions[0]
    clause = first.find_ancestor(exp.Join, exp.Where, exp.Having, exp.Qualify)
    if isinstance(clause, exp.Join):
        clause.set("side", None)
        clause.set("kind", None)
    _put(first, condition)
    for other in own.conditions[1:]:
        other.replace(exp.true())
    dropped = ["order", "limit", "offset", "distinct"]
    if isinstance(clause, exp.Join | exp.Where):
        dropped += ["group", "having", "qualify"]
        select.set(
            "expressions", list(filter(_is_of_one_row(select), select.expressions)) or [exp.alias_("1", "found")]
        )
    for key in dropped:
        select.set(key, None)
    if output:
        select.append("expressions", output)
    return _text(_with_its_ctes(select), dialect)


def _is_of_one_row(select: exp.Select) -> Callable[[exp.Expr], bool]:
    """Return a test of whether an expression uses only one row. With GROUP BY, an unknown function may aggregate."""
    several = (exp.AggFunc, exp.Window, *([exp.Anonymous] if select.args.get("group") else []))
    return lambda output: output.find(*several) is None


def _with_its_ctes(select: exp.Select) -> exp.Expr:
    """Put each WITH clause that the SELECT can see around it, from the nearest outwards."""
    query: exp.Expr = select.copy()
    inner: exp.Expr = select
    cte = None
    while (outer := inner.parent) is not None:
        cte = inner if isinstance(inner, exp.CTE) else cte
        if clause := outer.args.get("with_"):
            is_inside = clause is inner and cte is not None and not clause.recursive
            if visible := clause.expressions[: cte.index if is_inside and cte else None]:
                query = exp.select("*").from_(exp.Subquery(this=query, alias="filtered"), copy=False)
                query.set("with_", exp.With(expressions=[one.copy() for one in visible], recursive=clause.recursive))
        inner = outer
    return query
