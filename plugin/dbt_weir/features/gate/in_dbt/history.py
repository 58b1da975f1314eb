"""Reads and writes the release history during one build."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from threading import Lock
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.connection import ThreadConnection, committed
from dbt_weir.bridge.messages import say
from dbt_weir.errors import InputError
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node, Project
from dbt_weir.reports.rejected_rows import RejectedRow
from dbt_weir.reports.terminal import safe
from dbt_weir.state.releases import history, kept
from dbt_weir.state.releases.records import CHANGE_THE_TABLE, Outcome, Release, current
from dbt_weir.state.releases.rejected import append_rejected
from dbt_weir.state.store import Store, store_of
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.relation import Relation


class BuildHistory:
    """Thread-safe. A store that cannot be used is reported in the log, and stops no model."""

    def __init__(self, adapter: Any, project: Project, recorded: Collection[str], selected: Collection[str]) -> None:
        self._adapter, self._project, self._recorded = adapter, project, recorded
        self._lock = Lock()
        # These three are by the model's unique id.
        self._numbers: dict[str, int] = {}
        self._current: dict[str, Release | None] = {}
        self._stores: dict[str, Store] = {}
        # This build's attempts, by model.
        self.attempts: dict[str, list[Release]] = {}
        written = {key for key in recorded if key in selected}
        by_store: dict[Store, set[str]] = defaultdict(set)
        for key in written.union(*map(self._recorded_parents, written)):
            by_store[store_of(project.nodes[key], project.adapter)].add(key)
        for store, models in by_store.items():
            try:
                committed(adapter, partial(self._open, store, models, models & written))
                self._stores.update(dict.fromkeys(models & written, store))
            except (QueryError, InputError) as error:
                say(safe(f"releases are not recorded in {store.schema}: {error}"))
        # The models that have an attempt which is missing from the history.
        self.unrecorded = written - self._stores.keys()

    def _open(self, store: Store, models: set[str], written: set[str], connection: ThreadConnection) -> None:
        if written:
            history.create_store(connection, store)
            history.check_writable(connection, store)
        if written or history.HISTORY.exists(connection, store):
            for key, attempts in history.recent_attempts(connection, store).items():
                if key in models:
                    self._numbers[key], self._current[key] = attempts[-1].number, current(attempts)

    def _recorded_parents(self, node_id: str) -> list[str]:
        """Return the recorded models whose rows this one reads, directly or through views."""
        nodes = self._project.nodes
        read = reach(nodes[node_id].parents, lambda key: nodes[key].parents if nodes[key].is_inlined else ())
        return sorted(key for key in read if key in self._recorded)

    def store(self, node: Node) -> Store | None:
        """Return where this build records the model's attempts, or None if it does not record them."""
        return self._stores.get(node.id)

    def next_number(self, node: Node) -> int:
        with self._lock:
            self._numbers[node.id] = self._numbers.get(node.id, 0) + 1
            return self._numbers[node.id]

    def current(self, node_id: str) -> Release | None:
        return self._current.get(node_id)

    def upstream(self, node: Node) -> dict[str, str | None]:
        """Return the id of the release that each of the model's recorded parents holds now."""
        releases = {key: self.current(key) for key in self._recorded_parents(node.id)}
        return {key: release.id if release else None for key, release in releases.items()}

    def ended(self, release: Release) -> None:
        self.attempts.setdefault(release.model, []).append(release)
        if release.outcome in CHANGE_THE_TABLE:
            self._current[release.model] = current([release]) if release.model in self._stores else None

    def record(self, node: Node, release: Release, rows: Sequence[RejectedRow] = ()) -> bool:
        def write(connection: ThreadConnection, store: Store) -> None:
            append_rejected(connection, store, release, rows)
            history.append(connection, store, release)

        return self.write(node, f"attempt {release.number} was not recorded", write)

    def has_recorded(self, node: Node, release: Release) -> bool:
        store = self.store(node)
        attempts = store and committed(self._adapter, partial(history.read_history, store=store, model=node.id))
        return any(attempt.id == release.id for attempt in attempts or ())

    def append(self, connection: ThreadConnection, node: Node, release: Release, *, keep: bool = False) -> Release:
        """Record an attempt in the connection's own transaction. With `keep`, copy the model's table first."""
        if store := self.store(node):
            release = kept.keep(connection, store, release, Relation.parse(node.relations[0])) if keep else release
            history.append(connection, store, release)
        return release

    def publish(self, node: Node, release: Release, *, keep: bool) -> Release:
        """Record an unsettled attempt as published, and return it as the history now has it."""
        published = replace(release, outcome=Outcome.PUBLISHED)

        def write(connection: ThreadConnection, store: Store) -> None:
            nonlocal published
            published = self.append(connection, node, published, keep=keep)

        if not self.write(node, "the release was not recorded", write):
            return replace(release, outcome=Outcome.UNSETTLED)
        if published.kept:
            self.drop_old_copies(node)
        return published

    def drop_old_copies(self, node: Node) -> None:
        def drop(connection: ThreadConnection, store: Store) -> None:
            kept.prune(
                connection, store, history.read_history(connection, store, node.id), node.monitoring.keep_releases
            )

        self.write(node, "older releases were not dropped", drop)

    def write(self, node: Node, on_error: str, work: Callable[[ThreadConnection, Store], object]) -> bool:
        """Do the work and commit it, apart from the model's transaction. Return False if it failed."""
        if store := self.store(node):
            try:
                committed(self._adapter, lambda connection: work(connection, store))
            except (QueryError, InputError) as error:
                say(safe(f"{node.name}: {on_error}: {error}"))
                self.unrecorded.add(node.id)
                return False
        return True
