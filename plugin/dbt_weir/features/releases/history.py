"""A model's recorded attempts, each with the reason why its rows may differ from those before."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from dbt_weir.errors import InputError
from dbt_weir.features.releases.history_report import Attempt, Change
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node, Project
from dbt_weir.project.selectors import select
from dbt_weir.reports.rejected_rows import RejectedRow
from dbt_weir.reports.terminal import some
from dbt_weir.state.releases.history import read_history
from dbt_weir.state.releases.kept import kept_releases
from dbt_weir.state.releases.records import (
    BACKFILL,
    RESTORES,
    Outcome,
    Release,
    Tested,
    bounds,
    current,
    origin,
)
from dbt_weir.state.releases.rejected import read_rejected
from dbt_weir.state.store import store_of
from dbt_weir.warehouses.connection import Connection


class _Layer(NamedTuple):
    """A stretch of the table's dates, and what computed the rows there."""

    start: datetime
    end: datetime
    definition: str
    inputs: str


def stored_inputs(project: Project, node: Node) -> list[Node]:
    """The stored models that it reads, also through views."""
    nodes = project.nodes
    read = reach(node.parents, lambda key: nodes[key].parents if nodes[key].is_inlined else ())
    return [nodes[key] for key in sorted(read) if nodes[key].has_query and not nodes[key].is_inlined]


def named_model(project: Project, name: str) -> Node:
    nodes = [project.nodes[node_id] for node_id in ([name] if name in project.nodes else select(project, [name]))]
    if len(nodes) != 1:
        found = some([node.name for node in nodes]) or "only what this target disables"
        raise InputError(f"`{name}`", f"must name one model, and matches {found}", "give one model's name")
    if not nodes[0].has_table:
        kind = "an ephemeral model" if nodes[0].has_query else f"a {nodes[0].kind.value}"
        raise InputError(nodes[0].name, f"is {kind}, which has no releases", "name a model that is built from it")
    return nodes[0]


def attempts(connection: Connection, project: Project, node: Node) -> list[Attempt]:
    store = store_of(node, project.adapter)
    history = read_history(connection, store, node.id)
    kept = {release.id for release in kept_releases(connection, store, history)}
    numbers = {release.id: release.number for release in history}
    held = current(history)
    return [
        _attempt(release, change, held=release is held, kept=release.id in kept, restored=numbers.get(origin(release)))
        for release, change in zip(history, changes(history), strict=True)
    ]


def one_attempt(connection: Connection, project: Project, node: Node, number: int) -> tuple[Attempt, list[RejectedRow]]:
    store = store_of(node, project.adapter)
    release = numbered(node, read_history(connection, store, node.id), number)
    names = {test.id: test.name for test in release.tests}
    rows = [RejectedRow(names.get(row.test, row.test), row.values) for row in read_rejected(connection, store, release)]
    return next(attempt for attempt in attempts(connection, project, node) if attempt.id == release.id), rows


def numbered(node: Node, history: Sequence[Release], number: int) -> Release:
    found = [release for release in history if release.number == number]
    if not found:
        raise InputError(node.name, f"has no attempt number {number}", f"`weir history {node.name}` lists them")
    # Two processes that wrote at once can share a number.
    return next((release for release in reversed(found) if release.outcome is Outcome.PUBLISHED), found[-1])


def changes(history: Sequence[Release]) -> Iterator[Change]:
    """Hold each attempt against the releases that wrote the rows it replaces, not just against the one before.

    After a new definition has run on recent days, restating an old month still changes that month's definition.
    """
    tables: dict[str, list[_Layer]] = {}
    layers: list[_Layer] = []
    for release in history:
        if RESTORES in release.detail:
            yield Change.ROLLBACK
            after = tables.get(origin(release), [_layer(release)])
        else:
            yield _change(release, layers)
            after = _written(release, layers)
        if release.outcome is Outcome.PUBLISHED:
            layers = tables[release.id] = after


def _change(release: Release, layers: Sequence[_Layer]) -> Change:
    if not layers:
        return Change.FIRST
    new = _layer(release)
    overlapping = [old for old in layers if release.rebuilt or (old.start < new.end and new.start < old.end)]
    # Which rows a run with no window replaces is not known, and new dates replace none.
    replaced = overlapping if overlapping and (release.rebuilt or release.window) else layers[-1:]
    if any(old.definition != new.definition for old in replaced):
        return Change.DEFINITION
    return Change.VARS if any(old.inputs != new.inputs for old in replaced) else Change.DATA


def _written(release: Release, layers: Sequence[_Layer]) -> list[_Layer]:
    """The table's layers afterwards, with the newest last."""
    new = _layer(release)
    if release.rebuilt:
        return [new]
    if release.window is None:
        return [*(old for old in layers if old != new), new]
    # Joining the like layers that it touches keeps years of daily runs to a few.
    alike = [old for old in layers if old[2:] == new[2:] and old.start <= new.end and new.start <= old.end]
    new = new._replace(start=min(one.start for one in (new, *alike)), end=max(one.end for one in (new, *alike)))
    before = (old._replace(end=min(old.end, new.start)) for old in layers)
    after = (old._replace(start=max(old.start, new.end)) for old in layers)
    return [*(old for old in (*before, *after) if old.start < old.end), new]


def _layer(release: Release) -> _Layer:
    return _Layer(*bounds(release), release.definition, release.inputs)


def _attempt(release: Release, change: Change, *, held: bool, kept: bool, restored: int | None) -> Attempt:
    backfill = release.detail.get(BACKFILL, {})
    return Attempt(
        number=release.number,
        id=release.id,
        at=release.at,
        action=backfill.get("mode", release.action),
        outcome=release.outcome.value,
        change=change,
        definition=release.definition,
        target=release.target,
        rebuilt=release.rebuilt,
        window=release.window,
        rows=release.rows,
        gate=release.way.value,
        tests=tuple(Tested(test.name, test.verdict.value, test.failures, test.note) for test in release.tests),
        note=release.note,
        current=held,
        kept=kept,
        restored=restored if change is Change.ROLLBACK else None,
        commit=backfill.get("commit"),
    )
