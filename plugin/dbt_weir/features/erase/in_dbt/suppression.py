"""Where a dbt target keeps its suppression record and its receipts."""

from typing import Any

from dbt_weir.features.erase.suppression_list import ledger_of
from dbt_weir.state.releases.store import Store


def target_ledger(config: Any) -> Store:
    return ledger_of(config.credentials.type, config.credentials.database or "", config.credentials.schema)
