"""The table of every attempt to publish a model."""

from collections.abc import Iterable

from dbt_weir.state.record_log import RecordLog
from dbt_weir.state.releases.records import CHANGE_THE_TABLE, Outcome, Release
from dbt_weir.state.releases.rejected import REJECTED
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import Connection, Writer

HISTORY = RecordLog(
    "release_history",
    Release,
    lookup={"model_id": "model", "release_number": "number", "release_id": "id", "outcome": "outcome"},
)


def create_store(connection: Writer, store: Store) -> None:
    """Create the tables that an attempt writes to. Two of these at once conflict, so call it before threads start."""
    existing = store.tables(connection)
    for log in (HISTORY, REJECTED):
        if log.name not in existing:
            log.create(connection, store)


def check_writable(connection: Writer, store: Store) -> None:
    """Raise QueryError now, and not inside a model's transaction, if this role may not write to the store."""
    for table in (store.relation(log.name) for log in (HISTORY, REJECTED)):
        connection.execute(f"insert into {table} select * from {table} where 1 = 0")


def append(connection: Writer, store: Store, release: Release) -> None:
    """Call it in the transaction that changes the table. With none, append it as UNSETTLED first, and again after."""
    HISTORY.append(connection, store, release)


def read_history(connection: Connection, store: Store, model: str) -> list[Release]:
    """Return each of the model's attempts once, oldest first."""
    return _attempts(HISTORY.read(connection, store, model_id=model))


def recent_attempts(connection: Connection, store: Store, model: str | None = None) -> dict[str, list[Release]]:
    """Return, by model, the attempts since the last one that surely changed its table, from a store that exists.

    They are enough to find its current release and its last attempt, without fetching years of history.
    """
    # An attempt that was unsettled may have a second row, which says that it failed and changed nothing.
    settled = ", ".join(store.text(outcome.value) for outcome in CHANGE_THE_TABLE if outcome is not Outcome.UNSETTLED)
    only = f" and attempts.model_id = {store.text(model)}" if model else ""
    newest = (
        f"select model_id, max(release_number) as newest from {store.relation(HISTORY.name)} attempts"
        f" where outcome in ({settled}){only} group by model_id"
    )
    clauses = (
        f"attempts left join ({newest}) changed on attempts.model_id = changed.model_id"
        f" where release_number >= coalesce(newest, 0){only}"
    )
    by_model: dict[str, list[Release]] = {}
    for release in _attempts(HISTORY.select(connection, store, clauses)):
        by_model.setdefault(release.model, []).append(release)
    return by_model


def latest(connection: Connection, store: Store, model: str) -> Release | None:
    attempts = recent_attempts(connection, store, model).get(model)
    return attempts[-1] if attempts else None


def _attempts(rows: Iterable[Release]) -> list[Release]:
    """Keep the last row of each attempt, and sort them."""
    by_id: dict[str, Release] = {}
    for release in rows:
        # Of two rows that both say `unsettled`, the one with a failed test is the later.
        is_later = release.outcome is not Outcome.UNSETTLED or any(test.blocks for test in release.tests)
        if release.id not in by_id or is_later:
            by_id[release.id] = release
    return sorted(by_id.values(), key=lambda release: (release.number, release.at))
