"""Which partitions an unfinished backfill has done.

A partition is done if the model's history says so. That record is committed with the partition's rows, so the two agree
even after a kill.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from dbt_weir.state.record_log import RecordLog
from dbt_weir.state.releases.records import BACKFILL, Outcome, Release, bounds
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import Connection, Writer


class _Finished(Struct, frozen=True):
    backfill_id: str


# Without this table, a run that was killed after its last partition would look like one that ended, and start anew.
_FINISHED = RecordLog("finished_backfills", _Finished)


def unfinished(connection: Connection, store: Store, history: Sequence[Release], request: str) -> str | None:
    """Return the id of the last backfill with the same request, unless that one came to its end."""
    marks = [release.detail[BACKFILL] for release in history if BACKFILL in release.detail]
    last: str | None = next((mark["id"] for mark in reversed(marks) if mark["request"] == request), None)
    return None if last is None or _FINISHED.read(connection, store, backfill_id=last) else last


def done(history: Sequence[Release], backfill_id: str) -> Mapping[str, Release]:
    """Return the release of each partition that is done, by its start.

    A partition is no longer done if a rollback, a rebuild or another definition has since replaced its rows.
    """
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
    _FINISHED.create(connection, store)
    _FINISHED.append(connection, store, _Finished(backfill_id))
