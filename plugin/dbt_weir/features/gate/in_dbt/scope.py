"""Which tests gate which models in this run, and when each can be run."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.bridge.compat import attached_node
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.features.gate.in_dbt.gate_tests import run_on_committed_tables
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Kind, Node
from dbt_weir.state.releases.records import TestResult, Verdict


class GateTest(Struct, frozen=True):
    dbt_node: Any
    # The models of this run that it gates.
    models: frozenset[str]
    # Every node that it reads, also through views, and the seeds that load its sources.
    reads: frozenset[str]
    # Set if it gates nothing in this run.
    why_not_gating: str = ""
    # The names of the tables that it reads and this run does not rebuild, other than its models' ancestors.
    left_out: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return str(self.dbt_node.unique_id)

    @property
    def name(self) -> str:
        return str(self.dbt_node.name)

    @property
    def declared_on(self) -> str | None:
        return attached_node(self.dbt_node)

    def not_gating(self, why: str) -> TestResult:
        return TestResult(self.id, self.name, Verdict.NOT_GATING, note=why)

    def needs_all_rows_of(self, node_id: str) -> bool:
        """Return whether it compares the model with another, so that a table that is half built would fail it."""
        metadata = getattr(self.dbt_node, "test_metadata", None)
        row_by_row = metadata is not None and metadata.name == "relationships" and self.declared_on == node_id
        return sum(key.startswith(("model.", "snapshot.")) for key in self.reads) > 1 and not row_by_row


class Scope:
    """`selected` is all that dbt runs, tests included. With `alone`, as in a backfill, no models change together."""

    def __init__(
        self, collector: EvidenceCollector, selected: Collection[str], gated: Collection[str], *, alone: bool
    ) -> None:
        self._collector, self._selected, self._alone = collector, selected, alone
        self._nodes = nodes = collector.project.nodes
        self._seeds = {node.relations[0].lower(): node.id for node in nodes.values() if node.kind is Kind.SEED}
        self.ancestors = cache(lambda key: reach(nodes[key].parents, lambda other: nodes[other].parents))
        self.tests: list[GateTest] = []
        self._by_model: dict[str, list[GateTest]] = {}
        for _, test in sorted(collector.manifest.nodes.items()) if gated else ():
            is_error = test.resource_type == "test" and test.config.severity.lower() == "error"
            if is_error and (found := self._gate_test(test, frozenset(gated))):
                self.tests.append(found)
                for key in found.models:
                    self._by_model.setdefault(key, []).append(found)

    def tests_of(self, node_id: str) -> list[GateTest]:
        return self._by_model.get(node_id, [])

    def needed_views(self, enforced: Iterable[Node]) -> list[str]:
        """Return the views that are gated or that dbt would skip after a take-back, and all that the tests read."""
        tied = {key for test in self.tests if len(test.reads) > 1 for key in test.models}
        views = (node for node in enforced if node.is_inlined)
        wanted = [node.id for node in views if node.gated or not tied.isdisjoint(self.ancestors(node.id))]
        return [*wanted, *(key for test in self.tests for key in test.reads)]

    def why_not_yet(self, node: Node, test: GateTest, pending: Collection[str]) -> str:
        """Return why the test cannot judge the model's new rows before they are committed, or "" if it can."""
        others = sorted(test.reads - {node.id})
        for other in (self._nodes[key] for key in others if key not in self.ancestors(node.id)):
            if node.id in self.ancestors(other.id):
                return f"needs {other.name}, which is built from {node.name}"
            if other.id in pending or not self.exists(other):
                return f"needs {other.name}, which was not built yet"
        return ""

    def exists(self, node: Node) -> bool:
        # A source may be a file, and dbt has put a deferred model's production table in its place.
        if node.kind is Kind.SOURCE or (len(node.relations) > 1 and node.id not in self._selected):
            return True
        model = self._collector.manifest.nodes[node.id]
        return self._collector.adapter.get_relation(model.database, model.schema, model.alias) is not None

    def _gate_test(self, test: Any, gated: frozenset[str]) -> GateTest | None:
        nodes, declared_on = self._nodes, attached_node(test)
        needs = {key for key in test.depends_on.nodes if key in nodes}
        if declared_on and len(needs) < 2:
            own = frozenset([declared_on])
            return GateTest(test, own, own) if declared_on in gated else None
        named = self._through(needs, ("ephemeral",))
        reads = self._through(named, ("ephemeral", "view"))
        # A test that compares models is about the rows behind a view, and not only about the view's query.
        models = gated & (reads if sum(nodes[key].has_query for key in named) > 1 else named)
        if not models:
            return None
        sources = (nodes[key].relations[0].lower() for key in reads if nodes[key].kind is Kind.SOURCE)
        seeds = (self._seeds[name] for name in sources if name in self._seeds)
        found = GateTest(test, models, frozenset([*reads, *seeds]))
        above = {key for model in models for key in self.ancestors(model)}
        unselected = [nodes[key] for key in sorted(found.reads - above) if key not in self._selected]
        why_not = self._why_not_gating(found, unselected)
        # Such a test is left to the run that builds the model on which it is declared.
        if why_not and declared_on and declared_on not in self._selected:
            return None
        return replace(found, why_not_gating=why_not, left_out=tuple(node.name for node in _tables(unselected)))

    def _through(self, start: Iterable[str], kinds: Collection[str]) -> set[str]:
        nodes = self._nodes
        found = reach(start, lambda key: nodes[key].parents if nodes[key].materialized in kinds else ())
        return {key for key in found if nodes[key].materialized != "ephemeral"}

    def _why_not_gating(self, test: GateTest, unselected: Sequence[Node]) -> str:
        """A table that this run leaves as it is may be out of date, and the test would blame the new rows for that."""
        if missing := next((node for node in unselected if not self.exists(node)), None):
            return f"needs {missing.name}, which was not built yet"
        tables = _tables(unselected)
        # If dbt runs the test and it fails, the command fails, and must not have published what failed.
        if not tables or test.id in self._selected:
            return ""
        for node in tables:
            if parents := test.models & self.ancestors(node.id):
                return f"needs {node.name}, which is built from {self._nodes[min(parents)].name} in another run"
        if test.declared_on not in self._selected and (self._alone or self._fails_already(test)):
            return f"needs {tables[0].name}, which this run does not rebuild"
        return ""

    def _fails_already(self, test: GateTest) -> bool:
        if not all(self.exists(self._nodes[key]) for key in test.reads):
            return False
        return run_on_committed_tables(self._collector, test.dbt_node, min(test.models)).results[0].blocks


def _tables(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.has_query and not node.is_inlined]
