"""The records that every layer shares. Times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Better = Literal["higher", "lower"]
Verdict = Literal["slower", "faster", "negligible", "inconclusive"]
RunStatus = Literal["ok", "failed", "superseded"]
Status = Literal["running", "done", "stopped", "failed", "interrupted"]


@dataclass(frozen=True)
class Profile:
    """The host as found, plus a named set of toggles."""

    name: str
    toggles: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Metric:
    """One figure of a run. Its unit is in its name."""

    value: float
    better: Better


@dataclass(frozen=True)
class Sample:
    """About one second of a run."""

    elapsed_s: float
    """From the start of the load, warm-up included, to the end of this sample. Rises within a run."""
    warmup: bool
    rate: float
    """Operations a second: transactions, logical reads, requests or queries."""
    latency_us: float | None = None
    """The mean; None in a second that finished nothing."""
    p99_us: float | None = None


CORE_SHARES = ("user", "system", "irq", "iowait", "steal")


@dataclass(frozen=True)
class CoreSample:
    """Where each online CPU's time went since the sample before: a byte of whole percent for each of `cpus`."""

    time: float
    cpus: tuple[int, ...]
    user: bytes
    system: bytes
    irq: bytes
    """Hard and soft interrupts."""
    iowait: bytes
    steal: bytes
    context_switches_per_s: float

    def busy(self) -> list[int]:
        """Percent for each CPU. Waiting for I/O and steal are not work."""
        return [min(100, sum(shares)) for shares in zip(self.user, self.system, self.irq, strict=True)]


@dataclass(frozen=True)
class HostState:
    """What a host was verified to be while a run was measured."""

    toggles: Mapping[str, str] = field(default_factory=dict)
    """The toggles in effect: those of the profile, less any that were dropped as unsupported."""
    protections: Mapping[str, int] = field(default_factory=dict)
    """Each mitigation that applies to this host: 0 off, 1 on, 2 stronger than usual. A missing one counts as 0."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """All else that a toggle can change and that is no protection: kernel, PCID, huge pages, further words."""
    vulnerabilities: Mapping[str, str] = field(default_factory=dict)
    """The kernel's raw text for each."""
    exposed: tuple[str, ...] = ()
    """The vulnerabilities that are open in this state."""
    kernel: str = ""
    cmdline: str = ""
    unverified: tuple[str, ...] = ()
    """Toggles that were asked for, but whose effect can't be seen on this host."""

    def toggle_words(self, name: str) -> str:
        return f"{name}={self.toggles[name]}{' (unverified)' * (name in self.unverified)}"

    def only_removes_from(self, other: "HostState") -> bool:
        """Whether this state is `other` with some protections taken away, and nothing else changed."""
        names = {*self.protections, *other.protections}
        steps = [self.protections.get(name, 0) - other.protections.get(name, 0) for name in names]
        return self.settings == other.settings and min(steps, default=0) < 0 and max(steps) <= 0

    def same_as(self, other: "HostState") -> bool:
        return (self.protections, self.settings) == (other.protections, other.settings) and not (
            self.unverified != other.unverified and self.toggles != other.toggles
        )


@dataclass(frozen=True)
class Run:
    """One case, under one profile, in one attempt at a round, on one host."""

    host: str
    case: str
    profile: str
    round: int | None
    """From 1. None for imported runs that were not interleaved."""
    attempt: int = 1
    status: RunStatus = "ok"
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    headline: str = ""
    """The name of the metric that answers the question."""
    warnings: tuple[str, ...] = ()
    error: str | None = None
    kind: str = ""
    """The workload's kind; empty where an import doesn't say."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """The case's parameters, with those derived on the host (scale, rate)."""
    identity: Mapping[str, str] = field(default_factory=dict)
    """What must stay the same for all runs of a case: server version and settings, query plans and results."""
    state: HostState | None = None
    """None where nothing was verified, as for imported runs."""
    command: str = ""
    started: float | None = None
    ended: float | None = None
    """None while a started run is being measured, or if its worker died."""
    id: int = 0


@dataclass(frozen=True)
class Comparison:
    """A profile against the baseline, for one host, case and metric. Computed from runs, never stored."""

    host: str
    case: str
    metric: str
    headline: bool
    better: Better
    baseline: str
    profile: str
    rounds: int
    """The pairs behind it; without pairing, the runs on the smaller side."""
    paired: bool
    baseline_value: float
    value: float
    """Both are geometric means where there is a ratio, else plain means."""
    relative: float | None
    """Performance against the baseline: below 1 is worse for every metric. None for a metric that can be zero."""
    low: float | None
    high: float | None
    verdict: Verdict
    cost: float | None
    """What the protection costs, whichever side is the baseline."""
    cost_low: float | None
    cost_high: float | None
    removes_protection: bool
    """The profile only takes protections away, so the cost is the baseline's."""
    same_state: bool
    """Both sides came to the same state: this measures noise."""
    difference: float
    """The profile less the baseline, in the metric's own unit: added microseconds, added CPU points."""
    difference_low: float | None
    difference_high: float | None
    rounds_needed: int | None
    """About how many rounds would settle an inconclusive verdict."""
