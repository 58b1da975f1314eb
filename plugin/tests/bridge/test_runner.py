"""The runner and its connection, which the commands that need the warehouse share."""

import pytest

from dbt_weir.bridge.runner import fresh_copy
from dbt_weir.commands.warehouse import Warehouse
from dbt_weir.warehouses.connection import QueryError

FILES = {
    "models/orders.sql": "{{ config(materialized='table') }} select {{ var('a') }} as a, {{ var('b', 0) }} as b",
    # dbt's selector `orders` would take this one too.
    "models/orders/beside.sql": "select 1 as a",
}


def write_then_fail(connection):
    with connection.transaction():
        connection.execute("delete from orders")
        connection.query("select 'ada@example.com'::integer")


def test_dbt_runs_exactly_the_chosen_nodes_and_the_connection_sees_them(tiny, monkeypatch):
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    space = tiny(FILES)
    with Warehouse(space.root, None, None, "{a: 1}").open() as dbt:
        results = dbt.invoke_on(fresh_copy(dbt.manifest), "run", ["model.tiny.orders"], variables={"b": 2})
        assert [key for key, result in results.items() if key.startswith("model.")] == ["model.tiny.orders"]
        with pytest.raises(QueryError, match=r"^Conversion Error \(its text may quote data, so it is left out\)$"):
            write_then_fail(dbt.connection)
        with dbt.connection.transaction():
            dbt.connection.execute("insert into orders values (3, 4)")
    assert space.query("from orders order by a") == [(1, 2), (3, 4)]
    assert not (space.root / "target").exists()
