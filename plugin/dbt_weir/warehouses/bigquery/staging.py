"""How the gate stages a model's rows as dbt-bigquery would build them, and the models for which it cannot."""

from typing import Any

from dbt_weir.warehouses.bigquery.dry_run import MAX_PARTITION
from dbt_weir.warehouses.relation import Relation
from dbt_weir.warehouses.strategies import DESTINATION

_OVERWRITING = ("insert_overwrite", "microbatch")
_SYNCING = ("append_new_columns", "sync_all_columns")


def why_no_stage(adapter: Any, model: Any, *, is_optional: bool) -> str | None:
    config, partitioning = model.config, adapter.parse_partition_by(model.config.get("partition_by"))
    predicates = config.get("predicates") or config.get("incremental_predicates") or ()
    filters = " ".join(map(str, (*predicates, *(config.get("partitions") or ()))))
    if model.language == "python":
        return "a Python model cannot be staged on BigQuery"
    if partitioning and partitioning.time_ingestion_partitioning:
        return "a stage would have no _PARTITIONTIME"
    if filters and (config.get("sql_header") or MAX_PARTITION in filters):
        return "its predicates or partitions may use a variable, which a stage would not have"
    if config.get("on_schema_change") in _SYNCING and _has_structs(adapter, model):
        return "a stage cannot show the fields that dbt adds to a STRUCT"
    if not is_optional:
        return None
    if partitioning and partitioning.copy_partitions and config.get("partitions"):
        return "a stage would show rows outside its `partitions`, which dbt does not copy"
    # A clone to take the model back from is free, whereas testing and publishing a stage reads it again.
    return "reading a stage could exceed `maximum_bytes_billed`" if _has_byte_limit(adapter) else None


def clauses(context: Any, query: str) -> tuple[str, str]:
    """The stage has the options of dbt's own temporary tables: the model's encryption key, and 12 hours to live."""
    config = context["config"]
    partitioning = context["adapter"].parse_partition_by(config.get("partition_by"))
    declaration = context["declare_dbt_max_partition"](context["this"], partitioning, query) if partitioning else ""
    options = context["bigquery_table_options"](config, context["model"], True)
    return f"{declaration}\n", f" {options}"


def overwritten_rows(adapter: Any, config: Any, stage: Relation) -> str | None:
    """dbt-bigquery runs a microbatch as an insert_overwrite too."""
    partitioning = adapter.parse_partition_by(config.get("partition_by"))
    if partitioning is None or config.get("incremental_strategy") not in _OVERWRITING:
        return None
    listed = ", ".join(map(str, config.get("partitions") or ()))
    staged = f"select {partitioning.render_wrapped(alias='weir_stage')} from {stage} as weir_stage"
    return f"{partitioning.render_wrapped(alias=DESTINATION)} in ({listed or staged})"


def only_append(config: Any) -> None:
    """dbt-bigquery has no `append`, but a merge with no key is one."""
    config.incremental_strategy, config.unique_key = "merge", None
    if partitioning := config.get("partition_by"):
        config["partition_by"] = {**partitioning, "copy_partitions": False}


def _has_structs(adapter: Any, model: Any) -> bool:
    table = adapter.get_relation(model.database, model.schema, model.alias)
    return table is not None and any(column.fields for column in adapter.get_columns_in_relation(table))


def _has_byte_limit(adapter: Any) -> bool:
    return bool(adapter.config.credentials.maximum_bytes_billed)
