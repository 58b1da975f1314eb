"""Rewrites of a syntax tree, after which ordinary lineage answers a narrower question.

Lineage says only that a value is derived from a column. With casts taken out it says whether the value is a copy, and
with hashes taken out it says whether anything but a hash reaches it.
"""

from sqlglot import exp

_Type = exp.DataType.Type
_HOLD_AN_ID = {*exp.DataType.TEXT_TYPES, *exp.DataType.INTEGER_TYPES, _Type.DECIMAL, _Type.UUID} - {_Type.BIT}
# A cast to shorter text than a UUID may cut an id short.
_LONGEST_ID = 36


def copies_only(statement: exp.Expr) -> None:
    """Afterwards a column reaches a value intact only if the value equals it, give or take its type and padding."""
    # Innermost first, so that a node is still in the tree when its turn comes.
    for node in reversed(list(statement.walk())):
        if _keeps_value(node):
            node.replace(exp.Paren(this=node.this))
        elif isinstance(node, exp.Array | exp.ArrayAgg | exp.ArrayUniqueAgg):
            _wrap(node, "weir_collected")


def _keeps_value(node: exp.Expr) -> bool:
    if isinstance(node, exp.Cast):
        kind = node.to
        sizes = [int(size.name) for size in kind.expressions[:1] if size.name.isdigit()]
        cuts = kind.this in exp.DataType.TEXT_TYPES and any(size < _LONGEST_ID for size in sizes)
        return kind.this in _HOLD_AN_ID and not cuts and not node.args.get("format")
    if isinstance(node, exp.Trim):
        return node.args.get("expression") is None
    return isinstance(node, exp.Nullif) and node.expression.is_string and not node.expression.name.strip()


def _wrap(node: exp.Expr, name: str) -> None:
    call = exp.Anonymous(this=name)
    node.replace(call)
    call.set("expressions", [node])
