"""Deals with the copies that earlier runs left of the models that are about to be built."""

from collections.abc import Collection

from msgspec.structs import replace

from dbt_weir.features.gate.undo import copy_name, definition_of
from dbt_weir.project.model import Node
from dbt_weir.state.releases.history import append, read_history
from dbt_weir.state.releases.records import CHANGE_THE_TABLE, Outcome
from dbt_weir.state.store import Store, store_of, table_prefix
from dbt_weir.warehouses.connection import Writer
from dbt_weir.warehouses.definitions import DEFINITIONS

_NOTE = "its run ended while it was being taken back, and the next run finished that"


def unwanted_releases(node: Node, tables: Collection[str]) -> list[str]:
    """Return the kept copies of a model that no longer asks for any. A mistyped setting is no such request."""
    prefix = table_prefix("kept", node.id)
    return (
        []
        if node.monitoring.keep_releases or node.mistakes
        else [table for table in tables if table.startswith(prefix)]
    )


def refill(connection: Writer, node: Node, adapter: str, place: Store) -> bool:
    """With no transactions, a run that is killed while it takes a table back leaves it empty or missing.

    Give such a table the rows of its copy, and say whether it was one. A table that has rows is left as it is: they
    may be newer than the killed run, or be a snapshot's, which no later run could read again.
    """
    store, relation, copy = store_of(node, adapter), node.relations[0], place.relation(copy_name(node))
    name = copy.database, copy.schema, copy.name
    before, now = DEFINITIONS[adapter].read(connection, str(copy), name), definition_of(connection, node, adapter)
    if before is None or (now and (now.kind, now.columns) != (before.kind, before.columns)):
        return False
    changes = [one for one in read_history(connection, store, node.id) if one.outcome in CHANGE_THE_TABLE]
    unsettled = [
        one for one in changes if one.outcome is Outcome.UNSETTLED and one.invocation == changes[-1].invocation
    ]
    if (changes and not unsettled) or (now and connection.query(f"select 1 from {relation} limit 1")):
        return False
    start = f"insert into {relation}" if now else f"create table {relation} as"
    connection.execute(f"{start} select * from {copy}")
    for attempt in unsettled:
        append(connection, store, replace(attempt, outcome=Outcome.FAILED, note=_NOTE))
    return True
