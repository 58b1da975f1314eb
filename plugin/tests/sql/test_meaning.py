"""Fingerprints of meaning. DuckDB is the oracle: queries with equal fingerprints must give equal results."""

import random
from collections import defaultdict

import duckdb
import pytest

from dbt_weir.sql.meaning.query import Input, meaning_of
from dbt_weir.sql.shapes import Table
from dbt_weir.sql.widening import Retyping, retyping
from dbt_weir.warehouses.registry import engine_for

COLUMNS = {"t": ("id", "a", "b"), "u": ("id", "c")}


def prints(sql, listed=True, adapter="duckdb"):
    tables = [
        Table(name, name, (f"db.{name}",), names if listed else (), listed=listed) for name, names in COLUMNS.items()
    ]
    return meaning_of(sql, engine_for(adapter).dialect, [Input(table, table.node) for table in tables]).exact


def differences(old, new, **settings):
    before, after = prints(old, **settings), prints(new, **settings)
    names = [name for name, value in before.columns if name in dict(after.columns) and value != after.column(name)]
    return "rows" if before.rows != after.rows else " ".join(names)


SAME = [
    ("select a from db.t", "-- note\nSELECT\n  A /* why */\nFROM DB.T AS x"),
    ("with p as (select * from db.t) select p.a from p", "with q as (select * from db.t) select a from q"),
    ("select a + 1 as x from db.t where b > 1", "with p as (select * from db.t) select (a + 1) x from p where (b > 1)"),
    ("select a from db.t where a > 1 and b > 2", "select a from db.t where b > 2 and a > 1"),
    ("select a, sum(b) s from db.t group by 1", "select a, SUM(b) s from db.t group by a"),
    ("select a, sum(b) s from db.t group by all", "select a, sum(b) s from db.t group by a"),
    ("select x.a from db.t x join db.u y on x.id = y.id", "select p.a from db.t p inner join db.u q on p.id = q.id"),
    ("select a from db.t", "with unused as (select 1) select a from db.t"),
    ("select cast(a as int) a from db.t", "select a::integer as a from db.t"),
    ("select a from db.t", "select a from (select a, b * 2 as c from db.t) inner_one"),
    ("select a from db.t union all select c from db.u", "(select x.a from db.t x) union all (select c as z from db.u)"),
    ("select a from db.t x where exists (select 1 from db.u y where y.id = x.id)",
     "select a from db.t p where exists (select 1 from db.u q where q.id = p.id)"),
    ("with recursive r as (select 1 n union all select n + 1 from r where n < 5) select n from r",
     "with recursive s as (select 1 n union all select n + 1 from s where n < 5) select n from s"),
]  # fmt: skip

DIFFERENT = [
    ("select a, b from db.t", "select a, b + 1 as b from db.t", "b"),
    ("select 'x' as s from db.t", "select 'X' as s from db.t", "s"),
    ("select a - (b - 1) x from db.t", "select a - b - 1 x from db.t", "x"),
    ("select cast(a as int) a from db.t", "select try_cast(a as int) a from db.t", "a"),
    ("select x.a from db.t x, db.t y where x.id < y.id", "select y.a from db.t x, db.t y where x.id < y.id", "a"),
    ("select sum(a) over w s from db.t window w as (order by id)",
     "select sum(a) over w s from db.t window w as (order by b)", "s"),
    ("select n from (select *, count(*) over () n from db.t) where a > 1",
     "select count(*) over () n from db.t where a > 1", "n"),
    ("select coalesce(y.c, 0) c from db.t x left join db.u y on x.id = y.id",
     "select y.c from db.t x left join (select u.id, coalesce(u.c, 0) c from db.u) y on x.id = y.id", "c"),
    ("select a, b from db.t union all select id, c from db.u",
     "select a, b from db.t union all select c, id from db.u", "a b"),
    ("select * replace (a + 1 as a) from db.t", "select * replace (a + 2 as a) from db.t", "a"),
    ("select (select max(c) from db.u) m from db.t", "select (select min(c) from db.u) m from db.t", "m"),
    ("select a from db.t", "select distinct a from db.t", "rows"),
    ("select distinct a from db.t", "select distinct a, b from db.t", "rows"),
    ("select a from db.t", "select a, unnest([1, 2]) n from db.t", "rows"),
    ("select 1 k, a from db.t", "select 1 k, max(a) m from db.t", "rows"),
    ("select a from db.t order by a limit 1", "select a from db.t order by a desc limit 1", "rows"),
    ("select a from (select a from db.t order by a) limit 1",
     "select a from (select a from db.t order by b) limit 1", "rows"),
    ("select a from db.t join db.u using (id)", "select a from db.t left join db.u using (id)", "rows"),
    ("select a from db.t union select c from db.u", "select a from db.t union all select c from db.u", "rows"),
    ("select a, b + 1 as n from db.t where n > 1", "select a, b + 2 as n from db.t where n > 1", "rows"),
    ("with p as (select * from db.t where a > 1) select b from p",
     "with p as (select * from db.t where a > 2) select b from p", "rows"),
    ("select a from db.t", "select a from db.t using sample 10%", "rows"),
    ("select a, count(*) n from db.t group by a", "select a, count(*) n from db.t group by rollup (a)", "rows"),
    ("with p as (select a, b from db.t) pivot p on a using sum(b)",
     "with p as (select a, b + 1 as b from db.t) pivot p on a using sum(b)", "rows"),
    ("select a from elsewhere.one", "select a from elsewhere.two", "rows"),
    ("select a from read_csv('x.csv')", "select a from read_csv('X.csv')", "rows"),
]  # fmt: skip


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(("old", "new"), SAME)
def test_the_same_meaning_has_the_same_fingerprints(old, new, listed):
    assert differences(old, new, listed=listed) == ""


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(("old", "new", "expected"), DIFFERENT)
def test_another_meaning_shows_just_where_it_differs(old, new, expected, listed):
    assert differences(old, new, listed=listed) == expected


def test_a_json_key_keeps_its_letter_case():
    assert differences("select a:Name as n from db.t", "select a:name as n from db.t", adapter="snowflake") == "n"


def test_a_long_union_is_followed():
    sql = " union all ".join(f"select {number} as n" for number in range(1500))
    assert differences(sql, sql.replace("select 700 ", "select 7000 ")) == "n"


def random_query(rng):
    def relation(depth):
        if depth == 0:
            return rng.choice(["db.t", "db.t", "(select id, c as a, c as b from db.u)"])
        joins = ["", "", "", *(f"{kind} join db.t y on x.id = y.a" for kind in ("", "left", "full"))]
        join = rng.choice(joins)
        values = ["x.a", "x.a", "x.b", "coalesce(x.a, 0)", "count(*) over ()", "1", *["y.a"] * bool(join)]
        where = rng.choice(["", "", "where x.a > 1"])
        select = f"select {rng.choice(['', '', 'distinct'])} x.id, {rng.choice(values)} a, {rng.choice(values[:3])} b"
        query = f"{select} from {relation(depth - 1)} x {join} {where}"
        return f"({query}{rng.choice(['', '', '', ' union all select * from db.t', ' union select * from db.t'])})"

    return f"select a from {relation(rng.choice([1, 1, 2]))}"


def test_equal_fingerprints_mean_equal_results():
    rng, groups = random.Random(1), defaultdict(set)
    for sql in (random_query(rng) for _ in range(1200)):
        found = prints(sql)
        groups[found.rows, found.column("a")].add(sql)
    alike = [queries for queries in groups.values() if len(queries) > 1]
    assert len(alike) > 50
    with duckdb.connect() as engine:
        engine.execute(
            "create schema db; create table db.u as from (values (1, 5), (2, null), (2, 5)) v(id, c);"
            "create table db.t as from (values (1, 2, 1), (1, 2, 7), (2, null, 3), (3, 1, 3), (9, 3, null)) v(id, a, b)"
        )
        for queries in alike:
            assert len({tuple(engine.execute(f"{sql} order by all").fetchall()) for sql in queries}) == 1, queries


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("int", "bigint", Retyping.WIDER),
        ("bigint", "int", Retyping.NARROWER),
        ("int", "decimal(12,2)", Retyping.WIDER),
        ("int", "decimal(10,2)", Retyping.NARROWER),
        ("decimal(10,0)", "int", Retyping.NARROWER),
        ("decimal(12,2)", "decimal(14,4)", Retyping.WIDER),
        ("decimal(18,2)", "decimal(18,4)", Retyping.NARROWER),
        ("int", "double", Retyping.WIDER),
        ("bigint", "double", Retyping.ALTERED),
        ("double", "decimal(38,9)", Retyping.NARROWER),
        ("text(5)", "text", Retyping.WIDER),
        ("text", "text(5)", Retyping.NARROWER),
        ("text", "bigint", Retyping.TEXT_TO_NUMBER),
        ("int", "text", Retyping.UNRELATED),
        ("date", "timestamp", Retyping.ALTERED),
        ("timestamp", "date", Retyping.NARROWER),
        ("array<int>", "array<bigint>", Retyping.WIDER),
        ("struct<a:int>", "struct<a:int,b:text>", Retyping.WIDER),
        ("struct<a:int,b:text>", "struct<a:int>", Retyping.NARROWER),
    ],
)
def test_widening_is_not_narrowing(old, new, expected):
    assert retyping(old, new) is expected
