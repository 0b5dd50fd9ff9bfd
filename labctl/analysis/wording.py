"""Comparisons and numbers as text, so that reports, the history list and the TUI word them alike."""

import math
from collections.abc import Sequence

from labctl.analysis import stats
from labctl.analysis.cost import extra_capacity
from labctl.analysis.exposure import Exposure
from labctl.model.experiment import DEFAULT_MARGIN
from labctl.model.results import Comparison, Run
from labctl.model.workload_kinds import engine_name
from labctl.text import pluralise
from labctl.units import format_number

_UNITS = {"_per_s": "/s", "_us_per_op": " µs", "_us": " µs", "_ms": " ms", "_ns": " ns", "_s": " s", "_percent": "%"}
_NARROW_INTERVAL = 0.02
"""The ends of a narrower interval get a decimal place, or they would round to the same number."""
_MAX_VULNERABILITIES_NAMED = 30


def verdict_words(comparison: Comparison, margin: float = DEFAULT_MARGIN) -> str:
    """Return the verdict in a few words, for a list: `costs 31%`, `inconclusive: costs at most 4%`."""
    if comparison.cost is None or comparison.relative is None:
        return f"{difference(comparison)}: {comparison.verdict}"
    costs = "mitigations cost" if comparison.removes_protection else "costs"
    if comparison.same_state:
        return "same state: noise"
    if comparison.cost_high is None:
        return "inconclusive: no interval"
    if comparison.verdict == "negligible":
        return f"negligible: within {percent(margin)}"
    if comparison.verdict == "inconclusive":
        return f"inconclusive: {costs} at most {at_most(comparison.cost_high)}"
    if comparison.cost > 0:
        return f"{costs} {percent(comparison.cost)}"
    return f"{percent(abs(comparison.relative - 1))} {comparison.verdict}"


def verdict_sentence(comparison: Comparison, margin: float = DEFAULT_MARGIN) -> str:
    """Return the full answer for one comparison, to follow the profile's name and a colon."""
    cost, cost_low, cost_high = comparison.cost, comparison.cost_low, comparison.cost_high
    if cost is None or comparison.relative is None:
        return f"{comparison.metric} differs by {difference(comparison)}; a value of zero or less has no ratio."
    runs_at = f"runs at {relative(comparison.relative)} of {comparison.baseline}"
    costs = cost_verb(comparison)
    if cost_low is None or cost_high is None:
        evidence = pluralise(comparison.rounds, "round" if comparison.paired else "run")
        hint = f", as if {costs} {percent(cost)}" if comparison.removes_protection and cost > 0 else ""
        return (
            f"inconclusive. It {runs_at}{hint}, but there is no interval from {evidence}; "
            f"an interval needs at least {stats.FEWEST_ROUNDS}."
        )
    measured = f"It {runs_at} ({interval(comparison.low, comparison.high)})"
    if comparison.same_state:
        by_chance = " and its verdict is due to chance" if comparison.verdict in ("slower", "faster") else ""
        return f"came to the same state as {comparison.baseline}, so this measured noise{by_chance}. {measured}."
    if comparison.verdict == "negligible":
        return f"negligible: any cost or gain is within {percent(margin)}. {measured}."
    if comparison.verdict == "inconclusive":
        needed = comparison.rounds_needed
        advice = f"about {needed} rounds would settle it" if needed else "a quieter host is needed"
        return f"inconclusive: {costs} at most {at_most(cost_high)}; {advice}. {measured}."
    if cost > 0:
        as_text = relative if cost_high - cost_low < _NARROW_INTERVAL else percent
        confidence = f"With {1 - stats.ALPHA:.0%} confidence, the cost is {as_text(cost_low)} to {as_text(cost_high)}"
        return f"{costs} {percent(cost)}; {consequence(comparison)}. {confidence}."
    if comparison.removes_protection:
        return f"is {percent(1 - comparison.relative)} slower, so these mitigations cost nothing here. {measured}."
    return f"gains {percent(comparison.relative - 1)}. {measured}."


def verdict_cost(comparison: Comparison) -> str:
    """Return the verdict for a table whose cells are all costs: `31%`, `at most 4%`, or `31%?` with no interval."""
    if comparison.same_state:
        return "noise only"
    if comparison.verdict in ("slower", "faster"):
        return percent(comparison.cost or 0)
    if comparison.verdict == "negligible":
        return "negligible"
    if comparison.cost_high is None:
        return f"{percent(comparison.cost or 0)}?"
    return f"at most {at_most(comparison.cost_high)}"


def cost_verb(comparison: Comparison) -> str:
    """Return the words before a cost, which say whether it is the profile's or that of the mitigations it removes."""
    return "these mitigations cost" if comparison.removes_protection else "costs"


def consequence(comparison: Comparison) -> str:
    """Return what a cost means in practice: more capacity for the same load, or a longer time."""
    more = percent(extra_capacity(comparison.cost or 0))
    if comparison.better == "higher":
        return f"the same load needs {more} more capacity"
    added = quantity(abs(comparison.value - comparison.baseline_value), comparison.metric)
    return f"{comparison.metric} rises by {more}, or {added}"


def exposure_words(exposure: Exposure) -> str:
    """Return `exposes mds and meltdown; it closes l1tf`, or an empty string if nothing differs."""
    parts = []
    if exposure.exposes:
        parts.append(f"exposes {join_names(exposure.exposes, _MAX_VULNERABILITIES_NAMED)}")
    if exposure.closes:
        parts.append(f"closes {join_names(exposure.closes, _MAX_VULNERABILITIES_NAMED)}")
    return "; it ".join(parts)


def percent(fraction: float) -> str:
    """Return a fraction as a rounded percentage: `4.2%`, `4%`, `31%`."""
    if abs(fraction) >= 0.0995:
        return f"{fraction:,.0%}"
    return f"{fraction:z.1%}".replace(".0%", "%")


def at_most(cost: float) -> str:
    """Return an upper bound as a percentage, rounded up so that it stays a bound."""
    steps = 100 if cost >= 0.1 else 1000
    return percent(math.ceil(round(cost * steps, 6)) / steps)


def relative(fraction: float | None) -> str:
    """Return a fraction as a percentage with one decimal place, or `-` for None."""
    return "-" if fraction is None else f"{fraction:z,.1%}"


def interval(low: float | None, high: float | None) -> str:
    """Return `89.0 to 91.7%`, or an empty string if there is no interval."""
    return "" if low is None or high is None else f"{low * 100:z,.1f} to {high:z,.1%}"


def quantity(value: float, metric: str) -> str:
    """Return a value with the unit that its metric's name ends in."""
    return format_number(value) + _unit(metric)


def difference(comparison: Comparison) -> str:
    """Return the profile less the baseline, with its unit: `+16 µs`, `+3.2 points`."""
    return _signed(comparison.difference) + _unit(comparison.metric).replace("%", " points")


def difference_interval(comparison: Comparison) -> str:
    """Return the interval of `difference`, or an empty string if there is none."""
    if comparison.difference_low is None or comparison.difference_high is None:
        return ""
    return f"{_signed(comparison.difference_low)} to {_signed(comparison.difference_high)}"


def case_title(run: Run) -> str:
    """Return the name of a run's case, with its engine where the results could be taken for another product's."""
    return run.case + engine_suffix(run)


def engine_suffix(run: Run) -> str:
    """Return ` (Valkey)` or the like, or an empty string for a workload whose name says enough."""
    engine = engine_name(run)
    return f" ({engine})" if engine else ""


def join_names(names: Sequence[str], limit: int = 8) -> str:
    """Return `a, b and c`. A list longer than `limit` ends in a count: `a, b and 7 more`."""
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _signed(value: float) -> str:
    return ("-" if value < 0 else "+") + format_number(round(abs(value), 6))


def _unit(metric: str) -> str:
    return next((unit for suffix, unit in _UNITS.items() if metric.endswith(suffix)), "")
