"""Finds the node that a table name or a file in the SQL refers to."""

import re
from collections.abc import Iterable
from functools import cache

from sqlglot import exp

from dbt_weir.sql.parse import UnreadableError, parse_statements

Key = tuple[str, ...]
# The prefix of the CTE in which dbt inlines an ephemeral model.
EPHEMERAL = "__dbt__cte__"

_PART = r'"((?:[^"]|"")+)"|`([^`]+)`|([\w$*-]+)'
_DOTTED = re.compile(rf"(?:{_PART})(?:\.(?:{_PART}))*")
_SYSTEM_SCHEMAS = {"information_schema", "pg_catalog", "account_usage", "organization_usage"}
_SYSTEM_TABLES = ("pg_", "svv_", "stl_", "svl_", "stv_", "__tables__", "information_schema.")


class Relations:
    """Finds nodes by name. A name with fewer parts matches one with more, as a search path would make it."""

    def __init__(self, spellings: Iterable[tuple[str, str]], dialect: str) -> None:
        self._by_last: dict[str, list[tuple[Key, str]]] = {}
        self.has_subqueries = False
        for node, spelling in spellings:
            self.has_subqueries |= spelling.startswith("(")
            if key := _key_of_text(spelling, dialect):
                self._by_last.setdefault(key[-1], []).append((key, node))

    def find(self, key: Key) -> str | None:
        candidates = self._by_last.get(key[-1], ())
        exact = [node for known, node in candidates if known == key]
        if exact:
            return exact[0]
        close = {node for known, node in candidates if known[-len(key) :] == key[-len(known) :]}
        return close.pop() if len(close) == 1 else None


def key_of(item: exp.Expr) -> Key:
    """Return a table's name as lower-case parts. A file function or a subquery has one part, which is its text."""
    if isinstance(item, exp.Table) and isinstance(item.this, exp.Identifier | exp.Dot):
        return tuple(part.name.lower() for part in item.parts)
    return (item.this.sql(comments=False).lower(),)


def is_erasure_record(key: Key) -> bool:
    """Whether this is a table that weir_is_erased reads. Those hold none of the project's data."""
    return len(key) > 1 and key[-1] in ("erased_subjects", "erasure_key") and key[-2].endswith("_weir")


def is_system_table(key: Key) -> bool:
    return key == ("dual",) or not _SYSTEM_SCHEMAS.isdisjoint(key[:-1]) or key[-1].startswith(_SYSTEM_TABLES)


@cache
def _key_of_text(spelling: str, dialect: str) -> Key | None:
    if _DOTTED.fullmatch(spelling):
        parts: list[str] = []
        for quoted, ticked, bare in re.findall(_PART, spelling.lower()):
            parts += (
                ticked.split(".") if ticked and dialect == "bigquery" else [quoted.replace('""', '"') or ticked or bare]
            )
        return tuple(parts)
    try:
        clause = parse_statements(f"select * from {spelling}", dialect)[0].args.get("from_")
    except UnreadableError:
        return None
    return key_of(clause.this) if clause and isinstance(clause.this.this, exp.Expr) else None
