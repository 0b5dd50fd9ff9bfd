"""What a boot toggle would do to a host: which switches it sets, which go with them, and what can't be had."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from labctl.hosts.facts.read import Facts
from labctl.toggles.boot.cmdline import CommandLine
from labctl.toggles.catalogue.lookup import family, parameters_for
from labctl.toggles.catalogue.parameters import KernelParameter, mode_by_words
from labctl.toggles.planning.records import Expectation, ToggleOutcome
from labctl.toggles.runtime.debugfs import boot_equivalent

UNSEEN = "its effect can't be seen on this host, so results will be labelled unverified"


@dataclass
class RequestedModes:
    judgements: dict[str, ToggleOutcome] = field(default_factory=dict)
    """By toggle."""
    modes: dict[str, Expectation] = field(default_factory=dict)
    """By switch: those that toggles name, and those that have to go with them."""


class BootToggleResolver:
    """`line` is the command line after the profile's `mitigations` toggle, if it has one."""

    def __init__(self, facts: Facts, line: CommandLine, *, other_kernel: bool) -> None:
        self._facts, self._line = facts, line
        self._switches = parameters_for(facts)
        # A missing file says nothing about another kernel, nor in a copied tree that has none of them.
        self._blind = other_kernel or (facts.uid is None and not facts.vulnerabilities)

    def matters(self, switch: KernelParameter, mode: str) -> bool:
        """Whether this host has anything for the mode to act on."""
        state = switch.read(self._facts).state
        if state == "not_applicable":
            return mode in switch.modes and switch.modes[mode].anywhere
        return self._blind if state == "missing" else state != "fixed"

    def wishes(self, toggles: Mapping[str, str]) -> RequestedModes:
        wishes = RequestedModes()
        for name in toggles:
            self._add(name, toggles, wishes)
        named = dict(wishes.modes)
        for wish in named.values():
            if clash := self._clash(wish, named):
                wishes.judgements[wish.toggle] = "unsupported", clash
                del wishes.modes[wish.switch]
        for wish in list(wishes.modes.values()):
            self._add_coupled(wish, wishes)
        return wishes

    def _add(self, name: str, toggles: Mapping[str, str], wishes: RequestedModes) -> None:
        switch, mode = name, toggles[name]
        if name in ("ibrs", "ibpb", "retpoline") and family(self._facts) == "x86":
            switch, mode = boot_equivalent(name, toggles, self._facts)
            if switch in ("no_effect", "unsupported"):
                wishes.judgements[name] = "no_effect" if switch == "no_effect" else "unsupported", mode
                return
            if toggles.get(switch, mode) != mode:
                wishes.judgements[name] = "unsupported", f"it means {switch}={mode} here, but the profile sets {switch}"
                return
        if switch not in self._switches or mode not in self._switches[switch].modes:
            what = "mode" if switch in self._switches else "switch"
            wishes.judgements[name] = "unsupported", f"kernels for {family(self._facts)} have no such {what}"
            return
        outcome, reason = self._judge(self._switches[switch], mode)
        wishes.judgements[name] = outcome, reason if switch == name else f"as {switch}={mode}; {reason}"
        if outcome != "unsupported":
            wishes.modes[switch] = Expectation(name, switch, mode)

    def _judge(self, switch: KernelParameter, name: str) -> ToggleOutcome:
        mode, reading = switch.modes[name], switch.read(self._facts)
        asked = mode_by_words(switch, self._switches, self._line)
        now = f"at present {reading.text!r}"
        if not self.matters(switch, name):
            if reading.state == "missing":
                return "unsupported", f"the kernel predates it ({reading.text})"
            if reading.state == "not_applicable":
                unaffected = reading.text == "Not affected" or (
                    switch.name == "spectre_bhi" and "BHI: Not" in reading.text
                )
                return "no_effect", "the CPU is not affected" if unaffected else f"nothing to switch: {reading.text!r}"
            if reading.text.startswith("Mitigation" if name == "on" else "Vulnerable") and name in ("on", "off"):
                return "no_effect", f"already so: {reading.text!r}"
            return "unsupported", f"it can't be switched on this host: {reading.text!r}"
        if mode.lacked_by(self._facts) and not switch.shows(name, reading):
            return "unsupported", f"it needs {mode.needs.split()[0]}, which this CPU or its microcode is without"
        spelt = asked in switch.modes and switch.modes[asked].words == mode.words
        if mode.hidden or reading.state in ("hidden", "missing"):
            return ("no_effect", "the command line already asks for it") if spelt else ("changes", UNSEEN)
        if mode.words == switch.modes["on"].words and not mode.shows:
            if not spelt and asked != "usual":
                return "changes", now if asked != "off" or not reading.level else "the other words would turn it off"
            if not reading.level and (not mode.words or mode.words.endswith("=auto")):
                return "unsupported", f"nothing on the command line turns it off, yet there is {reading.text!r}"
        if switch.shows(name, reading) and (name == "off" or asked != "off"):
            return "no_effect", f"already so: {reading.text!r}"
        return "changes", now

    def _coupled(self, wish: Expectation) -> dict[str, str]:
        """The modes that other switches must have for this one to hold."""
        switch = self._switches[wish.switch]
        if not self.matters(switch, wish.mode):
            return {}
        side = "off" if wish.mode == "off" else "on"
        peers = [other for other in self._switches.values() if switch.group and other.group == switch.group]
        coupled = {peer.name: side for peer in peers if peer is not switch}
        if switch.parent and side == "on":
            coupled[switch.parent] = "on"
        return {**coupled, **switch.modes[wish.mode].implies}

    def _clash(self, wish: Expectation, named: Mapping[str, Expectation]) -> str | None:
        for name, mode in self._coupled(wish).items():
            other = named.get(name)
            if other and self.matters(self._switches[name], other.mode):
                agrees = other.mode != "off" if mode == "on" else other.mode.startswith(mode)
                if not agrees:
                    return f"it goes only with {name}={mode}, and the profile has {name}={other.mode}"
        return None

    def _add_coupled(self, wish: Expectation, wishes: RequestedModes) -> None:
        along = []
        for name, mode in self._coupled(wish).items():
            other = self._switches[name]
            stays_on = mode == "on" and mode_by_words(other, self._switches, self._line) != "off"
            if name not in wishes.modes and not stays_on:
                wishes.modes[name] = Expectation(wish.toggle, name, mode)
                along += [f"{name}={mode}"] if self.matters(other, mode) else []
        if along:
            outcome, reason = wishes.judgements[wish.toggle]
            wishes.judgements[wish.toggle] = outcome, f"{reason}; it takes {', '.join(along)} along"
