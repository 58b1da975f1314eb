"""What a replay needs from dbt: the project, with everything that it reads and writes moved into the scratch area."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from dbt_weir.features.replay.scratch import Area
from dbt_weir.project.model import Code
from dbt_weir.warehouses.connection import NodeResult


class Source(Struct, frozen=True):
    id: str
    # How SQL reads the user's own rows: a table, or a file.
    original: str
    # Its `loaded_at_field`.
    arrival: str | None
    # The seed that fills its table, which then need not exist.
    seed: str | None = None


class Hook(Struct, frozen=True):
    """A hook that is skipped."""

    # None for the project's on-run-start and on-run-end.
    node: str | None
    kind: str
    sql: str
    # It may change the rows of its model, which is then not the same model without it.
    changes_rows: bool = False


class Period(Struct, frozen=True):
    """The time that a run covers, which picks a microbatch model's batches."""

    # None for the first run.
    since: datetime | None
    until: datetime


class Round(Struct, frozen=True):
    built: Mapping[str, NodeResult]
    rebuilt: Mapping[str, NodeResult]


class ReplayRunner(Protocol):
    """Its methods raise InputError rather than let anything be written outside the scratch area."""

    def source(self, node_id: str) -> Source: ...

    def hooks(self, node_ids: Collection[str]) -> Sequence[Hook]: ...

    def relation(self, node_id: str, area: Area) -> str: ...

    def batch_count(self, node_id: str, until: datetime) -> int:
        """How many batches a full build takes, which is 0 unless the model is built in batches."""

    def build(
        self, node_ids: Collection[str], period: Period, *, afresh: Collection[str] = (), rebuild: Collection[str] = ()
    ) -> Round:
        """Run these nodes, those in `afresh` as a full refresh. Also build those in `rebuild` whole, beside them."""

    def code(self, node_id: str) -> Code:
        """The SQL that the node last ran."""
