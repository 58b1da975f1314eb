"""How much of a table is read, on each kind of engine. DuckDB runs the SQL of both."""

from datetime import datetime, timezone
from types import SimpleNamespace

import duckdb
import pytest
from msgspec.structs import replace

from builders import model, project
from dbt_weir.features.signals.profile import profile, why_not_scanned
from dbt_weir.warehouses.registry import engine_for

COLUMNS = [("Sold_At", "timestamp"), ('it\'s "odd"', "varchar"), ("id", "integer")]
TABLE = """
create table sales ("Sold_At" timestamp, "it's ""odd\"\"" varchar, id int);
insert into sales values ('2026-01-01', null, 1), ('2026-01-02', null, 2), ('2026-01-03 10:00', 'x', 3)
"""


def look(adapter, *, since="2026-01-02", rebuilt=False, shown=("sold_at",), event_time="sold_at", **meta):
    nodes = project(model("sales", materialized="incremental", event_time=event_time, meta=meta), adapter=adapter).nodes
    node = replace(nodes["model.shop.sales"], relations=("sales",))
    if why_not_scanned(node, engine_for(adapter)):
        return None
    with duckdb.connect() as database:
        database.execute(TABLE)
        connection = SimpleNamespace(query=lambda sql: database.execute(sql).fetchall())
        return profile(connection, node, engine_for(adapter), COLUMNS, rebuilt=rebuilt, since=since, shown=shown)


@pytest.mark.parametrize(
    ("adapter", "given", "rows_read"),
    [
        ("duckdb", {}, 2),
        ("duckdb", {"since": None}, 3),
        ("duckdb", {"event_time": "id"}, 3),
        ("duckdb", {"signal_scan": "Table"}, 3),
        ("duckdb", {"signal_scan": False}, None),
        ("trino", {"partition_by": "sold_at"}, None),
        ("trino", {"rebuilt": True}, None),
        ("trino", {"signal_scan": "window", "partition_by": "day(sold_at)"}, 2),
        ("trino", {"signal_scan": "window", "partition_by": "sold_at", "since": None}, None),
        ("trino", {"signal_scan": "window"}, None),
        ("trino", {"signal_scan": "window", "rebuilt": True}, 3),
        ("trino", {"signal_scan": "table"}, 3),
    ],
)
def test_an_engine_that_bills_bytes_is_read_only_as_far_as_the_model_allows(adapter, given, rows_read):
    found = look(adapter, **given)
    assert (found and found.rows) == rows_read


def test_nulls_and_the_newest_time_are_found_and_a_personal_time_is_not_read():
    found = look("duckdb")
    assert (found.nulls, found.newest) == ({'it\'s "odd"': 1}, datetime(2026, 1, 3, 10, tzinfo=timezone.utc))
    hidden = look("duckdb", shown=())
    assert (hidden.nulls, hidden.newest, hidden.time_column) == (found.nulls, None, None)
    assert "Sold_At" in hidden.note
