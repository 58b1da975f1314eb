"""Holds back what a user's Jinja may send at a moment when the gate could not undo it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# What follows a comment that is never closed is captured, so that it is read once and kept.
_COMMENT_OR_QUOTED = re.compile(r"""--[^\n]*|/\*.*?\*/|(/\*.*)|"[^"]*"|'[^']*'|\$\$.*?\$\$""", re.DOTALL)
_ENDS = re.compile(r"(?:^|;)\s*(?:commit|end|rollback|abort)\b", re.IGNORECASE)
_refused: ContextVar[list[str] | None] = ContextVar("weir_refused", default=None)
_screen: ContextVar[Callable[[str], None] | None] = ContextVar("weir_screen", default=None)
_rewrite: ContextVar[Callable[[str], str] | None] = ContextVar("weir_rewrite", default=None)


@contextmanager
def rewriting(rewrite: Callable[[str], str]) -> Iterator[None]:
    """Meanwhile this thread sends what `rewrite` makes of each script."""
    token = _rewrite.set(rewrite)
    try:
        yield
    finally:
        _rewrite.reset(token)


@contextmanager
def screening(screen: Callable[[str], None]) -> Iterator[None]:
    """Meanwhile `screen` sees each of this thread's statements before it is sent, and may raise."""
    token = _screen.set(screen)
    try:
        yield
    finally:
        _screen.reset(token)


@contextmanager
def held_open() -> Iterator[list[str]]:
    """Meanwhile this thread commits nothing. The list gets the statements that would have, which are not sent."""
    refused: list[str] = []
    token = _refused.set(refused)
    try:
        yield refused
    finally:
        _refused.reset(token)


def commit(original: Callable[..., Any], manager: Any) -> Any:
    """A test that commits a table of its own can read it just as well uncommitted."""
    return original(manager) if _refused.get() is None else None


def add_query(original: Callable[..., Any], manager: Any, sql: str, *args: Any, **kwargs: Any) -> Any:
    if rewrite := _rewrite.get():
        sql = rewrite(sql)
    if screen := _screen.get():
        screen(sql)
    refused = _refused.get()
    if refused is not None and _ENDS.search(_COMMENT_OR_QUOTED.sub(r" \1", sql)):
        refused.append(sql)
        raise RuntimeError("a test may not end the gate's transaction")
    return original(manager, sql, *args, **kwargs)
