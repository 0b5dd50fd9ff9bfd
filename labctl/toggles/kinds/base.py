"""The interface of a kind of toggle.

To add a kind, subclass `ToggleKind` in a module of its own and list it in `registry.KINDS`. A kind does no I/O: it
puts what has to be done into the plan, and `ProfileSwitcher` applies that and writes the undo script from it.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from labctl.files import fold_key
from labctl.model.facts import Facts
from labctl.model.results import Profile
from labctl.text import suggestion
from labctl.toggles.cmdline import CommandLine
from labctl.toggles.plans import ExpectedMode, ProfilePlan, SettingWrite, ToggleOutcome, Via
from labctl.toggles.preflight_result import Preflight

RawValue = str | bool | int | float
"""A toggle's value as a recipe or the command line gives it."""

OFF_ON_FORCE = ("off", "on", "force")
ALREADY_SET = "already set on this host"

_SYNONYMS = {"true": "on", "yes": "on", "1": "on", "false": "off", "no": "off", "0": "off"}


@dataclass(frozen=True)
class Toggle:
    """A setting that a profile can change."""

    name: str
    via: Via
    """How it is usually applied. A host may offer a cheaper way."""
    summary: str
    values: tuple[str, ...] = ()
    free_form: str = ""
    """A description of what it accepts besides `values`."""
    example: str = ""
    """For a toggle that lists no values: one to plan with, to find out whether a host supports the toggle."""

    def listed_value(self, keyword: str) -> str | None:
        """Return the entry of `values` that a result of `fold_value` stands for, if any."""
        return next((value for value in self.values if fold_key(value) == keyword), None)


@dataclass
class ProfileDraft:
    """The plan of one profile on one host, while the kinds fill it in. Each kind sees what earlier ones added."""

    profile: Profile
    facts: Facts
    preflight: Preflight

    outcomes: dict[str, ToggleOutcome] = field(default_factory=dict)
    """By toggle."""
    differences: dict[str, str] = field(default_factory=dict)
    """Every way in which the state would differ from the host as found. Equal differences mean the same state."""
    new_modes: dict[str, str] = field(default_factory=dict)
    """The new mode of each catalogue row that changes, and of `smt`. It decides what the profile exposes."""
    affected: set[str] = field(default_factory=set)
    """The catalogue rows whose state may change. All others must stay as they were found."""

    # What is applied. See `ProfilePlan` and `ExpectedState`.
    command_line: CommandLine = field(default_factory=CommandLine)
    removed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    kernel: str | None = None
    expected_modes: list[ExpectedMode] = field(default_factory=list)
    writes: list[SettingWrite] = field(default_factory=list)
    inherited: list[SettingWrite] = field(default_factory=list)
    process: dict[str, str] = field(default_factory=dict)

    def add_writes(self, writes: Iterable[SettingWrite]) -> dict[str, str]:
        """Add writes of runtime settings, once their toggles have outcomes. Return the values that are new."""
        changed = {}
        for write in writes:
            self.writes.append(write)
            # A write can be the side effect of another toggle, and then has no outcome of its own.
            result = self.outcomes.get(write.setting)
            if (result is None or result.outcome == "changes") and self.facts.files.get(write.path) != write.value:
                changed[write.setting] = write.value
        self.differences.update(changed)
        return changed

    def inherit_settings(self, as_found: Iterable[SettingWrite], boot_arguments: Mapping[str, str]) -> None:
        """Keep the settings named in `boot_arguments` as they were found, even across a reboot.

        Left out are those that the profile writes, and those that it sets at boot: where it adds or removes a kernel
        argument that matches the setting's pattern in `boot_arguments`.
        """
        written = {write.setting for write in self.writes}
        for write in as_found:
            if write.setting not in boot_arguments or write.setting in written:
                continue
            pattern = boot_arguments[write.setting]
            if not pattern or not any(re.search(pattern, argument) for argument in self.removed + self.added):
                self.inherited.append(write)


@dataclass
class ObservedState:
    """What the kinds see on a host that is in a profile. See `HostState` for the fields."""

    protections: dict[str, int] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    unverified: set[str] = field(default_factory=set)


class ToggleKind(ABC):
    """Toggles that are parsed, planned and verified in the same way."""

    via: ClassVar[Via]
    toggles: ClassVar[Mapping[str, Toggle]] = {}
    """The toggles that this kind defines, by name."""

    def find(self, name: str) -> Toggle | None:
        """Return this kind's toggle for a name as a user wrote it. Override this for a family of names."""
        return self.toggles.get(fold_key(name))

    def parse(self, toggle: Toggle, value: RawValue) -> str:
        """Return a value's standard spelling. Raise ValueError, with advice, if the toggle does not accept it."""
        keyword = fold_value(value)
        if listed := toggle.listed_value(keyword):
            return listed
        raise ValueError(f"{toggle.name} can't be {str(value).strip()!r}; {suggestion(keyword, toggle.values)}")

    def handles(self, name: str, draft: ProfileDraft) -> bool:
        """Return True if this kind can apply the toggle for the draft's host and profile."""
        return self.find(name) is not None

    @abstractmethod
    def plan(self, toggles: Mapping[str, str], draft: ProfileDraft) -> None:
        """Add an outcome for each of the toggles to the draft, and the changes that they need.

        It is called for every profile, even one with no toggles of this kind.
        """

    def mismatches(self, plan: ProfilePlan, found: Facts, now: Facts) -> list[str]:
        """Return a message for each way in which the host is not what this kind planned."""
        return []

    @abstractmethod
    def observe(self, plan: ProfilePlan, now: Facts, state: ObservedState) -> None:
        """Add to the state what the host shows of this kind, whether or not the profile sets it."""

    def choices(self, facts: Facts, preflight: Preflight) -> dict[str, tuple[str, ...]]:
        """Return the toggles that a picker lists for a host, each with the values to try."""
        return {name: toggle.values for name, toggle in self.toggles.items()}

    def current_value(self, name: str, facts: Facts) -> str | None:
        """Return the value of one of this kind's toggles that describes the host now, if that is known."""
        return None


def fold_value(value: RawValue) -> str:
    """Return a keyword in lower case, with `_` for `-`, no spaces around commas, and `on` or `off` for a boolean."""
    keyword = re.sub(r"\s*,\s*", ",", fold_key(str(value)))
    return _SYNONYMS.get(keyword, keyword)


def by_name(*toggles: Toggle) -> dict[str, Toggle]:
    """Return toggles by their names, for `ToggleKind.toggles`."""
    return {toggle.name: toggle for toggle in toggles}
