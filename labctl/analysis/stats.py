"""Means, standard errors, and confidence intervals from Student's t distribution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from labctl.model.experiment import DEFAULT_RISK

ALPHA = DEFAULT_RISK
FEWEST_ROUNDS = 3
"""An interval needs this many values."""
MOST_ROUNDS = 1000
"""The most that a recipe may ask for, or a report may advise."""


@dataclass(frozen=True)
class Estimate:
    """A mean with its standard error."""

    mean: float
    error: float | None = None
    """The standard error; None where there are too few values for an interval."""
    freedom: float = 0
    """The degrees of freedom."""

    def interval(self, alpha: float) -> tuple[float, float] | None:
        """Return the two-sided interval with a confidence of `1 - alpha`, or None if there is no error."""
        if self.error is None:
            return None
        half = t_quantile(1 - alpha / 2, self.freedom) * self.error
        return self.mean - half, self.mean + half

    def p_value(self, against: float = 0) -> float:
        """Return the smallest `alpha` at which the interval excludes a value."""
        if not self.error:
            return float(self.error is None or self.mean == against)
        t = (self.mean - against) / self.error
        return _incomplete_beta(self.freedom / (self.freedom + t * t), self.freedom / 2, 0.5)

    def __neg__(self) -> "Estimate":
        return Estimate(-self.mean, self.error, self.freedom)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Return the difference of two independent means, by Welch's method."""
        if self.error is None or other.error is None:
            return Estimate(self.mean - other.mean)
        error = math.hypot(self.error, other.error)
        if not error:
            return Estimate(self.mean - other.mean, 0, self.freedom + other.freedom)
        freedom = 1 / ((self.error / error) ** 4 / self.freedom + (other.error / error) ** 4 / other.freedom)
        return Estimate(self.mean - other.mean, error, freedom)


def mean(values: Sequence[float]) -> float:
    """Return the arithmetic mean. Dividing first keeps the sum of huge values finite."""
    return math.fsum(value / len(values) for value in values)


def deviation(values: Sequence[float]) -> float:
    """Return the sample standard deviation."""
    centre = mean(values)
    return math.hypot(*(value - centre for value in values)) / math.sqrt(len(values) - 1)


def estimate(values: Sequence[float]) -> Estimate:
    """Return the mean of the values, with a standard error if there are enough of them."""
    if len(values) < FEWEST_ROUNDS:
        return Estimate(mean(values))
    return Estimate(mean(values), deviation(values) / math.sqrt(len(values)), len(values) - 1)


def half_width(spread: float, rounds: int, alpha: float) -> float:
    """Return half the width of the interval from `rounds` values whose standard deviation is `spread`."""
    return t_quantile(1 - alpha / 2, rounds - 1) * spread / math.sqrt(rounds)


@lru_cache(maxsize=4096)
def t_quantile(p: float, freedom: float) -> float:
    """Return the quantile of Student's t distribution, for `p` above one half.

    SciPy has this, but it is 170 MB and takes a second to import.
    """
    # The upper tail is convex, so Newton's steps from zero rise to the root and never overshoot.
    log_scale = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2) - math.log(freedom * math.pi) / 2
    t = 0.0
    for _ in range(200):
        tail = _incomplete_beta(freedom / (freedom + t * t), freedom / 2, 0.5) / 2
        step = (tail - (1 - p)) / math.exp(log_scale - (freedom + 1) / 2 * math.log1p(t * t / freedom))
        t += step
        if abs(step) <= 1e-10 * t:
            break
    return t


def _incomplete_beta(x: float, a: float, b: float) -> float:
    """Return the regularised incomplete beta function, from its hypergeometric series on the side that converges."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - _incomplete_beta(1 - x, b, a)
    total = term = 1.0
    n = 0
    while term > 1e-16 * total:
        term *= (a + b + n) / (a + 1 + n) * x
        total += term
        n += 1
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) * total / a
