"""A Jinja context in which a model can read the warehouse but change nothing and print nothing."""

import re
from typing import Any

from dbt_common.clients.agate_helper import empty_table
from dbt_common.exceptions import DbtRuntimeError

# What follows a comment that is never closed is captured, so that it is read once and kept.
_COMMENT_OR_QUOTED = re.compile(r"""--[^\n]*|/\*.*?\*/|(/\*.*)|'[^']*'|"[^"]*"|`[^`]*`""", re.DOTALL)
_QUERY = re.compile(r"[\s(]*(?:select|with|from|values|show|desc|describe)\b", re.IGNORECASE)
_WRITES_TOO = re.compile(
    r";\s*\S|\b(?:into|nextval|setval|update|delete)\b|\b(?:insert|merge)\b(?!\s*\()", re.IGNORECASE
)
_READING_METHOD = re.compile(
    r"(?:get|list|check|is|can|convert|parse|describe|catalog|supports|uses?|valid|escape|quote|nest|external)(?:_\w+)?"
    r"|already_exists|location_exists|behavior|config|dispatch|type|Relation|Column"
)


class SideEffectError(DbtRuntimeError):
    def __init__(self) -> None:
        super().__init__("it needs to write to the warehouse while it compiles, which weir never does for it")


class ReadOnlyAdapter:
    """Stands in for `adapter`. A write is skipped; SQL that might depend on one is not compiled at all."""

    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter
        self._skipped_a_write = False

    def execute(self, sql: str, auto_begin: bool = False, fetch: bool = False, limit: int | None = None) -> Any:
        bare = _COMMENT_OR_QUOTED.sub(r" \1", sql)
        if not _QUERY.match(bare) and not re.search(r"\breturning\b", bare, re.IGNORECASE):
            self._skipped_a_write = True
            return "OK", empty_table()  # type: ignore[no-untyped-call]
        # Warehouses disagree on where a string with a backslash ends, so then the strings are searched too.
        if self._skipped_a_write or _WRITES_TOO.search(sql if "\\" in sql else bare) or not _QUERY.match(bare):
            raise SideEffectError
        return self._adapter.execute(sql, auto_begin=False, fetch=fetch, limit=limit)

    def commit(self) -> None:
        """There is nothing to commit."""

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._adapter, name)
        if _READING_METHOD.fullmatch(name) or not callable(member):
            return member
        return _refuse


def confine(context: dict[str, Any]) -> None:
    quiet = {
        "adapter": ReadOnlyAdapter(context["adapter"]),
        "exceptions": {**context["exceptions"], "warn": _nothing},
        "log": _nothing,
        "print": _nothing,
        "write": _nothing,
    }
    context.update(quiet)
    context["builtins"].update(quiet)


def _nothing(*args: object, **kwargs: object) -> str:
    return ""


def _refuse(*args: object, **kwargs: object) -> None:
    raise SideEffectError
