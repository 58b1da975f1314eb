"""How many bytes a query would read on Trino, from its plan and Iceberg's file statistics. The query is not run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

import msgspec

from dbt_weir.ports import Accuracy, Connection, Estimate, Merge, QueryError, Scanned
from dbt_weir.sql.statements import is_one_statement
from dbt_weir.sql.watermarks import Value, bound_by_watermarks
from dbt_weir.warehouses.estimates import destination_query
from dbt_weir.warehouses.trino_dry_run.files import Read, sizes
from dbt_weir.warehouses.trino_dry_run.plan import Input, Scan, UnsizedError, inputs_of, operators_of, scans_of

METHOD = "trino plan and iceberg file statistics"

# All that the plan of a min or a max over one table is made of.
_LIGHT = {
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
        cure = "build it first" if "does not exist" in str(error) else "run the model to see why"
        note = f"Trino could not plan it: {error}; {cure}"
    except (KeyError, msgspec.DecodeError):
        note = "this version of Trino writes its plans in a form that weir cannot read"
    return Estimate(None, Accuracy.UNKNOWN, METHOD, note)


def _estimate(connection: Connection, sql: str, merge: Merge | None) -> Estimate:
    # dbt-trino would send what follows a semicolon as a statement of its own.
    if not is_one_statement(f"{sql}\n)", "trino"):
        raise UnsizedError("its SQL is not one query; take out the semicolon")
    query = _with_destination(sql, merge)
    scans = scans_of(connection, query)
    bounded, resolved = _resolve(connection, sql, {column for scan in scans for column in scan.late})
    if resolved:
        # Trino would carry a constant over to the destination, which it does not do with a subquery's value.
        query = _with_destination(bounded, merge and msgspec.structs.replace(merge, bounded=()))
    reads = list(_paired(scans, inputs_of(connection, query)))
    found = sizes(connection, reads)

    doubts = {
        "a join or a subquery may skip files at run time": any(scan.late - resolved for scan in scans),
        "the merge may skip files by their keys": bool(merge and (resolved or not merge.bounded)),
        "a table's scans could not be told apart": any(len(read.choices) > 1 for read in reads),
        "parts of the files may be skipped": any(size.may_skip for size in found),
    }
    note = "; ".join(doubt for doubt, holds in doubts.items() if holds)
    by_table: Counter[str] = Counter()
    for read, size in zip(reads, found, strict=True):
        by_table[".".join(read.table)] += size.bytes
    largest = next((Scanned(*pair) for pair in by_table.most_common(1) if pair[1]), None)
    return Estimate(by_table.total(), Accuracy.UPPER_BOUND if note else Accuracy.ESTIMATE, METHOD, note, largest)


def _with_destination(sql: str, merge: Merge | None) -> str:
    """One SELECT that reads what the run reads."""
    if merge is None:
        return sql
    source = f"(\n{sql}\n) as DBT_INTERNAL_SOURCE"
    if not merge.bounded:
        return f"select * from {source} cross join ({destination_query(merge)}) as destination"
    keys = [f"DBT_INTERNAL_SOURCE.{key} = DBT_INTERNAL_DEST.{key}" for key in merge.bounded]
    matches = " and ".join(f"({condition}\n)" for condition in (*keys, *merge.predicates))
    columns = ", ".join(["DBT_INTERNAL_SOURCE.*", *(f"DBT_INTERNAL_DEST.{key}" for key in merge.key)])
    return f"select {columns} from {source} left join {merge.relation} as DBT_INTERNAL_DEST on {matches}"


def _resolve(connection: Connection, sql: str, late: set[str]) -> tuple[str, set[str]]:
    """Only a filter that the plan hands to a scan prunes, though a constant in its place might prune more."""

    @cache
    def evaluate(bound: str) -> Value | None:
        query = f"select typeof(bound), cast(bound as varchar) from (select {bound} as bound)"
        try:
            # The table may be a view that does real work.
            if not operators_of(connection, query) <= _LIGHT:
                return None
            [(type_name, text)] = connection.query(query)
        except QueryError:
            return None
        return None if text is None else Value(type_name, text)

    return bound_by_watermarks(sql, "trino", late, evaluate) if late else (sql, set())


def _paired(scans: Sequence[Scan], inputs: Sequence[Input]) -> Iterator[Read]:
    tables = {"{}:{}.{}$data".format(*each.table): each.table for each in inputs}
    for scan in scans:
        prefix = next((prefix for prefix in tables if scan.handle.startswith(prefix)), None)
        if prefix is None:
            name = scan.handle.split(" ")[0]
            raise UnsizedError(f"{name} is not an Iceberg table, and Trino tells the stored size of no other")
        choices = [each.constraints for each in inputs if each.table == tables[prefix]]
        # Trino lists them in no order. A scan's own constrains no column but those that the scan names.
        choices = [each for each in choices if all(one.column_name in scan.fields for one in each)] or choices
        yield Read(tables[prefix], scan, choices[:1] if all(each == choices[0] for each in choices) else choices)
