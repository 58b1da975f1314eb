"""Estimates what one run of a model would read, with the window that it would really have."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge import lookups
from dbt_weir.bridge.branches import BranchError, Branches
from dbt_weir.bridge.compat import Batch
from dbt_weir.bridge.connection import AdapterConnection
from dbt_weir.bridge.destinations import destination_of
from dbt_weir.project.model import Node
from dbt_weir.sql.view_text import with_views_written_out
from dbt_weir.warehouses.connection import Accuracy, Estimate, QueryError
from dbt_weir.warehouses.engine import Operation
from dbt_weir.warehouses.estimates import total, with_lookups
from dbt_weir.warehouses.registry import engine_for

# A first build can have thousands of batches. Past this many, a sample stands for them.
_MOST_BATCHES = 32


class DryRuns:
    def __init__(
        self,
        adapter: Any,
        branches: Branches,
        outdated_views: Callable[[Node], list[str]],
        unconfirmed_views: Callable[[Node], list[Node]] = lambda _: [],
    ) -> None:
        self._engine = engine_for(adapter.type())
        self._adapter = adapter
        self._branches = branches
        self._outdated_views = outdated_views
        self._unconfirmed_views = unconfirmed_views

    def estimate(
        self, node: Node, *, rebuild: bool, sql: str | None = None, batches: Sequence[Batch] = ()
    ) -> Estimate | None:
        """Size a full refresh or an ordinary run. `sql` or `batches` say what it will run, where that is known."""
        if not self._engine.can(Operation.DRY_RUN) or node.python:
            return None
        incremental = node.incremental is not None and not rebuild
        if incremental and not self._branches.is_built(node.id):
            return _unknown("its ordinary run cannot be sized before its first build")
        if incremental and node.incremental and not node.incremental.is_known:
            return _unknown(f"weir does not know what the strategy {node.incremental.strategy} reads of its table")
        if not node.is_inlined and (views := self._outdated_views(node)):
            return _unknown(f"it reads a view that has changed since it was built: build {', '.join(views)} first")
        try:
            if self._branches.is_batched(node.id):
                return self._all_batches(node, incremental, batches)
            sql = sql or self._branches.compile(node.id, incremental=incremental, analysis=False)
            if node.snapshot and self._branches.is_built(node.id):
                return self._snapshot(node, sql)
            return with_lookups(self._size(node, sql, incremental), lookups.read_for(node.id, sql))
        except (BranchError, QueryError) as error:
            return _unknown(f"its dry run failed: {error}")

    def tests(self, node: Node, test_ids: Sequence[str]) -> Estimate | None:
        """Estimate what the model's data tests read together."""
        if not self._engine.can(Operation.DRY_RUN) or not test_ids:
            return None
        try:
            queries = [self._branches.compile(test_id, incremental=False, analysis=False) for test_id in test_ids]
            return total([self._size(node, sql, incremental=False) for sql in queries])
        except (BranchError, QueryError) as error:
            return _unknown(f"the dry run of a test failed: {error}")

    def _snapshot(self, node: Node, sql: str) -> Estimate:
        """dbt compares the query with the table for inserts, updates and deletes, and then it merges."""
        query = self._size(node, sql, incremental=False)
        size = total([query] * 3 + [self._size(node, f"select * from {node.relations[0]}", incremental=False)] * 4)
        note = "dbt may read a snapshot's query three times, and its table four times"
        return size if size.bytes is None else replace(size, accuracy=Accuracy.UPPER_BOUND, note=note)

    def _all_batches(self, node: Node, incremental: bool, batches: Sequence[Batch]) -> Estimate:
        batches = batches or self._branches.batches(node.id, incremental=incremental)
        if len(batches) <= _MOST_BATCHES:
            return total([self._batch(node, incremental, batch) for batch in batches])
        sample = [batches[index * len(batches) // _MOST_BATCHES] for index in range(_MOST_BATCHES)]
        sampled = total([self._batch(node, incremental, batch) for batch in sample])
        # The sample can miss a day that holds most of the rows, but one query over the whole span cannot.
        span = self._batch(node, incremental, (batches[0][0], batches[-1][1]))
        if sampled.bytes is None or span.bytes is None:
            return total([sampled, span])
        size = max(sampled.bytes * len(batches) // len(sample), span.bytes)
        note = f"from {len(sample)} of its {len(batches):,} batches"
        # Even if each batch's figure is a bound, a sample of them is none.
        return Estimate(size, Accuracy.ESTIMATE, span.method, note, span.largest)

    def _batch(self, node: Node, incremental: bool, batch: Batch) -> Estimate:
        sql = self._branches.compile(node.id, incremental=incremental, analysis=False, batch=batch)
        return self._size(node, sql, incremental, batch)

    def _size(self, node: Node, sql: str, incremental: bool, batch: Batch | None = None) -> Estimate:
        adapter = self._adapter
        merge = destination_of(node, adapter, self._branches.config_of(node.id), batch) if incremental else None
        connection = self._engine.dry_run_connection(AdapterConnection(adapter), adapter, node.hooks.sql_header)
        size = self._engine.dry_run(connection, sql, merge)
        if size.bytes is None or node.is_inlined or not (views := self._unconfirmed_views(node)):
            return size
        # The run may read the warehouse's views or, once they are built, the project's. The larger figure holds.
        queries = {
            view.relations[0]: self._branches.compile(view.id, incremental=False, analysis=False) for view in views
        }
        written_out = with_views_written_out(sql, self._engine.dialect.name, queries)
        if written_out == sql:
            return size
        other = self._engine.dry_run(connection, written_out, merge) if written_out else None
        if other is None or other.bytes is None:
            return _unknown(
                f"it reads views that may have changed: build {', '.join(sorted(v.name for v in views))} first"
            )
        return other if other.bytes > size.bytes else size


def _unknown(note: str) -> Estimate:
    return Estimate(None, Accuracy.UNKNOWN, "none", note)
