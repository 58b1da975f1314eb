"""One run's measurements, in a table of their own beside the releases. Rows are only ever added."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import msgspec
from msgspec import Struct

from dbt_weir.errors import check_format
from dbt_weir.project.model import Run
from dbt_weir.sql.quoting import text_type
from dbt_weir.state.releases.store import FORMAT, Store, decoded, tables_in
from dbt_weir.warehouses.connection import Connection, Writer

SIGNALS = "run_signals"
# Trino takes a statement of up to a million characters, and a wide model's record has thousands.
_ROWS_AT_ONCE = 20


class Profile(Struct, frozen=True, kw_only=True):
    """What a look at the table found."""

    # The first day that was read, or None for the whole table.
    since: str | None = None
    rows: int | None = None
    # By column, for those that have any.
    nulls: Mapping[str, int] = {}
    time_column: str | None = None
    # In UTC.
    newest: datetime | None = None
    # Why a part of this is missing. It quotes no data.
    note: str = ""


class Measured(Struct, frozen=True, kw_only=True):
    """Its row count and its time are those of the release."""

    model: str
    # The run's last attempt: a microbatch model has one for each batch.
    number: int
    release: str
    seconds: float | None = None
    tests_run: int = 0
    tests_passed: int = 0
    # Its dates were given on the command line, so it says nothing about an ordinary run.
    by_hand: bool = False
    cost: Run | None = None
    profile: Profile = Profile()


def append_signals(connection: Writer, store: Store, runs: Sequence[Measured]) -> None:
    table = store.relation(SIGNALS)
    if SIGNALS not in tables_in(connection, store):
        text = text_type(store.dialect)
        columns = f"format_version integer, model_id {text}, release_number bigint, release_id {text}, record {text}"
        connection.execute(f"create table if not exists {table} ({columns})")
    for start in range(0, len(runs), _ROWS_AT_ONCE):
        values = ", ".join(_row(store, run) for run in runs[start : start + _ROWS_AT_ONCE])
        names = "format_version, model_id, release_number, release_id, record"
        connection.execute(f"insert into {table} ({names}) values {values}")


def _row(store: Store, run: Measured) -> str:
    record = store.text(msgspec.json.encode(run).decode())
    return f"({FORMAT}, {store.text(run.model)}, {run.number}, {store.text(run.release)}, {record})"


def read_signals(connection: Connection, store: Store, model: str, first_number: int = 0) -> dict[str, Measured]:
    """By release id. Empty for a store from before signals were recorded."""
    if SIGNALS not in tables_in(connection, store):
        return {}
    found = {}
    for version, record in connection.query(
        f"select format_version, record from {store.relation(SIGNALS)}"
        f" where model_id = {store.text(model)} and release_number >= {first_number}"
    ):
        check_format(store.path, version, FORMAT)
        run = decoded(record, Measured, store.relation(SIGNALS))
        found[run.release] = run
    return found
