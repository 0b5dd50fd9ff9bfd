"""From boot toggles to modes of kernel parameters: which they set, which go with those, and which can't be had."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from labctl.model.facts import Facts
from labctl.toggles.catalogue.lookup import family, parameters_for
from labctl.toggles.catalogue.parameters import KernelParameter, MitigationStatus, requested_mode
from labctl.toggles.cmdline import CommandLine
from labctl.toggles.kinds.base import ALREADY_SET
from labctl.toggles.kinds.boot.aliases import ALIASES, resolve_alias
from labctl.toggles.plans import ExpectedMode, ToggleOutcome

CHANGES_UNVERIFIED = ToggleOutcome(
    "changes", "this host does not show its effect, so results will be labelled unverified"
)


@dataclass
class RequestedModes:
    """What a profile's toggles for single kernel parameters come to."""

    outcomes: dict[str, ToggleOutcome] = field(default_factory=dict)
    """By toggle."""
    modes: dict[str, ExpectedMode] = field(default_factory=dict)
    """By kernel parameter: those that the toggles name, and those that are coupled to them."""


class BootToggleResolver:
    """Works out what toggles for single kernel parameters would do on one host."""

    def __init__(self, facts: Facts, line: CommandLine, *, other_kernel: bool) -> None:
        """`line` is the host's command line with the profile's `mitigations` toggle applied, if it has one."""
        self._facts = facts
        self._line = line
        self._parameters = parameters_for(facts)
        # A missing file says nothing about another kernel, or about a copied tree that has none of the files.
        self._missing_may_exist = other_kernel or (facts.uid is None and not facts.vulnerabilities)

    def can_take_effect(self, parameter: KernelParameter, mode: str) -> bool:
        """Return True if this host has anything for the mode to act on."""
        state = parameter.read(self._facts).state
        if state == "not_applicable":
            return mode in parameter.modes and parameter.modes[mode].works_if_unaffected
        if state == "missing":
            return self._missing_may_exist
        return state != "fixed"

    def resolve(self, toggles: Mapping[str, str]) -> RequestedModes:
        """Return each toggle's outcome, and the modes to boot with."""
        requested = RequestedModes()
        for name in toggles:
            self._add_toggle(name, toggles, requested)
        named = dict(requested.modes)
        for expected in named.values():
            if conflict := self._conflict(expected, named):
                requested.outcomes[expected.toggle] = ToggleOutcome("unsupported", conflict)
                del requested.modes[expected.parameter]
        for expected in list(requested.modes.values()):
            self._add_coupled_modes(expected, requested)
        return requested

    def _add_toggle(self, name: str, toggles: Mapping[str, str], requested: RequestedModes) -> None:
        expected = self._mode_for(name, toggles)
        if isinstance(expected, ToggleOutcome):
            requested.outcomes[name] = expected
            return
        outcome, reason = self._outcome(self._parameters[expected.parameter], expected.mode)
        if expected.parameter != name:
            reason = f"as {expected.parameter}={expected.mode}; {reason}"
        requested.outcomes[name] = ToggleOutcome(outcome, reason)
        if outcome != "unsupported":
            requested.modes[expected.parameter] = expected

    def _mode_for(self, name: str, toggles: Mapping[str, str]) -> ExpectedMode | ToggleOutcome:
        """Return the catalogue's mode that a toggle stands for, or the toggle's outcome if there is none."""
        architecture = family(self._facts)
        if name in ALIASES and architecture == "x86":
            alias = resolve_alias(name, toggles, self._facts)
            if isinstance(alias, ExpectedMode) and toggles.get(alias.parameter, alias.mode) != alias.mode:
                meaning = f"{alias.parameter}={alias.mode}"
                return ToggleOutcome("unsupported", f"it means {meaning} here, but the profile sets {alias.parameter}")
            return alias
        if name not in self._parameters:
            return ToggleOutcome("unsupported", f"kernels for {architecture} have no such parameter")
        if toggles[name] not in self._parameters[name].modes:
            return ToggleOutcome("unsupported", f"kernels for {architecture} have no such mode")
        return ExpectedMode(name, name, toggles[name])

    def _outcome(self, parameter: KernelParameter, mode_name: str) -> ToggleOutcome:
        """Decide what booting with one mode would do, leaving couplings aside."""
        mode = parameter.modes[mode_name]
        status = parameter.read(self._facts)
        if not self.can_take_effect(parameter, mode_name):
            return _outcome_if_unswitchable(parameter, mode_name, status)
        if mode.is_unavailable(self._facts) and not parameter.shows_mode(mode_name, status):
            return ToggleOutcome("unsupported", f"it needs {mode.needs_one_of[0]}, which this CPU or microcode lacks")

        line_mode = requested_mode(parameter, self._parameters, self._line)
        is_on_line = line_mode in parameter.modes and parameter.modes[line_mode].arguments == mode.arguments
        if mode.hidden or status.state in ("hidden", "missing"):
            if is_on_line:
                return ToggleOutcome("no_effect", "the command line already asks for it")
            return CHANGES_UNVERIFIED

        changes = ToggleOutcome("changes", f"currently {status.text!r}")
        # The usual mode has no status text of its own, so the command line decides whether it would be a change.
        if mode.arguments == parameter.modes["on"].arguments and not mode.pattern:
            if not is_on_line and line_mode != "default":
                if line_mode == "off" and status.level:
                    return ToggleOutcome("changes", "the other kernel parameters would turn it off")
                return changes
            leaves_choice_to_kernel = not mode.arguments or mode.arguments.endswith("=auto")
            if not status.level and leaves_choice_to_kernel:
                return ToggleOutcome(
                    "unsupported", f"no kernel parameter turns it off, yet the host shows {status.text!r}"
                )
        if parameter.shows_mode(mode_name, status) and (mode_name == "off" or line_mode != "off"):
            return ToggleOutcome("no_effect", f"{ALREADY_SET}: {status.text!r}")
        return changes

    def _coupled_modes(self, expected: ExpectedMode) -> dict[str, str]:
        """Return the modes that other parameters must have for this one to take effect."""
        parameter = self._parameters[expected.parameter]
        if not self.can_take_effect(parameter, expected.mode):
            return {}
        on_or_off = "off" if expected.mode == "off" else "on"
        coupled = {}
        if parameter.shared_mechanism:
            for other in self._parameters.values():
                if other is not parameter and other.shared_mechanism == parameter.shared_mechanism:
                    coupled[other.name] = on_or_off
        if parameter.depends_on and on_or_off == "on":
            coupled[parameter.depends_on] = "on"
        return {**coupled, **parameter.modes[expected.mode].requires}

    def _conflict(self, expected: ExpectedMode, named: Mapping[str, ExpectedMode]) -> str | None:
        """Return why a mode can't go with the other modes that the profile names, or None if it can."""
        for name, needed in self._coupled_modes(expected).items():
            other = named.get(name)
            if other and self.can_take_effect(self._parameters[name], other.mode):
                agrees = other.mode != "off" if needed == "on" else other.mode.startswith(needed)
                if not agrees:
                    return f"it needs {name}={needed}, but the profile has {name}={other.mode}"
        return None

    def _add_coupled_modes(self, expected: ExpectedMode, requested: RequestedModes) -> None:
        """Request the modes that go with this one, and name in its reason those that matter on this host."""
        also_set = []
        for name, mode in self._coupled_modes(expected).items():
            other = self._parameters[name]
            stays_on = mode == "on" and requested_mode(other, self._parameters, self._line) != "off"
            if name in requested.modes or stays_on:
                continue
            requested.modes[name] = ExpectedMode(expected.toggle, name, mode)
            if self.can_take_effect(other, mode):
                also_set.append(f"{name}={mode}")
        if also_set:
            outcome, reason = requested.outcomes[expected.toggle]
            requested.outcomes[expected.toggle] = ToggleOutcome(outcome, f"{reason}; also sets {', '.join(also_set)}")


def _outcome_if_unswitchable(parameter: KernelParameter, mode: str, status: MitigationStatus) -> ToggleOutcome:
    """Return the outcome of a mode whose parameter is missing, not applicable or fixed on this host."""
    if status.state == "missing":
        return ToggleOutcome("unsupported", f"the kernel predates it ({status.text})")
    if status.state == "not_applicable":
        if status.text == "Not affected" or (parameter.name == "spectre_bhi" and "BHI: Not" in status.text):
            return ToggleOutcome("no_effect", "the CPU is not affected")
        return ToggleOutcome("no_effect", f"there is nothing to switch: {status.text!r}")
    is_fixed_on = mode == "on" and status.text.startswith("Mitigation")
    is_fixed_off = mode == "off" and status.text.startswith("Vulnerable")
    if is_fixed_on or is_fixed_off:
        return ToggleOutcome("no_effect", f"{ALREADY_SET}: {status.text!r}")
    return ToggleOutcome("unsupported", f"it can't be switched on this host: {status.text!r}")
