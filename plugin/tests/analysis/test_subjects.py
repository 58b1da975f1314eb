import pytest

from builders import column, model, project, snapshot, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import subject_data
from dbt_weir.project.model import Erasure

CUSTOMER = column("int", subject="customer")
SOURCES = (
    source("people", {"id": CUSTOMER, "email": column("text", pii="email")}, meta={"erasure": "delete"}),
    source("orders", {"id": "int", "buyer": CUSTOMER, "total": "int"}, meta={"erasure": "Pseudonymize"}),
    source("agents", {"id": column("int", subject="agent"), "phone": column("text", pii="phone")}),
    source("events", {"body": "json", "body.who": column(subject="customer")}),
)


def held(sql, *more, catalog=True, **config):
    facts = Facts(project(*SOURCES, *more, model("it", sql, **config), catalog=catalog))
    return subject_data(facts, "model.shop.it")


@pytest.mark.parametrize(
    "sql",
    [
        "select id as k from $people",
        "select cast(id as varchar) as k from $people",
        "select try_cast(nullif(trim(id::text), '') as bigint) as k from $people",
        "with a as (select trim(id) as n from $people) select n as k from a",
        "select buyer as k, sum(total) as total from $orders group by 1",
        "select id as k from $people union all select buyer from $orders",
        "select coalesce(p.id, o.buyer, -1) as k from $people p full join $orders o on p.id = o.buyer",
        "select cast(body ->> 'who' as int) as k from $events",
    ],
)
def test_a_copy_of_a_key_is_a_key(sql):
    assert held(sql).keys("customer") == ("k",)


@pytest.mark.parametrize(
    "sql",
    [
        "select md5(id::text) as k from $people",
        "select id + 1 as k from $people",
        "select cast(id as boolean) as k from $people",
        "select trim(id::text, '0') as k from $people",
        "select max(id) as k from $people",
        "select array_agg(id) as k from $people",
        "select [id] as k from $people",
        "select {'id': id} as k from $people",
        "select coalesce(buyer, id) as k from $orders",
        "select id as k from $people union all select id from $agents",
    ],
)
def test_what_an_id_does_not_find_is_no_key(sql):
    found = held(sql)
    assert found.keys("customer") == found.keys("agent") == ()
    assert "customer" in found.columns["k"].derived_from


def test_a_cast_that_cuts_an_id_short_is_no_key():
    short = model("it", "select cast(id as varchar(2)) as a, cast(id as varchar(64)) as b from $people")
    assert subject_data(Facts(project(*SOURCES, short, adapter="trino")), "model.shop.it").keys("customer") == ("b",)


def test_a_count_holds_nobody():
    found = held("select count(id) as n, count(email) as m from $people")
    assert (found.columns, found.subjects, found.strategy) == ({}, frozenset(), None)


def test_two_keys_of_one_subject_are_both_keys():
    assert held("select a.id as referrer, b.id as referred from $people a, $people b").keys("customer") == (
        "referrer",
        "referred",
    )


def test_each_personal_column_keeps_its_own_subject():
    found = held("select p.id, p.email, a.id as agent, a.phone, p.email || a.phone as mix from $people p, $agents a")
    assert (found.personal("customer"), found.personal("agent")) == (("email", "mix"), ("phone", "mix"))


@pytest.mark.parametrize(
    ("sql", "meta", "strategy", "conflicts"),
    [
        ("select email from $people", {}, Erasure.DELETE, False),
        ("select buyer from $orders", {}, Erasure.PSEUDONYMISE, False),
        ("select p.id from $people p join $orders o on o.buyer = p.id", {}, Erasure.DELETE, False),
        ("select buyer, email from $people, $orders", {}, Erasure.PSEUDONYMISE, True),
        ("select buyer, email from $people, $orders", {"erasure": "delete"}, Erasure.DELETE, False),
        ("select phone from $agents", {}, None, False),
    ],
)
def test_the_strategy_comes_from_the_parents_whose_data_it_carries(sql, meta, strategy, conflicts):
    found = held(sql, meta=meta)
    assert (found.strategy, bool(found.conflict)) == (strategy, conflicts)


def test_a_table_that_may_decrypt_is_not_shredded():
    more = (
        source("keys", {"id": CUSTOMER, "secret": "text"}),
        source(
            "notes", {"id": CUSTOMER, "note": column("text", pii=True)}, meta={"erasure": "shred", "key_table": "keys"}
        ),
    )
    sealed = held("select * from $notes", *more)
    assert (sealed.strategy, sealed.key_tables) == (Erasure.SHRED, ("source.shop.raw.keys",))
    opened = held("select n.id, decrypt(note, secret) as note from $notes n join $keys k on k.id = n.id", *more)
    assert opened.strategy is Erasure.PSEUDONYMISE


def test_keys_pass_through_a_star_with_no_catalog_and_a_snapshot():
    history = snapshot("history", "select * from $people", unique_key="id")
    found = held("select * from $history", history, catalog=False)
    assert (found.keys("customer"), found.strategy, found.gap) == (("id",), Erasure.DELETE, None)


def test_a_gap_leaves_the_keys_unknown_below_it():
    python = model("frame", "$orders", fields={"language": "python"})
    found = held("select * from $frame", python)
    assert found.gap.cause == "model.shop.frame"
    assert (found.subjects, found.keys("customer"), found.strategy) == ({"customer"}, (), Erasure.PSEUDONYMISE)


def test_weir_yml_declares_by_selector():
    policy = "declare:\n- {select: 'source:raw.a', erasure: shred, retention: 30 days, columns: {id: {subject: User}}}"
    facts = Facts(project(source("a", {"id": "int"}), policy=policy))
    found = subject_data(facts, "source.shop.raw.a")
    assert (found.keys("user"), found.strategy) == (("id",), Erasure.SHRED)
    assert facts.project.nodes["source.shop.raw.a"].privacy.retention == "30 days"
