"""What a dry run must know of a statement's text before it is sent."""

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from dbt_weir.sql.parse import UnreadableError, parse_statements, tokenize
from dbt_weir.sql.trees import as_lower_bound


def is_one_statement(sql: str, dialect: str) -> bool:
    if ";" not in sql:
        return True
    tokens = _tokens(sql, dialect)
    return bool(tokens) and all(token.token_type is not TokenType.SEMICOLON for token in tokens[:-1])


def with_variable(sql: str, dialect: str, name: str, value: str) -> str:
    """Return `sql` with `value` in place of a script variable. Comments and strings stay as they are."""
    for token in reversed(_tokens(sql, dialect)):
        if token.token_type is TokenType.VAR and token.text.lower() == name:
            sql = f"{sql[: token.start]}{value}{sql[token.end + 1 :]}"
    return sql


def without_parameters(condition: str, dialect: str) -> str:
    """Return the parts of an AND that have no parameter such as `$1`, or "" if there is none or it does not parse."""
    try:
        whole = exp.condition(condition, dialect=dialect).unnest()
    except SqlglotError:
        return ""
    parts = whole.flatten() if isinstance(whole, exp.And) else [whole]
    return " and ".join(f"({part.sql(dialect)})" for part in parts if not part.find(exp.Parameter))


def lower_bounds(sql: str, dialect: str, column: str, variable: str) -> list[str]:
    """Return the constant lower bounds in WHERE clauses: those on `column`, and those made from `variable`."""
    try:
        statements = parse_statements(sql, dialect)
    except UnreadableError:
        return []
    found = []
    for subject, bound in (pair for statement in statements for pair in _bounded_below(statement)):
        used = {each.name.lower() for each in bound.find_all(exp.Column)}
        on_column = column.lower() in {each.name.lower() for each in subject.find_all(exp.Column)}
        if not bound.find(exp.Query) and (used == {variable} or (on_column and not used)):
            found.append(bound.sql(dialect=dialect, comments=False))
    return list(dict.fromkeys(found))


def _bounded_below(statement: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """Yield the subject and the bound of each lower bound that a WHERE clause applies to all of its rows."""
    for node in statement.walk():
        if sides := as_lower_bound(node):
            holder = node.find_ancestor(exp.Where, exp.Or, exp.Not, exp.Case, exp.If, exp.Select)
            if isinstance(holder, exp.Where):
                yield sides


def _tokens(sql: str, dialect: str) -> list[Token]:
    try:
        return tokenize(sql, dialect)
    except UnreadableError:
        return []
