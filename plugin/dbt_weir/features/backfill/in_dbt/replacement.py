"""Turns one run of an incremental model into the replacement of a partition, inside the gate's transaction or stage."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.compat import Hook, get_adapter_by_type
from dbt_weir.bridge.connection import ThreadConnection
from dbt_weir.bridge.messages import WeirError
from dbt_weir.features.backfill.partitions import spelled
from dbt_weir.features.backfill.swap import NEW_ROWS, Swap, SwapError
from dbt_weir.features.gate.in_dbt.dbt_nodes import edited
from dbt_weir.state.releases.records import BACKFILL, GateStrategy, Release, Window
from dbt_weir.warehouses.connection import QueryError, Writer
from dbt_weir.warehouses.relation import Relation


@dataclass
class Replacement:
    """The `backfill` of a BuildMode. The gate then gates and records the model, whatever weir.yml says."""

    node_id: str
    adapter: str
    swap: Swap
    mark: Mapping[str, object]
    definition: str
    inputs: str
    keep: bool
    # Why the replacement was stopped. dbt's result for a microbatch model would not say.
    error: str = ""
    _query: str | None = None
    _header: str = ""
    # How many rows lay outside the partition before the pre-hooks, and how many dbt must then leave alone.
    _others: int = 0
    _protected: int = 0
    _stage: Relation | None = None
    _foreign_keys: Sequence[tuple[str, str]] = ()

    @property
    def is_staged(self) -> bool:
        return not self.swap.engine.has_transactions

    def hook_into(self, model: Any) -> None:
        """Add the hooks in the manifest, so that a run which the gate does not see stops at the first of them."""
        model.config.pre_hook.insert(0, Hook("{% do modules.weir.replacement().begin() %}"))
        model.config.pre_hook.append(Hook("{% do modules.weir.replacement().clear() %}"))
        # This comes before the user's post-hooks, which may rightly change other rows.
        model.config.post_hook.insert(0, Hook("{% do modules.weir.replacement().confirm() %}"))

    def stamped(self, release: Release) -> Release:
        """The hashes are those from before the backfill added its hooks and vars, which do not change the model."""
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
        elif self.is_staged and release.strategy is not GateStrategy.STAGE:
            self.error = f"a backfill needs a stage here, but {release.note}"
        elif not self.is_staged and release.strategy is not GateStrategy.TRANSACTION:
            self.error = "a backfill needs the model, its hooks and the gate to run in one transaction, and they do not"
        return self.error

    def run(self, model: Any, execute: Callable[[], Any]) -> Any:
        """Have dbt write the rows that `clear` computes and checks, in place of running the model's query."""
        self._query, self._header = model.compiled_code, model.config.get("sql_header") or ""
        with edited(model):
            model.config["sql_header"] = None
            if self.is_staged:
                # The gate has pointed dbt at the stage. dbt is to write no row, since `confirm` writes them all.
                model.compiled_code = f"{self._query} where false"
                self.swap.engine.only_append(model.config)
            else:
                model.compiled_code = f"select * from {NEW_ROWS} where {self.swap.condition}"
            return execute()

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
            # A foreign key would refuse the delete or, with ON DELETE CASCADE, pass it on to another table.
            self._foreign_keys = self.swap.engine.foreign_keys(connection, self.swap.table, own=True)
            for drop, _ in self._foreign_keys:
                connection.execute(drop)
            self._protected = self.swap.clear(connection, self._query)

    def take(self, stage: Relation, key: Any) -> str:
        """Check the rows that the gate has staged. Return the condition that a row lies in the partition."""
        self._stage = stage
        with self._connection() as connection:
            self.swap.check_stage(connection, self._stage, key)
        return self.swap.condition

    def confirm(self) -> None:
        with self._connection() as connection:
            if self.is_staged:
                assert self._stage
                self.swap.publish_stage(connection, self._stage)
            else:
                self.swap.confirm(connection, self._protected)
                for _, add in self._foreign_keys:
                    connection.execute(add)

    @contextmanager
    def _connection(self) -> Iterator[Writer]:
        adapter = get_adapter_by_type(self.adapter)
        if not adapter.connections.get_thread_connection().transaction_open:
            adapter.connections.begin()
        try:
            yield ThreadConnection(adapter)
        except (SwapError, QueryError) as error:
            self.error = str(error)
            raise WeirError(self.error) from None
