"""The result of a replay."""

from msgspec import Struct

from dbt_weir.checks.findings import Audit
from dbt_weir.checks.rules.replay import Replayed


class SkippedHook(Struct, frozen=True):
    # None for the project's on-run-start and on-run-end.
    node: str | None
    kind: str
    # As written, before any variable or secret is filled in.
    sql: str
    # Whether it may change the rows of its model, so that the model gives other rows without it.
    changes_rows: bool = False


class Replay(Struct, frozen=True, kw_only=True):
    audit: Audit
    models: tuple[Replayed, ...] = ()
    deliveries: int = 0
    # None if no row was delayed or repeated.
    seed: int | None = None
    # The sources with no arrival time, which came whole with the first delivery.
    untimed: tuple[str, ...] = ()
    hooks: tuple[SkippedHook, ...] = ()
