import pytest

from audited import audit, node, scans
from dbt_weir.checks.findings import CheckStatus, Decision
from dbt_weir.project.model import Incremental
from dbt_weir.warehouses.connection import Accuracy

GB = 10**9
INCREMENTAL = {"materialized": "incremental", "incremental": Incremental("merge", ("id",))}


def check(adapter="duckdb", **fields):
    return audit(node(**fields), checks=["cost"], adapter=adapter)


@pytest.mark.parametrize("accuracy", [Accuracy.EXACT, Accuracy.ESTIMATE, Accuracy.UPPER_BOUND])
def test_the_budget_itself_passes_and_one_byte_more_fails(accuracy):
    assert check(scan_budget=GB, cost=scans(GB, accuracy=accuracy)).checks["cost"] is CheckStatus.PASS
    result = check(scan_budget=GB, cost=scans(GB + 1, accuracy=accuracy))
    assert result.decision is Decision.BLOCKED
    assert "1,000,000,001 bytes" in result.findings[0].message
    assert ("upper bound" in result.findings[0].message) == (accuracy is Accuracy.UPPER_BOUND)


def test_zero_is_a_budget_and_a_figure():
    assert check(scan_budget=0, cost=scans(0)).checks["cost"] is CheckStatus.PASS
    assert check(scan_budget=0, cost=scans(1)).checks["cost"] is CheckStatus.FAIL


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "weir_check"),
        ({"cost": scans(full_refresh=1)}, "weir_check"),
        ({"cost": scans(1, accuracy=Accuracy.UNKNOWN, note="its parent is not built")}, "its parent is not built"),
        ({"adapter": "redshift"}, "dbt docs generate"),
        ({"python": True}, "Python"),
    ],
)
def test_a_budget_with_no_figure_is_unverified(fields, cause):
    result = check(scan_budget=GB, **fields)
    assert result.decision is Decision.NOT_VERIFIED
    [found] = result.findings
    assert (found.rule, found.subject) == ("cost/over-budget", "scan_budget")
    assert cause in found.message + found.help


def test_each_run_of_an_incremental_model_has_its_own_budget():
    budgets = {"scan_budget": GB, "full_refresh_budget": 10 * GB, **INCREMENTAL}
    assert check(cost=scans(GB, 10 * GB), **budgets).findings == ()
    [refresh] = check(cost=scans(GB, 11 * GB), **budgets).findings
    assert refresh.subject == "full_refresh_budget"
    assert refresh.message.index("11 GB") < refresh.message.index("10 GB")
    both = check(cost=scans(2 * GB, 12 * GB), **budgets).findings
    assert [finding.fingerprint == refresh.fingerprint for finding in both] == [False, True]


def test_a_full_refresh_budget_does_not_excuse_a_table():
    assert check(scan_budget=GB, full_refresh_budget=9 * GB, cost=scans(2 * GB)).decision is Decision.BLOCKED


@pytest.mark.parametrize(
    "fields",
    [
        {"cost": scans(GB)},
        {"full_refresh_budget": 1, "cost": scans(GB)},
        {"materialized": "view", "scan_budget": 1},
        {"materialized": "ephemeral", "scan_budget": 1},
    ],
)
def test_no_binding_budget_is_not_run(fields):
    result = check(**fields)
    assert (result.decision, result.checks["cost"]) == (Decision.APPROVED, CheckStatus.NOT_RUN)
