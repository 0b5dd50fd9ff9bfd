"""A histogram of durations. Each process keeps its own: histograms can be merged exactly, and percentiles can't."""

from math import expm1, log1p

BUCKETS_PER_E = 200
"""The buckets for each factor of e, which makes each half a percent wide."""


class Histogram:
    """Counts durations, which are added in seconds and read in microseconds."""

    __slots__ = ("buckets", "total_s")

    def __init__(self) -> None:
        self.buckets: dict[int, int] = {}
        self.total_s = 0.0

    def add(self, seconds: float, times: int = 1) -> None:
        """Count a duration `times` times."""
        bucket = int(log1p(seconds * 1e6) * BUCKETS_PER_E)
        self.buckets[bucket] = self.buckets.get(bucket, 0) + times
        self.total_s += seconds * times

    def merge(self, other: "Histogram") -> None:
        """Add another histogram's counts to this one."""
        for bucket, count in other.buckets.items():
            self.buckets[bucket] = self.buckets.get(bucket, 0) + count
        self.total_s += other.total_s

    def count(self) -> int:
        """Return the number of durations."""
        return sum(self.buckets.values())

    def mean_us(self) -> float:
        """Return the exact mean."""
        return self.total_s * 1e6 / self.count()

    def percentile_us(self, percent: float) -> float:
        """Return a percentile, interpolated within its bucket so that a shift smaller than a bucket still shows."""
        rank = self.count() * percent / 100
        below = 0
        for bucket, count in sorted(self.buckets.items()):
            if below + count >= rank:
                return expm1((bucket + (rank - below) / count) / BUCKETS_PER_E)
            below += count
        raise ValueError("an empty histogram has no percentiles")
