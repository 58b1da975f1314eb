"""Finds cross joins, and the columns that a WHERE compares with constants. The storage rules use both."""

from collections.abc import Iterator

from sqlglot import exp

from dbt_weir.sql import types
from dbt_weir.sql.joins import Joined
from dbt_weir.sql.scope import Scope, Source
from dbt_weir.sql.shapes import JoinedTable
from dbt_weir.sql.steps import locate
from dbt_weir.sql.trees import operands, own_nodes
from dbt_weir.sql.values import Edge, Flow

_COMPARISONS = (exp.EQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)


def record(select: exp.Expr, scope: Scope, joined: Joined) -> None:
    """Record both in the context. Most SELECTs have neither, so cheap checks come first."""
    context = scope.context
    if not all(map(_has_condition, select.args.get("joins") or ())):
        context.cross_joins.update(dict.fromkeys(_cross_joins(select, scope, joined)))
    if (where := select.args.get("where")) and any(source.shape.scans for source in scope.sources):
        context.filtered.update(dict.fromkeys(_filtered_columns(where.this, scope)))


def _cross_joins(select: exp.Expr, scope: Scope, joined: Joined) -> Iterator[tuple[JoinedTable, ...]]:
    """Yield the joined tables, in groups, if the SELECT pairs every row of one group with every row of another."""
    joins = select.args.get("joins") or ()
    if not (clause := select.args.get("from_")):
        return
    items = [clause.this, *(join.this for join in joins)]
    if any(item.args.get("joins") or item.this is None or item.this.args.get("joins") for item in items):
        return
    sources = scope.sources[: len(items)]
    links = [{left[0], right[0]} for left, right, _ in joined.using]
    for place, (item, source) in enumerate(zip(items, sources, strict=True)):
        if place and joins[place - 1].method:
            links.append({source, *sources[:place]})
        else:
            links += _links_of(item, source, sources[:place])
    for node in (node for condition, _ in joined.filters for node in operands(condition)):
        columns = [column for column in node.find_all(exp.Column) if column.table or column.parent_select is select]
        linked = [locate(column, scope).source for column in columns]
        if any(source is None and not column.table for source, column in zip(linked, columns, strict=True)):
            # A column whose table is not known may belong to the join's condition.
            return
        links.append(set(filter(None, linked)))
    groups = [{source} for source in sources]
    for link in filter(None, links):
        groups = [*(g for g in groups if not g & link), set().union(*(g for g in groups if g & link))]
    many = [
        (place, source)
        for place, source in enumerate(sources)
        if _is_a_table(items[place], source, scope) and _has_many_rows(source)
    ]
    sides = tuple(
        JoinedTable(number, source.alias, _table_name(items[place]), _nodes(source))
        for place, source in many
        for number, group in enumerate(groups)
        if source in group
    )
    if len({side.group for side in sides}) > 1:
        yield sides


def _has_condition(join: exp.Join) -> bool:
    on = join.args.get("on")
    return bool(join.args.get("using") or join.method or join.kind in ("SEMI", "ANTI") or (on and on.find(exp.Column)))


def _is_a_table(item: exp.Expr, source: Source, scope: Scope) -> bool:
    return bool(source.node) or isinstance(item, exp.Subquery) or _table_name(item).lower() in scope.ctes


def _table_name(item: exp.Expr) -> str:
    return item.name if isinstance(item, exp.Table) else ""


def _links_of(item: exp.Expr, source: Source, earlier: list[Source]) -> list[set[Source]]:
    """Link a subquery or a function to the earlier tables that it names, since it runs for each of their rows."""
    named = {column.table.lower() for column in item.find_all(exp.Column)}
    return [{source, other} for other in earlier if other.alias in named]


def _has_many_rows(source: Source) -> bool:
    shape = source.shape
    is_calendar = bool(shape.values) and all(types.is_temporal(value.type) for value in shape.values)
    return not (shape.single or shape.recent or is_calendar)


def _nodes(source: Source) -> tuple[str, ...]:
    shape = source.shape
    found = {edge.node for value in shape.values for edge in value.edges} | {rest.node for rest in shape.rests}
    return tuple(sorted(filter(None, found)))


def _filtered_columns(condition: exp.Expr, scope: Scope) -> Iterator[Edge]:
    for node in operands(condition):
        if isinstance(node, _COMPARISONS):
            columns = [inner for inner in own_nodes(node) if isinstance(inner, exp.Column)]
            if len(columns) == 1:
                edges = locate(columns[0], scope).value.edges
                yield from (Edge(edge.node, edge.column) for edge in edges if edge.flow <= Flow.DERIVED)
