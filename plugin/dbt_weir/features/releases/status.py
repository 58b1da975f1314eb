"""Which release a model's table holds, and which each file that is delivered from it holds."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timezone
from functools import cache

from msgspec.structs import replace

from dbt_weir.features.releases.history import stored_inputs
from dbt_weir.features.releases.status_report import Destination, ModelStatus, State, worst
from dbt_weir.features.signals.summary import signals_of
from dbt_weir.project.model import Node, Project
from dbt_weir.reports.terminal import count
from dbt_weir.state.releases.history import read_history
from dbt_weir.state.releases.records import CHANGE_THE_TABLE, Outcome, Release, current, origin
from dbt_weir.state.store import store_of
from dbt_weir.warehouses.connection import Connection, QueryError

Histories = Callable[[str], Sequence[Release]]

# dbt-duckdb's materialization for a file.
_DELIVERY = "external"
_DOUBTS = {
    Outcome.UNSETTLED: "its last write did not finish",
    Outcome.LIMITED: "it was last built under --empty or --sample",
}
_SETBACKS = (Outcome.REJECTED, Outcome.REFUSED, Outcome.FAILED)


def statuses(connection: Connection, project: Project, selected: Sequence[str] | None) -> list[ModelStatus]:
    """Of the selected models that are recorded. A delivery stands for the models that it delivers."""

    @cache
    def history(node_id: str) -> Sequence[Release]:
        return read_history(connection, store_of(project.nodes[node_id], project.adapter), node_id)

    def is_tracked(node: Node) -> bool:
        return node.has_table and node.is_recorded

    files = [node for node in project.nodes.values() if node.materialized == _DELIVERY and not node.retired]
    delivered = {file.id: [node.id for node in stored_inputs(project, file) if is_tracked(node)] for file in files}
    wanted = {
        model for key in (project.nodes if selected is None else selected) for model in delivered.get(key) or [key]
    }
    return [
        _status(connection, project, node, [file for file in files if node.id in delivered[file.id]], history)
        for node in project.nodes.values()
        if node.id in wanted and is_tracked(node)
    ]


def _status(
    connection: Connection, project: Project, node: Node, files: Sequence[Node], history: Histories
) -> ModelStatus:
    own = _with_setbacks(_own(connection, node, history(node.id)), node, history(node.id))
    places = (own, *(_with_setbacks(_delivery(connection, f, node, history), f, history(f.id)) for f in files))
    notes = tuple(_notes(project, node, history))
    signals = signals_of(connection, project, node, history(node.id), datetime.now(timezone.utc))
    return ModelStatus(node.id, worst([place.state for place in places]), own.release, places, notes, signals)


def _with_setbacks(place: Destination, node: Node, history: Sequence[Release]) -> Destination:
    """Readers of a rejected model have a sound release, but not the rows that they are waiting for."""
    setbacks = [] if node.retired else open_setbacks(history)
    if not setbacks:
        return place
    last = setbacks[-1]
    earlier = f"; {count(len(setbacks), 'period')} in all were not published" if setbacks[1:] else ""
    message = "; ".join(filter(None, (f"attempt {last.number} ended as {last.outcome.value}{earlier}", place.message)))
    fix = f"see `weir history {node.name} --release {last.number}`, correct the cause, and run it again"
    return replace(place, state=State.REJECTED, message=message, help=fix)


def open_setbacks(history: Sequence[Release]) -> list[Release]:
    """Return the attempts that were not published, and that no later one has made up for."""
    setbacks: list[Release] = []
    for attempt in history:
        if attempt.action == "try":
            continue
        if attempt.outcome is Outcome.PUBLISHED:
            setbacks = [setback for setback in setbacks if not _makes_up_for(attempt, setback)]
        elif attempt.outcome in _SETBACKS:
            setbacks = [*(setback for setback in setbacks if setback.window != attempt.window), attempt]
    return setbacks


def _makes_up_for(release: Release, setback: Release) -> bool:
    """A batch with an end date is made up for by a release of those dates, and not by the batches after it."""
    missed, window = setback.window, release.window
    if release.rebuilt or missed is None or missed.end is None or window is None:
        return True
    # A partition that a backfill did not replace still has its old rows, which are sound.
    if setback.action != "build" and release.action == "build":
        return True
    return (window.start or "") <= (missed.start or "") and (window.end is None or window.end >= missed.end)


def _own(connection: Connection, node: Node, history: Sequence[Release]) -> Destination:
    kind = {_DELIVERY: "file", "view": "view"}.get(node.materialized, "table")
    held = current(history)
    doubt = _doubt(connection, node, held) if held else _no_release(history)
    if held and not doubt:
        return Destination(node.id, kind, State.PUBLISHED, held.number)
    if not history and not (node.is_recorded and node.enforced):
        fix = f"let weir.yml enforce and gate {node.name}, then build it"
    else:
        fix = f"dbt build --select {node.name}"
    return Destination(node.id, kind, State.UNKNOWN, None, doubt, fix)


def _no_release(history: Sequence[Release]) -> str:
    writes = [release for release in history if release.outcome in CHANGE_THE_TABLE]
    return _DOUBTS[writes[-1].outcome] if writes else "no release of it is recorded"


def _doubt(connection: Connection, node: Node, held: Release) -> str:
    """The record alone would miss a file that was deleted, or a table that was built without weir."""
    counted = "" if held.rows is not None else " where 1 = 0"
    try:
        rows = connection.query(f"select count(*) from {node.relations[0]}{counted}")[0][0]
    except QueryError as error:
        return f"it cannot be read: {error}"
    if held.rows is None or rows == held.rows:
        return ""
    return f"it was changed outside the gate: its row count is {rows:,}, and was {held.rows:,}"


def _delivery(connection: Connection, file: Node, model: Node, history: Histories) -> Destination:
    own = _own(connection, file, history(file.id))
    written, wanted = current(history(file.id)), current(history(model.id))
    fix = f"dbt build --select {file.name}"
    never = file.gated and file.enforced and not any(one.outcome in CHANGE_THE_TABLE for one in history(file.id))
    if wanted and never:
        return Destination(file.id, own.kind, State.BEHIND, None, "no release was delivered", fix)
    if written is None or own.state is not State.PUBLISHED:
        return own
    held = _read_by(written, model.id, history)
    number = held.number if held else None
    if wanted is None:
        return Destination(file.id, own.kind, State.UNKNOWN, number)
    if held and origin(held) == origin(wanted):
        return Destination(file.id, own.kind, State.PUBLISHED, wanted.number)
    message = f"release {wanted.number} was not delivered"
    return Destination(file.id, own.kind, State.BEHIND, number, message, fix)


def _read_by(child: Release, parent_id: str, history: Histories) -> Release | None:
    return next((release for release in history(parent_id) if release.id == child.upstream.get(parent_id)), None)


def _notes(project: Project, node: Node, history: Histories) -> Iterator[str]:
    if node.retired:
        yield "it is retired, and accepts no new release"
    held = current(history(node.id))
    # A parent may well run more often than its child, so this changes no state.
    for parent in stored_inputs(project, node) if held and not node.is_inlined else ():
        read, now = held and _read_by(held, parent.id, history), current(history(parent.id))
        if read and now and origin(read) != origin(now):
            yield f"it was built from release {read.number} of {parent.name}, which is now at release {now.number}"
