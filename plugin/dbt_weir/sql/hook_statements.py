"""The statements of a hook, and what each would do."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct
from sqlglot.tokenizer_core import TokenType

from dbt_weir.sql.parse import UnreadableError, tokenize
from dbt_weir.sql.writes import Effect, Write, writes

_WORD = re.compile(r"\w+")
# Functions that reach a file, a service or another database, which no rollback undoes.
_SENDS = re.compile(
    r"\b(?:dblink(?:_exec|_send_query)?|lo_export|pg_file_write|query_export_to_s3|http_(?:post|put|patch)"
    r"|(?:postgres|mysql)_execute)\s*\(",
    re.IGNORECASE,
)
# Matches COPY ... TO in a function's body or a DO block, where the statement may be built as text.
_COPIES_OUT = re.compile(r"\bcopy\b[^;]*\bto\b", re.IGNORECASE)


class Statement(Struct, frozen=True):
    text: str
    # Its first word, in lower case.
    verb: str
    # All its words in lower case, those in strings too.
    words: frozenset[str]
    writes: tuple[Write, ...]

    @property
    def tables(self) -> set[tuple[str, ...]]:
        """Return the names of the relations that it writes."""
        return {write.target for write in self.writes if write.effect in (Effect.RELATION, Effect.TEMPORARY)}

    @property
    def commits(self) -> bool:
        return self.verb in ("commit", "end")


def statements(script: str, dialect: str) -> list[Statement]:
    try:
        tokens = tokenize(script, dialect)
    except UnreadableError:
        return [_statement(script, "", dialect)]
    found: list[Statement] = []
    start, verb = 0, None
    for token in tokens:
        if token.token_type is TokenType.SEMICOLON:
            found += [] if verb is None else [_statement(script[start : token.start], verb, dialect)]
            start, verb = token.end + 1, None
        elif verb is None:
            verb = token.text.lower()
    return found if verb is None else [*found, _statement(script[start:], verb, dialect)]


def as_one(script: str, parts: Sequence[Statement]) -> Statement:
    """Return a script as one statement, for an engine on which its parts share variables and temporary tables."""
    verb = next((part.verb for part in parts if part.verb == "export"), parts[0].verb)
    words = frozenset(word for part in parts for word in part.words)
    return Statement(script, verb, words, tuple(write for part in parts for write in part.writes))


def _statement(text: str, verb: str, dialect: str) -> Statement:
    return Statement(text, verb, frozenset(_WORD.findall(text.lower())), tuple(writes(text, dialect)))


def exports(statement: Statement, routines: Mapping[str, str | None]) -> bool:
    """Whether it sends rows out of the database. `routines` has each function's source, or None if it is not SQL."""
    if statement.verb in ("copy", "export", "unload"):
        return not statement.tables
    if _only_names_functions(statement):
        return False
    if _SENDS.search(statement.text) or (statement.verb in ("do", "") and _COPIES_OUT.search(statement.text)):
        return True
    sources = called_sources(statement, routines)
    return any(source is None or _SENDS.search(source) or _COPIES_OUT.search(source) for source in sources)


def called_sources(statement: Statement, routines: Mapping[str, str | None]) -> list[str | None]:
    """Return the source of each function that the statement calls, directly or through another function."""
    called = [] if _only_names_functions(statement) else list(statement.words & routines.keys())
    for name in called:
        called += (routines.keys() & set(_WORD.findall((routines[name] or "").lower()))).difference(called)
    return [routines[name] for name in called]


def _only_names_functions(statement: Statement) -> bool:
    defines = statement.verb in ("create", "drop", "alter", "grant", "revoke", "comment")
    return defines and "select" not in statement.words
