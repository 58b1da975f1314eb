"""Puts back the views that PostgreSQL drops along with a parent that dbt replaces."""

from collections.abc import Collection
from functools import partial
from threading import Lock

from dbt_weir.bridge.connection import ThreadConnection, committed
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import say
from dbt_weir.features.gate.in_dbt.dbt_nodes import update_cache
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node
from dbt_weir.reports.terminal import safe
from dbt_weir.state.releases import undo
from dbt_weir.warehouses.catalog import Definition
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.relation import Relation


class LostViews:
    """Thread-safe. It looks after the `wanted` views, and the views that those read."""

    def __init__(self, collector: EvidenceCollector, wanted: Collection[str], selected: Collection[str]) -> None:
        self._collector, self._engine, self._lock = collector, engine_for(collector.project.adapter), Lock()
        # Parents first: each view, its definition before the run, and the models of this run that can drop it.
        self._views: list[tuple[Node, Definition, set[str]]] = []
        # The views that are missing, and why they could not be made again.
        self.missing: dict[str, str] = {}
        if wanted and self._engine.drops_views:
            committed(collector.adapter, partial(self._save, wanted, selected))

    def _save(self, wanted: Collection[str], selected: Collection[str], connection: ThreadConnection) -> None:
        nodes = self._collector.project.nodes

        def through_views(keys: Collection[str]) -> set[str]:
            return reach(keys, lambda key: nodes[key].parents if nodes[key].is_inlined else ())

        needed = through_views(wanted)
        for node in (node for node in nodes.values() if node.id in needed and node.materialized == "view"):
            above = {key for key in through_views([node.id]) if key in selected}
            definition = self._engine.definition(connection, Relation.parse(node.relations[0])) if above else None
            if definition and definition.kind == "view":
                self._views.append((node, definition, above))

    def put_back(self, changed: Collection[str] | None, pending: Collection[str]) -> None:
        """Create the views that the `changed` models may have dropped, unless a pending model could drop them again."""
        with self._lock:
            for node, definition, above in self._views:
                if (changed is None or not above.isdisjoint(changed)) and not any(key in pending for key in above):
                    try:
                        committed(self._collector.adapter, partial(self._put_back, node, definition))
                        self.missing.pop(node.id, None)
                    except QueryError as error:
                        self.missing[node.id] = str(error)

    def _put_back(self, node: Node, definition: Definition, connection: ThreadConnection) -> None:
        view = Relation.parse(node.relations[0])
        if self._engine.definition(connection, view) is None:
            undo.create(connection, self._engine, view, definition)
            say(safe(f"{node.name} was dropped along with its parent, and has its previous query again"))
        update_cache(self._collector, node.id, "view")
