"""Puts back the views that PostgreSQL drops along with a parent that dbt replaces."""

from collections.abc import Collection
from functools import partial
from threading import Lock

from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import say
from dbt_weir.bridge.run_connections import ThreadConnection, committed
from dbt_weir.features.gate import undo
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node
from dbt_weir.reports.terminal import safe
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.definitions import DEFINITIONS, Definition


class LostViews:
    """Thread-safe. It looks after the `wanted` views, and the views that those read."""

    def __init__(self, survey: EvidenceCollector, wanted: Collection[str], selected: Collection[str]) -> None:
        self._survey, self._engine, self._lock = survey, survey.adapter.type(), Lock()
        # Parents first: each view, its definition before the run, and the models of this run that can drop it.
        self._views: list[tuple[Node, Definition, set[str]]] = []
        # The views that are missing, and why they could not be made again.
        self.missing: dict[str, str] = {}
        if wanted and self._engine in DEFINITIONS and DEFINITIONS[self._engine].drops_views:
            committed(survey.adapter, partial(self._save, wanted, selected))

    def _save(self, wanted: Collection[str], selected: Collection[str], connection: ThreadConnection) -> None:
        nodes = self._survey.project.nodes

        def read_by(keys: Collection[str]) -> set[str]:
            return reach(keys, lambda key: nodes[key].parents if nodes[key].is_inlined else ())

        needed = read_by(wanted)
        for node in (node for node in nodes.values() if node.id in needed and node.materialized == "view"):
            above = {key for key in read_by([node.id]) if key in selected}
            if above and (definition := undo.definition_of(connection, node, self._engine)):
                self._views += [(node, definition, above)] if definition.kind == "view" else []

    def put_back(self, changed: Collection[str] | None, pending: Collection[str]) -> None:
        """Make the views again that those models may have dropped, and that this run will not touch again."""
        with self._lock:
            for node, definition, above in self._views:
                if (changed is None or not above.isdisjoint(changed)) and not any(key in pending for key in above):
                    try:
                        committed(self._survey.adapter, partial(self._put_back, node, definition))
                        self.missing.pop(node.id, None)
                    except QueryError as error:
                        self.missing[node.id] = str(error)

    def _put_back(self, node: Node, definition: Definition, connection: ThreadConnection) -> None:
        if undo.definition_of(connection, node, self._engine) is None:
            undo.create(connection, node, self._engine, definition)
            say(safe(f"{node.name} was dropped along with its parent, and has its previous query again"))
        survey = self._survey
        relation = survey.adapter.Relation.create_from(survey.config, survey.manifest.nodes[node.id], type="view")
        survey.adapter.cache_added(relation)
