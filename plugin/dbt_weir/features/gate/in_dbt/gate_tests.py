"""A model's own tests, compiled and run by dbt itself on rows that readers cannot see yet."""

import copy
import re
from collections import ChainMap
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.bridge.branches import NoFiles, uncompiled, with_nodes
from dbt_weir.bridge.commit_guard import held_open, rewriting
from dbt_weir.bridge.compat import TestRunner
from dbt_weir.bridge.connection import ThreadConnection, start_afresh, undisturbed
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.features.gate.in_dbt.dbt_nodes import dbt_relation
from dbt_weir.project.graph import reach
from dbt_weir.reports.masking import masked, shown_columns_of_test
from dbt_weir.reports.rejected_rows import RejectedRow
from dbt_weir.sql.hook_statements import statements
from dbt_weir.state.releases.records import TestResult, Verdict
from dbt_weir.state.releases.rejected import MOST_ROWS
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.errors import CONNECTION_LOST, is_lost, without_data
from dbt_weir.warehouses.registry import engine_for

_MAY_COMMIT = re.compile(r"\bcommit\b|;\s*end\b", re.IGNORECASE)
_ROLLS_BACK = "sends a ROLLBACK of its own"


class _Sample(Struct, frozen=True):
    """Rows that failed a test. They are not masked yet, so they must never be stored or logged."""

    test: Any
    sql: str
    names: Sequence[str]
    rows: Sequence[Sequence[object]]


class GateTests:
    """Runs tests on the calling thread's connection, with the node `subject` in the place of the model."""

    def __init__(self, collector: EvidenceCollector, model: Any, subject: Any) -> None:
        self._collector, self._model = collector, model
        self._subject = copy.copy(subject)
        # Under --defer, dbt would test production's table in place of one that it has not seen built.
        self._subject.defer_relation = None
        self._samples: list[_Sample] = []
        self.results: list[TestResult] = []
        # dbt's own result of each test that did not fail.
        self.passes: dict[str, Any] = {}

    def run(self, tests: Sequence[Any]) -> None:
        for test in tests:
            with held_open() as refused, rewriting(self._without_commits):
                result = self._result(test)
            self.results.append(replace(result, verdict=Verdict.NOT_GATING, note=_ROLLS_BACK) if refused else result)
            # The error has ended the transaction, and with it the rows to test.
            if self.results[-1].verdict is Verdict.ERROR:
                return
        with held_open(), rewriting(self._without_commits):
            for test, result in zip(tests, self.results, strict=True):
                if result.verdict is Verdict.FAIL and not self._sample(test):
                    return

    def _without_commits(self, script: str) -> str:
        """Leave out a test's own BEGIN and COMMIT. It can read what it wrote just as well uncommitted."""
        if not _MAY_COMMIT.search(script):
            return script
        found = statements(script, engine_for(self._collector.adapter.type()).dialect.name)
        if not any(one.commits for one in found):
            return script
        kept = [one.text for one in found if not one.commits and one.verb not in ("begin", "start")]
        return "\n;\n".join(kept) or "select 1 where false"

    def _result(self, test: Any) -> TestResult:
        try:
            # Storing its failures would commit.
            compiled, manifest = self._compile(test, store_failures=False)
            runner: Any = TestRunner(self._collector.config, self._collector.adapter, compiled, 0, 0)
            data = runner.execute_data_test(compiled, manifest)
        except Exception as error:
            # A lost connection says nothing about the rows, so it does not reject them.
            if is_lost(error):
                raise QueryError(CONNECTION_LOST) from None
            return TestResult(test.unique_id, test.name, Verdict.ERROR, note=without_data(str(error)))
        if data.should_error:
            return TestResult(
                test.unique_id, test.name, Verdict.FAIL, data.failures, f"fails if {test.config.error_if}"
            )
        self.passes[test.unique_id] = data
        return TestResult(test.unique_id, test.name, Verdict.WARN if data.should_warn else Verdict.PASS, data.failures)

    def _sample(self, test: Any) -> bool:
        try:
            # With store_failures, a generic test selects whole rows and not just one column.
            sql = self._compile(test, store_failures=True)[0].compiled_code
            query = f"select * from (\n{sql}\n) rejected limit {MOST_ROWS}"
            self._samples.append(_Sample(test, sql, *ThreadConnection(self._collector.adapter).fetch(query)))
        except Exception:
            # The model is rejected even with no sample, and its transaction is about to be rolled back anyway.
            return False
        return True

    def rejected_rows(self) -> list[RejectedRow]:
        project = self._collector.as_seen() if self._samples else self._collector.project
        found: list[RejectedRow] = []
        for sample in self._samples:
            test = sample.test
            subject, model = (str(dbt_relation(self._collector, node)) for node in (self._subject, self._model))
            sql = sample.sql.replace(subject, model)
            parents = [key for key in dict.fromkeys(test.depends_on.nodes) if key in project.nodes]
            shown = shown_columns_of_test(project, test.unique_id, sql, parents)
            found += masked(test.unique_id, sample.names, sample.rows, shown)
        return found

    def _compile(self, original: Any, *, store_failures: bool) -> tuple[Any, Any]:
        real = self._collector.manifest

        def ephemeral_parents(node_id: str) -> list[str]:
            parents = real.nodes[node_id].depends_on_nodes
            return [key for key in parents if key in real.nodes and real.nodes[key].is_ephemeral_model]

        # dbt compiles a test and its ephemeral parents in place.
        own = {key: uncompiled(real.nodes[key]) for key in reach([original.unique_id], ephemeral_parents)}
        test = own[original.unique_id]
        test.config.store_failures = store_failures
        manifest = with_nodes(real, ChainMap({**own, self._model.unique_id: self._subject}, real.nodes))
        return NoFiles(self._collector.config).compile_node(test, manifest, write=False), manifest


def run_on_committed_tables(collector: EvidenceCollector, test: Any, model_id: str) -> GateTests:
    """Run one test of that model on the tables as they are committed, apart from any model's transaction."""
    model = collector.manifest.nodes[model_id]
    tests = GateTests(collector, model, model)

    def run() -> None:
        try:
            tests.run([test])
        except QueryError as error:
            tests.results.append(TestResult(test.unique_id, test.name, Verdict.ERROR, note=str(error)))
        finally:
            start_afresh(collector.adapter)

    undisturbed(collector.adapter, run)
    return tests
