"""Runs' samples, held in a bounded space however long the runs are."""

from collections.abc import Iterable, Sequence

from labctl.history.store import History
from labctl.model.results import CORE_SHARES, CoreSample, Run, Sample

POINTS = 300
SPARK_SECONDS = 40
_CURVES_KEPT = 8
_SPARKS_KEPT = 2000


class SampleCache:
    """A finished run is read once. Of one under way only the new samples are read."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._curves: dict[int, tuple[tuple[Sample, ...], bool]] = {}
        self._rates: dict[int, tuple[float, ...]] = {}

    def curve(self, run: Run) -> tuple[Sample, ...]:
        samples, whole = self._curves.pop(run.id, ((), False))
        if samples and not whole:
            samples += tuple(self._history.samples(run.id, after=samples[-1].elapsed_s, last=2 * POINTS))
        if not whole and not 0 < len(samples) <= 2 * POINTS:
            samples = tuple(self._history.curve(run.id, POINTS))
        self._curves[run.id] = samples, run.ended is not None
        if len(self._curves) > _CURVES_KEPT:
            del self._curves[next(iter(self._curves))]
        return samples

    def latest_rates(self, runs: Sequence[Run]) -> tuple[float, ...]:
        """The last measured seconds of these runs, end to end."""
        rates: tuple[float, ...] = ()
        for run in reversed(runs[-SPARK_SECONDS:]):
            rates = self._measured(run) + rates
            if len(rates) >= SPARK_SECONDS:
                break
        return rates[-SPARK_SECONDS:]

    def _measured(self, run: Run) -> tuple[float, ...]:
        if run.id in self._rates:
            return self._rates[run.id]
        rates = tuple(it.rate for it in self._history.samples(run.id, last=SPARK_SECONDS) if not it.warmup)
        if run.ended is not None:
            if len(self._rates) > _SPARKS_KEPT:
                self._rates.clear()
            self._rates[run.id] = rates
        return rates


def mean_cores(samples: Iterable[CoreSample]) -> CoreSample | None:
    """Over the samples that have the same CPUs as the last."""
    alike = list(samples)
    alike = [it for it in alike if it.cpus == alike[-1].cpus]
    if not alike:
        return None
    user, system, irq, iowait, steal = (
        bytes(round(sum(values) / len(alike)) for values in zip(*(getattr(it, share) for it in alike), strict=True))
        for share in CORE_SHARES
    )
    switches = sum(it.context_switches_per_s for it in alike) / len(alike)
    return CoreSample(alike[-1].time, alike[-1].cpus, user, system, irq, iowait, steal, switches)
