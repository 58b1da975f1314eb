"""A query for the table as it would be once a staged delivery is merged into it, with no copy of the table."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.quoting import literal

STRATEGIES = ("append", "delete+insert", "merge", "microbatch")
_SOURCE, _DEST = "DBT_INTERNAL_SOURCE", "DBT_INTERNAL_DEST"


class Column(Struct, frozen=True):
    # Quoted.
    name: str
    in_table: bool = True
    in_stage: bool = True
    # The table's type, where the delivery has another.
    cast: str | None = None
    # Whether a merge overwrites it in a row that matches.
    updated: bool = True


class Delivery(Struct, frozen=True, kw_only=True):
    table: str
    stage: str
    # Those that the table will have.
    columns: Sequence[Column]
    strategy: str
    # As dbt takes it: one expression, or a list of columns.
    key: str | Sequence[str] | None = None
    predicates: Sequence[str] = ()
    # For a microbatch, the condition that a row lies in the batch.
    in_batch: str = ""


def merged(delivery: Delivery) -> str:
    strategy = delivery.strategy if delivery.key or delivery.strategy == "microbatch" else "append"
    return "\nunion all\n".join(_PARTS[strategy](delivery))


def key_ranges(connection: Connection, stage: str, keys: Sequence[str]) -> list[str]:
    """Predicates that a merge on these columns implies, in Trino's SQL."""
    ends = (f"typeof(min({key})), cast(min({key}) as varchar), cast(max({key}) as varchar)" for key in keys)
    [row] = connection.query(f"select {', '.join(ends)} from {stage}")
    return [
        f"{_DEST}.{key} between cast({literal(low)} as {kind}) and cast({literal(high)} as {kind})"
        for key, kind, low, high in zip(keys, row[::3], row[1::3], row[2::3], strict=True)
        if low is not None and kind.startswith(("date", "timestamp", "integer", "bigint", "varchar"))
    ]


def _append(delivery: Delivery) -> list[str]:
    return [_old_rows(delivery), _new_rows(delivery)]


def _delete_insert(delivery: Delivery) -> list[str]:
    if isinstance(delivery.key, str):
        found = f"({delivery.key}) in (select ({delivery.key}) from {delivery.stage})"
    else:
        found = f"exists (select 1 from {delivery.stage} {_SOURCE} where {_same_key(delivery)})"
    return [_old_rows(delivery, _all(found, *delivery.predicates)), _new_rows(delivery)]


def _microbatch(delivery: Delivery) -> list[str]:
    deleted = _all(delivery.in_batch, *delivery.predicates)
    return [_old_rows(delivery, deleted), f"{_new_rows(delivery)} where {delivery.in_batch}"]


def _merge(delivery: Delivery) -> list[str]:
    matches = _all(_same_key(delivery), *delivery.predicates)
    table, stage = _aliased(delivery), f"{delivery.stage} {_SOURCE}"
    updated = _select(delivery, lambda c: _new(c) if c.updated and c.in_stage else _old(delivery, c))
    return [
        f"{_old_rows(delivery)} where not exists (select 1 from {stage} where {matches})",
        f"{updated} from {table} join {stage} on {matches}",
        f"{_new_rows(delivery)} where not exists (select 1 from {table} where {matches})",
    ]


_PARTS: Mapping[str, Callable[[Delivery], list[str]]] = dict(
    zip(STRATEGIES, (_append, _delete_insert, _merge, _microbatch), strict=True)
)


def _old_rows(delivery: Delivery, deleted: str = "") -> str:
    rows = f"{_select(delivery, lambda column: _old(delivery, column))} from {_aliased(delivery)}"
    # A DELETE spares the rows for which its condition is NULL.
    return f"{rows} where not coalesce({deleted}, false)" if deleted else rows


def _new_rows(delivery: Delivery) -> str:
    return f"{_select(delivery, _new)} from {delivery.stage} {_SOURCE}"


def _select(delivery: Delivery, value: Callable[[Column], str]) -> str:
    return "select " + ", ".join(f"{value(column)} as {column.name}" for column in delivery.columns)


def _old(delivery: Delivery, column: Column) -> str:
    return f"{_table_name(delivery)}.{column.name}" if column.in_table else _cast("null", column)


def _new(column: Column) -> str:
    return _cast(f"{_SOURCE}.{column.name}" if column.in_stage else "null", column)


def _cast(value: str, column: Column) -> str:
    return f"cast({value} as {column.cast})" if column.cast else value


def _same_key(delivery: Delivery) -> str:
    keys = [delivery.key] if isinstance(delivery.key, str) else delivery.key or ()
    return " and ".join(f"{_SOURCE}.{key} = {_table_name(delivery)}.{key}" for key in keys)


def _table_name(delivery: Delivery) -> str:
    """What the model's own predicates call the table, which depends on the adapter and the strategy."""
    predicates = " ".join(delivery.predicates).upper()
    if not predicates or _DEST in predicates or delivery.strategy == "merge":
        return _DEST
    return "DBT_INCREMENTAL_TARGET" if "DBT_INCREMENTAL_TARGET" in predicates else delivery.table


def _aliased(delivery: Delivery) -> str:
    name = _table_name(delivery)
    return delivery.table if name == delivery.table else f"{delivery.table} {name}"


def _all(*conditions: str) -> str:
    return " and ".join(f"({condition})" for condition in conditions)
