"""Where a dbt target keeps its suppression record and its receipts."""

from typing import Any

from dbt_weir.operations.erase.ledger import ledger_of
from dbt_weir.operations.releases.store import Store


def target_ledger(config: Any) -> Store:
    return ledger_of(config.credentials.type, config.credentials.database or "", config.credentials.schema)
