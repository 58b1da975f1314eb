"""The receipts of erasures. Rows are only added: one as a run starts, and one as it ends."""

import msgspec

from dbt_weir.errors import InputError, check_format
from dbt_weir.features.erase.report import Receipt, State
from dbt_weir.features.erase.suppression_list import FORMAT, RECEIPTS
from dbt_weir.state.releases.store import Store, decoded, tables_in
from dbt_weir.warehouses.connection import Connection, Writer


def append_receipt(connection: Writer, ledger: Store, receipt: Receipt) -> None:
    values = f"{FORMAT}, {ledger.text(receipt.id)}, {ledger.text(msgspec.json.encode(receipt).decode())}"
    connection.execute(f"insert into {ledger.relation(RECEIPTS)} values ({values})")


def read_receipts(connection: Connection, ledger: Store) -> list[Receipt]:
    """Each run once, oldest first."""
    if RECEIPTS not in tables_in(connection, ledger):
        return []
    by_id: dict[str, Receipt] = {}
    for version, record in connection.query(f"select format_version, record from {ledger.relation(RECEIPTS)}"):
        check_format(ledger.path, version, FORMAT)
        receipt = decoded(record, Receipt, ledger.relation(RECEIPTS))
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
