"""How many bytes a query would process on BigQuery, from its own dry run. Not run against the real service."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.sql.quoting import text_literal
from dbt_weir.sql.statements import lower_bounds, with_variable
from dbt_weir.warehouses.connection import Accuracy, Connection, Estimate, IncrementalRun, Merge, QueryError, Scanned
from dbt_weir.warehouses.errors import without_data
from dbt_weir.warehouses.estimates import destination_query, total, unknown
from dbt_weir.warehouses.strategies import DESTINATION, Replaces

METHOD = "bigquery dry run"
MAX_PARTITION = "_dbt_max_partition"

_ACCURACIES = {"PRECISE": Accuracy.EXACT, "UPPER_BOUND": Accuracy.UPPER_BOUND, None: Accuracy.ESTIMATE}
_CLUSTERED = "BigQuery skips blocks of a clustered table only at run time"
_WHOLE_PARTITIONS = "the merge is counted as every column of the partitions that its predicates leave"
_SAME_AS_WINDOW = "the batch is taken to be as large as the partitions in its window, and to replace only those"
_ANY_PARTITION = "the batch may replace any partition; list `partitions`, or set `copy_partitions`"


class Jobs:
    """For one model. `header` is its sql_header, which may define functions that the query calls.

    `dry_run` and `table` return a resource of BigQuery's REST API, or raise QueryError.
    """

    def __init__(self, connection: Connection, adapter: Any, header: str | None) -> None:
        self._connection, self._adapter, self._header = connection, adapter, header or ""
        self._tables: dict[tuple[str, str, str], Mapping[str, Any]] = {}

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._connection.query(sql)

    def dry_run(self, sql: str) -> Mapping[str, Any]:
        # A query whose result is cached is sized at 0, and dbt cannot turn the cache off. New text is never cached.
        text = f"/* weir dry run {uuid4().hex} */\n{self._header}\n{sql}"
        try:
            # The adapter's own dry_run() rounds the bytes to text, and drops their accuracy.
            job, _ = self._adapter.connections.raw_execute(text, dry_run=True)
        except Exception as error:
            raise QueryError(without_data(str(error))) from None
        # Google's client has no attribute for the accuracy, and to_api_repr() leaves the statistics out.
        return dict(getattr(job, "_properties", {}))

    def table(self, project: str, dataset: str, name: str) -> Mapping[str, Any]:
        key = (project, dataset, name)
        if key not in self._tables:
            try:
                self._tables[key] = self._adapter.connections.get_bq_table(*key).to_api_repr()
            except Exception as error:
                raise QueryError(without_data(str(error))) from None
        return self._tables[key]


class _Reference(Struct, rename="camel"):
    project_id: str
    dataset_id: str
    table_id: str

    def __str__(self) -> str:
        return f"{self.project_id}.{self.dataset_id}.{self.table_id}"


class _Query(Struct, rename="camel"):
    total_bytes_processed: int | None = None
    total_bytes_processed_accuracy: str | None = None
    statement_type: str | None = None
    cache_hit: bool = False
    referenced_tables: tuple[_Reference, ...] = ()


class _Statistics(Struct, rename="camel"):
    query: _Query
    row_level_security_statistics: dict[str, Any] = {}


class _Job(Struct):
    statistics: _Statistics


class _Table(Struct, rename="camel"):
    type: str | None = None
    num_bytes: int = 0


def destination(run: IncrementalRun) -> Merge | None:
    """Return what the run reads of its own table, as dbt-bigquery writes the statement."""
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


def estimate(connection: Connection, sql: str, merge: Merge | None = None) -> Estimate:
    """Size one run of the SELECT `sql`, and with `merge` the read of its destination. No write is ever sent."""
    assert isinstance(connection, Jobs)
    try:
        return _estimate(connection, sql, merge) if merge else _sized(connection, sql)
    except QueryError as error:
        if "Not found" in str(error):
            return unknown(METHOD, f"something that it reads is not built: {error}")
        return unknown(METHOD, f"BigQuery refused the dry run: {error}")
    except msgspec.ValidationError:
        return unknown(METHOD, "BigQuery's reply has an unknown form")


def _estimate(jobs: Jobs, sql: str, merge: Merge) -> Estimate:
    parts, newest = [], MAX_PARTITION
    # dbt makes the same test before it declares the variable.
    if MAX_PARTITION in sql and merge.partition:
        column, kind = merge.partition
        # A dry run would not prune by the variable, so this query of dbt's is really run.
        query = f"select cast(max({column}) as string) from {merge.relation} where {column} is not null"
        parts.append(_sized(jobs, query))
        [[value]] = jobs.query(query)
        newest = f"cast({'null' if value is None else text_literal(value, 'bigquery')} as {kind})"

    def size(query: str) -> Estimate:
        return _sized(
            jobs, query if newest == MAX_PARTITION else with_variable(query, "bigquery", MAX_PARTITION, newest)
        )

    parts.append(size(sql))
    if merge.key:
        parts.append(_with_caveat(size(_destination_query(merge)), Accuracy.UPPER_BOUND, _WHOLE_PARTITIONS))
    elif merge.overwrites and merge.predicates:
        parts.append(size(_destination_query(merge)))
    elif merge.overwrites and (window := _window(sql, merge)):
        # dbt stages the batch in a table, which the MERGE reads as well as the partitions that it replaces.
        parts += [
            _with_caveat(
                size(_destination_query(replace(merge, predicates=(window,)))), Accuracy.ESTIMATE, _SAME_AS_WINDOW
            )
        ] * 2
    elif merge.overwrites:
        parts.append(_with_caveat(size(_destination_query(merge)), Accuracy.UPPER_BOUND, _ANY_PARTITION))
    return total(parts)


def _destination_query(merge: Merge) -> str:
    """A statement that changes rows is billed for every column of the partitions that it scans."""
    if merge.partition:
        # As dbt does, so that require_partition_filter lets the statement through.
        column = merge.partition[0]
        merge = replace(merge, predicates=(*merge.predicates, f"{column} is null or {column} is not null"))
    return destination_query(merge, whole_rows=True)


def _window(sql: str, merge: Merge) -> str:
    """Return a predicate for the partitions that the query's own lower bounds allow, or "" if it has none."""
    if merge.partition is None:
        return ""
    column, kind = merge.partition
    pattern = "{} >= {}" if kind == "int64" else "date({}) >= date({})"
    return " or ".join(pattern.format(column, bound) for bound in lower_bounds(sql, "bigquery", column, MAX_PARTITION))


def _sized(jobs: Jobs, sql: str) -> Estimate:
    # The API writes 64-bit numbers as text.
    statistics = msgspec.convert(jobs.dry_run(sql), _Job, strict=False).statistics
    query = statistics.query
    tables = {str(reference): _table(jobs, reference) for reference in query.referenced_tables}
    if cause := _why_unknown(statistics, tables):
        return unknown(METHOD, cause)
    size, accuracy = query.total_bytes_processed or 0, _ACCURACIES[query.total_bytes_processed_accuracy]
    # A dry run does not say what each table adds, so the largest table is named.
    name = max(tables, key=lambda name: tables[name].num_bytes, default=None)
    largest = Scanned(name, min(size, tables[name].num_bytes or size)) if name and size else None
    return Estimate(size, accuracy, METHOD, _CLUSTERED if accuracy is Accuracy.UPPER_BOUND else "", largest)


def _table(jobs: Jobs, reference: _Reference) -> _Table:
    try:
        return msgspec.convert(jobs.table(*msgspec.structs.astuple(reference)), _Table, strict=False)
    except QueryError:
        # A wildcard names no one table, and an authorized view hides those behind it.
        return _Table()


def _why_unknown(statistics: _Statistics, tables: Mapping[str, _Table]) -> str | None:
    query = statistics.query
    accuracy = query.total_bytes_processed_accuracy
    if external := [name for name, table in tables.items() if table.type == "EXTERNAL"]:
        return f"{external[0]} is an external table, which a dry run does not size; load it in a model of its own"
    if statistics.row_level_security_statistics.get("rowLevelSecurityApplied"):
        return "BigQuery hides the size of a query under row-level security"
    if query.statement_type == "SCRIPT":
        return "it is a script, whose dry run may leave statements out; write its variables as literals"
    if query.total_bytes_processed is None or query.cache_hit:
        return "BigQuery's dry run gave no size"
    if accuracy == "LOWER_BOUND":
        return f"BigQuery gives only a lower bound, of {query.total_bytes_processed:,} bytes"
    if accuracy not in _ACCURACIES:
        return "BigQuery does not vouch for its figure"
    is_stored = all(table.type for table in tables.values()) and (bool(tables) or accuracy == "PRECISE")
    if query.total_bytes_processed == 0 and not is_stored:
        return "BigQuery gives 0 bytes, as it does for an external table, and its tables could not be looked up"
    return None


def _with_caveat(estimate: Estimate, accuracy: Accuracy, note: str) -> Estimate:
    return estimate if estimate.bytes is None else replace(estimate, accuracy=accuracy, note=note)
