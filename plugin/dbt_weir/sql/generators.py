"""Functions that return rows, such as UNNEST, FLATTEN and explode."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from dbt_weir.sql import types, values
from dbt_weir.sql.expressions import evaluate, evaluate_all
from dbt_weir.sql.scope import Scope, Source, name_of
from dbt_weir.sql.shapes import HardcodedRelation, Rest, Shape
from dbt_weir.sql.trees import function_key
from dbt_weir.sql.values import Flow, Value

Columns = list[tuple[str, Value]]

_FLATTEN = ("SEQ", "KEY", "PATH", "INDEX", "VALUE", "THIS")
_JSON_WALK = ("key", "value", "type", "atom", "id", "parent", "fullkey", "path")
# These columns only number the rows.
_POSITIONS = {"seq", "index", "pos", "ordinality"}
# Functions whose rows come from their arguments alone, with their columns' names. Any other could read a table.
_KNOWN = {
    **dict.fromkeys(("generateseries", "explodinggenerateseries"), ("generate_series",)),
    **dict.fromkeys(("json_each", "jsonb_each", "json_each_text", "jsonb_each_text"), ("key", "value")),
    **dict.fromkeys(("json_array_elements", "json_array_elements_text"), ("value",)),
    **dict.fromkeys(("jsonb_array_elements", "jsonb_array_elements_text"), ("value",)),
    **dict.fromkeys(("splittotable", "strtok_split_to_table"), ("SEQ", "INDEX", "VALUE")),
    **{name: (name,) for name in ("json_object_keys", "jsonb_object_keys", "generate_subscripts")},
    **{name: (name,) for name in ("regexp_split_to_table", "string_to_table", "regexp_match", "regexp_matches")},
    **{name: (name,) for name in ("jsonb_path_query", "jsonb_path_query_tz")},
    **dict.fromkeys(("variant_explode", "variant_explode_outer"), ("pos", "key", "value")),
    "range": ("id",),
    "generator": (),
}
# More such functions, whose columns the caller names.
_NAMED_BY_CALLER = {
    "stack",
    "json_tuple",
    "parse_url_tuple",
    "json_populate_record",
    "jsonb_populate_record",
    "json_populate_recordset",
    "jsonb_populate_recordset",
    "json_to_record",
    "jsonb_to_record",
    "json_to_recordset",
    "jsonb_to_recordset",
}
# These take a table's name or a whole query as text.
NAME_READERS = ("identifier", "query", "query_table", "external_query")
_PASS_ROWS_ON = (exp.DynamicIdentifier, exp.JSONTable, exp.XMLTable)


class Generated(NamedTuple):
    columns: Columns
    rests: tuple[Rest, ...] = ()
    # The value to give every column when an alias lists other columns than were expected.
    anything: Value = Value()


def source_of(call: exp.Expr, item: exp.Expr, scope: Scope) -> Source:
    """Return the FROM item for a call of a function that returns rows."""
    alias = item.args.get("alias")
    aliases = list(alias.columns) if alias else []
    name = alias.name if alias else ""
    if isinstance(call, exp.Unnest) and scope.dialect.name == "bigquery":
        return _value_table(call, aliases[0].name if aliases else name, scope)
    generated = columns_of(call, scope, len(aliases))
    columns = named(generated, aliases, scope) if aliases else generated.columns
    if not aliases and name and len(columns) == 1 and scope.dialect.names_by_function:
        # In PostgreSQL the alias of a function with one column names that column too.
        source = _source(name, columns if columns[0][0] == "value" else [(name.lower(), columns[0][1])], ())
        source.element = columns[0][1] if columns[0][0] != "value" else None
        return source
    offset = call.args.get("offset") or item.args.get("ordinality")
    if offset and (isinstance(offset, exp.Identifier) or len(columns) == len(generated.columns)):
        label = name_of(offset, scope.dialect) if isinstance(offset, exp.Identifier) else "ordinality"
        columns = [*columns, (label, values.derive([generated.anything], Flow.ROWS))]
    return _source(name, columns, () if aliases else generated.rests)


def array_as_source(array: Value, alias: str, position: exp.Expr | None, scope: Scope) -> Source:
    """Return the FROM item for an array column that is named directly, as BigQuery and Redshift allow."""
    scope.filter_by(array)
    element = values.element(array)
    columns = values.spread(element)
    is_scalar = element.type is not None and columns is None
    rests = () if columns is not None or is_scalar else (Rest("a struct", struct=element),)
    if position:
        columns = [*(columns or [(alias, element)]), (position.name, values.derive([array], Flow.ROWS))]
    source = _source(alias, columns or [], rests)
    source.element = element
    return source


def columns_of(call: exp.Expr, scope: Scope, expected: int = 0) -> Generated:
    if function_key(call) == "table" and len(call.expressions) == 1:
        call = call.expressions[0]
    # A function in a schema is the user's own, whatever its name.
    is_qualified = isinstance(call, exp.Dot) or bool(call.parent and call.parent.args.get("db"))
    call = call.expression if isinstance(call, exp.Dot) and isinstance(call.expression, exp.Func) else call
    arguments = evaluate_all(_arguments(call), scope)
    anything = values.derive(arguments)
    scope.filter_by(anything)
    key = function_key(call)
    if isinstance(call, exp.Explode) and scope.dialect.name == "snowflake":
        return Generated(_all_from(anything, _FLATTEN), anything=anything)
    if isinstance(call, exp.Unnest | exp.Explode | exp.Inline):
        return _elements(call, arguments, scope, expected)._replace(anything=anything)
    if key in ("json_each", "json_tree") and scope.dialect.name == "duckdb":
        return Generated(_all_from(anything, _JSON_WALK), anything=anything)
    if key in _KNOWN:
        names = ("range",) if call.args.get("is_end_exclusive") and scope.dialect.name == "duckdb" else _KNOWN[key]
        return Generated(_all_from(anything, names), anything=anything)
    if key in _NAMED_BY_CALLER:
        return Generated([], (Rest(f"{key}()", struct=anything),), anything)
    if _is_an_origin(call, scope):
        # PostgreSQL lets any of its scalar functions stand in FROM.
        if scope.dialect.names_by_function and not (is_qualified or isinstance(call, exp.Anonymous)):
            return Generated([(key, anything)], anything=anything)
        scope.context.hardcoded_relations[HardcodedRelation(f"{key}()", key, is_file=True)] = None
        row = values.derive([anything, values.external_row(f"{key}()")], Flow.DIRECT)
        return Generated([], (Rest(f"{key}()", struct=row),), values.derive([row]))
    reason = f"the table function {key}() is not modelled"
    return Generated([], (Rest(reason),), values.unresolved(reason, arguments))


def _is_an_origin(call: exp.Expr, scope: Scope) -> bool:
    """Whether lineage starts at this table function. It does not if it takes a table, or a hook defines it."""
    key = function_key(call)
    if not isinstance(call, exp.Func) or isinstance(call, _PASS_ROWS_ON) or key in NAME_READERS:
        return False
    takes_a_table = any(isinstance(node, exp.Query) or function_key(node) == "table" for node in call.walk())
    return not (takes_a_table or key in scope.context.created)


def named(generated: Generated, aliases: Sequence[exp.Expr], scope: Scope) -> Columns:
    names = [name_of(alias.this if isinstance(alias, exp.ColumnDef) else alias, scope.dialect) for alias in aliases]
    if generated.rests or len(names) > len(generated.columns):
        return [(name, generated.anything) for name in names]
    renamed = [(name, value) for name, (_, value) in zip(names, generated.columns, strict=False)]
    return renamed + generated.columns[len(names) :]


def _arguments(call: exp.Expr) -> list[exp.Expr]:
    return [child for child in call.iter_expressions() if not isinstance(child, exp.TableAlias | exp.Identifier)]


def _all_from(value: Value, names: Sequence[str]) -> Columns:
    return [(name, values.derive([value], Flow.ROWS) if name.lower() in _POSITIONS else value) for name in names]


def _elements(call: exp.Expr, arrays: list[Value], scope: Scope, expected: int) -> Generated:
    is_unnest = isinstance(call, exp.Unnest)
    columns = _all_from(values.derive(arrays), ["pos"]) if isinstance(call, exp.Posexplode) else []
    spreads = isinstance(call, exp.Inline) or (is_unnest and scope.dialect.unnest_spreads_structs)
    for array in arrays:
        element = values.element(array)
        members = values.spread(element)
        if (array.type or "").startswith("map<"):
            columns += _all_from(values.derive([array]), ["key", "value"])
        elif spreads and members and not (is_unnest and expected == len(arrays) < len(members)):
            columns += members
        elif isinstance(call, exp.Inline):
            return Generated([], (Rest("a struct", struct=element),))
        elif element.type is None and not expected and _width_follows_the_type(array, scope):
            return Generated([], (Rest("an array or a map", struct=values.derive(arrays)),))
        else:
            columns.append(("unnest" if is_unnest else "col", element))
    return Generated(columns)


def _width_follows_the_type(array: Value, scope: Scope) -> bool:
    """Whether the type decides the number of columns: an array gives one, a map two, and Trino's rows one a field."""
    name = scope.dialect.name
    return name in ("trino", "athena") or (name in ("spark", "databricks") and array.type is None)


def _value_table(call: exp.Expr, alias: str, scope: Scope) -> Source:
    offset = call.args.get("offset")
    position = exp.to_identifier("offset") if offset is True else offset or None
    array = evaluate(call.expressions[0], scope)
    series = call.expressions[0]
    if isinstance(series, exp.GenerateSeries) and all(bound.is_int for bound in series.iter_expressions()):
        array = values.retyped(array, types.array_of("bigint"))
    return array_as_source(array, alias, position, scope)


def _source(alias: str, columns: Columns, rests: tuple[Rest, ...]) -> Source:
    names, members = tuple(name for name, _ in columns), tuple(value for _, value in columns)
    return Source(alias, Shape(names, members, rests, recent=not any(member.edges for member in members)))
