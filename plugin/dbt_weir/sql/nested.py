"""Structs, arrays and JSON: the value of one that a query builds, and of a part that it takes out."""

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql import repairs, results, stars, types, values
from dbt_weir.sql.scope import Scope
from dbt_weir.sql.values import Flow, Value


def struct(node: exp.Expr, scope: Scope, evaluate: stars.Evaluate) -> Value:
    fields: list[tuple[str, Value]] = []
    unnamed: list[Value] = []
    for member in node.expressions:
        if repairs.was_a_comparison(member, node, scope.context.text):
            unnamed.append(values.unresolved("a comparison with no alias inside STRUCT() is not modelled"))
        elif isinstance(member, exp.PropertyEQ) and isinstance(member.this, exp.Identifier | exp.Literal):
            fields.append((member.this.name, evaluate(member.expression, scope)))
        elif isinstance(member, exp.Alias | exp.Column) and not member.is_star:
            fields.append((member.alias_or_name, evaluate(member, scope)))
        elif (value := evaluate(member, scope)).fields and member.is_star:
            fields += value.fields
        else:
            unnamed.append(value)
    if unnamed:
        return values.derive([*unnamed, *(value for _, value in fields)])
    value = values.struct(fields)
    if scope.dialect.types.untyped:
        variants = value.fields and tuple((name, replace(inner, type=None, fields=None)) for name, inner in fields)
        return replace(value, type=results.stored("struct", scope.dialect), fields=variants)
    return value


def array(node: exp.Expr, members: list[Value], scope: Scope) -> Value:
    value = values.derive(members) if any(map(stars.is_star, node.expressions)) else values.either(members)
    comprehension = any(isinstance(member, exp.Comprehension) for member in node.expressions)
    return replace(value, type=results.stored(types.array_of(None if comprehension else value.type), scope.dialect))


def bracket(node: exp.Expr, scope: Scope, evaluate: stars.Evaluate) -> Value:
    value = evaluate(node.this, scope)
    for index in node.expressions:
        if index.is_string:
            value = values.field(value, index.name)
        elif _picks_an_element(value, index):
            value = values.chosen_by(values.element(value), [evaluate(index, scope)], Flow.DERIVED)
        else:
            value = values.derive([value, evaluate(index, scope)])
    return value


def _picks_an_element(value: Value, index: exp.Expr) -> bool:
    """Whether the index picks one element of an array, and not a slice, a struct's field or a key from the data."""
    if isinstance(index, exp.Slice):
        return False
    if (value.type or "").startswith("array"):
        return True
    return index.is_int and not value.fields and not types.fields_of(value.type)


def at_path(value: Value, path: exp.JSONPath) -> Value:
    for step in path.expressions:
        if isinstance(step, exp.JSONPathKey) and isinstance(step.this, str):
            value = values.field(value, step.this)
        elif not isinstance(step, exp.JSONPathRoot) and not isinstance(step.args.get("this"), int):
            return values.derive([value])
    return values.retyped(value, None)
