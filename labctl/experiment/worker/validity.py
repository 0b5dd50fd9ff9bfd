"""Warnings that a run's throughput drifted, or that its server changed. Each says what was seen and what to do."""

from collections.abc import Mapping

from labctl.analysis import stats
from labctl.model.results import Sample

_SMALLEST_DRIFT = 0.1
_DRIFT_ALPHA = 0.01
_MOST_RATES = 120
_LONGEST_VALUES_SHOWN = 80


class ThroughputTrend:
    """Detects throughput that rises or falls during a run. It uses the same memory however long the run is."""

    def __init__(self) -> None:
        self.rates: list[float] = []
        """The mean rates of equal parts of the run. When there are too many, neighbours are merged."""
        self._samples_per_rate = 1
        self._pending_count = 0
        self._pending_sum = 0.0

    def add(self, sample: Sample) -> None:
        """Add a sample. Those of the warm-up are ignored."""
        if sample.warmup:
            return
        self._pending_count += 1
        self._pending_sum += sample.rate
        if self._pending_count == self._samples_per_rate:
            self.rates.append(self._pending_sum / self._pending_count)
            self._pending_count, self._pending_sum = 0, 0.0
        if len(self.rates) == _MOST_RATES:
            self.rates = [(left + right) / 2 for left, right in zip(self.rates[::2], self.rates[1::2], strict=True)]
            self._samples_per_rate *= 2

    def warnings(self) -> list[str]:
        """Return a warning if the run's last third differs clearly from its first."""
        third = len(self.rates) // 3
        if third < stats.FEWEST_ROUNDS:
            return []
        first, last = stats.estimate(self.rates[:third]), stats.estimate(self.rates[-third:])
        low, high = (last - first).interval(_DRIFT_ALPHA) or (0, 0)
        if first.mean <= 0 or low <= 0 <= high:
            return []
        change = last.mean / first.mean - 1
        if change >= _SMALLEST_DRIFT:
            return [f"trend: throughput rose {change:.0%} after the warm-up; lengthen the warm-up"]
        if change <= -_SMALLEST_DRIFT:
            return [
                f"trend: throughput fell {-change:.0%} after the warm-up; "
                "look for heat, checkpoints or bloat, and lengthen the run"
            ]
        return []


def identity_warnings(first: Mapping[str, str], current: Mapping[str, str]) -> list[str]:
    """Return a warning if a run's `identity`, such as its server version, differs from that of the case's first run."""
    changes = []
    for name, before in first.items():
        after = current.get(name, before)
        if after != before:
            changes.append(f"{name} ({before} → {after})" if len(before + after) < _LONGEST_VALUES_SHOWN else name)
    if not changes:
        return []
    return [
        f"changed since the case's first run: {', '.join(changes)}; "
        "this would be mistaken for a mitigation's cost, so set it in the recipe and run again"
    ]
