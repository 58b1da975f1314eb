"""Compiled SQL to one syntax tree, within stated limits."""

import logging
import re

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

MAX_CHARACTERS = 5_000_000
# The compiled parser recurses on the C stack, where an overflow cannot be caught.
MAX_NESTING = 100

_OPENS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE}
_CLOSES = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END}
_PREFIXES = {TokenType.NOT, TokenType.DASH, TokenType.PLUS, TokenType.TILDE}
_DECLARE = re.compile(r"\bdeclare\s+(\w+(?:\s*,\s*\w+)*)", re.IGNORECASE)

# sqlglot logs the text of a statement that it cannot parse, which may hold personal values.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


class UnreadableError(Exception):
    """The SQL cannot be analysed. The message says why, and quotes none of it."""


def parse_statements(sql: str, dialect_name: str) -> list[exp.Expr]:
    if len(sql) > MAX_CHARACTERS:
        raise UnreadableError(f"its SQL is longer than the limit of {MAX_CHARACTERS:,} characters")
    dialect = Dialect.get_or_raise(dialect_name)
    try:
        tokens = dialect.tokenize(sql)
        _check_nesting(tokens)
        statements = dialect.parser().parse(tokens, sql)
    except ParseError as error:
        line = error.errors[0].get("line") if error.errors else None
        raise UnreadableError("its SQL does not parse" + (f" at compiled line {line}" if line else "")) from None
    except SqlglotError:
        raise UnreadableError("its SQL does not parse: a quote or a comment may be left open") from None
    return [statement for statement in statements if statement and not isinstance(statement, exp.Semicolon)]


def script_variables(*scripts: str) -> frozenset[str]:
    declared = (match[1] for script in scripts for match in _DECLARE.finditer(script))
    # dbt-bigquery declares _dbt_max_partition itself, before an insert_overwrite.
    return frozenset({"_dbt_max_partition", *(name.strip().lower() for names in declared for name in names.split(","))})


def _check_nesting(tokens: list[Token]) -> None:
    depth = prefixes = 0
    for token in tokens:
        kind = token.token_type
        if kind in _OPENS:
            depth += 1
        elif kind in _CLOSES:
            depth -= depth > 0
        elif kind in _PREFIXES:
            prefixes += 1
        else:
            prefixes = 0
            continue
        if depth + prefixes > MAX_NESTING:
            raise UnreadableError(f"its SQL nests deeper than the limit of {MAX_NESTING} levels")
