"""Find the runs whose headline value lies far from the others of their case and profile."""

import math
import statistics
from collections.abc import Iterator, Sequence

from labctl.analysis.summary import HostSummary
from labctl.model.results import Run

_MIN_RUNS = 5
_MIN_DISTANCE = math.log1p(0.1)
_MIN_DEVIATIONS = 5
_MAD_TO_DEVIATION = 1.4826
"""For normal data, this turns the median absolute deviation into the standard deviation."""


def outliers(host: HostSummary) -> list[tuple[Run, float]]:
    """Return a host's outliers, each with its ratio to the median of its case and profile."""
    groups = [runs for runs_by_profile in host.counted.values() for runs in runs_by_profile.values()]
    return [outlier for runs in groups for outlier in _outliers_among(runs)]


def _outliers_among(runs: Sequence[Run]) -> Iterator[tuple[Run, float]]:
    runs = [run for run in runs if run.headline in run.metrics and run.metrics[run.headline].value > 0]
    if len(runs) < _MIN_RUNS:
        return
    logarithms = [math.log(run.metrics[run.headline].value) for run in runs]
    median = statistics.median(logarithms)
    deviation = _MAD_TO_DEVIATION * statistics.median(abs(logarithm - median) for logarithm in logarithms)
    limit = max(_MIN_DISTANCE, _MIN_DEVIATIONS * deviation)
    for run, logarithm in zip(runs, logarithms, strict=True):
        if abs(logarithm - median) > limit:
            yield run, math.exp(logarithm - median)
