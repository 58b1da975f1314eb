"""On each engine, and with no macro: other people's rows stay, and a person who is delivered again reaches no model."""

import secrets

import pytest

from dbt_weir.warehouses.catalog import Unseen
from dbt_weir.warehouses.duckdb.engine import DuckDB
from engines import POSTGRES, TRINO, site
from erasing import erase, holders, left
from releasing import build, weir

SOURCES = """\
sources:
  - name: raw
    schema: "{{ target.schema }}"
    tables:
      - name: people
        config: {meta: {erasure: delete}}
        columns:
          - {name: id, config: &key {meta: {subject: member}}, data_tests: [not_null]}
          - {name: referred_by, config: *key}
          - {name: email, config: &pii {meta: {pii: true}}}
          - {name: referred_by_phone, config: *pii}
      - name: orders
        config: {meta: {erasure: pseudonymise}}
        columns:
          - {name: buyer, config: {meta: {subject: member, owns_row: true}}}
          - {name: gift_for, config: *key}
          - {name: address, config: *pii}
"""
SETUP = [
    "create table people (id varchar, referred_by varchar, email varchar, referred_by_phone varchar)",
    "insert into people values ('aB3', null, 'zelda@example.com', null)",
    "insert into people values ('two', 'aB3', 'two@example.com', '555-zelda')",
    "create table orders (n integer, buyer varchar, gift_for varchar, address varchar)",
    "insert into orders values (1, 'aB3', 'two', 'Zelda Street'), (2, 'two', 'aB3', 'Two Street')",
]
PEOPLE, ORDERS = "{{ source('raw', 'people') }}", "{{ source('raw', 'orders') }}"
FILES = {
    "models/sources.yml": SOURCES,
    "models/seen.sql": f"select people.* from {PEOPLE}",
    "models/members.sql": """\
        {{ config(materialized='table', meta={'keep_releases': 2}) }}
        select p.id, p.email, r.id as referrer, r.email as referrer_email
        from {{ ref('seen') }} as p left join {{ ref('seen') }} as r on r.id = p.referred_by
    """,
    "models/emails.sql": "{{ config(materialized='table', tags=['ungated']) }}" + f"select email from {PEOPLE}",
    "models/email_view.sql": "select * from {{ ref('emails') }}",
    "models/sales.sql": "{{ config(materialized='table', tags=['ungated']) }}" + f"select * from {ORDERS}",
    "tests/all_arrive.sql": f"select 1 as one from {PEOPLE} where id not in (select id from {{{{ ref('members') }}}})",
}


@pytest.mark.parametrize("engine", [pytest.param("duckdb", marks=pytest.mark.slow), POSTGRES, TRINO])
def test_only_the_person_goes_and_stays_gone(engine, tmp_path):
    with site(engine, tmp_path, FILES) as here:
        space, query = here.space, here.query
        space.edit("weir.yml", "rerun: 'off'", "rerun: 'off', pii: 'off', contract: 'off'")

        def everything():
            copies = {name: query(f"select * from {here.store.relation(name)}") for name in here.copies()}
            return here.contents() | copies

        def rows(sql):
            return sorted(map(tuple, query(sql)), key=repr)

        for statement in SETUP:
            query(statement)
        build(space)
        before = everything()

        unclear = erase(space, "--id", "aB3", "--apply")

        assert (unclear.code, "owns_row" in unclear.err) == (2, True)
        assert everything() == before
        assert weir(space, "erase", "--receipts", "--format", "json").json["receipts"] == []

        space.edit("models/sources.yml", "[not_null]", "[not_null, unique]")
        # As a killed replay leaves it.
        scratch = f"weir_replay_{secrets.token_hex(4)}_in0"
        query(f"create schema {scratch}")
        query(f"create table {scratch}.people as select * from people")
        done = erase(space, "--id", "aB3", "--apply")

        assert (done.code, left(done)) == (0, {}), done.err
        assert holders(everything(), ["zelda", "aB3"]) == set()
        assert rows("select * from people") == rows("select * from seen") == [("two", None, "two@example.com", None)]
        assert query(f"select 1 from information_schema.schemata where schema_name = '{scratch}'") == []
        [kept] = here.copies()
        for table in ("members", here.store.relation(kept)):
            assert rows(f"select * from {table}") == [("two", "two@example.com", None, None)]
        [(pseudonym,)] = query("select buyer from orders where n = 1")
        sales = [(1, pseudonym, "two", None), (2, "two", pseudonym, "Two Street")]
        assert rows("select * from orders") == rows("select * from sales") == sales
        assert rows("select * from email_view") == [("two@example.com",)]

        query("""insert into people values
            ('aB3', null, 'zelda@example.com', null), ('Ab3', 'aB3', 'new@example.com', '555-zelda')""")
        query("insert into orders values (3, 'aB3', 'Ab3', 'Zelda Street')")
        query("update orders set address = 'Zelda Street' where n = 1")
        assert holders(everything(), ["zelda"]) == {"people", "orders"}
        build(space)

        assert holders(everything(), ["zelda"]) == {"people", "orders"}
        assert rows("select id, email, referrer from members where id = 'Ab3'") == [("Ab3", "new@example.com", None)]
        assert rows("select * from sales") == [*sales, (3, pseudonym, "Ab3", None)]
        assert space.dbt("test", "--select", "all_arrive").success

        assert erase(space, "--apply").code == 0
        assert holders(everything(), ["zelda"]) == set()
        assert rows("select id from people") == [("Ab3",), ("two",)]


@pytest.mark.slow
def test_a_shared_row_is_not_updated_through_a_mask(tmp_path, monkeypatch):
    def unseen_rows(engine, connection, table, columns):
        return Unseen("address is masked", "unmask it") if "address" in columns else None

    monkeypatch.setattr(DuckDB, "unseen_rows", unseen_rows)
    with site("duckdb", tmp_path, {"models/sources.yml": SOURCES.replace("[not_null]", "[unique]")}) as here:
        here.space.write({"weir.yml": "rules: {pii: off}"})
        for statement in SETUP:
            here.query(statement)
        orders = here.query("select * from orders order by n")

        done = erase(here.space, "--id", "aB3", "--apply")

        assert (done.code, list(left(done))) == (3, ["raw.orders"])
        assert here.query("select * from orders order by n") == orders
        assert here.query("select id from people") == [("two",)]


@pytest.mark.postgres
def test_on_postgres_the_files_are_clean_and_a_list_that_a_role_cannot_read_stops_its_models(tmp_path):
    files = {
        "models/sources.yml": SOURCES.replace("[not_null]", "[unique]") + "          - {name: aliases, config: *pii}\n",
        "models/seen.sql": f"select * from {PEOPLE}",
        "models/sampled.sql": f"select at.* from only {PEOPLE} at tablesample system (100) order by at.ctid",
    }
    with site("postgres", tmp_path, files) as here:
        space, query, role = here.space, here.query, f"builder_{secrets.token_hex(4)}"
        space.write({"weir.yml": "rules: {pii: off}"})
        for statement in SETUP:
            query(statement)
        query("alter table orders add aliases text[] not null default array['Zed']")

        def is_on_disk():
            query("checkpoint")
            return b"zelda" in bytes(query("select pg_read_binary_file(pg_relation_filepath('people'))")[0][0])

        assert is_on_disk()
        assert erase(space, "--id", "aB3", "--apply").code == 0
        assert not is_on_disk()
        assert list(map(tuple, query("select aliases from orders order by n"))) == [([],), (["Zed"],)]
        query("insert into people values ('aB3', null, 'zelda@example.com', null)")
        assert space.dbt("run", "--select", "sampled").success
        assert list(map(tuple, query("select * from sampled"))) == [("two", None, "two@example.com", None)]
        query("drop view sampled")

        query(f"create role {role} login; grant all on schema public to {role}; grant all on people, orders to {role}")
        space.edit("profiles.yml", "'user': 'weir'", f"'user': '{role}'")
        run = space.dbt("run")
        query(f"drop owned by {role}; drop role {role}")

        assert (run.statuses["seen"], "erased_subjects" in run.messages["seen"]) == ("error", True)
