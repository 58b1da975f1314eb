"""Lets the publication gate inspect, change or refuse the statements that a user's Jinja sends through dbt."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

# What follows a comment that is never closed is captured, so that it is read once and kept.
_COMMENT_OR_QUOTED = re.compile(r"""--[^\n]*|/\*.*?\*/|(/\*.*)|"[^"]*"|'[^']*'|\$\$.*?\$\$""", re.DOTALL)
_ENDS = re.compile(r"(?:^|;)\s*(?:commit|end|rollback|abort)\b", re.IGNORECASE)
_refused: ContextVar[list[str] | None] = ContextVar("weir_refused", default=None)
_screen: ContextVar[Callable[[str], None] | None] = ContextVar("weir_screen", default=None)
_rewrite: ContextVar[Callable[[str], str] | None] = ContextVar("weir_rewrite", default=None)


@contextmanager
def setting(variable: ContextVar[T | None], value: T) -> Iterator[T]:
    """Give the variable this value, in this thread, until the block ends."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def rewriting(rewrite: Callable[[str], str]) -> AbstractContextManager[object]:
    """Inside the block, this thread sends what `rewrite` makes of each script."""
    return setting(_rewrite, rewrite)


def screening(screen: Callable[[str], None]) -> AbstractContextManager[object]:
    """Inside the block, `screen` sees each of this thread's statements before it is sent, and may raise."""
    return setting(_screen, screen)


def held_open() -> AbstractContextManager[list[str]]:
    """Inside the block, this thread commits nothing. Statements that would commit are not sent, but listed."""
    return setting(_refused, [])


def show(sql: str) -> None:
    """Show this thread's screen a statement, or one that stands for a change which the adapter makes with no SQL."""
    if screen := _screen.get():
        screen(sql)


def commit(original: Callable[..., Any], manager: Any) -> Any:
    """A test that commits a table of its own can read it just as well uncommitted."""
    return original(manager) if _refused.get() is None else None


def add_query(original: Callable[..., Any], manager: Any, sql: str, *args: Any, **kwargs: Any) -> Any:
    if rewrite := _rewrite.get():
        sql = rewrite(sql)
    show(sql)
    refused = _refused.get()
    if refused is not None and _ENDS.search(_COMMENT_OR_QUOTED.sub(r" \1", sql)):
        refused.append(sql)
        raise RuntimeError("a test may not end the gate's transaction")
    return original(manager, sql, *args, **kwargs)
