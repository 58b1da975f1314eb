"""How many bytes a query may read on Snowflake, from EXPLAIN. Not run against the real service."""

import msgspec
from msgspec import Struct

from dbt_weir.sql.statements import is_one_statement
from dbt_weir.warehouses.connection import Accuracy, Connection, Estimate, Merge, QueryError, Scanned
from dbt_weir.warehouses.estimates import destination_query, total, unknown

METHOD = "snowflake explain"

_BOUND = "Snowflake counts every column of the micro-partitions that are left before the query runs"


class _Stats(Struct, rename="camel"):
    bytes_assigned: int | None = None


class PlanOperation(_Stats, rename="camel"):
    operation: str = ""
    objects: tuple[str, ...] = ()
    expressions: tuple[str, ...] = ()

    @property
    def is_unsized(self) -> bool:
        if "External" in self.operation and "Scan" in self.operation:
            return not self.bytes_assigned
        return ("Scan" in self.operation or "SecureView" in self.operation) and self.bytes_assigned is None


class Plan(Struct, rename="pascal"):
    global_stats: _Stats
    # One list for each step.
    operations: list[list[PlanOperation]]


def estimate(connection: Connection, sql: str, merge: Merge | None = None) -> Estimate:
    """Size one run of the SELECT `sql`, and with `merge` the read of its destination. Sends only EXPLAIN."""
    queries = [sql, destination_query(merge, whole_rows=True)] if merge else [sql]
    return total([_explained(connection, query) for query in queries])


def _explained(connection: Connection, sql: str) -> Estimate:
    # dbt-snowflake splits at each semicolon, and would really run all but the first statement.
    if not is_one_statement(sql, "snowflake"):
        return unknown(METHOD, "it has more than one statement; move the others to hooks")
    try:
        [[text]] = connection.query(f"explain using json\n{sql}")
        plan = msgspec.json.decode(text, type=Plan)
    except QueryError as error:
        if "does not exist" in str(error):
            return unknown(METHOD, f"something that it reads is not built, or not granted: {error}")
        return unknown(METHOD, f"Snowflake could not plan it: {error}")
    except (msgspec.DecodeError, TypeError, ValueError):
        return unknown(METHOD, "Snowflake's plan has an unknown form")
    operations = [operation for step in plan.operations for operation in step]
    if unsized := next((operation for operation in operations if operation.is_unsized), None):
        name = ", ".join(unsized.objects) or unsized.operation
        return unknown(METHOD, f"Snowflake gives no size for {name}, as for an external table or a secure view")
    if plan.global_stats.bytes_assigned is None:
        return unknown(METHOD, "Snowflake's plan has no bytesAssigned")
    scans = [Scanned(", ".join(each.objects), each.bytes_assigned) for each in operations if each.bytes_assigned]
    size = max(plan.global_stats.bytes_assigned, sum(scan.bytes for scan in scans))
    return Estimate(size, Accuracy.UPPER_BOUND, METHOD, _BOUND, max(scans, key=lambda scan: scan.bytes, default=None))
