"""One moment of the lab. Panels are pure functions of it, and pausing the display is keeping an old one."""

import bisect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from labctl.hosts.facts.read import Facts
from labctl.model.experiment import Experiment, LogLine, Progress
from labctl.model.results import Comparison, CoreSample, Run, Sample

LOAD_SECONDS = 120
STALE_S = 15

Link = Literal["connecting", "live", "measured", "down", "recorded"]
"""Where a host's data comes from: `live` is the TUI's own sampler; `measured` and `recorded` are the history."""


@dataclass(frozen=True, slots=True)
class Load:
    """A whole host's share of time, in percent."""

    time: float
    busy: float
    kernel: float
    context_switches_per_s: float


@dataclass(frozen=True)
class HostView:
    name: str
    link: Link = "connecting"
    facts: Facts | None = None
    cores: CoreSample | None = None
    loads: tuple[Load, ...] = ()
    doing: str = "connecting"
    error: str = ""
    changed: str = ""
    """The banner's words, while labctl has changed it and it is not restored."""
    profile: str = ""
    """The one that `facts` were seen under, if any."""
    cores_note: str = ""
    """What `cores` is, where it is not the last second."""

    def sampled(self, cores: CoreSample) -> "HostView":
        count = len(cores.cpus)
        kernel = (sum(cores.system) + sum(cores.irq)) / count
        load = Load(cores.time, min(100, sum(cores.user) / count + kernel), kernel, cores.context_switches_per_s)
        first = bisect.bisect(self.loads, cores.time - LOAD_SECONDS, key=lambda it: it.time)
        return replace(self, cores=cores, loads=(*self.loads[first:], load))

    def age(self, now: float) -> float | None:
        """Of data that should be fresh and is not."""
        if self.cores is None or self.link == "recorded":
            return None
        age = max(0, now - self.cores.time)
        return age if age > STALE_S or self.link == "down" else None


@dataclass(frozen=True)
class ExperimentView:
    """Where one host's part of an experiment stands, with one of its runs in view."""

    experiment: Experiment
    host: str
    progress: Progress
    runs: tuple[Run, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    rates: Mapping[tuple[str, str], tuple[float, ...]] = field(default_factory=dict)
    """By case and profile: the latest measured seconds."""
    exposes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By profile, according to the plan."""
    run: Run | None = None
    curve: tuple[Sample, ...] = ()
    unit: str = ""
    behind: Run | None = None
    """The baseline's run that is drawn behind it."""
    behind_curve: tuple[Sample, ...] = ()

    @property
    def status(self) -> str:
        return next(it.status for it in self.experiment.hosts if it.host == self.host)

    @property
    def error(self) -> str:
        return next(it.error or "" for it in self.experiment.hosts if it.host == self.host)


@dataclass(frozen=True)
class Snapshot:
    now: float
    hosts: tuple[HostView, ...] = ()
    host: HostView = HostView("")
    """The selected one."""
    standing: ExperimentView | None = None
    log: tuple[LogLine, ...] = ()
    changed: Mapping[str, str] = field(default_factory=dict)
    """By host, in view or not: what the banner says."""
    trouble: str = ""
    """Why this scene could not be renewed."""
