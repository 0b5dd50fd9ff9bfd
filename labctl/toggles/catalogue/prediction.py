"""Predicting from the catalogue what a host's kernel would do with a command line."""

import re
from collections.abc import Mapping

from labctl.model.facts import Facts
from labctl.toggles.catalogue.hosts import predates_mitigations
from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.catalogue.parameters import KernelParameter, requested_mode
from labctl.toggles.catalogue.rules import Override
from labctl.toggles.cmdline import SMT_ARGUMENT, CommandLine
from labctl.toggles.runtime.settings import SMT_ACTIVE


def smt_is_active(facts: Facts) -> bool:
    """Return True if sibling threads are running. Only a host without `smt/` is judged by its vulnerabilities."""
    if SMT_ACTIVE in facts.files:
        return facts.files[SMT_ACTIVE] == "1"
    if facts.smt:
        return facts.smt == "on" or facts.smt.isdecimal()
    texts = [vulnerability.text for vulnerability in facts.vulnerabilities.values()]
    return not texts or any("SMT vulnerable" in text for text in texts)


class Predictor:
    """Applies the catalogue's rules to command lines, for one host."""

    def __init__(self, facts: Facts, *, other_kernel: bool = False) -> None:
        """With `other_kernel`, `facts.kernel` is the kernel to boot, and the other facts come from the running one."""
        self.facts = facts
        self.other_kernel = other_kernel
        self.parameters = parameters_for(facts)
        self.found = CommandLine.parse(facts.cmdline)
        self.statuses = {name: parameter.read(facts) for name, parameter in self.parameters.items()}
        # A missing file says nothing about another kernel, or about a copied tree that has none of the files.
        is_bare_copy = facts.uid is None and not facts.vulnerabilities and not predates_mitigations(facts)
        self._missing_may_exist = other_kernel or is_bare_copy
        self._found_modes = self.effective_modes(self.found)

    def can_take_effect(self, parameter: KernelParameter, mode: str) -> bool:
        """Return True if this host has anything for the mode to act on."""
        state = self.statuses[parameter.name].state
        if state == "not_applicable":
            return mode in parameter.modes and parameter.modes[mode].works_if_unaffected
        if state == "missing":
            return self._missing_may_exist or parameter.may_be_unlisted(self.facts)
        return state != "fixed"

    def requested_modes(self, line: CommandLine) -> dict[str, str]:
        """Return the mode that a command line asks of each row."""
        return {name: requested_mode(parameter, self.parameters, line) for name, parameter in self.parameters.items()}

    def override_of(self, parameter: KernelParameter, requested: Mapping[str, str]) -> Override | None:
        """Return the rule by which the kernel gives a row another mode than the requested one, if there is one."""
        mode = requested[parameter.name]
        for override in parameter.overrides:
            source_mode = requested[override.source]
            if (
                source_mode in override.source_modes
                and mode != override.mode
                and (not override.replaces or mode in override.replaces)
                and self.can_take_effect(self.parameters[override.source], source_mode)
                and override.hosts.matches(self.facts)
            ):
                return override
        return None

    def effective_modes(self, line: CommandLine) -> dict[str, str]:
        """Return the mode that the kernel would give each row."""
        requested = self.requested_modes(line)
        effective = {}
        for name, parameter in self.parameters.items():
            override = self.override_of(parameter, requested)
            mode = override.mode if override else requested[name]
            effective[name] = "on" if mode in parameter.modes and parameter.modes[mode].same_as_on else mode
        return effective

    def changed_modes(self, line: CommandLine) -> dict[str, str]:
        """Return the new mode of each row that booting this line would change, and of `smt`."""
        changed = {}
        for name, after in self.effective_modes(line).items():
            parameter, before, status = self.parameters[name], self._found_modes[name], self.statuses[name]
            if before == "on" and status.state == "off" and not parameter.explicit_mode(self.found):
                # This kernel has it off by default, and only its own argument changes that.
                if not parameter.explicit_mode(line):
                    continue
                before = "off"
            if before == after or not self.can_take_effect(parameter, after):
                continue
            # The status text of a special mode also passes for the usual one, so it can't rule out that change.
            returns_to_usual = after in ("on", "default") and before not in ("on", "default")
            is_visible = after in parameter.modes and not parameter.modes[after].hidden
            if returns_to_usual or not is_visible or not parameter.shows_mode(after, status):
                changed[name] = after
        if smt := self.changed_smt(line):
            changed["smt"] = smt
        return changed

    def changed_smt(self, line: CommandLine) -> str | None:
        """Return `on` or `off` if booting this line would switch SMT.

        Unless an argument that concerns SMT is added or removed, labctl keeps SMT as it was found.
        """
        removes = any(re.search(SMT_ARGUMENT, argument) for argument in self.found.missing_from(line))
        adds = any(re.search(SMT_ARGUMENT, argument) for argument in line.missing_from(self.found))
        if not removes and not adds:
            return None
        if self._turns_smt_off(line):
            return "off" if smt_is_active(self.facts) else None
        return "on" if removes and self.facts.smt in ("off", "forceoff", None) else None

    def mode_turns_smt_off(self, parameter: KernelParameter, mode: str) -> bool:
        """Return True if the kernel turns SMT off for this mode on this CPU."""
        return mode in parameter.modes and parameter.modes[mode].nosmt and self._needs_smt_off(parameter)

    def _turns_smt_off(self, line: CommandLine) -> bool:
        if line.value("nosmt") is not None:
            return True
        options = (line.value("mitigations") or "").split(",")
        wherever_needed = "nosmt" in options and "no_cross_thread" not in options
        return any(
            self.mode_turns_smt_off(self.parameters[name], mode)
            or (wherever_needed and mode != "off" and self._needs_smt_off(self.parameters[name]))
            for name, mode in self.effective_modes(line).items()
        )

    def _needs_smt_off(self, parameter: KernelParameter) -> bool:
        if not parameter.needs_smt_off:
            return False
        if self.statuses[parameter.name].state == "missing":
            return self._missing_may_exist
        return parameter.needs_smt_off.matches(self.facts)
