"""Comparisons and numbers as text, so that reports, the history list and the TUI word them alike."""

import math
from collections.abc import Sequence

from labctl.analysis import stats
from labctl.analysis.cost import extra_capacity, has_significant_cost
from labctl.analysis.exposure import Exposure
from labctl.analysis.metric_names import before_and_after, metric_name, metric_unit
from labctl.model.experiment import DEFAULT_MARGIN
from labctl.model.results import Comparison, Reason, Run
from labctl.model.workload_kinds import engine_name
from labctl.text import pluralise
from labctl.units import format_number

_REASONS: dict[Reason, str] = {
    "zero": "a zero",
    "missed_rate": "rate missed",
    "lost_runs": "runs lost",
    "nothing_switched": "nothing switched",
    "chance": "may be chance",
}
_REMEDIES: dict[Reason, str] = {
    "zero": "find out why before you trust any other result",
    "missed_rate": "such latencies are those of a growing queue, so lower `rate` and run it again",
    "lost_runs": "the lost runs may be the worst ones, so mend the cause and run it again",
    "nothing_switched": "`labctl plan` shows which toggles have an effect on this host",
    "chance": "more rounds would tell",
}
_LARGE_FACTOR = 10
"""From here on a ratio is given as `250 times`, and not as `24,900% more`."""
_MAX_DECIMALS = 6
_NARROW_INTERVAL = 0.02
"""The ends of a narrower interval get a decimal place, or they would round to the same number."""
_MAX_VULNERABILITIES_NAMED = 30


def verdict_label(comparison: Comparison) -> str:
    """Return the verdict for a table, with the reason if it does not count: `inconclusive: rate missed`."""
    return f"{comparison.verdict}: {_REASONS[comparison.reason]}" if comparison.reason else comparison.verdict


def reason_label(comparison: Comparison) -> str:
    """Return why a comparison does not count, in a few words, or an empty string if it counts."""
    return _REASONS[comparison.reason] if comparison.reason else ""


def verdict_words(comparison: Comparison, margin: float = DEFAULT_MARGIN) -> str:
    """Return the verdict in a few words, for a list: `costs 31%`, `inconclusive: costs at most 4%`."""
    return _verdict_words(comparison, margin) + (" (simulated)" if comparison.simulated else "")


def _verdict_words(comparison: Comparison, margin: float) -> str:
    if comparison.reason == "chance":
        return "inconclusive: chance can explain the difference"
    if comparison.reason == "zero":
        return comparison.explanation.removeprefix(f"{comparison.profile} ")
    if comparison.reason and comparison.verdict == "inconclusive":
        return f"inconclusive: {comparison.explanation}"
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
        return f"inconclusive: {upper_bound([comparison], costs)}"
    is_cost = comparison.cost > 0 and not comparison.tuning
    size = f"{costs} {percent(comparison.cost)}" if is_cost else speed_change(comparison.relative)
    return size + (f", and {comparison.explanation}" if comparison.reason else "")


def verdict_sentence(comparison: Comparison, margin: float = DEFAULT_MARGIN, risk: float = stats.ALPHA) -> str:
    """Return the full answer for one comparison, to follow the profile's name and a colon. `risk` is its host's."""
    return with_simulation_note(_verdict_sentence(comparison, margin, risk), comparison)


def with_simulation_note(answer: str, comparison: Comparison) -> str:
    """Return an answer so that it says, once, if the comparison is a simulation."""
    return f"{answer} This is a simulation." if comparison.simulated and "simulated" not in answer else answer


def _verdict_sentence(comparison: Comparison, margin: float, risk: float) -> str:
    values = values_words(comparison)
    if comparison.reason == "nothing_switched":
        return (
            f"inconclusive: {comparison.explanation}. It came to the same state as {comparison.baseline}, so this "
            f"measured noise ({values}); {remedy(comparison)}."
        )
    if comparison.reason == "zero":
        return f"{verdict_words(comparison)} ({values} on average); {remedy(comparison)}."
    if comparison.reason and comparison.verdict == "inconclusive":
        return f"inconclusive: {comparison.explanation} ({values}); {remedy(comparison)}."
    if comparison.reason == "chance" and not comparison.same_state:
        return f"{values}, but {comparison.explanation}; {remedy(comparison)}. {_measured(comparison)}."
    sentence = f"{values}, {_finding(comparison, margin, risk)}."
    return f"{sentence} Also, {comparison.explanation}." if comparison.reason == "lost_runs" else sentence


def values_words(comparison: Comparison) -> str:
    """Return the baseline's value and the profile's, in the user's own units: `20,200 → 14,700 tps`."""
    return before_and_after(comparison.metric, comparison.baseline_value, comparison.value)


def remedy(comparison: Comparison) -> str:
    """Return what to do about a comparison that does not count."""
    return _REMEDIES[comparison.reason] if comparison.reason else ""


def _finding(comparison: Comparison, margin: float, risk: float) -> str:
    """Return what follows the two values in `verdict_sentence`."""
    cost, costs = comparison.cost, cost_verb(comparison)
    if cost is None or comparison.relative is None:
        return f"a difference of {difference(comparison)}: {comparison.verdict}"
    if comparison.cost_high is None:
        evidence = pluralise(comparison.rounds, "round" if comparison.paired else "run")
        hint = f", as if {costs} {percent(cost)}" if _is_removed_cost(comparison) else ""
        return (
            f"inconclusive. {_measured(comparison)}{hint}, but there is no interval from {evidence}; "
            f"an interval needs at least {stats.FEWEST_ROUNDS}"
        )
    measured = _measured(comparison)
    if comparison.same_state:
        by_chance = " and its verdict is due to chance" if comparison.verdict in ("slower", "faster") else ""
        return f"but it came to the same state as {comparison.baseline}, so this measured noise{by_chance}. {measured}"
    if comparison.verdict == "negligible":
        change = "difference" if comparison.tuning else "cost or gain"
        return f"negligible: any {change} is within {percent(margin)}. {measured}"
    if comparison.verdict == "inconclusive":
        return f"too noisy to tell (inconclusive): {upper_bound([comparison], costs)}. {measured}"
    if comparison.tuning:
        return f"so it is {speed_change(comparison.relative)}. {measured}"
    if cost > 0:
        sure = f"With {confidence(risk)} confidence, the cost is {cost_range(comparison)}"
        return f"so {cost_subject(comparison)} {percent(cost)}; {consequence(comparison)}. {sure}"
    if comparison.removes_protection:
        return f"so it is {speed_change(comparison.relative)}, and these mitigations cost nothing here. {measured}"
    gain = comparison.relative
    return f"so it {f'is {speed_change(gain)}' if gain >= _LARGE_FACTOR else f'gains {percent(gain - 1)}'}. {measured}"


def _is_removed_cost(comparison: Comparison) -> bool:
    return comparison.removes_protection and not comparison.tuning and (comparison.cost or 0) > 0


def upper_bound(comparisons: Sequence[Comparison], costs: str) -> str:
    """Return the worst that these intervals allow: `costs` and `at most 4%` or, for tuning, `at most 4% slower`."""
    if any(comparison.tuning for comparison in comparisons):
        return f"at most {at_most(max(1 - (comparison.low or 0) for comparison in comparisons))} slower"
    return f"{costs} at most {at_most(max(comparison.cost_high or 0 for comparison in comparisons))}"


def _measured(comparison: Comparison) -> str:
    ends = interval(comparison.low, comparison.high)
    return f"It runs at {relative(comparison.relative)} of {comparison.baseline}" + (f" ({ends})" if ends else "")


def verdict_cost(comparison: Comparison) -> str:
    """Return the verdict for a table whose cells are all costs: `31%`, `at most 4%`, or `31%?` with no interval."""
    if comparison.reason and not has_significant_cost(comparison):
        return reason_label(comparison)
    if comparison.same_state:
        return "noise only"
    if comparison.verdict in ("slower", "faster"):
        return percent(comparison.cost or 0) + (f", {reason_label(comparison)}" if comparison.reason else "")
    if comparison.verdict == "negligible":
        return "negligible"
    if comparison.cost_high is None:
        return f"{percent(comparison.cost or 0)}?"
    return f"at most {at_most(comparison.cost_high)}"


def cost_range(comparison: Comparison) -> str:
    """Return the interval of a cost, such as `24% to 30%`, or one number if both ends round to it."""
    low, high = comparison.cost_low or 0, comparison.cost_high or 0
    as_text = cost_percent if high - low < _NARROW_INTERVAL else percent
    return " to ".join(dict.fromkeys([as_text(low), as_text(high)]))


def cost_interval(comparison: Comparison) -> str:
    """Return the interval of a cost for a table, such as `24.1 to 30.3%`, or an empty string if there is none."""
    if comparison.cost_low is None or comparison.cost_high is None:
        return ""
    return f"{cost_percent(comparison.cost_low).removesuffix('%')} to {cost_percent(comparison.cost_high)}"


def cost_percent(cost: float) -> str:
    """Return a cost with one decimal place, or with as many as keep it from reading as 100%."""
    for decimals in range(1, _MAX_DECIMALS):
        if cost >= 1 or round(cost * 100, decimals) < 100:
            return f"{cost:z,.{decimals}%}"
    return f"99.{'9' * _MAX_DECIMALS}%"


def confidence(risk: float) -> str:
    """Return the confidence of an interval that has this risk: `95%`, `99.5%`."""
    return f"{100 * (1 - risk):.10g}%"


def speed_change(ratio: float) -> str:
    """Return relative performance in words: `4.2% slower`, `31% faster`, `250 times as fast`."""
    if ratio >= _LARGE_FACTOR:
        return f"{_times(ratio)} as fast"
    return f"{percent(abs(ratio - 1))} {'faster' if ratio > 1 else 'slower'}"


def cost_verb(comparison: Comparison) -> str:
    """Return the words before a cost, which say whether it is the profile's or that of the mitigations it removes."""
    if comparison.simulated and not comparison.removes_protection:
        return "the simulated mitigation costs"
    return "these mitigations cost" if comparison.removes_protection else "costs"


def cost_subject(comparison: Comparison) -> str:
    """Return `cost_verb` with a subject, for the middle of a sentence."""
    return cost_verb(comparison) if comparison.removes_protection or comparison.simulated else "it costs"


def consequence(comparison: Comparison) -> str:
    """Return what a cost means in practice: more capacity for the same load, or a longer time."""
    more = extra_capacity(comparison.cost or 0)
    is_large = 1 + more >= _LARGE_FACTOR
    if comparison.better == "higher":
        return f"the same load needs {f'{_times(1 + more)} the' if is_large else f'{percent(more)} more'} capacity"
    if is_large:
        return f"{metric_name(comparison.metric)} is {_times(1 + more)} as high"
    added = quantity(abs(comparison.value - comparison.baseline_value), comparison.metric)
    return f"{metric_name(comparison.metric)} rises by {percent(more)}, or {added}"


def exposure_words(exposure: Exposure) -> str:
    """Return `exposes mds and meltdown; it closes l1tf`, or an empty string if nothing differs."""
    parts = []
    if exposure.exposes:
        parts.append(f"exposes {join_names(exposure.exposes, _MAX_VULNERABILITIES_NAMED)}")
    if exposure.closes:
        parts.append(f"closes {join_names(exposure.closes, _MAX_VULNERABILITIES_NAMED)}")
    return "; it ".join(parts)


def percent(fraction: float) -> str:
    """Return a fraction as a rounded percentage: `4.2%`, `4%`, `31%`. Less than all is never `100%`."""
    if 0.995 <= fraction < 1:
        return cost_percent(fraction)
    if abs(fraction) >= 0.0995:
        return f"{fraction:,.0%}"
    return f"{fraction:z.1%}".replace(".0%", "%")


def at_most(cost: float) -> str:
    """Return an upper bound as a percentage, rounded up so that it stays a bound."""
    if cost > 0.999:
        return cost_percent(cost)
    steps = 100 if 0.1 <= cost <= 0.99 else 1000
    return percent(math.ceil(round(cost * steps, 6)) / steps)


def relative(fraction: float | None) -> str:
    """Return a fraction as a percentage with one decimal place, or `-` for None. Only zero is `0.0%`."""
    if fraction and 0 < fraction < 0.0005:
        return f"{fraction * 100:.1g}%"
    return "-" if fraction is None else f"{fraction:z,.1%}"


def interval(low: float | None, high: float | None) -> str:
    """Return `89.0 to 91.7%`, or an empty string if there is no interval."""
    return "" if low is None or high is None else f"{relative(low).removesuffix('%')} to {relative(high)}"


def quantity(value: float, metric: str) -> str:
    """Return a value with the unit that its metric's name ends in."""
    return format_number(value) + metric_unit(metric)


def difference(comparison: Comparison) -> str:
    """Return the profile less the baseline, with its unit: `+16 µs`, `+3.2 points`."""
    return _signed(comparison.difference) + metric_unit(comparison.metric).replace("%", " points")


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


def _times(factor: float) -> str:
    return f"{factor:,.0f} times"
