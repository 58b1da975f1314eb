"""What a backfill will do, and every reason to refuse it. Nothing here writes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from functools import cache, partial
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.errors import InputError
from dbt_weir.features.backfill import progress
from dbt_weir.features.backfill.contents import Contents
from dbt_weir.features.backfill.expiry import Expiry
from dbt_weir.features.backfill.partitions import Layout, Partition, Period, cut, period_of, spelled
from dbt_weir.features.backfill.report import Backfill, Fate, Step
from dbt_weir.features.backfill.swap import ALLOW_LOSS, Swap
from dbt_weir.project.definitions import digest
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node, Project
from dbt_weir.reports.terminal import count, some
from dbt_weir.state.releases.history import read_history
from dbt_weir.state.releases.records import Release
from dbt_weir.state.store import store_of
from dbt_weir.warehouses.connection import Connection, Estimate, QueryError
from dbt_weir.warehouses.rewrites import Rewrites, rewrites_for


class Definition(Protocol):
    """The code that a backfill runs: today's, or that of a commit."""

    def layout(self, node_id: str) -> Layout | None:
        """How the model picks its rows today. None if it has no partitions. Raise InputError if it cannot be run."""

    def hashes(self, node_id: str) -> tuple[str, str]:
        """The definition and the inputs, as a release records them."""

    def notes(self, node_id: str) -> Sequence[str]: ...

    def next_window(self, node_id: str) -> tuple[date, date] | None:
        """Where an ordinary run would start, and a day that the table has reached. None if the table is empty."""

    def sql(self, node_id: str, partition: Partition) -> str: ...

    def inlined_sql(self, node_id: str, backfilled: Collection[str]) -> Mapping[str, str]:
        """By relation, the query of each view that the model reads, and of each table that this backfill rebuilds."""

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
    allow_loss: bool


class Plan(Struct, frozen=True, kw_only=True):
    backfill: Backfill
    # A hash of all that decides the rows. Only the same request resumes a backfill.
    request: str
    rewrites: Rewrites
    layouts: Mapping[str, Layout]
    # In step with the backfill's own.
    partitions: Sequence[Partition]
    least: Sequence[Contents]


def plan(connection: Connection, project: Project, definition: Definition, request: Request) -> Plan:
    rewrites = rewrites_for(project.adapter, "weir backfill")
    selected = [project.nodes[node_id] for node_id in request.node_ids if project.nodes[node_id].has_query]
    layouts = _layouts(project, definition, selected)
    nodes = [project.nodes[node_id] for node_id in layouts]
    cuts = {node.id: cut(node.name, request.whole, layouts[node.id], request.size) for node in nodes}
    for node in nodes:
        _require_no_gap(definition, node, layouts[node.id], request.whole)

    asked = digest(request.commit, cuts, [definition.hashes(node.id) for node in nodes])
    stores = {node.id: store_of(node, project.adapter) for node in nodes}
    histories = {node_id: read_history(connection, store, node_id) for node_id, store in stores.items()}
    resumable = (progress.unfinished(connection, stores[key], history, asked) for key, history in histories.items())
    backfill_id = (not request.restart and next(filter(None, resumable), None)) or progress.new_id()
    steps: list[Step] = []
    least: list[Contents] = []
    notes: list[str] = []
    for node in nodes:
        done = progress.done(histories[node.id], backfill_id)
        todo = [(_step(definition, node.id, partition, done), partition) for partition in cuts[node.id]]
        steps += [step for step, _ in todo]
        expiry = _expiry(connection, project, definition, node, layouts)
        follows = not ancestors(project, node.id).isdisjoint(layouts)
        floors, unseen = _compare(expiry, node, todo, has_backfilled_parent=follows)
        least += [Contents()] * len(floors) if request.allow_loss else floors
        notes += () if request.allow_loss else unseen
        if lost := expiry.lost():
            if not request.allow_loss:
                fix = f"restore the source, or start on {spelled(lost[-1].end)}. {ALLOW_LOSS} accepts the loss"
                raise InputError(node.name, _expired(lost), fix)
            notes.append(f"{node.name} {_expired(lost)}")
    backfill = Backfill(
        id=backfill_id,
        mode="reconstruct" if request.commit else "restate",
        commit=request.commit,
        start=spelled(request.whole.start),
        end=spelled(request.whole.end),
        partitions=tuple(steps),
        notes=(*notes, *_notes(project, definition, nodes, selected, steps)),
    )
    flat = [partition for partitions in cuts.values() for partition in partitions]
    return Plan(backfill=backfill, request=asked, rewrites=rewrites, layouts=layouts, partitions=flat, least=least)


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
        fix = "a backfill rebuilds an incremental SQL model that calls weir_window, or is a microbatch model"
        raise InputError(some([node.name for node in selected]) or "--select", "has no partitions to rebuild", fix)
    for node in selected:
        if node.id in layouts and node.retired:
            raise InputError(node.name, "is retired, and accepts no new release", "leave it out of --select")
    for node_id in layouts:
        for between in (project.nodes[key] for key in sorted(ancestors(project, node_id) - layouts.keys())):
            if not between.is_inlined and not ancestors(project, between.id).isdisjoint(layouts):
                cause = f"is built from {between.name}, which this backfill would leave with its old rows"
                fix = f"backfill the models before {between.name}, build it, then backfill those after it"
                raise InputError(project.nodes[node_id].name, cause, fix)
    return layouts


def _require_no_gap(definition: Definition, node: Node, layout: Layout, whole: Partition) -> None:
    """weir_window goes on from the newest rows, so rows past a gap would hide the gap from every later run."""
    if not layout.batched and (run := definition.next_window(node.id)):
        start, newest = run
        if start < whole.start.date() and (whole.end.date() - newest).days > 1:
            cause = f"has yet to load the days from {start}, and its later runs would skip those before --start"
            raise InputError(node.name, cause, f"build it first, or start on {start} or earlier")


def _compare(
    expiry: Expiry, node: Node, todo: Sequence[tuple[Step, Partition]], *, has_backfilled_parent: bool
) -> tuple[list[Contents], list[str]]:
    """Return what each partition must hold at least, and a note if some could not be compared with their sources."""
    least, causes = [], []
    for step, partition in todo:
        if step.status is Fate.ALREADY_DONE:
            least.append(Contents())
            continue
        try:
            if node.budgets.scan_budget is not None and (step.bytes or 0) > node.budgets.scan_budget:
                raise QueryError("it is over its scan_budget")
            rows = expiry.compare(partition)
            least.append(Contents(0 if has_backfilled_parent else rows))
        except QueryError as error:
            least.append(expiry.stored(partition))
            causes.append(str(error))
    unseen = f"{count(len(causes), 'partition')} of {node.name} could not be compared with its sources"
    return least, [f"{unseen}, and may not shrink without {ALLOW_LOSS}: {cause}" for cause in causes[:1]]


def require_reloadable(connection: Connection, project: Project, definition: Definition, node: Node, copy: str) -> None:
    """Refuse a rollback to `copy` if the sources have expired past its newest rows, so that no run could follow on."""
    # A model that cannot be compiled or run may be just why it is being rolled back.
    try:
        layout = definition.layout(node.id) if node.incremental and not node.python else None
        if layout is None:
            return
        past = f"where cast({layout.column} as date) <= current_date"
        restored, newest = (
            connection.query(f"select cast(max({layout.column}) as timestamp) from {table} {past}")[0][0]
            for table in (copy, node.relations[0])
        )
        if restored is None or newest is None or newest < period_of(restored, layout.period).end:
            return
        undone = Partition(period_of(restored, layout.period).start, period_of(newest, layout.period).end)
        expiry = _expiry(connection, project, definition, node, {node.id: layout})
        for partition in cut(node.name, undone, layout, None if layout.batched else Period.ALL):
            expiry.compare(partition)
        lost = expiry.lost()
    except (InputError, QueryError):
        return
    # Later rows alone are missing when a bad delivery was taken out of the source first.
    if lost[1:] and lost[0].start == undone.start:
        fix = f"restore the source, or give --to a later release. {ALLOW_LOSS} accepts the loss"
        raise InputError(node.name, _expired(lost[1:]), fix)


def _expiry(
    connection: Connection, project: Project, definition: Definition, node: Node, layouts: Mapping[str, Layout]
) -> Expiry:
    query, views = partial(definition.sql, node.id), cache(partial(definition.inlined_sql, node.id, layouts))
    return Expiry(connection, project.adapter, node.relations[0], layouts[node.id], query, views)


def _expired(lost: Sequence[Partition]) -> str:
    spans: list[Partition] = []
    for period in lost:
        spans.append(
            Partition(spans.pop().start if spans and spans[-1].end == period.start else period.start, period.end)
        )
    dates = some([f"[{spelled(span.start)}, {spelled(span.end)})" for span in spans])
    return f"would lose history in {dates}, since what it is built from no longer seems to hold all of those dates"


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
