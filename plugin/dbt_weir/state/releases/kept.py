"""Copies of a model's last releases, one table each. Only an erasure writes to one again."""

from collections.abc import Sequence

from msgspec.structs import replace

from dbt_weir.errors import check_format
from dbt_weir.state.releases.records import Outcome, Release
from dbt_weir.state.releases.store import FORMAT, Store, table_prefix, tables_in
from dbt_weir.warehouses.connection import Connection, Writer
from dbt_weir.warehouses.definitions import make_private

_ERASED = "erased_from_kept"


def keep(connection: Writer, store: Store, release: Release, relation: str) -> Release:
    """Copy the relation. Return the release with the copy's name, to be appended afterwards."""
    table = table_prefix("kept", release.model) + release.id
    connection.execute(f"create table {store.relation(table)} as select * from {relation}")
    make_private(connection, store.dialect, store.relation(table))
    return replace(release, kept=table)


def copies(connection: Connection, store: Store, model: str) -> set[str]:
    """Every table that holds a copy of the model, also one that a killed run left with no record."""
    prefix = table_prefix("kept", model)
    return {table for table in tables_in(connection, store) if table.startswith(prefix)}


def kept_releases(connection: Connection, store: Store, history: Sequence[Release]) -> list[Release]:
    """Those of one model's releases that can still be restored, oldest first. A rollback may share another's copy."""
    existing = copies(connection, store, history[0].model) if history else set()
    return [release for release in history if release.outcome is Outcome.PUBLISHED and release.kept in existing]


def prune(connection: Writer, store: Store, history: Sequence[Release], count: int) -> None:
    """Drop all copies but those of the last `count` releases that have one."""
    if not history:
        return
    existing = copies(connection, store, history[0].model)
    published = (release.kept for release in reversed(history) if release.outcome is Outcome.PUBLISHED)
    newest_first = [table for table in dict.fromkeys(published) if table in existing]
    for table in sorted(existing.difference(newest_first[:count])):
        connection.execute(f"drop table if exists {store.relation(table)}")
    for table in newest_first[:count]:
        make_private(connection, store.dialect, store.relation(table))


def note_erasure(connection: Writer, store: Store, copy: str, condition: str) -> None:
    """Call it before those rows are deleted, so that no kill makes the copy look edited."""
    columns = "format_version integer, copy_name varchar, rows_before bigint, rows_after bigint"
    connection.execute(f"create table if not exists {store.relation(_ERASED)} ({columns})")
    connection.execute(
        f"insert into {store.relation(_ERASED)} select {FORMAT}, {store.text(copy)},"
        f" count(*), count(case when not {condition} then 1 end) from {store.relation(copy)}"
    )


def is_intact(connection: Connection, store: Store, release: Release, rows: int) -> bool:
    """Whether a copy with this many rows is the release, less what erasures took."""
    if release.rows is None or rows == release.rows:
        return True
    if _ERASED not in tables_in(connection, store):
        return False
    erasures = connection.query(
        f"select format_version, rows_before, rows_after from {store.relation(_ERASED)}"
        f" where copy_name = {store.text(release.kept or '')}"
    )
    for version, _, _ in erasures:
        check_format(store.path, version, FORMAT)
    counts = {release.rows}
    for _, before, after in sorted(erasures, key=lambda erasure: -erasure[1]):
        counts.update([after] if before in counts else ())
    return rows in counts
