"""What the parts of the gate share during one dbt command, and what other features hand to the gate."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from dbt_weir.bridge.connection import ThreadConnection
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.mode import BuildMode
from dbt_weir.features.gate.in_dbt.history import BuildHistory
from dbt_weir.features.gate.in_dbt.lost_views import LostViews
from dbt_weir.features.gate.in_dbt.scope import Scope
from dbt_weir.project.model import Node
from dbt_weir.state.releases.records import TestResult
from dbt_weir.warehouses.engine import Engine

Execute = Callable[[], Any]
# Given the relation that holds a model's new rows, it says whether they include a person who was erased.
ErasureTest = Callable[[ThreadConnection, str], TestResult]


class ErasureTests(Protocol):
    def test_of(self, node: Node) -> ErasureTest | None: ...


class Checks(Protocol):
    def enforces(self, node: Node) -> bool: ...

    def overrides(self, node: Node, rule: str) -> str | None:
        """Return the reason that WEIR_OVERRIDE gives for letting the model past the rule, if it gives one."""


@dataclass(frozen=True, kw_only=True)
class GateContext:
    collector: EvidenceCollector
    engine: Engine
    mode: BuildMode
    checks: Checks
    history: BuildHistory
    scope: Scope
    views: LostViews
    # Whether a model can be committed first, and restored from a copy if a test then fails.
    can_take_back: bool
    # The nodes that dbt has yet to finish or skip.
    pending: set[str]
    # dbt's result for each test that passed at the gate, so that `dbt build` need not run it again.
    passes: dict[str, Any] = field(default_factory=dict)
