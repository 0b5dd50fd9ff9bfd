"""Finding where a series of nightly results moved to another level. docs/nightly.md gives the method and its rates.

The noise is taken from the series itself, since nights differ by more than the rounds of one night do.
"""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labctl.analysis import stats

FEWEST_NIGHTS = 5
"""A shorter series tells too little about its noise."""

_RISK = 0.01
"""Of a false shift in one series. A profile has two series, and its baseline a third."""
_SHORTEST_LEVEL = 2
_SHORTEST_WINDOW = 8
_OUTLIER_DEVIATIONS = 3.5
_ERRORS_WITHOUT_EXTREMES = 2.5
_LEAST_NOISE = 0.0005
"""Keeps the rounding of otherwise equal values from being a shift."""
_MEDIAN_TO_DEVIATION = 1.4826


@dataclass(frozen=True)
class Shifts:
    """The levels of a series."""

    starts: tuple[int, ...] = ()
    """The index of the first night at each new level."""
    last_is_apart: bool = False
    """True if the last night is beyond the noise, but alone, so that it may be a shift or an outlier."""


def find_shifts(values: Sequence[float]) -> Shifts:
    """Return the shifts in a series of logarithms, or of other values in which 0.01 is about 1%."""
    if len(values) < FEWEST_NIGHTS:
        return Shifts()
    rough_noise = _rough_noise(values)
    kept = [index for index in range(len(values)) if not _is_outlier(values, index, rough_noise)]
    series = _Series([values[index] for index in kept])
    bounds = series.significant_bounds(series.candidate_bounds(rough_noise))
    starts = []
    for first, split, end in zip(bounds, bounds[1:], bounds[2:], strict=False):
        old, new = series.mean(first, split), series.mean(split, end)
        # A night that was left out just before the shift belongs to the level that it is nearer to.
        start = kept[split]
        while start - 1 > kept[split - 1] and abs(values[start - 1] - new) < abs(values[start - 1] - old):
            start -= 1
        starts.append(start)
    earlier = [index for index in kept if index < len(values) - 1]
    return Shifts(tuple(starts), _is_apart(values[-1], _Series([values[index] for index in earlier]), bounds))


def _rough_noise(values: Sequence[float]) -> float:
    """Return the noise from the steps between neighbours, without the few large ones of shifts and outliers."""
    steps = [abs(after - before) for before, after in itertools.pairwise(values)]
    limit = _OUTLIER_DEVIATIONS * _MEDIAN_TO_DEVIATION * statistics.median(steps)
    return max(_LEAST_NOISE, math.sqrt(stats.mean([step * step for step in steps if step <= limit]) / 2))


def _is_outlier(values: Sequence[float], index: int, noise: float) -> bool:
    """Return True if a night is far above all of its neighbours, or far below them."""
    gaps = [values[index] - values[other] for other in (index - 1, index + 1) if 0 <= other < len(values)]
    limit = _OUTLIER_DEVIATIONS * noise * (math.sqrt(2) if len(gaps) == 1 else 1)
    return min(gaps) > limit or max(gaps) < -limit


def _is_apart(value: float, earlier: "_Series", bounds: Sequence[int]) -> bool:
    """Return True if a value is outside the range that the last level of the earlier nights predicts."""
    first, end = bounds[-2], len(earlier.values)
    freedom = end - len(bounds) + 1
    if end - first < _SHORTEST_LEVEL or freedom < stats.FEWEST_ROUNDS:
        return False
    error = earlier.noise([*bounds[:-1], end]) * math.sqrt(1 + 1 / (end - first))
    return abs(value - earlier.mean(first, end)) > stats.t_quantile(1 - _RISK / 2, freedom) * error


class _Series:
    """Values that are split into levels at `bounds`: 0, the start of each later level, and the length."""

    def __init__(self, values: Sequence[float]) -> None:
        self.values = values
        self._sums = list(itertools.accumulate(values, initial=0.0))
        self._sum_of_squares = math.fsum(value * value for value in values)

    def mean(self, first: int, end: int) -> float:
        """Return the mean from `first` up to, but without, `end`."""
        return (self._sums[end] - self._sums[first]) / (end - first)

    def noise(self, bounds: Sequence[int]) -> float:
        """Return the standard deviation around the levels."""
        explained = math.fsum((end - first) * self.mean(first, end) ** 2 for first, end in itertools.pairwise(bounds))
        variance = max(0, self._sum_of_squares - explained) / (len(self.values) - len(bounds) + 1)
        return max(_LEAST_NOISE, math.sqrt(variance))

    def candidate_bounds(self, noise: float) -> list[int]:
        """Split the series wherever it may have shifted. Windows find a short level between two long ones."""
        count = len(self.values)
        least_contrast = noise * math.sqrt(2 * math.log(max(2, count)))
        bounds, pending = [0, count], [(0, count)]
        while pending:
            first, end = pending.pop()
            if end - first >= 2 * _SHORTEST_LEVEL:
                contrast, split = max(self._best_split(*window) for window in _windows(first, end))
                if contrast > least_contrast:
                    bounds.append(split)
                    pending += [(first, split), (split, end)]
        return sorted(bounds)

    def significant_bounds(self, candidates: Sequence[int]) -> list[int]:
        """Return the bounds that noise can't explain, found by dropping the weakest until all that are left hold."""
        bounds, count = list(candidates), len(self.values)
        moved = range(1, len(bounds) - 1)
        while len(bounds) > 2:
            for place in moved:
                bounds[place] = self._best_split(bounds[place - 1], bounds[place + 1])[1]
            noise = self.noise(bounds)
            needed = noise * stats.t_quantile(1 - _RISK / 2 / count, count - len(bounds) + 1)
            sides = {place: bounds[place - 1 : place + 2] for place in range(1, len(bounds) - 1)}
            weak = [place for place in sides if self._contrast(*sides[place]) <= needed]
            weak = weak or [place for place in sides if self._rests_on_one_night(noise, *sides[place])]
            if not weak:
                break
            weakest = min(weak, key=lambda place: self._contrast(*sides[place]))
            del bounds[weakest]
            moved = range(max(1, weakest - 1), min(weakest + 1, len(bounds) - 1))
        return bounds

    def _best_split(self, first: int, end: int) -> tuple[float, int]:
        splits = range(first + _SHORTEST_LEVEL, end - _SHORTEST_LEVEL + 1)
        return max((self._contrast(first, split, end), split) for split in splits)

    def _contrast(self, first: int, split: int, end: int) -> float:
        """Return the difference of two neighbouring levels, scaled so that it has the noise of one night."""
        return abs(self.mean(split, end) - self.mean(first, split)) / math.sqrt(1 / (split - first) + 1 / (end - split))

    def _rests_on_one_night(self, noise: float, first: int, split: int, end: int) -> bool:
        """Return True if little is left of a shift without the most extreme night of each side."""
        lower, higher = sorted([sorted(self.values[first:split]), sorted(self.values[split:end])], key=stats.mean)
        lower, higher = lower[1:], higher[:-1]
        error = noise * math.sqrt(1 / len(lower) + 1 / len(higher))
        return stats.mean(higher) - stats.mean(lower) < _ERRORS_WITHOUT_EXTREMES * error


def _windows(first: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the whole range, and then overlapping parts of it that are half as long each time."""
    yield first, end
    length = (end - first) // 2
    while length >= _SHORTEST_WINDOW:
        for start in [*range(first, end - length, length // 2), end - length]:
            yield start, start + length
        length //= 2
