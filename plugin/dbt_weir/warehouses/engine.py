"""What weir knows about one engine."""

from collections.abc import Callable

from msgspec import Struct

from dbt_weir.sql.dialect import Dialect
from dbt_weir.warehouses.connection import Connection, Estimate, Merge
from dbt_weir.warehouses.strategies import STANDARD, Strategies

DryRun = Callable[[Connection, str, Merge | None], Estimate]


class Engine(Struct, frozen=True, kw_only=True):
    title: str
    dialect: Dialect
    # The dotted config keys that partition a table here. Another adapter's keys mean nothing.
    partition_config: tuple[str, ...] = ()
    strategies: Strategies = STANDARD
    # False where we have no file for the adapter, so that its pruning rules and type names are not known.
    known: bool = True
    # Any other engine may bill for each byte read. Trino does where it is Athena or Starburst Galaxy.
    reads_are_free: bool = False
    dry_run: DryRun | None = None
