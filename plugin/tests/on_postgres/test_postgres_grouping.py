"""A query that groups by a table's primary key gives the same rows once a subquery has taken the table's place."""

import psycopg2
import pytest

from dbt_weir.sql.grouping import KeyedTable, with_full_grouping
from dbt_weir.sql.substitution import with_subquery
from engines import own_database, postgres_query

pytestmark = pytest.mark.postgres

SETUP = """
create schema raw;
create table raw.people (id integer primary key, "Full Name" text, city text, profile json);
insert into raw.people values (1, 'A', 'x', '{"a": 1}'), (2, 'B', 'x', null), (3, null, 'y', '[]');
create table raw.orders as select * from (values (1, 10), (1, 20), (2, 5)) as orders (id, amount);
"""
PEOPLE = KeyedTable(["id"], {"id": True, "Full Name": True, "city": True, "profile": False})
JOINED = "raw.people p left join raw.orders o on o.id = p.id"


@pytest.fixture(scope="module")
def database():
    with own_database() as login:
        postgres_query(login, SETUP)
        yield login


def substituted(sql):
    return with_subquery(sql, "postgres", "raw.people", lambda table, _: f"select * from {table}")


@pytest.mark.parametrize(
    "sql",
    [
        f'select p.id, p."Full Name", sum(amount) from {JOINED} group by p.id',
        f"select P.ID as person, upper(city), count(*) from {JOINED} GROUP\nBY /* the key */ person",
        f"select city, p.id, count(*) from {JOINED} group by 2 having city = 'x'",
        f"select p.*, sum(amount) from {JOINED} group by 1",
        f"select profile, p.profile ->> 'a', json_agg(p.profile), count(profile) from {JOINED} group by (p.id)",
        f'select p."Full Name", city, sum(amount) from {JOINED} group by distinct p.id, rollup (city)',
        "select * from raw.people group by id",
        "select people.city, sum(amount) from raw.people join raw.orders using (id) group by id",
        "select raw.people.city from raw.people group by raw.people.id",
        "select c from raw.people as p (a, b, c) group by a",
        "select a.city, b.city from raw.people a, raw.people b group by a.id, b.id",
        "with c as (select city from (raw.people join (select id from raw.orders group by id) o using (id))"
        " group by id) select city, count(*) from c group by city",
    ],
)
def test_the_rows_are_the_same(database, sql):
    with pytest.raises(psycopg2.errors.GroupingError):
        postgres_query(database, substituted(sql))

    found = postgres_query(database, substituted(with_full_grouping(sql, "postgres", "raw.people", PEOPLE)))

    assert sorted(map(repr, found)) == sorted(map(repr, postgres_query(database, sql)))


@pytest.mark.parametrize(
    "sql",
    [
        "select city, count(*) from raw.people group by city",
        f"select o.id, count(*) from {JOINED} group by o.id",
        "select id, count(*) from raw.people group by rollup (id)",
        "select id % 2 as half, count(*) from raw.people group by half",
        "select id, count(*) from (select id from raw.people) as p group by id",
    ],
)
def test_a_query_that_groups_by_anything_else_is_left_alone(sql):
    assert with_full_grouping(sql, "postgres", "raw.people", PEOPLE) == sql
