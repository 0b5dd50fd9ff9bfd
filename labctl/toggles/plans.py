"""The results of planning: what users are shown, and what `ProfileSwitcher` applies."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from labctl.model.facts import Facts
from labctl.toggles.cmdline import CommandLine

Via = Literal["workload", "server", "process", "runtime", "boot"]
"""How a toggle is applied: to a workload, to labctl's server, to one process, to the running kernel, or by a reboot."""

VIA_HOST: tuple[Via, ...] = ("runtime", "boot")
"""The ways that change the host itself."""

Outcome = Literal["changes", "no_effect", "unsupported"]


class ToggleOutcome(NamedTuple):
    """What a toggle would do on a host, and why."""

    outcome: Outcome
    reason: str


@dataclass(frozen=True)
class TogglePlan:
    """One toggle of a profile, with how it is applied on a host and what it would do there."""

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
class SettingCommands:
    """The shell commands for a setting that is not one file. Records and histories hold the names of the fields."""

    read: str
    """Prints the value."""
    write: str
    """Sets the value that is in `$LABCTL_VALUE`."""
    uid: int | None
    """Who runs them. None stands for the login user, until the preflight has asked the host."""


@dataclass(frozen=True)
class SettingWrite:
    """A value to give to a runtime setting, in a file of the running kernel or through commands."""

    setting: str
    """The name of the setting: a key of `settings.PATHS`, or the toggle of an extra setting."""
    path: str
    """The file, or a shell pattern for several files. With `commands`, a name that stands in for the file."""
    value: str
    commands: SettingCommands | None = None
    checked: bool = True
    """False if the value can't be expected to hold, so that it is written but neither verified nor watched."""

    def to_json(self) -> dict[str, Any]:
        """Return the form that the record on a host and the history hold."""
        data: dict[str, Any] = {"knob": self.setting, "path": self.path, "value": self.value}
        if self.commands:
            data["commands"] = asdict(self.commands)
        if not self.checked:
            data["checked"] = False
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read what `to_json` wrote."""
        stored = data.get("commands")
        commands = SettingCommands(stored["read"], stored["write"], stored["uid"]) if stored else None
        return cls(data["knob"], data["path"], data["value"], commands, data.get("checked", True))


@dataclass(frozen=True)
class ExpectedMode:
    """The mode that a kernel parameter must show after the boot, and the toggle that is the reason."""

    toggle: str
    parameter: str
    mode: str


@dataclass(frozen=True)
class ExpectedState:
    """The state that a profile asks for."""

    kernel: str | None = None
    modes: tuple[ExpectedMode, ...] = ()
    unchanged: tuple[str, ...] = ()
    """Kernel parameters that the profile does not affect, which must stay as they were found."""
    writes: tuple[SettingWrite, ...] = ()
    """The writes that the profile's toggles need."""
    inherited: tuple[SettingWrite, ...] = ()
    """The writes that keep all other runtime settings as they were found."""
    process: Mapping[str, str] = field(default_factory=dict)
    """The process toggles that need a call to prctl."""


@dataclass(frozen=True)
class ProfilePlan:
    """What one profile would do on one host."""

    name: str
    toggles: tuple[TogglePlan, ...] = ()
    cmdline: str | None = None
    """The command line to boot, without labctl's own arguments. None if the host is not rebooted."""
    removed: tuple[str, ...] = ()
    """The kernel arguments that `cmdline` lacks, against the host as found."""
    added: tuple[str, ...] = ()
    """The kernel arguments that `cmdline` adds."""
    exposes: tuple[str, ...] = ()
    """Vulnerabilities whose mitigation it turns off."""
    closes: tuple[str, ...] = ()
    """Vulnerabilities whose mitigation it turns on."""
    same_as: str | None = None
    """An earlier profile that leads to the same state."""
    target: ExpectedState = field(default_factory=ExpectedState, repr=False)

    @property
    def in_effect(self) -> dict[str, str]:
        """The profile's toggles, without the unsupported ones."""
        return {toggle.name: toggle.value for toggle in self.toggles if toggle.outcome != "unsupported"}

    @property
    def changing_toggles(self) -> list[TogglePlan]:
        """The toggles that make the host differ from how it was found."""
        return [toggle for toggle in self.toggles if toggle.outcome == "changes"]

    def to_json(self) -> dict[str, Any]:
        """Return the form that `plan --json` prints and the history stores. The worker plans `target` again."""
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
    """What a set of profiles would do on one host."""

    profiles: tuple[ProfilePlan, ...] = ()
    reboots: bool = False
    """Whether each profile starts with a reboot. One more reboot then restores the host."""
    changes_host: bool = False
    """Whether it changes the host itself, and so needs root and consent."""
    process_toggles: bool = False
    """Whether some profile starts a process under prctl."""
    refusals: tuple[str, ...] = ()
    """The reasons why labctl will not apply this plan."""
    warnings: tuple[str, ...] = ()
    lease_s: float = 1800
    """How long the host waits to hear from labctl before it restores itself."""
    written_settings: tuple[str, ...] = ()
    """The runtime settings that some profile writes."""

    def profile(self, name: str) -> ProfilePlan:
        """Return the plan of the profile with this name."""
        return next(profile for profile in self.profiles if profile.name == name)

    def for_sizing(self, facts: Facts) -> Facts:
        """Return the facts with the least memory that any profile leaves, so that all get data of the same size."""
        limits = [CommandLine.parse(profile.cmdline).memory_limit for profile in self.profiles]
        known_sizes = [size for size in (facts.memory_bytes, *limits) if size]
        return replace(facts, memory_bytes=min(known_sizes, default=None))


@dataclass(frozen=True)
class ToggleOption:
    """A toggle as a picker shows it for one host."""

    name: str
    values: tuple[str, ...]
    """The values that the host supports."""
    via: Via
    supported: bool
    """Whether some value would change this host, and nothing forbids that."""
    reason: str
    """Why it is not supported."""
    summary: str
    current: str | None
    """The value that describes the host now, if that is known."""
