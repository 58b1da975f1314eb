"""Where each named entry of a dbt properties file begins and ends.

A YAML parser that keeps positions takes seconds on a large project's files, and only names and lines are needed.
"""

import re

from msgspec import Struct

_LINE = re.compile(r"""( *)(- +)?\{? *(?:["']?([\w+-]+)["']? *:(?: +(.*))?$)?""")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_SCALAR = re.compile(r""""([^"]*)"|'([^']*)'|([^,}]*)""")
_PROSE = ("description", "reason")


class Entry(Struct):
    """An item of a list, such as one model or one column. Lines count from 0, and `end` is past the last."""

    # The key of the list: "models", "tables", "columns", ...
    section: str
    indent: int
    start: int
    end: int
    name: str = ""
    name_line: int = 0
    children: dict[tuple[str, str], "Entry"] = {}

    def child(self, section: str, name: str) -> "Entry | None":
        return self.children.get((section, name.lower()))


class Outline(Struct, frozen=True):
    lines: list[str]
    # The same lines in lower case, with comments and prose left out.
    code: list[str]
    root: Entry


def outline(text: str) -> Outline:
    lines = text.split("\n")
    code = [""] * len(lines)
    root = Entry("", -1, 0, len(lines))
    entries = [root]
    # The last key seen at each indent, which names the list that follows it.
    keys: list[tuple[int, str]] = []
    prose_indent = None
    for number, line in enumerate(lines):
        bare = (_COMMENT.sub("", line) if "#" in line else line).rstrip().lower()
        match = _LINE.match(bare)
        if not bare or not match:
            continue
        indent, dash, key, value = len(match[1]), match[2], match[3], match[4] or ""
        if prose_indent is not None and indent > prose_indent:
            continue
        _close(entries, indent, number)
        while keys and keys[-1][0] >= indent + bool(dash):
            keys.pop()
        if dash:
            entries.append(Entry(keys[-1][1] if keys else "", indent, number, len(lines)))
            indent += len(dash)
        if key == "name" and len(entries) > 1 and not entries[-1].name and _is_direct(keys, entries[-1]):
            _name(entries[-2], entries[-1], value, number)
        if key:
            keys.append((indent, key))
        prose_indent = indent if key in _PROSE or value[:1] in ("|", ">") else None
        code[number] = "" if key in _PROSE else bare
    return Outline(lines, code, root)


def _close(entries: list[Entry], indent: int, number: int) -> None:
    while entries[-1].indent >= indent:
        entries.pop().end = number


def _is_direct(keys: list[tuple[int, str]], entry: Entry) -> bool:
    """Whether a key belongs to the entry itself, and not to a mapping inside it, such as its owner."""
    return not keys or keys[-1][0] <= entry.indent


def _name(parent: Entry, entry: Entry, value: str, number: int) -> None:
    scalar = _SCALAR.match(value)
    entry.name = "".join(scalar.groups("")).strip() if scalar else value
    entry.name_line = number
    parent.children.setdefault((entry.section, entry.name), entry)
