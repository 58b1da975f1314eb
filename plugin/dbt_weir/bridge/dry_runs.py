"""What one run of a model would read, with the window that it would really have."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.branches import Batch, BranchError, Branches
from dbt_weir.bridge.connection import AdapterConnection
from dbt_weir.ports import Accuracy, Estimate, Merge, QueryError
from dbt_weir.project.model import Node
from dbt_weir.warehouses.registry import warehouse_for

# A first build can have thousands of batches. Past this many, a sample stands for them.
_MOST_BATCHES = 32
_MATCHING_STRATEGIES = ("merge", "delete+insert")


class DryRuns:
    def __init__(self, adapter: Any, branches: Branches) -> None:
        self._dry_run = warehouse_for(adapter.type()).dry_run
        self._connection = AdapterConnection(adapter)
        self._branches = branches

    def estimate(
        self, node: Node, *, rebuild: bool, sql: str | None = None, batches: Sequence[Batch] = ()
    ) -> Estimate | None:
        """Size a full refresh or an ordinary run. `sql` or `batches` say what it will run, where that is known."""
        if self._dry_run is None or node.python:
            return None
        incremental = node.incremental is not None and not rebuild
        if incremental and not self._branches.is_built(node.id):
            return _unknown("its ordinary run cannot be sized before its first build")
        try:
            if self._branches.is_batched(node.id):
                return self._all_batches(node, incremental, batches)
            sql = sql or self._branches.compile(node.id, incremental=incremental, analysis=False)
            return self._dry_run(self._connection, sql, _merge(node) if incremental else None)
        except (BranchError, QueryError) as error:
            return _unknown(f"its dry run failed: {error}")

    def _all_batches(self, node: Node, incremental: bool, batches: Sequence[Batch]) -> Estimate:
        batches = batches or self._branches.batches(node.id, incremental=incremental)
        if len(batches) <= _MOST_BATCHES:
            return _total([self._batch(node, incremental, batch) for batch in batches])
        sample = [batches[index * len(batches) // _MOST_BATCHES] for index in range(_MOST_BATCHES)]
        sampled = _total([self._batch(node, incremental, batch) for batch in sample])
        # The sample can miss a day that holds most of the rows, but one query over the whole span cannot.
        span = self._batch(node, incremental, (batches[0][0], batches[-1][1]))
        if sampled.bytes is None or span.bytes is None:
            return _total([sampled, span])
        size = max(sampled.bytes * len(batches) // len(sample), span.bytes)
        return Estimate(size, Accuracy.ESTIMATE, span.method, f"from {len(sample)} of its {len(batches):,} batches")

    def _batch(self, node: Node, incremental: bool, batch: Batch) -> Estimate:
        assert self._dry_run
        sql = self._branches.compile(node.id, incremental=incremental, analysis=False, batch=batch)
        return self._dry_run(self._connection, sql, None)


def _merge(node: Node) -> Merge | None:
    how = node.incremental
    if how and how.strategy in _MATCHING_STRATEGIES and how.unique_key:
        return Merge(node.relations[0], how.unique_key, how.predicates)
    return None


def _total(estimates: Sequence[Estimate]) -> Estimate:
    weakest = max(estimates, key=lambda estimate: list(Accuracy).index(estimate.accuracy))
    if any(estimate.bytes is None for estimate in estimates):
        return replace(weakest, bytes=None)
    return replace(weakest, bytes=sum(estimate.bytes or 0 for estimate in estimates))


def _unknown(note: str) -> Estimate:
    return Estimate(None, Accuracy.UNKNOWN, "none", note)
