"""The table of every attempt to publish a model."""

from collections.abc import Iterable

from dbt_weir.state.record_log import RecordLog
from dbt_weir.state.releases.records import CHANGE_THE_TABLE, Outcome, Release, current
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


def latest(connection: Connection, store: Store, model: str) -> Release | None:
    """Return the model's last attempt, from a store that exists."""
    where = f"where model_id = {store.text(model)}"
    last = f"select max(release_number) from {store.relation(HISTORY.name)} {where}"
    attempts = _attempts(HISTORY.select(connection, store, f"{where} and release_number = ({last})"))
    return attempts[-1] if attempts else None


def last_numbers(connection: Connection, store: Store) -> dict[str, int]:
    """Return the number of each model's last attempt, from a store that exists."""
    table = store.relation(HISTORY.name)
    rows = connection.query(f"select model_id, max(release_number) from {table} group by model_id")
    return {model: int(number) for model, number in rows}


def current_releases(connection: Connection, store: Store) -> dict[str, Release | None]:
    """Return the release that readers have of each model in a store that exists, without fetching older attempts."""
    # An attempt that was unsettled may have a second row, which says that it failed and changed nothing.
    settled = ", ".join(store.text(outcome.value) for outcome in CHANGE_THE_TABLE if outcome is not Outcome.UNSETTLED)
    newest = (
        f"select model_id, max(release_number) as newest from {store.relation(HISTORY.name)}"
        f" where outcome in ({settled}) group by model_id"
    )
    clauses = (
        f"attempts left join ({newest}) changed on attempts.model_id = changed.model_id"
        " where release_number >= coalesce(newest, 0)"
    )
    by_model: dict[str, list[Release]] = {}
    for release in _attempts(HISTORY.select(connection, store, clauses)):
        by_model.setdefault(release.model, []).append(release)
    return {model: current(history) for model, history in by_model.items()}


def _attempts(rows: Iterable[Release]) -> list[Release]:
    """Keep the last row of each attempt, and sort them."""
    by_id: dict[str, Release] = {}
    for release in rows:
        # Of two rows that both say `unsettled`, the one with a failed test is the later.
        is_later = release.outcome is not Outcome.UNSETTLED or any(test.blocks for test in release.tests)
        if release.id not in by_id or is_later:
            by_id[release.id] = release
    return sorted(by_id.values(), key=lambda release: (release.number, release.at))
