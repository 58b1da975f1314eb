"""How each engine describes a table or a view, so that the publication gate can make it again as it was."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from dbt_weir.warehouses.connection import Connection, Writer
from dbt_weir.warehouses.quoting import literal, quoted
from dbt_weir.warehouses.rewrites import rewrites_for

# A relation's database, schema and name, with no quotes.
Name = tuple[str, str, str]


class Definition(Struct, frozen=True):
    # "table", "view", or the engine's word for anything else.
    kind: str
    # Makes the view, or the table with no rows.
    create: str
    # Each column's name and type.
    columns: Sequence[tuple[str, str]] = ()
    # Indexes, constraints, grants and comments that `create` leaves out.
    extras: Sequence[str] = ()


class Definitions(Struct, frozen=True, kw_only=True):
    # Given a relation as SQL and as a name, its definition, or None if it does not exist.
    read: Callable[[Connection, str, Name], Definition | None]
    # With no transactions, the one statement that replaces a table's rows. `Rewrites` describes it.
    exchange: Callable[[str, str, Sequence[str], str], str] | None = None
    # Whether a view is bound to its parents, so that replacing one of them drops it.
    drops_views: bool = False
    # Lists the statements that take every privilege on {relation} from all but its owner.
    revokes: str = ""
    # Lists, for each foreign key that refers to {relation}, the statement that drops it and the one that adds it.
    foreign_keys: str = ""
    # Lists the name and the source of each function of the user's. The source is NULL if it is not SQL.
    routines: str = ""


_DUCKDB_NAME = re.compile(r'CREATE (?:TABLE|VIEW) (?:"[^"]*"|[^\s("])+')


def _described(connection: Connection, relation: str, kind: str) -> list[tuple[str, str]]:
    return [(row[0], row[1]) for row in connection.query(f"describe {relation}")] if kind == "table" else []


def _duckdb(connection: Connection, relation: str, name: Name) -> Definition | None:
    database, schema, table = (literal(part.lower()) for part in name)
    place = f"lower(database_name) = {database} and lower(schema_name) = {schema}"
    for kind, sql, comment in connection.query(
        f"select 'table', sql, comment from duckdb_tables() where {place} and lower(table_name) = {table} union all"
        f" select 'view', sql, comment from duckdb_views() where {place} and lower(view_name) = {table}"
    ):
        # DuckDB's own text leaves the database out of the name.
        create = f"create {kind} {relation}{_DUCKDB_NAME.sub('', sql, count=1)}"
        extras = [f"comment on {kind} {relation} is {literal(comment)}"] if comment else []
        return Definition(kind, create, _described(connection, relation, kind), extras)
    return None


def _trino(connection: Connection, relation: str, name: Name) -> Definition | None:
    database, schema, table = name
    for (listed,) in connection.query(
        f"select table_type from {quoted(database)}.information_schema.tables"
        f" where table_schema = {literal(schema.lower())} and table_name = {literal(table.lower())}"
    ):
        kind = "view" if listed == "VIEW" else "table"
        [(create,)] = connection.query(f"show create {kind} {relation}")
        return Definition(kind, create, _described(connection, relation, kind))
    return None


_POSTGRES_ROLE = "case grantee when 0 then 'public' else grantee::regrole::text end"
_POSTGRES_RELATION = """
select oid, case relkind when 'v' then 'view' when 'r' then 'table' when 'p' then 'table' else relkind::text end,
    coalesce(' with (' || array_to_string(reloptions, ', ') || ')', ''), pg_get_viewdef(oid)
from pg_class where oid = to_regclass({relation})
"""
_POSTGRES_COLUMNS = """
select attname, format_type(atttypid, atttypmod), attnotnull
from pg_attribute where attrelid = {oid} and attnum > 0 and not attisdropped order by attnum
"""
_POSTGRES_EXTRAS = f"""
select format('alter table %s add %s', {{relation}}, pg_get_constraintdef(oid))
from pg_constraint where conrelid = {{oid}} and contype in ('c', 'f', 'p', 'u', 'x')
union all
select pg_get_indexdef(indexrelid)
from pg_index where indrelid = {{oid}} and indexrelid not in (select conindid from pg_constraint)
union all
select format('grant %s on %s to %s', privilege_type, {{relation}}, {_POSTGRES_ROLE})
from pg_class, aclexplode(relacl) where oid = {{oid}} and grantee <> relowner
union all
select format('grant %s (%I) on %s to %s', privilege_type, attname, {{relation}}, {_POSTGRES_ROLE})
from pg_attribute, aclexplode(attacl) where attrelid = {{oid}} and not attisdropped
union all
select format('comment on %s %s%s is %L', case objsubid when 0 then '{{kind}}' else 'column' end,
    {{relation}}, '.' || quote_ident(attname), description)
from pg_description left join pg_attribute on attrelid = objoid and attnum = objsubid
where objoid = {{oid}} and classoid = 'pg_class'::regclass
"""


def _postgres(connection: Connection, relation: str, name: Name) -> Definition | None:
    for oid, kind, options, query in connection.query(_POSTGRES_RELATION.format(relation=literal(relation))):
        columns = connection.query(_POSTGRES_COLUMNS.format(oid=oid))
        listed = ", ".join(f"{quoted(column)} {type_}{' not null' * required}" for column, type_, required in columns)
        body = f"{options} as {query}" if kind == "view" else f" ({listed}){options}"
        extras = connection.query(_POSTGRES_EXTRAS.format(oid=oid, kind=kind, relation=literal(relation)))
        typed = [(column[0], column[1]) for column in columns]
        return Definition(kind, f"create {kind} {relation}{body}", typed, [row[0] for row in extras])
    return None


DEFINITIONS = {
    "duckdb": Definitions(read=_duckdb),
    "trino": Definitions(read=_trino, exchange=rewrites_for("trino", "the gate").exchange),
    "postgres": Definitions(
        read=_postgres,
        drops_views=True,
        revokes=f"select distinct format('revoke all on %s from %s', {{relation}}, {_POSTGRES_ROLE})"
        " from pg_class, aclexplode(relacl) where oid = to_regclass({relation}) and grantee <> relowner",
        foreign_keys="select format('alter table %s drop constraint %I', conrelid::regclass, conname),"
        " format('alter table %s add constraint %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))"
        " from pg_constraint where confrelid = to_regclass({relation}) and conrelid <> confrelid and conparentid = 0",
        routines="select proname, case when lanname in ('sql', 'plpgsql')"
        " then pg_get_functiondef(pg_proc.oid) end from pg_proc join pg_language on pg_language.oid = prolang"
        " where lanname not in ('c', 'internal') and provolatile = 'v'"
        " and pronamespace not in ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)",
    ),
}


def make_private(connection: Writer, engine: str, relation: str) -> None:
    """Take away what the warehouse's default privileges have granted on a new relation."""
    if engine in DEFINITIONS and (revokes := DEFINITIONS[engine].revokes):
        for (statement,) in connection.query(revokes.format(relation=literal(relation))):
            connection.execute(statement)
