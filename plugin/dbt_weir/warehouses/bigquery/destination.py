"""What an incremental run reads of its own table on BigQuery, as dbt-bigquery writes the statement."""

from msgspec.structs import replace

from dbt_weir.warehouses.connection import IncrementalRun, Merge
from dbt_weir.warehouses.strategies import DESTINATION, Replaces


def destination(run: IncrementalRun) -> Merge | None:
    partitioning = run.adapter.parse_partition_by(run.config.get("partition_by"))
    if partitioning is None:
        return run.merge
    column = partitioning.time_partitioning_field() if partitioning.time_ingestion_partitioning else partitioning.field
    kind = partitioning.data_type_for_partition()
    merge = replace(run.merge or Merge(run.relation, ()), partition=(column, kind))
    # Copying partitions is a job of another kind, which reads no bytes.
    if run.effect.replaces not in (Replaces.PARTITIONS, Replaces.LISTED) or partitioning.copy_partitions:
        return merge
    predicates: tuple[str, ...] = ()
    if run.effect.replaces is Replaces.LISTED:
        listed = ", ".join(map(str, run.config.get("partitions")))
        predicates = (f"{partitioning.render_wrapped(alias=DESTINATION)} in ({listed})",)
    elif run.batch:
        predicates = (run.in_batch(column, kind),)
    return replace(merge, predicates=predicates, overwrites=True)
