"""Rewrites of a syntax tree, after which ordinary lineage answers a narrower question.

Lineage says only that a value is derived from a column. With casts taken out it says whether the value is a copy, and
with hashes taken out it says whether anything but a hash reaches it.
"""

import re
from collections.abc import Callable

from sqlglot import exp

_Type = exp.DataType.Type
_HOLD_AN_ID = {*exp.DataType.TEXT_TYPES, *exp.DataType.INTEGER_TYPES, _Type.DECIMAL, _Type.UUID} - {_Type.BIT}
# A cast to shorter text than a UUID may cut an id short.
_LONGEST_ID = 36
# sqlglot's own names, and those of functions that it does not know, with no underscores.
_HASHES = {
    *("md5", "md5digest", "md5hex", "md5binary", "md5number", "md5numberlower64", "md5numberupper64"),
    *("sha", "sha1", "sha1digest", "sha2", "sha2digest", "sha256", "sha512", "digest"),
    *("hmac", "hmacmd5", "hmacsha1", "hmacsha256", "hmacsha512"),
    *("hash", "farmfingerprint", "xxhash64", "murmur3"),
}
# A mask may show this many characters, as a receipt does of a card number.
_MOST_SHOWN = 4
_FILLER = re.compile(r"[ .@-]*(?:[*#\u2022]|[xX]{2})[*#\u2022xX .@-]*")
_MAILBOXES = ("^[^@]+", "^[^@]*", "^[^@]+@", "^[^@]*@", "[^@]+@", "^.*@", "^.+@", ".*@", ".+@")
# If these match nothing, the SQL has no hash or no mask, and need not be parsed again to look for one.
MAY_HASH = re.compile(r"(?:md5|sha|digest|hmac|fingerprint|murmur|hash)\w*\W*\(", re.IGNORECASE)
MAY_MASK = re.compile(r"""mask|['"$][ .@-]*(?:[*#\u2022\\]|xx)""", re.IGNORECASE)


def copies_only(statement: exp.Expr) -> None:
    """Remove the casts and trims that keep an id's value, so that lineage shows a copy of an id as intact."""
    # Go innermost first, so that each node is still in the tree when it is reached.
    for node in reversed(list(statement.walk())):
        if _keeps_value(node):
            node.replace(exp.Paren(this=node.this))
        elif isinstance(node, exp.Array | exp.ArrayAgg | exp.ArrayUniqueAgg):
            call = exp.Anonymous(this="weir_collected")
            node.replace(call)
            call.set("expressions", [node])


def _keeps_value(node: exp.Expr) -> bool:
    if isinstance(node, exp.Cast):
        kind = node.to
        sizes = [int(size.name) for size in kind.expressions[:1] if size.name.isdigit()]
        cuts = kind.this in exp.DataType.TEXT_TYPES and any(size < _LONGEST_ID for size in sizes)
        return kind.this in _HOLD_AN_ID and not cuts and not node.args.get("format")
    if isinstance(node, exp.Trim):
        return node.args.get("expression") is None
    return isinstance(node, exp.Nullif) and node.expression.is_string and not node.expression.name.strip()


def without_case_changes(statement: exp.Expr) -> None:
    """Remove the expressions that may change the letter case of an id."""
    _blank_out(statement, _changes_case)


def without_zero_changes(statement: exp.Expr) -> None:
    """Remove the expressions that may drop or add the leading zeros of an id."""
    _blank_out(statement, _changes_zeros)


def without_hashes(statement: exp.Expr) -> None:
    _blank_out(statement, lambda node: _called(node) in _HASHES)


def without_hashes_or_masks(statement: exp.Expr) -> None:
    """Remove hashes and certain masks. `left(name, 4)` alone is no mask, as it shows all of a short name."""
    without_hashes(statement)
    _blank_out(statement, _is_a_mask)


def _blank_out(statement: exp.Expr, matches: Callable[[exp.Expr], bool]) -> None:
    """Replace each matching expression with a constant, so that no lineage passes through it."""
    for node in reversed(list(statement.walk())):
        if matches(node):
            node.replace(exp.Literal.string(""))


def _changes_case(node: exp.Expr) -> bool:
    return isinstance(node, exp.Upper | exp.Lower) or (isinstance(node, exp.Cast) and node.to.is_type("uuid"))


def _changes_zeros(node: exp.Expr) -> bool:
    is_number = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.NUMERIC_TYPES)
    is_trimmed = isinstance(node, exp.Trim) and node.text("expression") == "0"
    is_padded = isinstance(node, exp.Pad) and node.text("fill_pattern") == "0"
    return is_number or is_trimmed or is_padded


def _is_a_mask(node: exp.Expr) -> bool:
    return _called(node) == "mask" or _hides_mailbox(node) or (_is_fragment(node) and _is_beside_filler(node))


def _called(node: exp.Expr) -> str:
    """Return the name of the built-in function that is called, or "" for a function in a schema."""
    if isinstance(node.parent, exp.Dot):
        return ""
    return node.name.lower().replace("_", "") if isinstance(node, exp.Anonymous) else node.key


def _hides_mailbox(node: exp.Expr) -> bool:
    if not isinstance(node, exp.RegexpReplace) or not node.expression.is_string:
        return False
    return node.expression.name in _MAILBOXES and _is_filler(node.args.get("replacement"))


def _is_fragment(node: exp.Expr) -> bool:
    if isinstance(node, exp.SplitPart):
        return node.text("delimiter") == "@" and node.text("part_index") == "2"
    if isinstance(node, exp.Left | exp.Right):
        return _is_short(node.expression)
    if isinstance(node, exp.Substring):
        start = node.args.get("start")
        return _is_short(node.args.get("length")) or (isinstance(start, exp.Neg) and _is_short(start.this))
    return False


def _is_short(length: exp.Expr | None) -> bool:
    return isinstance(length, exp.Literal) and length.name.isdigit() and int(length.name) <= _MOST_SHOWN


def _is_beside_filler(node: exp.Expr) -> bool:
    whole = node
    while isinstance(whole.parent, exp.DPipe | exp.Concat | exp.Paren | exp.Pad):
        whole = whole.parent
    return any(map(_is_filler, whole.find_all(exp.Literal)))


def _is_filler(node: exp.Expr | None) -> bool:
    return node is not None and node.is_string and bool(_FILLER.fullmatch(node.name))
