"""A select list, turned into named columns."""

from sqlglot import exp

from dbt_weir.sql import generators, stars, types
from dbt_weir.sql.expressions import EACH_COLUMN, evaluate
from dbt_weir.sql.scope import Found, Scope, name_of
from dbt_weir.sql.shapes import Rest
from dbt_weir.sql.stars import Expansion, Output

_GENERATORS = (exp.Explode, exp.Inline, exp.Stack)


def project(select: exp.Expr, scope: Scope) -> Expansion:
    outputs: list[Output] = []
    rests: list[Rest] = []
    for item in select.expressions:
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
    expansion = Expansion(outputs, rests)
    return stars.exclude(expansion, excluded) if (excluded := select.args.get("exclude")) else expansion


def without_duplicates(names: list[str]) -> list[str]:
    taken: set[str] = set()
    result = []
    for name in names:
        candidate, count = name, 0
        while candidate.lower() in taken:
            count += 1
            candidate = f"{name}_{count}"
        taken.add(candidate.lower())
        result.append(candidate)
    return result


def _several(item: exp.Expr, scope: Scope) -> Expansion | None:
    """The columns of an item that stands for more than one."""
    if type(item) is exp.Column and type(item.this) is exp.Identifier:
        return None
    if stars.is_star(item):
        return stars.expand(item, scope, evaluate)
    if isinstance(item, exp.Aliases):
        columns = generators.named(generators.columns_of(item.this, scope), item.expressions, scope)
        return Expansion([Output(name, value) for name, value in columns], [])
    if isinstance(item.unalias(), _GENERATORS):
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
    inner = item.walk(prune=lambda node: isinstance(node, exp.Query))
    return next((node for node in inner if isinstance(node, exp.Columns) and not node.args.get("unpack")), None)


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
    return Expansion(outputs, [Rest(matched.unlisted.reason)] if matched.unlisted else [])


def _name(item: exp.Expr, scope: Scope) -> str | None:
    if isinstance(item, exp.Alias):
        return name_of(item.args["alias"], scope.dialect)
    if isinstance(item, exp.Column):
        return name_of(item.this, scope.dialect)
    if isinstance(item, exp.Dot) and isinstance(item.expression, exp.Identifier):
        return name_of(item.expression, scope.dialect)
    by_function = scope.dialect.names_by_function
    if isinstance(item, exp.Paren) or (by_function and isinstance(item, exp.Cast | exp.Window | exp.Filter)):
        return _name(item.this, scope)
    if isinstance(item, exp.Cast) and scope.dialect.name in ("spark", "databricks"):
        return _name(item.this, scope)
    if by_function and isinstance(item, exp.Func):
        return (item.name if isinstance(item, exp.Anonymous) else item.sql_name()).lower()
    return None
