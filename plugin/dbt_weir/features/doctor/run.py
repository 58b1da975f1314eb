"""Tries every operation on one target. The self-tests of those that only read a user's data are here."""

from datetime import timedelta
from functools import partial
from hashlib import md5
from pathlib import Path

from dbt_weir.bridge.connection import OwnConnection, has_transactions
from dbt_weir.bridge.runner import Runner
from dbt_weir.errors import InputError
from dbt_weir.features.doctor.result import Diagnosis
from dbt_weir.features.replay import deliveries
from dbt_weir.features.replay.compare import compare
from dbt_weir.features.replay.scratch import Area
from dbt_weir.features.replay.scratch import Scratch as ReplayArea
from dbt_weir.state.erasures.suppression_list import erasure_store
from dbt_weir.state.self_test.probes import (
    AWKWARD_TEXT,
    COLUMNS,
    NEW,
    OLD,
    PROBES,
    Probe,
    require,
    rows_query,
    table_of,
)
from dbt_weir.state.self_test.run import self_test
from dbt_weir.state.self_test.scratch import Scratch
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.engine import Engine, Operation


def diagnose(dbt: Runner) -> Diagnosis:
    connection, home = dbt.connection, erasure_store(dbt.config.credentials)
    if missing := connection.missing_database():
        raise InputError("the warehouse", missing, "run `dbt build` first, or check the target's path")
    connection.open()
    probes: dict[Operation, Probe] = {
        Operation.DRY_RUN: partial(_dry_run, connection),
        Operation.SCAN: _scan,
        Operation.COMPARE: _compare,
        **PROBES,
        # This comes last, since a replay may make the rest of its session read-only.
        Operation.REPLAY: partial(_replay, dbt.folder),
    }
    if home.engine.has_transactions and not has_transactions(connection.adapter):
        probes[Operation.BACKFILL] = _without_transactions
    outcomes = list(self_test(connection, home, probes))
    return Diagnosis(dbt.config.target_name, dbt.config.credentials.type, home.engine, outcomes)


def _without_transactions(scratch: Scratch) -> None:
    require(False, "it needs transactions on this warehouse, and the target's profile turns them off")


def _inline_rows(engine: Engine) -> str:
    """An operation that only reads must be seen to work for a role that may create no table."""
    return f"({rows_query(engine, OLD)}) as weir_rows"


def _dry_run(connection: OwnConnection, scratch: Scratch) -> str | None:
    engine, limit = scratch.engine, None
    try:
        rows = str(table_of(scratch, OLD))
    except QueryError:
        rows, limit = _inline_rows(engine), "no scratch table could be made, so it sized only a query that reads none"
    sizer = engine.dry_run_connection(scratch, connection.adapter, None)
    size = engine.dry_run(sizer, f"select * from {rows}", None)
    return limit or (f"it gave no size, so no budget would be verified: {size.note}" if size.bytes is None else None)


def _scan(scratch: Scratch) -> None:
    texts = ", ".join(scratch.engine.sql.as_text.format(value=name) for name in COLUMNS)
    [found] = scratch.query(f"select {texts} from {_inline_rows(scratch.engine)} where weir_key = 77")
    require(list(found) == ["77", "2026-01-02", AWKWARD_TEXT], "a row's values were not read as their texts")


def _compare(scratch: Scratch) -> None:
    """Two warehouses can be compared only if both make these very hashes."""
    sql = scratch.engine.sql
    hashes = (sql.hashed.format(text=text) for text in ("weir_text", sql.joined.format(numbers="weir_key, 0")))
    [found] = scratch.query(f"select {', '.join(hashes)} from {_inline_rows(scratch.engine)} where weir_key = 77")
    expected = [int(md5(text.encode(), usedforsecurity=False).hexdigest()[:15], 16) for text in (AWKWARD_TEXT, "77,0")]
    require(list(found) == expected, "a row's hash is not the one that other warehouses give it")


def _replay(folder: Path, scratch: Scratch) -> None:
    engine = scratch.engine
    with engine.scratch(scratch, folder, scratch.name) as database:
        area = ReplayArea(scratch, engine, folder, database, scratch.name)
        old, new = (area.store(rows_query(engine, rows)) for rows in (OLD, NEW))
        disorder = deliveries.Disorder(duplicates=True, shuffle=True, lateness=timedelta(days=2))
        disordered = deliveries.copy_source(area, "rows", old, "weir_day", disorder)
        require(not disordered.untimed and area.count(disordered.table) >= len(OLD), "shuffling a source lost rows")

        source = deliveries.copy_source(area, "rows", old, "weir_day", deliveries.Disorder())
        schema = engine.schema(database, area.schema_name(Area.DELIVERED, None, "rows"))
        engine.create_schema(scratch, schema)
        view = schema.table("delivered")
        counts = [deliveries.deliver(area, source, view, at) for at in deliveries.delivery_times(area, [source], 2)]
        require(counts == [2, len(OLD)], "the deliveries of a source had the wrong rows")
        require(compare(area, view, old) is None, "two equal tables were found to differ")
        require(compare(area, new, old) is not None, "two different tables were found to be equal")
