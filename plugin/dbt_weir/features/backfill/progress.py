"""Which partitions an unfinished backfill has done.

A partition is done if the model's history says so. That record is committed with its rows, so no kill parts them.
"""

import secrets
from collections.abc import Mapping, Sequence

from dbt_weir.state.releases.records import BACKFILL, Outcome, Release, bounds
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import Connection, Writer

# Without it, a run that was killed after its last partition would look like one that ended, and be started anew.
_FINISHED = "finished_backfills"


def unfinished(connection: Connection, store: Store, history: Sequence[Release], request: str) -> str | None:
    """The id of the last backfill that was asked the same, unless it came to its end."""
    marks = [release.detail[BACKFILL] for release in history if BACKFILL in release.detail]
    last: str | None = next((mark["id"] for mark in reversed(marks) if mark["request"] == request), None)
    if last is None or _FINISHED not in store.tables(connection):
        return last
    ended = connection.query(f"select 1 from {store.relation(_FINISHED)} where backfill_id = {store.text(last)}")
    return None if ended else last


def new_id() -> str:
    return secrets.token_hex(6)


def done(history: Sequence[Release], backfill_id: str) -> Mapping[str, Release]:
    """By each partition's start. A rollback, a rebuild or another definition may since have replaced their rows."""
    found: dict[str, Release] = {}
    for release in history:
        mark = release.detail.get(BACKFILL, {})
        if release.outcome is Outcome.PUBLISHED and mark.get("id") == backfill_id:
            found[mark["start"]] = release
        elif release.rebuilt and release.outcome in (Outcome.PUBLISHED, Outcome.LIMITED):
            found.clear()
        elif release.outcome is Outcome.PUBLISHED:
            found = {start: own for start, own in found.items() if not _redefines(release, own)}
    return found


def _redefines(later: Release, earlier: Release) -> bool:
    (start, end), (earlier_start, earlier_end) = bounds(later), bounds(earlier)
    return later.definition != earlier.definition and start < earlier_end and earlier_start < end


def finish(connection: Writer, store: Store, backfill_id: str) -> None:
    table = store.relation(_FINISHED)
    columns = f"format_version integer, backfill_id {store.engine.type_name('text')}"
    connection.execute(f"create table if not exists {table} ({columns})")
    connection.execute(f"insert into {table} values (1, {store.text(backfill_id)})")
