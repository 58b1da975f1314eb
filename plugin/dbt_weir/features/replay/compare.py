"""Compares two tables as multisets, in the warehouse. The only values that leave it are a few keys."""

import re
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from dbt_weir.features.replay.scratch import Scratch
from dbt_weir.warehouses.catalog import Column
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.relation import Relation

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
    unshared_columns: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    # Of the extra rows: those with a NULL in their key, and those whose key, or whole row, the table holds twice.
    null_keys: int = 0
    repeated: int = 0
    # The scratch table of the rows that differ, and the name that each column of the key has there.
    table: Relation | None = None
    key_aliases: tuple[str, ...] = ()


def compare(
    scratch: Scratch, actual: Relation, expected: Relation, key: Sequence[str] = (), ignored: Collection[str] = ()
) -> Difference | None:
    """Return None if they are equal. `key` only describes a difference, and defaults to the columns named like one."""
    engine, left_out = scratch.engine, {name.lower() for name in ignored}
    ours, theirs = (
        {column.name.lower(): column for column in scratch.columns(table) if column.name.lower() not in left_out}
        for table in (actual, expected)
    )
    rows, expected_rows = scratch.count(actual), scratch.count(expected)
    if lone := sorted(ours.keys() ^ theirs.keys()):
        return Difference(rows=rows, expected_rows=expected_rows, unshared_columns=tuple(lone))

    # Aliases keep the user's names apart from ours. c0 is a constant, for a table with nothing but audit columns.
    aliases = {lower: f"c{number}" for number, lower in enumerate(ours, 1)}
    items = ", ".join(
        ["0 as c0", *(f"{_groupable(engine, ours[lower])} as {alias}" for lower, alias in aliases.items())]
    )
    known = engine.tolerances
    shares = {alias: max(known.get(side[lower].type, 0) for side in (ours, theirs)) for lower, alias in aliases.items()}
    floats = {alias: share for alias, share in shares.items() if share}
    both = f"select {items}, 1 as side from {actual} union all select {items}, -1 as side from {expected}"
    table = scratch.store(_unmatched(engine, both, ["c0", *aliases.values()], floats))
    extra, missing = (scratch.count(f"{table} where side = {side}") for side in (1, -1))
    if not extra and not missing:
        scratch.drop(table)
        return None

    declared = [name.strip('"` ').lower() for name in key]
    is_declared = bool(declared) and set(declared) <= ours.keys()
    keys = declared if is_declared else [lower for lower in ours if _LOOKS_LIKE_A_KEY.search(lower)]
    key_aliases = [aliases[lower] for lower in keys]
    identity = key_aliases if is_declared else list(aliases.values())
    nulls = " or ".join(f"{alias} is null" for alias in key_aliases) if is_declared else "false"
    differing = [
        ours[lower].name
        for lower, alias in aliases.items()
        if extra and missing and lower not in keys and _differs(scratch, table, key_aliases, alias, alias in floats)
    ]
    return Difference(
        rows=rows,
        expected_rows=expected_rows,
        extra=extra,
        missing=missing,
        columns=tuple(differing),
        key=tuple(ours[lower].name for lower in keys),
        null_keys=scratch.count(f"{table} where side = 1 and ({nulls})"),
        repeated=_repeated(scratch, table, f"select {items} from {actual}", ["c0", *identity]),
        table=table,
        key_aliases=tuple(key_aliases),
    )


def _groupable(engine: Engine, column: Column) -> str:
    value = engine.quote(column.name)
    return value if engine.can_group(column.type) else engine.sql.as_json.format(value=value)


def _unmatched(engine: Engine, both: str, columns: Sequence[str], floats: Mapping[str, float]) -> str:
    """Return a query of the rows that have no equal on the other side.

    Equal rows cancel, copy for copy. The rest are paired in order, and a pair cancels if its floats are close.
    GROUP BY and PARTITION BY treat NULLs as equal, and NaNs too.
    """
    listed = ", ".join(columns)
    keys = ", ".join(engine.sql.float_key.format(value=column) if column in floats else column for column in columns)
    unequal = f"""
        with sides as ({both}),
        copies as (select *, row_number() over (partition by {keys}, side order by side) as nth from sides),
        unequal as (select {listed}, max(side) as side from copies group by {listed}, nth having count(*) = 1)
    """
    if not floats:
        return f"{unequal} select * from unequal"
    exact = ", ".join(column for column in columns if column not in floats)
    # Order by rounded values first. Otherwise noise in one column would decide an order that the next column should.
    order = ", ".join([*(engine.sql.roughly.format(value=column) for column in floats), *floats])
    # Some engines have no WINDOW clause.
    pair = f"over (partition by {exact}, nth)"
    close = " and ".join(_close(engine, column, share, pair) for column, share in floats.items())
    return f"""{unequal},
        ranked as (select *, row_number() over (partition by {exact}, side order by {order}) as nth from unequal),
        paired as (select *, count(*) {pair} = 2 and {close} as is_close from ranked)
        select {listed}, side from paired where not is_close
    """


def _close(engine: Engine, column: str, share: float, pair: str) -> str:
    high, low = f"max({column}) {pair}", f"min({column}) {pair}"
    near = f"({high} - {low}) / greatest(1, abs({high}), abs({low})) <= {share}"
    return f"count({column}) {pair} <> 1 and ({engine.sql.same.format(left=high, right=low)} or {near})"


def _differs(scratch: Scratch, table: Relation, keys: Sequence[str], column: str, is_float: bool) -> bool:
    """Return whether, under a key that both sides have, one side has a value that the other lacks."""
    key = ", ".join(["c0", *keys])
    shared = f"select *, min(side) over (partition by {key}) < max(side) over (partition by {key}) as met from {table}"
    value = scratch.engine.sql.roughly.format(value=column) if is_float else column
    lone = f"select 1 as one from ({shared}) as shared where met group by {key}, {value} having min(side) = max(side)"
    return scratch.count(f"({lone}) as lone") > 0


def _repeated(scratch: Scratch, table: Relation, actual: str, identity: Sequence[str]) -> int:
    """Count the extra rows whose `identity` columns the actual table holds more than once."""
    listed = ", ".join(identity)
    same = " and ".join(
        scratch.engine.sql.same.format(left=f"extra.{name}", right=f"twice.{name}") for name in identity
    )
    twice = f"select {listed} from ({actual}) as actual group by {listed} having count(*) > 1"
    return scratch.count(f"{table} as extra join ({twice}) as twice on {same} where extra.side = 1")


def some_keys(scratch: Scratch, difference: Difference, masked: Collection[str]) -> list[dict[str, str | None]]:
    """Return the first few keys that differ. The values of the masked columns are never fetched."""
    pairs = list(zip(difference.key, difference.key_aliases, strict=True))
    if all(name in masked for name, _ in pairs):
        return []
    as_text = scratch.engine.sql.as_text
    items = ", ".join("'<masked>'" if name in masked else as_text.format(value=alias) for name, alias in pairs)
    shown = ", ".join(alias for name, alias in pairs if name not in masked)
    sql = f"select {items} from {difference.table} group by {shown} order by {shown} limit {_SHOWN_KEYS}"
    return [dict(zip(difference.key, row, strict=True)) for row in scratch.session.query(sql)]
