"""The record of the rows that a model's window left out, in `<schema>_weir.quarantined_rows`.

That table holds reasons and counts. The samples go with the gate's rejected rows, which an erasure searches.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timezone
from functools import cache
from uuid import uuid4

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.errors import check_format
from dbt_weir.features.quarantine.report import Quarantine, Quarantined
from dbt_weir.features.releases.history_report import Rejected
from dbt_weir.project.model import Project
from dbt_weir.sql.quoting import text_type
from dbt_weir.state.releases.rejected import RejectedRow, append_rejected, read_rejected
from dbt_weir.state.releases.store import FORMAT, Store, create_store, decoded, store_of, tables_in
from dbt_weir.warehouses.connection import Connection, Writer

_TABLE = "quarantined_rows"
_COLUMNS = "format_version integer, model_id {0}, record {0}"


class _Record(Struct, frozen=True):
    id: str
    model: str
    at: datetime
    # Empty once the model leaves nothing out any more.
    found: list[Quarantined]


def record_quarantine(connection: Writer, store: Store, model: str, found: Sequence[Quarantined]) -> None:
    """Add a record, unless the model's last one says the same."""
    record = _Record(uuid4().hex, model, datetime.now(timezone.utc), [replace(one, sample=()) for one in found])
    latest, table = _latest(connection, store), store.relation(_TABLE)
    if record.found == (latest[model].found if model in latest else []):
        return
    create_store(connection, store)
    if not latest:
        connection.execute(f"create table if not exists {table} ({_COLUMNS.format(text_type(store.dialect))})")
    rows = [RejectedRow(row.test, index, row.values) for one in found for index, row in enumerate(one.sample)]
    append_rejected(connection, store, record, rows)
    text = msgspec.json.encode(record).decode()
    connection.execute(f"insert into {table} values ({FORMAT}, {store.text(model)}, {store.text(text)})")


def quarantines(
    connection: Connection, project: Project, node_ids: Iterable[str], *, with_samples: bool = False
) -> list[Quarantine]:
    """Return what the last build of each of these models left out, where that was anything."""
    latest = cache(lambda store: _latest(connection, store))
    held = []
    for node in (project.nodes[key] for key in node_ids):
        store = store_of(node, project.adapter) if node.has_table and node.enforced else None
        if store and (record := latest(store).get(node.id)) and record.found:
            rows = read_rejected(connection, store, record) if with_samples else ()
            found = [
                replace(one, sample=[Rejected(row.test, row.values) for row in rows if row.test == one.reason] or ())
                for one in record.found
            ]
            held.append(Quarantine(node.id, record.at, found))
    return held


def _latest(connection: Connection, store: Store) -> dict[str, _Record]:
    if _TABLE not in tables_in(connection, store):
        return {}
    table, records = store.relation(_TABLE), []
    for version, text in connection.query(f"select format_version, record from {table}"):
        check_format(store.path, version, FORMAT)
        records.append(decoded(text, _Record, table))
    return {record.model: record for record in sorted(records, key=lambda record: record.at)}
