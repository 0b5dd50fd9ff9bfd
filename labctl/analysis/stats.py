"""Student's t, and the intervals that rest on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

ALPHA = 0.05
FEWEST_ROUNDS = 3
MOST_ROUNDS = 1000


@dataclass(frozen=True)
class Estimate:
    """A mean, and how well it is known."""

    mean: float
    error: float | None = None
    """The standard error; None where there are too few values for an interval."""
    freedom: float = 0

    def interval(self, alpha: float) -> tuple[float, float] | None:
        if self.error is None:
            return None
        half = t_quantile(1 - alpha / 2, self.freedom) * self.error
        return self.mean - half, self.mean + half

    def __neg__(self) -> "Estimate":
        return Estimate(-self.mean, self.error, self.freedom)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Welch's difference of two independent means."""
        if self.error is None or other.error is None:
            return Estimate(self.mean - other.mean)
        error = math.hypot(self.error, other.error)
        if not error:
            return Estimate(self.mean - other.mean, 0, self.freedom + other.freedom)
        freedom = 1 / ((self.error / error) ** 4 / self.freedom + (other.error / error) ** 4 / other.freedom)
        return Estimate(self.mean - other.mean, error, freedom)


def mean(values: Sequence[float]) -> float:
    return math.fsum(value / len(values) for value in values)


def deviation(values: Sequence[float]) -> float:
    """The sample standard deviation."""
    centre = mean(values)
    return math.hypot(*(value - centre for value in values)) / math.sqrt(len(values) - 1)


def estimate(values: Sequence[float]) -> Estimate:
    if len(values) < FEWEST_ROUNDS:
        return Estimate(mean(values))
    return Estimate(mean(values), deviation(values) / math.sqrt(len(values)), len(values) - 1)


def half_width(spread: float, rounds: int, alpha: float) -> float:
    """Of the interval that `rounds` differences with the standard deviation `spread` give."""
    return t_quantile(1 - alpha / 2, rounds - 1) * spread / math.sqrt(rounds)


def rounds_for(width: float, spread: float, alpha: float) -> int | None:
    """The fewest rounds whose interval is at most `width` to each side; None if that is more than anyone would run."""
    if width <= 0 or half_width(spread, MOST_ROUNDS, alpha) > width:
        return None
    low, high = FEWEST_ROUNDS, MOST_ROUNDS
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if half_width(spread, middle, alpha) <= width else (middle + 1, high)
    return low


@lru_cache(maxsize=4096)
def t_quantile(p: float, freedom: float) -> float:
    """For `p` above one half. SciPy has this, but weighs 170 MB and takes a second to import."""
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
    """The regularised one, from its hypergeometric series, taken from the side on which that converges."""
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
