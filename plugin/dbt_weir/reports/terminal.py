"""Text for a terminal. Control characters in users' names are escaped, and colour is used only on request."""

import re
from collections.abc import Callable, Sequence

Paint = Callable[[str, str], str]

# Control characters, line separators, and the marks that reorder text on the screen.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LISTED, _LIST_WIDTH = 4, 90
_CODES = {
    **dict.fromkeys(("fail", "blocked"), "1;31"),
    "warn": "1;33",
    **dict.fromkeys(("unverified", "not-verified"), "1;35"),
    **dict.fromkeys(("pass", "approved"), "1;32"),
    **dict.fromkeys(("waived", "not-run", "faint"), "2"),
    "strong": "1",
}


def safe(text: str) -> str:
    """Return the text as one line, in which nothing can move the cursor or pose as another line of the report."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: " " if match[0] in "\t\n" else ascii(match[0])[1:-1], text)


def plain(text: str, style: str) -> str:
    return text


def coloured(text: str, style: str) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], noun: str = "") -> str:
    """Return a list that fits on a line: `a, b, c, d and 86 more`, or with a noun `... and 86 more models`."""
    if len(names) <= _LISTED + 1 and len(", ".join(names)) <= _LIST_WIDTH:
        return ", ".join(names)
    shown = list(names[:_LISTED])
    while len(shown) > 1 and len(", ".join(shown)) > _LIST_WIDTH:
        shown.pop()
    left = len(names) - len(shown)
    more = count(left, f"more {noun}") if noun else f"{left:,} more"
    return ", ".join(shown) + (f" and {more}" if left else "")


def table(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """Return one line for each row, with the columns aligned and every cell made safe."""
    cells = [[safe(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
