"""The gate's own test: no release may hold a person who was erased."""

from collections.abc import Callable, Iterator
from functools import partial

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import holding
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.run_connections import ThreadConnection, committed
from dbt_weir.errors import InputError
from dbt_weir.project.model import Erasure, Node
from dbt_weir.state.erasures.suppression_list import Finder, applies_record, erased_subjects, erasure_store
from dbt_weir.state.releases.records import STAYS_ERASED, TestResult, Verdict
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.erasing import erasing_for
from dbt_weir.warehouses.quoting import quoted

# A subject, the relation to search or None for the model's new rows, and its key columns.
Search = tuple[str, str | None, tuple[str, ...]]


class Erased:
    """Thread-safe. It reads the suppression record once, as the build starts."""

    def __init__(self, survey: EvidenceCollector) -> None:
        self._survey, self._trouble = survey, ""
        self._engine, self._ledger = erasing_for(survey.adapter.type()), erasure_store(survey.config.credentials)
        try:
            self._subjects = committed(survey.adapter, partial(erased_subjects, ledger=self._ledger))
        except (QueryError, InputError) as error:
            self._subjects = {c.subject for n in survey.project.nodes.values() for c in n.columns if c.subject}
            self._trouble = f"the suppression record cannot be used: {' '.join(str(error).split())}"

    def test_of(self, node: Node) -> Callable[[ThreadConnection, str], TestResult] | None:
        """None for a model that can hold nobody who was erased."""

        def find(facts: Facts) -> list[Search]:
            return [search for subject in sorted(self._subjects) for search in _searches(facts, node.id, subject)]

        searches = self._survey.with_facts(find) if self._subjects else []
        return partial(self._test, searches) if searches else None

    def _test(self, searches: list[Search], connection: ThreadConnection, new_rows: str) -> TestResult:
        if self._trouble:
            return TestResult(STAYS_ERASED, STAYS_ERASED, Verdict.ERROR, note=self._trouble)
        for subject, relation, keys in searches:
            finder = Finder(engine=self._engine, ledger=self._ledger, subject=subject)
            erased = finder.erased([quoted(key) for key in keys])
            [(rows,)] = connection.query(f"select count(*) from {relation or new_rows} where {erased}")
            if rows:
                note = f"would bring back an erased {subject}" + (f" from {relation}" if relation else "")
                return TestResult(STAYS_ERASED, STAYS_ERASED, Verdict.FAIL, rows, note)
        return TestResult(STAYS_ERASED, STAYS_ERASED, Verdict.PASS, 0)


def _searches(facts: Facts, node_id: str, subject: str) -> Iterator[Search]:
    """A model with data that none of its keys finds is judged by the nearest tables above it in which one does."""
    from dbt_weir.features.erase.column_owners import unkeyed_columns

    pending, seen = [node_id], {node_id}
    while pending:
        node = facts.model(pending.pop()).node
        held = holding(facts, node.id)
        # A model reads a source or a seed without the erased people, whatever it holds.
        if not node.has_query or held.strategy is Erasure.SHRED or subject not in held.subjects:
            continue
        if (keys := held.keys(subject)) and node.materialized != "ephemeral":
            # A deferred parent is read under its other name.
            if node.id == node_id or len(node.relations) == 1:
                yield subject, None if node.id == node_id else node.relations[0], keys
            if not unkeyed_columns(facts, node.id, subject):
                continue
        if not applies_record(node):
            pending += set(node.parents) - seen
            seen.update(node.parents)
