"""Works out the value of one expression: the columns that it comes from, and its type."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from msgspec.structs import replace
from sqlglot import Dialect, exp

from dbt_weir.sql import nested, repairs, results, stars, types, values
from dbt_weir.sql.determinism import volatility
from dbt_weir.sql.scope import Scope, is_date_part, name_of, parts_of
from dbt_weir.sql.shapes import Shape
from dbt_weir.sql.type_names import canonical
from dbt_weir.sql.values import CONSTANT, Flow, Value

# The key in Scope.bound for the column that COLUMNS(...) stands for. No identifier can be empty.
EACH_COLUMN = ""

_NO_VALUE = (exp.Identifier, exp.Var, exp.DataType)
_NULL = Value(type=types.NULL)


def evaluate(node: exp.Expr, scope: Scope) -> Value:
    return _HANDLERS.get(type(node), _call)(node, scope)


def evaluate_all(nodes: Iterable[exp.Expr | None], scope: Scope) -> list[Value]:
    return [evaluate(node, scope) for node in nodes if node is not None]


def subquery(node: exp.Expr, scope: Scope) -> Shape:
    """Return the shape of a query inside an expression. It is resolved once and then kept."""
    shape = scope.subqueries.get(id(node))
    if shape is None or scope.bound:
        reached = scope.reached
        shape = scope.subqueries[id(node)] = scope.context.resolve(node, scope)
        if scope.reached > reached:
            scope.correlated.add(id(node))
        scope.inner_scans += (replace(scan, links=()) for scan in shape.scans)
    return shape


def _arguments(node: exp.Expr, scope: Scope) -> list[Value]:
    first = node.args.get("this")
    children = [child for child in node.iter_expressions() if child is not first]
    if isinstance(first, exp.Expr):
        children.insert(0, first)
    arguments = [evaluate(child, scope) for child in children if not isinstance(child, _NO_VALUE)]
    # sqlglot keeps only the name of a column that gives the date part, as in date_trunc(grain, at).
    unit = node.text("unit") or (node.name if isinstance(node, exp.Extract) else "")
    if unit and not is_date_part(unit) and (found := scope.find_bare(unit)).position is not None:
        arguments.append(found.value)
    return arguments


def _result(node: exp.Expr, arguments: list[Value], scope: Scope, flow: Flow = Flow.DERIVED) -> Value:
    kind = results.result_type(node.key, arguments, scope.dialect)
    return values.derive(arguments, flow, kind, results.never_null(node.key, arguments))


def _call(node: exp.Expr, scope: Scope) -> Value:
    """Evaluate a function or an operator that has no special handling, as computed from all of its arguments."""
    if isinstance(node, exp.Binary) and isinstance(node.this, exp.Binary):
        return _chain(node, scope)
    if isinstance(node, exp.Anonymous) and (hidden := _hidden_input(node, scope)):
        return hidden
    _note_aggregate(node, scope)
    value = _result(node, _arguments(node, scope), scope, Flow.COUNTED if results.counts(node) else Flow.DERIVED)
    if isinstance(node, exp.Anonymous) and "." in node.name:
        value = _stored_function(value, [node.name], scope)
    volatile = volatility(node)
    return replace(value, volatile=volatile) if volatile else value


def _hidden_input(call: exp.Expr, scope: Scope) -> Value | None:
    """Return an unresolved value if the call reads something that its arguments do not show."""
    name = call.name.lower()
    if name == "identifier":
        return _dynamic(call, scope)
    return _queried(call.expressions[0].name if name == "getvariable" and call.expressions else name, scope)


def _queried(name: str, scope: Scope) -> Value | None:
    if name.lower() not in scope.context.queried:
        return None
    scope.context.uses_an_earlier_query = True
    return values.unresolved(f"{name} takes its value from a query that runs before the model's")


def _chain(node: exp.Expr, scope: Scope) -> Value:
    """Evaluate `a + b + c + ...` without recursion, because the chain can be thousands long."""
    spine = [node]
    while isinstance(left := spine[-1].this, exp.Binary) and type(left) not in _HANDLERS:
        spine.append(left)
    parts = [evaluate(spine[-1].this, scope)]
    so_far = Value(type=parts[0].type, never_null=parts[0].never_null)
    for step in reversed(spine):
        operands = evaluate_all((child for child in step.iter_expressions() if child is not step.this), scope)
        parts += operands
        so_far = _result(step, [so_far, *(Value(type=o.type, never_null=o.never_null) for o in operands)], scope)
    return values.derive(parts, Flow.DERIVED, so_far.type, so_far.never_null)


def _note_aggregate(node: exp.Expr, scope: Scope) -> None:
    if isinstance(node, exp.AggFunc):
        scope.aggregates.append(node)


def _column(node: exp.Expr, scope: Scope) -> Value:
    if slot := scope.find_plain(node):
        return slot[0].values[slot[1]]
    this = node.args["this"]
    if type(this) is exp.Identifier:
        parts = parts_of(node, scope.dialect)
        value = scope.find(parts).value
        return (not value.edges and parts[0].lower() in scope.context.variables and _queried(parts[0], scope)) or value
    return _star(node, scope) if isinstance(this, exp.Star) else _by_position(this, scope, node.args.get("table"))


def _by_position(node: exp.Expr, scope: Scope, table: exp.Expr | None = None) -> Value:
    """Evaluate DuckDB's #1 and Snowflake's $1. Any other parameter is a variable."""
    if not node.name.isdigit():
        return _queried(node.name, scope) or CONSTANT
    expansion = stars.expand(exp.Column(this=exp.Star(), table=table.copy()) if table else exp.Star(), scope, evaluate)
    position = int(node.name) - 1
    if not expansion.outputs and len(expansion.rests) == 1 and (file := expansion.rests[0].struct) and file.external:
        return values.field(file, f"${node.name}")
    if expansion.unlisted or not (table or len(scope.sources) == 1) or not 0 <= position < len(expansion.outputs):
        return values.unresolved(f"column number {node.name} is not known")
    return expansion.outputs[position].value


def _star(node: exp.Expr, scope: Scope) -> Value:
    """Evaluate a star that is an argument, as in hash(*) and object_construct(t.*)."""
    if isinstance(node, exp.Columns) and EACH_COLUMN in scope.bound and not stars.is_unpacked(node):
        return scope.bound[EACH_COLUMN]
    expansion = stars.expand(node, scope, evaluate)
    scope.record_read_whole(expansion.rests)
    row = values.struct([(output.name, output.value) for output in expansion.outputs])
    if expansion.unlisted:
        return values.unresolved(expansion.unlisted.reason, [row])
    return values.derive([row]) if isinstance(node, exp.Columns) else row


def _dot(node: exp.Expr, scope: Scope) -> Value:
    left, right = node.this, node.expression
    if isinstance(right, exp.Star):
        return _star(node, scope)
    names = _dotted(left, scope)
    if isinstance(right, exp.Identifier):
        if names:
            return scope.find([*names, name_of(right, scope.dialect)]).value
        return values.field(evaluate(left, scope), right.name)
    # `name.lower()` chains a call onto a column, whereas `my_schema.f(x)` only names a function.
    call = values.derive([evaluate(right, scope)])
    if names is None:
        repairs.restore_columns(left)
        return values.derive([evaluate(left, scope), call])
    receiver = scope.find(names)
    # An unknown name may be a column or a schema. It is taken for a column only before a built-in function.
    is_guess = len(names) == 1 and receiver.source and receiver.position is None and not _is_built_in(right, scope)
    if scope.dialect.name != "duckdb" or (receiver.source is None and receiver.value.gap) or is_guess:
        return _stored_function(call, [*names, right.name], scope) if isinstance(right, exp.Anonymous) else call
    return values.derive([receiver.value, call])


def _is_built_in(call: exp.Expr, scope: Scope) -> bool:
    parser = Dialect.get_or_raise(scope.dialect.name).parser_class
    return not isinstance(call, exp.Anonymous) or call.name.upper() in {*parser.FUNCTIONS, *parser.FUNCTION_PARSERS}


def _stored_function(call: Value, parts: list[str], scope: Scope) -> Value:
    """Mark a call of a function in a schema as external, as it may read any table, unless the script defines it."""
    *schema, name = ".".join(parts).lower().removeprefix("safe.").split(".")
    if not schema or schema[0] in scope.dialect.function_schemas or name in scope.context.created:
        return call
    return values.derive([call, values.external_row(f"{'.'.join(parts)}()")])


def _dotted(node: exp.Expr, scope: Scope) -> list[str] | None:
    if isinstance(node, exp.Identifier):
        return [name_of(node, scope.dialect)]
    if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier):
        return parts_of(node, scope.dialect)
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        left = _dotted(node.this, scope)
        return left and [*left, name_of(node.expression, scope.dialect)]
    return None


def _json_path(node: exp.Expr, scope: Scope) -> Value:
    if not isinstance(node.expression, exp.JSONPath) or node.expressions:
        return values.derive(_arguments(node, scope))
    return nested.at_path(evaluate(node.this, scope), node.expression)


def _collect(node: exp.Expr, scope: Scope) -> Value:
    _note_aggregate(node, scope)
    value = evaluate(node.this, scope)
    return values.retyped(value, results.stored(types.array_of(value.type), scope.dialect))


def _unnest(node: exp.Expr, scope: Scope) -> Value:
    arguments = _arguments(node, scope)
    return values.element(arguments[0]) if len(arguments) == 1 else values.derive(arguments)


def _explode(node: exp.Expr, scope: Scope) -> Value:
    value = _unnest(node, scope)
    scope.filter_by(value)
    return value


def _bound(body: Iterable[exp.Expr | None], names: Iterable[exp.Expr | None], scope: Scope) -> Value:
    """Evaluate a lambda's body. Its parameters add no links, as their array is an argument of the same call."""
    before = scope.bound
    scope.bound = {**before, **{name.name.lower(): CONSTANT for name in names if name}}
    value = values.derive(evaluate_all(body, scope))
    scope.bound = before
    return value


def _comprehension(node: exp.Expr, scope: Scope) -> Value:
    body = _bound([node.this, node.args.get("condition")], [node.expression, node.args.get("position")], scope)
    return values.derive([body, evaluate(node.args["iterator"], scope)])


def _case(node: exp.Expr, scope: Scope) -> Value:
    conditions, outcomes = results.branches(node)
    value = values.either([evaluate(outcome, scope) if outcome else _NULL for outcome in outcomes])
    return values.chosen_by(value, evaluate_all(conditions, scope), Flow.DERIVED)


def _coalesce(node: exp.Expr, scope: Scope) -> Value:
    choices = _arguments(node, scope)
    if any(map(stars.is_star, node.iter_expressions())):
        return values.derive(choices)
    return replace(values.either(choices), never_null=any(choice.never_null for choice in choices))


def _cast(node: exp.Expr, scope: Scope) -> Value:
    arguments = _arguments(node, scope)
    never_null = type(node) is exp.Cast and arguments[0].never_null if arguments else False
    to = node.args.get("to")
    # `decimal '12.345'` takes its precision from its digits, and parses as a cast to the default precision would.
    is_literal = scope.dialect.types.decimal_literals and node.this.is_string and to and to.is_type("decimal")
    kind = None if is_literal and to and not to.expressions else canonical(to, scope.dialect)
    return values.derive(arguments, Flow.DERIVED, kind, never_null)


def _is(node: exp.Expr, scope: Scope) -> Value:
    flow = Flow.COUNTED if isinstance(node.expression, exp.Null) else Flow.DERIVED
    return _result(node, _arguments(node, scope), scope, flow)


def _count(node: exp.Expr, scope: Scope) -> Value:
    _note_aggregate(node, scope)
    return _result(node, [] if isinstance(node.this, exp.Star) else _arguments(node, scope), scope, Flow.COUNTED)


def _chosen_by_the_rest(node: exp.Expr, scope: Scope) -> Value:
    """Evaluate a call whose first argument is the value, and whose others only choose rows, as FILTER does."""
    _note_aggregate(node, scope)
    arguments = _arguments(node, scope)
    if not isinstance(node.this, exp.Expr) or not arguments:
        return values.derive(arguments)
    value = values.chosen_by(values.nullable(values.either(arguments[:1])), arguments[1:], Flow.ROWS)
    # With a count, arg_max and first return a list.
    return replace(value, type=None) if node.args.get("count") else value


def _lag(node: exp.Expr, scope: Scope) -> Value:
    choices = evaluate_all([node.this, node.args.get("default")], scope)
    value = values.either([*choices, _NULL])
    # DuckDB casts the default to the column's type, where others widen both.
    value = value if value.type == choices[0].type else replace(value, type=None)
    return values.chosen_by(value, evaluate_all([node.args.get("offset")], scope), Flow.ROWS)


def _within_group(node: exp.Expr, scope: Scope) -> Value:
    """Evaluate WITHIN GROUP. Its columns only order a list, but they supply the value of a percentile or a mode."""
    if isinstance(node.this, exp.GroupConcat | exp.ArrayAgg):
        return _chosen_by_the_rest(node, scope)
    scope.aggregates.append(node)
    return values.derive(_arguments(node, scope))


def _window(node: exp.Expr, scope: Scope) -> Value:
    aggregates = len(scope.aggregates)
    value = evaluate(node.this, scope)
    # The windowed function does not group rows, though an aggregate inside it does: sum(count(*)) over ().
    del scope.aggregates[aggregates : aggregates + 1 if node.this.find(exp.AggFunc) else aggregates]
    partition: list[exp.Expr] = []
    order: list[exp.Expr | None] = []
    seen: set[int] = set()
    definition: exp.Expr | None = node
    while definition and id(definition) not in seen:
        seen.add(id(definition))
        partition += definition.args.get("partition_by") or ()
        order += (definition.args.get("order"), definition.args.get("spec"))
        definition = scope.named_windows.get(definition.text("alias").lower())
    scope.windows.append(partition)
    return values.chosen_by(value, evaluate_all([*partition, *order], scope), Flow.ROWS)


def _scalar_query(node: exp.Expr, scope: Scope) -> Value:
    shape = subquery(node, scope)
    if shape.unlisted:
        value = values.unresolved(shape.unlisted.reason, shape.values)
    elif len(shape.values) == 1 and node.unnest().args.get("kind") != "STRUCT":
        value = values.either(shape.values)
    else:
        value = values.struct(list(zip(shape.names, shape.values, strict=True)))
    return values.chosen_by(values.nullable(value), [Value(shape.rows)], Flow.ROWS)


def _exists(node: exp.Expr, scope: Scope) -> Value:
    if not isinstance(node.this, exp.Query):
        return _call(node, scope)
    return _result(node, [Value(subquery(node.this, scope).rows)], scope, Flow.ROWS)


def _distinct(node: exp.Expr, scope: Scope) -> Value:
    members = evaluate_all(node.expressions, scope)
    return members[0] if len(members) == 1 else values.derive(members)


def _inner(node: exp.Expr, scope: Scope) -> Value:
    return evaluate(node.this, scope)


def _dynamic(node: exp.Expr, scope: Scope) -> Value:
    return values.unresolved("IDENTIFIER() names a column only when the query runs")


_HANDLERS: dict[type[Any], Callable[[exp.Expr, Scope], Value]] = {
    exp.Column: _column,
    exp.Literal: lambda node, scope: Value(type=results.literal_type(node, scope.dialect), never_null=True),
    exp.Null: lambda node, scope: _NULL,
    exp.Lambda: lambda node, scope: _bound([node.this], node.expressions, scope),
    exp.Kwarg: lambda node, scope: evaluate(node.expression, scope),
    exp.Comprehension: _comprehension,
    exp.Dot: _dot,
    exp.Bracket: partial(nested.bracket, evaluate=evaluate),
    exp.Struct: partial(nested.struct, evaluate=evaluate),
    exp.Array: lambda node, scope: nested.array(node, _arguments(node, scope), scope),
    exp.Unnest: _unnest,
    exp.Coalesce: _coalesce,
    exp.Is: _is,
    exp.Count: _count,
    exp.WithinGroup: _within_group,
    exp.Window: _window,
    exp.Exists: _exists,
    exp.Distinct: _distinct,
    exp.DynamicIdentifier: _dynamic,
    **dict.fromkeys((exp.Alias, exp.Paren, exp.IgnoreNulls, exp.RespectNulls), _inner),
    **dict.fromkeys((exp.Star, exp.Columns), _star),
    **dict.fromkeys((exp.PositionalColumn, exp.Parameter), _by_position),
    **dict.fromkeys((exp.JSONExtract, exp.JSONExtractScalar), _json_path),
    **dict.fromkeys((exp.ArrayAgg, exp.ArrayUniqueAgg), _collect),
    **dict.fromkeys((exp.Explode, exp.ExplodeOuter, exp.Inline), _explode),
    **dict.fromkeys((exp.Case, exp.If), _case),
    **dict.fromkeys((exp.Cast, exp.TryCast), _cast),
    **dict.fromkeys((exp.Lag, exp.Lead), _lag),
    **dict.fromkeys((exp.Subquery, exp.Select, exp.Union, exp.Except, exp.Intersect), _scalar_query),
    **dict.fromkeys((exp.Order, exp.Limit, exp.Filter, exp.HavingMax, exp.ArgMax, exp.ArgMin), _chosen_by_the_rest),
    **dict.fromkeys((exp.AnyValue, exp.First, exp.Last), _chosen_by_the_rest),
    **dict.fromkeys((exp.FirstValue, exp.LastValue, exp.NthValue), _chosen_by_the_rest),
}
