"""What differs between engines in rewriting a table, or a part of it, so that no reader sees half of the change."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from dbt_weir.errors import InputError


class Rewrites(Struct, frozen=True, kw_only=True):
    """Statements with gaps for `str.format`. Those of one rewrite run in one transaction, or are one `exchange`."""

    # Lists the names and types of {table}'s columns, in its first two columns.
    describe: str
    # Give {table} the rows of {copy}, which has the same {columns}.
    refill: tuple[str, ...] = ()
    # The same where the columns differ.
    reshape: tuple[str, ...]
    # Keeps the rows of {query} under {name} until it is dropped or rolled back.
    hold: str = ""
    # Literals for a {moment} in UTC: as weir_window writes a day, and as dbt writes a batch's bound.
    day: str
    instant: str
    # With no transactions, in place of `refill` and `hold`. Given a table, a copy, their columns and a condition: one
    # statement that replaces the table's rows that meet it with the copy's.
    exchange: Callable[[str, str, Sequence[str], str], str] | None = None


_DUCKDB = Rewrites(
    describe="describe {table}",
    # Replacing the table would lose its constraints, indexes and comments.
    refill=("delete from {table}", "insert into {table} ({columns}) select {columns} from {copy}"),
    reshape=("create or replace table {table} as select * from {copy}",),
    hold="create temporary table {name} as select * from (\n{query}\n)",
    day="date '{moment:%Y-%m-%d}'",
    # With no type, it takes the column's.
    instant="'{moment:%Y-%m-%d %H:%M:%S}+00:00'",
)


def _trino_exchange(table: str, copy: str, columns: Sequence[str], rows: str) -> str:
    """Trino has no INSERT OVERWRITE. A row for each data file deletes; the new rows match none, and are inserted."""
    values = [f"weir_value_{number}" for number in range(len(columns))]
    return f"""
        merge into {table} as weir_old
        using (
            select distinct "$path"{", null" * len(columns)} from {table} where {rows}
            union all
            select null, {", ".join(columns)} from {copy} where {rows}
        ) as weir_new (weir_file, {", ".join(values)})
        on weir_old."$path" = weir_file and {rows}
        when matched then delete
        when not matched and weir_file is null then insert ({", ".join(columns)}) values ({", ".join(values)})
    """


_TRINO = Rewrites(
    describe=_DUCKDB.describe,
    reshape=_DUCKDB.reshape,
    day=_DUCKDB.day,
    instant="timestamp '{moment:%Y-%m-%d %H:%M:%S} UTC'",
    exchange=_trino_exchange,
)
_BY_ADAPTER = {"duckdb": _DUCKDB, "trino": _TRINO}


def rewrites_for(adapter: str, command: str) -> Rewrites:
    if adapter not in _BY_ADAPTER:
        cause = f"cannot yet change a table in one step on {adapter}, so it changed nothing"
        raise InputError(command, cause, f"it works on {', '.join(_BY_ADAPTER)}")
    return _BY_ADAPTER[adapter]
