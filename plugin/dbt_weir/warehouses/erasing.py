"""What differs between engines in erasing a person: the hash, and what a table keeps of the rows that it has lost."""

from collections.abc import Callable, Collection, Iterable

from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.warehouses.connection import Connection, QueryError, Writer
from dbt_weir.warehouses.duckdb.rewrite import rewrite_files
from dbt_weir.warehouses.quoting import literal, quoted

Name = tuple[str, str, str]

_ORPHANS = "remove_orphan_files_min_retention"
_FILES_WAIT = (
    "Iceberg keeps its replaced files until its next write",
    "write to it once (if it is empty, a DELETE with no WHERE will do), and run this again",
)


class Past(Struct, frozen=True):
    """What a table's storage may still hold, besides its rows."""

    snapshots: int = 0
    # Its data files hold rows that are only marked as deleted.
    marked_rows: bool = False
    # Its newest snapshot took files out, which expiry leaves on disk. They may or may not hold erased rows.
    replaced_files: bool = False
    # The kind of storage, where it may keep versions that weir cannot remove.
    foreign: str = ""
    is_iceberg: bool = False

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
    # Where each subquery is a stage of a query, and stages are limited: one row of the {key}'s secret and maps of the
    # {record}, which a build joins to a source in their place.
    record_row: str | None = None
    # The name of the type of {column}.
    type_of: str = "typeof({column})"
    # A random text.
    random: str = "cast(uuid() as varchar)"
    # As the information schema has them, for {database}: its tables, their columns, and the views' definitions.
    tables: str = "information_schema.tables"
    columns: str = "information_schema.columns"
    views: str = "information_schema.views"
    # Whether a table exists that the information schema does not show to this role.
    is_hidden: Callable[[Connection, Name], bool] = lambda connection, name: False
    past: Callable[[Connection, Name], Past]
    # Removes a table's erased rows from its storage. Returns why it could not, and the fix.
    purge: Callable[[Writer, Name, Past], tuple[str, str] | None] = lambda connection, name, past: None
    keeps_snapshots: bool = False
    # Whether dbt drops the views that read a table when it builds that table again.
    drops_views: bool = False
    # Run once, after the last change, on the databases in which the people were looked for.
    rewrite_files: Callable[[Writer, Collection[str]], Iterable[tuple[str, str, str | None]]] = lambda *_: ()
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
    return Past(max(snapshots - 1, 0), stored > visible, bool(replaced), is_iceberg=True)


def _trino_purge(connection: Writer, name: Name, past: Past) -> tuple[str, str] | None:
    if not past.is_iceberg:
        return None
    is_free = True
    if past or past.replaced_files:
        # A DELETE only marks rows. With this threshold, just the files that have such rows are written again.
        connection.execute(f"alter table {quoted(*name)} execute optimize(file_size_threshold => '1B')")
        is_free = _trino_move_on(connection, name)
        # By default Trino keeps 7 days of snapshots. This lasts for the command's own session.
        connection.execute(f"set session {quoted(name[0])}.expire_snapshots_min_retention = '0s'")
        connection.execute(f"alter table {quoted(*name)} execute expire_snapshots(retention_threshold => '0s')")
        # Their sketches hold a hash of each value. This leaves their files behind, so expiry must have come first.
        connection.execute(f"alter table {quoted(*name)} execute drop_extended_stats")
    _trino_remove_orphans(connection, name)
    return None if is_free else _FILES_WAIT


def _trino_remove_orphans(connection: Writer, name: Name) -> None:
    """A file that is younger than Trino's default of 7 days, or than the cluster's retention, may be a writer's."""
    removal = f"alter table {quoted(*name)} execute remove_orphan_files"
    try:
        connection.execute(removal)
    except QueryError:
        # Asked only now, because Trino takes many seconds to plan this.
        [(_, retention, *_)] = connection.query(f"show session like {literal(f'{name[0]}.{_ORPHANS}')}")
        connection.execute(f"{removal}(retention_threshold => {literal(retention)})")


def _trino_is_hidden(connection: Connection, name: Name) -> bool:
    try:
        connection.query(f"select 1 from {quoted(*name)} where false")
    except QueryError as error:
        return "does not exist" not in str(error)
    return True


def _trino_move_on(connection: Writer, name: Name) -> bool:
    """Iceberg deletes a file only when the snapshot that took it out expires, so that must not be the newest one.

    Trino commits nothing for an empty write, so the smallest file, which is clean by now, is written again.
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


# Unlike the information schema, the catalog lists materialized views, and the tables that this role may not read.
_POSTGRES_TABLES = """(
    select current_database() as table_catalog, nspname as table_schema, relname as table_name, pg_class.oid,
        case when relkind in ('v', 'm') then 'VIEW' else 'BASE TABLE' end as table_type
    from pg_class join pg_namespace on pg_namespace.oid = relnamespace
    where relkind in ('r', 'p', 'f', 'v', 'm') and not relispartition
) as tables"""
_POSTGRES_COLUMNS = f"""(
    select tables.*, attname as column_name, format_type(atttypid, atttypmod) as data_type,
        case when attnotnull then 'NO' else 'YES' end as is_nullable
    from {_POSTGRES_TABLES} join pg_attribute on attrelid = tables.oid and attnum > 0 and not attisdropped
) as columns"""


def _postgres_is_hidden(connection: Connection, name: Name) -> bool:
    wanted = f"table_schema = {literal(name[1])} and table_name = {literal(name[2])}"
    return bool(connection.query(f"select 1 from {_POSTGRES_TABLES} where {wanted}"))


def _postgres_purge(connection: Writer, name: Name, past: Past) -> tuple[str, str] | None:
    table = quoted(*name[1:])
    # For another role's table, VACUUM only warns.
    owned = f"select 1 from pg_class where oid = {literal(table)}::regclass and pg_has_role(relowner, 'usage')"
    if not connection.query(owned):
        return "only its owner can remove deleted rows from its files", "run this again as that role"
    # The planner's statistics hold samples of the values.
    connection.execute(f"vacuum (full, analyze) {table}")
    return None


_BY_ADAPTER = {
    "duckdb": Erasing(
        sha256="sha256({text})",
        first_group="\\1",
        lookup="(select map(list(digest), list(pseudonym)) from ({pairs}))[{digest}]",
        past=_duckdb_past,
        rewrite_files=rewrite_files,
        residue="Once --apply has written the database file anew, erased values stay only in backups.",
    ),
    "trino": Erasing(
        sha256="lower(to_hex(sha256(to_utf8({text}))))",
        first_group="$1",
        lookup="element_at((select map_agg(digest, pseudonym) from ({pairs})), {digest})",
        record_row="select max(secret) as weir_secret, map_agg(digest, pseudonym) as weir_map,"
        " map_agg(pseudonym, digest) as weir_pseudonyms from {record}, {key}",
        tables="{database}.information_schema.tables",
        columns="{database}.information_schema.columns",
        views="{database}.information_schema.views",
        is_hidden=_trino_is_hidden,
        past=_trino_past,
        purge=_trino_purge,
        keeps_snapshots=True,
        residue="Erased values stay in versioned buckets and backups until those expire. A file that a failed write"
        " left goes with the first erasure after 7 days, or after the cluster's retention of orphan files if longer.",
    ),
    "postgres": Erasing(
        sha256="encode(sha256(convert_to({text}, 'UTF8')), 'hex')",
        first_group="\\1",
        lookup="((select jsonb_object_agg(digest, pseudonym) from ({pairs}) as pairs) ->> {digest})",
        type_of="cast(pg_typeof({column}) as varchar)",
        random="cast(gen_random_uuid() as varchar)",
        tables=_POSTGRES_TABLES,
        columns=_POSTGRES_COLUMNS,
        views="(select *, pg_get_viewdef(oid) as view_definition from " + _POSTGRES_TABLES + ") as views",
        is_hidden=_postgres_is_hidden,
        past=lambda connection, name: Past(),
        purge=_postgres_purge,
        drops_views=True,
        residue="Erased values stay in the server's write-ahead log and in backups until those expire.",
    ),
}


def can_erase(adapter: str) -> bool:
    return adapter in _BY_ADAPTER


def erasing_for(adapter: str) -> Erasing:
    if not can_erase(adapter):
        fix = f"it works on {', '.join(_BY_ADAPTER)}. `weir pii` lists what to erase by hand"
        raise InputError("weir erase", f"cannot yet erase on {adapter}, so it changed nothing", fix)
    return _BY_ADAPTER[adapter]
