"""One item of a FROM clause: a table, a CTE, a subquery, VALUES or a function."""

import re
from collections.abc import Sequence

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql import generators, pivots, values
from dbt_weir.sql.expressions import evaluate, evaluate_all
from dbt_weir.sql.relations import Key, is_erasure_record, is_system_table, key_of
from dbt_weir.sql.scope import Scope, Source, name_of
from dbt_weir.sql.shapes import HardcodedRelation, Rest, Shape, Table, opaque
from dbt_weir.sql.trees import function_key
from dbt_weir.sql.values import Edge, Value

_FILE_NAME = re.compile(r"/|\.(csv|tsv|parquet|jsonl?|ndjson|gz|xlsx)$", re.IGNORECASE)
_FILE_READERS = ("read", "parquet_scan", "iceberg_scan", "delta_scan", "st_read")


def source_of(item: exp.Expr, scope: Scope) -> Source:
    source = _unpivoted(item, scope)
    for pivot in item.args.get("pivots") or ():
        source = Source(pivot.alias or source.alias, renamed(pivots.apply(pivot, source, scope), pivot, scope))
    return source


def renamed(shape: Shape, item: exp.Expr, scope: Scope) -> Shape:
    """Apply the column list of an alias, as in `t (a, b)`."""
    alias = item.args.get("alias")
    columns = alias.args.get("columns") if alias else None
    return with_names(shape, columns, scope) if columns else shape


def with_names(shape: Shape, columns: Sequence[exp.Expr], scope: Scope) -> Shape:
    names = tuple(name_of(column, scope.dialect) for column in columns)
    if shape.unlisted or len(names) > len(shape.names):
        reason = shape.unlisted.reason if shape.unlisted else "an alias lists more columns than its table has"
        lost = values.unresolved(reason, shape.values)
        scans = tuple(replace(scan, links=(), unknown=True) for scan in shape.scans)
        return replace(shape, names=names, values=(lost,) * len(names), rests=(Rest(reason),), scans=scans)
    return replace(shape, names=names + shape.names[len(names) :])


def _unpivoted(item: exp.Expr, scope: Scope) -> Source:
    if isinstance(item, exp.Table | exp.TableFromRows) and (reader := _name_reader(item.this)):
        _note_named_in_text(reader, item, scope)
    if isinstance(item, exp.Table):
        return _table(item, scope)
    if isinstance(item, exp.Subquery):
        return _subquery(item, scope)
    if isinstance(item, exp.Values):
        return Source(item.alias, renamed(literal_rows(item, scope), item, scope))
    if isinstance(item, exp.Unnest):
        return generators.source_of(item, item, scope)
    if isinstance(item, exp.Lateral) and isinstance(item.this, exp.Query):
        aliased: exp.Expr = item if item.args.get("alias") else item.this
        return Source(aliased.alias, renamed(scope.context.resolve(item.this, scope), aliased, scope))
    if isinstance(item, exp.Lateral | exp.TableFromRows):
        aliased = item.this if not item.args.get("alias") and item.this.args.get("alias") else item
        return generators.source_of(item.this, aliased, scope)
    if isinstance(item, exp.AtIndex):
        return generators.array_as_source(evaluate(item.this, scope), item.this.alias, item.expression, scope)
    return Source(item.alias, opaque(f"{item.key.upper()} in a FROM clause is not modelled"))


def _name_reader(call: object) -> str | None:
    """Return the function's name if it takes a table's name, or a whole query, as text."""
    if isinstance(call, exp.Dot):
        return _name_reader(call.expression)
    if isinstance(call, exp.Anonymous) and function_key(call) == "table" and len(call.expressions) == 1:
        return _name_reader(call.expressions[0])
    if isinstance(call, exp.Anonymous):
        return call.name.lower() if call.name.lower() in generators.NAME_READERS else None
    return (
        "identifier" if isinstance(call, exp.DynamicIdentifier) else "table" if isinstance(call, exp.Literal) else None
    )


def _note_named_in_text(reader: str, item: exp.Expr, scope: Scope) -> None:
    """Record a table that is named in a string, unless it is a parent. The string itself is never reported."""
    texts = [literal.name for literal in item.find_all(exp.Literal)]
    parents = (relation for table in scope.context.tables.values() for relation in table.relations)
    if not any(relation in text for relation in parents for text in texts):
        scope.context.hardcoded_relations[HardcodedRelation(f"a table through {reader}()", reader)] = None


def literal_rows(node: exp.Expr, scope: Scope) -> Shape:
    rows = [evaluate_all(row.expressions if isinstance(row, exp.Tuple) else [row], scope) for row in node.expressions]
    columns = tuple(values.either(column) for column in zip(*rows, strict=False))
    pattern, first = {"duckdb": ("col{}", 0), "spark": ("col{}", 1), "databricks": ("col{}", 1)}.get(
        scope.dialect.name, ("column{}", 1)
    )
    names = tuple(scope.dialect.spell(pattern.format(first + i)) for i in range(len(columns)))
    return Shape(names, columns, single=len(rows) == 1, recent=True)


def _subquery(item: exp.Expr, scope: Scope) -> Source:
    context = scope.context
    # A source whose location is a query is written into its readers as that query.
    if context.relations.has_subqueries and (node := context.relations.find(key := key_of(item))):
        return _node(context.tables[node], item, key, scope)
    # DuckDB lets any subquery see the tables to its left. Elsewhere that takes LATERAL.
    outside = Scope(context, scope.ctes, scope.outer)
    if scope.dialect.name == "duckdb":
        outside.sources, outside.last_resort = scope.sources, True
    return Source(item.alias, renamed(context.resolve(item.this, outside), item, scope))


def _table(item: exp.Table, scope: Scope) -> Source:
    context = scope.context
    if not isinstance(item.this, exp.Expr):
        return Source(item.alias, opaque("ROWS FROM is not modelled"))
    key = key_of(item)
    if len(key) == 1 and key[0] in scope.ctes:
        return Source(item.alias or key[0], renamed(scope.ctes[key[0]], item, scope))
    node = context.relations.find(key)
    # A staging model often has the same name as the table that it selects from, which is in another schema.
    is_namesake = node == context.this and len(key) == 1 and not item.find_ancestor(exp.Where)
    if node and not is_namesake:
        context.reads_itself |= node == context.this
        return _node(context.tables[node], item, key, scope)
    if len(key) > 1 and scope.dialect.name in ("bigquery", "redshift") and _is_visible(key[0], scope):
        array = scope.find([name_of(part, scope.dialect) for part in item.parts]).value
        return generators.array_as_source(array, item.alias or key[-1], None, scope)
    if isinstance(item.this, exp.Func) and not _reads_a_file(item.this):
        return generators.source_of(item.this, item, scope)
    return _hardcoded(item, key, scope)


def _is_visible(alias: str, scope: Scope | None) -> bool:
    return scope is not None and (scope.source(alias) is not None or _is_visible(alias, scope.outer))


def _reads_a_file(call: exp.Expr) -> bool:
    return function_key(call).startswith(_FILE_READERS)


def _hardcoded(item: exp.Table, key: Key, scope: Scope) -> Source:
    """Return the FROM item for a table or a file that is not a parent, and record it as hardcoded."""
    if is_erasure_record(key):
        return Source(item.alias or key[-1], Shape(("digest", "pseudonym", "secret"), (Value(),) * 3), key)
    if isinstance(item.this, exp.Func):
        location = item.this.find(exp.Literal)
        text = name = location.name if location else "a file"
    else:
        text, name = ".".join(part.name for part in item.parts), item.parts[-1].name
    is_file = isinstance(item.this, exp.Func) or bool(_FILE_NAME.search(name))
    if is_file:
        # A URL's user, password and query can be credentials.
        text, name = (each.partition("?")[0].rpartition("@")[2] for each in (text, name))
    table = scope.context.find_source(key)
    is_made_by_a_hook = not table and name.lower() in scope.context.created
    if not is_system_table(key):
        scope.context.hardcoded_relations[
            HardcodedRelation(text, name, table.node if table else None, is_file, is_made_by_a_hook)
        ] = None
    if table:
        return _node(table, item, key, scope)
    row = values.external_row(text)
    rest = Rest(f"a hook or the header makes {text}") if is_made_by_a_hook else Rest(text, struct=row)
    return Source(item.alias or key[-1], renamed(Shape(rests=(rest,)), item, scope), key)


def _node(table: Table, item: exp.Expr, key: Key, scope: Scope) -> Source:
    node = table.node
    columns = [Value(frozenset((Edge(node, name),)), kind) for name, kind in zip(table.names, table.types, strict=True)]
    for index in table.never_null:
        columns[index] = replace(columns[index], never_null=True)
    for index, volatile in table.volatile:
        columns[index] = replace(columns[index], volatile=volatile)
    rests = () if table.listed is None else (Rest(table.label, node, listed=table.listed),)
    shape = Shape(table.names, tuple(columns), rests, scans=table.scans, single=table.single, recent=table.recent)
    hidden = [(name, Value(frozenset((Edge(node, name),)))) for name in table.hidden]
    source = Source(item.alias or key[-1], renamed(shape, item, scope), key, hidden)
    source.node = node
    return source
