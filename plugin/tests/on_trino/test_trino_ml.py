"""Each ML macro once on Trino, against the oracle that holds it on DuckDB."""

from collections import Counter
from functools import partial
from random import Random

import pytest

from ml import oracles
from ml.calls import compile_calls, run_call

pytestmark = pytest.mark.trino


@pytest.fixture(scope="module")
def run(trino, tmp_path_factory):
    compiled = compile_calls(tmp_path_factory.mktemp("ml_macros"))
    # The adapters differ only in what they call the type of text.
    return partial(run_call, lambda sql: trino.query(sql.replace(" as TEXT)", " as varchar)")), compiled)


def test_the_join(run):
    spine, history = oracles.spine_and_history(Random("join_recorded 0"))
    expected = oracles.point_in_time(spine, history, revised=True, recorded=True)
    assert any(row[-1] is not None for row in expected)
    assert Counter(run("join_revised_recorded", spine=spine, history=history)) == expected


def test_drift(run):
    baseline, current = [0.0, 0.0, 0.0, 1.5, 2.5, 4.0, None], [-1.0, 0.0, 2.0, 9.0, 9.0]
    [row] = run("psi_3", live=list(enumerate([*current, float("nan")])), other=list(enumerate(baseline)))
    assert row[0] == pytest.approx(oracles.psi(baseline, [*current, None], 3))


def test_fairness(run):
    rows = [("a", 0.9, 1), ("a", 0.1, 0), ("b", 0.9, 1), ("b", 0.1, 1), ("b", 0.9, 0)]
    assert {row[0]: row[4] for row in run("fair_tpr", scored=rows)} == {"b": 0.5}


def test_serving_skew(run):
    rows = run("skew", live=list(enumerate([1, 2, 3, 4])), other=list(enumerate([5, None, 0, 4])))
    assert sorted(rows) == [("defaults", 1, 4), ("nulls", 1, 4), ("values", 1, 4)]


def test_future_features(run):
    assert run("future", examples=[(5, 5, 5, 1), (5, 1, 6, 1)]) == [(2, 1, 1, 0)]
