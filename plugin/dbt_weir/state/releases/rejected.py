"""Samples of the rows that failed a test at the gate. Personal columns are masked before they are stored."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from dbt_weir.reports.rejected_rows import RejectedRow
from dbt_weir.state.record_log import RecordLog
from dbt_weir.state.releases.records import Release
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import Connection, Writer

MOST_ROWS = 100


class Owner(Protocol):
    """The release, or the record of a quarantine, that the rows belong to."""

    @property
    def id(self) -> str: ...
    @property
    def model(self) -> str: ...


class _StoredRow(Struct, frozen=True):
    model_id: str
    release_id: str
    test_id: str
    row_index: int
    row_data: Mapping[str, str | None]


REJECTED = RecordLog("rejected_rows", _StoredRow)


def append_rejected(connection: Writer, store: Store, owner: Owner, rows: Sequence[RejectedRow]) -> None:
    stored = (_StoredRow(owner.model, owner.id, row.test, index, row.values) for index, row in enumerate(rows))
    REJECTED.append(connection, store, *stored)


def read_rejected(connection: Connection, store: Store, owner: Owner) -> list[RejectedRow]:
    stored = sorted(REJECTED.read(connection, store, release_id=owner.id), key=lambda row: (row.test_id, row.row_index))
    return [RejectedRow(row.test_id, row.row_data) for row in stored]


def with_test_names(release: Release, rows: Sequence[RejectedRow]) -> list[RejectedRow]:
    """Replace each test's unique id with its name, for a report."""
    names = {test.id: test.name for test in release.tests}
    return [RejectedRow(names.get(row.test, row.test), row.values) for row in rows]
