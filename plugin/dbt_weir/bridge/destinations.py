"""What an ordinary run of an incremental model reads of its own table, by the adapter's strategy."""

from typing import Any

from dbt_weir.bridge.compat import Batch
from dbt_weir.project.model import Node
from dbt_weir.project.predicates import standard_predicates
from dbt_weir.project.values import unquote
from dbt_weir.warehouses.connection import IncrementalRun, Merge
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.relation import Relation
from dbt_weir.warehouses.strategies import APPEND, Effect


def merge_of(node: Node) -> Merge | None:
    how = node.incremental
    if how and how.matches_rows:
        return Merge(Relation.parse(node.relations[0]), how.unique_key, standard_predicates(node))
    return None


def partitions_in_key(node: Node) -> list[str]:
    """Return the partition columns in a merge's key. Personal ones are left out, as their values would be logged."""
    how = node.incremental
    usable = {key.column.lower() for key in node.partition_by} - {c.name.lower() for c in node.columns if c.pii}
    return [key for key in how.unique_key if unquote(key).lower() in usable] if how and _effect(node).merges else []


def _effect(node: Node) -> Effect:
    return (node.incremental and node.incremental.effect) or APPEND


def destination_of(node: Node, adapter: Any, config: Any, batch: Batch | None = None) -> Merge | None:
    """`config` is dbt's own, for the model."""
    run = IncrementalRun(
        relation=Relation.parse(node.relations[0]),
        effect=_effect(node),
        merge=merge_of(node),
        predicates=standard_predicates(node),
        partition_keys=tuple(partitions_in_key(node)),
        event_time=node.event_time,
        batch=batch,
        config=config,
        adapter=adapter,
    )
    return engine_for(adapter.type()).destination(run)
