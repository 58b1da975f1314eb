"""Saves a model's table or view before a run changes it, and restores it."""

from msgspec import Struct

from dbt_weir.project.model import Node
from dbt_weir.state.store import store_beside, table_prefix
from dbt_weir.warehouses.catalog import Definition
from dbt_weir.warehouses.connection import Writer
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.relation import Relation


class Saved(Struct, frozen=True):
    relation: Relation
    # None if the relation did not exist.
    definition: Definition | None
    # The table that holds its rows. A view has none.
    copy: Relation | None = None

    @property
    def is_view(self) -> bool:
        return self.definition is not None and self.copy is None


def places_for_copy(engine: Engine, node: Node) -> tuple[Relation, Relation]:
    """Return the copy's name in weir's schema, and in the model's own for a role that may not write to the first.

    They are the same on each run, so that the next run, and an erasure, find the copy that a killed run left.
    """
    schema, name = Relation.parse(node.relations[0]).parent, table_prefix("stage", node.id) + "old"
    return store_beside(engine, schema).relation(name), schema.table(name)


def save(connection: Writer, engine: Engine, relation: Relation, copy: Relation) -> Saved | None:
    """Return None for a relation that is neither a table nor a view."""
    definition = engine.definition(connection, relation)
    if definition is None or definition.kind == "view":
        return Saved(relation, definition)
    if definition.kind != "table":
        return None
    engine.clone(connection, relation, copy)
    return Saved(relation, definition, copy)


def restore(connection: Writer, engine: Engine, saved: Saved) -> None:
    """A table that still has its columns gets its rows back in one step. Any other relation is created again."""
    relation, before, now = saved.relation, saved.definition, engine.definition(connection, saved.relation)
    cascade = " cascade" if engine.drops_views else ""
    # A foreign key would refuse the delete or, with ON DELETE CASCADE, pass it on to the rows of another table.
    foreign_keys = engine.foreign_keys(connection, relation) if saved.copy else []
    for drop, _ in foreign_keys:
        connection.execute(drop)
    if before and now and saved.copy and now.kind == "table" and _still_has_columns(engine, before, now):
        for added in now.columns[len(before.columns) :]:
            connection.execute(f"alter table {relation} drop column {engine.quote(added.name)}{cascade}")
        engine.replace_rows(connection, relation, saved.copy, [column.name for column in before.columns])
    elif now and saved.copy and now.kind == "table" and engine.clones_keep_definition:
        engine.replace_table(connection, relation, saved.copy)
    elif before != now:
        if now:
            drop = engine.sql.drop_table if now.kind == "table" else f"drop {now.kind} {{table}}"
            connection.execute(drop.format(table=relation) + cascade)
        if before:
            create(connection, engine, relation, before, saved.copy)
    for _, add in foreign_keys:
        connection.execute(add)


def _still_has_columns(engine: Engine, before: Definition, now: Definition) -> bool:
    """Where dropping a table would drop the views that read it, the table may have gained columns as well."""
    return before.columns == (now.columns[: len(before.columns)] if engine.drops_views else now.columns)


def create(
    connection: Writer, engine: Engine, relation: Relation, definition: Definition, copy: Relation | None = None
) -> None:
    if copy and not definition.create:
        engine.replace_table(connection, relation, copy)
    else:
        connection.execute(definition.create)
    engine.make_private(connection, relation)
    for statement in definition.extras:
        connection.execute(statement)
    if copy and definition.create:
        connection.execute(f"insert into {relation} select * from {copy}")
