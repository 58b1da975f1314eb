"""BigQuery and Snowflake, through stand-ins for their dbt adapters that give the vendors' documented replies."""

import json
from datetime import datetime
from types import SimpleNamespace

import pytest
import sqlglot
from msgspec.structs import replace

from audited import audit, node, scans
from dbt_weir.bridge.dry_runs import DryRuns
from dbt_weir.checks.findings import Decision
from dbt_weir.project.model import Hooks, Incremental
from dbt_weir.project.nodes import read_incremental
from dbt_weir.warehouses.connection import Accuracy, Scanned

GB = 10**9
EVENTS, FACTS = "`p`.`d`.`events`", "`p`.`d`.`facts`"
WATERMARKED = f"select * from {EVENTS} where day >= date_sub(_dbt_max_partition, interval 2 day)"


class Rows(list):
    schema = (SimpleNamespace(name="newest"),)


class Adapter:
    """`replies` maps a piece of a statement to its reply, or to the error that dbt raises. The first match wins."""

    def __init__(self, kind, replies, tables=None):
        self.kind, self.replies, self.tables = kind, replies, tables or {}
        self.dry, self.run = [], []
        self.connections = SimpleNamespace(get_if_exists=lambda: None, add_select_query=self.add_select_query)
        if kind == "bigquery":
            vars(self.connections).update(raw_execute=self.raw_execute, get_bq_table=self.get_bq_table)
        else:
            self.connections.add_query = self.add_select_query

    def type(self):
        return self.kind

    def reply(self, sql):
        sqlglot.parse(sql.removeprefix("explain using json"), read=self.kind)
        found = next(reply for piece, reply in self.replies.items() if piece in sql)
        if isinstance(found, Exception):
            raise found
        return found

    def raw_execute(self, sql, use_legacy_sql=False, limit=None, dry_run=False):
        (self.dry if dry_run else self.run).append(sql)
        if dry_run:
            return SimpleNamespace(_properties=self.reply(sql)), iter(())
        return None, Rows([{"newest": self.replies["newest"]}])

    def get_bq_table(self, database, schema, identifier):
        table = self.tables.get(identifier, {"type": "TABLE", "numBytes": str(900 * GB)})
        if isinstance(table, Exception):
            raise table
        return SimpleNamespace(to_api_repr=lambda: table)

    def add_select_query(self, sql):
        if self.kind == "bigquery":
            raise NotImplementedError("`add_select_query` is not implemented for this adapter!")
        self.dry.append(sql)
        rows = [(self.reply(sql),)]
        return None, SimpleNamespace(description=None, fetchall=lambda: rows)

    def parse_partition_by(self, raw):
        defaults = {"data_type": "date", "time_ingestion_partitioning": False, "copy_partitions": False}
        return raw and SimpleNamespace(
            **{**defaults, **raw},
            data_type_for_partition=lambda: raw.get("data_type", "date"),
            time_partitioning_field=lambda: "_PARTITIONDATE",
            render_wrapped=lambda alias: f"date({alias}.{raw['field']})",
        )


def size(adapter, sql=f"select id from {EVENTS}", how=None, batches=(), fields=None, **config):
    branches = SimpleNamespace(
        is_built=lambda _: True,
        is_batched=lambda _: bool(batches),
        config_of=lambda _: config,
        compile=lambda *_, **__: sql,
    )
    relation = FACTS if adapter.kind == "bigquery" else "db.s.facts"
    if isinstance(how, str):
        how = read_incremental({"incremental_strategy": how, **config}, adapter.kind)
    model = node("facts", relations=(relation,), incremental=how, **fields or {})
    return DryRuns(adapter, branches, lambda _: []).estimate(model, rebuild=False, sql=sql, batches=batches)


def job(size=GB, accuracy="PRECISE", tables=("events",), outer=None, **more):
    query = {
        "totalBytesProcessed": None if size is None else str(size),
        "totalBytesBilled": "0",
        "totalBytesProcessedAccuracy": accuracy,
        "statementType": "SELECT",
        "cacheHit": False,
        "referencedTables": [{"projectId": "p", "datasetId": "d", "tableId": name} for name in tables] or None,
        **more,
    }
    query = {key: value for key, value in query.items() if value is not None}
    return {"status": {"state": "DONE"}, "statistics": {"query": query, **(outer or {})}}


def assert_never_passes(estimate, cause):
    assert (estimate.bytes, estimate.accuracy) == (None, Accuracy.UNKNOWN)
    assert cause in estimate.note
    assert "ada@" not in estimate.note
    model = node(scan_budget=10**18, cost=replace(scans(), ordinary=estimate))
    assert audit(model, checks=["cost"]).decision is Decision.NOT_VERIFIED


@pytest.mark.parametrize(
    ("said", "accuracy"),
    [("PRECISE", Accuracy.EXACT), ("UPPER_BOUND", Accuracy.UPPER_BOUND), (None, Accuracy.ESTIMATE)],
)
def test_bigquery_gives_its_bytes_and_their_accuracy(said, accuracy):
    reply = job(5 * GB + 1, said, ["small", "events"])
    adapter = Adapter("bigquery", {"": reply}, {"small": {"type": "TABLE", "numBytes": "9"}})
    estimate = size(adapter)
    assert (estimate.bytes, estimate.accuracy, estimate.method) == (5 * GB + 1, accuracy, "bigquery dry run")
    assert estimate.largest.relation == "p.d.events"
    assert adapter.run == []


def test_bigquery_s_zero_counts_for_a_stored_table_or_for_none():
    assert size(Adapter("bigquery", {"": job(0)})).bytes == 0
    assert size(Adapter("bigquery", {"": job(0, tables=())}), "select 1").bytes == 0


@pytest.mark.parametrize(
    ("reply", "table", "cause"),
    [
        (job(0), {"type": "EXTERNAL"}, "p.d.events"),
        (job(GB, tables=["stored", "events"]), {"type": "EXTERNAL"}, "external table"),
        (job(0), RuntimeError("403 Access Denied"), "gives 0 bytes"),
        (job(0, None, ()), None, "gives 0 bytes"),
        (job(0, "LOWER_BOUND"), None, "only a lower bound"),
        (job(GB, "UNKNOWN"), None, "does not vouch"),
        (job(None), None, "no size"),
        (job(0, cacheHit=True), None, "no size"),
        (job(0, outer={"rowLevelSecurityStatistics": {"rowLevelSecurityApplied": True}}), None, "row-level security"),
        (job(GB, statementType="SCRIPT"), None, "script"),
        (job("many"), None, "unknown form"),
        ({"status": {"state": "DONE"}}, None, "unknown form"),
        (
            RuntimeError("Database Error\n  Not found: Table p:d.events was not found in EU"),
            None,
            "p:d.events",
        ),
        (RuntimeError("Database Error\n  Access Denied: Table p:d.events: User does not have"), None, "Access Denied"),
        (RuntimeError("Database Error\n  Could not cast literal 'ada@example.com' to type DATE"), None, "refused"),
    ],
)
def test_what_bigquery_cannot_size_never_passes(reply, table, cause):
    assert_never_passes(size(Adapter("bigquery", {"": reply}, table and {"events": table})), cause)


def test_no_two_bigquery_dry_runs_share_a_cached_result_and_each_has_the_header():
    adapter, header = Adapter("bigquery", {"": job()}), "create temp function one() as (1);"
    for _ in range(2):
        size(adapter, fields={"hooks": Hooks(sql_header=header)})
    assert len(set(adapter.dry)) == 2
    assert all(header in sql for sql in adapter.dry)


def test_a_bigquery_merge_adds_whole_rows_of_the_partitions_that_its_predicates_leave():
    replies = {"DBT_INTERNAL_DEST.day > ": job(3 * GB, tables=["facts"]), FACTS: job(800 * GB), "": job()}
    adapter = Adapter("bigquery", replies)
    bounded = Incremental("merge", ("id",), ("DBT_INTERNAL_DEST.day > '2030-06-01'",))
    estimate = size(adapter, how=bounded, partition_by={"field": "day"})
    assert (estimate.bytes, estimate.accuracy) == (4 * GB, Accuracy.UPPER_BOUND)
    assert estimate.largest == Scanned("p.d.facts", 3 * GB)
    assert f"select * from {FACTS}" in adapter.dry[-1]
    assert size(adapter, how=Incremental("merge", ("id",))).bytes == 801 * GB
    assert size(adapter, how=Incremental("append"), partition_by={"field": "day"}).bytes == GB
    assert adapter.run == []


@pytest.mark.parametrize(("newest", "literal"), [("2030-06-14", "'2030-06-14'"), (None, "null")])
def test_dbt_max_partition_is_resolved_and_its_own_read_is_counted(newest, literal):
    constant = f"cast({literal} as date)"
    replies = {
        "newest": newest,
        "max(day)": job(7),
        f"'_dbt_max_partition' from {EVENTS} where day >= date_sub({constant}": job(100),
    }
    adapter = Adapter("bigquery", replies)
    sql = WATERMARKED.replace("*", "'_dbt_max_partition'")
    estimate = size(adapter, sql, "insert_overwrite", partition_by={"field": "day", "copy_partitions": True})
    assert (estimate.bytes, estimate.accuracy) == (107, Accuracy.EXACT)
    assert adapter.run == [f"select cast(max(day) as string) from {FACTS} where day is not null"]


@pytest.mark.parametrize(
    ("sql", "config", "expected", "accuracy"),
    [
        (WATERMARKED, {}, 7 + 100 + 2 * 30, Accuracy.ESTIMATE),
        (f"select * from {EVENTS} where day > current_date - 3", {}, 100 + 2 * 30, Accuracy.ESTIMATE),
        (f"select * from {EVENTS} where day > current_date - 3 or late", {}, 100 + 9000, Accuracy.UPPER_BOUND),
        (f"select * from {EVENTS} where loaded > current_date - 3", {}, 100 + 9000, Accuracy.UPPER_BOUND),
        (f"select * from {EVENTS}", {"partitions": ["current_date"]}, 100 + 10, Accuracy.EXACT),
    ],
)
def test_insert_overwrite_adds_the_partitions_that_it_replaces(sql, config, expected, accuracy):
    replies = {"newest": "2030-06-14", "max(day)": job(7), "date(day) >= ": job(30), "in (current_date)": job(10)}
    adapter = Adapter("bigquery", {**replies, FACTS: job(9000), "": job(100)})
    estimate = size(adapter, sql, "insert_overwrite", partition_by={"field": "day"}, **config)
    assert (estimate.bytes, estimate.accuracy) == (expected, accuracy)
    assert not any("_dbt_max_partition" in sent.lower() for sent in adapter.dry)


def plan(size=GB, *, total=True, **scan):
    scan = {
        "operation": "TableScan",
        "objects": ["DB.S.EVENTS"],
        "partitionsAssigned": 4,
        "bytesAssigned": size,
        **scan,
    }
    operations = [{"id": 0, "operation": "Result"}, {key: value for key, value in scan.items() if value is not None}]
    stats = {"partitionsTotal": 90, "partitionsAssigned": 4, **({"bytesAssigned": size or 0} if total else {})}
    return json.dumps({"GlobalStats": stats, "Operations": [operations]})


def test_each_batch_adds_the_rows_that_it_replaces():
    days = [(datetime(2030, 6, day), datetime(2030, 6, day + 1)) for day in (1, 2)]
    how = {"how": "microbatch", "batches": days, "fields": {"event_time": "day"}}
    bigquery = Adapter("bigquery", {"day >= date('2030-06-0": job(10), EVENTS: job(100)})
    assert size(bigquery, partition_by={"field": "day"}, **how).bytes == 220
    snowflake = Adapter("snowflake", {"day >= to_timestamp_tz('2030-06-0": plan(10), "events": plan(100)})
    assert size(snowflake, "select 1 from events", **how).bytes == 220


def test_snowflake_gives_an_upper_bound_with_the_merge_s_destination():
    adapter = Adapter("snowflake", {"DBT_INTERNAL_DEST.day > ": plan(5 * GB, objects=["DB.S.FACTS"]), "events": plan()})
    estimate = size(adapter, "select ';' from events;", Incremental("merge", ("id",), ("DBT_INTERNAL_DEST.day > 3",)))
    assert (estimate.bytes, estimate.accuracy) == (6 * GB, Accuracy.UPPER_BOUND)
    assert estimate.largest == Scanned("DB.S.FACTS", 5 * GB)
    assert all(sql.startswith("explain using json") for sql in adapter.dry)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (plan(0, operation="ExternalScan"), "no size for DB.S.EVENTS"),
        (plan(None, operation="SecureView"), "no size for DB.S.EVENTS"),
        (plan(None), "no size for DB.S.EVENTS"),
        (plan(total=False), "no bytesAssigned"),
        ('{"Operations": []}', "unknown form"),
        ("GlobalStats:", "unknown form"),
        (None, "unknown form"),
        (
            RuntimeError(
                "Database Error\n  002003 (42S02): SQL compilation error:\n  Object 'DB.S.EVENTS' does not exist or"
            ),
            "not built, or not granted: Object 'DB.S.EVENTS'",
        ),
        (
            RuntimeError("000904 (42000): SQL compilation error: error line 1 at position 7\ninvalid identifier 'X'"),
            "'X'",
        ),
        (
            RuntimeError("Database Error\n  100038 (22018): Numeric value 'ada@example.com' is not recognized"),
            "not plan",
        ),
    ],
)
def test_what_snowflake_cannot_size_never_passes(reply, cause):
    assert_never_passes(size(Adapter("snowflake", {"": reply}), "select 1 from events"), cause)


@pytest.mark.parametrize("sql", ["select 1; delete from events", "select 1; delete from events where a = 'open"])
def test_a_second_statement_never_reaches_snowflake(sql):
    adapter = Adapter("snowflake", {"": plan()})
    assert_never_passes(size(adapter, sql), "statement")
    assert adapter.dry == []
