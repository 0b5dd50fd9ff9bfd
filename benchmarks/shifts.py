"""How often `labctl trend` marks a shift in simulated nights, rightly and wrongly."""

import random
from collections.abc import Iterator, Mapping

from benchmarks.figures import Figure
from labctl.analysis.shifts import Shifts, find_shifts

TRIALS, NIGHTS, NOISE = 2000, 30, 0.02
STEPS = {
    "A step in the middle": {15: 5},
    "A step after two nights": {2: 5},
    "A step two nights before the end": {28: 5},
    "A step, and back five nights later": {10: 5, 15: -5},
}


def measure() -> Iterator[Figure]:
    chance = random.Random(15)
    for what, outlier in (("No shift", False), ("No shift, and one night off by 4 to 25 times the noise", True)):
        marked = 0
        for _ in range(TRIALS):
            baseline, profile = _nights(chance, {}), _nights(chance, {})
            if outlier:
                profile[chance.randrange(NIGHTS)] += chance.choice([-1, 1]) * chance.uniform(4, 25) * NOISE
            ratios = [after - before for before, after in zip(baseline, profile, strict=True)]
            marked += any(find_shifts(values).starts for values in (baseline, profile, ratios))
        share = marked / TRIALS
        yield Figure(f"{what}: a mark on either value or the cost", f"{share:.1%}", "", "at most 5%", share <= 0.05)
    for what, steps in STEPS.items():
        right = sum(find_shifts(_nights(chance, steps)).starts == tuple(steps) for _ in range(TRIALS))
        yield _found(f"{what}: marked on exactly the right nights", right)
    right = sum(find_shifts(_nights(chance, {NIGHTS - 1: 5})) == Shifts((), True) for _ in range(TRIALS))
    yield _found("A step in the latest night: marked or called unusual", right)


def _found(what: str, count: int) -> Figure:
    return Figure(what, f"{count / TRIALS:.1%}", "", "at least 90%", count / TRIALS >= 0.9)


def _nights(chance: random.Random, steps: Mapping[int, float]) -> list[float]:
    levels = [sum(size for start, size in steps.items() if night >= start) for night in range(NIGHTS)]
    return [chance.gauss(level * NOISE, NOISE) for level in levels]
