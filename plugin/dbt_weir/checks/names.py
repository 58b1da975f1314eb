"""The names of checks and rules, as users type them."""

from collections.abc import Iterable
from difflib import get_close_matches

CHECKS = ("contract", "lineage", "partition", "pii", "cost", "rerun", "experiment", "stream", "custom", "ml", "policy")
# These concern only a project that declares their subject, so any other hears nothing of them.
DECLARED_CHECKS = ("experiment", "stream", "custom", "ml")
# Each has a command of its own, which needs the warehouse. An audit knows their rules and runs none.
LIVE_CHECKS = ("replay",)
ALL_CHECKS = (*CHECKS, *LIVE_CHECKS)


def check_of(name: str) -> str:
    return name.partition("/")[0]


def suggest(name: str, known: Iterable[str]) -> str:
    """A fix for a name that is not known."""
    known = [other for other in known if "/" in other or "/" not in name]
    typed = name.lower().replace("_", "-")
    close = [other for other in known if other.endswith(f"/{typed}")] or get_close_matches(typed, known, n=1)
    return f"did you mean `{close[0]}`?" if close else "`weir rules` lists the checks and their rules"
