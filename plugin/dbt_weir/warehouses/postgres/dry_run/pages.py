"""The bytes of a table and its indexes that one scan reads. A page counts once, however often it is visited."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from math import ceil, exp

from msgspec import Struct

from dbt_weir.sql.quoting import text_literal
from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.estimates import UnsizedError
from dbt_weir.warehouses.postgres.dry_run.plan import Name, Scan, plan_of
from dbt_weir.warehouses.relation import quoted

_INDEX_SCANS = ("Index Scan", "Index Only Scan", "Bitmap Heap Scan")
# A lookup reads the root of the index, and about one page between that and its leaves.
_INDEX_DEPTH = 2
_MAY_STOP = "a scan may stop before its table ends"

# The sizes are those of the files now. Only the rows in a page, and the order of the rows, come from statistics.
_STORED = """
select nspname, c.relname, current_setting('block_size')::int,
    pg_relation_size(c.oid) / current_setting('block_size')::int,
    coalesce(pg_relation_size(nullif(c.reltoastrelid, 0)), 0),
    array(select attname::text from pg_attribute where attrelid = c.oid and attnum > 0 and attstorage <> 'p'),
    array(
        select pg_relation_size(indexrelid) / current_setting('block_size')::int from pg_index where indrelid = c.oid
    ),
    c.relispartition,
    exists (select from pg_stats where schemaname = nspname and tablename = c.relname),
    c.reltuples / greatest(c.relpages, 1), c.relallvisible::float8 / greatest(c.relpages, 1),
    (
        select coalesce(correlation, 0)
        from pg_index join pg_class as t on t.oid = indrelid
        join pg_attribute on attrelid = indrelid and attnum = indkey[0]
        join pg_stats on (schemaname, tablename, pg_stats.attname) = (nspname, t.relname, pg_attribute.attname)
        where indexrelid = c.oid and not inherited
    )
from pg_class as c join pg_namespace on pg_namespace.oid = c.relnamespace
where (nspname, c.relname) in ({names})
"""


class Stored(Struct, frozen=True):
    """A table or an index."""

    page_bytes: int
    pages: int
    # The bytes of the long values that are kept apart from their rows, and the columns that may have such values.
    toast_bytes: int
    long_columns: list[str]
    # The pages of each of a table's indexes.
    index_pages: list[int]
    is_partition: bool
    is_analysed: bool
    rows_per_page: float
    # The share of its pages that an index-only scan need not visit.
    all_visible: float
    # For an index, from -1 to 1: how closely the table's rows are stored in its order.
    correlation: float | None


class Read(Struct, frozen=True):
    bytes: int
    # Why the scan may read less.
    caveat: str = ""


def stored_of(connection: Connection, scans: Collection[Scan]) -> dict[Name, Stored]:
    names = {name for scan in scans for name in (scan.step.table, *scan.indexes)}
    if not names:
        return {}
    listed = ", ".join(f"({', '.join(text_literal(part, 'postgres') for part in name)})" for name in sorted(names))
    return {(schema, name): Stored(*rest) for schema, name, *rest in connection.query(_STORED.format(names=listed))}


def read_by(connection: Connection, scan: Scan, stored: Mapping[Name, Stored]) -> Read:
    step, table = scan.step, stored[scan.step.table]
    if step.node_type in _INDEX_SCANS and table.pages:
        heap_share, read = _through_indexes(connection, scan, stored)
    else:
        # The planner's guess of where a LIMIT stops a filtered scan is too rough to pass a budget on.
        is_whole = scan.share == 1 and step.node_type == "Seq Scan"
        heap_share, read = 1, Read(0, "" if is_whole or not table.pages else _MAY_STOP)
    size, caveat = read.bytes + ceil(heap_share * table.pages) * table.page_bytes, read.caveat
    if table.is_partition and (step.waits_for_a_subquery or (scan.drivers and (scan.condition or step.filter))):
        caveat = caveat or "a join or a subquery may skip partitions at run time"
    if table.toast_bytes and _names_one_of(scan, table.long_columns):
        return Read(size + ceil(heap_share * table.toast_bytes), caveat or "long values may be left unread")
    return Read(size, caveat)


def _through_indexes(connection: Connection, scan: Scan, stored: Mapping[Name, Stored]) -> tuple[float, Read]:
    """Return the share of the table's pages that the scan visits, and what it reads of the indexes."""
    step, table, indexes = scan.step, stored[scan.step.table], [stored[name] for name in scan.indexes]
    for each in (step, *(each for driver in scan.drivers for each in driver.steps() if each.relation_name)):
        if stored[each.table].pages and not stored[each.table].is_analysed:
            name = ".".join(each.table)
            raise UnsizedError(
                f"{name} has never been analysed, so an index scan cannot be estimated; run ANALYZE on it"
            )
    rows = _rows_found(connection, scan)
    if rows is None:
        whole = sum(index.pages * index.page_bytes for index in indexes)
        return 1, Read(whole, "the rows that an index finds are known only at run time")
    is_lookup = not scan.has_constant_condition
    runs = scan.runs if is_lookup else 1
    in_order = rows / max(table.rows_per_page * table.pages, 1)
    # The planner also blends these two cases by the square of the correlation.
    weight = min((index.correlation or 0) ** 2 for index in indexes)
    pages = weight * ceil(in_order * table.pages) + (1 - weight) * _distinct(rows, table.pages)
    heap_share = _distinct(runs * pages, table.pages) / table.pages if is_lookup else min(pages / table.pages, 1)
    if step.node_type == "Index Only Scan":
        heap_share *= 1 - min(table.all_visible, 1)
    index_bytes = 0
    for index in indexes:
        leaves = ceil(in_order * index.pages)
        visited = _distinct(runs * leaves, index.pages) if is_lookup else leaves
        index_bytes += min(ceil(visited) + _INDEX_DEPTH, index.pages) * index.page_bytes
    if is_lookup and scan.is_written:
        # Each row that is written gets an entry in the table's other indexes too.
        others = Counter(table.index_pages) - Counter(index.pages for index in indexes)
        index_bytes += sum(ceil(_distinct(runs, size)) for size in others.elements() if size) * table.page_bytes
    may_stop = scan.share is None or (scan.share < 1 and step.filter)
    return heap_share, Read(index_bytes, _MAY_STOP if may_stop else "")


def _rows_found(connection: Connection, scan: Scan) -> float | None:
    """Return the rows that one run takes from the index, before its filter drops some. None if that is not known."""
    step = scan.step
    if scan.has_constant_condition:
        query = f"select from only {step.relation} as {quoted(step.alias)} where {scan.condition or 'true'}"
        rows = plan_of(connection, query).root.plan_rows
        is_stopped = scan.share is not None and not step.filter and step.node_type != "Bitmap Heap Scan"
        return max(rows * (scan.share or 0), 1) if is_stopped else rows
    if scan.looks_up_a_subquery:
        return None
    if step.node_type == "Bitmap Heap Scan":
        return next(child.plan_rows for child in step.plans if child.parent_relationship == "Outer")
    return 1 if scan.is_unique else None if step.filter else step.plan_rows


def _distinct(visits: float, pages: int) -> float:
    """Return how many different pages so many visits at random reach."""
    return pages * (1 - exp(-visits / pages))


def _names_one_of(scan: Scan, columns: Collection[str]) -> bool:
    text = " ".join((*scan.step.output, scan.step.filter, scan.condition))
    return ".*" in text or any(re.search(rf"(?<!\w){re.escape(column)}(?!\w)", text) for column in columns)
