"""Compares two tables as multisets, in the warehouse. No value leaves it, but for the keys that are asked for."""

import re
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from dbt_weir.features.replay.scratch import Scratch
from dbt_weir.warehouses.quoting import quoted

_LOOKS_LIKE_A_KEY = re.compile(r"(?:^|_)(?:id|key)$", re.IGNORECASE)
_SHOWN_KEYS = 3


class Difference(Struct, frozen=True, kw_only=True):
    """How a table differs from the one that it should equal. A row with a wrong value is both extra and missing."""

    rows: int
    expected_rows: int
    extra: int = 0
    missing: int = 0
    # The columns that differ between rows of one key.
    columns: tuple[str, ...] = ()
    # The columns that only one of the tables has.
    lone_columns: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    # Of the extra rows: those with a NULL in their key, and those whose key, or whole row, the table holds twice.
    null_keys: int = 0
    repeated: int = 0
    # The scratch table of the rows that differ, and its name for each column of the key.
    table: str = ""
    key_aliases: tuple[str, ...] = ()


def compare(
    scratch: Scratch, actual: str, expected: str, key: Sequence[str] = (), ignored: Collection[str] = ()
) -> Difference | None:
    """`key` only helps to describe a difference. With none, the columns that are named like one stand in."""
    left_out = {name.lower() for name in ignored}
    ours, theirs = (
        {name.lower(): (name, kind) for name, kind in scratch.columns(table).items() if name.lower() not in left_out}
        for table in (actual, expected)
    )
    rows, expected_rows = scratch.count(actual), scratch.count(expected)
    if lone := sorted(ours.keys() ^ theirs.keys()):
        return Difference(rows=rows, expected_rows=expected_rows, lone_columns=tuple(lone))

    # Aliases keep the user's names apart from ours. c0 is a constant, for a table with nothing but audit columns.
    aliases = {lower: f"c{number}" for number, lower in enumerate(ours, 1)}
    items = ", ".join(["0 as c0", *(f"{quoted(ours[lower][0])} as {alias}" for lower, alias in aliases.items())])
    known = scratch.engine.tolerances
    shares = {alias: max(known.get(side[lower][1], 0) for side in (ours, theirs)) for lower, alias in aliases.items()}
    floats = {alias: share for alias, share in shares.items() if share}
    both = f"select {items}, 1 as side from {actual} union all select {items}, -1 as side from {expected}"
    table = scratch.store(_unmatched(both, ["c0", *aliases.values()], floats))
    extra, missing = (scratch.count(f"{table} where side = {side}") for side in (1, -1))
    if not extra and not missing:
        scratch.session.execute(f"drop table {table}")
        return None

    declared = [name.strip('"` ').lower() for name in key]
    is_declared = bool(declared) and set(declared) <= ours.keys()
    keys = declared if is_declared else [lower for lower in ours if _LOOKS_LIKE_A_KEY.search(lower)]
    key_aliases = [aliases[lower] for lower in keys]
    identity = key_aliases if is_declared else list(aliases.values())
    nulls = " or ".join(f"{alias} is null" for alias in key_aliases) if is_declared else "false"
    differing = [
        ours[lower][0]
        for lower, alias in aliases.items()
        if extra and missing and lower not in keys and _differs(scratch, table, key_aliases, alias, alias in floats)
    ]
    return Difference(
        rows=rows,
        expected_rows=expected_rows,
        extra=extra,
        missing=missing,
        columns=tuple(differing),
        key=tuple(ours[lower][0] for lower in keys),
        null_keys=scratch.count(f"{table} where side = 1 and ({nulls})"),
        repeated=_repeated(scratch, table, f"select {items} from {actual}", ["c0", *identity]),
        table=table,
        key_aliases=tuple(key_aliases),
    )


def _unmatched(both: str, columns: Sequence[str], floats: Mapping[str, float]) -> str:
    """Equal rows cancel, copy for copy. Those that are left are paired in order, and cancel if their floats are close.

    GROUP BY and PARTITION BY take NULLs as equal, and NaNs too.
    """
    listed = ", ".join(columns)
    unequal = f"""
        with sides as ({both}),
        copies as (select *, row_number() over (partition by {listed}, side) as nth from sides),
        unequal as (select {listed}, max(side) as side from copies group by {listed}, nth having count(*) = 1)
    """
    if not floats:
        return f"{unequal} select * from unequal"
    exact = ", ".join(column for column in columns if column not in floats)
    # Roughly first, or noise in one column would decide the order where the next one should.
    order = ", ".join([*map(_roughly, floats), *floats])
    close = " and ".join(_close(column, share) for column, share in floats.items())
    return f"""{unequal},
        ranked as (select *, row_number() over (partition by {exact}, side order by {order}) as nth from unequal),
        paired as (
            select *, count(*) over pair = 2 and {close} as is_close
            from ranked window pair as (partition by {exact}, nth)
        )
        select {listed}, side from paired where not is_close
    """


def _close(column: str, share: float) -> str:
    high, low = f"max({column}) over pair", f"min({column}) over pair"
    near = f"({high} - {low}) / greatest(1, abs({high}), abs({low})) <= {share}"
    return f"count({column}) over pair <> 1 and ({high} is not distinct from {low} or {near})"


def _roughly(column: str) -> str:
    return f"try_cast(round(cast({column} as double), 8) as real)"


def _differs(scratch: Scratch, table: str, keys: Sequence[str], column: str, is_float: bool) -> bool:
    """Whether, under a key that both sides have, one side has a value that the other lacks."""
    key = ", ".join(["c0", *keys])
    shared = f"select *, min(side) over (partition by {key}) < max(side) over (partition by {key}) as met from {table}"
    value = _roughly(column) if is_float else column
    lone = f"select 1 as one from ({shared}) as shared where met group by {key}, {value} having min(side) = max(side)"
    return scratch.count(f"({lone}) as lone") > 0


def _repeated(scratch: Scratch, table: str, actual: str, identity: Sequence[str]) -> int:
    listed = ", ".join(identity)
    same = " and ".join(f"extra.{column} is not distinct from twice.{column}" for column in identity)
    twice = f"select {listed} from ({actual}) as actual group by {listed} having count(*) > 1"
    return scratch.count(f"{table} as extra join ({twice}) as twice on {same} where extra.side = 1")


def some_keys(scratch: Scratch, difference: Difference, masked: Collection[str]) -> list[dict[str, str | None]]:
    """The first few keys that differ. The values of the masked columns are never fetched."""
    pairs = list(zip(difference.key, difference.key_aliases, strict=True))
    if all(name in masked for name, _ in pairs):
        return []
    items = ", ".join("'<masked>'" if name in masked else f"cast({alias} as varchar)" for name, alias in pairs)
    shown = ", ".join(alias for name, alias in pairs if name not in masked)
    sql = f"select {items} from {difference.table} group by {shown} order by {shown} limit {_SHOWN_KEYS}"
    return [dict(zip(difference.key, row, strict=True)) for row in scratch.session.query(sql)]
