"""The form of a catalogue row for something that the kernel's command line switches, and how a host shows it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from labctl.hosts.facts.read import Facts
from labctl.toggles.boot.cmdline import CommandLine, name_of, normalise

VECTORS = ("user_kernel", "user_user", "guest_host", "guest_guest", "cross_thread")
LEVELS = {"off": 0, "on": 1, "strong": 2}

State = Literal["missing", "not_applicable", "fixed", "off", "strong", "on", "hidden"]
"""`missing`: the kernel predates it. `not_applicable`: there is nothing to switch on this CPU.
`fixed`: it can't be switched from here. `hidden`: it can, but the host doesn't show which way it stands."""


@dataclass(frozen=True)
class Mode:
    words: str
    shows: str = ""
    """A pattern for the evidence. Without one, any sign that the switch is on (or off, for `off`) will do."""
    needs: str = ""
    """CPU flags or vendors, of which the host must have one."""
    anywhere: bool = False
    """It works on a CPU that is not affected."""
    hidden: bool = False
    """The host does not show it."""
    implies: Mapping[str, str] = field(default_factory=dict)
    """Modes of other switches without which the kernel ignores it."""

    def lacked_by(self, facts: Facts) -> bool:
        return bool(self.needs and facts.flags) and not {*facts.flags, facts.vendor} & {*self.needs.split()}


@dataclass(frozen=True)
class MitigationStatus:
    state: State
    text: str

    @property
    def level(self) -> int | None:
        return LEVELS.get(self.state)


@dataclass(frozen=True)
class KernelParameter:
    """The fields from `missing` to `on` are patterns for its evidence, tried in that order; see `State`."""

    name: str
    file: str | None
    """In `vulnerabilities/`. Its text, and `flag`, are the evidence."""
    modes: Mapping[str, Mode]
    """By the toggle's value. `off` and `on` are always there."""
    flag: str = ""
    also_off: str = ""
    """Other words that turn it off."""
    missing: str = ""
    not_applicable: str = "^Not affected$"
    fixed: str = "^Unknown"
    off: str = "^Vulnerable"
    strong: str = ""
    on: str = "^Mitigation"
    parts: Mapping[str, str] = field(default_factory=dict)
    """Patterns that tell its techniques apart. A technique that covers another matches that one's pattern too."""
    group: str = ""
    """Switches of one group share a mechanism, which stays on while any of them wants it."""
    parent: str = ""
    """It goes off with this one."""
    vectors: tuple[str, ...] = ()
    """It goes off when all of these attack vectors do."""
    protects: bool = True
    certain: bool = False
    """By default it is on wherever the CPU is affected, with no need of microcode."""
    survives_all_off: bool = False
    """It may stay on under `mitigations=off`."""

    @property
    def exposes(self) -> str:
        """What is open while it is off. A switch that shares another's file goes by its own name."""
        return self.file if self.file and self.file != self.parent else self.name

    @cached_property
    def _off_words(self) -> frozenset[str]:
        return frozenset(f"{self.modes['off'].words} {self.also_off}".split())

    @cached_property
    def _names(self) -> frozenset[str]:
        words = [*self._off_words, *(word for mode in self.modes.values() for word in mode.words.split())]
        return frozenset(map(name_of, words))

    def owns(self, word: str) -> bool:
        return name_of(word) in self._names

    def turned_off_by(self, word: str) -> bool:
        return normalise(word) in self._off_words

    def follows(self, mitigations: str | None) -> bool:
        """Whether this value of `mitigations=` turns it off."""
        given = (mitigations or "").split(",")
        by_vectors = bool(self.vectors) and all(f"no_{vector}" in given for vector in self.vectors)
        return self.protects and (given[0] == "off" or by_vectors)

    def own_mode(self, line: CommandLine) -> str | None:
        """What its own words on this line ask for. A word that the catalogue doesn't know stands for itself."""
        own = [normalise(word) for word in line.words if self.owns(word)]
        if not own:
            return None
        if any(word in self._off_words for word in own):
            return "off"
        return next((name for name, mode in self.modes.items() if mode.words == own[-1]), own[-1])

    def read(self, facts: Facts) -> MitigationStatus:
        if not self.file and not self.flag:
            return MitigationStatus("hidden", "no sign of it")
        text = self._evidence(facts)
        if text is None:
            return MitigationStatus("missing", f"no vulnerabilities/{self.file}" if self.file else "no CPU flags")
        states: tuple[State, ...] = ("missing", "not_applicable", "fixed", "off", "strong", "on")
        found = (state for state in states if getattr(self, state) and re.search(getattr(self, state), text))
        return MitigationStatus(next(found, "hidden"), text)

    def shows(self, mode: str, reading: MitigationStatus) -> bool:
        if mode == "off":
            return reading.state == "off"
        return bool(reading.level) and bool(re.search(self.modes[mode].shows, reading.text))

    def _evidence(self, facts: Facts) -> str | None:
        flagged = self.flag in facts.flags
        if not self.file:
            return f"{'flag' if flagged else 'no flag'} {self.flag}" if facts.flags else None
        text = facts.vulnerabilities[self.file].text if self.file in facts.vulnerabilities else None
        return f"{text or 'Unlisted'} (flag {self.flag})" if flagged else text


def is_mitigation_word(word: str, switches: Mapping[str, KernelParameter]) -> bool:
    others = ("mitigations", "nosmt", "noibrs", "noibpb")
    return name_of(word) in others or any(switch.owns(word) for switch in switches.values())


def mode_by_words(switch: KernelParameter, switches: Mapping[str, KernelParameter], line: CommandLine) -> str:
    """What a whole command line asks of a switch. For a setting with no word of its own that is `usual`."""
    if switch.parent and mode_by_words(switches[switch.parent], switches, line) == "off":
        return "off"
    if own := switch.own_mode(line):
        return own
    if switch.follows(line.value("mitigations")):
        return "off"
    return "on" if switch.protects else "usual"
