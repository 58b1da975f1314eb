"""Turns a select list into named columns."""

from sqlglot import exp

from dbt_weir.sql import generators, repairs, stars, types
from dbt_weir.sql.dialect import Fold
from dbt_weir.sql.expressions import EACH_COLUMN, evaluate
from dbt_weir.sql.parse import UnreadableError
from dbt_weir.sql.scope import Found, Scope, name_of, parts_of
from dbt_weir.sql.shapes import Rest
from dbt_weir.sql.stars import Expansion, Output
from dbt_weir.sql.trees import own_nodes

# `select *, *` doubles the columns with each CTE.
MAX_COLUMNS = 20_000
_GENERATORS = (exp.Explode, exp.Inline, exp.Stack)
_NAMED_WITHIN = (exp.Cast, exp.Window, exp.Filter, exp.WithinGroup, exp.Bracket, exp.Subquery)
# Calls with a syntax of their own, for which sqlglot keeps no place in the text.
_WRITTEN = {"groupconcat": "string_agg", "trim": "btrim", "strposition": "position"}


def project(select: exp.Expr, scope: Scope) -> Expansion:
    outputs: list[Output] = []
    rests: list[Rest] = []
    for item in select.expressions:
        if type(item) is exp.Column and (slot := scope.find_plain(item)):
            source, index = slot
            name = source.names[index] if scope.dialect.name == "duckdb" else name_of(item.this, scope.dialect)
            outputs.append(Output(name, source.values[index], None, None, item))
            continue
        if several := _several(item, scope):
            outputs += several.outputs
            rests += several.rests
            continue
        expression = item.unalias()
        value = evaluate(expression, scope)
        name = _name(item, scope) or f"_col{len(outputs)}"
        outputs.append(Output(name, value, None, None, expression))
        if expression is not item:
            scope.aliases[name.lower()] = Found(value, aliased=expression)
            if scope.dialect.fold is Fold.UPPER:
                scope.spelled_aliases[name] = scope.aliases[name.lower()]
    if len(outputs) > MAX_COLUMNS:
        raise UnreadableError(f"its SQL selects more than the limit of {MAX_COLUMNS:,} columns")
    expansion = Expansion(outputs, list(dict.fromkeys(rests)))
    return stars.exclude(expansion, excluded) if (excluded := select.args.get("exclude")) else expansion


def without_duplicates(names: list[str]) -> list[str]:
    if len(set(map(str.lower, names))) == len(names):
        return names
    repeats: dict[str, int] = {}
    result = []
    for name in names:
        candidate = name
        while candidate.lower() in repeats:
            repeats[name.lower()] += 1
            candidate = f"{name}_{repeats[name.lower()]}"
        repeats[candidate.lower()] = 0
        result.append(candidate)
    return result


def _several(item: exp.Expr, scope: Scope) -> Expansion | None:
    """Return the columns of an item that expands to several, such as a star, or None for an ordinary item."""
    named = item.this if type(item) is exp.Alias else item
    if type(named) is exp.Column and type(named.this) is exp.Identifier:
        return None
    if stars.is_star(item):
        return stars.expand(item, scope, evaluate)
    if isinstance(item, exp.Alias) and stars.is_star(item.this):
        return Expansion([], [Rest("a star with an alias is not modelled")])
    if isinstance(item, exp.Aliases):
        columns = generators.named(
            generators.columns_of(item.this, scope, len(item.expressions)), item.expressions, scope
        )
        return Expansion([Output(name, value) for name, value in columns], [])
    if isinstance(item.unalias(), _GENERATORS) or (
        isinstance(item, exp.Anonymous) and item.name.lower() == "json_tuple"
    ):
        return _generated(item, scope)
    if scope.dialect.name == "duckdb" and scope.context.has_columns_call and (selector := _selector(item)):
        return _for_each_column(item, selector, scope)
    return None


def _generated(item: exp.Expr, scope: Scope) -> Expansion | None:
    call = item.unalias()
    if scope.dialect.name != "duckdb":
        if call is not item or scope.dialect.names_by_function:
            return None
        generated = generators.columns_of(call, scope)
        return Expansion([Output(name, value) for name, value in generated.columns], list(generated.rests))
    # DuckDB's unnest gives rows for a list and columns for a struct. An alias shows that a list is meant.
    argument = evaluate(call.this, scope)
    if call.expressions:
        return Expansion([], [Rest("a recursive unnest is not modelled")])
    if types.fields_of(argument.type) or (argument.type is None and call is item):
        return stars.fields(argument)
    return None


def _selector(item: exp.Expr) -> exp.Expr | None:
    calls = (node for node in own_nodes(item) if isinstance(node, exp.Columns))
    return next((call for call in calls if not stars.is_unpacked(call)), None)


def _for_each_column(item: exp.Expr, selector: exp.Expr, scope: Scope) -> Expansion:
    """DuckDB repeats the whole expression for each column that COLUMNS(...) matches."""
    matched = stars.expand(selector, scope, evaluate)
    template = item.alias or "\\0"
    if "\\" in template.replace("\\0", ""):
        return Expansion([], [Rest("an alias made from a pattern's groups is not modelled")])
    if item is selector:
        return matched
    outputs = []
    for column in matched.outputs:
        scope.bound[EACH_COLUMN] = column.value
        outputs.append(Output(template.replace("\\0", column.name), evaluate(item, scope)))
    scope.bound.pop(EACH_COLUMN, None)
    scope.record_read_whole(matched.rests)
    return Expansion(outputs, [Rest(matched.unlisted.reason)] if matched.unlisted else [])


def _name(item: exp.Expr, scope: Scope) -> str | None:
    if isinstance(item, exp.Alias):
        return name_of(item.args["alias"], scope.dialect)
    if isinstance(item, exp.Column):
        return _column_name(item, scope)
    if isinstance(item, exp.Dot) and isinstance(item.expression, exp.Identifier):
        return name_of(item.expression, scope.dialect)
    by_function = scope.dialect.names_by_function
    if isinstance(item, exp.Paren) or (by_function and isinstance(item, _NAMED_WITHIN)):
        return _name(item.this, scope)
    if by_function and isinstance(item, exp.Select):
        return _name(item.expressions[0], scope) if item.expressions else None
    if isinstance(item, exp.Cast) and scope.dialect.name in ("spark", "databricks"):
        return _name(item.this, scope)
    if by_function and isinstance(item, exp.Func):
        return (
            repairs.written_name(item, scope.context.text).strip('"')
            or _WRITTEN.get(item.key)
            or item.sql_name().lower()
        )
    return None


def _column_name(column: exp.Column, scope: Scope) -> str:
    name = name_of(column.this, scope.dialect)
    if scope.dialect.name != "duckdb" or not isinstance(column.this, exp.Identifier):
        return name
    # DuckDB keeps the spelling of the column's own table.
    found = scope.find(parts_of(column, scope.dialect))
    return found.source.names[found.position] if found.source and found.position is not None else name
