"""Samples of the rows that failed a test at the gate. Personal columns are masked before they are stored."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import msgspec
from msgspec import Struct

from dbt_weir.errors import check_format
from dbt_weir.state.releases.store import FORMAT, REJECTED, Store, tables_in
from dbt_weir.warehouses.connection import Connection, Writer

MOST_ROWS = 100


class Owner(Protocol):
    """A release, or a record of the quarantine."""

    @property
    def id(self) -> str: ...
    @property
    def model(self) -> str: ...


class RejectedRow(Struct, frozen=True):
    # The test's unique id.
    test: str
    index: int
    # By column, in order, as text.
    values: Mapping[str, str | None]


def append_rejected(connection: Writer, store: Store, release: Owner, rows: Sequence[RejectedRow]) -> None:
    owner = f"{FORMAT}, {store.text(release.model)}, {store.text(release.id)}"
    columns = "format_version, model_id, release_id, test_id, row_index, row_data"
    for start in range(0, len(rows), MOST_ROWS):
        values = ", ".join(
            f"({owner}, {store.text(row.test)}, {row.index}, {store.text(msgspec.json.encode(row.values).decode())})"
            for row in rows[start : start + MOST_ROWS]
        )
        connection.execute(f"insert into {store.relation(REJECTED)} ({columns}) values {values}")


def read_rejected(connection: Connection, store: Store, release: Owner) -> list[RejectedRow]:
    if REJECTED not in tables_in(connection, store):
        return []
    found = []
    for version, test, index, data in connection.query(
        f"select format_version, test_id, row_index, row_data from {store.relation(REJECTED)}"
        f" where release_id = {store.text(release.id)} order by test_id, row_index"
    ):
        check_format(store.path, version, FORMAT)
        found.append(RejectedRow(test, index, msgspec.json.decode(data)))
    return found
