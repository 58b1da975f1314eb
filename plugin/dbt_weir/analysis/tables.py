"""A node as its readers' queries see it: its columns, their types, and the scans that reading it starts."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from dbt_weir.analysis.readings import Reading, type_of
from dbt_weir.project.model import Node, PartitionKey
from dbt_weir.sql import types
from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.shapes import Carry, Scan, Shape, Table, distinct_scans

_NAMED_FOR_TIME = re.compile(r"(^|_)(dt|ds|date|time|timestamp|ts|year|at|on)$", re.IGNORECASE)
_TIME_TRANSFORMS = {"year", "month", "day", "hour"}


def table_of(node: Node, reading: Reading, parents: Sequence[Table], dialect: Dialect) -> Table:
    table = stored_table(node, reading.shape, dialect)
    if not node.is_inlined:
        return table
    shape = reading.shape
    scans = unknown_scans(parents) if reading.blind else shape.scans
    scans = tuple(replace(scan, via=(*scan.via, node.id)) for scan in scans)
    volatile = tuple((index, value.volatile) for index, value in enumerate(shape.values) if value.volatile)
    # A view stores nothing, so a partition_by that it inherits from its folder means nothing.
    return replace(table, scans=scans, hidden=(), volatile=volatile, single=shape.single, recent=shape.recent)


def stored_table(node: Node, shape: Shape, dialect: Dialect) -> Table:
    """The node as a table that holds these columns."""
    declared = {column.name.lower(): column for column in node.columns}
    described = {name.lower(): kind for name, kind in node.described or ()}
    kinds, never_null = [], []
    for index, (name, value) in enumerate(zip(shape.names, shape.values, strict=True)):
        column = declared.get(name.lower())
        kind = value.type if value.type != types.NULL else None
        if not types.is_decided(kind):
            promised = column.data_type if column and node.contract_enforced else None
            kind = type_of(described.get(name.lower()) or promised, dialect) or kind
        kinds.append(kind)
        if value.never_null or (column and column.not_null):
            never_null.append(index)
    listed = shape.unlisted is None if shape.rests else None
    table = Table(node.id, node.name, node.relations, shape.names, tuple(kinds), tuple(never_null), listed=listed)
    return _partitioned(table, node)


def unknown_scans(parents: Sequence[Table]) -> tuple[Scan, ...]:
    """What a model may read when we cannot see how."""
    return distinct_scans([Scan(scan.table, unknown=True, via=scan.via) for table in parents for scan in table.scans])


def as_one_batch(table: Table, parent: Node) -> Table:
    """dbt filters each parent of a microbatch model on that parent's event_time, if it has one."""
    if parent.event_time is None:
        return table
    names = [name.lower() for name in (*table.names, *table.hidden)]
    column = parent.event_time.strip('"`').lower()

    def is_bounded(scan: Scan) -> bool:
        return any(names[carry.index] == column and not carry.blocked for carry in scan.carries)

    reason = f"the event_time of {parent.name} does not lead to it"
    scans = tuple(replace(scan, unprunable=reason) for scan in table.scans if not is_bounded(scan))
    return replace(table, scans=scans, recent=True)


def partition_columns(node: Node, table: Table | None = None) -> list[str]:
    """The columns, any one of which keeps a scan from growing with history."""
    keys = [key for key in node.partition_by if key.transform != "bucket"]
    if not keys and node.relations and node.relations[0].rstrip("`").endswith("*"):
        return ["_TABLE_SUFFIX"]
    kinds = dict(zip(map(str.lower, table.names), table.types, strict=True)) if table else {}

    def is_time(key: PartitionKey) -> bool:
        by_type = types.is_temporal(kinds.get(key.column.lower()))
        return by_type or key.transform in _TIME_TRANSFORMS or bool(_NAMED_FOR_TIME.search(key.column))

    columns = [key.column for key in list(filter(is_time, keys)) or keys]
    by_ingestion = any(column.upper() in ("_PARTITIONTIME", "_PARTITIONDATE") for column in columns)
    return ["_PARTITIONTIME", "_PARTITIONDATE"] if by_ingestion else columns


def _partitioned(table: Table, node: Node) -> Table:
    columns = partition_columns(node, table)
    if not columns:
        return table
    names = [name.lower() for name in table.names]
    hidden = tuple(column for column in columns if column.lower() not in names)
    names += map(str.lower, hidden)
    carries = tuple(Carry(names.index(column.lower())) for column in columns)
    return replace(table, hidden=hidden, scans=(Scan(node.id, carries),))
