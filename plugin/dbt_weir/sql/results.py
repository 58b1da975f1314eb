"""What a function returns: its type where the SQL decides it, and whether it can be NULL."""

from collections.abc import Sequence

from sqlglot import exp

from dbt_weir.sql import types
from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.values import Value

# Given bytes, these return an array of bytes.
_SPLIT_TEXT = ("split", "regexpextractall")
_FIXED = {
    **dict.fromkeys(("and", "or", "not", "in", "between", "like", "ilike", "is", "exists"), "boolean"),
    **dict.fromkeys(("eq", "neq", "gt", "gte", "lt", "lte", "nullsafeeq", "nullsafeneq"), "boolean"),
    **dict.fromkeys(("logicalor", "logicaland", "boolean", "startswith", "regexplike"), "boolean"),
    **dict.fromkeys(("count", "rownumber", "rank", "denserank"), "bigint"),
    **dict.fromkeys(("md5", "timetostr"), "text"),
    **dict.fromkeys(_SPLIT_TEXT, "array<text>"),
    "generatedatearray": "array<date>",
    "generatetimestamparray": "array<timestamptz>",
    "currentdate": "date",
}
# These take bytes or arrays too, so they give text only when they are given text.
_KEEP_TEXT = {"lower", "upper", "trim", "substring", "left", "right", "replace", "regexpreplace", "splitpart", "pad"}
_JOIN_TEXT = {"concat", "concatws", "dpipe"}
_KEEP_TYPE = {"max", "min", "nullif", "neg", "abs"}
_ARITHMETIC = {"add", "sub", "mul"}

# These return NULL only if an argument is NULL.
_NULL_ONLY_FROM_ARGUMENTS = {
    *("cast", "md5", "md5digest", "sha", "sha2", "lowerhex", "hex", "farmfingerprint", "lower", "upper", "trim"),
    *("concat", "concatws", "dpipe", "add", "sub", "mul", "neg", "abs", "floor", "round", "replace", "pad", "encode"),
    *("datetrunc", "timestamptrunc", "datetimetrunc", "date", "dateadd", "datesub", "extract", "year", "month"),
    *("timetostr", "interval", "currentdate", "currenttimestamp", "uuid", "boolean", "tsordstodate"),
}
_NEVER_NULL = {"count", "rownumber", "rank", "denserank", "is", "exists"}


def result_type(key: str, arguments: Sequence[Value], dialect: Dialect) -> str | None:
    known = dialect.types
    first = arguments[0].type if arguments else None
    if key in _SPLIT_TEXT and first == "binary":
        return None
    if kind := known.returns.get(key) or _FIXED.get(key):
        return None if kind == "?" else stored(known.aliases.get(kind, kind), dialect)
    if key in _KEEP_TYPE:
        # max(x, 3) is a list, and NULLIF may widen.
        alone = len(arguments) == 1 or (key == "nullif" and types.common(a.type for a in arguments) == first)
        # Some warehouses read text as a number where one is needed.
        converts = first == "text" and key in ("neg", "abs")
        return first if alone and first != types.NULL and not converts else None
    if key in _KEEP_TEXT:
        return first if first == "text" else None
    if key in _JOIN_TEXT:
        return "text" if all(argument.type == "text" for argument in arguments) else None
    if key in _ARITHMETIC:
        kind = types.common(argument.type for argument in arguments)
        return kind if kind in ("int", "bigint", "double") else None
    return known.returns.get(f"{key}:{first.partition('(')[0]}") if first else None


def stored(kind: str | None, dialect: Dialect) -> str | None:
    """Return the type that the warehouse gives to an array or a struct that a query builds."""
    if dialect.name == "postgres" and kind and kind.startswith("array<array<"):
        # An array of arrays is one array with more dimensions.
        return types.element_of(kind)
    return kind and dialect.types.untyped.get(kind.partition("<")[0], kind)


def never_null(key: str, arguments: Sequence[Value]) -> bool:
    return key in _NEVER_NULL or (
        key in _NULL_ONLY_FROM_ARGUMENTS and all(argument.never_null for argument in arguments)
    )


def literal_type(node: exp.Expr, dialect: Dialect) -> str | None:
    if node.is_string:
        return "text"
    kind = dialect.types.integer_literal
    # Longer integers and fractions have types that depend on their digits.
    return dialect.types.aliases.get(kind, kind) if node.name.isdigit() and len(node.name) < 10 else None


def counts(node: exp.Expr) -> bool:
    if isinstance(node, exp.CountIf | exp.ApproxDistinct):
        return True
    if not isinstance(node, exp.Sum):
        return False
    # sum(case when ... then 1 else 0 end) is a count by another name.
    inner = node.this.unnest()
    if isinstance(inner, exp.Cast):
        return isinstance(inner.this.unnest(), exp.Predicate)
    outcomes = branches(inner)[1] if isinstance(inner, exp.Case | exp.If) else [inner]
    return all(outcome is None or isinstance(outcome, exp.Literal | exp.Null) for outcome in outcomes)


def branches(node: exp.Expr) -> tuple[list[exp.Expr | None], list[exp.Expr | None]]:
    """Return the conditions and the outcomes of a CASE or an IF. A missing ELSE is None."""
    if isinstance(node, exp.If):
        return [node.this], [node.args.get("true"), node.args.get("false")]
    whens = node.args["ifs"]
    return [node.this, *(w.this for w in whens)], [*(w.args.get("true") for w in whens), node.args.get("default")]
