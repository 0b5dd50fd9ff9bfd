"""How often intervals miss the truth with `extend` and `--precision`, in simulated experiments.

The runs are random numbers. The intervals, verdicts, risks, advice and stop rule are labctl's own.
"""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks.figures import Figure
from labctl.analysis.compare import compare
from labctl.analysis.repeated_testing import PRECISION_RISK, risk_after_extension
from labctl.analysis.stopping import StopRule
from labctl.model.experiment import DEFAULT_RISK
from labctl.model.results import Comparison, Metric, Run

_TRIALS = 5000
_TRIALS_NEAR_TARGET = 25_000
"""Extending without a cost misses most often, and 5,000 trials can't tell 5.6% from 6%."""
_FIRST_ROUNDS = 6
_EXTENSIONS = 3
_CAP = 48
_MOST_MISSES = 0.06
_COSTS_AND_NOISE = ((0, 0.03), (0.01, 0.02), (0.03, 0.02))
_PRECISIONS_AND_NOISE = ((0.02, 0.015), (0.02, 0.02), (0.02, 0.03))


@dataclass
class Simulation:
    """One experiment on two profiles. `noise` is the standard deviation of each run's logarithm."""

    chance: random.Random
    cost: float
    noise: float

    def __post_init__(self) -> None:
        self._runs: list[Run] = []

    def run_until(self, rounds: int, risk: float) -> Comparison:
        """Add rounds up to this total, and return the comparison."""
        for round in range(len(self._runs) // 2 + 1, rounds + 1):
            for profile, level in (("as-is", 1), ("other", 1 - self.cost)):
                metrics = {"tps": Metric(level * self.chance.lognormvariate(0, self.noise), "higher")}
                self._runs.append(Run("host", "case", profile, round, metrics=metrics, headline="tps"))
        return compare(self._runs, "as-is", risk=risk)[0]

    def misses(self, comparison: Comparison) -> bool:
        """Return True if the interval does not hold the true value."""
        return not (comparison.low or 0) <= 1 - self.cost <= (comparison.high or math.inf)


def extended(simulation: Simulation, total: Callable[[Comparison], int | None], times: int = _EXTENSIONS) -> Comparison:
    """Extend to `total` rounds while the verdict is inconclusive, and return the last comparison."""
    risk = DEFAULT_RISK
    comparison = simulation.run_until(_FIRST_ROUNDS, risk)
    for _ in range(times):
        if comparison.verdict == "inconclusive" and (rounds := total(comparison)):
            risk = risk_after_extension(risk)
            comparison = simulation.run_until(rounds, risk)
    return comparison


def doubled(comparison: Comparison) -> int:
    """Return the total after `labctl extend` without `--rounds`."""
    return 2 * comparison.rounds


def advised(comparison: Comparison) -> int | None:
    """Return the total after the command that the report prints."""
    return comparison.rounds_needed


def stopped_at_precision(simulation: Simulation, precision: float) -> Comparison:
    """Run until the stop rule is met or the cap comes, and return the last comparison."""
    rule = StopRule(precision)
    for rounds in filter(rule.is_checked_after, range(_CAP + 1)):
        comparison = simulation.run_until(rounds, PRECISION_RISK)
        if rule.is_met([comparison]):
            break
    return comparison


def miss_rate(method: Callable[[Simulation], Comparison], cost: float, noise: float, trials: int) -> float:
    """Return the share of seeded experiments whose last interval misses the truth."""
    chance = random.Random(f"{cost} {noise}")
    simulations = (Simulation(chance, cost, noise) for _ in range(trials))
    return sum(simulation.misses(method(simulation)) for simulation in simulations) / trials


def settled_rate(cost: float, noise: float, trials: int) -> float:
    """Return the share of seeded inconclusive experiments that one extension by the advised rounds settles."""
    chance = random.Random(f"{cost} {noise}")
    results = [extended(Simulation(chance, cost, noise), advised, times=1) for _ in range(trials)]
    verdicts = [comparison.verdict for comparison in results if comparison.rounds > _FIRST_ROUNDS]
    return 1 - verdicts.count("inconclusive") / len(verdicts)


def measure() -> Iterator[Figure]:
    """Yield the rates of misses, each beside that of six fixed rounds, and how often the advice settles a result."""
    for cost, noise in _COSTS_AND_NOISE:
        case = f"a cost of {cost:.0%} and {noise:.0%} noise"
        trials = _TRIALS if cost else _TRIALS_NEAR_TARGET
        for how, total in (("by default", doubled), ("as advised", advised)):
            yield _misses(f"three times `extend` {how}, {case}", partial(extended, total=total), cost, noise, trials)
        settled = settled_rate(cost, noise, _TRIALS // 5)
        yield Figure(f"Settled by the advised rounds, {case}", f"{settled:.0%}", "", "about 80%", settled >= 0.75)
    for precision, noise in _PRECISIONS_AND_NOISE:
        method = partial(stopped_at_precision, precision=precision)
        yield _misses(f"`--precision {precision * 100:g}`, {noise:.1%} noise", method, 0, noise, _TRIALS)


def _misses(what: str, method: Callable[[Simulation], Comparison], cost: float, noise: float, trials: int) -> Figure:
    rate = miss_rate(method, cost, noise, trials)
    fixed = miss_rate(lambda trial: trial.run_until(_FIRST_ROUNDS, DEFAULT_RISK), cost, noise, trials)
    baseline = f"{fixed:.1%} with six fixed rounds"
    return Figure(f"Simulated misses with {what}", f"{rate:.1%}", baseline, "at most 6%", rate <= _MOST_MISSES)
