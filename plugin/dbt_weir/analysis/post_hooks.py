"""A hook that writes to the model's table can put data in a column that the model's query does not show."""

import re

from msgspec.structs import replace

from dbt_weir.analysis import standby
from dbt_weir.project.model import Node
from dbt_weir.project.values import last_part
from dbt_weir.sql import values
from dbt_weir.sql.shapes import Fill, Rest, Shape

_REASON = "a hook writes to it"
_JINJA = re.compile(r"\{\{-?\s*(.*?)\s*-?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)
_BEFORE_THE_TARGET = r"""\b(?:update|only|into|overwrite|merge|copy|(?:create|replace|overwrite)\s+table)\s+"""


def fills_of(node: Node, shape: Shape, dialect: str) -> list[Fill]:
    """Return what its hooks put in its table. A pre-hook's rows last only where a run keeps the table."""
    hooks = (*(node.hooks.pre if node.incremental or node.snapshot else ()), *node.hooks.post)
    if not hooks or not node.relations:
        return []
    relation = node.relations[0]
    script = _JINJA.sub(lambda match: _rendered(match[1], relation, shape), "\n;".join(hooks))
    # Most hooks grant, index or log, and those must not make a cached audit import the parser.
    if not re.search(rf"""{_BEFORE_THE_TARGET}(?:\S*\.)?["`]?{re.escape(last_part(relation))}\b""", script, re.I):
        return []
    return standby.call(_read_fills, script, relation, dialect)


def _read_fills(script: str, relation: str, dialect: str) -> list[Fill]:
    from dbt_weir.sql.hook_fills import fills

    return fills(script, relation, dialect)


def _rendered(expression: str | None, relation: str, shape: Shape) -> str:
    """Render `this` and its parts as dbt would. Any other Jinja is assumed to use the columns that it names."""
    if expression is None:
        return " "
    parts = dict(zip(("identifier", "schema", "database"), reversed(relation.split(".")), strict=False))
    if part := re.fullmatch(r"(?:this|target)\.(identifier|schema|database)|this\.(?:name|table)", expression):
        return parts.get(part[1] or "identifier", "unseen")
    if re.match(r"this\b", expression):
        return relation
    if re.match(r"(?:ref|source)\b", expression):
        return "unseen"
    named = set(re.findall(r"\w+", expression.lower())).intersection(map(str.lower, shape.names))
    return f"unseen({', '.join(sorted(named))})"


def after(shape: Shape, fills: list[Fill]) -> Shape:
    """Return the model's columns once its hooks have run. A column that a hook fills is unresolved."""
    if not fills:
        return shape
    names = {name.lower() for name in shape.names}
    written = {name for fill in fills for name in ([fill.column] if fill.column else names)}
    columns = zip(shape.names, shape.values, strict=True)
    changed = tuple(values.unresolved(_REASON, [v]) if name.lower() in written else v for name, v in columns)
    # A hook may also fill a column that it has added, or one that cannot be listed.
    more = (Rest(_REASON),) if written - names or shape.unlisted else ()
    return replace(shape, values=changed, rests=shape.rests + more)
