"""The receipts of erasures. Rows are only added: one as a run starts, and one as it ends."""

from datetime import datetime
from enum import Enum

from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.state.erasures.suppression_list import RECEIPTS
from dbt_weir.state.record_log import RecordLog
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import Connection, Writer


class Copy(Enum):
    SOURCE = "source"
    SEED = "seed"
    SEED_FILE = "seed-file"
    MODEL = "model"
    SNAPSHOT = "snapshot"
    VIEW = "view"
    FILE = "file"
    KEPT_RELEASE = "kept-release"
    # A stage, or dbt's temporary or backup table, that a killed run left.
    LEFTOVER = "leftover"
    STORED_FAILURES = "stored-failures"
    REJECTED_ROWS = "rejected-rows"
    # A table in one of the project's schemas that no node owns.
    UNOWNED = "unowned"
    # The scratch area of a replay that was killed.
    REPLAY = "replay"
    # A DuckDB file, which keeps the bytes of deleted rows until it is written anew.
    DATABASE_FILE = "database-file"


class Action(Enum):
    DELETE = "delete"
    PSEUDONYMISE = "pseudonymise"
    SHRED = "shred"
    # The rows are other people's, and only their references to the person are cleared.
    CLEAR = "clear"
    REBUILD = "rebuild"
    DROP = "drop"
    # It is only read, to see that the person is not there.
    CHECK = "check"


class Step(Struct, frozen=True, kw_only=True):
    node: str | None
    name: str
    relation: str
    kind: Copy
    action: Action
    # The people's rows before the erasure. None where no key finds them.
    rows: int | None = None
    # How many of those rows are other people's, and only refer to them.
    references: int = 0
    # Old Iceberg snapshots before the erasure.
    snapshots: int = 0
    # Why the people may still be there, or in a plan would be, and the fix.
    left: str | None = None
    help: str | None = None


class State(Enum):
    PLANNED = "planned"
    # Written before the first change. One that stays so was killed or is still running.
    UNFINISHED = "unfinished"
    APPROVED = "approved"
    NOT_VERIFIED = "not-verified"


class Receipt(Struct, frozen=True, kw_only=True):
    id: str
    subject: str
    target: str
    at: datetime
    decision: State
    # How many ids were given, and how many of them were new to the suppression record.
    given: int = 0
    added: int = 0
    # Where the ids stood that match no row, such as "line 4".
    unmatched: tuple[str, ...] = ()
    # Since when no key has found these people. A table with no key must have been rebuilt after that.
    erased_at: datetime | None = None
    # The tables that wait for a rebuild, since a model gave somebody's id the same spelling as another person's.
    merged: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()


_LOG = RecordLog(RECEIPTS, Receipt, lookup={"erasure_id": "id"})


def append_receipt(connection: Writer, ledger: Store, receipt: Receipt) -> None:
    _LOG.append(connection, ledger, receipt)


def read_receipts(connection: Connection, ledger: Store) -> list[Receipt]:
    """Each run once, oldest first."""
    by_id: dict[str, Receipt] = {}
    for receipt in _LOG.read(connection, ledger):
        if receipt.id not in by_id or receipt.decision is not State.UNFINISHED:
            by_id[receipt.id] = receipt
    return sorted(by_id.values(), key=lambda receipt: receipt.at)


def open_erasures(receipts: list[Receipt]) -> list[Receipt]:
    """Those that are unfinished or not verified. A run covers all who were erased before, so only the last counts."""
    last = {receipt.subject: receipt for receipt in receipts}
    return [receipt for receipt in last.values() if receipt.decision is not State.APPROVED]


def require_erased(connection: Connection, ledger: Store, copy: str, model: str) -> None:
    """Raise InputError unless this kept release may be restored."""
    for receipt in open_erasures(read_receipts(connection, ledger)):
        if receipt.decision is State.UNFINISHED or any(s.left and copy in s.relation for s in receipt.steps):
            cause = f"was not rolled back, since that release may still hold an erased {receipt.subject}"
            raise InputError(model, cause, f"finish the erasure with `weir erase --subject {receipt.subject} --apply`")
