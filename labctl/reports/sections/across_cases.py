"""One profile's verdicts in several cases, summed up in a few sentences."""

from collections.abc import Sequence

from labctl.analysis import wording
from labctl.analysis.cost import cost_rank
from labctl.analysis.wording import percent
from labctl.model.results import Comparison


def describe_cases(comparisons: Sequence[Comparison], margin: float) -> str:
    """Return a sentence for each kind of verdict among the comparisons, to follow the profile's name and a colon."""
    first, total = comparisons[0], len(comparisons)
    ratios = sorted(comparison.relative for comparison in comparisons if comparison.relative is not None)
    runs_at = f"runs at {_range([wording.relative(ratio) for ratio in ratios] or ['-'])} of {first.baseline}"
    if first.same_state:
        return f"came to the same state as {first.baseline}, so this measured noise. It {runs_at}."
    if all(comparison.low is None for comparison in comparisons):
        return f"inconclusive. It {runs_at} in {total} cases, but there are too few rounds or runs for an interval."

    def with_verdict(*verdicts: str) -> list[Comparison]:
        return [comparison for comparison in comparisons if comparison.verdict in verdicts]

    significant = sorted(with_verdict("slower", "faster"), key=cost_rank)
    sentences = []
    if costs := [comparison for comparison in significant if (comparison.cost or 0) > 0]:
        sentences.append(_describe_costs(costs, total))
    if gains := [comparison for comparison in reversed(significant) if (comparison.cost or 0) < 0]:
        sizes = _range([percent(abs((comparison.relative or 1) - 1)) for comparison in gains])
        sentences.append(f"{sizes} {gains[0].verdict} in {_which_cases(gains, total)}")
    if negligible := with_verdict("negligible"):
        sentences.append(f"negligible (within {percent(margin)}) in {_which_cases(negligible, total)}")
    if inconclusive := with_verdict("inconclusive"):
        sentences.append(f"inconclusive in {_which_cases(inconclusive, total)}{_upper_bound(inconclusive)}")
    opening, *others = sentences or [runs_at]
    return ". ".join([opening, *(sentence[0].upper() + sentence[1:] for sentence in others)]) + "."


def _describe_costs(ascending: Sequence[Comparison], total: int) -> str:
    highest = ascending[-1]
    where = f"{_which_cases(ascending, total)}, most in {highest.case}" if len(ascending) > 1 else highest.case
    costs = _range([percent(comparison.cost or 0) for comparison in ascending])
    return (
        f"{wording.cost_verb(highest)} {costs} in {where} "
        f"({wording.interval(highest.cost_low, highest.cost_high)}), where {wording.consequence(highest)}"
    )


def _upper_bound(inconclusive: Sequence[Comparison]) -> str:
    """Return the most that these cases can cost and the rounds that would settle them, as far as all of them say."""
    bounds = [comparison.cost_high for comparison in inconclusive if comparison.cost_high is not None]
    if len(bounds) < len(inconclusive):
        return ""
    needed = [comparison.rounds_needed for comparison in inconclusive if comparison.rounds_needed]
    advice = f"; about {max(needed)} rounds would settle it" if len(needed) == len(inconclusive) else ""
    return f": {wording.cost_verb(inconclusive[0])} at most {wording.at_most(max(bounds))} there{advice}"


def _which_cases(comparisons: Sequence[Comparison], total: int) -> str:
    if len(comparisons) == 1:
        return comparisons[0].case
    return f"all {total} cases" if len(comparisons) == total else f"{len(comparisons)} of {total} cases"


def _range(ascending: Sequence[str]) -> str:
    first, last = ascending[0], ascending[-1]
    return first if first == last else f"{first} to {last}"
