"""The generic tests and the window macro, alone in a small project. One invocation runs every case."""

import json
import shutil

import pytest

from reference.running import ROOT, dbt

pytestmark = pytest.mark.xdist_group("reference_shipped")

MODELS = {
    "good": "select * from (values ('a', 1, 10), ('a', 2, 20), ('b', 1, 30)) as t(k, n, v)",
    "doubled": "select * from (values ('a', 1, 10), ('a', 1, 20), ('b', 1, 31)) as t(k, n, v)",
    "swapped": "select * from (values ('a', 1, 60), ('b', 1, 0)) as t(k, n, v)",
    "with_null": "select * from (values ('a', 1, 30), ('b', 1, 30), ('b', null, null)) as t(k, n, v)",
    "null_group": "select * from (values ('a', 1, 30), ('b', 1, 30), (null, 1, 5)) as t(k, n, v)",
    "no_rows": "select 'a' as k, 1 as n, 1 as v where false",
    "dated": "select date '2026-03-01' as v",
}
TO_GOOD = {"column_name": "v", "to": "ref('good')", "field": "v"}

# name: (model, test, arguments, failing rows)
GENERIC = {
    "grain_holds": ("good", "weir_unique_grain", {"columns": ["k", "n"]}, 0),
    "grain_of_one_column": ("good", "weir_unique_grain", {"columns": "k"}, 1),
    "grain_doubled": ("doubled", "weir_unique_grain", {"columns": ["k", "n"]}, 1),
    "grain_with_null": ("with_null", "weir_unique_grain", {"columns": ["k", "n"]}, 1),
    "range_is_inclusive": ("good", "weir_range", {"column_name": "v", "min_value": 10, "max_value": 30}, 0),
    "range_both_sides": ("good", "weir_range", {"column_name": "v", "min_value": 11, "max_value": 29}, 2),
    "range_bound_of_zero": ("good", "weir_range", {"column_name": "v", "max_value": 0}, 3),
    "range_null_value": ("with_null", "weir_range", {"column_name": "v", "min_value": 0}, 1),
    "range_null_allowed": ("with_null", "weir_range", {"column_name": "v", "min_value": 0, "allow_null": True}, 0),
    "range_null_bound": ("good", "weir_range", {"column_name": "v", "min_value": "nullif(n, 2)"}, 1),
    "range_from_its_date": ("dated", "weir_range", {"column_name": "v", "min_value": "2026-03-01"}, 0),
    "range_from_a_later_date": ("dated", "weir_range", {"column_name": "v", "min_value": "2026-03-02"}, 1),
    "count_is_inclusive": ("with_null", "weir_row_count", {"min_rows": 3, "max_rows": 3}, 0),
    "count_too_few": ("no_rows", "weir_row_count", {"min_rows": 1}, 1),
    "count_too_many": ("good", "weir_row_count", {"max_rows": 0}, 1),
    "count_null_bound": ("good", "weir_row_count", {"min_rows": "select max(1) where false"}, 1),
    "totals_agree": ("swapped", "weir_totals_reconcile", TO_GOOD, 0),
    "totals_differ": ("doubled", "weir_totals_reconcile", TO_GOOD, 1),
    "totals_within_tolerance": ("doubled", "weir_totals_reconcile", {**TO_GOOD, "tolerance": 1, "group_by": "k"}, 0),
    "totals_differ_per_group": ("swapped", "weir_totals_reconcile", {**TO_GOOD, "group_by": ["k"]}, 2),
    "totals_null_group": ("null_group", "weir_totals_reconcile", {**TO_GOOD, "group_by": ["k"]}, 1),
    "totals_null_here": ("with_null", "weir_totals_reconcile", TO_GOOD, 1),
    "totals_null_there": ("good", "weir_totals_reconcile", {**TO_GOOD, "to": "ref('with_null')"}, 1),
    "totals_of_no_rows": ("no_rows", "weir_totals_reconcile", TO_GOOD, 1),
}

# name: (is incremental, vars, the window or what the error says)
ASKED = {"weir_start": "2026-01-10", "weir_end": "2026-02-02"}
WINDOWS = {
    "as_asked": (True, ASKED, ("2026-01-10", "2026-02-02")),
    "open_end": (True, {"weir_start": "2026-01-10", "period": "month"}, ("2026-01-01", "9999-12-31")),
    "whole_months": (True, {**ASKED, "period": "month"}, ("2026-01-01", "2026-03-01")),
    "month_exactly": (True, {**ASKED, "weir_end": "2026-02-01", "period": "month"}, ("2026-01-01", "2026-02-01")),
    "full_refresh_is_never_narrowed": (False, ASKED, ("0001-01-01", "9999-12-31")),
    "no_such_day": (True, {"weir_start": "2026-02-30"}, "weir_start must be a date"),
    "not_a_date": (True, {**ASKED, "weir_end": "2026-02-02' or '1"}, "weir_end must be a date"),
    "empty_window": (True, {**ASKED, "weir_end": "2026-01-10"}, "needs an earlier weir_start"),
    "end_alone": (True, {"weir_end": "2026-01-10"}, "needs an earlier weir_start"),
    "unknown_period": (True, {"period": "week"}, "period must be 'day' or 'month'"),
    "negative_lookback": (True, {"lookback": -1}, "lookback_days must be a whole number"),
}
WINDOWED = """
{% set window = weir_window('first_day', var('lookback', 3), var('period', 'day')) %}
select {{ window.start }} as first_day, {{ window.end }} as end_day
"""
STAMPED = """
{{ config(materialized='incremental') }}
{% set window = weir_window('seen_at', 3) %}
select timestamp '2026-03-02 23:59:59' as seen_at where ROWS
"""


def properties():
    models = {name: [] for name in MODELS}
    for name, (model, test, arguments, _) in GENERIC.items():
        models[model].append({test: {"name": name, "arguments": arguments}})
    unit_tests = [
        {
            "name": name,
            "model": f"window_{name}",
            "overrides": {"macros": {"is_incremental": incremental}, "vars": variables},
            "given": [],
            "expect": {"rows": [{"first_day": expected[0], "end_day": expected[1]}]},
        }
        for name, (incremental, variables, expected) in WINDOWS.items()
    ]
    return {"models": [{"name": name, "data_tests": tests} for name, tests in models.items()], "unit_tests": unit_tests}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped")
    shutil.copytree(ROOT / "tests" / "generic", folder / "tests" / "generic")
    shutil.copytree(ROOT / "macros" / "weir", folder / "macros")
    shutil.copy(ROOT / "profiles.yml", folder)
    (folder / "dbt_project.yml").write_text("name: small\nprofile: insurer\n")
    (folder / "models").mkdir()
    stamped = {"stamped": STAMPED.replace("ROWS", "true"), "unstamped": STAMPED.replace("ROWS", "false")}
    # A model for each case, since dbt skips a model's other unit tests after one fails.
    windowed = {f"window_{name}": WINDOWED for name in WINDOWS}
    for name, sql in {**MODELS, **stamped, **windowed}.items():
        (folder / "models" / f"{name}.sql").write_text(sql)
    (folder / "models" / "properties.yml").write_text(json.dumps(properties()))
    return folder


@pytest.fixture(scope="module")
def results(project):
    return dbt(project, "build", succeeds=False)[0]


@pytest.mark.parametrize("name", GENERIC)
def test_generic_test(results, name):
    failures = GENERIC[name][-1]
    assert (str(results[name].status), results[name].failures) == ("fail" if failures else "pass", failures)


@pytest.mark.parametrize("name", WINDOWS)
def test_window(results, name):
    expected = WINDOWS[name][-1]
    if isinstance(expected, str):
        assert expected in results[name].message
    else:
        assert str(results[name].status) == "pass", results[name].message


@pytest.mark.usefixtures("results")
def test_the_window_follows_a_timestamp_and_is_whole_for_an_empty_table(project):
    _, windows = dbt(project, "compile", "--select", "stamped", "unstamped")
    assert sorted(windows) == [
        "weir: stamped window [2026-02-27, 9999-12-31): newest seen_at is 2026-03-02",
        "weir: unstamped window [0001-01-01, 9999-12-31): all of history",
    ]
