"""Reads Snowflake's catalog. SHOW is used where it can be, since the information schema is slow and needs compute."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from dbt_weir.warehouses.catalog import Column, Table
from dbt_weir.warehouses.connection import Connection, QueryError
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.relation import Relation, Schema, quoted

# For each of Snowflake's own names for a type, the standard name that it also accepts.
_STANDARD_TYPES = {
    r"NUMBER": "DECIMAL",
    r"FLOAT$": "DOUBLE",
    r"TEXT": "VARCHAR",
    r"BINARY.*": "BINARY",
    r"TIMESTAMP_NTZ.*": "TIMESTAMP WITHOUT TIME ZONE",
    r"TIMESTAMP_L?TZ.*": "TIMESTAMP WITH TIME ZONE",
}
_SPECIAL_KINDS = ("dynamic", "iceberg", "hybrid", "external")
_READ_ONLY = ("VIEW", "MATERIALIZED VIEW", "EXTERNAL TABLE")


class Properties(NamedTuple):
    """One row of SHOW TABLES."""

    name: str
    is_dropped: bool
    is_transient: bool
    # "dynamic", "iceberg", "hybrid" or "external", or "" for an ordinary table.
    special: str
    owner: str
    retention_days: int
    # A stream or a dynamic table that reads it turns this on.
    tracks_changes: bool
    reclusters: bool
    # None for an external table.
    rows: int | None


class Grant(NamedTuple):
    privilege: str
    # "table" or "view".
    kind: str
    # As SQL, such as `role "ANALYST"`.
    grantee: str
    may_pass_on: bool

    def statement(self, relation: Relation) -> str:
        option = " with grant option" if self.may_pass_on else ""
        return f"grant {self.privilege} on {self.kind} {relation} to {self.grantee}{option}"


def standard_type(name: str) -> str:
    # A collation is no part of the type in a cast.
    name = name.partition(" COLLATE ")[0]
    for pattern, standard in _STANDARD_TYPES.items():
        name = re.sub(f"^{pattern}", standard, name)
    return name


def stored_name(relation: Relation) -> str:
    """Return the relation's own name as the catalog spells it."""
    return relation.name if relation.marks[2] else relation.name.upper()


def show(connection: Connection, what: str, columns: Sequence[str]) -> Sequence[Sequence[Any]]:
    return pick(connection, f"show {what}", columns)


def pick(connection: Connection, statement: str, columns: Sequence[str]) -> Sequence[Sequence[Any]]:
    """Return some columns of a SHOW or a DESCRIBE by name, since Snowflake adds new ones between the old."""
    connection.query(statement)
    return connection.query(f"select {', '.join(map(quoted, columns))} from table(result_scan(last_query_id()))")


def objects(connection: Connection, schema: Schema, clause: str = "") -> dict[str, str]:
    return visible_objects(connection, schema, clause) or {}


def visible_objects(connection: Connection, schema: Schema, clause: str = "") -> dict[str, str] | None:
    """Return "TABLE" or "VIEW" by name, or None for a schema that is missing or that the role cannot use."""
    try:
        rows = connection.query(f"show terse objects in schema {schema}{clause}")
    except QueryError as error:
        if "does not exist" in str(error):
            return None
        raise
    return {name: kind for _, name, kind, *_ in rows}


def versions(engine: Engine, connection: Connection, table: Relation) -> list[Properties]:
    """Return the tables whose names start with this one's, also the dropped ones that are still in Time Travel."""
    listing = f"tables history in schema {table.parent} starts with {engine.literal(stored_name(table))}"
    plain = ("name", "dropped_on", "kind", "owner", "retention_time", "change_tracking", "automatic_clustering")
    rows = show(connection, listing, [*plain, "rows", *(f"is_{kind}" for kind in _SPECIAL_KINDS)])
    return [
        Properties(
            name=name,
            is_dropped=dropped is not None,
            is_transient=kind != "TABLE",
            special=next((word for word, flag in zip(_SPECIAL_KINDS, flags, strict=True) if flag == "Y"), ""),
            owner=owner,
            retention_days=int(retention or 0),
            tracks_changes=tracking == "ON",
            reclusters=clustering == "ON",
            rows=None if size is None else int(size),
        )
        for name, dropped, kind, owner, retention, tracking, clustering, size, *flags in rows
    ]


def properties(engine: Engine, connection: Connection, table: Relation) -> Properties:
    for found in versions(engine, connection, table):
        if found.name == stored_name(table) and not found.is_dropped:
            return found
    raise QueryError(f"{table} is not a table that this role can see")


def ddl(engine: Engine, connection: Connection, kind: str, relation: Relation) -> str:
    [(text,)] = connection.query(f"select get_ddl('{kind}', {engine.literal(relation)}, true)")
    return str(text)


def grants(connection: Connection, relation: Relation) -> list[Grant]:
    """Return all but its ownership."""
    found = []
    for _, privilege, kind, _, to, name, option, *_ in connection.query(f"show grants on {relation}"):
        # The names of database roles, application roles and shares have several parts, and come as SQL.
        grantee = quoted(name) if to in ("ROLE", "USER") and not name.startswith('"') else name
        if privilege != "OWNERSHIP":
            grantee = f"{to.replace('_', ' ').lower()} {grantee}"
            found.append(
                Grant(privilege, "view" if kind == "VIEW" else "table", grantee, str(option).lower() == "true")
            )
    return found


def tables(engine: Engine, connection: Connection, table_listing: str, column_listing: str) -> list[Table]:
    """Each listing is a view of the information schema, with its WHERE clause."""
    name = "table_catalog, table_schema, table_name"
    details = "column_name, is_nullable, data_type, character_maximum_length, numeric_precision, numeric_scale"
    listed, required = defaultdict(list), defaultdict(set)
    for *parts, column, nullable, kind, length, precision, scale in connection.query(
        f"select {name}, {details} from {column_listing} order by ordinal_position"
    ):
        size = {"NUMBER": f"({precision},{scale})", "TEXT": f"({length})" if length else ""}.get(kind, "")
        listed[tuple(parts)].append(Column(column, standard_type(kind + size)))
        if nullable == "NO":
            required[tuple(parts)].add(column)
    return [
        Table(engine.relation(*parts), kind in _READ_ONLY, listed[tuple(parts)], frozenset(required[tuple(parts)]))
        for *parts, kind in connection.query(f"select {name}, table_type from {table_listing}")
    ]
