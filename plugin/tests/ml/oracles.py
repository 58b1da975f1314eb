"""Random tables, and what the ML macros should make of them, worked out row by row or by NumPy and SciPy."""

from collections import Counter
from itertools import product

import numpy as np
from scipy.special import rel_entr

EMPTY_SHARE = 1e-4


def maybe(random, value, chance=0.1):
    return None if random.random() < chance else value


def spine_and_history(random):
    """Few distinct values, so that ties, duplicates, corrections and NULLs are all common."""

    def row(*sizes):
        return tuple(maybe(random, random.randrange(size)) for size in sizes)

    spine = [row(2, 2, 7) for _ in range(random.randrange(12))]
    return spine, [row(2, 2, 6, 6, 3, 4, 3, 3) for _ in range(random.randrange(60))]


def _order(*values):
    return [(value is not None, value or 0) for value in values]


def point_in_time(spine, history, *, revised, recorded):
    """History is (k1, k2, happened, known, revised, record, a, b)."""

    def newest(row):
        return _order(row[4] if revised else 0, row[3], row[2], row[6], row[7])

    joined = []
    for *key, as_of in spine:
        rows = [] if None in (*key, as_of) else [row for row in history if list(row[:2]) == key]
        rows = [row for row in rows if row[3] is not None and row[3] <= as_of]
        if recorded:
            rows = [max((row for row in rows if row[5] == each), key=newest) for each in {row[5] for row in rows}]
        rows = [row for row in rows if row[2] is not None and row[2] <= as_of]
        best = max(rows, key=lambda row: (row[2], newest(row)), default=[None] * 8)
        joined.append((*key, as_of, best[6], best[7], best[2], best[3]))
    return Counter(joined)


def sample(random):
    """Numbers that are spread out, tied or mostly one value, with some missing."""
    centre, digits, zeros = random.uniform(-1, 1), random.choice([0, 1, 6]), random.choice([0, 0, 0.3, 0.95])
    missing = random.choice([0, 0, 0.2])
    numbers = [0.0 if random.random() < zeros else round(random.gauss(centre, 2), digits) for _ in range(150)]
    return [numbers[0], *(maybe(random, number, missing) for number in numbers[1 : random.randrange(1, 150)])]


def psi(baseline, current, bins=None):
    """With no bins, each value is a category."""
    if bins:
        known = np.array([value for value in baseline if value is not None])
        # A hair under each quantile, so that rounding in k / bins cannot pick the next value.
        edges = np.quantile(known, np.arange(1, bins) / bins - 1e-12, method="inverted_cdf")
        values, counts = np.unique(known, return_counts=True)
        heavy = set(values[counts * bins > len(known)])
        baseline, current = (
            [None if value is None else (np.searchsorted(edges, value), value in heavy) for value in side]
            for side in (baseline, current)
        )
    names = list({*baseline, *current})
    expected, actual = ([side.count(name) / len(side) or EMPTY_SHARE for name in names] for side in (baseline, current))
    return float(np.sum(rel_entr(actual, expected) + rel_entr(expected, actual)))


def predictions(random):
    """(slice, score, label), with both labels in every slice."""
    groups = product(["a", "b", "c", None][: random.randrange(2, 5)], (0, 1))
    return [(name, random.random(), label) for name, label in groups for _ in range(random.randrange(1, 15))]


def unfair_slices(rows, label, min_ratio, max_gap):
    """The rate of each slice that is too far below the highest."""
    rates = {
        name: np.mean([score >= 0.5 for own, score, outcome in rows if own == name and label in (None, outcome)])
        for name in {row[0] for row in rows}
    }
    limit = max(max(rates.values()) * min_ratio, max(rates.values()) - max_gap)
    return {name: rate for name, rate in rates.items() if rate < limit and not np.isclose(rate, limit)}
