"""The fingerprints of one SELECT. A plain `select * from t`, as in an import CTE, has the fingerprints of t."""

from dataclasses import dataclass, field, replace

from sqlglot import exp

from dbt_weir.sql.meaning.fingerprints import Fingerprints, Term, Unnamed, digest, opaque, tagged, term
from dbt_weir.sql.meaning.terms import Scope, Source, arguments, print_of, value_of
from dbt_weir.sql.trees import operands, own_nodes

_HANDLED = ("with_", "from_", "joins", "laterals", "where", "expressions", "group", "order", "windows")
# In a select list, each of these can multiply the rows.
_GENERATORS = (exp.UDTF, exp.Explode, exp.GenerateSeries, exp.Inline)


@dataclass
class _Outputs:
    columns: list[tuple[str, Term]] = field(default_factory=list)
    unnamed: list[Unnamed] = field(default_factory=list)
    # The positions of the columns that aggregate.
    aggregates: set[int] = field(default_factory=set)
    generators: list[str] = field(default_factory=list)


def select_prints(select: exp.Expr, scope: Scope) -> Fingerprints:
    args = select.args
    shared = _read_from(select, scope)
    scope.windows = {window.name.lower(): window for window in args.get("windows") or ()}
    joined = scope.rows
    # WHERE may use the select list's aliases, and that list's aggregates depend on WHERE.
    scope.rows = _filtered(joined, select, scope)
    outputs = _project(select, shared, scope)
    if scope.aliases:
        scope.rows = _filtered(joined, select, scope)
    prints = Fingerprints(scope.rows, tuple(outputs.columns), tuple(outputs.unnamed))
    scope.past_select_list = True
    steps = [
        _grouping(select, prints, outputs, scope),
        outputs.generators,
        arguments(select, scope, *_HANDLED),
        _values(prints) if args.get("distinct") and not args["distinct"].args.get("on") else None,
    ]
    if any(steps):
        prints = replace(prints, rows=digest(prints.rows, steps))
    if args.get("kind") or args.get("match") or args.get("connect") or args.get("pivots"):
        return opaque(digest(prints.everything, scope.everything))
    return ordered(select, replace(prints, width=sum(source.prints.width for source in scope.sources) or 1), scope)


def ordered(node: exp.Expr, prints: Fingerprints, scope: Scope) -> Fingerprints:
    clause = node.args.get("order")
    if not clause:
        return prints
    keys = [(_sort_key(key.this, prints, scope), arguments(key, scope, "this")) for key in clause.expressions]
    if node.args.get("limit") or node.args.get("offset") or node.args.get("distinct"):
        return replace(prints, rows=digest(prints.rows, keys))
    return replace(prints, order=digest(keys))


def _sort_key(node: exp.Expr, prints: Fingerprints, scope: Scope) -> object:
    own = dict(prints.columns).get(node.name.lower()) if isinstance(node, exp.Column) and not node.table else None
    return own.whole if own else _key(node, prints, scope)


def _key(node: exp.Expr, prints: Fingerprints, scope: Scope) -> str:
    if node.is_int and node.name.isdecimal() and not prints.is_open and 0 < int(node.name) <= len(prints.columns):
        return prints.columns[int(node.name) - 1][1].whole
    if node.is_int or node.name.lower() == "all" or isinstance(node, exp.Rollup | exp.Cube | exp.GroupingSets):
        return digest(print_of(node, scope), [value.whole for _, value in prints.columns], prints.others)
    return print_of(node, scope)


def _values(prints: Fingerprints) -> object:
    return sorted({value.whole for _, value in prints.columns}), prints.others


def _filtered(rows: str, select: exp.Expr, scope: Scope) -> str:
    where = select.args.get("where")
    parts = operands(where.this, exp.And) if where else ()
    conditions = sorted({print_of(part, scope) for part in parts if not _always_holds(part)})
    return digest(rows, conditions) if conditions else rows


def _always_holds(condition: exp.Expr) -> bool:
    """Whether the condition is a placeholder such as `true` or `1 = 1`."""
    if isinstance(condition, exp.EQ):
        return bool(condition.this.is_int and condition.this == condition.expression)
    return condition == exp.true()


def _grouping(select: exp.Expr, prints: Fingerprints, outputs: _Outputs, scope: Scope) -> object:
    group = select.args.get("group")
    if group is None:
        return "one row" if outputs.aggregates else None
    keys = {_key(key, prints, scope) for key in group.expressions}
    if group.args.get("all") is True:
        keys |= {value.whole for index, (_, value) in enumerate(prints.columns) if index not in outputs.aggregates}
        keys |= set(map(digest, prints.others))
    if subtotals := arguments(group, scope, "expressions", "all"):
        return [_key(key, prints, scope) for key in group.iter_expressions()], subtotals
    return "group", sorted(keys)


def _read_from(select: exp.Expr, scope: Scope) -> set[str]:
    """Bring the tables into scope, and return the names of the columns that a join merges."""
    clause = select.args.get("from_")
    items = [*([clause] if clause else ()), *(select.args.get("joins") or ()), *(select.args.get("laterals") or ())]
    scope.pads_left = any(isinstance(item, exp.Join) and item.side in ("RIGHT", "FULL") for item in items)
    rows: list[object] = []
    shared: set[str] = set()
    for item in items:
        left = list(scope.sources)
        right = _add_source(item if isinstance(item, exp.Lateral) else item.this, scope)
        rows.append(right.prints.rows)
        if isinstance(item, exp.Join):
            names = [name.name.lower() for name in item.args.get("using") or ()]
            rows.append(_join(item, names, left, right, scope))
            shared.update(names)
    scope.rows = scope.sources[0].prints.rows if len(rows) == 1 else digest(rows)
    return shared


def _join(join: exp.Join, using: list[str], left: list[Source], right: Source, scope: Scope) -> object:
    def sides(name: str) -> list[Term]:
        near = [source for source in left if name in source.named or source.prints.is_open] or left
        return [source.prints.column(name) for source in (*near, right)]

    kind = "" if join.kind in ("INNER", "OUTER") else join.kind
    natural = scope.everything if join.method == "NATURAL" else None
    return kind, natural, sorted(map(sides, using)), arguments(join, scope, "this", "using", "kind")


def _add_source(item: exp.Expr, scope: Scope) -> Source:
    prints = source_prints(item, scope)
    place = sum(source.prints.width for source in scope.sources)
    # Tells a table from itself in a self-join, and a default filled in before an outer join from one after it.
    if scope.walk.exact and (place or scope.pads_left):
        prints = prints.mapped(lambda value: tagged(value, "joined", place))
    scope.sources.append(Source((item.alias or item.name).lower(), prints))
    return scope.sources[-1]


def source_prints(item: exp.Expr, scope: Scope) -> Fingerprints:
    if isinstance(item, exp.Table) and not isinstance(item.this, exp.Func):
        cte = None if item.db else scope.ctes.get(item.name.lower())
        prints, own = cte or scope.walk.table(item), ["this", "db", "catalog"]
    elif isinstance(item, exp.Subquery) and isinstance(item.this, exp.Query):
        # It cannot see the tables beside it, except on DuckDB, where every subquery is lateral.
        prints, own = scope.walk.query(item.this, scope), ["this"]
    else:
        prints, own = (
            opaque(digest(item.key, arguments(item, scope, "alias"), _ctes_named(item, scope))),
            list(item.args),
        )
    if prints.order:
        # An outer LIMIT, or an aggregate into a list, may rely on the subquery's order.
        prints = replace(prints, rows=digest(prints.rows, prints.order), order="")
    inside = Scope(scope.walk, scope.ctes, scope, [Source(item.name.lower(), prints)])
    if more := arguments(item, inside, "alias", *own):
        prints = opaque(digest(prints.everything, more, _ctes_named(item, scope)))
    return prints.renamed([name.lower() for name in item.alias_column_names])


def _ctes_named(item: exp.Expr, scope: Scope) -> list[str]:
    names = (table.name.lower() for table in item.find_all(exp.Table))
    return [scope.ctes[name].everything for name in names if name in scope.ctes]


def _project(select: exp.Expr, shared: set[str], scope: Scope) -> _Outputs:
    outputs = _Outputs()
    for item in select.expressions:
        star = item.this if isinstance(item, exp.Column) else item
        table = scope.source(item.text("table").lower()) if isinstance(item, exp.Column) else None
        if isinstance(star, exp.Star) and (table or star is item) and not star.args.get("ilike"):
            _expand(star, [table] if table else scope.sources, set() if table else shared, scope, outputs)
            continue
        value = value_of(item, scope)
        parts = list(own_nodes(item))
        if isinstance(star, exp.Star) or item.is_star or any(isinstance(part, exp.Columns) for part in parts):
            outputs.unnamed += opaque(digest(value.whole, item.alias, arguments(star, scope))).unnamed
            continue
        if any(isinstance(part, exp.AggFunc) and not _is_windowed(part) for part in parts):
            outputs.aggregates.add(len(outputs.columns))
        if any(isinstance(part, _GENERATORS) for part in parts):
            outputs.generators.append(value.whole)
        outputs.columns.append((item.output_name.lower(), value))
        if item.alias:
            scope.aliases[item.alias.lower()] = value
    return outputs


def _is_windowed(call: exp.Expr) -> bool:
    while call.arg_key == "this" and isinstance(call.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls):
        call = call.parent
    return isinstance(call.parent, exp.Window) and call.arg_key == "this"


def _expand(star: exp.Expr, sources: list[Source], shared: set[str], scope: Scope, outputs: _Outputs) -> None:
    dropped = {(column.text("table").lower(), column.name.lower()): column for column in star.args.get("except_") or ()}
    replaced = {item.alias.lower(): value_of(item, scope) for item in star.args.get("replace") or ()}
    renamed = {item.this.name.lower(): item.alias.lower() for item in star.args.get("rename") or ()}
    merged: set[str] = set()
    for source in sources:
        excluded = {name for table, name in dropped if table in ("", source.alias)}
        # A column that a star replaces or renames has a known name, even if the table's other columns do not.
        extra = [name for name in (*replaced, *renamed) if source.prints.is_open and name not in source.named]
        for name, value in (*source.prints.columns, *((name, source.prints.guess(name)) for name in extra)):
            if name in shared and scope.pads_left:
                value = term("merged", [other.prints.column(name) for other in sources])
            if name not in excluded and name not in merged:
                outputs.columns.append((renamed.get(name, name), replaced.get(name, value)))
                merged |= shared & {name}
        outputs.unnamed += (
            replace(rest, excluded=rest.excluded.union(excluded, extra)) for rest in source.prints.unnamed
        )
