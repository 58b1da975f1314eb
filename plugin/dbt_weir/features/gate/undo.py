"""Saves a model's table or view before a run changes it, and puts it back."""

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.project.model import Node
from dbt_weir.state.store import Store, store_of, table_prefix
from dbt_weir.warehouses.connection import Connection, Writer
from dbt_weir.warehouses.definitions import DEFINITIONS, Definition, make_private
from dbt_weir.warehouses.quoting import literal, quoted
from dbt_weir.warehouses.relation import Relation


class Saved(Struct, frozen=True):
    # None if the model had no relation.
    definition: Definition | None
    # The table that holds its rows, as SQL. A view has none.
    copy: str | None = None


def copy_name(node: Node) -> str:
    """The same on each run, so that the next run finds the copy that a killed one left. Erasure finds it too."""
    return table_prefix("stage", node.id) + "old"


def places_for_copy(node: Node, adapter: str) -> tuple[Store, Store]:
    """weir's schema, and then the model's own, for a role that may not create tables in the first."""
    store = store_of(node, adapter)
    return store, replace(store, schema=Relation.parse(node.relations[0]).parent)


def definition_of(connection: Connection, node: Node, adapter: str) -> Definition | None:
    name = Relation.parse(node.relations[0])
    return DEFINITIONS[adapter].read(connection, node.relations[0], (name.database, name.schema, name.name))


def save(connection: Writer, node: Node, adapter: str, place: Store) -> Saved | None:
    """Return None for a relation that is neither a table nor a view."""
    definition = definition_of(connection, node, adapter)
    if definition is None or definition.kind == "view":
        return Saved(definition)
    if definition.kind != "table":
        return None
    copy = str(place.relation(copy_name(node)))
    connection.execute(f"create table {copy} as select * from {node.relations[0]}")
    make_private(connection, adapter, copy)
    return Saved(definition, copy)


def restore(connection: Writer, node: Node, adapter: str, saved: Saved) -> None:
    """A table with the same columns keeps its identity and changes in one step. Any other is made again."""
    engine, relation = DEFINITIONS[adapter], node.relations[0]
    before, now = saved.definition, definition_of(connection, node, adapter)
    cascade = " cascade" if engine.drops_views else ""
    # A foreign key would refuse the delete or, with ON DELETE CASCADE, pass it on to the rows of another table.
    listing = engine.foreign_keys.format(relation=literal(relation)) if saved.copy else ""
    foreign_keys = connection.query(listing) if listing else ()
    for drop, _ in foreign_keys:
        connection.execute(drop)
    if before and now and saved.copy and now.kind == "table" and _fits(before, now, engine.drops_views):
        for name, _ in now.columns[len(before.columns) :]:
            connection.execute(f"alter table {relation} drop column {quoted(name)}{cascade}")
        if engine.exchange:
            connection.execute(engine.exchange(relation, saved.copy, [quoted(name) for name, _ in now.columns], "true"))
            return
        connection.execute(f"delete from {relation}")
    elif before != now:
        if now:
            connection.execute(f"drop {now.kind} {relation}{cascade}")
        if before:
            create(connection, node, adapter, before)
    if saved.copy:
        connection.execute(f"insert into {relation} select * from {saved.copy}")
    for _, add in foreign_keys:
        connection.execute(add)


def _fits(before: Definition, now: Definition, drops_views: bool) -> bool:
    """Where dropping a table would drop the views that read it, only the columns that the run added are dropped."""
    return before.columns == (now.columns[: len(before.columns)] if drops_views else now.columns)


def create(connection: Writer, node: Node, adapter: str, definition: Definition) -> None:
    connection.execute(definition.create)
    make_private(connection, adapter, node.relations[0])
    for statement in definition.extras:
        connection.execute(statement)
