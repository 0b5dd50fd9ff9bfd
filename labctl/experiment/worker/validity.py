"""Signs that a run measured something other than its profile. Each says what was seen, and a remedy."""

from collections.abc import Mapping

from labctl.analysis import stats
from labctl.experiment.worker.collectors.cpu import CpuUsage
from labctl.model.results import Sample

_STEAL_PERCENT = 2
_OTHER_CPUS, _OTHER_SHARE = 0.25, 0.05
_SATURATED_PERCENT = 95
_TREND = 0.1


class Trend:
    """The measured rates of a run, averaged in pairs whenever there are too many, so that memory stays flat."""

    def __init__(self) -> None:
        self.rates: list[float] = []
        self._width, self._pending, self._sum = 1, 0, 0.0

    def add(self, sample: Sample) -> None:
        if sample.warmup:
            return
        self._pending, self._sum = self._pending + 1, self._sum + sample.rate
        if self._pending == self._width:
            self.rates.append(self._sum / self._width)
            self._pending, self._sum = 0, 0.0
        if len(self.rates) == 120:
            self.rates = [(a + b) / 2 for a, b in zip(self.rates[::2], self.rates[1::2], strict=True)]
            self._width *= 2

    def warnings(self) -> list[str]:
        third = len(self.rates) // 3
        if third < stats.FEWEST_ROUNDS:
            return []
        first, last = stats.estimate(self.rates[:third]), stats.estimate(self.rates[-third:])
        low, high = (last - first).interval(0.01) or (0, 0)
        if first.mean <= 0 or low <= 0 <= high or abs(change := last.mean / first.mean - 1) < _TREND:
            return []
        remedy = "lengthen the warm-up" if change > 0 else "look for heat, checkpoints or bloat, and lengthen the run"
        return [f"trend: throughput {'rose' if change > 0 else 'fell'} {abs(change):.0%} after the warm-up; {remedy}"]


def host_warnings(window: CpuUsage, clients: int) -> list[str]:
    """`clients` is how many cores the load is meant to fill by itself, if it fills any."""
    warnings = []
    if (steal := window.mean("steal")) > _STEAL_PERCENT:
        warnings.append(f"steal: the hypervisor took {steal:.0f}% of the CPU time; use dedicated CPUs, or more rounds")
    if window.other_cpus > max(_OTHER_CPUS, _OTHER_SHARE * len(window.cores)):
        warnings.append(f"other load: other processes kept {window.other_cpus:.1f} CPUs busy; stop them, and run again")
    if (iowait := window.mean("iowait")) > max(1, window.mean("busy") / 3):
        warnings.append(
            f"bound by I/O: the CPUs waited for the disk {iowait:.0f}% of the time, which hides what mitigations cost; "
            "choose a size that fits in memory, or a faster disk"
        )
    hot = window.cores[window.busiest]
    if hot["busy"] >= _SATURATED_PERCENT and window.mean("busy") < 60 and len(window.cores) > 1:
        if hot["irq"] >= 25:
            warnings.append(
                f"saturated core: CPU {window.busiest} was full, {hot['irq']:.0f}% of it with interrupts; "
                "spread the network's queues over more cores"
            )
        elif sum(core["busy"] >= _SATURATED_PERCENT for core in window.cores.values()) < clients:
            warnings.append(
                f"saturated core: CPU {window.busiest} was full while the host was {window.mean('busy'):.0f}% busy, "
                "so one thread sets the pace; give the server or the generator more threads, or lower the load"
            )
    return warnings


def load_host_warnings(window: CpuUsage) -> list[str]:
    if window.cores[window.busiest]["busy"] < _SATURATED_PERCENT:
        return []
    return [f"load host: its CPU {window.busiest} was full, so it may set the pace; use more threads or a larger one"]


def identity_warnings(first: Mapping[str, str], this: Mapping[str, str]) -> list[str]:
    """Against the case's first run."""
    changed = [name for name in first if name in this and this[name] != first[name]]
    if not changed:
        return []
    shown = [
        f"{name} ({first[name]} → {this[name]})" if len(first[name] + this[name]) < 80 else name for name in changed
    ]
    return [
        f"changed since the case's first run: {', '.join(shown)}; "
        "such a difference is no mitigation's cost, so pin it in the recipe and run again"
    ]
