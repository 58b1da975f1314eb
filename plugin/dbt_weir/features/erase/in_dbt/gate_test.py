"""The test that the publication gate adds to a model: no release may hold a person who was erased."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import subject_data
from dbt_weir.bridge.connection import committed
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.errors import InputError
from dbt_weir.features.erase.column_owners import unkeyed_columns
from dbt_weir.project.model import Erasure, Node
from dbt_weir.state.erasures.matcher import IdMatcher, calls_erasure_macro
from dbt_weir.state.erasures.suppression_list import erased_subjects, erasure_store
from dbt_weir.state.releases.records import STAYS_ERASED, TestResult, Verdict
from dbt_weir.warehouses.connection import Connection, QueryError
from dbt_weir.warehouses.relation import Relation


class _Search(NamedTuple):
    subject: str
    # An upstream table, or None for the model's new rows.
    relation: Relation | None
    keys: tuple[str, ...]


class Erased:
    """It reads the suppression list once, as the build starts, and any thread may then use it."""

    def __init__(self, collector: EvidenceCollector) -> None:
        self._collector, self._store, self._error = collector, erasure_store(collector.config.credentials), ""
        try:
            self._subjects = sorted(committed(collector.adapter, partial(erased_subjects, store=self._store)))
        except (QueryError, InputError) as error:
            self._subjects = collector.project.subjects
            self._error = f"the suppression list cannot be used: {' '.join(str(error).split())}"

    def test_of(self, node: Node) -> Callable[[Connection, str], TestResult] | None:
        """Return a test that takes the model's new rows, or None if the model can hold nobody who was erased."""

        def find(facts: Facts) -> list[_Search]:
            return [search for subject in self._subjects for search in _searches(facts, node.id, subject)]

        searches = self._collector.with_facts(find) if self._subjects else []
        return partial(self._test, searches) if searches else None

    def _test(self, searches: list[_Search], connection: Connection, new_rows: str) -> TestResult:
        if self._error:
            return TestResult(STAYS_ERASED, STAYS_ERASED, Verdict.ERROR, note=self._error)
        for subject, relation, keys in searches:
            erased = IdMatcher(store=self._store, subject=subject).has_erased_id(keys)
            table = self._store.engine.whole(connection, relation) if relation else new_rows
            [(rows,)] = connection.query(f"select count(*) from {table} where {erased}")
            if rows:
                note = f"would bring back an erased {subject}" + (f" from {relation}" if relation else "")
                return TestResult(STAYS_ERASED, STAYS_ERASED, Verdict.FAIL, rows, note)
        return TestResult(STAYS_ERASED, STAYS_ERASED, Verdict.PASS, 0)


def _searches(facts: Facts, node_id: str, subject: str) -> Iterator[_Search]:
    """If the model has data that none of its keys finds, search the nearest upstream tables in which a key does."""
    pending, seen = [node_id], {node_id}
    while pending:
        node = facts.model(pending.pop()).node
        contents = subject_data(facts, node.id)
        # A source or a seed needs no search, because a model reads it without the erased people.
        if not node.has_query or contents.strategy is Erasure.SHRED or subject not in contents.subjects:
            continue
        if (keys := contents.keys(subject)) and node.materialized != "ephemeral":
            if node.id == node_id:
                yield _Search(subject, None, keys)
            # A deferred parent has a second relation, and the model does not read its first.
            elif len(node.relations) == 1:
                yield _Search(subject, Relation.parse(node.relations[0]), keys)
            if not unkeyed_columns(facts, node.id, subject):
                continue
        if not calls_erasure_macro(node):
            pending += set(node.parents) - seen
            seen.update(node.parents)
