"""Copies the sources into the scratch area, and cuts them into deliveries by their arrival time."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.features.replay.scratch import Scratch
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.quoting import literal, quoted

_ARRIVAL, _ROW = "weir_arrival", "weir_row"
_DELIVERED_AGAIN_ONE_IN = 4
_NAME = r'(?:"([^"]+)"|(\w+))'
_ONE_COLUMN = re.compile(rf"{_NAME}(?:\s*::[\w ]+)?|cast\s*\(\s*{_NAME}\s+as\s[\w ]+\)", re.IGNORECASE)


class Disorder(Struct, frozen=True):
    """How the deliveries are made worse than they were."""

    duplicates: bool = False
    shuffle: bool = False
    lateness: timedelta = timedelta(days=1)
    seed: int = 0


class Feed(Struct, frozen=True):
    """The scratch copy of a source."""

    table: str
    columns: tuple[tuple[str, str], ...]
    # Why it has no arrival time, and so comes whole with the first delivery.
    untimed: str | None = None


def copy_source(scratch: Scratch, name: str, rows: str, arrival: str | None, disorder: Disorder) -> Feed:
    """Raise QueryError if the rows cannot be read."""
    table = scratch.store(f"select * from {rows}")
    columns = scratch.columns(table)
    listed = tuple(columns.items())
    if not arrival:
        return Feed(table, listed, "has no loaded_at_field")
    try:
        timed = _with_arrival(scratch, table, arrival)
    except QueryError as error:
        return Feed(table, listed, f"has a loaded_at_field that gives no timestamp: {error}")
    if disorder.duplicates or disorder.shuffle:
        scratch.session.execute(f"drop table {timed}")
        rows = _disordered(scratch, table, columns, _stamp_column(name, arrival, columns), disorder)
        timed = _with_arrival(scratch, f"({rows}) as disordered", arrival)
    scratch.session.execute(f"drop table {table}")
    return Feed(timed, listed)


def _with_arrival(scratch: Scratch, rows: str, arrival: str) -> str:
    return scratch.store(f"select *, cast(({arrival}\n) as timestamp) as {_ARRIVAL} from {rows}")


def _stamp_column(name: str, arrival: str, columns: dict[str, str]) -> str:
    match = _ONE_COLUMN.fullmatch(arrival.strip())
    wanted = next(filter(None, match.groups())).lower() if match else None
    for column, kind in columns.items():
        if column.lower() == wanted and kind.startswith(("timestamp", "date")):
            return column
    cause = "its loaded_at_field is not a date or timestamp column, so its rows cannot be given a later arrival"
    raise InputError(name, cause, f"leave out --duplicates and --shuffle, or add `--exclude source:{name}+`")


def _disordered(scratch: Scratch, table: str, columns: dict[str, str], stamp: str, disorder: Disorder) -> str:
    """A row that comes later is stamped later, as its loader would have done."""
    seconds, row = int(disorder.lateness.total_seconds()), scratch.engine.row(_ROW, columns)

    def draw(purpose: str, limit: int) -> str:
        return scratch.engine.draw.format(salt=literal(f"{disorder.seed} {purpose}"), row=row, limit=limit)

    def delayed(delay: str) -> str:
        moment = scratch.engine.later.format(moment=quoted(stamp), seconds=delay)
        items = [f"cast({moment} as {kind}) as {quoted(c)}" if c == stamp else quoted(c) for c, kind in columns.items()]
        return f"select {', '.join(items)} from {table} as {_ROW}"

    first = delayed(draw("delay", seconds + 1) if disorder.shuffle else "0")
    if not disorder.duplicates:
        return first
    again = delayed(f"1 + {draw('again', seconds)}")
    return f"{first} union all {again} where {draw('which', _DELIVERED_AGAIN_ONE_IN)} = 0"


def cuts(scratch: Scratch, feeds: Iterable[Feed], count: int) -> list[datetime]:
    """The last arrival of each delivery. Rows that arrived at one moment are never parted."""
    times = [f"select {_ARRIVAL} from {feed.table} where {_ARRIVAL} is not null" for feed in feeds if not feed.untimed]
    if not times:
        return []
    rows = scratch.session.query(f"""
        with times as (select distinct {_ARRIVAL} from ({" union all ".join(times)}) as arrivals),
        parts as (select {_ARRIVAL}, ntile({count}) over (order by {_ARRIVAL}) as part from times)
        select max({_ARRIVAL}) from parts group by part order by 1
    """)
    return [row[0] for row in rows]


def deliver(scratch: Scratch, feed: Feed, relation: str, until: datetime) -> int:
    """Let `relation` show what has arrived by then, and return how many rows that is."""
    names = [quoted(name) for name, _ in feed.columns]
    arrived = "" if feed.untimed else f"where {_ARRIVAL} is null or {_ARRIVAL} <= timestamp {literal(until)}"
    scratch.session.execute(
        f"create or replace view {relation} as select {', '.join(names)} from {feed.table} {arrived}"
    )
    return scratch.count(relation)
