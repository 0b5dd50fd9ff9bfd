"""The samples of runs, held in a bounded amount of memory however long the runs are."""

from collections.abc import Sequence

from labctl.history.store import History
from labctl.model.results import CoreSample, Run, Sample

CURVE_POINTS = 300
"""A curve is averaged down to this many samples whenever it has grown to twice as many."""
SPARKLINE_SECONDS = 40
_MAX_CURVES = 8
_MAX_SPARKLINES = 2000


class SampleCache:
    """Reads a finished run once, and of a running one only the new samples."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._curves: dict[int, tuple[tuple[Sample, ...], bool]] = {}
        """By run, the least recently used first: the samples, and whether the run had ended."""
        self._rates: dict[int, tuple[float, ...]] = {}

    def curve(self, run: Run) -> tuple[Sample, ...]:
        """Return a run's samples from its start, averaged down if there are many."""
        samples, complete = self._curves.pop(run.id, ((), False))
        if not complete:
            if samples:
                samples += tuple(self._history.samples(run.id, after=samples[-1].elapsed_s, last=2 * CURVE_POINTS))
            if not samples or len(samples) > 2 * CURVE_POINTS:
                samples = tuple(self._history.curve(run.id, CURVE_POINTS))
        self._curves[run.id] = samples, run.ended is not None
        if len(self._curves) > _MAX_CURVES:
            del self._curves[next(iter(self._curves))]
        return samples

    def recent_rates(self, runs: Sequence[Run]) -> tuple[float, ...]:
        """Return the rates of the last measured seconds of these runs, joined end to end."""
        rates: tuple[float, ...] = ()
        for run in reversed(runs[-SPARKLINE_SECONDS:]):
            rates = self._last_rates(run) + rates
            if len(rates) >= SPARKLINE_SECONDS:
                break
        return rates[-SPARKLINE_SECONDS:]

    def _last_rates(self, run: Run) -> tuple[float, ...]:
        if run.id in self._rates:
            return self._rates[run.id]
        samples = self._history.samples(run.id, last=SPARKLINE_SECONDS)
        rates = tuple(sample.rate for sample in samples if not sample.warmup)
        if run.ended is not None:
            if len(self._rates) > _MAX_SPARKLINES:
                self._rates.clear()
            self._rates[run.id] = rates
        return rates


def mean_cores(samples: Sequence[CoreSample]) -> CoreSample | None:
    """Return each CPU's mean over the samples that have the same CPUs as the last one."""
    if not samples:
        return None
    last = samples[-1]
    same_cpus = [sample for sample in samples if sample.cpus == last.cpus]

    def mean_per_cpu(readings: Sequence[bytes]) -> bytes:
        return bytes(round(sum(percents) / len(readings)) for percents in zip(*readings, strict=True))

    user, system, irq, iowait, steal = map(mean_per_cpu, zip(*(sample.shares for sample in same_cpus), strict=True))
    switches = sum(sample.context_switches_per_s for sample in same_cpus) / len(same_cpus)
    return CoreSample(last.time, last.cpus, user, system, irq, iowait, steal, switches)
