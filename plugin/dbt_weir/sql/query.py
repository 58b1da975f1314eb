"""The entry point of the analysis. It parses one model's SQL, walks it once, and returns its shape."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql import pivots, scans, scripts, sets, values
from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.expressions import evaluate_all
from dbt_weir.sql.guards import guard_of
from dbt_weir.sql.parse import UnreadableError, parse_statements
from dbt_weir.sql.relations import EPHEMERAL, Key, Relations, key_of
from dbt_weir.sql.scope import Context, Scope, Source
from dbt_weir.sql.selects import resolve_select
from dbt_weir.sql.shapes import Guard, Query, Rest, Shape, Table, opaque
from dbt_weir.sql.sources import literal_rows, renamed, source_of, with_names
from dbt_weir.sql.trees import set_chain

if TYPE_CHECKING:
    from dbt_weir.sql.tracer import Tracer

# Lineage through a recursive CTE settles in about as many rounds as it has columns.
_SPARE_ROUNDS = 5
# A query inside a recursive CTE or COLUMNS(...) is resolved many times, which multiplies where they nest.
_SPARE_RESOLVES = 5_000


def analyse(
    sql: str,
    dialect: Dialect,
    tables: Sequence[Table],
    *,
    this: str = "",
    header: str = "",
    find_source: Callable[[Key], Table | None] = lambda key: None,
    rewrite: Callable[[exp.Expr], None] | None = None,
    tracer: "Tracer | None" = None,
) -> Query:
    """Analyse a query. `tables` are the nodes that it may read, including `this`. `header` runs before it."""
    lowered = sql.lower()
    script = f"{header};{lowered.rpartition(';')[0]}"
    context = Context(
        dialect=dialect,
        tables={table.node: table for table in tables},
        relations=Relations(((table.node, name) for table in tables for name in table.relations), dialect.name),
        find_source=find_source,
        this=this,
        text=sql,
        variables=scripts.variables(script),
        queried=scripts.filled_by_queries(script),
        created=scripts.created(script),
        resolve=_resolve,
        resolve_select=partial(resolve_select, tracer=tracer),
        has_columns_call="columns" in lowered,
        trace_source=tracer.read if tracer else None,
    )
    try:
        statements = parse_statements(sql, dialect.name)
        if rewrite:
            for statement in statements:
                rewrite(statement)
        shape = _script(statements, context)
        guard = _guard(statements[-1], context)
    except UnreadableError as error:
        return Query(opaque(str(error)), str(error))
    except RecursionError:
        reason = "its SQL nests too deeply to follow"
        return Query(opaque(reason), reason)
    return Query(
        shape,
        hardcoded_relations=tuple(context.hardcoded_relations),
        reads_itself=context.reads_itself,
        guard=guard,
        read_whole=tuple(sorted(context.read_whole)),
        cross_joins=tuple(context.cross_joins),
        filtered=tuple(sorted(context.filtered, key=lambda edge: (edge.node, edge.column))),
        uses_an_earlier_query=context.uses_an_earlier_query,
    )


def _guard(query: exp.Expr, context: Context) -> Guard:
    if not context.reads_itself:
        return Guard.NONE
    return guard_of(
        query, lambda table: isinstance(table.this, exp.Expr) and context.relations.find(key_of(table)) == context.this
    )


def _script(statements: list[exp.Expr], context: Context) -> Shape:
    if not statements or not isinstance(statements[-1], exp.Query | exp.Pivot | exp.Values):
        raise UnreadableError("its SQL does not end in a query")
    temporary: dict[str, Shape] = {}
    scope = Scope(context, temporary)
    for statement in statements[:-1]:
        if isinstance(statement, exp.Create) and statement.kind in ("TABLE", "VIEW") and statement.expression:
            shape = _resolve(statement.expression, scope)
            target = statement.this
            if isinstance(target, exp.Schema):
                shape, target = with_names(shape, target.expressions, scope), target.this
            temporary[target.name.lower()] = replace(shape, scans=())
            scope.inner_scans += (replace(scan, links=()) for scan in shape.scans)
        elif isinstance(statement, exp.Insert | exp.Update | exp.Merge | exp.Delete) and temporary:
            raise UnreadableError("its script changes a temporary table, which is not modelled")
    shape = _resolve(statements[-1], scope)
    return replace(shape, scans=(*shape.scans, *scope.inner_scans))


def _resolve(node: exp.Expr, outer: Scope) -> Shape:
    outer.context.deadline.check()
    outer.context.resolves += 1
    if outer.context.resolves > _SPARE_RESOLVES + len(outer.context.text):
        raise UnreadableError("its SQL nests too deeply to follow")
    if clause := node.args.get("with_"):
        outer = _with_ctes(clause, node, outer)
    scope = Scope(outer.context, outer.ctes, outer)
    if isinstance(node, exp.Select):
        shape = scope.context.resolve_select(node, scope)
    elif isinstance(node, exp.SetOperation):
        shape = _set_operation(node, outer)
    elif isinstance(node, exp.Subquery | exp.Paren) and not node.args.get("pivots"):
        shape = _resolve(node.this, outer)
    elif isinstance(node, exp.Values):
        shape = renamed(literal_rows(node, scope), node, scope)
    elif isinstance(node, exp.Pivot):
        shape = pivots.apply(node, source_of(node.this, scope), scope)
    elif isinstance(node, exp.Table | exp.Subquery):
        select_star = exp.Select(expressions=[exp.Star()], from_=exp.From(this=node.copy()))
        shape = scope.context.resolve_select(select_star, scope)
    else:
        shape = opaque(f"{node.key.upper()} is not modelled")
    return _limited(shape, node, scope) if node.args.get("limit") or node.args.get("offset") else shape


def _limited(shape: Shape, node: exp.Expr, scope: Scope) -> Shape:
    limit = node.args.get("limit")
    count = limit.text("expression") or limit.text("count") if limit else ""
    rows = shape.rows
    if not isinstance(node, exp.Select) and (order := node.args.get("order")):
        scope.sources.append(Source("", shape))
        keys = [ordered.this for ordered in order.expressions]
        by_name = all(isinstance(key, exp.Column) for key in keys)
        rows = rows.union(*(value.edges for value in (evaluate_all(keys, scope) if by_name else shape.values)))
    still_open = () if count == "0" else scans.blocked(shape.scans, "the filter comes after a LIMIT")
    return replace(shape, rows=rows, scans=still_open, single=shape.single or count in ("0", "1"), recent=bool(limit))


def _set_operation(node: exp.Expr, outer: Scope) -> Shape:
    chain = set_chain(node)
    branches = [_resolve(chain[0].this, outer)]
    for step, following in zip(chain, [*chain[1:], None], strict=True):
        branches.append(_resolve(step.expression, outer))
        if following is None or _operator(following) != _operator(step):
            shape = sets.combine(step, branches if step.args.get("by_name") else scans.widened(branches))
            branches = [replace(shape, scans=scans.combined(shape.scans, step, outer.dialect.pruning))]
    return branches[0]


def _operator(node: exp.Expr) -> tuple[object, ...]:
    return (type(node), *(node.args.get(key) for key in ("distinct", "by_name", "side", "kind", "on")))


def _with_ctes(clause: exp.Expr, owner: exp.Expr, outer: Scope) -> Scope:
    ctes = dict(outer.ctes)
    scope = Scope(outer.context, ctes, outer)
    readers: Counter[str] | None = None
    if clause.args.get("recursive") and outer.dialect.name in ("postgres", "bigquery"):
        ctes |= {cte.alias.lower(): opaque("a CTE that is read before it is defined") for cte in clause.expressions}
    for cte in clause.expressions:
        name = cte.alias.lower()
        if name.startswith(EPHEMERAL):
            # An ephemeral model has its own analysis, which is used in place of this CTE.
            ctes.pop(name, None)
            continue
        recursive = clause.args.get("recursive") or (outer.dialect.name == "snowflake" and name not in ctes)
        if recursive and isinstance(cte.this.unnest(), exp.Union) and name in _tables_named(cte.this):
            shape = _recursive(cte, ctes, scope)
            if clause.args.get("search"):
                shape = replace(shape, rests=(Rest("the columns that SEARCH and CYCLE add are not modelled"),))
        else:
            shape = renamed(_resolve(cte.this, scope), cte, scope)
        if shape.scans:
            readers = readers or _tables_named(owner)
            materialized = cte.args.get("materialized")
            if materialized or (materialized is None and readers[name] > 1):
                shape = replace(shape, scans=scans.shared(shape.scans, outer.dialect.pruning))
        ctes[name] = shape
    return scope


def _tables_named(node: exp.Expr) -> Counter[str]:
    return Counter(table.name.lower() for table in node.find_all(exp.Table) if not table.db)


def _recursive(cte: exp.Expr, ctes: dict[str, Shape], scope: Scope) -> Shape:
    name, anchor = cte.alias.lower(), cte.this.unnest()
    while isinstance(anchor, exp.SetOperation):
        anchor = anchor.this
    shape = first = renamed(_resolve(anchor, scope), cte, scope)
    for _ in range(len(shape.names) + _SPARE_ROUNDS):
        ctes[name] = replace(shape, scans=(), single=False)
        before, shape = shape, renamed(_resolve(cte.this, scope), cte, scope)
        if shape.values == before.values and shape.rows == before.rows:
            break
    else:
        reason = "the lineage of a recursive CTE does not settle"
        shape = replace(shape, values=tuple(values.unresolved(reason, [value]) for value in shape.values))
    # Some warehouses widen a column to fit the later rounds, and others cast those to the first round's type.
    kinds = dict(zip(first.names, (value.type for value in first.values), strict=True))
    pairs = zip(shape.names, shape.values, strict=True)
    shape = replace(shape, values=tuple(v if v.type == kinds.get(n) else replace(v, type=None) for n, v in pairs))
    return replace(shape, scans=scans.blocked(shape.scans, "the filter comes after a recursive CTE"))
