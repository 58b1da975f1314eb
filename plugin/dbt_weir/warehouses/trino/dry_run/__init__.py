"""How many bytes a query would read on Trino, from its plan and Iceberg's file statistics. The query is not run."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache

import msgspec
from msgspec.structs import replace

from dbt_weir.sql.statements import is_one_statement
from dbt_weir.sql.watermarks import TableName, Value, bound_by_watermarks
from dbt_weir.warehouses.connection import Accuracy, Connection, Estimate, Merge, QueryError, Scanned
from dbt_weir.warehouses.estimates import UnsizedError, destination_query, read_watermark, unknown
from dbt_weir.warehouses.trino.dry_run.files import Read, sizes
from dbt_weir.warehouses.trino.dry_run.plan import Constraint, Input, Scan, inputs_of, operators_of, plans_of

METHOD = "trino plan and iceberg file statistics"

# The operators in the plan of a min or a max over one table.
_CHEAP_OPERATORS = {
    *("Output", "Aggregate", "Project", "Filter", "FilterProject", "EnforceSingleRow", "LocalExchange", "RemoteSource"),
    *("TableScan", "ScanFilter", "ScanProject", "ScanFilterProject", "Values"),
}


def estimate(connection: Connection, sql: str, merge: Merge | None = None) -> Estimate:
    """Size one run of the SELECT `sql`, and with `merge` the search of its destination. Sends only reads."""
    try:
        return _estimate(connection, sql, merge if merge and merge.key else None)
    except UnsizedError as error:
        note = str(error)
    except QueryError as error:
        fix = "build it first" if "does not exist" in str(error) else "run the model to see why"
        note = f"Trino could not plan it: {error}; {fix}"
    except (KeyError, msgspec.DecodeError):
        note = "this version of Trino writes its plans in a form that weir cannot read"
    return unknown(METHOD, note)


def _estimate(connection: Connection, sql: str, merge: Merge | None) -> Estimate:
    # dbt-trino would send what follows a semicolon as a statement of its own.
    if not is_one_statement(f"{sql}\n)", "trino"):
        raise UnsizedError("its SQL is not one query; take out the semicolon")
    scans, inputs = plans_of(connection, _with_destination(sql, merge))
    reads = list(_reads(scans, inputs))
    may_prune = any(scan.dynamic_filters - {""} for scan in scans)
    bounded = _with_watermark_values(connection, sql, {read.table for read in reads}) if may_prune else sql
    if has_watermark := bounded != sql:
        inputs = inputs_of(connection, bounded)
        reads = [_with_watermarks_applied(read, inputs) for read in reads]
    found = sizes(connection, reads)

    caveats = {
        "a join or a subquery may skip files at run time": any(read.scan.dynamic_filters for read in reads),
        "the merge may skip files by their keys": bool(merge and (has_watermark or not merge.bounded)),
        "a table's scans could not be told apart": any(len(read.candidates) > 1 for read in reads),
        "parts of the files may be skipped": any(size.may_skip for size in found),
    }
    note = "; ".join(caveat for caveat, holds in caveats.items() if holds)
    by_table: Counter[str] = Counter()
    for read, size in zip(reads, found, strict=True):
        by_table[".".join(read.table)] += size.bytes
    largest = next((Scanned(*pair) for pair in by_table.most_common(1) if pair[1]), None)
    if merge and merge.staged:
        # That read has no size before the run, so no figure is sure to bound it.
        note = "; ".join(filter(None, (note, "dbt's read of its temporary table is not counted")))
        return Estimate(by_table.total(), Accuracy.ESTIMATE, METHOD, note, largest)
    return Estimate(by_table.total(), Accuracy.UPPER_BOUND if note else Accuracy.ESTIMATE, METHOD, note, largest)


def _with_destination(sql: str, merge: Merge | None) -> str:
    """Return one SELECT that reads what the run reads."""
    if merge is None:
        return sql
    source = f"(\n{sql}\n) as DBT_INTERNAL_SOURCE"
    if not merge.bounded:
        return f"select * from {source} cross join ({destination_query(merge)}) as destination"
    keys = [f"DBT_INTERNAL_SOURCE.{key} = DBT_INTERNAL_DEST.{key}" for key in merge.bounded]
    matches = " and ".join(f"({condition}\n)" for condition in (*keys, *merge.predicates))
    columns = ", ".join(["DBT_INTERNAL_SOURCE.*", *(f"DBT_INTERNAL_DEST.{key}" for key in merge.key)])
    return f"select {columns} from {source} left join {merge.relation} as DBT_INTERNAL_DEST on {matches}"


def _with_watermark_values(connection: Connection, sql: str, scanned: Collection[TableName]) -> str:
    """Return `sql` with its watermarks' values written in. The tables in `scanned` are known not to be views."""

    @cache
    def evaluate(bound: str, may_read_a_view: bool) -> Value | None:
        return read_watermark(
            connection, bound, lambda query: not may_read_a_view or operators_of(connection, query) <= _CHEAP_OPERATORS
        )

    return bound_by_watermarks(sql, "trino", lambda bound, tables: evaluate(bound, not set(tables) <= set(scanned)))


def _with_watermarks_applied(read: Read, inputs: Sequence[Input]) -> Read:
    """Take the new constraints only if all are on columns with a dynamic filter, since a constant may prune more."""
    candidates = _candidates(read.table, read.scan, inputs)
    new = {one.column_name for each in candidates for one in each if not any(one in old for old in read.candidates)}
    if not new or not new <= read.scan.dynamic_filters:
        return read
    return Read(read.table, replace(read.scan, dynamic_filters=read.scan.dynamic_filters - new), candidates)


def _reads(scans: Sequence[Scan], inputs: Sequence[Input]) -> Iterator[Read]:
    tables = {"{}:{}.{}$data".format(*each.table): each.table for each in inputs}
    for scan in scans:
        prefix = next((prefix for prefix in tables if scan.handle.startswith(prefix)), None)
        if prefix is None:
            name = scan.handle.split(" ")[0]
            raise UnsizedError(f"{name} is not an Iceberg table, and Trino tells the stored size of no other")
        yield Read(tables[prefix], scan, _candidates(tables[prefix], scan, inputs))


def _candidates(table: TableName, scan: Scan, inputs: Sequence[Input]) -> list[Sequence[Constraint]]:
    candidates = [each.constraints for each in inputs if each.table == table]
    # Trino lists them in no order. A scan's own constraints are only on columns that the scan names.
    candidates = [each for each in candidates if all(one.column_name in scan.fields for one in each)] or candidates
    return candidates[:1] if all(each == candidates[0] for each in candidates) else candidates
