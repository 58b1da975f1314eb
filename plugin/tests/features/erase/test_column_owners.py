import pytest

from builders import column, model, project, snapshot, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.features.erase.column_owners import people_in, unkeyed_columns

KEY, EMAIL = column("int", subject="customer"), column("text", pii="email")
SOURCES = (
    source("people", {"id": KEY, "email": EMAIL, "home": "int"}),
    source("orders", {"n": "int", "id": KEY, "total": "int"}),
    source("referrals", {"giver": KEY, "taker": KEY, "note": EMAIL}),
)


def facts(sql, *more, **options):
    return Facts(project(*SOURCES, *more, model("it", sql), **options))


@pytest.mark.parametrize(
    "sql",
    [
        "select * from $people",
        "select * from $referrals",
        "select id::text as k, md5(email) as email, md5(id::text) as h from $people",
        "select o.id, email from $orders o left join $people p on o.total > 0 and (p.id = o.id)",
        "select o.id, email from $orders o, $people p where cast(p.id as text) = o.id",
        "select id, email, total from $orders join $people using (id)",
        "select id, email from $orders full join $people using (id)",
        "select taker, email from $referrals join $orders o on o.id = taker join $people p on p.id = o.id",
        "select a.id, a.email, b.id as other, b.email as theirs from $people a join $people b using (home)",
        "select id, email from $people union all select id, null from $orders",
        "select id, string_agg(email) as email from $people group by id",
        "select id, lag(email) over w as email from $people window w as (partition by id order by home)",
        "with p as (select id as k, email from $people) select o.id, email from $orders o join p on k = o.id",
    ],
)
def test_data_beside_its_own_key_is_found(sql):
    found = facts(sql)
    assert people_in(found, "model.shop.it", "customer")
    assert unkeyed_columns(found, "model.shop.it", "customer") == []


@pytest.mark.parametrize(
    "sql",
    [
        "select giver, email as x from $referrals join $people on id = taker",
        "select giver, note as x from $referrals",
        "select giver, md5(taker::text) as x from $referrals",
        "select giver, array_agg(taker) as x from $referrals group by 1",
        "select a.id, a.email, b.email as x from $people a join $people b using (home)",
        "with p as (from $people) select a.id, b.email as x from p a join p b on a.home = b.home",
        "select o.id, email as x from $orders o join $people p on p.id = o.n",
        "select o.id, email as x from $orders o join $people p on p.id = o.id or p.home = o.n",
        "select id, lag(email) over (order by id) as x from $people",
        "select id, string_agg(email) over (partition by home) as x from $people",
        "select id, (select max(email) from $people) as x from $orders",
        "select id, email as x from $people union all select null, email from $people",
    ],
)
def test_data_beside_only_another_key_is_unkeyed(sql):
    assert unkeyed_columns(facts(sql), "model.shop.it", "customer") == ["x"]


@pytest.mark.parametrize("catalog", [True, False])
def test_an_unkeyed_column_stays_unkeyed_downstream(catalog):
    pairs = model("pairs", "select a.id, a.email, b.email as x from $people a join $people b using (home)")
    history = snapshot("history", "select * from $pairs", unique_key="id")
    assert unkeyed_columns(
        facts("select * from $history", pairs, history, catalog=catalog), "model.shop.it", "customer"
    ) == ["x"]
