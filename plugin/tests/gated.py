"""Small projects whose every model is gated, and what their warehouse holds afterwards."""

from contextlib import contextmanager
from types import SimpleNamespace

import duckdb

from dbt_weir.state.releases.history import read_history
from dbt_weir.state.releases.rejected import read_rejected
from dbt_weir.state.store import Store
from dbt_weir.warehouses.registry import engine_for

GATE_ALL = "enforce: everywhere\nrules: {rerun: 'off', partition: 'off'}\ngate: {select: ['*']}\n"


def store_named(adapter, database, schema):
    return Store(engine_for(adapter), engine_for(adapter).schema(database, schema))


STORE = store_named("duckdb", "warehouse", "main_weir")
SOURCES = """\
sources:
  - name: raw
    tables:
      - name: sales
        config: {event_time: sold_at}
        columns:
          - {name: contact, config: {meta: {pii: email}}}
          - {name: id, config: {meta: {pii: false}}}
          - {name: amount, config: {meta: {pii: false}}}
"""
SALES = """
create schema raw;
create table raw.sales (id int, amount int, sold_at timestamp, contact varchar);
insert into raw.sales values (1, 10, '2026-01-01', 'one@example.com'), (2, 20, '2026-01-02', 'two@example.com');
"""
READ = "select id, amount, sold_at from {{ source('raw', 'sales') }}"
NOT_NEGATIVE = "{% test not_negative(model) %} select * from {{ model }} where amount < 0 {% endtest %}"
DAYS = ("--event-time-start", "2026-01-01", "--event-time-end", "2026-01-04")
BATCHED = (
    "materialized='incremental', incremental_strategy='microbatch', event_time='sold_at', batch_size='day',"
    " begin='2026-01-01'"
)


def model(config, sql=READ):
    return f"{{{{ config({config}) }}}}\n{sql}"


def guarded(names, tests="not_negative"):
    return "".join(f"  - {{name: {name}, data_tests: [{tests}]}}\n" for name in names)


@contextmanager
def _connected(space):
    with duckdb.connect(space.root / "warehouse.duckdb") as database:
        yield SimpleNamespace(query=lambda sql: database.execute(sql).fetchall())


def histories(space, names):
    with _connected(space) as connection:
        return {
            name: read_history(connection, STORE, f"{'snapshot' if name.startswith('snap') else 'model'}.tiny.{name}")
            for name in names
        }


def failures(space, name):
    """Return the tests that blocked the model's last attempt, each with its number of failures."""
    return {test.name: test.failures for test in histories(space, [name])[name][-1].tests if test.blocks}


def rejected(space, release):
    with _connected(space) as connection:
        return [row.values for row in read_rejected(connection, STORE, release)]


def contents(space, columns="id, amount"):
    """What a reader sees in each relation of the models' schema."""
    with _connected(space) as connection:
        names = connection.query("select table_name from information_schema.tables where table_schema = 'main'")
        return {name: connection.query(f"select {columns} from main.{name} order by all") for (name,) in names}
