"""The generic tests and the taxonomy's macro, in a project that does not load the plugin. One build runs every case."""

import re
import shutil
from contextlib import ExitStack
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from scipy import stats

from cluster import own_schema
from reference.running import ROOT, dbt, query

pytestmark = pytest.mark.xdist_group("shipped_experiments")

QUOTED = 'it\'s "b" \\'
EVEN = {"a": 0.5, "b": 0.5}
# scenario: runs of (variant, first unit, last unit)
RUNS = {
    "even": [("a", 1, 500), ("b", 501, 1000)],
    "skewed": [("a", 1, 560), ("b", 561, 1000)],
    "repeated": [("a", 1, 500), ("a", 1, 500), ("b", 501, 1000)],
    "unequal": [("a", 1, 700), (QUOTED, 701, 900), ("c", 901, 1000)],
    "stranger": [("a", 1, 500), ("b", 501, 1000), ("z", 1001, 1001)],
    "no_variant": [("a", 1, 5), ("b", 6, 10), (None, 11, 11)],
    "no_unit": [("a", 1, 5), ("b", 6, 10), ("b", 0, 0)],
    "crossed": [("a", 1, 5), ("b", 4, 10)],
    "later": [("a", 2001, 2005)],
}


def on(scenario, column, test, **arguments):
    return {test: {"arguments": {"column_name": column, **arguments}, "config": {"where": f"scenario = '{scenario}'"}}}


def ratio(scenario, expected=EVEN, column="variant", **arguments):
    return on(scenario, column, "weir_sample_ratio", **{"expected": expected, "unit": "unit", **arguments})


def against(scenario):
    return {"to": "ref('assigned')", "to_where": f"scenario = '{scenario}'"}


def outcome(scenario, time, exposures="even"):
    return on(scenario, time, "weir_exposed_first", unit="unit", field="seen_at", **against(exposures))


def overlap(scenario, other):
    return on(scenario, "unit", "weir_no_overlap", field="unit", **against(other))


# name: (test, failing rows or what the error says)
CASES = {
    "ratio_even": (ratio("even"), 0),
    "ratio_skewed": (ratio("skewed"), 2),
    "ratio_skewed_within_alpha": (ratio("skewed", alpha="1e-6"), 0),
    "ratio_counts_units_not_rows": (ratio("repeated"), 0),
    "ratio_unequal_and_quoted": (ratio("unequal", {"a": 0.7, QUOTED: 0.2, "c": 0.1}), 0),
    "ratio_thirds": (ratio("unequal", {"a": 0.333, QUOTED: 0.333, "c": 0.333}), 3),
    "ratio_of_booleans": (ratio("even", {True: 0.5, False: 0.5}, "is_a"), 0),
    "ratio_of_numbers": (ratio("even", {0: 0.5, 1: 0.5}, "parity"), 0),
    "ratio_unknown_variant": (ratio("stranger"), 1),
    "ratio_missing_variant": (ratio("even", {"a": 0.4999, "b": 0.5, "c": 0.0001}), 1),
    "ratio_null_variant": (ratio("no_variant"), 1),
    "ratio_null_unit": (ratio("no_unit"), 1),
    "ratio_no_rows": (ratio("nothing"), 2),
    "ratio_bad_sum": (ratio("even", {"a": 0.5, "b": 0.6}), "add up to 1.1"),
    "ratio_bad_share": (ratio("even", {"a": "half", "b": 0.5}), "the share of a is half"),
    "ratio_bad_list": (ratio("even", ["a", "b"]), "two or more variants"),
    "ratio_bad_alpha": (ratio("even", alpha=5), "alpha is a number between 0 and 1"),
    "ratio_without_unit": (ratio("even", unit=None), "name the column that was randomised"),
    "variant_one_each": (on("repeated", "variant", "weir_one_variant", unit="unit"), 0),
    "variant_without_unit": (on("even", "variant", "weir_one_variant"), "give the argument `unit`"),
    "variant_two": (on("crossed", "variant", "weir_one_variant", unit="unit"), 2),
    "variant_null": (on("no_variant", "variant", "weir_one_variant", unit="unit"), 1),
    "variant_null_unit": (on("no_unit", "variant", "weir_one_variant", unit="unit"), 1),
    "outcome_at_exposure": (outcome("even", "seen_at"), 0),
    "outcome_before": (outcome("crossed", "earlier_at"), 12),
    "outcome_unexposed": (outcome("stranger", "seen_at"), 1),
    "outcome_untimed": (outcome("later", "no_time", "later"), 5),
    "overlap_none": (overlap("repeated", "later"), 0),
    "overlap_some": (overlap("even", "crossed"), 10),
    "overlap_null_unit": (overlap("later", "no_unit"), 1),
    "overlap_with_nothing": (overlap("even", "misspelt"), 1),
}
# Each is compiled once, and then run on many counts. At the first alpha nearly every p-value is returned.
_RNG = np.random.default_rng(8)
SWEEPS = {
    f"sweep_{size}_{index}": (_RNG.dirichlet(np.full(size, 8)), alpha)
    for index, (size, alpha) in enumerate(
        [*((size, 1 - 1e-9) for size in (2, 3, 4, 7, 40)), (2, 0.001), (5, 0.05), (6, 1e-20)]
    )
}
# Trino compiles each query to bytecode, so it gets one case of each test and the two forms of the p-value.
ON_TRINO = (
    "ratio_unequal_and_quoted",
    "ratio_no_rows",
    "variant_two",
    "outcome_before",
    "overlap_some",
    "sweep_3_1",
    "sweep_4_2",
    "events",
)
TAXONOMY = [
    {"name": "it's", "version": 1, "Required": "a, b"},
    {"name": "it's", "version": "2b", "deprecated": True},
    "plain",
]
EVENTS = [
    ("'it''s', '1', 1, 1", None),
    ("'it''s', '1', 1, null", "missing_b"),
    ("'it''s', '2b', null, null", None),
    ("'it''s', '3', 1, 1", "unknown_event_version"),
    ("'it''s', null, 1, 1", "unknown_event_version"),
    ("'plain', null, null, null", None),
    ("'Plain', '1', 1, 1", "unknown_event"),
    ("null, '1', 1, 1", "unknown_event"),
]


def text(value):
    return "null" if value is None else "'" + value.replace("'", "''") + "'"


def units_sql(engine, runs):
    listed = ", ".join(f"({text(scenario)}, {text(variant)}, {low}, {high})" for scenario, variant, low, high in runs)
    return f"""
        select scenario, variant, nullif(n, 0) as unit, variant = 'a' as is_a, n % 2 as parity,
            timestamp '2026-01-02 10:00:00' as seen_at, timestamp '2026-01-02 09:59:59' as earlier_at,
            cast(null as timestamp) as no_time
        from (values {listed}) as runs(scenario, variant, low, high)
        cross join unnest({"sequence" if engine == "trino" else "generate_series"}(low, high)) as numbers(n)
    """


def files(engine):
    tests = {name: test for name, (test, _) in CASES.items()}
    for name, (shares, alpha) in SWEEPS.items():
        tests[name] = ratio("swept", {f"v{index}": float(share) for index, share in enumerate(shares)}, alpha=alpha)
    tests = {name: test for name, test in tests.items() if engine == "duckdb" or name in ON_TRINO}
    named = [{kind: {"name": name, **body}} for name, test in tests.items() for kind, body in test.items()]
    meta = {"event_taxonomy": TAXONOMY, "event_name_column": "kind"}
    models = [{"name": "assigned", "data_tests": named}, {"name": "events", "config": {"meta": meta}}]
    sent = ", ".join(f"({index}, {row})" for index, (row, _) in enumerate(EVENTS))
    marked = (
        f"select n, {{{{ weir_event_rejection() }}}} as why from (values {sent}) as t(n, kind, event_version, a, b)"
    )
    return {
        "dbt_project.yml": "name: small\nprofile: insurer\nflags: {require_generic_test_arguments_property: true}\n",
        "models/assigned.sql": units_sql(engine, [(name, *run) for name, runs in RUNS.items() for run in runs]),
        "models/events.sql": marked,
        "models/undeclared.sql": marked,
        "models/properties.yml": yaml.safe_dump({"models": models}, sort_keys=False),
    }


def on_both(names):
    cases = [pytest.param("duckdb", name, marks=pytest.mark.slow) for name in names]
    cases += [pytest.param("trino", name, marks=pytest.mark.trino) for name in names if name in ON_TRINO]
    return pytest.mark.parametrize(("built", "name"), cases, indirect=["built"])


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    with ExitStack() as stack:
        yield cache(lambda engine: build(engine, tmp_path_factory.mktemp("shipped"), stack))


@pytest.fixture
def built(request, builds):
    return builds(request.param)


def build(engine, folder, stack):
    shutil.copytree(ROOT / "tests" / "generic", folder / "tests" / "generic")
    shutil.copytree(ROOT / "macros" / "weir", folder / "macros")
    (folder / "models").mkdir()
    trino = stack.enter_context(own_schema()) if engine == "trino" else None
    profiles = trino.profiles() if trino else (ROOT / "profiles.yml").read_text()
    for name, content in {**files(engine), "profiles.yml": profiles}.items():
        (folder / name).write_text(content)
    results, _ = dbt(folder, "build", succeeds=False)
    return SimpleNamespace(engine=engine, results=results, query=trino.query if trino else partial(query, folder))


@on_both(CASES)
def test_generic_test(built, name):
    expected, result = CASES[name][1], built.results[name]
    if isinstance(expected, str):
        assert re.search(rf"Compilation Error.*{expected}", result.message, re.DOTALL)
    else:
        assert (str(result.status), result.failures) == ("fail" if expected else "pass", expected), result.message


@on_both(SWEEPS)
def test_the_sample_ratio_in_sql_agrees_with_scipy(built, name):
    (shares, alpha), rng = SWEEPS[name], np.random.default_rng(9)
    bends = [0.05] if built.engine == "trino" else [0, 0.01, 0.02, 0.04, 0.06, 0.1, 0.15, 0.2, 0.3, 0.5, 0.9, 3]
    for bend in bends:
        bent = shares * np.exp(bend * rng.normal(size=len(shares)))
        counts = np.maximum(1, np.rint(5000 * bent / bent.sum())).astype(int)
        swept = units_sql(built.engine, [("swept", f"v{index}", 1, size) for index, size in enumerate(counts)])
        sql = re.sub(r'"\w+"\."\w+"\."assigned"', f"({swept})", built.results[name].node.compiled_code)
        p_value = stats.chisquare(counts, shares * counts.sum()).pvalue
        expected = [(pytest.approx(p_value, rel=1e-8, abs=1e-290),)] if p_value < alpha else []
        assert built.query(f"select p_value from ({sql}) as failing limit 1") == expected


@on_both(["events"])
def test_an_event_is_rejected_for_what_its_taxonomy_says(built, name):
    assert built.query(f"select why from {name} order by n") == [(why,) for _, why in EVENTS]
    assert "config.meta needs a list of events" in built.results["undeclared"].message
