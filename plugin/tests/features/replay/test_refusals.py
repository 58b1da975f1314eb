"""A replay stops rather than write outside its scratch area."""

import duckdb
import pytest

from dbt_weir.warehouses.connection import QueryError
from replaying import ORDERS, digests, plain_scratch, replay
from workspace import Workspace

SELECT = "select * from {{ source('raw', 'orders') }}"
INCREMENTAL = "{{ config(materialized='incremental') }}"
FILES = {
    "models/sources.yml": """
        sources:
          - name: raw
            config: {loaded_at_field: loaded_at}
            tables: [{name: orders}, {name: sheet, config: {meta: {plugin: excel}}}]
    """,
    "models/scored.py": "def model(dbt, session):\n    return session.sql('select 1 as a')\n",
    "models/after_python.sql": INCREMENTAL + "select * from {{ ref('scored') }}",
    "models/after_a_plugin.sql": INCREMENTAL + "select * from {{ source('raw', 'sheet') }}",
    "models/while_compiling.sql": INCREMENTAL
    + "{% if is_incremental() %}{% do run_query('delete from raw.orders') %}{% endif %}"
    + SELECT,
    "models/in_a_header.sql": INCREMENTAL
    + "{% call set_sql_header(config) %} copy raw.orders to 'leak.csv'; {% endcall %}"
    + SELECT,
    "macros/fixed.sql": """
        {% materialization fixed, default %}
        {% call statement('main') %} create table {{ target.database }}.main.fixed as {{ sql }} {% endcall %}
        {{ return({'relations': [this]}) }}
        {% endmaterialization %}
    """,
    "models/own_way.sql": "{{ config(materialized='fixed') }}" + SELECT,
    "models/after_own_way.sql": INCREMENTAL + "select * from {{ ref('own_way') }}",
}


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    return Workspace.tiny(tmp_path_factory.mktemp("refusals") / "tiny", FILES, setup=ORDERS)


@pytest.mark.parametrize(
    ("name", "mentions"),
    [
        ("after_python", "--exclude scored+"),
        ("after_a_plugin", "--exclude source:raw.sheet+"),
        ("while_compiling", "raw.orders, --exclude while_compiling+"),
        ("in_a_header", "leak.csv, --exclude in_a_header+"),
        ("after_own_way", "warehouse.main.fixed, --exclude own_way+"),
    ],
)
def test_a_write_outside_is_refused(space, name, mentions):
    before = digests(space.root)
    result = replay(space, "--select", name, "--deliveries", "2")
    assert (result.code, result.stdout, result.leftovers) == (2, "", [])
    assert [each for each in mentions.split(", ") if each not in result.stderr] == []
    assert digests(space.root) == before


@pytest.fixture
def scratch(tmp_path):
    with plain_scratch(tmp_path) as scratch:
        yield scratch


@pytest.mark.parametrize(
    "sql",
    [
        "insert into raw.orders values (1)",
        "INSERT OR REPLACE INTO orders select 1",
        "select 1; /* then */ drop table if exists raw.orders",
        "with gone as (delete from raw.orders returning *) select * from gone",
        "with one as (select 1) update raw.orders set a = 1",
        "merge into raw.orders using {inside} on true when matched then delete",
        "select * into raw.copied from {inside}",
        "truncate raw.orders",
        "create or replace view warehouse.main.v as select * from {inside}",
        "create schema if not exists warehouse.extra",
        "create table {database}.main.t (a int)",
        "alter table {inside} rename to warehouse.main.t",
        "drop table {inside}, raw.orders",
        "comment on column raw.orders.a is 'x'",
        "create index i on raw.orders (a)",
        "create persistent secret s (type s3)",
        "copy raw.orders from 'in.csv'",
        "copy (select * from {inside}) to '{folder}/../out.csv'",
        "copy {inside} to 's3://bucket/out.parquet'",
        "export database 'backup'",
        "attach 'new.duckdb'",
        "call anything()",
        "explain analyze delete from raw.orders",
        "select nextval('ids')",
        "select 'never closed",
        "drop table never_made_temporary",
    ],
)
def test_a_statement_that_may_write_outside_is_seen(scratch, sql):
    assert scratch.write_outside(filled(sql, scratch))


@pytest.mark.parametrize(
    "sql",
    [
        "select 'delete from raw.orders', \"into\" from raw.orders -- drop table raw.orders",
        "select t.update, max(a) update from raw.orders t",
        "from (unpivot raw.orders on a, b into name kind value amount)",
        "begin; insert into {inside} select * from raw.orders; commit;",
        "merge into {inside} using raw.orders on true when matched then update set a = 1 when not matched then insert",
        "delete from {inside} using raw.orders",
        "create temporary table staged as select 1; insert into staged values (2); drop table if exists staged",
        "alter table {inside} rename to backup",
        "create table if not exists {inside} (a int)",
        "copy {inside} to '{folder}/out.parquet' (format parquet)",
        "copy {inside} from 'seed.csv'",
        "set timezone = 'UTC'",
        "describe raw.orders",
    ],
)
def test_a_statement_that_stays_inside_is_let_through(scratch, sql):
    assert scratch.write_outside(filled(sql, scratch)) is None


def filled(sql, scratch):
    return sql.format(inside=scratch.store("select 1 as a"), database=scratch.database, folder=scratch.folder)


def test_duckdb_itself_refuses_a_write_that_was_not_seen(tmp_path):
    with duckdb.connect(tmp_path / "users.duckdb") as connection:
        connection.execute(ORDERS)
    with plain_scratch(tmp_path, tmp_path / "users.duckdb") as scratch:
        assert scratch.count(scratch.store("select * from raw.orders")) == 90
        with pytest.raises(QueryError, match="read-only"):
            scratch.session.execute("delete from raw.orders")
