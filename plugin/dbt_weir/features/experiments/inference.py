"""The statistics of an experiment. They need only the standard library, and the tests compare them with SciPy."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

# From this many degrees of freedom, the series for Student's quantile is right to ten digits.
_MANY = 1000


class Interval(NamedTuple):
    low: float
    high: float


class Sample(NamedTuple):
    """One variant's units, each with an x and a y. The metric is the sum of x over that of y. A mean's y is 1."""

    units: int
    mean_x: float
    variance_x: float
    mean_y: float = 1.0
    variance_y: float = 0.0
    covariance: float = 0.0

    @property
    def value(self) -> float:
        return self.mean_x / self.mean_y

    @property
    def variance_of_value(self) -> float:
        """By the delta method, so that several rows of one unit do not count as several observations."""
        ratio = self.value
        terms = (self.variance_x, -2 * ratio * self.covariance, ratio**2 * self.variance_y)
        # Where x is a multiple of y the terms cancel, and only rounding is left.
        spread = sum(terms) if sum(terms) > 1e-12 * max(terms) else 0.0
        return spread / self.mean_y**2 / self.units


def sample_ratio_p(counts: Sequence[int], shares: Sequence[float]) -> float:
    """Pearson's chi-square test of counts, not all 0, against shares that add up to 1."""
    total, freedom = sum(counts), len(counts) - 1
    half = sum((count - total * share) ** 2 / (total * share) for count, share in zip(counts, shares, strict=True)) / 2
    if half == 0:
        return 1.0
    powers = (freedom / 2 - step for step in range(1, freedom // 2 + 1))
    tail = sum(math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(1.0, tail + (math.erfc(math.sqrt(half)) if freedom % 2 else 0))


def proportion_difference(treated: Sample, control: Sample, alpha: float) -> Interval:
    """Newcombe's interval, made of each side's Wilson interval. Unlike the normal one it holds near 0 and 1."""
    z = -NormalDist().inv_cdf(alpha / 2)
    ours, theirs = _wilson(treated, z), _wilson(control, z)
    difference = treated.value - control.value
    return Interval(
        difference - math.hypot(treated.value - ours.low, theirs.high - control.value),
        difference + math.hypot(ours.high - treated.value, control.value - theirs.low),
    )


def _wilson(sample: Sample, z: float) -> Interval:
    share, pull = sample.value, z**2 / sample.units
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Interval(centre - margin, centre + margin)


def mean_difference(treated: Sample, control: Sample, alpha: float) -> Interval:
    """Welch's interval. Each side needs two units, and one side some spread."""
    variance = treated.variance_of_value + control.variance_of_value
    freedom = 1 / sum((side.variance_of_value / variance) ** 2 / (side.units - 1) for side in (treated, control))
    margin = student_critical(alpha, freedom) * math.sqrt(variance)
    difference = treated.value - control.value
    return Interval(difference - margin, difference + margin)


def student_critical(alpha: float, freedom: float) -> float:
    """The t that Student's distribution exceeds, on either side, with probability alpha."""
    z = -NormalDist().inv_cdf(alpha / 2)
    if freedom >= _MANY:
        # Abramowitz and Stegun, 26.7.5.
        terms = (
            z,
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        )
        return sum(term / freedom**power for power, term in enumerate(terms))
    low, high = z, 2 * z
    while _student_tails(high, freedom) > alpha:
        low, high = high, 2 * high
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _student_tails(middle, freedom) > alpha else (low, middle)
    return high


def _student_tails(t: float, freedom: float) -> float:
    """The incomplete beta function I(x; freedom / 2, 1 / 2), by its continued fraction, summed from the far end."""
    a, x = freedom / 2, freedom / (freedom + t**2)
    fraction = 1.0
    for m in range(200, -1, -1):
        even = (m + 1) * (-0.5 - m) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + 0.5 + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        fraction = 1 + odd / (1 + even / fraction)
    ln_beta = math.lgamma(a) + math.lgamma(0.5) - math.lgamma(a + 0.5)
    return math.exp(a * math.log(x) + 0.5 * math.log1p(-x) - ln_beta) / a / fraction
