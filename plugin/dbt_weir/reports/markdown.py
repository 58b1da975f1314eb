"""GitHub's Markdown, in which a name from the user's project is always shown as text."""

import re
from collections.abc import Iterable, Sequence

from dbt_weir.reports.terminal import safe

_MARKUP = re.compile(r"[\\`*\[\]|~$!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
# A word joiner shows as nothing, and keeps a name from becoming a mention, a reference, an emoji or a link.
_LINKS = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=[/\w])|(?<=www)(?=\.)", re.IGNORECASE)


class Markdown(str):
    """A table cell that is already Markdown, so `table` does not escape it."""


def escape(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", safe(text).replace("&", "&amp;").replace("<", "&lt;"))
    return _LINKS.sub("\u2060", escaped)


def table(rows: Iterable[Sequence[str]]) -> str:
    """The first row is the heading. Every cell is escaped unless it is a `Markdown`."""
    heading, *body = ([cell if isinstance(cell, Markdown) else escape(cell) for cell in row] for row in rows)
    first, *others = (f"| {' | '.join(row)} |" for row in (heading, *body))
    return "\n".join([first, "|---" * len(heading) + "|", *others])


def code_block(lines: Iterable[str], language: str) -> str:
    """The fence is longer than any run of backticks inside, so that no line can close it."""
    body = "\n".join(map(safe, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"
