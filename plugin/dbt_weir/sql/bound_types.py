"""Whether a bound is a date or a timestamp. A warehouse casts the column to compare it with the wider of the two."""

from collections.abc import Iterable

from sqlglot import exp

from dbt_weir.sql.determinism import volatility
from dbt_weir.sql.expressions import subquery
from dbt_weir.sql.scope import Scope
from dbt_weir.sql.steps import columns_in, is_column, kind_of, locate
from dbt_weir.sql.trees import subqueries
from dbt_weir.sql.values import Flow, Value

_WIDENING = ("date", "timestamp", "timestamptz")
_DATE_ARITHMETIC = (exp.Interval, exp.DateTrunc, exp.TimestampTrunc)


def is_wider(kind: str | None, than: str | None) -> bool:
    return kind in _WIDENING and than in _WIDENING and _WIDENING.index(kind) > _WIDENING.index(than)


def time_kind(bound: exp.Expr, scope: Scope) -> str | None:
    """Return the widest date or time type that the bound is known to use."""
    return _widest([_written(bound, scope)])


def may_be_wider(bound: exp.Expr, subject: exp.Expr, scope: Scope) -> bool:
    """Whether the bound might have a wider type than the column, because one of the two types is not known."""
    own, theirs = time_kind(subject, scope), time_kind(bound, scope)
    if (own and theirs) or own == "timestamptz" or theirs == "date" or (not own and kind_of(subject, scope)):
        return False
    if theirs:
        return True
    # A model's own watermark is a value that it once read from this column.
    values = [locate(column, scope).value for column in columns_in(bound)]
    values += (value for query in subqueries(bound) for value in subquery(query, scope).values)
    return any(value.gap or any(edge.node != scope.context.this for edge in value.edges) for value in values)


def _widest(kinds: Iterable[str | None]) -> str | None:
    found = {kind.partition("(")[0] for kind in kinds if kind}
    return next((kind for kind in reversed(_WIDENING) if kind in found), None)


def _written(node: exp.Expr, scope: Scope, own: bool = True) -> str | None:
    """Return the time type that an expression's text implies. `own` is False inside a subquery or a CTE."""
    if is_column(node):
        return _computed(locate(node, scope).value, _definitions(node), scope) if own else None
    if kind := kind_of(node, scope):
        return kind
    if isinstance(node, exp.Query):
        selected = node.unnest().expressions
        if own and (values := subquery(node, scope).values):
            return _computed(values[0], selected, scope)
        return _widest(_written(inner, scope, False) for inner in selected)
    if volatility(node) == "the clock":
        return "date" if isinstance(node, exp.CurrentDate) or node.name.lower() == "today" else "timestamptz"
    parts = [_written(child, scope, own) for child in node.iter_expressions()]
    widens = isinstance(node, _DATE_ARITHMETIC) and scope.dialect.types.arithmetic_gives_timestamps
    return _widest([*parts, "timestamp" if widens or isinstance(node, exp.StrToTime) else None])


def _definitions(column: exp.Expr) -> Iterable[exp.Expr]:
    name = column.name.lower()
    return (alias.this for alias in column.root().find_all(exp.Alias) if alias.alias.lower() == name)


def _computed(value: Value, definitions: Iterable[exp.Expr], scope: Scope) -> str | None:
    """Return a value's time type. Lineage has none for date arithmetic, so look at its text and its inputs."""
    if value.type:
        return value.type
    kinds = [_written(definition, scope, False) for definition in definitions]
    for edge in value.edges:
        table = scope.context.tables.get(edge.node)
        if table and edge.flow <= Flow.DERIVED and edge.column in table.names:
            kinds.append(table.types[table.names.index(edge.column)])
    return _widest(kinds)
