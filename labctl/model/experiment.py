"""Experiments as the history holds them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from labctl.analysis.compare import MARGIN
from labctl.model.results import Profile, Status

_WORST_FIRST: tuple[Status, ...] = ("running", "failed", "interrupted", "stopped", "done")


@dataclass(frozen=True)
class Progress:
    """Where a host's part of an experiment stands."""

    step: str = "starting"
    """In words: `rebooting into no-pti`, `loading pgbench's tables: 40%`, `measuring`."""
    round: int = 0
    profile: str = ""
    verified: bool = False
    """The host has been seen to be in that profile."""
    case: str = ""
    run: int | None = None
    """The id of the run that is being measured."""
    unit: str = ""
    """What its samples count."""
    runs_done: int = 0
    runs_total: int = 0
    ends: float | None = None
    """When it is expected to end."""


@dataclass(frozen=True)
class HostRecord:
    """One host's part of an experiment. The last three fields are empty in a listing."""

    host: str
    profiles: tuple[Profile, ...]
    status: Status = "running"
    restored: bool = True
    """False from before the first change until a verified restore."""
    error: str | None = None
    ended: float | None = None
    warnings: tuple[str, ...] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    """As found; for `Facts.from_json`."""
    plan: Mapping[str, Any] = field(default_factory=dict)
    """Its entry in `labctl plan --json`."""
    survey: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    name: str
    """The recipe's, or the imported file's."""
    hosts: tuple[HostRecord, ...]
    baseline: str
    started: float
    description: str = ""
    imported: bool = False
    recipe: Mapping[str, Any] = field(default_factory=dict)
    """Whole and resolved, so that it can be run again without its file. Empty in a listing."""
    seed: int | None = None
    rounds: int | None = None
    margin: float = MARGIN
    command: str = ""
    """The `labctl run` line that repeats it."""
    ssh_config: str | None = None
    version: str = ""
    """Of labctl."""
    warnings: tuple[str, ...] = ()
    note: str = ""
    id: int = 0

    @property
    def status(self) -> Status:
        return min((host.status for host in self.hosts), key=_WORST_FIRST.index, default="done")

    @property
    def ended(self) -> float | None:
        times = [host.ended for host in self.hosts if host.ended]
        return max(times) if times and len(times) == len(self.hosts) else None

    @property
    def profile_names(self) -> list[str]:
        """Of all hosts, the baseline first."""
        return list(dict.fromkeys([self.baseline, *(it.name for host in self.hosts for it in host.profiles)]))


LogKind = Literal["command", "event", "warning", "result"]


@dataclass(frozen=True)
class LogLine:
    id: int
    time: float
    host: str
    kind: LogKind
    text: str
