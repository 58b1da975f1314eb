"""Partition filters: what a model reads must not grow with all of a table's history."""

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_weir.analysis.branches import unseen_branch_only_filters
from dbt_weir.analysis.costs import estimate_of
from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.tables import partition_columns
from dbt_weir.checks.common import SAVE_BOTH_BRANCHES
from dbt_weir.checks.rule import FAIL, Problem, rule
from dbt_weir.project.predicates import equated_columns, standard_predicates
from dbt_weir.project.values import unquote
from dbt_weir.sql.pruning import Obstacle, Route, mildest
from dbt_weir.sql.shapes import Scan
from dbt_weir.warehouses.connection import Accuracy
from dbt_weir.warehouses.strategies import DESTINATION, SOURCE, TABLE_NAME, Effect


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
            yield from _judged(model, scan, lack, _missing_filter_fix(model, scan))
    if not model.open_scans and model.reading.ordinary is None and not unseen_branch_only_filters(model.node):
        message = "reads a partitioned table, and its incremental branch is not shown"
        yield Problem(message, SAVE_BOTH_BRANCHES, unverified=True)


@rule("partition/unprunable-filter", default=FAIL, applies=_reads_partitions)
def filters_prune(model: Model) -> Iterator[Problem]:
    """A filter on a partition column must have a form that the warehouse prunes by.

    A function around the column, a comparison with another column, an OR, a window below the filter or, on BigQuery, a
    subquery gives the right rows but reads every partition to find them. A form that the warehouse is not known to
    prune by is unverified.
    """
    for scan in model.open_scans:
        if scan.unprunable and not scan.unknown:
            why = scan.unprunable
            lack = f"with a filter that {'does' if why.sure else 'may'} not prune"
            for problem in _judged(model, scan, lack, why.fix, f": {why.reason}"):
                yield replace(problem, unverified=problem.unverified or not (model.warehouse.known and why.sure))


def _missing_filter_fix(model: Model, scan: Scan) -> str:
    incremental, parent = model.node.incremental, model.facts.model((scan.table, *scan.via)[-1]).node
    if incremental and incremental.strategy == "microbatch" and parent.event_time is None:
        return f"give {parent.name} an event_time, so that dbt filters it to the batch, or bound {{column}} from below"
    return "bound {column} from below"


def _judged(model: Model, scan: Scan, lack: str, fix: str, detail: str = "") -> Iterator[Problem]:
    node, table = model.node, model.facts.model(scan.table)
    column = " or ".join(partition_columns(table.node, table.table))
    route = [table.node, *(model.facts.model(view).node for view in scan.via)]
    doubtful = scan.unprunable is not None and not scan.unprunable.sure
    fix = fix.replace("{column}", column)
    problem = Problem(
        f"{'may read' if doubtful else 'reads'} all of {table.node.name}, {lack} on {column}{detail}",
        f"{fix}, or accept the full scan with a scan_budget or a waiver",
        via=(*(step.name for step in route), node.name) if scan.via else (),
        subject=scan.table,
        near=("this",) if route[-1].id == node.id else (route[-1].fqn[-1], route[-1].name),
    )
    refused = table.node.requires_partition_filter and not (scan.capped or doubtful)
    if scan.unknown:
        why = model.reading.reason or "SQL on the way to it could not be followed"
        message = f"may read all of {table.node.name}, which is partitioned by {column}: {why}"
        fix = "make that SQL readable, or accept a full scan with a scan_budget or a waiver"
        problem = replace(problem, message=message, help=fix, unverified=True)
    elif model.reading.ordinary is None:
        message = f"reads all of {table.node.name} in a full refresh, and its incremental branch is not shown"
        why = f"make it compile ({node.code.error})" if node.code.error else SAVE_BOTH_BRANCHES
        problem = replace(problem, message=message, help=why, unverified=True)
    elif refused:
        yield replace(problem, help=f"{fix}; the table sets require_partition_filter")
        return
    yield from _unless_budgeted(model, problem)


def _unless_budgeted(model: Model, problem: Problem) -> Iterator[Problem]:
    budget = model.node.budgets.scan_budget
    estimate = None if budget is None else estimate_of(model)
    if budget is None:
        yield problem
    elif estimate is None or estimate.bytes is None or estimate.accuracy is Accuracy.UNKNOWN:
        fix = "run `dbt run-operation weir_check` to verify the budget, or add the filter"
        message = f"{problem.message}; its scan_budget is not verified"
        yield replace(problem, message=message, help=fix, unverified=True)
    elif estimate.bytes > budget:
        yield problem


def _matches_rows_of_partitions(model: Model) -> bool:
    node = model.node
    return bool(node.incremental and node.incremental.matches_rows and node.relations and model.table.scans)


@rule("partition/unbounded-merge", default=FAIL, applies=_matches_rows_of_partitions)
def merge_bounds_its_destination(model: Model) -> Iterator[Problem]:
    """A merge into a partitioned table must bound the partitions that it looks for matches in.

    However small the new batch is, a MERGE with no predicate on its destination reads the whole table. Warehouses that
    prune by a join at run time need none if the partition column is part of the key; BigQuery always needs one.
    """
    node = model.node
    assert node.incremental is not None
    effect, columns = node.incremental.effect, partition_columns(node, model.table)
    assert effect is not None
    obstacles = _obstacles(model, effect, [unquote(part).lower() for part in node.incremental.unique_key])
    if None in obstacles:
        return
    why = mildest(*obstacles)
    sure = why is None or why.sure
    lack = f"with no predicate that {'prunes' if sure else 'is known to prune'} on {' or '.join(columns)}"
    problem = Problem(
        f"{'merges' if sure else 'may merge'} into all of its own table, {lack}{f': {why.reason}' if why else ''}",
        _how_to_bound(effect, columns[0]),
        near=("incremental_predicates", "unique_key"),
        unverified=not (model.warehouse.known and sure),
    )
    yield from _unless_budgeted(model, problem)


def _how_to_bound(effect: Effect, column: str) -> str:
    if effect.deletes_unmatched:
        return f"give the clause that deletes unmatched rows a condition that bounds {column} from below"
    if effect.destination is None:
        return f"use a merge whose `incremental_predicates` bound {column} from below, or replace whole partitions"
    name = column if effect.destination == TABLE_NAME else f"{effect.destination}.{column}"
    return f"bound {name} from below in `incremental_predicates`, or replace whole partitions"


def _obstacles(model: Model, effect: Effect, key: list[str]) -> list[Obstacle | None]:
    """Return what keeps each attempt to prune the table from working, with None for an attempt that works."""
    if effect.deletes_unmatched:
        return [Obstacle("it visits every stored row, to delete those that no new row matches")]
    predicates = standard_predicates(model.node)
    obstacles = _obstacles_to_predicates(model, predicates) if predicates else []
    if predicates and effect.destination is None:
        obstacles = [Obstacle("on a current runtime, its predicates filter only the new rows", sure=False)]
    # A predicate that equates the two sides' partition columns is one more part of the key.
    matched = {*key, *equated_columns(predicates)}
    if any(column.lower() in matched for column in partition_columns(model.node, model.table)):
        obstacles.insert(0, model.warehouse.dialect.pruning.obstacle(Route.MERGE_KEY))
    return obstacles


def _obstacles_to_predicates(model: Model, predicates: tuple[str, ...]) -> list[Obstacle | None]:
    node, table = model.node, model.table
    condition = " and ".join(f"({text}\n)" for text in predicates)
    batch = replace(table, node="new_rows", relations=(SOURCE,), scans=())
    # A bare name is the destination's, so the batch is in scope only where it is named.
    sources = f"{node.relations[0]} as {DESTINATION}" + (f", {SOURCE}" if f"{SOURCE}." in condition else "")
    query = model.facts.analyse(node, f"select 1 from {sources} where {condition}", [table, batch])
    if query.error or "{{" in condition:
        return [Obstacle("its `incremental_predicates` could not be read", sure=False)]
    return [scan.unprunable for scan in query.shape.scans if scan.unprunable] if query.shape.scans else [None]
