"""Finds what a script would write to. It works on tokens, since no parser knows every engine's MERGE and DDL."""

from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import groupby

from msgspec import Struct
from sqlglot.tokenizer_core import Token, TokenType

from dbt_weir.sql.parse import UnreadableError, tokenize

# These change nothing that outlasts the connection, unless a write is nested in them.
_HARMLESS = {
    *("select", "with", "from", "values", "(", "table", "pivot", "unpivot", "show", "desc", "describe", "summarize"),
    *("begin", "start", "commit", "rollback", "set", "reset", "install", "load", "declare"),
}
_DML = {"insert", "merge", "update", "delete"}
_DDL = {"create", "drop", "alter", "truncate", "comment", "analyze", "refresh"}
# What may stand between the first word of DDL and its object's name.
_MODIFIERS = {
    *("or", "replace", "temp", "temporary", "unlogged", "transient", "secure"),
    *("on", "materialized", "if", "not", "exists"),
}
# dbt sends these for a model's `query_tag` and `snowflake_warehouse`.
_SESSION_SETTINGS = (["alter", "session"], ["use", "warehouse"])
_OBJECTS = {"table", "view", "schema", "column", "macro", "function", "sequence", "type"}


class Effect(Enum):
    RELATION = "relation"
    # It creates something that only its own connection sees.
    TEMPORARY = "temporary"
    FILE = "file"
    UNKNOWN = "unknown"


class Write(Struct, frozen=True):
    effect: Effect
    # A name's parts in lower case, a file's path, or the first word of a statement whose effect is unknown.
    target: tuple[str, ...]


def writes(script: str, dialect_name: str) -> list[Write]:
    try:
        tokens = tokenize(script, dialect_name)
    except UnreadableError:
        return [Write(Effect.UNKNOWN, ("unreadable",))]
    groups = groupby(tokens, lambda token: token.token_type is TokenType.SEMICOLON)
    return [write for is_end, group in groups if not is_end for write in _of_statement(list(group))]


def _of_statement(tokens: Sequence[Token]) -> Iterator[Write]:
    words = [_word(token) for token in tokens]
    first, nested = words[0], list(_nested(tokens, words))
    yield from nested
    if words[:2] in _SESSION_SETTINGS:
        return
    if first in _DDL:
        yield from _of_ddl(tokens, words)
    elif first == "copy":
        yield _of_copy(tokens, words)
    elif first == "explain":
        # The tokenizer leaves the rest as one string. With ANALYZE, the statement is run.
        if any("analy" in token.text.lower() for token in tokens):
            yield Write(Effect.UNKNOWN, (first,))
    elif words[:2] == ["load", "data"]:
        yield Write(Effect.UNKNOWN, ("load data",))
    elif first not in _HARMLESS and not (first in _DML and nested):
        yield Write(Effect.UNKNOWN, (first,))


def _nested(tokens: Sequence[Token], words: Sequence[str]) -> Iterator[Write]:
    """Yield the writes that can appear anywhere in a statement, such as after a WITH clause."""
    padded = ["(", *words, "", "", ""]
    for index, word in enumerate(words):
        before, after = padded[index], padded[index + 2]
        opens = before in ("(", ")")
        # `unpivot ... into name n value v` names columns.
        is_into = word == "into" and before not in (".", "as") and not (after == "name" and "unpivot" in words[:index])
        if is_into or (word == "overwrite" and before == "insert" and after not in ("into", "directory", "local")):
            yield _relation(tokens, index + 1 + (after == "table" and padded[index + 3] != "."))
        elif word == "delete" and after == "from" and opens:
            yield _relation(tokens, index + 2)
        elif word == "update" and opens and after not in (",", ")", "from", "as") and "set" in words[index:]:
            yield _relation(tokens, index + 1)
        elif word in ("nextval", "setval") and after == "(":
            yield Write(Effect.UNKNOWN, (word,))


def _of_ddl(tokens: Sequence[Token], words: Sequence[str]) -> Iterator[Write]:
    start, has_object = 1, False
    while start < len(words) - 1 and words[start + 1] != ".":
        if words[start] in _OBJECTS and not has_object:
            has_object = True
        elif words[start] not in _MODIFIERS:
            break
        start += 1
    if not has_object and words[0] not in ("truncate", "analyze"):
        yield Write(Effect.UNKNOWN, (" ".join(words[: start + 1]),))
        return
    name = _name(tokens, start)
    is_temporary = words[0] == "create" and not {"temp", "temporary"}.isdisjoint(words[:start])
    yield Write(Effect.TEMPORARY if is_temporary else Effect.RELATION, name)
    end = start + 2 * len(name) - 1
    if words[end : end + 1] == [","]:
        yield Write(Effect.UNKNOWN, (f"{words[0]} of several objects",))
    # A bare new name stays in its schema.
    if words[end : end + 2] == ["rename", "to"] and len(moved := _name(tokens, end + 2)) > 1:
        yield Write(Effect.RELATION, moved)
    if words[end : end + 2] == ["swap", "with"]:
        yield _relation(tokens, end + 2)


def _of_copy(tokens: Sequence[Token], words: Sequence[str]) -> Write:
    depth = 0
    for index, word in enumerate(words[:-1]):
        depth += (word == "(") - (word == ")")
        if depth == 0 and word == "from" and index > 1:
            return _relation(tokens, 1)
        if depth == 0 and word == "to" and tokens[index + 1].token_type is TokenType.STRING:
            return Write(Effect.FILE, (tokens[index + 1].text,))
    return Write(Effect.UNKNOWN, ("copy",))


def _relation(tokens: Sequence[Token], start: int) -> Write:
    return Write(Effect.RELATION, _name(tokens, start))


def _name(tokens: Sequence[Token], start: int) -> tuple[str, ...]:
    end = start + 1
    while end < len(tokens) and tokens[end].token_type is TokenType.DOT:
        end += 2
    return tuple(token.text.lower() for token in tokens[start:end:2])


def _word(token: Token) -> str:
    """Return the token in lower case, or "" if it is quoted and so cannot be a keyword."""
    is_quoted = token.token_type is TokenType.IDENTIFIER or token.token_type.name.endswith("STRING")
    return "" if is_quoted else token.text.lower()
