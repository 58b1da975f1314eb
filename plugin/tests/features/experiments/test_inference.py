"""The statistics, against SciPy."""

import math
import random

import numpy as np
import pytest
from scipy import stats

from dbt_weir.features.experiments.inference import (
    Sample,
    mean_difference,
    proportion_difference,
    sample_ratio_p,
    student_critical,
)


def sample(x, y=None):
    if y is None:
        return Sample(len(x), np.mean(x), np.var(x, ddof=1))
    return Sample(len(x), np.mean(x), np.var(x, ddof=1), np.mean(y), np.var(y, ddof=1), np.cov(x, y)[0, 1])


def test_the_sample_ratio_is_pearsons_test():
    rng = np.random.default_rng(1)
    for _ in range(300):
        shares = rng.dirichlet(np.full(rng.choice([2, 3, 4, 5, 10, 61, 400]), 5))
        bent = shares * rng.normal(1, rng.choice([0, 0.01, 0.05]), len(shares))
        counts = rng.multinomial(rng.choice([50, 10**4, 10**6]), bent / bent.sum())
        expected = stats.chisquare(counts, shares * counts.sum()).pvalue
        assert sample_ratio_p(counts.tolist(), shares.tolist()) == pytest.approx(expected, rel=1e-8, abs=1e-300)
    assert sample_ratio_p([5, 5], [0.5, 0.5]) == 1


def test_students_quantile():
    rng = random.Random(2)
    for freedom in [1, 2, 999.9, 1000, 1e9, *(10 ** rng.uniform(0, 4) for _ in range(60))]:
        alpha = 0.05 / rng.choice([1, 2, 7, 500])
        assert student_critical(alpha, freedom) == pytest.approx(stats.t.isf(alpha / 2, freedom), rel=1e-9)


def test_means_have_welchs_interval():
    rng = np.random.default_rng(3)
    for _ in range(40):
        a, b = (rng.exponential(rng.uniform(0.1, 50), rng.choice([2, 9, 3000])) for _ in range(2))
        expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval(0.975)
        assert mean_difference(sample(a), sample(b), 0.025) == pytest.approx(tuple(expected), rel=1e-8)


def test_proportions_have_newcombes_interval():
    rng = random.Random(4)
    for _ in range(60):
        sides = [(rng.choice([0, n, rng.randint(0, n)]), n) for n in (rng.randint(2, 500), rng.randint(2, 500))]
        (p, p_low, p_high), (q, q_low, q_high) = (
            (k / n, *stats.binomtest(k, n).proportion_ci(0.95, method="wilson")) for k, n in sides
        )
        expected = p - q - math.hypot(p - p_low, q_high - q), p - q + math.hypot(p_high - p, q - q_low)
        assert proportion_difference(*(Sample(n, k / n, 0) for k, n in sides), 0.05) == pytest.approx(expected)
    # The first example of Newcombe (1998), Statistics in Medicine 17, table II.
    published = proportion_difference(Sample(70, 56 / 70, 0), Sample(80, 48 / 80, 0), 0.05)
    assert published == pytest.approx((0.0524, 0.3339), abs=5e-5)


def test_a_ratios_interval_covers_the_truth_when_a_units_rows_are_alike():
    rng = np.random.default_rng(5)

    def arm():
        orders = rng.poisson(5, 600)
        return sample(orders * rng.normal(50, 10, 600), orders)

    intervals = [mean_difference(arm(), arm(), 0.05) for _ in range(1000)]
    assert 930 <= sum(low <= 0 <= high for low, high in intervals) <= 970
