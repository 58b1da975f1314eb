"""What kind of run a dbt command is. A weir command that runs dbt in its own process hands this to the runner."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from dbt_weir.state.releases.records import Release
    from dbt_weir.warehouses.relation import Relation


class RunKind(Enum):
    # A run of the pipeline.
    ORDINARY = "ordinary"
    # Each model stops once its tests have run, and nothing is published. The project need not have opted in.
    TRY = "try"
    # One partition of one model is replaced, through the publication gate.
    BACKFILL = "backfill"
    # The models are built in a scratch area, so nothing is checked, gated or recorded.
    REPLAY = "replay"
    # dbt only reads, so nothing is checked, gated or recorded.
    ANALYSIS = "analysis"


class Backfill(Protocol):
    """What the publication gate needs in order to replace one partition of a model."""

    node_id: str
    # Whether the gate may keep a copy of the table after this partition.
    keep: bool

    def stamped(self, release: "Release") -> "Release":
        """Return the release as a backfill records it."""

    def refusal(self, release: "Release", *, limited: bool) -> str:
        """Return why this run cannot replace the partition, or "" if it can."""

    def run(self, model: Any, execute: Callable[[], Any]) -> Any:
        """Have dbt's `execute` write the partition's new rows."""

    def take(self, stage: "Relation", key: Any) -> str:
        """Check the rows that the gate has staged. Return the SQL condition that a row lies in the partition."""


@dataclass(frozen=True)
class BuildMode:
    """Make a new one for each dbt command."""

    kind: RunKind = RunKind.ORDINARY
    backfill: Backfill | None = None
    # In a try, the gate adds here what became of each model or batch.
    tries: list[Any] = field(default_factory=list)
    # It sees the connection's name and each statement before any thread sends it, and may raise.
    screen: Callable[[str, str], None] | None = None
    # What the hooks that weir gives a model can call, as `modules.weir.handler(key)`.
    handlers: dict[str, object] = field(default_factory=dict)

    @property
    def is_ordinary(self) -> bool:
        return self.kind is RunKind.ORDINARY

    @property
    def is_try(self) -> bool:
        return self.kind is RunKind.TRY

    @property
    def changes_tables(self) -> bool:
        """Whether the run may change the project's own tables. If not, the project's hooks do not run either."""
        return self.kind in (RunKind.ORDINARY, RunKind.BACKFILL)

    @contextmanager
    def handling(self, key: str, handler: object) -> Iterator[None]:
        """Let hooks reach `handler` until the block ends."""
        self.handlers[key] = handler
        try:
            yield
        finally:
            del self.handlers[key]
