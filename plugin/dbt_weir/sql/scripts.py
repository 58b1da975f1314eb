"""The names that a model's header, hooks and script define before its query runs."""

import re

_NAMES = r"(\w+(?:\s*,\s*\w+)*)"
_DECLARE = re.compile(rf"\bdeclare\s+(?:or\s+replace\s+)?(?:variable\s+)?{_NAMES}")
_DEFINES = re.compile(
    r"\b(?:declare|set|into|function|macro)[\s(]+(?:(?:or\s+replace|if\s+not\s+exists|variable|var)\s+)*"
    rf"[`\"]?(?:[\w-]+[`\"]?\.[`\"]?)*{_NAMES}"
)
_CREATES = re.compile(r"""\bcreate\s+(?:\w+\s+){1,7}?(?:[^\s;]*\.)?["`]?(\w+)["`]?\s*(?:\(|\bas\b)""")


def created(script: str) -> frozenset[str]:
    """Return the last part of the name of each table, view or function that the script creates."""
    return frozenset(_CREATES.findall(script.lower()))


def variables(script: str) -> frozenset[str]:
    # dbt-bigquery declares _dbt_max_partition itself, before an insert_overwrite.
    return frozenset({"_dbt_max_partition", *_named(_DECLARE, script.lower())})


def filled_by_queries(script: str) -> frozenset[str]:
    """Return the variables and functions that the script fills from a table."""
    names: set[str] = set()
    for statement in script.lower().split(";"):
        words = set(re.findall(r"\w+", statement))
        if {"select", "from"} <= words or not names.isdisjoint(words):
            names.update(_named(_DEFINES, statement))
    return frozenset(names)


def _named(pattern: re.Pattern[str], text: str) -> list[str]:
    return [name.strip() for names in pattern.findall(text) for name in names.split(",")]
