"""Where a value comes from, and how values combine."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.sql import types


class Flow(IntEnum):
    """How much of a column reaches a value. Along a path, the weakest step counts."""

    DIRECT = 0
    # Picked from several, or put into or taken out of an array. A struct's fields can still be told apart.
    INTACT = 1
    DERIVED = 2
    # Only counted, or tested for NULL.
    COUNTED = 3
    # Only chooses or orders the rows that the value is taken from.
    ROWS = 4


class Edge(Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    """A link from a value to one column that it uses."""

    node: str
    column: str
    flow: Flow = Flow.DIRECT
    # The struct fields or JSON keys below the column, in lower case. Arrays add nothing to a path.
    path: tuple[str, ...] = ()


class Value(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What is known about the value of an expression or a column."""

    edges: frozenset[Edge] = frozenset()
    type: str | None = None
    never_null: bool = False
    # Why `edges` may be incomplete.
    gap: str | None = None
    # The clock or random function that it is computed from.
    volatile: str | None = None
    # For a struct that the query built, or an array of them: each field's own value.
    fields: "tuple[tuple[str, Value], ...] | None" = None
    # The columns that it takes from tables, files and functions outside the project, whose name is the edge's node.
    # Their contents are not known, so `gap` is set too. This is empty if the gap has any other reason.
    external: frozenset[Edge] = frozenset()


CONSTANT = Value()
_WHOLE_ROW = "*"
# Past these limits a value is traced as a whole, since tracing each field could take exponential time.
_MAX_FIELDS = 5_000
_MAX_PATHS = 1_000


def derive(
    parts: Iterable[Value], flow: Flow = Flow.DERIVED, kind: str | None = None, never_null: bool = False
) -> Value:
    """Return a value that is computed from all of the parts."""
    edges: set[Edge] = set()
    gap = volatile = None
    external: frozenset[Edge] = frozenset()
    for part in parts:
        for edge in part.edges:
            edges.add(edge if edge.flow >= flow else Edge(edge.node, edge.column, flow, edge.path))
        if part.gap and (external or not gap):
            gap = gap if gap and part.external else part.gap
            external = part.external and external.union(replace(e, flow=max(e.flow, flow)) for e in part.external)
        volatile = volatile or part.volatile
    return Value(frozenset(edges), kind, never_null, gap, volatile, None, external)


def either(choices: Sequence[Value], flow: Flow = Flow.INTACT) -> Value:
    """Return a value that is one of the choices, as in COALESCE or a union."""
    kind = types.common(choice.type for choice in choices)
    if kind is None and len({types.field_names(choice.type) for choice in choices} - {()}) > 1:
        # Structs may be matched by position, so a field's name no longer says where it came from.
        flow = Flow.DERIVED
    value = derive(choices, flow, kind, all(choice.never_null for choice in choices))
    structs = [choice.fields for choice in choices if choice.type != types.NULL]
    if not structs or not structs[0]:
        return value
    names = [name for name, _ in structs[0]]
    if any(fields is None or [name for name, _ in fields] != names for fields in structs):
        return value
    columns = zip(*([inner for _, inner in fields or ()] for fields in structs), strict=True)
    return replace(value, fields=tuple(zip(names, (nullable(either(c, flow)) for c in columns), strict=True)))


def chosen_by(value: Value, by: Sequence[Value], flow: Flow) -> Value:
    """Return the value with links added to what chose it: a condition, an index or a window's order."""
    cause = derive(by, flow)
    if not (cause.edges or cause.gap or cause.volatile):
        return value
    return replace(
        derive([value, cause], Flow.DIRECT, value.type, value.never_null),
        fields=value.fields and tuple((name, chosen_by(inner, [cause], flow)) for name, inner in value.fields),
    )


def nullable(value: Value) -> Value:
    return replace(value, never_null=False) if value.never_null else value


def retyped(value: Value, kind: str | None) -> Value:
    """Return the value with a new type, as when it is put into or taken out of an array."""
    return replace(either([value]), type=kind, never_null=False)


def element(array: Value) -> Value:
    return retyped(array, types.element_of(array.type))


def struct(fields: Sequence[tuple[str, Value]]) -> Value:
    kind = types.struct_of((name, value.type) for name, value in fields)
    whole = derive((value for _, value in fields), kind=kind, never_null=True)
    pending = list(fields)
    for _, value in pending:
        pending += value.fields or ()
        if len(pending) > _MAX_FIELDS:
            return whole
    return replace(whole, fields=tuple(fields))


def field(value: Value, name: str) -> Value:
    key = name.lower()
    for own, inner in value.fields or ():
        if own.lower() == key:
            return nullable(inner)
    if len(value.edges) + len(value.external) > _MAX_PATHS:
        return derive([value])
    edges = frozenset(_below(edge, key) for edge in value.edges)
    external = frozenset(
        replace(edge, column=name) if edge.column == _WHOLE_ROW and edge.flow <= Flow.INTACT else _below(edge, key)
        for edge in value.external
    )
    kind = next((kind for own, kind in types.fields_of(value.type) or () if own.lower() == key), None)
    return Value(edges, kind, False, value.gap, value.volatile, None, external)


def _below(edge: Edge, key: str) -> Edge:
    return Edge(edge.node, edge.column, edge.flow, (*edge.path, key)) if edge.flow <= Flow.INTACT else edge


def spread(value: Value) -> list[tuple[str, Value]] | None:
    """Return a struct's fields in order, or None if they are not known."""
    fields = types.fields_of(value.type)
    if fields is None and not (value.fields and value.type is None):
        return None
    return [(name, field(value, name)) for name, _ in fields or value.fields or ()]


def unresolved(reason: str, parts: Iterable[Value] = ()) -> Value:
    return replace(derive(parts), gap=reason, external=frozenset())


def external_row(name: str) -> Value:
    """Return a row of a table, file or function outside the project, as a struct of its columns."""
    reason = f"the function {name} may read any table" if name.endswith("()") else f"{name} is not a ref or a source"
    return Value(gap=reason, external=frozenset((Edge(name, _WHOLE_ROW),)))


def by_name(names: Sequence[str], found: Sequence[Value]) -> dict[str, Value]:
    """Return columns by lower-case name. Names that differ only in letter case are merged, as in dbt's YAML."""
    columns: dict[str, Value] = {}
    for name, value in zip(map(str.lower, names), found, strict=True):
        columns[name] = either([columns[name], value], Flow.DIRECT) if name in columns else value
    return columns
