"""Removes dead tuples, which hold the values of deleted and updated rows, and proves that none is left."""

from dbt_weir.warehouses.catalog import NotPurged
from dbt_weir.warehouses.connection import Connection, Writer
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.postgres import queries
from dbt_weir.warehouses.relation import Relation

_NOT_THE_OWNER = NotPurged("only its owner can remove deleted rows from its files", "run this again as that role")
_STILL_NEEDED = NotPurged(
    "its files still hold deleted rows, which an older transaction, a standby or a replication slot may yet read",
    "let that end (pg_stat_activity, pg_replication_slots and pg_prepared_xacts show it), and run this again",
)
_OLD_STATISTICS = NotPurged(
    "it is now empty, so ANALYZE kept its old statistics, which hold samples of its values",
    "run this again once it has a row, or have a superuser delete the table's rows of pg_statistic",
)
# pg_class has the number of rows as a real, which is exact only up to this.
_MOST_EXACT = 2**24

_SAMPLED = """
select 1 from pg_stats join pg_class on relname = tablename and relnamespace = quote_ident(schemaname)::regnamespace
where pg_class.oid = {relation}::regclass and (most_common_vals is not null or histogram_bounds is not null)
"""


def purge(engine: Engine, connection: Writer, table: Relation) -> NotPurged | None:
    parts = connection.query(queries.PARTS.format(relation=engine.literal(table)))
    # For another role's table, VACUUM only warns.
    if not all(may_vacuum for _, kind, may_vacuum in parts if kind != "f"):
        return _NOT_THE_OWNER
    # Every delete so far has an older transaction id than this.
    [(marker,)] = connection.query("select txid_current() % 4294967296")
    is_clean = [_rewrite(engine, connection, name, marker) for name, kind, _ in parts if kind == "r"]
    # The planner's statistics hold samples of the values.
    connection.execute(f"analyze {', '.join(name for name, _, _ in parts)}")
    if not all(is_clean):
        return _STILL_NEEDED
    return _OLD_STATISTICS if any(_has_old_statistics(engine, connection, name) for name, _, _ in parts) else None


def _rewrite(engine: Engine, connection: Writer, name: str, marker: int) -> bool:
    """Return whether the new file has no dead tuple from before the marker.

    VACUUM FULL copies those that a snapshot may still need, and reports success all the same.
    """
    connection.execute(f"vacuum full {name}")
    [(outlived_snapshots, copied)] = connection.query(
        f"select age(relfrozenxid) <= age('{marker}'::xid), reltuples::float8"
        f" from pg_class where oid = {engine.literal(name)}::regclass"
    )
    if outlived_snapshots:
        return True
    # An older snapshot is open, as one often is. It did no harm if every tuple that was copied is a live one.
    [(live,)] = connection.query(f"select count(*) from only {name} where age(xmin) > age('{marker}'::xid)")
    return bool(copied == live < _MOST_EXACT)


def _has_old_statistics(engine: Engine, connection: Connection, name: str) -> bool:
    sampled = _SAMPLED.format(relation=engine.literal(name))
    return bool(connection.query(f"{sampled} and not exists (select from {name})"))
