"""What differs between engines in erasing a person: the hash, and what a table keeps of the rows that it has lost."""

from collections.abc import Callable

from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.ports import Connection, Writer
from dbt_weir.warehouses.quoting import literal, quoted

Name = tuple[str, str, str]


class Past(Struct, frozen=True):
    """What a table's storage may still hold, besides its rows."""

    snapshots: int = 0
    # Its data files hold rows that are only marked as deleted.
    marked_rows: bool = False
    # Its newest snapshot took files out, which expiry leaves on disk. They may or may not hold erased rows.
    replaced_files: bool = False
    # The kind of storage, where it may keep versions that weir cannot remove.
    foreign: str = ""

    def __bool__(self) -> bool:
        return bool(self.snapshots or self.marked_rows or self.foreign)


class Erasing(Struct, frozen=True, kw_only=True):
    """macros/weir/weir_erased.sql spells the first three too. Stored digests rest on them, so they never change."""

    # The SHA-256 of {text}, in lower-case hex.
    sha256: str
    # How a regular expression's replacement names the first group.
    first_group: str
    # The pseudonym that the query {pairs} gives for {digest}, or NULL. Neither engine plans a correlated subquery well.
    lookup: str
    # The information schema that covers {database}.
    catalog: str
    past: Callable[[Connection, Name], Past]
    # Returns whether the files that held erased rows are gone.
    purge: Callable[[Writer, Name], bool]
    keeps_snapshots: bool = False
    # Run once, after the last change.
    flush: tuple[str, ...] = ()
    # What no statement of ours reaches.
    residue: str


def _duckdb_past(connection: Connection, name: Name) -> Past:
    kinds = connection.query(f"select type from duckdb_databases() where lower(database_name) = {literal(name[0])}")
    return Past(foreign=next((kind for (kind,) in kinds if kind not in ("duckdb", "sqlite", "postgres", "mysql")), ""))


def _trino_past(connection: Connection, name: Name) -> Past:
    database, schema, table = name
    [(connector,)] = connection.query(
        f"select connector_name from system.metadata.catalogs where catalog_name = {literal(database)}"
    )
    if connector != "iceberg":
        return Past(foreign=connector if connector in ("delta_lake", "delta-lake", "hudi", "lakehouse") else "")
    [(snapshots, stored, replaced, visible)] = connection.query(
        f"select (select count(*) from {quoted(database, schema, f'{table}$snapshots')}),"
        f" (select coalesce(sum(record_count), 0) from {quoted(database, schema, f'{table}$files')} where content = 0),"
        f" (select sum(deleted_data_files_count) from {quoted(database, schema, f'{table}$manifests')}),"
        f" (select count(*) from {quoted(*name)})"
    )
    return Past(max(snapshots - 1, 0), stored > visible, bool(replaced))


def _trino_purge(connection: Writer, name: Name) -> bool:
    # A DELETE only marks rows. With this threshold, just the files that have such rows are written again.
    connection.execute(f"alter table {quoted(*name)} execute optimize(file_size_threshold => '1B')")
    is_free = _trino_move_on(connection, name)
    # By default Trino keeps 7 days of snapshots. This lasts for the command's own session.
    connection.execute(f"set session {quoted(name[0])}.expire_snapshots_min_retention = '0s'")
    connection.execute(f"alter table {quoted(*name)} execute expire_snapshots(retention_threshold => '0s')")
    return is_free


def _trino_move_on(connection: Writer, name: Name) -> bool:
    """Iceberg deletes a file only when the snapshot that took it out expires, so that must not be the newest one.

    Trino commits nothing for an empty write, and remove_orphan_files could delete a running writer's files.
    So the smallest file, which is clean by now, is written again.
    """
    files, manifests, snapshots = (
        quoted(*name[:2], f"{name[2]}${part}") for part in ("files", "manifests", "snapshots")
    )
    [(replaced, smallest, before)] = connection.query(
        f"select (select sum(deleted_data_files_count) from {manifests}),"
        f" (select min_by(file_path, file_size_in_bytes) from {files} where content = 0),"
        f" (select count(*) from {snapshots})"
    )
    if not replaced or smallest is None:
        return not replaced
    only = f'where "$path" = {literal(smallest)}'
    connection.execute(f"alter table {quoted(*name)} execute optimize(file_size_threshold => '1TB') {only}")
    return bool(connection.query(f"select count(*) from {snapshots}")[0][0] > before)


_BY_ADAPTER = {
    "duckdb": Erasing(
        sha256="sha256({text})",
        first_group="\\1",
        lookup="(select map(list(digest), list(pseudonym)) from ({pairs}))[{digest}]",
        catalog="information_schema",
        past=_duckdb_past,
        purge=lambda connection, name: True,
        flush=("checkpoint",),
        residue="Erased values stay in the database file until it is rewritten, and in backups until they expire.",
    ),
    "trino": Erasing(
        sha256="lower(to_hex(sha256(to_utf8({text}))))",
        first_group="$1",
        lookup="element_at((select map_agg(digest, pseudonym) from ({pairs})), {digest})",
        catalog="{database}.information_schema",
        past=_trino_past,
        purge=_trino_purge,
        keeps_snapshots=True,
        residue="Erased values stay in table statistics, orphan files, versioned buckets and backups until removed.",
    ),
}


def can_erase(adapter: str) -> bool:
    return adapter in _BY_ADAPTER


def erasing_for(adapter: str) -> Erasing:
    if not can_erase(adapter):
        cure = f"it works on {' and '.join(_BY_ADAPTER)}. `weir pii` lists what to erase by hand"
        raise InputError("weir erase", f"cannot yet erase on {adapter}, so it changed nothing", cure)
    return _BY_ADAPTER[adapter]
