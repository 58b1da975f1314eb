"""Budgets in money, for a day and for many models; bounds from the catalog; and jumps."""

from datetime import datetime, timezone

import pytest

from audited import audit, node, scans
from builders import model, project, snapshot, source
from costed import GB, cost_audit, facts_of
from dbt_weir.analysis.costs import estimate_of
from dbt_weir.bridge.spending import Spending
from dbt_weir.checks.audit import check_node, run_audit
from dbt_weir.checks.findings import CheckStatus, Decision
from dbt_weir.errors import InputError
from dbt_weir.project.artifacts import CatalogName, CatalogTable, Statistic
from dbt_weir.project.costs import stored_bytes
from dbt_weir.project.model import Run
from dbt_weir.sql.table_counts import count_scans

PRICED = "cost: {scan_price: 5 USD per TB}"
TEAM = (model("a", meta={"owner": "Finance"}), model("b", meta={"owner": ["growth", "finance"]}), model("c"))
SCANNED = {"a": 6 * GB, "b": 7 * GB, "c": 20 * GB}


@pytest.mark.parametrize(
    ("price", "budget"),
    [
        ("5 USD per TB", "0.05 USD"),
        ("usd 5/tb", ".05usd"),
        ("$0.50 PER 100 GB", "$0.05"),
        ("5 € per TB", "0.05 €"),
        ("5 USD per TB", "10 GB"),
    ],
)
def test_money_becomes_bytes_at_the_price(price, budget):
    loaded = project(model("a", meta={"scan_budget": budget}), policy=f"cost: {{scan_price: {price}}}")
    assert loaded.nodes["model.shop.a"].budgets.scan_budget == 10 * GB


@pytest.mark.parametrize(("policy", "cause"), [("", "`cost.scan_price`"), (PRICED, "EUR")])
def test_money_that_has_no_price_is_never_approved(policy, cause):
    result = cost_audit(model("a", meta={"scan_budget": "2 EUR"}), policy=policy, scanned={"a": 1})
    assert result.decision is not Decision.APPROVED
    assert cause in result.findings[0].message


@pytest.mark.parametrize(
    ("cost", "cause"),
    [
        ("scan_price: 6.25", "is not a price"),
        ("scan_price: '6,25 EUR per TB'", "is not a price"),
        ("scan_price: 0 USD per TB", "above zero"),
        ("scan_price: 5 USD per T", "ambiguous"),
        ("scan_budget: 5 USD", "`cost.scan_price`"),
        ("runs_per_day: 0", "above 0"),
        ("runs_per_day: hourly", "not a number"),
        ("owners: {finance: 5 GB}", "is not a map"),
        ("owners: {finance: }", "sets no budget"),
        ("owners: {finanse: {scan_budget: 5 GB}}", "did you mean `finance`"),
        ("invocation: {budget: 5 GB}", "unknown key"),
    ],
)
def test_a_cost_setting_that_cannot_work_is_refused(cost, cause):
    with pytest.raises(InputError, match=cause):
        project(*TEAM, policy=f"cost: {{{cost}}}")


def test_a_day_is_a_run_times_its_runs():
    def day(**meta):
        return cost_audit(model("a", meta={"daily_budget": "1.20 USD", **meta}), policy=PRICED, scanned={"a": 10 * GB})

    assert day(runs_per_day=24).checks["cost"] is CheckStatus.PASS
    [found] = day(runs_per_day=25).findings
    assert (found.rule, found.status.value, found.subject) == ("cost/over-budget", "fail", "daily_budget")
    assert found.message.index("250 GB (1.25 USD)") < found.message.index("240 GB (1.20 USD)")
    assert day().decision is Decision.NOT_VERIFIED


@pytest.mark.parametrize(
    ("cost", "select", "limit", "blamed"),
    [
        ("owners: {finance: {scan_budget: %s}}", None, 13 * GB, "b"),
        ("owners: {finance: {scan_budget: %s}}", ["a"], 13 * GB, "a"),
        ("runs_per_day: 2, owners: {finance: {daily_budget: %s}}", None, 26 * GB, "b"),
        ("invocation: {scan_budget: %s}", None, 33 * GB, "c"),
        ("invocation: {scan_budget: %s}", ["a", "b"], 13 * GB, "b"),
        ("runs_per_day: 0.5, invocation: {daily_budget: %s}", ["a"], 33 * GB // 2, "a"),
    ],
)
def test_a_shared_budget_passes_at_its_limit_and_fails_past_it(cost, select, limit, blamed):
    def check(size):
        return cost_audit(*TEAM, policy=f"cost: {{{cost % size}}}", scanned=SCANNED, select=select)

    assert check(limit).checks["cost"] is CheckStatus.PASS
    assert [(f.rule, f.node, f.blocking) for f in check(limit - 1).findings] == [
        ("cost/over-total", f"model.shop.{blamed}", True)
    ]


@pytest.mark.parametrize(("others", "decision"), [(GB, Decision.APPROVED), (GB + 1, Decision.BLOCKED)])
def test_a_model_that_adds_nothing_does_not_pass_a_shared_budget_that_others_exceed(others, decision):
    policy = "cost: {owners: {finance: {scan_budget: 1 GB}}}"
    assert cost_audit(*TEAM, policy=policy, scanned={"a": 0, "b": others}, select=["a"]).decision is decision


@pytest.mark.parametrize("select", [None, ["a"]])
def test_a_shared_budget_with_an_unknown_part_is_not_verified(select):
    policy = "cost: {owners: {finance: {scan_budget: 1 TB}}}"
    assert cost_audit(*TEAM, policy=policy, scanned={"a": 1}, select=select).decision is Decision.NOT_VERIFIED


@pytest.mark.parametrize(
    ("name", "value", "size"),
    [
        ("num_bytes", 55.0, 55),
        ("bytes", "2412 bytes", 2412),
        ("size", 3, 3 * 2**20),
        ("num_bytes", 0, None),
        ("bytes", None, None),
    ],
)
def test_each_adapter_s_size_is_read_from_the_catalog(name, value, size):
    assert stored_bytes(CatalogTable(stats={name: Statistic(value)}), ["db.raw.small"]) == size


@pytest.mark.parametrize(
    ("name", "size"),
    [(("DB", "Raw", "SMALL"), 5), ((None, "raw", "small"), 5), (("dev", "raw", "small"), None), (("db", "dev"), None)],
)
def test_a_size_counts_only_for_the_table_that_the_catalog_names(name, size):
    table = CatalogTable(stats={"bytes": Statistic(5)}, metadata=CatalogName(*name))
    assert stored_bytes(table, ["`db`.`raw`.`small`"]) == size


@pytest.mark.parametrize(
    ("dialect", "rest", "is_bounded"),
    [
        ("snowflake", ", table(db.raw.all_events(s.id)) e", False),
        ("snowflake", "join table('db.raw.huge') e on true", False),
        ("databricks", ", lateral db.raw.all_events(s.id) e", False),
        ("bigquery", "join events.events on true", False),
        ("redshift", "where id in (select id from events.events)", False),
        ("snowflake", ", lateral flatten(input => s.items), table(flatten(s.items))", True),
        ("snowflake", ", table(generator(rowcount => 3)), lateral split_to_table(s.a, ','), (values (1)) v", True),
        ("databricks", "lateral view explode(s.items) t as item", True),
        ("bigquery", ", unnest(s.items) i, i.parts where exists (select 1 from s.items)", True),
        ("redshift", ", s.items i, i.parts p", True),
    ],
)
def test_only_what_is_known_to_read_no_table_counts_as_nothing(dialect, rest, is_bounded):
    scanned = count_scans(f"select 1 from db.raw.small s {rest}", dialect, [("small", "db.raw.small")])
    assert scanned == ({"small": 1} if is_bounded else None)


SHARED = "cost: {owners: {finance: {scan_budget: 1 TB}}}\n"


@pytest.mark.parametrize(
    ("until", "rules", "select", "blocks"),
    [
        ("2020-01-01", "", ["a"], True),
        ("2999-01-01", "", ["a"], False),
        ("2020-01-01", "cost/over-budget: off", None, True),
    ],
)
def test_only_a_current_waiver_unblocks_a_member_with_no_figure(until, rules, select, blocks):
    waiver = {"rule": "cost/over-budget", "reason": "it is a Python model", "owner": "finance", "until": until}
    unsized = model("b", meta={"owner": "finance", "waive": [waiver]})
    result = cost_audit(TEAM[0], unsized, policy=f"{SHARED}rules: {{{rules}}}", scanned={"a": 1}, select=select)
    assert [(f.rule, f.undecided, f.blocking) for f in result.findings] == [("cost/over-total", True, blocks)]


def test_a_build_reports_a_member_that_has_not_run_and_goes_on():
    facts = facts_of(*TEAM, policy=SHARED + "rules: {cost: fail}", scanned={"a": 1})
    spending = Spending("prod")
    spending.recall(facts.project, {}, ["model.shop.a"])
    _, apart = spending.beside(facts.model("model.shop.a").node)
    found = check_node(facts, "model.shop.a", ["cost"], apart=apart)
    assert [(f.rule, f.undecided, f.blocking) for f in found] == [("cost/over-total", True, False)]


def test_an_owner_of_disabled_models_may_have_a_budget():
    loaded = project(model("a"), model("b", meta={"owner": "finance"}, enabled=False), policy=SHARED)
    assert [each.totals for each in loaded.nodes.values()] == [()]


@pytest.mark.parametrize(
    ("meta", "policy", "rule"),
    [
        ({"runs_per_day": "hourly"}, "", "near-miss"),
        ({"export_region": ["eu", "us"]}, "", "near-miss"),
        ({"runs_per_day": "hourly"}, "cost: {runs_per_day: 1, daily_budget: 1 GB}", "unreadable"),
        ({"runs_per_day": "hourly"}, "cost: {runs_per_day: 1, invocation: {daily_budget: 1 GB}}", "unreadable"),
        ({"export_region": ["eu", "us"]}, "cost: {egress_price: 1 USD per GB}", "unreadable"),
    ],
)
def test_another_tool_s_value_only_warns_unless_a_budget_or_price_needs_it(meta, policy, rule):
    result = run_audit(facts_of(model("a", meta=meta), policy=policy, scanned={"a": 1}))
    assert [(f.rule, f.blocking) for f in result.findings] == [(f"policy/{rule}", rule == "unreadable")]


GRAPH = (
    source("big", ["id"]),
    source("small", ["id"]),
    source("outside", ["id"]),
    model("both", "select id from $big union all select id from $small", materialized="view"),
    model("twice", "select a.id from $both as a join $both as b using (id)", materialized="ephemeral"),
)
STORED = {"big": 1000, "small": 10, "m": 1}


@pytest.mark.parametrize(
    ("reader", "size"),
    [
        (model("m", "select 1"), 0),
        (model("m", "select id from $big where id in (select id from $small)"), 1010),
        (model("m", "with c as (select * from $big), unused as (select * from $small) select * from c, c as d"), 2000),
        (model("m", "select * from $twice"), 2020),
        (model("m", "select id from $big", materialized="incremental", unique_key="id"), 1001),
        (model("m", "select id from $big", materialized="incremental"), 1000),
        (snapshot("m", "select id from $big", unique_key="id"), 3004),
        (model("m", "select id from $big union select id from $outside"), None),
        (model("m", "select id from $big, elsewhere.by_hand"), None),
        (model("m", "with recursive r as (select 1 as id union all select id from r, $big) select * from r"), None),
        (model("m", "select id from $big", shows=None), None),
    ],
)
def test_the_catalog_bounds_every_scan_through_views(reader, size):
    facts = facts_of(*GRAPH, reader, adapter="redshift", stored=STORED)
    estimate = estimate_of(facts.model(reader["unique_id"]))
    assert (estimate and estimate.bytes) == size


def test_a_bound_from_the_catalog_passes_or_says_that_it_is_one_and_yields_to_a_dry_run():
    def check(budget, **more):
        reader = model("m", "select id from $big", meta={"scan_budget": budget})
        big = source("big", ["id"], meta={"partition_by": "id"})
        return run_audit(facts_of(big, reader, adapter="redshift", stored=STORED, **more), None, ["cost", "partition"])

    assert check(1000).findings == ()
    assert "upper bound" in check(999).findings[-1].message
    assert check(999, scanned={"m": 5}).findings == ()


def history(*sizes, target="prod", full_refresh=False, actual=False):
    at = datetime(2030, 6, 1, tzinfo=timezone.utc)
    return tuple(Run(at, target, full_refresh, *((None, size) if actual else (size, None))) for size in sizes)


@pytest.mark.parametrize(
    ("runs", "now", "jumps"),
    [
        (history(GB, GB, GB), 2 * GB, True),
        (history(GB, GB, GB, 2 * GB), 2 * GB, True),
        (history(GB, 90 * GB, GB), 2 * GB, True),
        (history(GB, GB, GB, 3 * GB, actual=True), None, True),
        (history(GB, GB, GB), 2 * GB - 1, False),
        (history(GB, GB), 9 * GB, False),
        (history(1, 1, 1), 10**7, False),
        (history(GB, GB, GB, target="dev"), 9 * GB, False),
        (history(GB, GB, GB, full_refresh=True), 9 * GB, False),
        (history(*[GB] * 20, *[9 * GB] * 7), 9 * GB, False),
    ],
)
def test_a_jump_is_measured_against_the_model_s_own_recent_runs(runs, now, jumps):
    result = audit(node(history=runs, cost=now and scans(now)), checks=["cost"])
    assert [(finding.rule, finding.blocking) for finding in result.findings] == [("cost/jump", False)] * jumps
