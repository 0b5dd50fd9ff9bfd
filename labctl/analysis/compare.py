"""Runs in, comparisons out. docs/statistics.md gives the method and its reasons."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from labctl.analysis import stats
from labctl.errors import Exit
from labctl.model.results import Comparison, Run, Verdict

MARGIN = 0.02

_UNPROTECTED = re.compile(
    r"all-off|(no-?)?(mitigations|pti|ibrs|ibpb|retpoline|spectre_v[12]|mds|retbleed)(?(1)|(=off|-off))"
)
_CAN_BE_ZERO = re.compile(r"_percent$|(^|_)(failed|failures|errors|skipped|retries|steal|iowait|misses|physical)(_|$)")


def counted_runs(runs: Iterable[Run]) -> list[Run]:
    """Those that enter comparisons: the finished runs of each round's last attempt."""
    runs = list(runs)
    last: dict[tuple[str, int | None], int] = defaultdict(int)
    for run in runs:
        last[run.host, run.round] = max(last[run.host, run.round], run.attempt)
    return [
        run for run in runs if run.status == "ok" and (run.round is None or run.attempt == last[run.host, run.round])
    ]


def compare(
    runs: Iterable[Run],
    baseline: str,
    *,
    margin: float = MARGIN,
    order: Sequence[str] = (),
    headline_only: bool = False,
) -> list[Comparison]:
    """Each profile against the baseline, for each host and case: headline first, and profiles as in `order`."""
    cases: dict[tuple[str, str], dict[str, list[Run]]] = defaultdict(lambda: {name: [] for name in order})
    for run in counted_runs(runs):
        cases[run.host, run.case].setdefault(run.profile, []).append(run)
    found = []
    for profiles in cases.values():
        base = profiles.pop(baseline, None)
        if not base:
            continue
        others = [side for side in profiles.values() if side]
        headline = base[0].headline
        metrics = dict.fromkeys([headline, *(name for run in base for name in run.metrics if not headline_only)])
        for metric in metrics:
            for side in others:
                if it := compare_sides(base, side, metric, alpha=stats.ALPHA / len(others), margin=margin):
                    found.append(it)
    return found


def compare_sides(
    base: Sequence[Run], side: Sequence[Run], metric: str, *, alpha: float, margin: float, interleaved: bool = True
) -> Comparison | None:
    """None where the two have no values to set against each other."""
    base, side = ([run for run in runs if metric in run.metrics] for runs in (base, side))
    paired = interleaved and all(run.round is not None for run in (*base, *side))
    before, after = _pairs(base, side, metric) if paired else (_values(base, metric), _values(side, metric))
    if not before or not after:
        return None

    def change(scaled_before: Sequence[float], scaled_after: Sequence[float]) -> stats.Estimate:
        if paired:
            return stats.estimate([b - a for a, b in zip(scaled_before, scaled_after, strict=True)])
        return stats.estimate(scaled_after) - stats.estimate(scaled_before)

    better = base[0].metrics[metric].better
    headline = metric == base[0].headline
    rounds = min(len(before), len(after))
    removes = removes_protection(base[0], side[0])
    difference = change(before, after)
    has_ratio = min(*before, *after) > 0 and (headline or not _CAN_BE_ZERO.search(metric))
    if has_ratio:
        before, after = [math.log(value) for value in before], [math.log(value) for value in after]
    gain = change(before, after) if better == "higher" else -change(before, after)
    interval = gain.interval(alpha)
    band = (math.log1p(-margin), math.log1p(margin)) if has_ratio else (0, 0)
    verdict = _verdict(interval, band)

    relative = _exp(gain.mean) if has_ratio else None
    low, high = map(_exp, interval) if has_ratio and interval else (None, None)
    cost, *cost_ends = (None if it is None else 1 - (1 / it if removes else it) for it in (relative, high, low))
    difference_low, difference_high = difference.interval(alpha) or (None, None)
    return Comparison(
        host=side[0].host,
        case=side[0].case,
        metric=metric,
        headline=headline,
        better=better,
        baseline=base[0].profile,
        profile=side[0].profile,
        rounds=rounds,
        paired=paired,
        baseline_value=_exp(stats.mean(before)) if has_ratio else stats.mean(before),
        value=_exp(stats.mean(after)) if has_ratio else stats.mean(after),
        relative=relative,
        low=low,
        high=high,
        verdict=verdict,
        cost=cost,
        cost_low=cost_ends[removes],
        cost_high=cost_ends[not removes],
        removes_protection=removes,
        same_state=bool(base[0].state and side[0].state and side[0].state.same_as(base[0].state)),
        difference=difference.mean,
        difference_low=difference_low,
        difference_high=difference_high,
        rounds_needed=_rounds_needed(gain, rounds, band, alpha) if has_ratio and verdict == "inconclusive" else None,
    )


def removes_protection(base: Run, run: Run) -> bool:
    if base.state and run.state:
        return run.state.only_removes_from(base.state)
    # Imported runs have only their names to go by.
    words = run.profile.lower().split()
    protected = base.profile.lower() in ("as-is", "default", "all-on")
    return protected and bool(words) and all(map(_UNPROTECTED.fullmatch, words))


def round_noise(runs: Iterable[Run], baseline: str) -> dict[str, float]:
    """For each case of one host, the standard deviation of its rounds' log ratios: its noise."""
    cases: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in counted_runs(runs):
        if run.round is not None and run.headline in run.metrics and run.metrics[run.headline].value > 0:
            cases[run.case][run.profile].append(run)
    found = {}
    for case, profiles in cases.items():
        base = profiles.pop(baseline, [])
        pairs = [_pairs(base, side, side[0].headline) for side in profiles.values()]
        ratios = [[math.log(b) - math.log(a) for a, b in zip(*pair, strict=True)] for pair in pairs]
        if variances := [stats.deviation(it) ** 2 for it in ratios if len(it) >= stats.FEWEST_ROUNDS]:
            found[case] = math.sqrt(stats.mean(variances))
    return found


def check_max_cost(comparisons: Iterable[Comparison], most_cost: float, *, complete: bool = True) -> Exit:
    """Whether every headline cost is surely within `most_cost`, a fraction. A missing comparison proves nothing."""
    headlines = [it for it in comparisons if it.headline]
    if any(it.cost_low is not None and it.cost_low > most_cost for it in headlines):
        return Exit.TOO_COSTLY
    within = all(it.cost_high is not None and it.cost_high <= most_cost for it in headlines)
    return Exit.DONE if headlines and within and complete else Exit.UNDECIDED


def _values(runs: Iterable[Run], metric: str) -> list[float]:
    return [run.metrics[metric].value for run in runs]


def _pairs(base: Iterable[Run], side: Iterable[Run], metric: str) -> tuple[list[float], list[float]]:
    """One value for each round that has both. Repeats within a round are not independent, so they count once."""
    rounds: dict[int | None, tuple[list[Run], list[Run]]] = defaultdict(lambda: ([], []))
    for index, runs in enumerate((base, side)):
        for run in runs:
            rounds[run.round][index].append(run)
    whole = [pair for pair in rounds.values() if all(pair)]
    return [stats.mean(_values(a, metric)) for a, _ in whole], [stats.mean(_values(b, metric)) for _, b in whole]


def _verdict(interval: tuple[float, float] | None, band: tuple[float, float]) -> Verdict:
    if interval is None:
        return "inconclusive"
    low, high = interval
    if band[0] <= low and high <= band[1]:
        return "negligible"
    return "slower" if high < 0 else "faster" if low > 0 else "inconclusive"


def _rounds_needed(gain: stats.Estimate, rounds: int, band: tuple[float, float], alpha: float) -> int | None:
    """If mean and spread stayed as they are: until the interval excludes no change, or fits in the margin."""
    if gain.error is None:
        return None
    width = max(abs(gain.mean), min(gain.mean - band[0], band[1] - gain.mean))
    needed = stats.rounds_for(width, gain.error * math.sqrt(rounds), alpha)
    return needed and max(needed, rounds + 1)


def _exp(logarithm: float) -> float:
    """Finite and above zero, however wild the data."""
    return math.exp(max(-700, min(700, logarithm)))
