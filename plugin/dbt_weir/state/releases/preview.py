"""Writes a query that shows a table as it would be once dbt has written the staged rows to it. No table is copied."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from dbt_weir.warehouses.relation import Relation
from dbt_weir.warehouses.strategies import DESTINATION, SOURCE

OVERWRITE = "insert_overwrite"


class Column(Struct, frozen=True):
    # Quoted.
    name: str
    in_table: bool = True
    in_stage: bool = True
    # The table's type, where the stage has another.
    cast: str | None = None
    # Whether a merge overwrites it in a row that matches.
    updated: bool = True


class StagedWrite(Struct, frozen=True, kw_only=True):
    # It may be a subquery.
    table: Relation | str
    stage: Relation
    # The columns that the table will have.
    columns: Sequence[Column]
    strategy: str
    # As dbt takes it: one expression, or a list of columns.
    key: str | Sequence[str] | None = None
    predicates: Sequence[str] = ()
    # Whether a NULL in the key matches a NULL.
    null_safe: bool = False
    # For a microbatch, the condition that a row lies in the batch. For an overwrite, that it is replaced.
    in_batch: str = ""


def preview(write: StagedWrite) -> str:
    strategy = write.strategy if write.key or write.strategy in ("microbatch", OVERWRITE) else "append"
    return "\nunion all\n".join(STRATEGIES[strategy](write))


def _append(write: StagedWrite) -> list[str]:
    return [_old_rows(write), _new_rows(write)]


def _delete_insert(write: StagedWrite) -> list[str]:
    if isinstance(write.key, str):
        found = f"({write.key}) in (select ({write.key}) from {write.stage})"
    else:
        found = f"exists (select 1 from {write.stage} {SOURCE} where {_same_key(write)})"
    return [_old_rows(write, _all(found, *write.predicates)), _new_rows(write)]


def _microbatch(write: StagedWrite) -> list[str]:
    deleted = _all(write.in_batch, *write.predicates)
    return [_old_rows(write, deleted), f"{_new_rows(write)} where {write.in_batch}"]


def _overwrite(write: StagedWrite) -> list[str]:
    return [_old_rows(write, write.in_batch), _new_rows(write)]


def _merge(write: StagedWrite) -> list[str]:
    matches = _all(_same_key(write), *write.predicates)
    table, stage = _aliased(write), f"{write.stage} {SOURCE}"
    updated = _select(write, lambda c: _new(c) if c.updated and c.in_stage else _old(write, c))
    return [
        f"{_old_rows(write)} where not exists (select 1 from {stage} where {matches})",
        f"{updated} from {table} join {stage} on {matches}",
        f"{_new_rows(write)} where not exists (select 1 from {table} where {matches})",
    ]


# The incremental strategies whose result can be previewed.
STRATEGIES = {
    "append": _append,
    "delete+insert": _delete_insert,
    "merge": _merge,
    "microbatch": _microbatch,
    OVERWRITE: _overwrite,
}


def _old_rows(write: StagedWrite, deleted: str = "") -> str:
    rows = f"{_select(write, lambda column: _old(write, column))} from {_aliased(write)}"
    # A DELETE spares the rows for which its condition is NULL.
    return f"{rows} where not coalesce({deleted}, false)" if deleted else rows


def _new_rows(write: StagedWrite) -> str:
    return f"{_select(write, _new)} from {write.stage} {SOURCE}"


def _select(write: StagedWrite, value: Callable[[Column], str]) -> str:
    return "select " + ", ".join(f"{value(column)} as {column.name}" for column in write.columns)


def _old(write: StagedWrite, column: Column) -> str:
    return f"{_table_name(write)}.{column.name}" if column.in_table else _cast("null", column)


def _new(column: Column) -> str:
    return _cast(f"{SOURCE}.{column.name}" if column.in_stage else "null", column)


def _cast(value: str, column: Column) -> str:
    return f"cast({value} as {column.cast})" if column.cast else value


def _same_key(write: StagedWrite) -> str:
    keys = [write.key] if isinstance(write.key, str) else write.key or ()
    equals = "is not distinct from" if write.null_safe else "="
    return " and ".join(f"{SOURCE}.{key} {equals} {_table_name(write)}.{key}" for key in keys)


def _table_name(write: StagedWrite) -> str:
    """Return what the model's own predicates call the table, which depends on the adapter and the strategy."""
    predicates = " ".join(write.predicates).upper()
    if not predicates or DESTINATION in predicates or write.strategy == "merge":
        return DESTINATION
    aliases = (alias for alias in ("DBT_INCREMENTAL_TARGET", "DBT_INTERNAL_TARGET") if alias in predicates)
    return next(aliases, str(write.table))


def _aliased(write: StagedWrite) -> str:
    name = _table_name(write)
    return name if name == str(write.table) else f"{write.table} {name}"


def _all(*conditions: str) -> str:
    return " and ".join(f"({condition})" for condition in conditions)
