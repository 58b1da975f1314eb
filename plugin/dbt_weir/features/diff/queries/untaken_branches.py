"""Edits inside a Jinja `if` that the compiled SQL did not take, such as one that only holds in production."""

import re
from collections import defaultdict
from collections.abc import Iterable

from dbt_weir.features.diff.states.revision import Template
from dbt_weir.features.diff.states.template_text import tokens

_TAG = re.compile(r"(\{#.*?#\}|\{%.*?%\}|\{\{.*?\}\})", re.DOTALL)
_KEYWORD = re.compile(r"\{%[-+]?\s*(if|elif|else|endif|for|endfor)\b")
_UPGRADED = re.compile(r"macro\.(?:dbt\.|\w+\.weir_)")
_ONLY_INCREMENTAL = re.compile(r"if (?:not )?is_incremental \( \)|else")
_WORD = re.compile(r"\w+|\S")


def edits_untaken_branch(before: Template, after: Template, old_sql: Iterable[str], new_sql: Iterable[str]) -> bool:
    """Whether a branch of an `if` was added, removed or edited, and its text is missing from the compiled SQL."""
    if not any(each.reads_target or each.variables != "" for each in (before, after)):
        return False
    macros = (key for key in before.macros.keys() & after.macros.keys() if not _UPGRADED.match(key))
    texts = [(before.text, after.text), *((before.macros[key], after.macros[key]) for key in macros)]
    for old, new in ((_branches(old), _branches(new)) for old, new in texts if old != new):
        for branches, others, sql in ((old, new, old_sql), (new, old, new_sql)):
            compiled = _spaced("\n".join(sql))
            edited = (text for path, text in branches.items() if tokens(text) != tokens(others.get(path, "")))
            if not all(_is_compiled(text, compiled) for text in edited):
                return True
    return False


def _branches(template: str) -> dict[tuple[str, ...], str]:
    """Map the conditions that lead to each branch to its text.

    is_incremental() is left out, as both of its branches are compiled.
    """
    branches: dict[tuple[str, ...], str] = defaultdict(str)
    blocks: list[list[str]] = []
    for part in _TAG.split(template):
        keyword = found[1] if (found := _KEYWORD.match(part)) else None
        if keyword in ("if", "for"):
            blocks.append([])
        if keyword in ("if", "elif", "else") and blocks:
            blocks[-1] += tokens(part)[-1:]
            continue
        if keyword in ("endif", "endfor") and blocks:
            blocks.pop()
        path = tuple(tag for block in blocks for tag in block)
        if not all(map(_ONLY_INCREMENTAL.fullmatch, path)):
            branches[path] += "{{ }}" if keyword == "endif" else part
    return branches


def _is_compiled(branch: str, compiled: str) -> bool:
    """A branch that holds only Jinja leaves no text to search for, so it counts as not compiled."""
    typed = [text for part in _TAG.split(branch)[::2] if (text := _spaced(part)).strip()]
    return all(text in compiled for text in typed) and (bool(typed) or not tokens(branch.replace("{{ }}", "")))


def _spaced(sql: str) -> str:
    """Remove comments and put one space around each word, so that a search ignores layout."""
    return " ".join(["", *_WORD.findall(" ".join(tokens(sql))), ""])
