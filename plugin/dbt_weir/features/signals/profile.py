"""The one query that finds a table's null rates and its newest time, and how much of the table it may read."""

from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timezone

from dbt_weir.features.signals.records import Profile
from dbt_weir.project.model import Node, SignalScan
from dbt_weir.project.values import unquote
from dbt_weir.sql.quoting import quoted_name
from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.registry import engine_for


def why_not_scanned(node: Node, adapter: str) -> str:
    """Empty if the table may be read, at least in part."""
    if node.is_inlined:
        return "it is a view"
    if node.monitoring.signal_scan is SignalScan.NONE:
        return "its `signal_scan` is `none`"
    if node.monitoring.signal_scan is None and not engine_for(adapter).reads_are_free:
        return "a scan may be billed here: allow it with `signal_scan: window` in its meta"
    return ""


def profile(
    connection: Connection,
    node: Node,
    adapter: str,
    columns: Sequence[tuple[str, str]],
    *,
    rebuilt: bool,
    since: str | None,
    harmless: Collection[str],
) -> Profile:
    """`since` is the start of the run's window, if it had one. `harmless` are the columns with no personal data."""
    clock = _time_column(node, columns)
    since = _first_day(node, adapter, clock, None if rebuilt else since)
    may_read_all = rebuilt or node.monitoring.signal_scan is SignalScan.TABLE or engine_for(adapter).reads_are_free
    if since is None and not may_read_all:
        return Profile(note="no window on a partition column bounds this run: `signal_scan: table` reads it whole")

    dialect = engine_for(adapter).dialect.name
    shown = clock if clock and clock.lower() in harmless else None
    parts = ["count(*)", f"max({quoted_name(shown, dialect)})" if shown else "0"]
    parts += (f"count({quoted_name(name, dialect)})" for name, _ in columns)
    where = f" where {quoted_name(clock, dialect)} >= {_bound(since, dict(columns)[clock])}" if since and clock else ""
    [(rows, newest, *filled)] = connection.query(f"select {', '.join(parts)} from {node.relations[0]}{where}")
    unknown = (
        f"{clock} may be personal data: if it is not, give it `pii: false`"
        if clock
        else "it has no `event_time` and no partition by time"
    )
    return Profile(
        since=since,
        rows=int(rows),
        nulls={name: int(rows - known) for (name, _), known in zip(columns, filled, strict=True) if known < rows},
        time_column=shown,
        newest=_in_utc(newest),
        note="" if shown else unknown,
    )


def _time_column(node: Node, columns: Sequence[tuple[str, str]]) -> str | None:
    """As the warehouse spells it."""
    times = {name.lower(): name for name, kind in columns if kind.lower().startswith(("date", "timestamp"))}
    declared = [node.event_time, *(key.column for key in node.partition_by), node.snapshot and node.snapshot.columns[1]]
    return next(filter(None, (times.get(unquote(name).lower()) for name in declared if name)), None)


def _first_day(node: Node, adapter: str, clock: str | None, since: str | None) -> str | None:
    if not since or not clock or node.monitoring.signal_scan is SignalScan.TABLE:
        return None
    prunes = clock.lower() in (key.column.lower() for key in node.partition_by if key.transform != "bucket")
    return str(date.fromisoformat(since[:10])) if prunes or engine_for(adapter).reads_are_free else None


def _bound(day: str, kind: str) -> str:
    """BigQuery compares a time only with one of its own type."""
    word = next(word for word in ("timestamp", "datetime", "date") if kind.lower().startswith(word))
    return f"date '{day}'" if word == "date" else f"cast('{day} 00:00:00' as {word})"


def _in_utc(value: object) -> datetime | None:
    if not isinstance(value, date):
        return None
    moment = value if isinstance(value, datetime) else datetime.combine(value, time.min)
    # Drivers give the last possible moment for `infinity`, which no change of zone can be applied to.
    if moment.year in (date.min.year, date.max.year):
        return None
    return moment.astimezone(timezone.utc) if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
