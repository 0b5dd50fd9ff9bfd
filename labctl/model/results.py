"""Profiles, runs and what they measured. Times are seconds since the epoch.

The keys that `to_json` writes are released formats. Add to them, and never rename one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from labctl.csv_cells import join_pairs
from labctl.model.toggle_names import IGNORED, SYSCALL_DELAY, is_case_toggle

Better = Literal["higher", "lower"]
Verdict = Literal["slower", "faster", "negligible", "inconclusive"]
Reason = Literal["zero", "missed_rate", "lost_runs", "nothing_switched", "chance"]
RunStatus = Literal["ok", "failed", "superseded"]
Status = Literal["running", "done", "stopped", "failed", "interrupted"]


def format_toggles(toggles: Mapping[str, str]) -> str:
    """Return toggles as `-p` and `labctl apply` take them, such as `pti=off cmdline='mem=32G quiet'`."""
    return join_pairs(toggles)


@dataclass(frozen=True)
class Profile:
    """A named set of toggles, which is applied on top of the host as it was found."""

    name: str
    toggles: Mapping[str, str] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """Return the profile as the history and stored recipes hold it."""
        return {"name": self.name, "toggles": dict(self.toggles)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read what `to_json` wrote."""
        return cls(name=data["name"], toggles=data["toggles"])


@dataclass(frozen=True, slots=True)
class Metric:
    """One result of a run. The unit is part of the metric's name, as in `latency_mean_us`."""

    value: float
    better: Better


@dataclass(frozen=True)
class Sample:
    """The throughput and latency of about one second of a run."""

    elapsed_s: float
    """Seconds from the start of the load, warm-up included, to the end of this sample. Rises within a run."""
    warmup: bool
    rate: float
    """Operations a second: transactions, logical reads, requests or queries."""
    latency_us: float | None = None
    """The mean latency, or None if no operation finished in this second."""
    p99_us: float | None = None


CORE_SHARES = ("user", "system", "irq", "iowait", "steal")
"""The names of the parts of `CoreSample.shares`, in order."""


@dataclass(frozen=True)
class CoreSample:
    """How each online CPU spent its time since the previous sample.

    Each share has one byte for each of `cpus`, which holds a whole percentage.
    """

    time: float
    cpus: tuple[int, ...]
    user: bytes
    system: bytes
    irq: bytes
    """Hard and soft interrupts."""
    iowait: bytes
    steal: bytes
    context_switches_per_s: float

    @property
    def shares(self) -> tuple[bytes, bytes, bytes, bytes, bytes]:
        """All five shares, in the order of `CORE_SHARES`."""
        return self.user, self.system, self.irq, self.iowait, self.steal

    def busy(self) -> list[int]:
        """Return the percentage that each CPU was busy. I/O wait and steal don't count as busy."""
        return [min(100, sum(shares)) for shares in zip(self.user, self.system, self.irq, strict=True)]


@dataclass(frozen=True)
class HostState:
    """The verified state of a host while a run was measured."""

    toggles: Mapping[str, str] = field(default_factory=dict)
    """The toggles in effect: those of the profile, less any that were dropped as unsupported."""
    protections: Mapping[str, int] = field(default_factory=dict)
    """Each mitigation that applies to this host: 0 off, 1 on, 2 stronger than usual. A missing one counts as 0."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """What a toggle can change that is not a protection: the kernel, huge pages, the server's settings."""
    vulnerabilities: Mapping[str, str] = field(default_factory=dict)
    """The kernel's own text for each vulnerability."""
    exposed: tuple[str, ...] = ()
    """The vulnerabilities that are not mitigated in this state."""
    kernel: str = ""
    cmdline: str = ""
    unverified: tuple[str, ...] = ()
    """Toggles that were asked for, but whose effect can't be seen on this host."""
    gaps: tuple[str, ...] | None = None
    """All that is open: `NAME` for a vulnerability, `NAME:PART` for a part of one. None if it was not recorded."""

    def toggle_words(self, name: str) -> str:
        """Return one toggle as `name=value`, marked if it is unverified, simulated, or came to another value."""
        text = format_toggles({name: self.toggles[name]})
        if name == SYSCALL_DELAY:
            return f"{text} (a simulation)"
        if is_case_toggle(name) and (found := self.settings.get(name, self.toggles[name])) != self.toggles[name]:
            return f"{text} (ignored by the server)" if found == IGNORED else f"{text} (as {found or 'empty'})"
        return f"{text} (unverified)" if name in self.unverified else text

    def same_as(self, other: "HostState") -> bool:
        """Return True if nothing that could affect performance is known or suspected to differ."""
        if self.protections != other.protections or self.settings != other.settings:
            return False
        # An unverified toggle on one side may have had an effect that the protections don't show.
        return self.unverified == other.unverified or self.toggles == other.toggles

    def to_json(self) -> dict[str, Any]:
        """Return the state as the history and `report --json` hold it."""
        return {
            "toggles": dict(self.toggles),
            "protections": dict(self.protections),
            "settings": dict(self.settings),
            "vulnerabilities": dict(self.vulnerabilities),
            "exposed": list(self.exposed),
            "kernel": self.kernel,
            "cmdline": self.cmdline,
            "unverified": list(self.unverified),
            "gaps": None if self.gaps is None else list(self.gaps),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read what `to_json` wrote. A missing key gets its default, and an unknown one is ignored."""
        return cls(
            toggles=data.get("toggles", {}),
            protections=data.get("protections", {}),
            settings=data.get("settings", {}),
            vulnerabilities=data.get("vulnerabilities", {}),
            exposed=tuple(data.get("exposed", ())),
            kernel=data.get("kernel", ""),
            cmdline=data.get("cmdline", ""),
            unverified=tuple(data.get("unverified", ())),
            gaps=None if data.get("gaps") is None else tuple(data["gaps"]),
        )


@dataclass(frozen=True, slots=True)
class Run:
    """One measurement: one case, under one profile, in one attempt at a round, on one host."""

    host: str
    case: str
    profile: str
    round: int | None
    """Counted from 1. None for imported runs that were not interleaved."""
    attempt: int = 1
    status: RunStatus = "ok"
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    headline: str = ""
    """The name of the metric that the verdict rests on."""
    warnings: tuple[str, ...] = ()
    error: str | None = None
    kind: str = ""
    """The workload's kind, or empty if an imported file doesn't name it."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """The case's parameters, with those derived on the host (scale, rate)."""
    identity: Mapping[str, str] = field(default_factory=dict)
    """What must stay the same for all runs of a case: server version and settings, query plans and results."""
    state: HostState | None = None
    """None if the host's state is unknown, as for most imported runs."""
    command: str = ""
    started: float | None = None
    ended: float | None = None
    """None while the run is being measured, or if its worker died."""
    id: int = 0
    """The run's id in the history, or 0 before it is stored."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """A profile against the baseline, for one host, case and metric. It is computed from runs, and never stored."""

    host: str
    case: str
    metric: str
    headline: bool
    better: Better
    baseline: str
    profile: str
    rounds: int
    """The number of paired rounds or, without pairing, of runs on the smaller side."""
    paired: bool
    baseline_value: float
    value: float
    """This and `baseline_value` are geometric means where there is a ratio, and plain means otherwise."""
    relative: float | None
    """Performance against the baseline: below 1 is worse for every metric. None for a metric that can be zero."""
    low: float | None
    high: float | None
    verdict: Verdict
    cost: float | None
    """The share of performance that the protection costs, whichever side is the baseline."""
    cost_low: float | None
    cost_high: float | None
    removes_protection: bool
    """True if the profile removes protections and adds none, so that the cost is the baseline's."""
    same_state: bool
    """True if both sides had the same state, so that the comparison measures noise."""
    difference: float
    """The profile less the baseline, in the metric's own unit, such as added microseconds."""
    difference_low: float | None
    difference_high: float | None
    rounds_needed: int | None
    """About how many rounds would settle an inconclusive verdict."""
    risk: float
    """The risk that the interval misses the truth: the host's risk, shared among the case's profiles."""
    reason: Reason | None = None
    """Why the comparison does not count, or None if it does. `analysis.evidence` decides."""
    explanation: str = ""
    """The reason in words, such as `9 of 12 runs of no-pti failed`."""
    tuning: bool = False
    """True if the sides differ in tuning, so that `cost` must not be called that of a mitigation."""
    simulated: bool = False
    """True if the sides differ in `syscall_delay`, so that the result must be called a simulation."""
