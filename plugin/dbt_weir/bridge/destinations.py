"""What an ordinary run of an incremental model reads of its own table, by the adapter's strategy."""

from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.branches import Batch
from dbt_weir.project.model import Node
from dbt_weir.project.predicates import standard_predicates
from dbt_weir.project.values import unquote
from dbt_weir.warehouses.connection import Merge
from dbt_weir.warehouses.strategies import APPEND, DESTINATION, Effect, Replaces


def merge_of(node: Node) -> Merge | None:
    how = node.incremental
    if how and how.matches_rows:
        return Merge(node.relations[0], how.unique_key, standard_predicates(node))
    return None


def partitions_in_key(node: Node) -> list[str]:
    """The partition columns by which a merge matches, unless their values are personal and so must not be logged."""
    how = node.incremental
    usable = {key.column.lower() for key in node.partition_by} - {c.name.lower() for c in node.columns if c.pii}
    return [key for key in how.unique_key if unquote(key).lower() in usable] if how and _effect(node).merges else []


def _effect(node: Node) -> Effect:
    return (node.incremental and node.incremental.effect) or APPEND


def destination_of(node: Node, adapter: Any, config: Any, batch: Batch | None = None) -> Merge | None:
    """`config` is dbt's own, for the model."""
    if adapter.type() == "bigquery":
        return _on_bigquery(node, adapter.parse_partition_by(config.get("partition_by")), config, batch)
    if adapter.type() == "snowflake" and batch and _effect(node).replaces is Replaces.BATCH:
        window = _between(str(node.event_time), "to_timestamp_tz", batch)
        return Merge(node.relations[0], (), (window, *standard_predicates(node)), overwrites=True)
    if adapter.type() == "duckdb" and (merge := merge_of(node)):
        return _on_duckdb(node, merge, config)
    if adapter.type() == "trino" and (merge := merge_of(node)):
        # dbt-trino merges from a view, so a filter of the query reaches the table. From a stage, the gate bounds it.
        if config.get("views_enabled", True) and _effect(node).merges:
            return replace(merge, bounded=tuple(partitions_in_key(node)))
        return replace(merge, staged=True)
    return merge_of(node)


def _on_duckdb(node: Node, merge: Merge, config: Any) -> Merge:
    if not _effect(node).merges:
        return merge
    unmatched = (config.get("merge_clauses") or {}).get("when_not_matched") or ()
    # It visits the rows that no new row matches, or matches by other columns than the key.
    if config.get("merge_on_using_columns") or any(str(each.get("by")).lower() == "source" for each in unmatched):
        return Merge(merge.relation, merge.key, overwrites=True, updates=True)
    return replace(merge, bounded=tuple(partitions_in_key(node)), updates=True)


def _on_bigquery(node: Node, partitioning: Any, config: Any, batch: Batch | None) -> Merge | None:
    if partitioning is None:
        return merge_of(node)
    column = partitioning.time_partitioning_field() if partitioning.time_ingestion_partitioning else partitioning.field
    merge = merge_of(node) or Merge(node.relations[0], ())
    merge = replace(merge, partition=(column, partitioning.data_type_for_partition()))
    replaces = _effect(node).replaces
    # Copying partitions is a job of another kind, which reads no bytes.
    if replaces not in (Replaces.PARTITIONS, Replaces.LISTED) or partitioning.copy_partitions:
        return merge
    predicates: tuple[str, ...] = ()
    if replaces is Replaces.LISTED:
        listed = ", ".join(map(str, config.get("partitions")))
        predicates = (f"{partitioning.render_wrapped(alias=DESTINATION)} in ({listed})",)
    elif batch:
        predicates = (_between(column, merge.partition[1] if merge.partition else "", batch),)
    return replace(merge, predicates=predicates, overwrites=True)


def _between(column: str, function: str, batch: Batch) -> str:
    spelling = "%Y-%m-%d" if function == "date" else "%Y-%m-%d %H:%M:%S"
    start, end = (f"{function}('{moment:{spelling}}')" for moment in batch)
    # The last batch ends now, which as a date is its start.
    return f"{column} >= {start} and {column} {'<=' if start == end else '<'} {end}"
