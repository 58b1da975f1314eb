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
from dbt_weir.bridge.connection import undisturbed
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.run_connections import ThreadConnection, start_afresh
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
    """Not masked yet, so never stored or logged."""

    test: Any
    sql: str
    names: Sequence[str]
    rows: Sequence[Sequence[object]]


class GateTests:
    """Runs tests on the calling thread's connection, with `subject` in the place of the model."""

    def __init__(self, survey: EvidenceCollector, model: Any, subject: Any) -> None:
        self._survey, self._model = survey, model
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
        """A test can read its own writes just as well uncommitted."""
        if not _MAY_COMMIT.search(script):
            return script
        found = statements(script, engine_for(self._survey.adapter.type()).dialect.name)
        if not any(one.commits for one in found):
            return script
        kept = [one.text for one in found if not one.commits and one.verb not in ("begin", "start")]
        return "\n;\n".join(kept) or "select 1 where false"

    def _result(self, test: Any) -> TestResult:
        try:
            # Storing its failures would commit.
            compiled, manifest = self._compile(test, store_failures=False)
            runner: Any = TestRunner(self._survey.config, self._survey.adapter, compiled, 0, 0)
            data = runner.execute_data_test(compiled, manifest)
        except Exception as error:
            # That says nothing of the rows, so it is no rejection.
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
            # A test that is told so selects whole rows, where it would otherwise select one column.
            sql = self._compile(test, store_failures=True)[0].compiled_code
            query = f"select * from (\n{sql}\n) rejected limit {MOST_ROWS}"
            self._samples.append(_Sample(test, sql, *ThreadConnection(self._survey.adapter).fetch(query)))
        except Exception:
            # The rejection stands without its rows, and its transaction is to be rolled back anyway.
            return False
        return True

    def rejected_rows(self) -> list[RejectedRow]:
        project = self._survey.as_seen() if self._samples else self._survey.project
        found: list[RejectedRow] = []
        for sample in self._samples:
            test = sample.test
            sql = sample.sql.replace(self._name(self._subject), self._name(self._model))
            parents = [key for key in dict.fromkeys(test.depends_on.nodes) if key in project.nodes]
            shown = shown_columns_of_test(project, test.unique_id, sql, parents)
            found += masked(test.unique_id, sample.names, sample.rows, shown)
        return found

    def _name(self, model: Any) -> str:
        return str(self._survey.adapter.Relation.create_from(self._survey.config, model))

    def _compile(self, original: Any, *, store_failures: bool) -> tuple[Any, Any]:
        real = self._survey.manifest

        def ephemeral_parents(node_id: str) -> list[str]:
            parents = real.nodes[node_id].depends_on_nodes
            return [key for key in parents if key in real.nodes and real.nodes[key].is_ephemeral_model]

        # dbt compiles a test and its ephemeral parents in place.
        own = {key: uncompiled(real.nodes[key]) for key in reach([original.unique_id], ephemeral_parents)}
        test = own[original.unique_id]
        test.config.store_failures = store_failures
        manifest = with_nodes(real, ChainMap({**own, self._model.unique_id: self._subject}, real.nodes))
        return NoFiles(self._survey.config).compile_node(test, manifest, write=False), manifest


def examine(survey: EvidenceCollector, test: Any, model_id: str) -> GateTests:
    """Run one test of that model on the tables as they are committed, apart from any model's transaction."""
    model = survey.manifest.nodes[model_id]
    exam = GateTests(survey, model, model)

    def run() -> None:
        try:
            exam.run([test])
        except QueryError as error:
            exam.results.append(TestResult(test.unique_id, test.name, Verdict.ERROR, note=str(error)))
        finally:
            start_afresh(survey.adapter)

    undisturbed(survey.adapter, run)
    return exam
