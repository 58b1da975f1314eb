"""What an incremental model's Jinja shows about a branch that was not compiled."""

import re

from dbt_weir.project.model import Node

_BLOCK = re.compile(r"\{%-?\s*if\b([^%]*is_incremental\(\)[^%]*)%\}(.*?)(?:\{%-?\s*(else|elif|endif)|\Z)", re.DOTALL)
_COMMENTS = re.compile(r"--[^\n]*|/\*(?:(?!/\*).)*?\*/|\{#.*?(?:#\}|\Z)", re.DOTALL)
_FILTER = re.compile(r"\s*(where|and|having|qualify)\b(?!.*\b(union|join)\b)", re.IGNORECASE | re.DOTALL)


def unseen_branch_only_filters(node: Node) -> bool:
    """Whether the only difference between the branches is a condition that the incremental one adds."""
    blocks = _BLOCK.findall(_COMMENTS.sub("", node.raw_code))
    return bool(blocks) and all(
        "not" not in test.split() and end == "endif" and _FILTER.match(body) for test, body, end in blocks
    )
