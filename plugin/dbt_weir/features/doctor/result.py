"""What `weir doctor` found on one target."""

from collections.abc import Sequence

from msgspec import Struct

from dbt_weir.state.self_test.run import Outcome, Status
from dbt_weir.warehouses.engine import Engine


class Diagnosis(Struct, frozen=True):
    target: str
    adapter: str
    engine: Engine
    outcomes: Sequence[Outcome]

    @property
    def decision(self) -> str:
        statuses = {outcome.status for outcome in self.outcomes} - {Status.UNSUPPORTED}
        return "blocked" if Status.FAILS in statuses else "approved" if statuses == {Status.WORKS} else "not-verified"
