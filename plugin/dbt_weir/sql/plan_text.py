"""Reads the SQL-like text in DuckDB's plans: a scan's filters, and the calls that name its files."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from dbt_weir.sql.watermarks import MARK, OPERATORS, Value


@dataclass(frozen=True)
class Comparison:
    column: str
    operator: str
    value: Value


@dataclass(frozen=True)
class IsNull:
    column: str


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class Opaque:
    """A condition that cannot be decided from a column's minimum and maximum."""


Condition = Comparison | IsNull | AllOf | AnyOf | Opaque


@dataclass(frozen=True)
class Filter:
    condition: Condition
    columns: frozenset[str]


@dataclass(frozen=True)
class Call:
    """A table function in a plan, with the SQL of its first argument."""

    function: str
    argument: str


_ALWAYS = AllOf(())
_STRING = r"'(?:[^']|'')*'"
_MARKED = re.compile(
    rf"\(list_value\((?P<column>[^()]+?), (?P<value>(?:{_STRING}|[^,'()]+)(?:::[A-Z_ ]+)?)\) [<>=]+ "
    rf"list_value\((?P=value), (?P=column)\)\), '{MARK} (?P<operator>[<>=]+)'"
)
_DEPTH = {TokenType.L_PAREN: 1, TokenType.L_BRACKET: 1, TokenType.R_PAREN: -1, TokenType.R_BRACKET: -1}


def marked_filters(text: str) -> list[str]:
    """Return, as ordinary filters, the watermark marks in `text` that landed on a bare column."""
    return [f"({mark['column']} {mark['operator']} {mark['value']})" for mark in _MARKED.finditer(text)]


def read_filter(text: str, columns: Collection[str]) -> Filter:
    """Read one filter of a scan. A plan prints names without quotes, so only the table's `columns` tell them apart."""
    found: dict[str, str] = {}

    def placeholder(match: re.Match[str]) -> str:
        if match["name"] is None:
            return match[0]
        return found.setdefault(match["name"], f"weir_column_{len(found)}")

    names = "|".join(re.escape(name) for name in sorted(columns, key=len, reverse=True)) or "(?!)"
    pattern = rf"(?<![\w.:\"])(?P<name>{names})(?![\w(\"])|{_STRING}|(?P<label>optional: )"
    sql = re.sub(pattern, lambda match: "" if match["label"] else placeholder(match), text)
    try:
        # Several file filters are printed with nothing between them.
        tree = sqlglot.parse_one(re.sub(rf"{_STRING}|\)(?=\()", _separate, sql), read="duckdb")
        condition = _condition(tree, {alias: name for name, alias in found.items()})
    except (SqlglotError, RecursionError):
        condition = Opaque()
    return Filter(condition, frozenset(found))


def _separate(match: re.Match[str]) -> str:
    return ") AND " if match[0] == ")" else match[0]


def _condition(node: exp.Expr, names: dict[str, str]) -> Condition:
    node = node.unnest()
    if isinstance(node, exp.And | exp.Or):
        parts = tuple(_condition(part, names) for part in node.flatten())
        return AllOf(parts) if isinstance(node, exp.And) else AnyOf(parts)
    # These filters prune almost nothing, so an estimate that ignores them is still accurate.
    if isinstance(node, exp.Not | exp.NEQ | exp.Column) or node.args.get("negate"):
        return _ALWAYS
    subject = node.this
    if not isinstance(subject, exp.Column) or subject.table or subject.name not in names:
        return Opaque()
    column = names[subject.name]
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        return IsNull(column)
    if isinstance(node, exp.In):
        return AnyOf(tuple(_comparison(column, "=", item) for item in node.expressions))
    if isinstance(node, exp.Between):
        return AllOf((_comparison(column, ">=", node.args["low"]), _comparison(column, "<=", node.args["high"])))
    if operator := OPERATORS.get(type(node)):
        return _comparison(column, operator, node.expression)
    return Opaque()


def _comparison(column: str, operator: str, node: exp.Expr) -> Condition:
    if isinstance(node, exp.Cast) and isinstance(node.this, exp.Literal):
        value = Value(node.to.sql(dialect="duckdb"), node.this.name)
    elif node.is_string:
        value = Value("TEXT", node.name)
    elif node.is_number:
        value = Value("DECIMAL", node.sql())
    else:
        return Opaque()
    return Comparison(column, operator, value)


def table_calls(sql: str, functions: Collection[str]) -> list[Call]:
    """Return the calls of `functions` in the output of `EXPLAIN (SQL)`, in order.

    That text has syntax of DuckDB's own, such as mark joins, so it is read as tokens and not parsed.
    """
    try:
        return list(_calls(sql, sqlglot.tokenize(sql, read="duckdb"), functions))
    except SqlglotError:
        return []


def _calls(sql: str, tokens: list[Token], functions: Collection[str]) -> Iterator[Call]:
    for index, opening in enumerate(tokens):
        if opening.token_type is not TokenType.L_PAREN or index < 2 or tokens[index - 1].text not in functions:
            continue
        depth = 0
        for position in range(index + 1, len(tokens)):
            token = tokens[position]
            depth += _DEPTH.get(token.token_type, 0)
            if depth < 0 or (depth == 0 and token.token_type is TokenType.COMMA):
                yield Call(tokens[index - 1].text, sql[opening.end + 1 : token.start].strip())
                break
