"""The measurements of each run, which have a table of their own beside the releases."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from dbt_weir.project.model import Run
from dbt_weir.state.record_log import RecordLog
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import Connection, Writer


class Profile(Struct, frozen=True, kw_only=True):
    """What the query of the model's table found."""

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
    """One run of a model. Its row count and its time are in the record of its release."""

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


SIGNALS = RecordLog(
    "run_signals", Measured, lookup={"model_id": "model", "release_number": "number", "release_id": "release"}
)


def append_signals(connection: Writer, store: Store, runs: Sequence[Measured]) -> None:
    SIGNALS.create(connection, store)
    SIGNALS.append(connection, store, *runs)


def read_signals(connection: Connection, store: Store, model: str, first_number: int = 0) -> dict[str, Measured]:
    """Return the model's measurements from this attempt on, by the id of their release."""
    if not SIGNALS.exists(connection, store):
        return {}
    where = f"where model_id = {store.text(model)} and release_number >= {first_number}"
    return {run.release: run for run in SIGNALS.select(connection, store, where)}
