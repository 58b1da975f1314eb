"""Give a model's table the rows of a release that was kept."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.errors import InputError
from dbt_weir.features.releases.history import numbered, stored_inputs
from dbt_weir.features.releases.history_report import Rollback
from dbt_weir.project.model import Node, Project
from dbt_weir.reports.terminal import some
from dbt_weir.state.erasures.receipts import require_erased
from dbt_weir.state.releases.history import append, read_history
from dbt_weir.state.releases.kept import is_intact, kept_releases
from dbt_weir.state.releases.records import (
    BACKFILL,
    CHANGE_THE_TABLE,
    RESTORES,
    GateStrategy,
    Outcome,
    Release,
    ancestry,
    bounds,
    current,
    origin,
)
from dbt_weir.state.store import Store, store_of
from dbt_weir.warehouses.connection import Session
from dbt_weir.warehouses.engine import Operation
from dbt_weir.warehouses.registry import engine_that_can
from dbt_weir.warehouses.relation import Relation

_REDO_FROM = "redo_from"


class NextRun(Struct, frozen=True):
    """What the model's next ordinary run would be."""

    target: str
    definition: str
    # Where a microbatch model would start. It goes by the clock, and not by what its table holds.
    first_batch: datetime | None
    # Where the target keeps the receipts of its erasures.
    ledger: Store


def roll_back(
    connection: Session,
    project: Project,
    node: Node,
    number: int | None,
    next_run: NextRun,
    check_copy: Callable[[str], None],
) -> Rollback:
    """With no number, go one release back. Asking twice goes no further, so a killed rollback can be run again.

    `check_copy` is given the copy's relation before anything is written, and may raise InputError.
    """
    engine = engine_that_can(Operation.ROLLBACK, project.adapter)
    _require_a_table_in_service(node)
    store = store_of(node, project.adapter)
    history = read_history(connection, store, node.id)
    kept, held = kept_releases(connection, store, history), current(history)
    asked = _previous(node, history) if number is None else numbered(node, history, number)
    wanted = next((release for release in history if release.id == origin(asked)), asked)
    if held and origin(held) == wanted.id:
        further = () if number else ("to go further back, name a release with --to",)
        return Rollback(
            node=node.id, changed=False, restored=wanted.number, release=held.number, rows=held.rows, notes=further
        )
    if wanted not in kept or wanted.kept is None:
        raise _not_kept(node, wanted, kept)
    require_erased(connection, next_run.ledger, wanted.kept, node.name)
    restored = ancestry(history, wanted.id)
    staying = {release.id for release in restored}
    undone = [release for release in ancestry(history, "") if release.id not in staying]
    redo_from = _batch_to_redo(node, restored, undone, next_run)

    table, copy = Relation.parse(node.relations[0]), store.relation(wanted.kept)
    record = _record(wanted, history[-1].number + 1, next_run.target)
    if redo_from:
        record = replace(record, detail={**record.detail, _REDO_FROM: redo_from.isoformat()})
    check_copy(str(copy))
    with connection.transaction():
        columns = engine.columns(connection, copy)
        reshaped = sorted(columns) != sorted(engine.columns(connection, table))
        if reshaped and (node.incremental or node.snapshot) and wanted.definition != next_run.definition:
            cause = f"had other columns in release {wanted.number}, so its next run could not add to that table"
            raise InputError(node.name, cause, "check out the code that built that release, then roll back")
        record = replace(record, rows=_intact_rows(connection, store, node, wanted, copy))
        if not engine.has_transactions:
            # No transaction joins the change to its record.
            append(connection, store, replace(record, outcome=Outcome.UNSETTLED))
        if reshaped:
            engine.replace_table(connection, table, copy)
        else:
            engine.replace_rows(connection, table, copy, [column.name for column in columns])
        append(connection, store, record)
    notes = tuple(_notes(project, node, wanted, undone, next_run, reshaped=reshaped))
    return Rollback(
        node=node.id, changed=True, restored=wanted.number, release=record.number, rows=record.rows, notes=notes
    )


def _require_a_table_in_service(node: Node) -> None:
    if node.retired:
        raise InputError(node.name, "is retired, and accepts no new release", "take `retired` out of its meta first")
    if node.is_inlined:
        raise InputError(node.name, "is a view, which stores no rows", "roll back the tables that it reads")
    if node.materialized == "external":
        fix = f"roll back the model that it delivers, then run `dbt build --select {node.name}`"
        raise InputError(node.name, "is a file, which is written from other models", fix)


def _previous(node: Node, history: Sequence[Release]) -> Release:
    held = current(history)
    # Also a rollback that was cut short, and so left the table in doubt.
    last = next((release for release in reversed(history) if release.outcome in CHANGE_THE_TABLE), None)
    if last and RESTORES in last.detail:
        return last
    published = (release for release in reversed(history) if release.outcome is Outcome.PUBLISHED)
    earlier = next((release for release in published if not held or _run_of(release) != _run_of(held)), None)
    if earlier is None:
        raise InputError(node.name, "has no earlier release", f"`weir history {node.name}` lists its attempts")
    return earlier


def _run_of(release: Release) -> str:
    """The batches of one build, or the partitions of one backfill, are undone together."""
    return str(release.detail.get(BACKFILL, {}).get("id") or release.invocation or release.id)


def _not_kept(node: Node, wanted: Release, kept: Sequence[Release]) -> InputError:
    if wanted.outcome is Outcome.PUBLISHED:
        cause = f"has no copy of release {wanted.number}"
    else:
        cause = f"never published attempt {wanted.number}: it ended as {wanted.outcome.value}"
    if kept:
        return InputError(node.name, cause, f"give --to one of those kept: {some([str(one.number) for one in kept])}")
    return InputError(node.name, cause, "set `keep_releases: 3` in its meta, and later releases will be kept")


def _batch_to_redo(
    node: Node, restored: Sequence[Release], undone: Sequence[Release], next_run: NextRun
) -> datetime | None:
    """Return where a microbatch model must start again. Refuse if an ordinary run would already start after that."""
    if next_run.first_batch is None:
        return None
    # The newest batch that the release has may have been built before its time was over.
    newest = max((bounds(release)[0] for release in restored), default=datetime.min)
    spans = [bounds(release) for release in undone if release.window]
    first = min((max(start, newest) for start, end in spans if end > newest), default=None)
    if first and first < next_run.first_batch:
        cause = (
            f"is a microbatch model whose next run starts at {next_run.first_batch},"
            f" so it would never redo the batches from {first} that this rollback undoes"
        )
        raise InputError(node.name, cause, "raise its `lookback` to reach them, or repair it with `weir backfill`")
    return first


def first_undone_batch(history: Sequence[Release]) -> datetime | None:
    """Return the start of the oldest batch that a rollback undid and that no run has published since."""
    since = None
    for release in (release for release in history if release.outcome is Outcome.PUBLISHED):
        if RESTORES in release.detail:
            if _REDO_FROM in release.detail:
                since = min(since or datetime.max, datetime.fromisoformat(release.detail[_REDO_FROM]))
        elif since and (release.rebuilt or bounds(release)[0] <= since < bounds(release)[1]):
            since = None
    return since


def _intact_rows(connection: Session, store: Store, node: Node, wanted: Release, copy: Relation) -> int:
    rows = int(connection.query(f"select count(*) from {copy}")[0][0])
    if not is_intact(connection, store, wanted, rows):
        cause = f"had {wanted.rows:,} rows in release {wanted.number}, but its copy now has {rows:,}"
        raise InputError(node.name, cause, "the copy was edited: give --to another release")
    return rows


def _record(wanted: Release, number: int, target: str) -> Release:
    return Release(
        model=wanted.model,
        number=number,
        outcome=Outcome.PUBLISHED,
        action="rollback",
        target=target,
        definition=wanted.definition,
        inputs=wanted.inputs,
        rows=wanted.rows,
        way=GateStrategy.NONE,
        note=f"the rows of release {wanted.number}; its tests were not run again",
        kept=wanted.kept,
        upstream=wanted.upstream,
        detail={RESTORES: wanted.id},
    )


def _notes(
    project: Project, node: Node, wanted: Release, undone: Sequence[Release], next_run: NextRun, *, reshaped: bool
) -> Iterator[str]:
    if wanted.definition != next_run.definition:
        yield "the project now has another definition of it, which the next build applies; revert that if it is wrong"
    if reshaped:
        yield "its columns differed, so it was made anew, with no constraint, index or partitions until it is rebuilt"
    if any(BACKFILL in release.detail for release in undone):
        yield "this undid backfilled partitions, which an ordinary run does not redo"
    stored = (other for other in project.nodes.values() if other.has_query and not other.is_inlined)
    readers = [other.name for other in stored if node in stored_inputs(project, other)]
    if readers:
        yield f"what was built from it keeps the newer rows until it is built or rolled back: {some(readers)}"
