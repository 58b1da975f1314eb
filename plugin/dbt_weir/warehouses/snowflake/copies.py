"""Clones tables, and gives a table other rows.

A user's table is always changed by one statement. Any DDL commits an open transaction and a session outlives a failed
request, so a transaction of several statements could be committed half done.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

from dbt_weir.warehouses.connection import QueryError, Writer
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.relation import Relation
from dbt_weir.warehouses.snowflake import catalog

_RETENTION = "data_retention_time_in_days"
_PART = r'(?:"(?:[^"]|"")+"|[\w$]+)'
_TABLE_NAME = re.compile(rf"\bTABLE {_PART}(?:\.{_PART})*", re.IGNORECASE)
_POLICY = re.compile(r"\bWITH (?:MASKING|ROW ACCESS) POLICY\b", re.IGNORECASE)


def clone(engine: Engine, connection: Writer, source: Relation, target: Relation) -> None:
    """The copy has no Time Travel, so what is dropped or erased from it cannot be read again."""
    found = catalog.properties(engine, connection, source)
    if found.special:
        # These cannot be cloned to an ordinary table.
        connection.execute(f"create {engine.sql.working_table.format(table=target)} as select * from {source}")
    else:
        connection.execute(f"create {_table_kind(found)} {target} clone {source}")
        connection.execute(f"alter table {target} set {_RETENTION} = 0")
    engine.make_private(connection, target)


def replace_partition(connection: Writer, table: Relation, source: Relation, quoted: Sequence[str], where: str) -> None:
    """One row of the MERGE's source matches and deletes all of the old rows. The new rows match none, and are added."""
    listed, values = ", ".join(quoted), ", ".join(f"weir_value_{number}" for number in range(len(quoted)))
    connection.execute(f"""
        merge into {table} as weir_old
        using (
            select 1{", null" * len(quoted)}
            union all
            select 2, {listed} from {source} where {where}
        ) as weir_new (weir_step, {values})
        on weir_step = case when {where} then 1 else 0 end and {where}
        when matched then delete
        when not matched and weir_step = 2 then insert ({listed}) values ({values})
    """)


def replace_all(engine: Engine, connection: Writer, table: Relation, source: Relation, quoted: Sequence[str]) -> None:
    """Swap a clone in if only the rows would change by that. Otherwise write the rows into the table."""
    with suppress(QueryError):
        if _can_be_swapped(engine, connection, table, source):
            _swap(engine, connection, table, source)
            return
    _require_no_policy(engine, connection, source)
    listed = ", ".join(quoted)
    connection.execute(f"insert overwrite into {table} ({listed}) select {listed} from {source}")


def replace_table(engine: Engine, connection: Writer, table: Relation, source: Relation) -> None:
    found = catalog.properties(engine, connection, table)
    if found.special:
        raise QueryError(f"{table} is of the kind `{found.special}`, which only dbt can create with other columns")
    try:
        _swap(engine, connection, table, source)
    except QueryError:
        # In a managed access schema, a table's owner may not grant. COPY GRANTS works there too.
        _require_no_policy(engine, connection, source)
        connection.execute(f"create or replace {_table_kind(found)} {table} copy grants as select * from {source}")


def _table_kind(found: catalog.Properties) -> str:
    """Snowflake refuses to clone a transient table, which is what dbt builds by default, to a permanent one."""
    return "transient table" if found.is_transient else "table"


def _can_be_swapped(engine: Engine, connection: Writer, table: Relation, source: Relation) -> bool:
    """Streams, materialized views and foreign keys would stay with the old table, and a clone does not recluster."""
    old, new = (catalog.properties(engine, connection, one) for one in (table, source))
    if old.special or old.tracks_changes or old.reclusters or old.owner != new.owner:
        return False
    if len({_TABLE_NAME.sub("", catalog.ddl(engine, connection, "table", one), 1) for one in (table, source)}) > 1:
        return False
    read_by_views = catalog.show(connection, "materialized views in account", ["source_table_name"])
    is_referred_to = connection.query(f"show exported keys in table {table}")
    return not is_referred_to and all(name != old.name for (name,) in read_by_views)


def _swap(engine: Engine, connection: Writer, table: Relation, source: Relation) -> None:
    """Grants move with a table in a swap, so the clone gets them first."""
    # An erasure searches the tables that are named like this, in case a killed run leaves one.
    spare = table.renamed(f"{table.name}__dbt_backup_weir")
    found = catalog.properties(engine, connection, source)
    [(_, days, _, level, *_)] = connection.query(f"show parameters like '{_RETENTION}' in table {table}")
    days = min(int(days), 1) if found.is_transient else int(days)
    retention = f"set {_RETENTION} = {days}" if level == "TABLE" else f"unset {_RETENTION}"
    connection.execute(f"create or replace {_table_kind(found)} {spare} clone {source}")
    try:
        connection.execute(f"alter table {spare} {retention}")
        wanted, given = (set(catalog.grants(connection, one)) for one in (table, spare))
        for grant in sorted(given - wanted):
            connection.execute(f"revoke {grant.privilege} on table {spare} from {grant.grantee}")
        for grant in sorted(wanted - given):
            connection.execute(grant.statement(spare))
        connection.execute(f"alter table {table} swap with {spare}")
    finally:
        connection.execute(f"drop table if exists {spare}")


def _require_no_policy(engine: Engine, connection: Writer, source: Relation) -> None:
    if _POLICY.search(catalog.ddl(engine, connection, "table", source)):
        raise QueryError(
            f"{source} cannot be swapped in, and has a masking or row access policy, so a copy of its rows could lose"
            " what this role cannot see. Unset the policy on that copy, and run this again"
        )
