"""What planning comes to: for people to read, and for the custody of a host to carry out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from labctl.hosts.facts.read import Facts
from labctl.toggles.boot.cmdline import CommandLine
from labctl.toggles.catalogue.lookup import Via

Outcome = Literal["changes", "no_effect", "unsupported"]
ToggleOutcome = tuple[Outcome, str]
"""With its reason."""


@dataclass(frozen=True)
class TogglePlan:
    name: str
    value: str
    via: Via
    outcome: Outcome
    reason: str

    def __str__(self) -> str:
        return f"{self.name}={self.value}"

    def to_json(self) -> dict[str, Any]:
        """Return the form that `plan --json` prints and the history stores."""
        return {"name": self.name, "value": self.value, "via": self.via, "outcome": self.outcome, "reason": self.reason}


@dataclass(frozen=True)
class SettingWrite:
    """A value for a file of the running kernel."""

    knob: str
    path: str
    """May be a pattern."""
    value: str

    def to_json(self) -> dict[str, str]:
        """Return the form that the restore record on a host holds."""
        return {"knob": self.knob, "path": self.path, "value": self.value}

    @classmethod
    def from_json(cls, data: Mapping[str, str]) -> "SettingWrite":
        """Read what `to_json` wrote."""
        return cls(data["knob"], data["path"], data["value"])


@dataclass(frozen=True)
class Expectation:
    """A switch must show a mode, because of a toggle."""

    toggle: str
    switch: str
    mode: str


@dataclass(frozen=True)
class ExpectedState:
    """The state that a profile asks for."""

    kernel: str | None = None
    expectations: tuple[Expectation, ...] = ()
    steady: tuple[str, ...] = ()
    """Switches that the profile has no bearing on, which must stand as they were found."""
    writes: tuple[SettingWrite, ...] = ()
    """Its own."""
    inherited: tuple[SettingWrite, ...] = ()
    """The other knobs, as they were found."""
    process: Mapping[str, str] = field(default_factory=dict)
    """The process toggles that need a call to prctl."""


@dataclass(frozen=True)
class ProfilePlan:
    name: str
    toggles: tuple[TogglePlan, ...] = ()
    cmdline: str | None = None
    """What it is booted with, less labctl's own words. None where the host is not rebooted."""
    removed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    exposes: tuple[str, ...] = ()
    """Vulnerabilities whose mitigation it turns off."""
    closes: tuple[str, ...] = ()
    same_as: str | None = None
    """An earlier profile that comes to the same state."""
    target: ExpectedState = field(default_factory=ExpectedState, repr=False)

    @property
    def in_effect(self) -> dict[str, str]:
        return {toggle.name: toggle.value for toggle in self.toggles if toggle.outcome != "unsupported"}

    def to_json(self) -> dict[str, Any]:
        """Return the form that `plan --json` prints and the history stores. `target` is planned anew on resume."""
        return {
            "name": self.name,
            "toggles": [toggle.to_json() for toggle in self.toggles],
            "cmdline": self.cmdline,
            "removed": list(self.removed),
            "added": list(self.added),
            "exposes": list(self.exposes),
            "closes": list(self.closes),
            "same_as": self.same_as,
        }


@dataclass(frozen=True)
class ChangePlan:
    profiles: tuple[ProfilePlan, ...] = ()
    reboots: bool = False
    """Each profile is entered by a reboot, and one more restores the host."""
    changes_host: bool = False
    """It needs root and consent."""
    process_toggles: bool = False
    refusals: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    lease_s: float = 1800
    written_settings: tuple[str, ...] = ()
    """The runtime settings that some profile writes."""

    @property
    def knobs(self) -> tuple[str, ...]:
        return self.written_settings

    def profile(self, name: str) -> ProfilePlan:
        return next(profile for profile in self.profiles if profile.name == name)

    def for_sizing(self, facts: Facts) -> Facts:
        """The host with the least memory that any profile leaves it. Data sized by that is the same for all."""
        sizes = [facts.memory_bytes, *(CommandLine.parse(it.cmdline).memory_limit for it in self.profiles)]
        return replace(facts, memory_bytes=min(filter(None, sizes), default=None))


@dataclass(frozen=True)
class ToggleOption:
    """A toggle as a picker shows it."""

    name: str
    values: tuple[str, ...]
    via: Via
    supported: bool
    """Some value of it would change this host, and nothing forbids that."""
    reason: str
    """Why not."""
    summary: str
    current: str | None
