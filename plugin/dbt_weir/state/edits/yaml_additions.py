"""Additions at any depth of a YAML file, and new orders for its lists, which leave every other byte as it was."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import yaml

from dbt_weir.project.yaml_loader import load_yaml
from dbt_weir.state.edits.yaml_edits import Span, column_of, is_null, line_end_of, root_of, split_bom, where_lines_go

_STYLE: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 10**6}


class _Indented(yaml.SafeDumper):
    """Indents a list under its key, as dbt's documentation does."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def load(source: str) -> Any:
    return load_yaml(split_bom(source)[1])


def with_additions(source: str, wanted: dict[str, Any]) -> str | None:
    """Return the text edited to read as `wanted`, which may only add keys and append items.

    Return None where that cannot be done safely, as when an anchor would carry an addition to another place too.
    """
    bom, text = split_bom(source)
    line_end, old = line_end_of(text), load(text)
    ended = text if not text or text.endswith(("\n", "\r")) else text + line_end
    if old is None:
        insertions = [(len(ended), _block(wanted, 0, line_end))]
    else:
        insertions = list(_insertions(ended, root_of(ended), old, wanted, 0))
    parts: list[str] = []
    done = 0
    # The sort is stable, so at one place the innermost addition stays first.
    for at, new in sorted(insertions, key=lambda insertion: insertion[0]):
        parts += ended[done:at], new
        done = at
    edited = "".join([*parts, ended[done:]])
    edited = edited if ended is text else edited.removesuffix(line_end)
    try:
        return bom + edited if load(edited) == wanted else None
    except yaml.YAMLError:
        return None


def with_order(source: str, orders: Mapping[tuple[str | int, ...], Sequence[int]]) -> str | None:
    """Return the text with the list at each path in the given order, or None where that cannot be done safely."""
    bom, text = split_bom(source)
    ended = text if text.endswith(("\n", "\r")) else text + line_end_of(text)
    root, wanted = root_of(ended), load(text)
    edited = ended
    for path, order in orders.items():
        span, items = root, wanted
        for step in path:
            keys = [getattr(key.event, "value", None) for key in span.children[::2]]
            if not span.children or (isinstance(step, str) and step not in keys):
                return None
            span, items = span.children[step if isinstance(step, int) else 2 * keys.index(step) + 1], items[step]
        if len(span.children) != len(order) or getattr(span.event, "anchor", None):
            return None
        items[:] = [items[index] for index in order]
        places = _places(ended, span)
        gaps = [ended[before[1] : after[0]] for before, after in pairwise(places)]
        moved = "".join(ended[slice(*places[i])] + gap for i, gap in zip(order, [*gaps, ""], strict=True))
        # The list keeps its length, so the others stay where they were.
        edited = edited[: places[0][0]] + moved + edited[places[-1][1] :]
    edited = edited if ended is text else edited.removesuffix(line_end_of(text))
    try:
        return bom + edited if load(edited) == wanted else None
    except yaml.YAMLError:
        return None


def _places(text: str, items: Span) -> list[tuple[int, int]]:
    """Return where each item starts and ends. In a block list, an item includes the comments above it."""
    if items.is_flow:
        return [(item.start, item.end) for item in items.children]
    first = items.start - column_of(text, items.start)
    while first and text[(above := first - 2 - column_of(text, first - 2)) : first].lstrip().startswith("#"):
        first = above
    places = []
    for item in items.children:
        lines = text[first : where_lines_go(text, item.end)]
        start = first + len(lines) - len(lines.lstrip())
        first = where_lines_go(text, first + len(lines.rstrip()))
        places.append((start - column_of(text, start), first))
    return places


def _insertions(text: str, span: Span, old: Any, wanted: Any, key_column: int) -> Iterator[tuple[int, str]]:
    if old is wanted:
        return
    if is_null(span):
        yield where_lines_go(text, span.end), _block(wanted, key_column + 2, line_end_of(text))
    elif isinstance(span.event, yaml.MappingStartEvent):
        for key, value in zip(span.children[::2], span.children[1::2], strict=True):
            if (name := getattr(key.event, "value", None)) in old:
                yield from _insertions(text, value, old[name], wanted[name], column_of(text, key.start))
        if added := {name: value for name, value in wanted.items() if name not in old}:
            yield _appended(text, span, added)
    elif isinstance(span.event, yaml.SequenceStartEvent):
        for item, before, after in zip(span.children, old, wanted, strict=False):
            yield from _insertions(text, item, before, after, key_column)
        if more := wanted[len(old) :]:
            yield _appended(text, span, more)


def _appended(text: str, span: Span, added: Any) -> tuple[int, str]:
    if span.is_flow:
        inner = yaml.dump(added, default_flow_style=True, **_STYLE).strip()[1:-1]
        return (span.children[-1].end, f", {inner}") if span.children else (span.end - 1, inner)
    if isinstance(added, dict):
        indent = column_of(text, span.children[0].start)
    else:
        # In a list that is not indented, the parser's mark comes just after the dash.
        mark = span.event.end_mark.index
        indent = column_of(text, mark if text[mark : mark + 1] == "-" else mark - 1)
    at = where_lines_go(text, span.end)
    # A block scalar ends after the blank lines that follow it, and those separate it from the next entry.
    while text.endswith(line_end_of(text) * 2, 0, at):
        at -= len(line_end_of(text))
    return at, _block(added, indent, line_end_of(text))


def _block(value: Any, indent: int, line_end: str) -> str:
    lines = yaml.dump(value, Dumper=_Indented, default_flow_style=False, **_STYLE).splitlines()
    return "".join(" " * indent + line + line_end for line in lines)
