"""How many bytes a query would read on DuckDB, from its plan and the storage statistics. The query is not run."""

import dataclasses
import re
from functools import cache, partial

from msgspec.structs import replace

from dbt_weir.sql.watermarks import mark_watermarks
from dbt_weir.warehouses.connection import Accuracy, Connection, Estimate, Merge, QueryError, Scanned
from dbt_weir.warehouses.duckdb.dry_run.files import file_reads
from dbt_weir.warehouses.duckdb.dry_run.merges import implied_bounds, new_keys
from dbt_weir.warehouses.duckdb.dry_run.plan import explain, only_finds_extremes, planned_sql
from dbt_weir.warehouses.duckdb.dry_run.scans import Read, Scan, find_scans, subquery_joins, with_caveat
from dbt_weir.warehouses.duckdb.dry_run.tables import TableReads
from dbt_weir.warehouses.estimates import UnsizedError, destination_query, read_watermark, unknown

METHOD = "duckdb plan and storage statistics"

# A dry run reads the keys of a MERGE's new rows only if the model's own query reads no more than this.
_MOST_BYTES_FOR_KEYS = 64 * 1024 * 1024
# DuckDB's messages can quote data, so only these parts of one, which name objects, reach a note.
_CAUSES = (
    (r"Table with name (.{1,200}?) does not exist", "{} is not built; build it first"),
    (r"(?:Schema with name|Catalog) (.{1,200}?) does not exist", "{} does not exist; build or attach it first"),
    (r"No files found", "a file that it reads does not exist; build or deliver it first"),
    (r"(?:Referenced column|column named) (\".{1,200}?\")", "column {} does not exist; build its upstream first"),
    (r"\b((?:[A-Z][A-Za-z]+ ){1,2}Error):", "DuckDB could not plan it ({}); run the model to see why"),
)


def estimate(connection: Connection, sql: str, merge: Merge | None = None) -> Estimate:
    """Size one run of the SELECT `sql`, and with `merge` what it reads of its destination. Sends only reads."""
    try:
        return _estimate(connection, sql, merge)
    except UnsizedError as error:
        return unknown(METHOD, str(error))
    except QueryError as error:
        return unknown(METHOD, _cause(str(error)))
    except RecursionError:
        return unknown(METHOD, "the plan is nested too deeply; split the model")


def _estimate(connection: Connection, sql: str, merge: Merge | None) -> Estimate:
    tables = TableReads(connection)

    def add(query: str, scans: list[Scan]) -> Read:
        for scan in scans:
            if scan.table:
                tables.add(scan)
        return file_reads(connection, query, scans)

    files = [add(sql, _scans(connection, sql))]
    if merge and merge.key:
        own = tables.total()
        is_cheap = not own.caveats and own.bytes <= _MOST_BYTES_FOR_KEYS
        files.append(add(*_destination(connection, sql, merge, may_read_keys=is_cheap)))
    reads = [tables.total(), *files]
    size = sum(read.bytes for read in reads)
    caveats = dict.fromkeys(caveat for read in reads for caveat in read.caveats)
    parts = [Scanned(*part) for read in reads for part in read.parts if part[1]]
    largest = max(parts, key=lambda part: part.bytes, default=None)
    return Estimate(size, Accuracy.UPPER_BOUND if caveats else Accuracy.ESTIMATE, METHOD, "; ".join(caveats), largest)


def _destination(connection: Connection, sql: str, merge: Merge, *, may_read_keys: bool) -> tuple[str, list[Scan]]:
    merge = replace(merge, predicates=(*merge.predicates, *implied_bounds(connection, sql, merge)))
    query = destination_query(merge)
    scans = _scans(connection, query)
    key_columns = tuple(column for scan in scans for column in scan.projections)
    keys = None
    if merge.updates:
        # An update first reads the old values of each column that it sets.
        query = destination_query(merge, whole_rows=True)
        scans = _scans(connection, query)
        keys = new_keys(connection, sql, merge) if may_read_keys and len(scans) == 1 and not merge.overwrites else None
    scans = [dataclasses.replace(scan, key_columns=key_columns, keys=keys) for scan in scans[:1]] + scans[1:]
    return query, with_caveat(scans, "the merge may skip rows by their keys")


def _scans(connection: Connection, sql: str) -> list[Scan]:
    plan = explain(connection, sql)
    if not subquery_joins(plan):
        return find_scans(plan)
    is_cheap = partial(_is_cheap, connection)
    marked_sql = mark_watermarks(sql, cache(lambda bound: read_watermark(connection, bound, is_cheap)))
    try:
        marked = None if marked_sql == sql else explain(connection, marked_sql)
    except (QueryError, UnsizedError):
        marked = None
    return find_scans(plan, marked)


def _is_cheap(connection: Connection, sql: str) -> bool:
    """Whether a watermark's query has no effects and does no real work, as it would on a view with a join."""
    # Only the SQL form of a plan shows what a view computes, and a sequence would be advanced for good.
    return only_finds_extremes(explain(connection, sql)) and "nextval(" not in planned_sql(connection, sql)


def _cause(message: str) -> str:
    # From "LINE" on, the message is a copy of the statement.
    headline = message.split("\nLINE ")[0]
    for pattern, note in _CAUSES:
        if match := re.search(pattern, headline):
            return note.format(*match.groups())
    return "DuckDB could not plan it; run the model to see why"
