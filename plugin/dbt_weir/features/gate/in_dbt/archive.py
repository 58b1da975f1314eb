"""The release stores, as one build uses them."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from threading import Lock
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.messages import say
from dbt_weir.bridge.run_connections import ThreadConnection, committed
from dbt_weir.errors import InputError
from dbt_weir.project.model import Node
from dbt_weir.reports.rejected_rows import RejectedRow
from dbt_weir.reports.terminal import safe
from dbt_weir.state.releases import history, kept
from dbt_weir.state.releases.history import HISTORY, check_writable, create_store
from dbt_weir.state.releases.records import CHANGE_THE_TABLE, Outcome, Release, current
from dbt_weir.state.releases.rejected import append_rejected
from dbt_weir.state.store import Store, store_of
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.relation import Relation


class Archive:
    """Thread-safe. A store that cannot be used is reported, and stops no model."""

    def __init__(self, adapter: Any, written: Collection[Node], read: Collection[Node]) -> None:
        self._adapter = adapter
        self._lock = Lock()
        self._numbers: dict[tuple[Store, str], int] = {}
        self._current: dict[tuple[Store, str], Release | None] = {}
        self._writable: set[Store] = set()
        self._written = {node.id for node in written}
        # The models of which an attempt is missing from the record.
        self.unrecorded: set[str] = set()
        to_write = set(map(self._store, written))
        for store in to_write.union(map(self._store, read)):
            try:
                committed(adapter, partial(self._open, store, store in to_write))
            except (QueryError, InputError) as error:
                say(safe(f"releases are not recorded in {store.schema}: {error}"))
                self._writable.discard(store)
        self.unrecorded = {node.id for node in written if not self.store(node)}

    def _open(self, store: Store, write: bool, connection: ThreadConnection) -> None:
        if write:
            create_store(connection, store)
            check_writable(connection, store)
            self._numbers.update({(store, key): n for key, n in history.last_numbers(connection, store).items()})
            self._writable.add(store)
        if write or HISTORY.exists(connection, store):
            self._current.update({(store, key): r for key, r in history.current_releases(connection, store).items()})

    def _store(self, node: Node) -> Store:
        return store_of(node, self._adapter.type())

    def store(self, node: Node) -> Store | None:
        """Where the model's attempts are recorded, if they are."""
        return store if node.id in self._written and (store := self._store(node)) in self._writable else None

    def next_number(self, node: Node) -> int:
        key = self._store(node), node.id
        with self._lock:
            self._numbers[key] = self._numbers.get(key, 0) + 1
            return self._numbers[key]

    def current(self, node: Node) -> Release | None:
        return self._current.get((self._store(node), node.id))

    def settled(self, node: Node, release: Release) -> None:
        if release.outcome in CHANGE_THE_TABLE:
            self._current[self._store(node), node.id] = current([release]) if self.store(node) else None

    def record(self, node: Node, release: Release, rows: Sequence[RejectedRow] = ()) -> bool:
        def write(connection: ThreadConnection, store: Store) -> None:
            append_rejected(connection, store, release, rows)
            history.append(connection, store, release)

        return self.write(node, f"attempt {release.number} was not recorded", write)

    def holds(self, node: Node, release: Release) -> bool:
        store = self.store(node)
        attempts = store and committed(self._adapter, lambda c: history.read_history(c, store, node.id))
        return any(attempt.id == release.id for attempt in attempts or ())

    def publish(self, node: Node, release: Release, *, keep: bool) -> Release:
        """Record an unsettled attempt as published, and return it as the record now has it."""
        published = replace(release, outcome=Outcome.PUBLISHED)

        def write(connection: ThreadConnection, store: Store) -> None:
            nonlocal published
            published = (
                kept.keep(connection, store, published, Relation.parse(node.relations[0])) if keep else published
            )
            history.append(connection, store, published)

        if not self.write(node, "the release was not recorded", write):
            return replace(release, outcome=Outcome.UNSETTLED)
        if published.kept:
            self.prune(node)
        return published

    def prune(self, node: Node) -> None:
        def drop(connection: ThreadConnection, store: Store) -> None:
            kept.prune(
                connection, store, history.read_history(connection, store, node.id), node.monitoring.keep_releases
            )

        self.write(node, "older releases were not dropped", drop)

    def write(self, node: Node, otherwise: str, work: Callable[[ThreadConnection, Store], object]) -> bool:
        """Do and commit the work, apart from the model's transaction. Return whether nothing went wrong."""
        if store := self.store(node):
            try:
                committed(self._adapter, lambda connection: work(connection, store))
            except (QueryError, InputError) as error:
                say(safe(f"{node.name}: {otherwise}: {error}"))
                self.unrecorded.add(node.id)
                return False
        return True
