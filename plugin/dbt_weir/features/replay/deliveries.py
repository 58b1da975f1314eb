"""Copies the sources into the scratch area, and cuts them into deliveries by their arrival time."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.errors import InputError
from dbt_weir.features.replay.scratch import Scratch
from dbt_weir.warehouses.catalog import Column
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.relation import Relation

_ARRIVAL, _ROW = "weir_arrival", "weir_row"
_DELIVERED_AGAIN_ONE_IN = 4
_NAME = r'(?:["`]([^"`]+)["`]|(\w+))'
_ONE_COLUMN = re.compile(rf"{_NAME}(?:\s*::[\w ]+)?|cast\s*\(\s*{_NAME}\s+as\s[\w ]+\)", re.IGNORECASE)


class Disorder(Struct, frozen=True):
    """How the deliveries are made worse than they really were. It is false if they are left as they were."""

    duplicates: bool = False
    shuffle: bool = False
    lateness: timedelta = timedelta(days=1)
    seed: int = 0

    def __bool__(self) -> bool:
        return self.duplicates or self.shuffle


class SourceCopy(Struct, frozen=True):
    table: Relation
    columns: Sequence[Column]
    # Why it has no arrival time, and so comes whole with the first delivery.
    untimed: str | None = None
    # Its primary key, on an engine where a model's GROUP BY may rely on that.
    key: Sequence[str] = ()


def copy_source(
    scratch: Scratch, name: str, rows: Relation | str, arrival: str | None, disorder: Disorder
) -> SourceCopy:
    """`arrival` is the source's `loaded_at_field`. Raise QueryError if the rows cannot be read."""

    def with_arrival(table: Relation | str) -> Relation:
        return scratch.store(f"select *, cast(({arrival}\n) as timestamp) as {_ARRIVAL} from {table}")

    table = scratch.store(f"select * from {scratch.engine.whole(scratch.session, rows)}")
    columns, original = scratch.columns(table), Relation.find(str(rows))
    key = scratch.engine.grouping_key(scratch.session, original) if original else []
    # The real table would refuse a second delivery of a row.
    disorder = replace(disorder, duplicates=False) if key else disorder
    if not arrival:
        return SourceCopy(table, columns, "has no loaded_at_field", key)
    try:
        timed = with_arrival(table)
    except QueryError as error:
        return SourceCopy(table, columns, f"has a loaded_at_field that gives no timestamp: {error}", key)
    if disorder:
        scratch.drop(timed)
        query = _disordered(scratch, table, columns, _arrival_column(name, arrival, columns), disorder)
        timed = with_arrival(f"({query}) as disordered")
    scratch.drop(table)
    return SourceCopy(timed, columns, key=key)


def _arrival_column(name: str, arrival: str, columns: Sequence[Column]) -> Column:
    match = _ONE_COLUMN.fullmatch(arrival.strip())
    wanted = next(filter(None, match.groups())).lower() if match else None
    for column in columns:
        if column.name.lower() == wanted and column.type.startswith(("timestamp", "date")):
            return column
    cause = "its loaded_at_field is not a date or timestamp column, so its rows cannot be given a later arrival"
    raise InputError(name, cause, f"leave out --duplicates and --shuffle, or add `--exclude source:{name}+`")


def _disordered(
    scratch: Scratch, table: Relation, columns: Sequence[Column], arrival: Column, disorder: Disorder
) -> str:
    """Return a query of the delayed and repeated rows. Each gets the later time that its loader would have given it."""
    engine, seconds = scratch.engine, max(int(disorder.lateness.total_seconds()), 1)

    def draw(purpose: str, limit: int) -> str:
        salt = engine.literal(f"{disorder.seed} {purpose}")
        return engine.sql.draw.format(salt=salt, row=engine.row_text(_ROW, columns), limit=limit)

    def delayed(delay: str) -> str:
        name = engine.quote(arrival.name)
        later = f"cast({engine.sql.later.format(moment=name, seconds=delay)} as {arrival.type}) as {name}"
        items = (later if column == arrival else engine.quote(column.name) for column in columns)
        return f"select {', '.join(items)} from {table} as {_ROW}"

    first = delayed(draw("delay", seconds + 1) if disorder.shuffle else "0")
    if not disorder.duplicates:
        return first
    again = delayed(f"(1 + {draw('again', seconds)})")
    return f"{first} union all {again} where {draw('which', _DELIVERED_AGAIN_ONE_IN)} = 0"


def delivery_times(scratch: Scratch, sources: Iterable[SourceCopy], count: int) -> list[datetime]:
    """Return the last arrival time in each delivery. Rows that arrived at the same moment stay together."""
    times = [
        f"select {_ARRIVAL} from {each.table} where {_ARRIVAL} is not null" for each in sources if not each.untimed
    ]
    if not times:
        return []
    rows = scratch.session.query(f"""
        with times as (select distinct {_ARRIVAL} from ({" union all ".join(times)}) as arrivals),
        parts as (select {_ARRIVAL}, ntile({count}) over (order by {_ARRIVAL}) as part from times)
        select max({_ARRIVAL}) from parts group by part order by 1
    """)
    return [row[0] for row in rows]


def deliver(scratch: Scratch, source: SourceCopy, view: Relation, until: datetime) -> int:
    """Make `view` show the rows that have arrived by then, and return how many they are."""
    names = ", ".join(scratch.engine.quote(column.name) for column in source.columns)
    arrived = f"{_ARRIVAL} is null or {_ARRIVAL} <= timestamp {scratch.engine.literal(until)}"
    where = "" if source.untimed else f" where {arrived}"
    rows = f"select {names} from {source.table}{where}"
    if source.key:
        # A view can have no key, so this is a table.
        scratch.session.execute(f"create table if not exists {view} as {rows} limit 0")
        scratch.session.execute(f"truncate table {view}")
        if not scratch.engine.grouping_key(scratch.session, view):
            key = ", ".join(map(scratch.engine.quote, source.key))
            scratch.session.execute(f"alter table {view} add primary key ({key})")
        scratch.session.execute(f"insert into {view} {rows}")
    else:
        scratch.engine.replace_view(scratch.session, view, rows)
    scratch.engine.make_private(scratch.session, view)
    return scratch.count(view)
