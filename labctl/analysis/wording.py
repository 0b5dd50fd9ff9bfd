"""Comparisons and figures in words."""

import math
import re
from collections.abc import Sequence

from labctl.analysis import stats
from labctl.analysis.compare import MARGIN
from labctl.model.results import Comparison, Run
from labctl.text import pluralise
from labctl.units import format_number

_UNITS = {"_per_s": "/s", "_us_per_op": " µs", "_us": " µs", "_ms": " ms", "_ns": " ns", "_s": " s", "_percent": "%"}
_ENGINES = {"kv": "Valkey", "tpch": "derived from TPC-H"}


def verdict_words(it: Comparison, margin: float = MARGIN) -> str:
    """A few words for a table or a panel: `costs 31%`, `inconclusive: costs at most 4%`."""
    if it.cost is None or it.relative is None:
        return f"{difference(it)}: {it.verdict}"
    costs = "mitigations cost" if it.removes_protection else "costs"
    if it.same_state:
        return "same state: noise"
    if it.cost_high is None:
        return "inconclusive: no interval"
    if it.verdict == "negligible":
        return f"negligible: within {percent(margin)}"
    if it.verdict == "inconclusive":
        return f"inconclusive: {costs} at most {at_most(it.cost_high)}"
    return f"{costs} {percent(it.cost)}" if it.cost > 0 else f"{percent(abs(it.relative - 1))} {it.verdict}"


def verdict_sentence(it: Comparison, margin: float = MARGIN) -> str:
    """The whole answer, to follow the profile's name and a colon."""
    if it.cost is None or it.relative is None:
        return f"{it.metric} differs by {difference(it)}; a figure of zero or less has no ratio."
    runs_at = f"runs at {relative(it.relative)} of {it.baseline}"
    costs = "these mitigations cost" if it.removes_protection else "costs"
    if it.cost_low is None or it.cost_high is None:
        unit = "round" if it.paired else "run"
        hint = f", as if {costs} {percent(it.cost)}" if it.removes_protection and it.cost > 0 else ""
        return (
            f"inconclusive. It {runs_at}{hint}, but there is no interval from {pluralise(it.rounds, unit)}; "
            f"that takes {stats.FEWEST_ROUNDS}."
        )
    measured = f"It {runs_at} ({interval(it.low, it.high)})"
    if it.same_state:
        chance = ", so its verdict is a false one" if it.verdict in ("slower", "faster") else ""
        return f"came to the same state as {it.baseline}, so this measured noise{chance}. {measured}."
    if it.verdict == "negligible":
        return f"negligible: any cost or gain is within {percent(margin)}. {measured}."
    if it.verdict == "inconclusive":
        settle = f"about {it.rounds_needed} rounds would settle it" if it.rounds_needed else "a quieter host is needed"
        return f"inconclusive: {costs} at most {at_most(it.cost_high)}; {settle}. {measured}."
    if it.cost > 0:
        narrow = it.cost_high - it.cost_low < 0.02
        low, high = map(relative if narrow else percent, (it.cost_low, it.cost_high))
        sure = f"With {1 - stats.ALPHA:.0%} confidence, the cost is {low} to {high}"
        return f"{costs} {percent(it.cost)}; {consequence(it)}. {sure}."
    if it.removes_protection:
        return f"is {percent(1 - it.relative)} slower, so these mitigations cost nothing here. {measured}."
    return f"gains {percent(it.relative - 1)}. {measured}."


def has_significant_cost(it: Comparison) -> bool:
    return it.verdict in ("slower", "faster") and not it.same_state and (it.cost or 0) > 0


def consequence(it: Comparison) -> str:
    """What a cost means to someone who must pay it."""
    more = percent(1 / max(1e-9, 1 - (it.cost or 0)) - 1)
    if it.better == "higher":
        return f"the same load needs {more} more capacity"
    return f"{it.metric} rises by {more}, or {quantity(abs(it.value - it.baseline_value), it.metric)}"


def percent(fraction: float) -> str:
    """`4.2%`, `4%`, `31%`."""
    return f"{fraction:,.0%}" if abs(fraction) >= 0.0995 else f"{fraction:z.1%}".replace(".0%", "%")


def relative(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:z,.1%}"


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{low * 100:z,.1f} to {high:z,.1%}"


def quantity(value: float, metric: str) -> str:
    """A figure with the unit that its metric's name gives."""
    return format_number(value) + _unit(metric)


def difference(it: Comparison) -> str:
    """`+16 µs`, `+3.2 points`."""
    return _signed(it.difference) + _unit(it.metric).replace("%", " points")


def difference_interval(it: Comparison) -> str:
    if it.difference_low is None or it.difference_high is None:
        return ""
    return f"{_signed(it.difference_low)} to {_signed(it.difference_high)}"


def case_title(run: Run) -> str:
    """With the engine, where its figures could be taken for another product's."""
    engine = _ENGINES.get(run.kind)
    if run.kind == "kv" and (product := re.match(r"[A-Za-z]+", str(run.params.get("server", "")))):
        engine = product[0].capitalize()
    return f"{run.case} ({engine})" if engine else run.case


def join_names(names: Sequence[str], most: int = 8) -> str:
    """`a, b and c`; past `most`, the rest are counted."""
    shown = [*names[: most - 1], f"{len(names) - most + 1} more"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def at_most(cost: float) -> str:
    """Rounded up, since it is a bound."""
    steps = 100 if cost >= 0.1 else 1000
    return percent(math.ceil(round(cost * steps, 6)) / steps)


def _signed(value: float) -> str:
    return ("-" if value < 0 else "+") + format_number(round(abs(value), 6))


def _unit(metric: str) -> str:
    return next((unit for suffix, unit in _UNITS.items() if metric.endswith(suffix)), "")
