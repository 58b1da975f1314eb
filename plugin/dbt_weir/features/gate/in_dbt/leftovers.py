"""Before a build starts, repairs what a killed build left behind, and drops the copies that are no longer wanted."""

from collections.abc import Sequence
from functools import cache, partial

from msgspec.structs import replace

from dbt_weir.bridge.connection import ThreadConnection, committed, has_transactions
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import say
from dbt_weir.errors import InputError
from dbt_weir.features.gate.in_dbt.dbt_nodes import update_cache
from dbt_weir.project.model import Node
from dbt_weir.reports.terminal import safe
from dbt_weir.state.releases.history import append, read_history
from dbt_weir.state.releases.records import CHANGE_THE_TABLE, Outcome
from dbt_weir.state.releases.undo import places_for_copy
from dbt_weir.state.store import store_of, table_prefix
from dbt_weir.warehouses.connection import QueryError, Writer
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.relation import Relation, Schema

_NOTE = "its run ended while it was being taken back, and the next run finished that"


def clear_leftovers(collector: EvidenceCollector, selected: Sequence[Node]) -> None:
    """Models that are not selected are left alone, since another process may be building them."""
    adapter, engine = collector.adapter, engine_for(collector.project.adapter)

    @cache
    def tables(schema: Schema) -> set[str]:
        try:
            return committed(adapter, partial(engine.table_names, schema=schema))
        except QueryError:
            # Then releases are not recorded there either, which the log says.
            return set()

    def clear(node: Node, copy: Relation, names: Sequence[str], connection: ThreadConnection) -> None:
        if copy.name in names and not has_transactions(adapter) and _refill(connection, node, adapter.type(), copy):
            update_cache(collector, node.id, "table")
            say(safe(f"{node.name} was left empty by an earlier run, and has its previous rows again"))
        for name in names:
            connection.execute(engine.sql.drop_table.format(table=copy.parent.table(name)))

    for node in selected:
        # A mistyped `keep_releases` is no request to drop the kept releases.
        drops_kept, kept = not (node.monitoring.keep_releases or node.mistakes), table_prefix("kept", node.id)
        for copy in places_for_copy(engine, node):
            if names := [
                one for one in tables(copy.parent) if one == copy.name or (drops_kept and one.startswith(kept))
            ]:
                try:
                    committed(adapter, partial(clear, node, copy, names))
                except (QueryError, InputError) as error:
                    say(safe(f"the old copies of {node.name} in {copy.parent} were not cleared away: {error}"))


def _refill(connection: Writer, node: Node, adapter: str, copy: Relation) -> bool:
    """Give a table the rows of its copy if a killed take-back left it empty or missing. Return whether it did.

    That can happen only with no transactions. A table that has rows is left as it is: they may be newer than the
    killed run, or be a snapshot's, which no later run could read again.
    """
    store, relation = store_of(node, adapter), Relation.parse(node.relations[0])
    before, now = (store.engine.definition(connection, table) for table in (copy, relation))
    if before is None or (now and (now.kind, now.columns) != (before.kind, before.columns)):
        return False
    changes = [one for one in read_history(connection, store, node.id) if one.outcome in CHANGE_THE_TABLE]
    last_run = [one for one in changes if one.invocation == changes[-1].invocation]
    unsettled = [one for one in last_run if one.outcome is Outcome.UNSETTLED]
    if changes and not unsettled:
        return False
    if now and connection.query(f"select 1 from {store.engine.whole(connection, relation)} limit 1"):
        return False
    if now:
        connection.execute(f"insert into {relation} select * from {copy}")
    elif before.create:
        store.engine.create_table(connection, relation, f"select * from {copy}")
    else:
        store.engine.replace_table(connection, relation, copy)
    for attempt in unsettled:
        append(connection, store, replace(attempt, outcome=Outcome.FAILED, note=_NOTE))
    return True
