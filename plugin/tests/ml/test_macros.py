"""The ML macros on DuckDB: against their oracles on seeded tables, and on planted faults."""

from collections import Counter
from functools import partial
from random import Random

import duckdb
import pytest

from ml import oracles
from ml.calls import CALLS, REFUSED, compile_calls, run_call

pytestmark = pytest.mark.xdist_group("ml_macros")

SEEDS = range(25)
NAN = float("nan")


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return compile_calls(tmp_path_factory.mktemp("ml_macros"))


@pytest.fixture(scope="module")
def run(compiled):
    with duckdb.connect(config={"threads": 1}) as connection:
        yield partial(run_call, lambda sql: connection.execute(sql).fetchall(), compiled)


@pytest.mark.parametrize("call", [name for name in CALLS if name.startswith("join")])
def test_the_join_agrees_with_brute_force(run, call):
    matched = 0
    for seed in SEEDS:
        spine, history = oracles.spine_and_history(Random(f"{call} {seed}"))
        expected = oracles.point_in_time(spine, history, revised="revised" in call, recorded="recorded" in call)
        assert Counter(run(call, spine=spine, history=history)) == expected, seed
        matched += sum(row[-1] is not None for row in expected)
    assert matched


def test_a_late_row_and_a_correction_count_only_once_known(run):
    history = [(1, 1, 1, 1, 0, 0, 10, 0), (1, 1, 2, 4, 0, 0, 20, 0), (1, 1, 2, 6, 0, 0, 21, 0)]
    rows = run("join", spine=[(1, 1, day) for day in (0, 3, 4, 6, 6)], history=history)
    assert sorted(row[2:4] for row in rows) == [(0, None), (3, 10), (4, 20), (6, 21), (6, 21)]


@pytest.mark.parametrize(("call", "bins"), [("psi_10", 10), ("psi_3", 3), ("psi_categories", None)])
def test_the_index_agrees_with_scipy(run, call, bins):
    for seed in SEEDS:
        random = Random(f"{call} {seed}")
        baseline, current = oracles.sample(random), oracles.sample(random)
        rows = run(call, live=list(enumerate(current)), other=list(enumerate(baseline)))
        assert (rows[0][0] if rows else 0) == pytest.approx(oracles.psi(baseline, current, bins), rel=1e-9), seed


@pytest.mark.parametrize(
    ("call", "limits"), [("fair", (None, 0.8, 1)), ("fair_tpr", (1, 0, 0.2)), ("fair_fpr", (0, 0.5, 0.3))]
)
def test_the_rates_agree_with_numpy(run, call, limits):
    for seed in SEEDS:
        rows = oracles.predictions(Random(f"{call} {seed}"))
        found = {row[0]: row[4] for row in run(call, scored=rows)}
        assert found == pytest.approx(oracles.unfair_slices(rows, *limits)), seed


PAST = (5, 5, 5, 1)


@pytest.mark.parametrize(
    ("call", "rows", "fails"),
    [
        pytest.param("future", [PAST, (5, None, None, None)], False, id="clean"),
        pytest.param("future", [PAST, (5, 1, 6, 1)], True, id="known later"),
        pytest.param("future", [PAST, (5, 6, 1, 1)], True, id="happened later"),
        pytest.param("future", [PAST, (5, 1, None, 1)], True, id="undated"),
        pytest.param("future", [PAST, (None, 1, 1, 1)], True, id="no as_of"),
        pytest.param("future", [(5, None, None, None)], True, id="nothing joined"),
        pytest.param("future", [], False, id="empty"),
        pytest.param("future_young", [(5, None, None, None)], False, id="nothing to join yet"),
        pytest.param("future_young", [(5, 6, 6, 1)], True, id="young, and from the future"),
        pytest.param("future_half", [PAST, (5, 6, 6, 1)], False, id="at its share"),
    ],
)
def test_future_features(run, call, rows, fails):
    assert bool(run(call, examples=rows)) is fails


@pytest.mark.parametrize(
    ("call", "trained", "served", "differences"),
    [
        ("skew", [1.5, None, 0.0, NAN], [1.5, None, 0.0, NAN, 9.0], []),
        ("skew", [1, 2, None, 3], [5, None, 0, 0], [("defaults", 2), ("nulls", 1), ("values", 1)]),
        ("skew", [1], [], [("too few rows match", 0)]),
        ("skew_eased", [1.0, 2.0, 3.0, 4.0], [1.05, 9.0, None, 4.0], []),
        ("skew_eased", [1.0, 2.0, 3.0], [1.2, 2.0, 3.0], [("too few rows match", 0), ("values", 1)]),
        ("skew_text", ["a", "b"], ["a", "it's"], [("defaults", 1)]),
    ],
)
def test_serving_skew(run, call, trained, served, differences):
    rows = run(call, live=list(enumerate(trained)), other=list(enumerate(served)))
    assert sorted(row[:2] for row in rows) == differences


@pytest.mark.parametrize(
    ("call", "baseline", "current", "fails"),
    [
        pytest.param("drift", range(20), [*range(20), 3], False, id="clean"),
        pytest.param("drift", range(20), range(10, 30), True, id="shifted"),
        pytest.param("drift", [5] * 9, [3] * 9, True, id="below a constant"),
        pytest.param("drift", [1.0, 1.0], [1.0, NAN], True, id="goes missing"),
        pytest.param("drift", [None], [None], True, id="only NULL"),
        pytest.param("drift", [], [1], True, id="no baseline"),
        pytest.param("drift", [1], [], True, id="no rows"),
        pytest.param("drift_of_part", [9, 1, 1], [1, 1], False, id="baseline filtered"),
        pytest.param("drift_of_part", [1, 1], [1, 1], True, id="too few"),
    ],
)
def test_drift(run, call, baseline, current, fails):
    assert bool(run(call, live=list(enumerate(current)), other=list(enumerate(baseline)))) is fails


def scored(region, positive, negative, label=1):
    return [(region, True, label)] * positive + [(region, False, label)] * negative


@pytest.mark.parametrize(
    ("call", "rows", "failing"),
    [
        pytest.param("fair", scored("a", 3, 1) + scored("b", 3, 2), [], id="exactly four fifths"),
        pytest.param("fair", scored("a", 3, 1) + scored("b", 1, 1), ["b"], id="under"),
        pytest.param("fair", scored("a", 1, 1), ["a"], id="one slice"),
        pytest.param("fair", [], [None], id="empty"),
        pytest.param("fair", [("a", 90, 1), ("b", 5, 1)], ["a", "b"], id="scores up to 100"),
        pytest.param("fair", [("a", 0.3, 1), ("b", 0.01, 1)], ["a", "b"], id="scores of a rare event"),
        pytest.param("fair", scored("a", 2, 0) + scored("b", 2, 0), [], id="all are accepted"),
        pytest.param("fair", [*scored("a", 4, 0), *scored("b", 4, 0), ("b", None, 1)], ["b"], id="no prediction"),
        pytest.param("fair_if_large", scored("a", 1, 1) + scored("b", 1, 1) + scored("c", 0, 1), [], id="small"),
        pytest.param("fair_tpr", scored("a", 1, 0) + scored("b", 1, 0) + scored("c", 1, 0, 0), ["c"], id="no rate"),
        pytest.param("fair_tpr", scored("a", 1, 0) + scored("b", 1, 0) + scored("b", 1, 0, 2), ["b"], id="bad label"),
    ],
)
def test_fairness(run, call, rows, failing):
    assert sorted(row[0] for row in run(call, scored=rows)) == failing


@pytest.mark.parametrize(("index", "message"), list(enumerate(REFUSED.values())))
def test_a_bad_argument_is_named(compiled, index, message):
    assert "Compilation Error" in compiled[f"refused_{index}"]
    assert message in compiled[f"refused_{index}"]
