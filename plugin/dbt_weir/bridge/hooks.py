"""Judges from a hook's text what it does."""

import re
from typing import Any

from dbt_weir.project.graph import reach

_THIS = re.compile(r"\bthis\b")
_CHANGES_ROWS = re.compile(r"\b(?:delete|truncate|update|merge)\s|\binto\s+\{\{\s*this\b", re.IGNORECASE)


def with_macros(manifest: Any, hook: str) -> str:
    """Return the hook's text, and that of each macro that it can reach."""
    macros = manifest.macros
    called = set(re.findall(r"(\w+)\s*\(", hook))
    used = reach((key for key in macros if macros[key].name in called), lambda key: macros[key].depends_on.macros)
    return " ".join([hook, *(macros[key].macro_sql for key in used)])


def changes_own_rows(text: str) -> bool:
    return bool(_THIS.search(text) and _CHANGES_ROWS.search(text))
