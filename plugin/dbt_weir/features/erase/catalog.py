"""The tables and views that the warehouse has now, whatever the project says."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from dbt_weir.warehouses.connection import Connection, QueryError
from dbt_weir.warehouses.erasing import Erasing, Name
from dbt_weir.warehouses.quoting import literal, quoted
from dbt_weir.warehouses.relation import Relation


class Field(Struct, frozen=True):
    name: str
    type: str
    nullable: bool


class Listed(Struct, frozen=True):
    name: Name
    is_view: bool
    # By lower-case name.
    fields: Mapping[str, Field]
    # `name` is in lower case, and this is as the warehouse has it.
    spelled: Name

    @property
    def sql(self) -> str:
        return quoted(*self.spelled)


class Catalog(Struct, frozen=True):
    relations: Mapping[Name, Listed]
    # By database, why it could not be listed.
    errors: Mapping[str, str]


def name_of(relation: str) -> Name | None:
    """In lower case. None for a source that is a file or a query."""
    found = Relation.find(relation)
    return found.key if found and found.database else None


def read_catalog(connection: Connection, engine: Erasing, schemas: Collection[tuple[str, str]]) -> Catalog:
    relations, errors = {}, {}
    for database in sorted({database for database, _ in schemas}):
        names = [schema for home, schema in schemas if home == database]
        try:
            relations.update(_listed(connection, engine, database, names))
        except QueryError as error:
            errors[database] = str(error)
    return Catalog(relations, errors)


def view_text(connection: Connection, engine: Erasing, name: Name) -> str:
    views = engine.views.format(database=quoted(name[0]))
    wanted = f"{_within(engine, name[0], [name[1]])} and lower(table_name) = {literal(name[2])}"
    return "".join(str(text) for (text,) in connection.query(f"select view_definition from {views} where {wanted}"))


def _within(engine: Erasing, database: str, schemas: Collection[str]) -> str:
    # A catalog with an information schema of its own has lower-case names, and lists every schema unless told plainly.
    schema = "table_schema" if "{database}" in engine.tables else "lower(table_schema)"
    return f"lower(table_catalog) = {literal(database)} and {schema} in ({', '.join(map(literal, schemas))})"


def _listed(connection: Connection, engine: Erasing, database: str, schemas: Collection[str]) -> dict[Name, Listed]:
    tables, columns = (listing.format(database=quoted(database)) for listing in (engine.tables, engine.columns))
    table, within = "table_catalog, table_schema, table_name", _within(engine, database, schemas)
    fields: dict[Name, dict[str, Field]] = {}
    for *name, column, kind, nullable in connection.query(
        f"select {table}, column_name, data_type, is_nullable from {columns} where {within}"
    ):
        fields.setdefault(tuple(name), {})[column.lower()] = Field(column, kind, nullable != "NO")
    found = (
        Listed((database, name[1].lower(), name[2].lower()), kind == "VIEW", fields.get(tuple(name), {}), tuple(name))
        for *name, kind in connection.query(f"select {table}, table_type from {tables} where {within}")
    )
    return {listed.name: listed for listed in found}
