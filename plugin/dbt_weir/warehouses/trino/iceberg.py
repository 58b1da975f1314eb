"""Finds and removes the deleted rows that an Iceberg table still holds in its snapshots and files."""

from dbt_weir.warehouses.catalog import NotPurged, StoredHistory
from dbt_weir.warehouses.connection import Connection, QueryError, Writer
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.relation import Relation

_OTHER_VERSIONED_CONNECTORS = ("delta_lake", "delta-lake", "hudi", "lakehouse")
_FILES_REMAIN = NotPurged(
    "Iceberg keeps its replaced files until its next write",
    "write to it once (if it is empty, a DELETE with no WHERE will do), and run this again",
)


def stored_history(engine: Engine, connection: Connection, table: Relation) -> StoredHistory:
    catalog = engine.literal(table.database.lower())
    [(connector,)] = connection.query(
        f"select connector_name from system.metadata.catalogs where catalog_name = {catalog}"
    )
    if connector != "iceberg":
        return StoredHistory(foreign=connector if connector in _OTHER_VERSIONED_CONNECTORS else "")
    files, manifests, snapshots = _metadata_tables(engine, table)
    [(count, stored, replaced, visible)] = connection.query(
        f"select (select count(*) from {snapshots}),"
        f" (select coalesce(sum(record_count), 0) from {files} where content = 0),"
        f" (select sum(deleted_data_files_count) from {manifests}),"
        f" (select count(*) from {table})"
    )
    return StoredHistory(max(count - 1, 0), stored > visible, bool(replaced), is_iceberg=True)


def purge(engine: Engine, connection: Writer, table: Relation, history: StoredHistory) -> NotPurged | None:
    can_delete_files = True
    if history or history.replaced_files:
        # A DELETE only marks rows. With this threshold, just the files that have such rows are written again.
        connection.execute(f"alter table {table} execute optimize(file_size_threshold => '1B')")
        can_delete_files = _add_snapshot(engine, connection, table)
        # By default Trino keeps 7 days of snapshots. This lasts for the command's own session.
        connection.execute(f"set session {engine.quote(table.database.lower())}.expire_snapshots_min_retention = '0s'")
        connection.execute(f"alter table {table} execute expire_snapshots(retention_threshold => '0s')")
        # Their sketches hold a hash of each value. This leaves their files behind, so expiry must have come first.
        connection.execute(f"alter table {table} execute drop_extended_stats")
    _remove_orphans(engine, connection, table)
    return None if can_delete_files else _FILES_REMAIN


def _metadata_tables(engine: Engine, table: Relation) -> list[Relation]:
    database, schema, name = table.key
    return [engine.relation(database, schema, f"{name}${part}") for part in ("files", "manifests", "snapshots")]


def _add_snapshot(engine: Engine, connection: Writer, table: Relation) -> bool:
    """Iceberg deletes a file only when the snapshot that took it out expires, so that must not be the newest one.

    Trino commits nothing for an empty write, so the smallest file, which is clean by now, is written again. Return
    whether the replaced files can now be deleted.
    """
    files, manifests, snapshots = _metadata_tables(engine, table)
    [(replaced, smallest, before)] = connection.query(
        f"select (select sum(deleted_data_files_count) from {manifests}),"
        f" (select min_by(file_path, file_size_in_bytes) from {files} where content = 0),"
        f" (select count(*) from {snapshots})"
    )
    if not replaced or smallest is None:
        return not replaced
    only = f'where "$path" = {engine.literal(smallest)}'
    connection.execute(f"alter table {table} execute optimize(file_size_threshold => '1TB') {only}")
    return bool(connection.query(f"select count(*) from {snapshots}")[0][0] > before)


def _remove_orphans(engine: Engine, connection: Writer, table: Relation) -> None:
    """A file that is younger than Trino's default of 7 days, or than the cluster's retention, may be a writer's."""
    removal = f"alter table {table} execute remove_orphan_files"
    try:
        connection.execute(removal)
    except QueryError:
        # The retention is asked for only now, because Trino takes many seconds to plan this.
        setting = engine.literal(f"{table.database.lower()}.remove_orphan_files_min_retention")
        [(_, retention, *_)] = connection.query(f"show session like {setting}")
        connection.execute(f"{removal}(retention_threshold => {engine.literal(retention)})")
