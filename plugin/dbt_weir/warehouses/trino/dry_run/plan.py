"""The scans of a query, from two of Trino's plans: one names each scan's columns, the other its ranges of values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from dbt_weir.warehouses.connection import Connection, Parallel

# As in `day_4 := 2:day:date`: the plan's symbol, then Iceberg's field id, the name and the type.
_COLUMN = re.compile(r"(?:(?P<symbol>.+?) := )?(?P<id>-?\d+):(?P<name>.+?):[a-z].*")
_BARE_FILTER = re.compile(r'"?([^"]+?)"? (?:[<>]=?|=) #df_\d+')


class _Node(Struct, frozen=True):
    name: str
    descriptor: Mapping[str, str] = {}
    details: Sequence[str] = ()
    children: Sequence["_Node"] = ()


class Marker(Struct, frozen=True):
    # EXACTLY, or ABOVE or BELOW where the value itself is left out.
    bound: str
    value: str | None = None


class Range(Struct, frozen=True):
    low: Marker
    high: Marker


class Domain(Struct, frozen=True, rename="camel"):
    nulls_allowed: bool
    ranges: Sequence[Range]


class Constraint(Struct, frozen=True, rename="camel"):
    column_name: str
    type: str
    domain: Domain


class Scan(Struct, frozen=True):
    # As the plan spells it: catalog:schema.table$data@snapshot
    handle: str
    # Iceberg's field ids by name, of the columns that are read or filtered on.
    fields: Mapping[str, int]
    read: frozenset[int]
    # The columns that a join or a subquery filters at run time. A filter on an expression is listed as "".
    dynamic_filters: frozenset[str]


class Input(Struct, frozen=True):
    """A table, and the values that a scan takes from it. Trino lists two equal inputs only once."""

    table: tuple[str, str, str]
    constraints: Sequence[Constraint]


def plans_of(connection: Connection, sql: str) -> tuple[list[Scan], list[Input]]:
    statements = [_explain("distributed", sql), _explain("io", sql)]
    if isinstance(connection, Parallel):
        distributed, io = connection.query_each(statements)
    else:
        distributed, io = map(connection.query, statements)
    return [_scan(node) for node in _nodes(distributed) if "table" in node.descriptor], _inputs(io)


def operators_of(connection: Connection, sql: str) -> set[str]:
    return {node.name for node in _nodes(connection.query(_explain("distributed", sql)))}


def inputs_of(connection: Connection, sql: str) -> list[Input]:
    return _inputs(connection.query(_explain("io", sql)))


def _explain(kind: str, sql: str) -> str:
    return f"explain (type {kind}, format json) select * from (\n{sql}\n)"


def _inputs(rows: Sequence[Sequence[Any]]) -> list[Input]:
    inputs = []
    for entry in msgspec.json.decode(rows[0][0])["inputTableColumnInfos"]:
        catalog, names = entry["table"]["catalog"], entry["table"]["schemaTable"]
        constraints = msgspec.convert(entry["constraint"]["columnConstraints"], list[Constraint])
        inputs.append(Input((catalog, names["schema"], names["table"]), constraints))
    return inputs


def _nodes(rows: Sequence[Sequence[Any]]) -> Iterator[_Node]:
    waiting = list(msgspec.json.decode(rows[0][0], type=dict[str, _Node]).values())
    while waiting:
        yield (node := waiting.pop())
        waiting += node.children


def _scan(node: _Node) -> Scan:
    columns = [match for line in node.details if (match := _COLUMN.fullmatch(line))]
    names = {column["symbol"]: column["name"] for column in columns}
    filters = filter(None, node.descriptor.get("dynamicFilters", "").strip("{}").split(", "))
    return Scan(
        handle=node.descriptor["table"],
        fields={column["name"]: int(column["id"]) for column in columns},
        read=frozenset(int(column["id"]) for column in columns if column["symbol"]),
        dynamic_filters=frozenset(
            names.get(bare[1], "") if (bare := _BARE_FILTER.fullmatch(text)) else "" for text in filters
        ),
    )
