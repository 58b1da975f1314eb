import json

from audited import audit, node, project, scans
from builders import model, source
from costed import facts_of
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from dbt_weir.features.cost.report import cost_json, format_cost
from dbt_weir.project.model import Incremental
from dbt_weir.warehouses.connection import Accuracy

GB = 10**9
NODES = (
    node("facts", incremental=Incremental("merge"), scan_budget=GB, full_refresh_budget=9 * GB, cost=scans(0, 5 * GB)),
    node("totals", scan_budget=GB, cost=scans(2 * GB, accuracy=Accuracy.UPPER_BOUND, note="it filters by a join")),
    node("other"),
)


def report(form, nodes):
    return form(Facts(project(*nodes)), [each.id for each in nodes], audit(*nodes, checks=["cost"]))


def test_the_table_marks_an_upper_bound_and_counts_what_it_leaves_out():
    lines = report(format_cost, NODES).splitlines()
    assert lines[:5] == [
        "Not listed: 1 model with no budget and no saved dry run.",
        "",
        "model   run      budget  full refresh  budget  measured",
        "totals  <= 2 GB  1 GB    -             -       2030-06-14 03:00 on prod",
        "facts   0 B      1 GB    5 GB          9 GB    2030-06-14 03:00 on prod",
    ]
    assert lines[-1] == "blocked: 1 finding fails"


def test_no_budget_is_said_first():
    bare = [node(cost=scans(GB))]
    assert report(format_cost, bare).startswith("No model has a budget")


def test_json_tells_zero_from_unknown():
    document = json.loads(report(cost_json, NODES))
    fields = ("bytes", "full_refresh_bytes", "budget_bytes", "method", "accuracy")
    assert document["decision"] == "blocked"
    assert [[row[field] for field in fields] for row in document["models"]] == [
        [2 * GB, None, GB, "plan", "upper-bound"],
        [0, 5 * GB, GB, "plan", "exact"],
        [None, None, None, None, "unknown"],
    ]


def test_the_most_expensive_day_comes_first_with_its_price_and_the_scan_to_fix():
    events = source("events", {"day": "date", "sold": "date"}, meta={"partition_by": "day"})
    hourly = model("hourly", "select * from $events where sold = current_date", meta={"runs_per_day": 24})
    twice = model("twice", "select * from $events where sold = current_date union all select * from $events")
    policy = "cost: {scan_price: 5 USD per TB, runs_per_day: 1, invocation: {daily_budget: 20 USD}}"
    facts = facts_of(events, twice, hourly, adapter="bigquery", policy=policy, stored={"events": 100 * GB})
    lines = format_cost(facts, list(facts.project.nodes), run_audit(facts, None, ["cost"])).splitlines()
    assert lines[1] == "hourly  <= 100 GB (0.50 USD)  <= 2.4 TB (12.00 USD)  from the catalog"
    assert "  hourly reads up to 100 GB of raw.events: bound day from below" in lines
    assert "  the invocation's daily_budget: 2.6 TB (13.00 USD) of 4 TB (20.00 USD), from 2 models" in lines
    assert "  raw.events is partitioned by day, but 2 of the 2 models that filter it use sold instead" in lines
