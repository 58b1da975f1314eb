import json

from audited import audit, node, project, scans
from dbt_weir.ports import Accuracy
from dbt_weir.project.model import Incremental
from dbt_weir.reports.json import cost_json
from dbt_weir.reports.listings import format_cost

GB = 10**9
NODES = (
    node("facts", incremental=Incremental("merge"), scan_budget=GB, full_refresh_budget=9 * GB, cost=scans(0, 5 * GB)),
    node("totals", scan_budget=GB, cost=scans(2 * GB, accuracy=Accuracy.UPPER_BOUND, note="it filters by a join")),
    node("other"),
)


def test_the_table_marks_an_upper_bound_and_counts_what_it_leaves_out():
    lines = format_cost(project(*NODES), NODES, audit(*NODES, checks=["cost"])).splitlines()
    assert lines[:5] == [
        "Not listed: 1 model with no budget and no saved dry run.",
        "",
        "model   run      budget  full refresh  budget  measured",
        "facts   0 B      1 GB    5 GB          9 GB    2030-06-14 03:00 on prod",
        "totals  <= 2 GB  1 GB    -             -       2030-06-14 03:00 on prod",
    ]
    assert lines[-1] == "blocked: 1 finding fails"


def test_no_budget_is_said_first():
    bare = [node(cost=scans(GB))]
    assert format_cost(project(*bare), bare, audit(*bare, checks=["cost"])).startswith("No model has a budget")


def test_json_tells_zero_from_unknown():
    document = json.loads(cost_json(NODES, audit(*NODES, checks=["cost"])))
    fields = ("bytes", "full_refresh_bytes", "budget_bytes", "method", "accuracy")
    assert document["decision"] == "blocked"
    assert [[row[field] for field in fields] for row in document["models"]] == [
        [0, 5 * GB, GB, "plan", "exact"],
        [2 * GB, None, GB, "plan", "upper-bound"],
        [None, None, None, None, "unknown"],
    ]
