"""Durations in buckets half a percent wide. Histograms can be merged exactly, which percentiles can't."""

from math import expm1, log1p

BUCKETS_PER_E = 200


class Histogram:
    """Takes seconds, and answers in microseconds."""

    __slots__ = ("buckets", "total_s")

    def __init__(self) -> None:
        self.buckets: dict[int, int] = {}
        self.total_s = 0.0

    def add(self, seconds: float, times: int = 1) -> None:
        bucket = int(log1p(seconds * 1e6) * BUCKETS_PER_E)
        self.buckets[bucket] = self.buckets.get(bucket, 0) + times
        self.total_s += seconds * times

    def merge(self, other: "Histogram") -> None:
        for bucket, count in other.buckets.items():
            self.buckets[bucket] = self.buckets.get(bucket, 0) + count
        self.total_s += other.total_s

    def count(self) -> int:
        return sum(self.buckets.values())

    def mean_us(self) -> float:
        return self.total_s * 1e6 / self.count()

    def percentile_us(self, percent: float) -> float:
        """Interpolated within its bucket, so that a shift smaller than a bucket still shows."""
        rank = self.count() * percent / 100
        below = 0
        for bucket, count in sorted(self.buckets.items()):
            if below + count >= rank:
                return expm1((bucket + (rank - below) / count) / BUCKETS_PER_E)
            below += count
        raise ValueError("an empty histogram has no percentiles")
