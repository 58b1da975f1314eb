"""Partition filters: what a model reads must not grow with all of a table's history."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from dbt_weir.analysis.branches import unseen_branch_only_filters
from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.tables import partition_columns
from dbt_weir.checks.rule import FAIL, Problem, rule
from dbt_weir.ports import Accuracy
from dbt_weir.sql.shapes import Scan

_MATCHES_ROWS = ("merge", "delete+insert")
_DESTINATION = re.compile(r"\bDBT_(?:INTERNAL_DEST|INCREMENTAL_TARGET)\b", re.IGNORECASE)
_SEE_THE_BRANCH = "run `weir init` and then `dbt compile`, which saves both branches"


def _reads_partitions(model: Model) -> bool:
    if not model.node.has_query or model.node.is_inlined:
        return False
    return bool(model.open_scans) or any(parent.table.scans for parent in model.parents)


@rule("partition/missing-filter", default=FAIL, applies=_reads_partitions)
def scans_are_filtered(model: Model) -> Iterator[Problem]:
    """Every scan of a partitioned table must bound its partition column from below, or list its values.

    Otherwise each run reads all of history, and costs more than the last. The filter may stand anywhere above the scan,
    across CTEs, joins, views and ephemeral models. An incremental model is judged on its incremental branch, and
    reading a watermark from its own table is free. A full scan passes with a waiver, or with a `scan_budget` that a dry
    run has verified.
    """
    for scan in model.open_scans:
        if not scan.unprunable or scan.unknown:
            lack = "with only an upper bound" if scan.capped else "with no filter"
            yield from _judged(model, scan, lack, "bound {column} from below")
    if not model.open_scans and model.reading.ordinary is None and not unseen_branch_only_filters(model.node):
        message = "reads a partitioned table, and its incremental branch is not shown"
        yield Problem(message, _SEE_THE_BRANCH, unverified=True)


@rule("partition/unprunable-filter", default=FAIL, applies=_reads_partitions)
def filters_prune(model: Model) -> Iterator[Problem]:
    """A filter on a partition column must have a form that the warehouse prunes by.

    A function around the column, a comparison with another column, an OR, a window below the filter or, on BigQuery, a
    subquery gives the right rows but reads every partition to find them.
    """
    for scan in model.open_scans:
        if scan.unprunable and not scan.unknown:
            cure = "compare the bare {column} with a constant, where the table is read"
            for problem in _judged(model, scan, "with a filter that does not prune", cure, f": {scan.unprunable}"):
                yield replace(problem, unverified=problem.unverified or not model.warehouse.known)


def _judged(model: Model, scan: Scan, lack: str, cure: str, detail: str = "") -> Iterator[Problem]:
    node, table = model.node, model.facts.model(scan.table)
    column = " or ".join(partition_columns(table.node, table.table))
    route = [table.node, *(model.facts.model(view).node for view in scan.via)]
    problem = Problem(
        f"reads all of {table.node.name}, {lack} on {column}{detail}",
        f"{cure.format(column=column)}, or accept the full scan with a scan_budget or a waiver",
        via=(*(step.name for step in route), node.name) if scan.via else (),
        subject=scan.table,
        near=("this",) if route[-1].id == node.id else (route[-1].fqn[-1], route[-1].name),
    )
    refused = table.node.requires_partition_filter and not scan.capped
    if scan.unknown:
        why = model.reading.reason or "SQL on the way to it could not be followed"
        message = f"may read all of {table.node.name}, which is partitioned by {column}: {why}"
        cure = "make that SQL readable, or accept a full scan with a scan_budget or a waiver"
        problem = replace(problem, message=message, help=cure, unverified=True)
    elif model.reading.ordinary is None:
        message = f"reads all of {table.node.name} in a full refresh, and its incremental branch is not shown"
        why = f"make it compile ({node.code.error})" if node.code.error else _SEE_THE_BRANCH
        problem = replace(problem, message=message, help=why, unverified=True)
    elif refused:
        yield replace(problem, help=f"{cure.format(column=column)}; the table sets require_partition_filter")
        return
    yield from _unless_budgeted(model, problem)


def _unless_budgeted(model: Model, problem: Problem) -> Iterator[Problem]:
    budget = model.node.scan_budget
    estimate = model.node.cost.ordinary if model.node.cost else None
    if budget is None:
        yield problem
    elif estimate is None or estimate.bytes is None or estimate.accuracy is Accuracy.UNKNOWN:
        cure = "run `dbt run-operation weir_check` to verify the budget, or add the filter"
        message = f"{problem.message}; its scan_budget is not verified"
        yield replace(problem, message=message, help=cure, unverified=True)
    elif estimate.bytes > budget:
        yield problem


def _matches_rows_of_partitions(model: Model) -> bool:
    incremental = model.node.incremental
    matches = incremental is not None and incremental.strategy in _MATCHES_ROWS and bool(incremental.unique_key)
    return matches and bool(model.node.relations and model.table.scans)


@rule("partition/unbounded-merge", default=FAIL, applies=_matches_rows_of_partitions)
def merge_bounds_its_destination(model: Model) -> Iterator[Problem]:
    """A merge into a partitioned table must bound the partitions that it looks for matches in.

    However small the new batch is, a MERGE with no predicate on its destination reads the whole table. Warehouses that
    prune by a join at run time need none if the partition column is part of the key; BigQuery always needs one.
    """
    node, table = model.node, model.table
    assert node.incremental is not None
    columns = partition_columns(node, table)
    key = {part.strip('"`').lower() for part in node.incremental.unique_key}
    if model.warehouse.dialect.pruning.by_join and any(column.lower() in key for column in columns):
        return
    problem = Problem(
        f"merges into all of its own table, with no predicate that prunes on {' or '.join(columns)}",
        f"bound DBT_INTERNAL_DEST.{columns[0]} from below in `incremental_predicates`, or replace whole partitions",
        near=("incremental_predicates", "unique_key"),
        unverified=not model.warehouse.known,
    )
    if predicates := node.incremental.predicates:
        condition = _DESTINATION.sub("destination", " and ".join(f"({text}\n)" for text in predicates))
        condition = condition.replace(f"{node.relations[0]}.", "destination.")
        sql = f"select 1 from {node.relations[0]} as destination where {condition}"
        query = model.facts.analyse(node, sql, [table])
        if query.error or "{{" in condition:
            message = "has `incremental_predicates` that could not be read"
            problem = replace(problem, message=message, unverified=True)
        elif not query.shape.scans:
            return
    yield from _unless_budgeted(model, problem)
