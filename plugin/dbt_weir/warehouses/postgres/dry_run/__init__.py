"""How many bytes a query would read on PostgreSQL, from its plan and the sizes of the files. The query is not run."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

import msgspec
from msgspec.structs import replace

from dbt_weir.sql.statements import is_one_statement
from dbt_weir.sql.watermarks import Value, bound_by_watermarks
from dbt_weir.warehouses.connection import Accuracy, Connection, Estimate, Merge, QueryError, Scanned
from dbt_weir.warehouses.estimates import UnsizedError, read_watermark, unknown
from dbt_weir.warehouses.postgres.dry_run.pages import read_by, stored_of
from dbt_weir.warehouses.postgres.dry_run.plan import Plan, Scan, plan_of, scans_of
from dbt_weir.warehouses.templates import Templates

METHOD = "postgres plan and relation sizes"

# Functions that may run queries of their own, which no plan shows. One that is immutable promises not to.
_OPAQUE_FUNCTIONS = """
select distinct proname from pg_proc join pg_language on pg_language.oid = prolang
where provolatile <> 'i' and (lanname not in ('c', 'internal') or proretset)
    and pronamespace not in ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
"""
_ROOTS = """
select distinct n.nspname, c.relname, root.relnamespace::regnamespace::text || '.' || root.relname
from pg_class as c join pg_namespace as n on n.oid = c.relnamespace
join pg_class as root on root.oid = pg_partition_root(c.oid)
where c.relispartition
"""


def estimate(connection: Connection, templates: Templates, sql: str, merge: Merge | None) -> Estimate:
    """Size one run of the SELECT `sql`, and with `merge` the search of its destination. Sends only reads."""
    try:
        return _estimate(connection, templates, sql, merge if merge and merge.key else None)
    except UnsizedError as error:
        note = str(error)
    except QueryError as error:
        fix = "build it first" if "does not exist" in str(error) else "run the model to see why"
        note = f"PostgreSQL could not plan it: {error}; {fix}"
    except (KeyError, msgspec.ValidationError):
        note = "this version of PostgreSQL writes its plans in a form that weir cannot read"
    return unknown(METHOD, note)


def _estimate(connection: Connection, templates: Templates, sql: str, merge: Merge | None) -> Estimate:
    # The driver would run what follows a semicolon.
    if not is_one_statement(_destination_query(sql, merge) if merge else _query(sql), "postgres"):
        raise UnsizedError("its SQL is not one query; take out the semicolon")
    plan = plan_of(connection, _query(sql))
    _require_visible_reads(connection, plan)
    scans = list(scans_of(plan.root))
    if merge:
        scans += _destination_scans(connection, sql, merge)
    stored = stored_of(connection, scans)

    def may_prune(scan: Scan) -> bool:
        return scan.looks_up_a_subquery or (scan.step.waits_for_a_subquery and stored[scan.step.table].is_partition)

    if any(map(may_prune, scans)) and (bounded := _with_watermark_values(connection, templates, sql)) != sql:
        others = [
            scan for scan in scans_of(plan_of(connection, _query(bounded)).root) if scan.step.waits_for_a_subquery
        ]
        scans = [kept for scan in scans for kept in (_as_bounded(scan, others) if may_prune(scan) else [scan])]

    reads = [read_by(connection, scan, stored) for scan in scans]
    is_partitioned = any(each.is_partition for each in stored.values())
    roots = {(schema, name): root for schema, name, root in connection.query(_ROOTS)} if is_partitioned else {}
    [(database,)] = connection.query("select current_database()")
    by_table: Counter[str] = Counter()
    for scan, read in zip(scans, reads, strict=True):
        by_table[f"{database}.{roots.get(scan.step.table) or '.'.join(scan.step.table)}"] += read.bytes
    largest = next((Scanned(*pair) for pair in by_table.most_common(1) if pair[1]), None)
    note = "; ".join(sorted({read.caveat for read in reads} - {""}))
    return Estimate(by_table.total(), Accuracy.UPPER_BOUND if note else Accuracy.ESTIMATE, METHOD, note, largest)


def _query(sql: str) -> str:
    return f"select * from (\n{sql}\n) as weir_model"


def _require_visible_reads(connection: Connection, plan: Plan) -> None:
    for step in plan.root.steps():
        name = ".".join(step.table) if step.relation_name else "a table that it reads"
        if step.node_type == "Foreign Scan":
            raise UnsizedError(f"{name} is a foreign table, whose size is not known; load it in a model of its own")
        if step.node_type == "Custom Scan":
            raise UnsizedError(f"{name} is read by an extension, which does not say how much it reads")
    called = set(re.findall(r'([\w$]+)(?:\\")?\(', plan.text))
    if hidden := sorted(called.intersection(name for (name,) in connection.query(_OPAQUE_FUNCTIONS))):
        raise UnsizedError(
            f"it calls {hidden[0]}(), whose own queries no plan shows; if that reads no table, declare it IMMUTABLE"
        )


def _destination_query(sql: str, merge: Merge) -> str:
    """Return a SELECT that searches the table as dbt's statement does. A materialized CTE is dbt's temporary table."""
    source, table = "weir_new as DBT_INTERNAL_SOURCE", f"{merge.relation} as DBT_INTERNAL_DEST"
    predicates = [f"({predicate}\n)" for predicate in merge.predicates]
    if merge.updates:
        keys = [f"DBT_INTERNAL_SOURCE.{key} = DBT_INTERNAL_DEST.{key}" for key in merge.key]
        rows = f"{source} left join {table} on {' and '.join([*keys, *predicates])}"
    else:
        key = ", ".join(merge.key)
        rows = f"{table} where {' and '.join([f'({key}) in (select distinct {key} from {source})', *predicates])}"
    return f"with weir_new as materialized (\n{sql}\n) select DBT_INTERNAL_DEST.ctid from {rows}"


def _destination_scans(connection: Connection, sql: str, merge: Merge) -> Iterator[Scan]:
    plan = plan_of(connection, _destination_query(sql, merge))
    _require_visible_reads(connection, plan)
    new_rows = tuple(step for step in plan.root.steps() if step.subplan_name == "CTE weir_new")
    counted = {id(step) for cte in new_rows for step in cte.steps()}
    for scan in scans_of(plan.root):
        if id(scan.step) not in counted:
            yield replace(scan, drivers=(*scan.drivers, *new_rows) if scan.drivers else (), is_written=True)


def _with_watermark_values(connection: Connection, templates: Templates, sql: str) -> str:
    def is_cheap(query: str) -> bool:
        return not any(step.node_type.endswith(("Join", "Loop")) for step in plan_of(connection, query).root.steps())

    @cache
    def evaluate(bound: str) -> Value | None:
        return read_watermark(connection, bound, is_cheap, templates)

    return bound_by_watermarks(sql, "postgres", lambda bound, _: evaluate(bound))


def _as_bounded(scan: Scan, bounded: Sequence[Scan]) -> list[Scan]:
    """Return what a scan becomes once its watermark has a value: nothing, if its partition is then skipped.

    The real run is planned without that value. So the scan keeps its method, and only takes the narrower condition.
    """
    same = [other for other in bounded if other.step.table == scan.step.table]
    if len(same) != 1:
        return [scan] if same else []
    return [scan.with_constants_of(same[0])]
