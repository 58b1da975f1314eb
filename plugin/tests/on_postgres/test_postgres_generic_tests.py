"""Each shipped generic test passes on good rows and fails on bad ones, on PostgreSQL."""

import json
import shutil

import pytest

from engines import site
from workspace import ROOT

pytestmark = pytest.mark.postgres

# In `bad`, everybody is in one group, has one variant or two, and is old, late and rejected.
ROWS = """\
select
    n as id, 0 as part, {offset} as position, {group} as grouped, {variant} as variant, {person} as person,
    {amount} as amount, {accepted} as is_accepted, {seen} as seen_at, timestamp '2026-01-02' as decided_at
from generate_series(1, 200) as n
"""
GOOD = ROWS.format(
    offset="n",
    group="n % 10",
    variant="case when n % 2 = 0 then 'a' else 'b' end",
    person="n",
    amount="n * 1.5",
    accepted="n <= 100",
    seen="timestamp '2026-01-01 23:59:00'",
)
BAD = ROWS.format(
    offset="n * 2",
    group="n / 150",
    variant="case when n % 50 = 0 then 'a' else 'b' end",
    person="1000 + n / 2",
    amount="-n * 1.5",
    accepted="n <= 100",
    seen="timestamp '2020-01-01' + n * interval '30' day",
)
TO = "ref('good')"
# By test: its column, if it is on one, and its arguments.
TESTS = {
    "drift": ("amount", {"to": TO}),
    "exposed_first": ("seen_at", {"unit": "id", "to": TO, "field": "seen_at"}),
    "fairness": ("is_accepted", {"slice_by": ["grouped"]}),
    "no_future_features": (None, {"as_of": "decided_at", "times": ["seen_at"], "features": ["amount"]}),
    "no_overlap": ("person", {"to": TO, "field": "person + 1000"}),
    "one_variant": ("variant", {"unit": "person"}),
    "range": ("amount", {"min_value": 0}),
    "retention": ("seen_at", {"retention": "30 days", "now": "2026-01-03"}),
    "sample_ratio": ("variant", {"expected": {"a": 0.5, "b": 0.5}, "unit": "id"}),
    "serving_skew": ("amount", {"to": TO, "keys": ["id"], "tolerance": 0.1}),
    "skew": ("grouped", {"min_rows": 10}),
    "stream": (None, {"partition_column": "part", "offset_column": "position"}),
    "totals_reconcile": ("amount", {"to": TO, "field": "amount"}),
    "unique_grain": (None, {"columns": ["person"]}),
}


def declared(model):
    tests = [
        {
            f"weir_{test}": {
                "name": f"{model}_{test}",
                "arguments": arguments | ({"column_name": column} if column else {}),
            }
        }
        for test, (column, arguments) in TESTS.items()
    ]
    return {"name": model, "data_tests": tests}


def test_each_passes_on_good_rows_and_fails_on_bad_ones(tmp_path):
    properties = json.dumps({"models": [declared("good"), declared("bad")]})
    files = {"models/good.sql": GOOD, "models/bad.sql": BAD, "models/tests.yml": properties}
    with site("postgres", tmp_path, files) as here:
        here.space.write({"weir.yml": "rules: {pii: off}"})
        shutil.copytree(ROOT / "tests" / "generic", tmp_path / "tests" / "generic")

        run = here.space.dbt("build")

    expected = {f"{model}_{test}": end for model, end in (("good", "pass"), ("bad", "fail")) for test in TESTS}
    assert {name: run.statuses.get(name) for name in expected} == expected, run.log
