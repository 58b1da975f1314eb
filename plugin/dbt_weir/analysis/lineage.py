"""Column lineage across the graph: what is unresolved and why, and the source columns behind each value."""

from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.analysis.readings import Blind, Reading
from dbt_weir.project.model import Node
from dbt_weir.sql import values
from dbt_weir.sql.values import Edge, Flow, Value

# Stands for all the columns of a model that cannot be listed.
STAR = "*"

_KINDS = {Flow.DIRECT: "direct", Flow.INTACT: "derived", Flow.DERIVED: "derived", Flow.COUNTED: "counted"}


class Link(Struct, frozen=True, order=True, gc=False):
    node: str
    column: str
    # "direct", "derived", "counted" (only counted or tested for NULL), or "rows".
    kind: str


class Origin(Struct, frozen=True, order=True, gc=False):
    node: str
    column: str


class ColumnLineage(Struct, frozen=True, gc=False):
    name: str
    type: str | None
    resolved: bool
    reason: str | None
    cause: str | None
    parents: tuple[Link, ...]
    row_parents: tuple[Link, ...]
    origins: tuple[Origin, ...]


class Gap(Struct, frozen=True, gc=False):
    reason: str
    # The node where lineage is lost.
    cause: str
    # It is lost in SQL that could not be read, as against SQL that we read and that does not tell.
    unread: bool = False
    # Personal data could be passing through it unseen.
    risky: bool = False
    # It is traced as far as a Python model's column, which stands as its origin. The gap counts once, there.
    traced: bool = False


class Graph(Struct, frozen=True):
    """The facts about other nodes that these passes build on."""

    node: Callable[[str], Node]
    reading: Callable[[str], Reading]
    gaps: Callable[[str], Mapping[str, Gap]]
    origins: Callable[[str], Mapping[str, Value]]


def find_gaps(node: Node, graph: Graph, risky: Callable[[], bool]) -> dict[str, Gap]:
    """The node's unresolved columns by lower-case name, and under STAR those that cannot be listed."""
    reading = graph.reading(node.id)
    shape, gaps = reading.shape, {}

    def own(reason: str) -> Gap:
        return Gap(reason, node.id, reading.blind in (Blind.UNREADABLE, Blind.NOT_COMPILED), risky())

    # Most nodes read only parents whose every column is listed and resolved.
    doubtful = {
        parent
        for parent in reading.inputs(node)
        if graph.gaps(parent) or (graph.node(parent).has_query and graph.reading(parent).shape.rests)
    }
    for name, value in zip(shape.names, shape.values, strict=True):
        if not (doubtful or value.gap):
            continue
        edges = [edge for edge in value.edges if edge.node in doubtful and edge.flow < Flow.ROWS]
        found = [gap for edge in edges if (gap := _gap_behind(edge, graph))]
        if value.gap or found:
            gaps[name.lower()] = _worst([own(value.gap), *found] if value.gap else found)
    for column in node.columns if gaps else ():
        if (column.pii or column.declassify) and (gap := gaps.get(column.name.lower())):
            gaps[column.name.lower()] = replace(gap, risky=False)
    unlisted = [
        (graph.gaps(rest.node).get(STAR) or Gap(rest.reason, rest.node)) if rest.node else own(rest.reason)
        for rest in shape.rests
        if not rest.listed
    ]
    if unlisted:
        gaps[STAR] = _worst(unlisted)
    return gaps


def _worst(gaps: list[Gap]) -> Gap:
    worst = max(gaps, key=lambda gap: (gap.unread, not gap.traced, gap.risky, gap.cause, gap.reason))
    return replace(worst, risky=any(gap.risky for gap in gaps))


def _gap_behind(edge: Edge, graph: Graph) -> Gap | None:
    node_id, key = edge.node, edge.column.lower()
    if key not in graph.reading(node_id).index:
        node_id, value = behind_stars(edge, graph)
        if value is not None:
            found = [gap for inner in value.edges if (gap := _gap_behind(inner, graph))]
            lost = graph.gaps(node_id).get(STAR) or Gap(value.gap or "", node_id, risky=True)
            return _worst([lost, *found] if value.gap else found) if value.gap or found else None
    gap = graph.gaps(node_id).get(key)
    return replace(gap, traced=True) if gap and graph.node(node_id).python else gap


def behind_stars(edge: Edge, graph: Graph) -> tuple[str, Value | None]:
    """Follow a column that its node does not list up the stars that could have brought it.

    Gives the node that lists it or is its source, or else the node where that ends and its value there.
    """
    node_id, key = edge.node, edge.column.lower()
    while graph.node(node_id).has_query and key not in (reading := graph.reading(node_id)).index:
        rests = [rest for rest in reading.shape.rests if key not in rest.excluded]
        rests = [rest for rest in rests if not rest.listed] or rests
        if len(rests) != 1:
            if edge.column.isupper() and key.startswith(("_", "$", "rowid", "metadata$")):
                return node_id, values.CONSTANT
            reason = f"{graph.node(node_id).name} has no column {edge.column} that can be traced"
            return node_id, values.unresolved(reason, (rest.column(edge.column) for rest in rests))
        if rests[0].node is None:
            return node_id, rests[0].column(edge.column)
        node_id = rests[0].node
    return node_id, None


def find_origins(node: Node, graph: Graph) -> dict[str, Value]:
    """Each column's value again, in terms of sources and seeds."""
    shape = graph.reading(node.id).shape
    origins: dict[str, Value] = {}
    for name, value in zip(shape.names, shape.values, strict=True):
        found, key = _in_origins(value, graph), name.lower()
        # Names that differ only in letter case are one to dbt's YAML, and so to us.
        origins[key] = values.either([origins[key], found], Flow.DIRECT) if key in origins else found
    return origins


def _in_origins(value: Value, graph: Graph) -> Value:
    parts = [_origin_of(edge, graph) for edge in value.edges if edge.flow < Flow.ROWS]
    if value.fields:
        return replace(values.derive(parts), fields=tuple((n, _in_origins(v, graph)) for n, v in value.fields))
    return parts[0] if len(parts) == 1 else values.either(parts, Flow.DIRECT)


def _origin_of(edge: Edge, graph: Graph) -> Value:
    node_id, value = behind_stars(edge, graph)
    if value is not None:
        value = _in_origins(value, graph)
    elif graph.node(node_id).has_query and not graph.node(node_id).python:
        value = graph.origins(node_id)[edge.column.lower()]
    else:
        value = Value(frozenset((Edge(node_id, edge.column),)))
    for name in edge.path:
        value = values.field(value, name)
    return value if edge.flow <= Flow.INTACT else values.derive([value], edge.flow)


def describe(node: Node, graph: Graph, kinds: Iterable[str | None]) -> tuple[ColumnLineage, ...]:
    shape, gaps = graph.reading(node.id).shape, graph.gaps(node.id)
    if gap := gaps.get(STAR):
        return (ColumnLineage(STAR, None, False, gap.reason, gap.cause, (), (), ()),)
    origins, rows = graph.origins(node.id), []
    for name, value, kind in zip(shape.names, shape.values, kinds, strict=True):
        gap = gaps.get(name.lower())
        gap = None if gap and gap.traced else gap
        strongest = {(e.node, _dotted(e)): e.flow for e in sorted(value.edges, key=lambda e: -e.flow)}
        links = sorted(Link(*column, _KINDS.get(flow, "rows")) for column, flow in strongest.items())
        rows.append(
            ColumnLineage(
                name=name,
                type=kind,
                resolved=gap is None,
                reason=gap.reason if gap else None,
                cause=gap.cause if gap else None,
                parents=tuple(link for link in links if link.kind != "rows"),
                row_parents=tuple(link for link in links if link.kind == "rows"),
                origins=tuple(sorted({Origin(edge.node, _dotted(edge)) for edge in origins[name.lower()].edges})),
            )
        )
    return tuple(rows)


def row_links(edges: Iterable[Edge]) -> tuple[Link, ...]:
    return tuple(sorted({Link(edge.node, _dotted(edge), "rows") for edge in edges}))


def _dotted(edge: Edge) -> str:
    return ".".join((edge.column, *edge.path))
