"""What a backfill will do, and every reason to refuse it. Nothing here writes."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.errors import InputError
from dbt_weir.operations.backfill import progress
from dbt_weir.operations.backfill.partitions import Layout, Partition, Period, cut, spelled
from dbt_weir.operations.backfill.swap import Swap
from dbt_weir.operations.releases.history import read_history
from dbt_weir.operations.releases.records import Release
from dbt_weir.operations.releases.store import store_of
from dbt_weir.ports import Connection, Estimate
from dbt_weir.project.definitions import digest
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node, Project
from dbt_weir.reports.backfill import Backfill, Fate, Step
from dbt_weir.reports.terminal import some
from dbt_weir.warehouses.rewrites import Rewrites, rewrites_for


class Definition(Protocol):
    """The code that a backfill runs: today's, or that of a commit."""

    def layout(self, node_id: str) -> Layout | None:
        """How the model picks its rows today. None if it has no partitions. Raise InputError if it cannot be run."""

    def hashes(self, node_id: str) -> tuple[str, str]:
        """The definition and the inputs, as a release records them."""

    def notes(self, node_id: str) -> Sequence[str]: ...

    def estimate(self, node_id: str, partition: Partition) -> Estimate: ...

    def rebuild(self, node_id: str, swap: Swap, mark: Mapping[str, object], *, keep: bool) -> str:
        """Run one partition through the checks and the gate, and record it with `mark`. Return any error."""


class Request(Struct, frozen=True, kw_only=True):
    node_ids: Sequence[str]
    whole: Partition
    size: Period | None
    # None restates.
    commit: str | None
    restart: bool


class Plan(Struct, frozen=True, kw_only=True):
    backfill: Backfill
    # A hash of all that decides the rows. Only the same request resumes a backfill.
    request: str
    rewrites: Rewrites
    layouts: Mapping[str, Layout]
    # In step with the backfill's own.
    partitions: Sequence[Partition]


def plan(connection: Connection, project: Project, definition: Definition, request: Request) -> Plan:
    rewrites = rewrites_for(project.adapter, "weir backfill")
    selected = [project.nodes[node_id] for node_id in request.node_ids if project.nodes[node_id].has_query]
    layouts = _layouts(project, definition, selected)
    nodes = [project.nodes[node_id] for node_id in layouts]
    cuts = {node.id: cut(node.name, request.whole, layouts[node.id], request.size) for node in nodes}
    for node in nodes:
        _require_no_gap(connection, node, layouts[node.id], request.whole)

    asked = digest(request.commit, cuts, [definition.hashes(node.id) for node in nodes])
    stores = {node.id: store_of(node, project.adapter) for node in nodes}
    histories = {node_id: read_history(connection, store, node_id) for node_id, store in stores.items()}
    resumable = (progress.unfinished(connection, stores[key], history, asked) for key, history in histories.items())
    backfill_id = (not request.restart and next(filter(None, resumable), None)) or progress.new_id()
    steps: list[Step] = []
    for node_id, partitions in cuts.items():
        done = progress.done(histories[node_id], backfill_id)
        steps += [_step(definition, node_id, partition, done) for partition in partitions]
    backfill = Backfill(
        id=backfill_id,
        mode="reconstruct" if request.commit else "restate",
        commit=request.commit,
        start=spelled(request.whole.start),
        end=spelled(request.whole.end),
        partitions=tuple(steps),
        notes=tuple(_notes(project, definition, nodes, selected, steps)),
    )
    flat = [partition for partitions in cuts.values() for partition in partitions]
    return Plan(backfill=backfill, request=asked, rewrites=rewrites, layouts=layouts, partitions=flat)


def _step(definition: Definition, node_id: str, partition: Partition, done: Mapping[str, Release]) -> Step:
    step = Step(node=node_id, start=spelled(partition.start), end=spelled(partition.end), status=Fate.PLANNED)
    if release := done.get(step.start):
        return replace(step, status=Fate.ALREADY_DONE, release=release.number, rows=release.rows)
    size = definition.estimate(node_id, partition)
    return replace(step, bytes=size.bytes, accuracy=size.accuracy, message=size.note)


def ancestors(project: Project, node_id: str) -> set[str]:
    return reach(project.nodes[node_id].parents, lambda key: project.nodes[key].parents)


def _layouts(project: Project, definition: Definition, selected: Sequence[Node]) -> dict[str, Layout]:
    found = {node.id: definition.layout(node.id) if node.incremental and not node.python else None for node in selected}
    layouts = {node_id: layout for node_id, layout in found.items() if layout}
    if not layouts:
        cure = "a backfill rebuilds an incremental SQL model that calls weir_window, or is a microbatch model"
        raise InputError(some([node.name for node in selected]) or "--select", "has no partitions to rebuild", cure)
    for node in selected:
        if node.id in layouts and node.retired:
            raise InputError(node.name, "is retired, and accepts no new release", "leave it out of --select")
    for node_id in layouts:
        for between in (project.nodes[key] for key in sorted(ancestors(project, node_id) - layouts.keys())):
            if not between.is_inlined and not ancestors(project, between.id).isdisjoint(layouts):
                cause = f"is built from {between.name}, which this backfill would leave with its old rows"
                cure = f"backfill the models before {between.name}, build it, then backfill those after it"
                raise InputError(project.nodes[node_id].name, cause, cure)
    return layouts


def _require_no_gap(connection: Connection, node: Node, layout: Layout, whole: Partition) -> None:
    """weir_window goes on from the newest row, so rows past a gap would hide the gap from every later run."""
    if layout.batched:
        return
    found = connection.query(f"select cast(max({layout.column}) as date) from {node.relations[0]}")[0][0]
    if not isinstance(found, date) or found == date.max:
        return
    missing = found + timedelta(days=1)
    if missing < whole.start.date():
        cause = f"has no row after {found}, and its later runs would skip the days before --start"
        raise InputError(node.name, cause, f"build it first, or start on {missing} or earlier")


def _notes(
    project: Project, definition: Definition, nodes: Sequence[Node], selected: Sequence[Node], steps: Sequence[Step]
) -> Iterator[str]:
    if any(step.status is Fate.ALREADY_DONE for step in steps):
        yield "this resumes a backfill that did not finish; --restart redoes every partition"
    for node in nodes:
        yield from definition.notes(node.id)
    rebuilt = {node.id for node in nodes}
    later = reach(rebuilt, lambda key: (node.id for node in project.nodes.values() if key in node.parents))
    left = later.union(node.id for node in selected) - rebuilt
    if names := [node.name for node in project.nodes.values() if node.id in left and not node.is_inlined]:
        yield f"not rebuilt, so backfill or build them afterwards: {some(names)}"
