"""Finds filters such as `day >= (select max(day) from t)`, and marks them so that a plan shows where they land."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from dbt_weir.sql.parse import UnreadableError, parse_statements

MARK = "weir_watermark"
# Catalog, schema and table, in lower case. A part that is not written is "".
TableName = tuple[str, str, str]

OPERATORS: dict[type, str] = {exp.EQ: "=", exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="}
_MIRRORED = {"=": "=", ">": "<", ">=": "<=", "<": ">", "<=": ">="}
# A macro or a sequence can hide any work, or a write. These functions are harmless, but unknown to sqlglot.
_HARMLESS = frozenset({"now", "today", "date_add", "to_hours", "to_minutes", "to_seconds", "to_weeks", "to_months"})
_SIMPLE_CLAUSES = frozenset({"expressions", "from_", "where"})
# The value is written into an EXPLAIN, which dbt logs, and text may be personal.
_DATE_TIME_OR_NUMBER = re.compile(
    r"(date|time(stamp)?(tz|_[mn]?s)?|u?(tiny|small|big|huge)int|u?integer"
    r"|real|float|double( precision)?|decimal|numeric)"
    r"(\([\d, ]+\))?( with(out)? time zone)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Value:
    """A warehouse value, as its type and its text."""

    type: str
    text: str


def mark_watermarks(sql: str, evaluate: Callable[[str], Value | None]) -> str:
    """Return DuckDB `sql` with a mark beside each comparison of a column with a watermark that `evaluate` can give.

    Writing the value in the subquery's place would flatter the query: DuckDB pushes a constant through casts and
    `date_trunc`, and a value found at run time only to a bare column. So the comparison stays, and the mark is a filter
    that the optimizer moves to the scan but cannot simplify. The result is for EXPLAIN only.
    """
    lowered = sql.lower()
    if "max" not in lowered and "min" not in lowered:
        return sql
    try:
        statements = [tree for tree in parse_statements(sql, "duckdb") if isinstance(tree, exp.Query)]
        if len(statements) != 1 or not _mark(statements[0], evaluate):
            return sql
        return _text(statements[0])
    except (SqlglotError, UnreadableError, RecursionError):
        return sql


def bound_by_watermarks(sql: str, dialect: str, evaluate: Callable[[str, list[TableName]], Value | None]) -> str:
    """Repeat each comparison of a column with a watermark, with the value in its place. For EXPLAIN only.

    `evaluate` is given the watermark and the tables that it reads.
    """
    if "max" not in sql.lower() and "min" not in sql.lower():
        return sql
    try:
        query, is_bounded = parse_statements(sql, dialect)[0], False
        for where, column, operator, bound in _watermarks(query):
            tables = [(each.catalog.lower(), each.db.lower(), each.name.lower()) for each in bound.find_all(exp.Table)]
            if value := _loggable(evaluate(_text(bound, dialect), tables)):
                constant = f"cast({_text(exp.Literal.string(value.text), dialect)} as {value.type})"
                again = f"{_text(column, dialect)} {operator} {constant}"
                where.set("this", exp.and_(where.this, again, dialect=dialect, copy=False))
                is_bounded = True
        return _text(query, dialect) if is_bounded else sql
    except (SqlglotError, UnreadableError, RecursionError):
        return sql


def _loggable(value: Value | None) -> Value | None:
    return value if value and _DATE_TIME_OR_NUMBER.fullmatch(value.type) else None


def _watermarks(query: exp.Expr) -> list[tuple[exp.Where, exp.Expr, str, exp.Expr]]:
    """Return the WHERE clause, the column, the operator and the watermark of each comparison with a watermark."""
    ctes = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
    return [
        (where, column, operator, bound)
        for where in query.find_all(exp.Where)
        for column, operator, bound in _comparisons(where.this)
        if _is_watermark(bound, ctes)
    ]


def _mark(query: exp.Query, evaluate: Callable[[str], Value | None]) -> bool:
    marked = False
    for where, column, operator, bound in _watermarks(query):
        if value := _loggable(evaluate(_text(bound))):
            mark = _mark_text(_text(column), operator, value)
            where.set("this", exp.and_(where.this, mark, dialect="duckdb", copy=False))
            marked = True
    return marked


def _mark_text(column: str, operator: str, value: Value) -> str:
    # Comparing lists casts the column just as the original does, but hides it from the optimizer's rewrites. The mark
    # must really filter, because DuckDB drops from the plan a filter that every hive partition passes.
    constant = f"cast({_text(exp.Literal.string(value.text))} as {value.type})"
    inclusive = operator if "=" in operator else f"{operator}="
    label = f"'{MARK} {operator}'"
    return f"hash([{column}, {constant}] {inclusive} [{constant}, {column}], {label}) <> hash(false, {label})"


def _comparisons(condition: exp.Expr) -> Iterator[tuple[exp.Expr, str, exp.Expr]]:
    """Yield each (column, operator, bound) that every row must satisfy."""
    condition = condition.unnest()
    if isinstance(condition, exp.And):
        for part in condition.flatten():
            yield from _comparisons(part)
    elif isinstance(condition, exp.Between) and isinstance(condition.this, exp.Column):
        yield condition.this, ">=", condition.args["low"]
        yield condition.this, "<=", condition.args["high"]
    elif operator := OPERATORS.get(type(condition)):
        left, right = condition.this, condition.expression
        if isinstance(left.unnest(), exp.Column):
            yield left, operator, right
        elif isinstance(right.unnest(), exp.Column):
            yield right, _MIRRORED[operator], left


def _is_watermark(bound: exp.Expr, ctes: set[str]) -> bool:
    selects = list(bound.find_all(exp.Select))
    return (
        bool(selects)
        and all(_is_extreme_of_one_table(select, ctes) for select in selects)
        and all(call.name.lower() in _HARMLESS for call in bound.find_all(exp.Anonymous))
        and not bound.find(exp.NextValueFor, exp.Rand, exp.Window, exp.SetOperation, exp.Any, exp.All)
        and not any(isinstance(node, exp.Column) for node in bound.walk(prune=lambda n: isinstance(n, exp.Select)))
    )


def _is_extreme_of_one_table(select: exp.Select, ctes: set[str]) -> bool:
    source = select.args.get("from_")
    table = source.this if source else None
    aggregates = list(select.find_all(exp.AggFunc))
    return (
        isinstance(table, exp.Table)
        and (bool(table.db) or table.name.lower() not in ctes)
        and all(clause in _SIMPLE_CLAUSES for clause, value in select.args.items() if value)
        and bool(aggregates)
        and all(isinstance(aggregate, exp.Max | exp.Min) for aggregate in aggregates)
    )


def _text(node: exp.Expr, dialect: str = "duckdb") -> str:
    return node.sql(dialect=dialect, comments=False, unsupported_level=ErrorLevel.RAISE)
