"""Small operations on dbt's own node of a model."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dbt_weir.bridge.evidence_collector import EvidenceCollector


@contextmanager
def edited(model: Any) -> Iterator[None]:
    """Let the block change the model's config and code. They are put back, since dbt writes them to its artifacts."""
    before = model.config, model.compiled_code, model.language
    model.config = copy.deepcopy(model.config)
    try:
        yield
    finally:
        model.config, model.compiled_code, model.language = before


def dbt_relation(collector: EvidenceCollector, model: Any, kind: str | None = None) -> Any:
    return collector.adapter.Relation.create_from(collector.config, model, type=kind)


def update_cache(collector: EvidenceCollector, node_id: str, kind: str | None) -> None:
    """Tell dbt's cache of relations that the model is now a "table" or a "view" or, with None, is gone."""
    relation = dbt_relation(collector, collector.manifest.nodes[node_id], kind)
    if kind:
        collector.adapter.cache_added(relation)
    else:
        collector.adapter.cache_dropped(relation)
