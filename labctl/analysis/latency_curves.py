"""Latency against load, from the steps of the searches for a latency target."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labctl.analysis.summary import HostSummary
from labctl.model.slo import LatencyTarget, stored_search

_INTERVALS = 32


@dataclass(frozen=True)
class LatencyCurves:
    """The latency of each profile of one case, at evenly spaced rates."""

    target: LatencyTarget
    rates: Sequence[float]
    latencies_us: Mapping[str, Sequence[float | None]]
    """By profile, the median of the steps that are nearest to each rate, or None if there are none."""


def latency_curves(host: HostSummary, case: str) -> LatencyCurves | None:
    """Return a case's curves, from the steps of all its counted runs, or None if it has no search."""
    target = None
    points: list[tuple[str, int, float]] = []
    for profile, runs in host.counted[case].items():
        for search in filter(None, map(stored_search, runs)):
            target, steps = search
            points += [
                (profile, step.rate_per_s, step.latency_us) for step in steps if step.rate_per_s and step.latency_us
            ]
    if not target or not points:
        return None
    lowest, highest = min(rate for _, rate, _ in points), max(rate for _, rate, _ in points)
    spacing = max(1, (highest - lowest) / _INTERVALS)
    nearest: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for profile, rate, latency_us in points:
        nearest[profile][round((rate - lowest) / spacing)].append(latency_us)
    indexes = range(max(1, round((highest - lowest) / spacing)) + 1)
    latencies_us = {
        profile: [statistics.median(by_index[index]) if index in by_index else None for index in indexes]
        for profile, by_index in nearest.items()
    }
    return LatencyCurves(target, [lowest + index * spacing for index in indexes], latencies_us)
