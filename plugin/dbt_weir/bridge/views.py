"""Tracks whether the views in the warehouse still match the project, since a dry run reads through them."""

from collections.abc import Iterable, Mapping
from typing import Any

from dbt import selected_resources
from msgspec.structs import replace

from dbt_weir.bridge.compat import flag
from dbt_weir.project.evidence import Evidence
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node, Project


class Views:
    def __init__(
        self, config: Any, manifest: Any, adapter: Any, project: Project, hashes: Mapping[str, str], saved: Evidence
    ) -> None:
        self._config, self._manifest, self._adapter = config, manifest, adapter
        self._nodes, self._hashes = project.nodes, hashes
        self._before = saved.built.get(config.target_name, {})
        self._now: dict[str, str] = {}

    def built(self, node_id: str) -> None:
        """Record the definition that a model was built from. A table counts too, since an edit may make it a view."""
        for relation in self._nodes[node_id].relations[:1]:
            self._now[relation] = self._hashes[node_id]

    def not_built(self, node_ids: Iterable[str]) -> None:
        """Forget the models that the gate took back."""
        for node in (self._nodes[key] for key in node_ids if key in self._nodes):
            self._now.pop(next(iter(node.relations), ""), None)

    def outdated(self, node: Node) -> list[str]:
        """Return the names of the views that the model reads through, and that have changed since they were built."""
        return sorted(
            view.name for view in self._between(node) if self._built_as(view) not in (None, self._hashes[view.id])
        )

    def unconfirmed(self, node: Node) -> list[Node]:
        """Return the views that the model reads through, unless there is a record of how each one was built."""
        views = self._between(node)
        return views if any(self._built_as(view) is None for view in views) else []

    def _between(self, node: Node) -> list[Node]:
        def step(node_id: str) -> list[str]:
            parents = (self._nodes[key] for key in self._nodes[node_id].parents)
            return [parent.id for parent in parents if parent.is_inlined and not self._is_deferred(parent)]

        between = (self._nodes[key] for key in reach([node.id], step) - {node.id})
        return [view for view in between if view.materialized == "view"]

    def added_to(self, evidence: Evidence) -> Evidence:
        if not self._now:
            return evidence
        target = self._config.target_name
        return replace(evidence, built={**evidence.built, target: {**evidence.built.get(target, {}), **self._now}})

    def _built_as(self, view: Node) -> str | None:
        relation = view.relations[0]
        return self._now.get(relation, self._before.get(relation))

    def _is_deferred(self, view: Node) -> bool:
        """Decide as dbt's `ref` does."""
        raw = self._manifest.nodes[view.id]
        if view.materialized != "view" or not (flag(self._config, "defer") and raw.defer_relation):
            return False
        if flag(self._config, "favor_state") and view.id not in selected_resources.SELECTED_RESOURCES:
            return True
        return self._adapter.get_relation(raw.database, raw.schema, raw.identifier) is None
