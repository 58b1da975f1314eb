"""Compares and rewrites Jinja templates and compiled SQL as text, without parsing them."""

import re
from collections.abc import Iterable, Mapping

_TAG = r"\{%.*?(?:%\}|\Z)|\{\{.*?(?:\}\}|\Z)"
_TAGS = re.compile(rf"\{{#.*?(?:#\}}|\Z)|({_TAG})", re.DOTALL)
_NAMES_A_NODE = re.compile(r"""\{\{-?\s*(?:this|(?:ref|source)\s*\([\w\s,='".]*\))\s*-?\}\}""")
_STRING = r"'(?:[^'\\]|\\.|'')*(?:'|\\?\Z)"
_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"
_TOKEN = re.compile(rf"""{_COMMENT}|({_STRING}|"[^"]*"|`[^`]*`|[\w\0.]+|\S)""", re.DOTALL)
_IN_TAG = re.compile(rf"""{_STRING}|"(?:[^"\\]|\\.)*"|\w+|\S""", re.DOTALL)
_LITERAL = re.compile(rf"""{_COMMENT}|"[^"]*"|`[^`]*`|({_STRING}|(?<![\w.])\d[\w.]*)""", re.DOTALL)
# A date, a time, a number or an invocation's id.
_WATERMARK = re.compile(r"'?\d[\d\-:./+ TZ]*(?:UTC)?'?|'[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}'")
_CALL = re.compile(r"""(\w+)["`]?\s*\(""")
_READS_DATA_OR_CLOCK = re.compile(
    r"\b(?:run_query|load_result|run_started_at|invocation_id)\b|\badapter\.execute\b|\.(?:now|utcnow|today)\("
)


def tokens(template: str) -> list[str]:
    """Split a template into tokens, which are equal for two texts that differ only in layout and comments."""
    text, tags = _split(template)
    return [*(token for token in _TOKEN.findall(text) if token), *tags]


def called_names(sql: str | None) -> set[str]:
    """Return, in lower case, each name that is followed by a bracket, and so may be a function that is called."""
    return {name.lower() for name in _CALL.findall(sql or "")}


def macro_name(macro_id: str) -> str:
    """Return the name by which a macro is called, without its package and its adapter's prefix."""
    return macro_id.rpartition(".")[2].rpartition("__")[2]


def writes_watermark(templates: Iterable[str]) -> bool:
    """Whether compiling may write in a value that comes from the data or the clock."""
    return any(_READS_DATA_OR_CLOCK.search(tag) for template in templates for tag in _TAGS.findall(template))


def respelled(sql: str, spellings: Mapping[str, str]) -> str:
    """Replace each of these relation names in the SQL."""
    if not spellings:
        return sql
    names = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.])(?:{names})(?!\w)", lambda match: spellings[match[0]], sql)


def with_watermarks(old_sql: str, new_sql: str, old_template: str, new_template: str) -> str:
    """Copy into the old SQL the values that Jinja wrote into the new, if the Jinja that wrote them is the same.

    The caller knows that macros, vars and config are the same too. A literal that the user typed is left alone.
    """
    old, new = (_literals(_NAMES_A_NODE.sub(" ", template)) for template in (old_template, new_template))
    if [part for part in old if _has_tag(part)] != [part for part in new if _has_tag(part)]:
        return old_sql
    typed = set() if old == new else {*old, *new}

    def is_written(literal: str | None) -> bool:
        return bool(literal and literal not in typed and _WATERMARK.fullmatch(literal))

    before, after = (list(filter(is_written, _LITERAL.findall(sql))) for sql in (old_sql, new_sql))
    if len(before) != len(after):
        return old_sql
    fresh = iter(after)
    return _LITERAL.sub(lambda match: next(fresh) if is_written(match[1]) else match[0], old_sql)


def _split(template: str) -> tuple[str, list[str]]:
    """Return the text with a NUL in place of each Jinja tag, and the tags without their layout."""
    tags = [" ".join(_IN_TAG.findall(tag[2:-2].strip("-+"))) for tag in _TAGS.findall(template) if tag]
    return _TAGS.sub(lambda match: "\0" if match[1] else "", template), tags


def _literals(template: str) -> list[str]:
    """List the literals that the user typed and the words that contain a tag, and then the tags."""
    text, tags = _split(template)
    parts = [token for token in _TOKEN.findall(text) if "\0" in token or token[:1] == "'" or token[:1].isdigit()]
    return [*parts, *(f"\0{tag}" for tag in tags)]


def _has_tag(part: str) -> bool:
    return "\0" in part
