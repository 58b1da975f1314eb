"""The one query that finds a table's null rates and its newest time, and how much of the table it may read."""

from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timezone

from dbt_weir.features.signals.records import Profile
from dbt_weir.project.model import Node, SignalScan
from dbt_weir.reports.masking import declared_times
from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.engine import Engine

# How the names of the types for dates and times start, longest first.
_TIME_TYPES = ("timestamp", "datetime", "date")


def why_not_scanned(node: Node, engine: Engine) -> str:
    """Return why the table may not be read at all, or "" if at least a part of it may."""
    if node.is_inlined:
        return "it is a view"
    if node.monitoring.signal_scan is SignalScan.NONE:
        return "its `signal_scan` is `none`"
    if node.monitoring.signal_scan is None and not engine.reads_are_free:
        return "a scan may be billed here: allow it with `signal_scan: window` in its meta"
    return ""


def profile(
    connection: Connection,
    node: Node,
    engine: Engine,
    columns: Sequence[tuple[str, str]],
    *,
    rebuilt: bool,
    since: str | None,
    shown: Collection[str],
) -> Profile:
    """`since` is the start of the run's window, if it had one. `shown` are the times that are not personal data."""
    times = {name.lower(): name for name, kind in columns if kind.lower().startswith(_TIME_TYPES)}
    time_column = next((times[name] for name in declared_times(node) if name in times), None)
    reads_all = rebuilt or node.monitoring.signal_scan is SignalScan.TABLE
    first_day, where = None, ""
    if since and time_column and not reads_all and (engine.reads_are_free or _prunes(node, time_column)):
        first_day = str(date.fromisoformat(since[:10]))
        where = f" where {engine.quote(time_column)} >= {_bound(first_day, dict(columns)[time_column])}"
    elif not (reads_all or engine.reads_are_free):
        return Profile(note="no window on a partition column bounds this run: `signal_scan: table` reads it whole")

    note = "" if time_column else "it has no `event_time` and no partition by time"
    if time_column and time_column.lower() not in shown:
        time_column, note = None, f"{time_column} may be personal data: if it is not, give it `pii: false`"
    parts = ["count(*)", f"max({engine.quote(time_column)})" if time_column else "0"]
    parts += (f"count({engine.quote(name)})" for name, _ in columns)
    table = engine.whole(connection, node.relations[0])
    [(rows, newest, *filled)] = connection.query(f"select {', '.join(parts)} from {table}{where}")
    nulls = {name: int(rows - known) for (name, _), known in zip(columns, filled, strict=True) if known < rows}
    return Profile(
        since=first_day, rows=int(rows), nulls=nulls, time_column=time_column, newest=_in_utc(newest), note=note
    )


def _prunes(node: Node, column: str) -> bool:
    return any(key.column.lower() == column.lower() and key.transform != "bucket" for key in node.partition_by)


def _bound(day: str, kind: str) -> str:
    """Write the day in the column's own type, because some engines compare a time with no other type."""
    word = next(word for word in _TIME_TYPES if kind.lower().startswith(word))
    return f"date '{day}'" if word == "date" else f"cast('{day} 00:00:00' as {word})"


def _in_utc(value: object) -> datetime | None:
    if not isinstance(value, date):
        return None
    moment = value if isinstance(value, datetime) else datetime.combine(value, time.min)
    # Drivers give the last possible moment for `infinity`, which no change of zone can be applied to.
    if moment.year in (date.min.year, date.max.year):
        return None
    return moment.astimezone(timezone.utc) if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
