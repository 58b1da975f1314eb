"""The record of attempts. Rows are only ever added, since inserts are the one write that cannot conflict."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from dbt_weir.errors import check_format
from dbt_weir.state.releases.records import CHANGE_THE_TABLE, Outcome, Release, current
from dbt_weir.state.releases.store import FORMAT, HISTORY, Store, decoded, tables_in
from dbt_weir.warehouses.connection import Connection, Writer


def append(connection: Writer, store: Store, release: Release) -> None:
    """Call it in the transaction that changes the table. With none, append it as UNSETTLED first, and again after."""
    texts = (release.id, release.outcome.value, msgspec.json.encode(release).decode())
    values = ", ".join((str(FORMAT), store.text(release.model), str(release.number), *map(store.text, texts)))
    columns = "format_version, model_id, release_number, release_id, outcome, record"
    connection.execute(f"insert into {store.relation(HISTORY)} ({columns}) values ({values})")


def read_history(connection: Connection, store: Store, model: str) -> list[Release]:
    """Each attempt once, oldest first. Empty where there is no store."""
    if HISTORY not in tables_in(connection, store):
        return []
    rows = connection.query(
        f"select format_version, record from {store.relation(HISTORY)} where model_id = {store.text(model)}"
    )
    return _attempts(rows, store)


def latest(connection: Connection, store: Store, model: str) -> Release | None:
    """The model's last attempt, in a store that exists."""
    rows = f"from {store.relation(HISTORY)} where model_id = {store.text(model)}"
    last = f"select format_version, record {rows} and release_number = (select max(release_number) {rows})"
    return next(reversed(_attempts(connection.query(last), store)), None)


def last_numbers(connection: Connection, store: Store) -> dict[str, int]:
    """The number of each model's latest attempt, in a store that exists."""
    rows = connection.query(f"select model_id, max(release_number) from {store.relation(HISTORY)} group by model_id")
    return {model: int(number) for model, number in rows}


def current_releases(connection: Connection, store: Store) -> dict[str, Release | None]:
    """What readers have of each model in a store that exists, without fetching all of their history."""
    table = store.relation(HISTORY)
    # An attempt that was unsettled and then failed harmlessly has a second row, which says so.
    changes = ", ".join(store.text(outcome.value) for outcome in CHANGE_THE_TABLE if outcome is not Outcome.UNSETTLED)
    rows = connection.query(
        f"select format_version, record from {table} attempts left join ("
        f"select model_id, max(release_number) as newest from {table} where outcome in ({changes}) group by model_id"
        ") changed on attempts.model_id = changed.model_id where release_number >= coalesce(newest, 0)"
    )
    by_model: dict[str, list[Release]] = {}
    for release in _attempts(rows, store):
        by_model.setdefault(release.model, []).append(release)
    return {model: current(history) for model, history in by_model.items()}


def _attempts(rows: Iterable[Sequence[Any]], store: Store) -> list[Release]:
    by_id: dict[str, Release] = {}
    for version, record in rows:
        check_format(store.path, version, FORMAT)
        release = decoded(record, Release, store.relation(HISTORY))
        # Of two rows that both say `unsettled`, the one with a failed test is the later.
        is_later = release.outcome is not Outcome.UNSETTLED or any(test.bars for test in release.tests)
        if release.id not in by_id or is_later:
            by_id[release.id] = release
    return sorted(by_id.values(), key=lambda release: (release.number, release.at))
