"""Turns one run of an incremental model into the replacement of a partition, inside the gate's transaction or stage."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.compat import Hook, get_adapter_by_type
from dbt_weir.bridge.messages import WeirError
from dbt_weir.features.backfill import staged
from dbt_weir.features.backfill.partitions import spelled
from dbt_weir.features.backfill.swap import Swap, SwapError
from dbt_weir.state.releases.records import BACKFILL, GateStrategy, Release, Window
from dbt_weir.warehouses.connection import QueryError, Writer


@dataclass
class Replacement:
    """As the mode's `backfill`, the gate takes the model whatever weir.yml says, and records it as a backfill."""

    node_id: str
    adapter: str
    swap: Swap
    mark: Mapping[str, object]
    definition: str
    inputs: str
    keep: bool
    # Why it was stopped here. dbt would not pass that on from a microbatch.
    error: str = ""
    _query: str | None = None
    _header: str = ""
    _others: int = 0
    _protected: int = 0
    _stage: str = ""

    @property
    def is_staged(self) -> bool:
        return self.swap.rewrites.exchange is not None

    def hook_into(self, model: Any) -> None:
        """In the manifest, so that a run that the gate does not see stops at the first hook."""
        model.config.pre_hook.insert(0, Hook("{% do modules.weir.replacement().begin() %}"))
        model.config.pre_hook.append(Hook("{% do modules.weir.replacement().clear() %}"))
        # Before the user's, which may have their reasons to change other rows.
        model.config.post_hook.insert(0, Hook("{% do modules.weir.replacement().confirm() %}"))

    def stamped(self, release: Release) -> Release:
        """The hooks and the window's vars are no change to the model."""
        return replace(
            release,
            action="backfill",
            definition=self.definition,
            inputs=self.inputs,
            window=Window(spelled(self.swap.partition.start), spelled(self.swap.partition.end)),
            detail={**release.detail, BACKFILL: self.mark},
        )

    def refusal(self, release: Release, *, limited: bool) -> str:
        if limited or release.rebuilt:
            self.error = "this run would not add to the table: unset DBT_FULL_REFRESH, DBT_EMPTY and DBT_SAMPLE"
        elif self.is_staged and release.way is not GateStrategy.STAGE:
            self.error = f"a backfill needs a stage here, but {release.note}"
        elif not self.is_staged and release.way is not GateStrategy.TRANSACTION:
            self.error = "a backfill needs the model, its hooks and the gate to run in one transaction, and they do not"
        return self.error

    def run(self, model: Any, execute: Callable[[], Any]) -> Any:
        """dbt writes the rows that `clear` has computed and checked."""
        before = model.config, model.compiled_code
        self._query, self._header = model.compiled_code, model.config.get("sql_header") or ""
        model.config, model.compiled_code = copy.deepcopy(model.config), self.swap.held_rows
        model.config["sql_header"] = None
        if self.is_staged:
            # The gate has pointed dbt at the stage. It is to write no row, since `confirm` writes them all at once.
            model.compiled_code = f"{self._query} where false"
            model.config.incremental_strategy, model.config.unique_key = "append", None
        try:
            return execute()
        finally:
            model.config, model.compiled_code = before

    def begin(self) -> None:
        with self._connection() as connection:
            if self._query is None:
                raise SwapError("the gate did not start, so the partition was left alone. `dbt build` says why")
            if not self.is_staged:
                self._others = self.swap.count_others(connection)

    def clear(self) -> None:
        if self.is_staged:
            return
        assert self._query is not None
        with self._connection() as connection:
            self.swap.require_others(connection, self._others)
            if self._header.strip():
                connection.execute(self._header)
            self._protected = self.swap.clear(connection, self._query)

    def take(self, stage: str, key: Any) -> str:
        """Check the rows that the gate has staged. Return the condition that a row lies in the partition."""
        with self._connection() as connection:
            staged.vet(connection, self.swap, stage, key)
        self._stage = stage
        return self.swap.within(self.swap.partition)

    def confirm(self) -> None:
        with self._connection() as connection:
            if self.is_staged:
                staged.publish(connection, self.swap, self._stage, self.adapter)
            else:
                self.swap.confirm(connection, self._protected)

    @contextmanager
    def _connection(self) -> Iterator[Writer]:
        # Imported here, since that module needs this one.
        from dbt_weir.bridge.run_connections import ThreadConnection

        adapter: Any = get_adapter_by_type(self.adapter)
        if not adapter.connections.get_thread_connection().transaction_open:
            adapter.connections.begin()
        try:
            yield ThreadConnection(adapter)
        except (SwapError, QueryError) as error:
            self.error = str(error)
            raise WeirError(self.error) from None
