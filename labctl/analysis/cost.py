"""What a protection costs, and which of several costs is the highest."""

from collections.abc import Iterable
from dataclasses import replace

from labctl.model.results import Comparison


def cost_of(relative: float | None, removes_protection: bool) -> float | None:
    """Return the share of performance that the protection takes, or None if there is no ratio.

    `relative` is the profile's performance against the baseline. If the profile removes protections, the baseline is
    the protected side: a profile that runs at 125% means a cost of 20%.
    """
    if relative is None or (removes_protection and not relative):
        return None
    return 1 - 1 / relative if removes_protection else 1 - relative


def cost_interval(low: float | None, high: float | None, removes_protection: bool) -> tuple[float | None, float | None]:
    """Return the low and high ends of the cost, given those of relative performance."""
    if removes_protection:
        return cost_of(low, True), cost_of(high, True)
    return cost_of(high, False), cost_of(low, False)


def with_cost_side(comparison: Comparison, removes_protection: bool) -> Comparison:
    """Return the comparison with its cost computed as if the profile did, or did not, remove protections."""
    low, high = cost_interval(comparison.low, comparison.high, removes_protection)
    cost = cost_of(comparison.relative, removes_protection)
    return replace(comparison, removes_protection=removes_protection, cost=cost, cost_low=low, cost_high=high)


def extra_capacity(cost: float) -> float:
    """Return how much more capacity the same load needs: 0.25 for a cost of 0.2."""
    return 1 / max(1e-15, 1 - cost) - 1


def has_cost_verdict(comparison: Comparison) -> bool:
    """Return True if the verdict is that the protected side does worse."""
    return comparison.verdict == ("faster" if comparison.removes_protection else "slower")


def has_significant_cost(comparison: Comparison) -> bool:
    """Return True if a protection's cost is above zero and stands out from the noise, also among the other cases."""
    return not comparison.tuning and _is_significant(comparison)


def _is_significant(comparison: Comparison) -> bool:
    is_noise = comparison.same_state or comparison.reason == "chance"
    return has_cost_verdict(comparison) and not is_noise and (comparison.cost or 0) > 0


def cost_rank(comparison: Comparison) -> tuple[bool, bool, bool, bool, bool, float]:
    """Return a sort key that puts the worst result last.

    A zero is the worst. Then come a significant cost, tuning that is surely slower, a comparison that does not count,
    and one that is still open.
    """
    return (
        comparison.reason == "zero",
        has_significant_cost(comparison),
        _is_significant(comparison),
        comparison.reason not in (None, "chance"),
        comparison.verdict == "inconclusive" or comparison.reason == "chance",
        comparison.cost or 0,
    )


def highest_cost(comparisons: Iterable[Comparison]) -> Comparison | None:
    """Return the worst result by `cost_rank`, which a summary of several must show."""
    return max(comparisons, key=cost_rank, default=None)
