"""Quarantines the rows that weir_window leaves out: those with no date, and those that came after their day's last run.

It runs after a build's last node, so that a query that fails cannot roll back a model's transaction.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Any, NamedTuple

from dbt_weir.bridge.connection import ThreadConnection, committed
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import say
from dbt_weir.bridge.schemas import describe_relation
from dbt_weir.errors import InputError
from dbt_weir.features.quarantine.records import record_quarantine
from dbt_weir.features.quarantine.report import how_to_load, left_out
from dbt_weir.features.quarantine.result import Quarantined
from dbt_weir.project.model import Node, SignalScan
from dbt_weir.reports.masking import masked, shown_columns_of_test
from dbt_weir.reports.terminal import safe
from dbt_weir.sql.late_rows import late_days, summed_columns
from dbt_weir.sql.parse import UnreadableError
from dbt_weir.sql.windows import undated_rows
from dbt_weir.state.releases.rejected import MOST_ROWS
from dbt_weir.state.store import store_of
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.registry import engine_for

# How far before the window weir looks for late rows, on an engine that may bill for reading them.
_BILLED_REACH = timedelta(days=7)
_SKIP = "\n  = help: if no such row can reach the model, give weir_window `quarantine=false`"


class WindowCall(NamedTuple):
    """What one call of weir_window was given, and the dates that it chose."""

    node: str
    start: str
    end: str
    column: str
    period: str
    # False under `quarantine=false`, which also clears what earlier builds found.
    is_searched: bool


def quarantine(
    collector: EvidenceCollector,
    windows: Collection[WindowCall],
    results: Sequence[Any],
    enforces: Callable[[Node], bool],
    as_run: Callable[[Any], str],
) -> None:
    """Search each model in dbt's `results`, and record what is found if weir enforces there.

    `as_run` gives a node's SQL as the warehouse got it, which leaves out erased people.
    """
    for model in () if collector.limited else (result.node for result in results if result.status == "success"):
        # A dry run of the model's other branch also calls weir_window, so keep only the windows in the SQL that ran.
        ran = sorted(one for one in windows if one.node == model.unique_id and one.start in model.compiled_code)
        if not ran:
            continue
        node = collector.project.nodes[model.unique_id]
        searched = [window for window in ran if window.is_searched]
        searches = [("rows with no date", partial(_undated, collector, node, model, one)) for one in searched]
        searches += [("late rows", partial(_late, collector, node, model, as_run, one)) for one in searched]
        found: list[Quarantined] = []
        is_complete = True
        for what, search in searches:
            try:
                found += committed(collector.adapter, search)
            except (UnreadableError, QueryError) as error:
                is_complete = False
                say(safe(f"{node.name} was not searched for {what}, which its window drops: {error}") + _SKIP)
        # A search that failed does not show that the earlier rows are gone.
        recorded = _record(collector, node, found) if enforces(node) and (found or is_complete) else ""
        if found:
            say("\n".join([safe(f"{node.name} {left_out(found)}{recorded}"), *how_to_load(node.name, found)]))


def _undated(
    collector: EvidenceCollector, node: Node, model: Any, window: WindowCall, connection: ThreadConnection
) -> list[Quarantined]:
    dialect, name = engine_for(collector.project.adapter).dialect.name, f"{node.id}.undated"
    found = []
    for reason, sql in undated_rows(model.compiled_code, dialect, window.start, window.end):
        [(rows,)] = connection.query(f"select count(*) from (\n{sql}\n) as undated")
        if rows:
            names, sample = connection.fetch(f"select * from (\n{sql}\n) as undated limit {MOST_ROWS}")
            shown = shown_columns_of_test(collector.as_seen(), name, sql, node.parents)
            found.append(Quarantined(reason, rows, sample=masked(reason, names, sample, shown)))
    return found


def _late(
    collector: EvidenceCollector,
    node: Node,
    model: Any,
    as_run: Callable[[Any], str],
    window: WindowCall,
    connection: ThreadConnection,
) -> list[Quarantined]:
    """Compare the days before the window with what the model's query gives for them now."""
    start, engine = date.fromisoformat(window.start), engine_for(collector.project.adapter)
    if start <= date.min + _BILLED_REACH or not (node.incremental and window.column):
        return []
    table, since = model.relation_name, date.min
    if not (engine.reads_are_free or node.monitoring.signal_scan is SignalScan.TABLE):
        since = (start - _BILLED_REACH).replace(day=1) if window.period == "month" else start - _BILLED_REACH
    elif node.privacy.retention or node.hooks.pre or node.hooks.post:
        # The oldest days may have been deleted on purpose.
        [(first,)] = connection.query(
            f"select cast(min({window.column}) as date) from {engine.whole(connection, table)}"
        )
        since = date.fromisoformat(str(first or start)[:10])
    sql, literal = as_run(model), f"date '{start}'"
    if literal not in sql:
        raise UnreadableError("its SQL does not have window.start as weir_window wrote it")
    sql = sql.replace(literal, f"date '{since}'")

    def shared_columns() -> list[tuple[str, str]]:
        names = connection.fetch(f"select * from (\n{sql}\n) as weir_rows where false")[0]
        built = describe_relation(collector.adapter, collector.config, model) or ()
        return [one for one in built if one[0].lower() in map(str.lower, names)]

    dialect, keys = engine.dialect.name, node.incremental.unique_key
    summed = summed_columns(model.compiled_code, dialect, shared_columns)
    days = connection.query(late_days(sql, table, window.column, keys, summed, (since, start), dialect))
    return [_as_late(days, window)] if days else []


def _as_late(days: Sequence[Sequence[Any]], window: WindowCall) -> Quarantined:
    """`days` are the days that lack rows, in order, each with the number that it lacks."""
    first, last = (date.fromisoformat(str(day)[:10]) for day in (days[0][0], days[-1][0]))
    reason = f"{window.column} is before the window, " + (f"on {last}" if first == last else f"{first} to {last}")
    end = last + timedelta(days=1)
    if window.period == "month":
        first, end = first.replace(day=1), (last.replace(day=1) + timedelta(days=31)).replace(day=1)
    return Quarantined(reason, sum(int(rows) for _, rows in days), start=first, end=end)


def _record(collector: EvidenceCollector, node: Node, found: Sequence[Quarantined]) -> str:
    store = store_of(node, collector.project.adapter)
    try:
        committed(collector.adapter, partial(record_quarantine, store=store, model=node.id, found=found))
    except (QueryError, InputError) as error:
        return f", and could not record that in {store.schema}: {error}"
    return f": quarantined in {store.schema}"
