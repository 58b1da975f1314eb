"""Large SQL is followed, and SQL past a limit is refused. Neither takes exponential time or overflows the C stack."""

import pytest

from column_cases import query_of
from dbt_weir.sql.parse import MAX_CHARACTERS, MAX_NESTING

MANY = 30_000


def chain(first, step, length=60):
    steps = (f"c{n + 1} as ({step.replace('@', f'c{n}')})" for n in range(length))
    return f"with c0 as ({first}), {', '.join(steps)} select * from c{length}"


def nest(form, inner, depth):
    for _ in range(depth):
        inner = form.replace("@", inner)
    return inner


LARGE = {
    "1,000 branches": " union all ".join(["select email from people"] * 1000),
    "1,000 mixed operators": "select email from people" + " union all select 'a' union select 'b'" * 500,
    "5,000 terms": f"select {' + '.join(['1'] * 5000)} + length(email) from people",
    "5,000 conditions": f"select email from people where {' or '.join(['id < 1'] * 5000)}",
    "5,000 cases": f"select case {'when 1 > 2 then (null) ' * 5000} else email end from people",
    "200 subscripts side by side": f"select concat({'[1][1], ' * 200} email) from people",
    "300 joins": "select p.email from people p " + " ".join(f"join people p{n} using (id)" for n in range(300)),
    "1,000 CTEs": chain("select email from people", "select * from @", 1000),
    "subqueries to the limit": nest("select * from (@)", "select email from people", MAX_NESTING),
    "calls to the limit": f"select {nest('lower(@)', 'email', MAX_NESTING)} from people",
    "diamonds": chain("select email from people", "select * from @ union all select * from @"),
    "a struct that doubles": chain("select email as s from people", "select {'a': s, 'b': s} as s from @"),
    "paths that double": chain("select email as s from people", "select coalesce(s.a, s.b) as s from @"),
    "unnamed members": f"select {nest('row({a: @}, 1)', 'email', 40)} from people",
}
REFUSED = {
    "brackets": (f"select {nest('(@)', '1', MAX_NESTING + 1)}", "limit of 100 levels"),
    "open brackets": ("select " + "(" * MANY, "limit of 100 levels"),
    "signs": ("select " + "- " * MANY + "1", "limit of 100 levels"),
    "keywords": ("from " * MANY + "people", "limit of 100 levels"),
    "types": (f"select cast(1 as {'array<' * MANY}int{'>' * MANY})", "limit of 100 levels"),
    "subscripts": ("select tags" + "[1]" * MANY + " from docs", "limit of 100 levels"),
    "chained calls": ("select label" + ".f()" * MANY + " from docs", "limit of 100 levels"),
    "joins": ("select 1 from people " + "join teams " * MANY, "limit of 1,000 joins"),
    "tables": ("select 1 from people" + ", teams" * 1000, "limit of 1,000 tables"),
    "summaries": ("summarize from " * MANY + "people", "limit of 100 levels"),
    "casts": ("select 1" + "::int" * 5000, "nests too deeply"),
    "backtracking": (f"select {nest('date(@)', '1', 40)}", "nests too deeply"),
    "recursion in recursion": (
        nest("with recursive r as (select * from (@) union all select * from r) select * from r", "select 1 as a", 25),
        "nests too deeply",
    ),
    "COLUMNS in COLUMNS": (f"select {nest('(select columns(*) + @ from teams)', '1', 30)}", "nests too deeply"),
    "columns that double": (chain("select * from people", "select *, * from @"), "limit of 20,000 columns"),
    "length": ("select 1" + " " * MAX_CHARACTERS, "limit of 5,000,000 characters"),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_sql_keeps_its_lineage(name):
    query = query_of(LARGE[name])
    assert query.error is None
    (value,) = query.shape.values
    assert value.gap is None
    assert {(edge.node, edge.column) for edge in value.edges} == {("people", "email")}


def test_2000_columns_keep_their_own_origins():
    shape = query_of(f"select * from (select {', '.join(f'a{n} as c{n}' for n in range(2000))} from raw)").shape
    assert [edge.column for value in shape.values for edge in value.edges] == [f"a{n}" for n in range(2000)]


def test_unknown_columns_do_not_double():
    assert len(query_of(chain("select * from raw", "select * from @ a, @ b")).shape.rests) == 1


@pytest.mark.parametrize("name", REFUSED)
def test_sql_past_a_limit_is_refused(name):
    sql, reason = REFUSED[name]
    query = query_of(sql)
    assert reason in query.error
    assert query.shape.unlisted


@pytest.mark.parametrize("sql", ["select 'ann@example.com", "select 'ann@example.com' from from (", "select map(1)"])
def test_an_error_quotes_no_sql(sql):
    error = query_of(sql, "spark").error
    assert "does not parse" in error
    assert "example" not in error
