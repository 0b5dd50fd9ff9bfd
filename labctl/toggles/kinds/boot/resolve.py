"""From boot toggles to modes of kernel parameters: which they set, which go with those, and which can't be had."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from labctl.toggles.catalogue.groups import shared_cost
from labctl.toggles.catalogue.lookup import family
from labctl.toggles.catalogue.parameters import KernelParameter, MitigationStatus, requested_mode
from labctl.toggles.catalogue.prediction import Predictor
from labctl.toggles.cmdline import CommandLine
from labctl.toggles.kinds.base import ALREADY_SET
from labctl.toggles.kinds.boot.aliases import ALIASES, resolve_alias
from labctl.toggles.kinds.boot.editing import with_modes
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

    def add_note(self, toggle: str, note: str) -> None:
        """Add a clause to the reason of a toggle's outcome."""
        outcome, reason = self.outcomes[toggle]
        self.outcomes[toggle] = ToggleOutcome(outcome, f"{reason}; {note}")

    def drop(self, toggle: str, result: ToggleOutcome) -> None:
        """Give a toggle its final outcome, and remove the modes that it asked for."""
        self.outcomes[toggle] = result
        self.modes = self.modes_without(toggle)

    def modes_without(self, *toggles: str) -> dict[str, ExpectedMode]:
        """Return the modes that the other toggles ask for."""
        return {name: expected for name, expected in self.modes.items() if expected.toggle not in toggles}


class BootToggleResolver:
    """Works out what toggles for single kernel parameters would do on one host."""

    def __init__(self, predictor: Predictor, line: CommandLine) -> None:
        """`line` is the host's command line with the profile's `mitigations` toggle applied, if it has one."""
        self._predictor = predictor
        self._facts = predictor.facts
        self._parameters = predictor.parameters
        self._line = line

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
            self._add_coupled_modes(expected, self._coupled_modes(expected), requested)
        named = {name: expected for name, expected in named.items() if name in requested.modes}
        for expected in named.values():
            self._apply_overrides(expected, requested)
        for expected in named.values():
            self._note_shared_cost(expected, requested)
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
        if toggles[name] not in self._parameters[name].values:
            return ToggleOutcome("unsupported", f"kernels for {architecture} have no such mode")
        return ExpectedMode(name, name, toggles[name])

    def _outcome(self, parameter: KernelParameter, mode_name: str) -> ToggleOutcome:
        """Decide what booting with one mode would do, leaving couplings aside."""
        mode = parameter.modes[mode_name]
        status = parameter.read(self._facts)
        if not self._predictor.can_take_effect(parameter, mode_name):
            return _outcome_if_unswitchable(parameter, mode_name, status)
        obstacle = parameter.why_unsupported(mode_name, self._facts)
        if obstacle and not parameter.shows_mode(mode_name, status):
            return ToggleOutcome("unsupported", obstacle)

        line_mode = requested_mode(parameter, self._parameters, self._line)
        is_on_line = line_mode in parameter.modes and parameter.modes[line_mode].arguments == mode.arguments
        if mode.same_as_on and line_mode != "off":
            return ToggleOutcome("no_effect", mode.same_as_on)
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
        if not self._predictor.can_take_effect(parameter, expected.mode):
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
            if other and self._predictor.can_take_effect(self._parameters[name], other.mode):
                agrees = _satisfies(self._parameters[name], other.mode, needed)
                if not agrees:
                    return f"it needs {name}={needed}, but the profile has {name}={other.mode}"
        return None

    def _add_coupled_modes(self, expected: ExpectedMode, coupled: Mapping[str, str], requested: RequestedModes) -> None:
        """Request the modes that go with this one, and name in its reason those that matter on this host."""
        also_set = []
        for name, mode in coupled.items():
            other = self._parameters[name]
            stays_on = mode == "on" and requested_mode(other, self._parameters, self._line) != "off"
            earlier = requested.modes.get(name)
            # A particular mode replaces a plain `on` that another toggle brought along.
            is_refinement = earlier and earlier.mode == "on" and earlier.toggle != name and mode not in ("on", "off")
            if (earlier and not is_refinement) or stays_on:
                continue
            requested.modes[name] = ExpectedMode(expected.toggle, name, mode)
            if self._predictor.can_take_effect(other, mode):
                also_set.append(f"{name}={mode}")
        if also_set:
            requested.add_note(expected.toggle, f"also sets {', '.join(also_set)}")

    def _apply_overrides(self, expected: ExpectedMode, requested: RequestedModes) -> None:
        """Deal with the rows that would make the kernel disregard a mode: turn them off too, or drop its toggle."""
        parameter = self._parameters[expected.parameter]
        while self._predictor.can_take_effect(parameter, expected.mode):
            modes = self._predictor.requested_modes(with_modes(self._line, requested.modes, self._predictor))
            override = self._predictor.override_of(parameter, modes)
            if not override or _satisfies(parameter, override.mode, expected.mode):
                return
            source = f"{override.source}={modes[override.source]}"
            if expected.mode == "off" and override.turns_source_off and override.source not in requested.modes:
                self._add_coupled_modes(expected, {override.source: "off"}, requested)
                continue
            if expected.mode == "off" and override.mode == "on" and not override.turns_source_off:
                result = ToggleOutcome("no_effect", f"{source} gives this protection, at no further cost")
            else:
                result = ToggleOutcome(
                    "unsupported", f"with {source}, the kernel sets it to {override.mode}; change {override.source}"
                )
            requested.drop(expected.toggle, result)
            return

    def _note_shared_cost(self, expected: ExpectedMode, requested: RequestedModes) -> None:
        """Name the mitigations that would go on doing the work of one that is turned off."""
        cost = shared_cost(self._parameters[expected.parameter], self._facts)
        if not cost or expected.mode != "off" or requested.outcomes[expected.toggle].outcome != "changes":
            return
        modes = self._predictor.effective_modes(with_modes(self._line, requested.modes, self._predictor))
        for name, other in self._parameters.items():
            if modes[name] != "off" and shared_cost(other, self._facts) == cost:
                requested.add_note(expected.toggle, f"{cost} stays on for {name}, so add {name}=off to measure it")


def _satisfies(parameter: KernelParameter, mode: str, needed: str) -> bool:
    """Return True if a parameter that is in one mode shows what another mode needs."""
    if "off" in (mode, needed):
        return mode == needed
    return parameter.modes[needed].pattern in ("", parameter.modes[mode].pattern)


def _outcome_if_unswitchable(parameter: KernelParameter, mode: str, status: MitigationStatus) -> ToggleOutcome:
    """Return the outcome of a mode whose parameter is missing, not applicable or fixed on this host."""
    if status.state == "missing":
        return ToggleOutcome("unsupported", f"the kernel predates it ({status.text})")
    if status.state == "not_applicable":
        if status.text == "Not affected" or (parameter.name == "spectre_bhi" and "BHI: Not" in status.text):
            return ToggleOutcome("no_effect", "the CPU is not affected")
        return ToggleOutcome("no_effect", f"there is nothing to switch: {status.text!r}")
    is_fixed_on = parameter.modes[mode].arguments == parameter.modes["on"].arguments and status.text.startswith(
        "Mitigation"
    )
    is_fixed_off = mode == "off" and status.text.startswith("Vulnerable")
    if is_fixed_on or is_fixed_off:
        return ToggleOutcome("no_effect", f"{ALREADY_SET}: {status.text!r}")
    advice = f"; {parameter.fixed_advice}" if parameter.fixed_advice else ""
    return ToggleOutcome("unsupported", f"it can't be switched on this host: {status.text!r}{advice}")
