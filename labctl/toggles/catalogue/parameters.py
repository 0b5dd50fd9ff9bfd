"""`KernelParameter` and its parts: which arguments set a kernel parameter, and how a host shows its state.

The catalogue is a table for each architecture, so a `KernelParameter` is also called a row, and its fields columns. An
argument is one word of the kernel command line, such as `nopti`. A mode is one value of a parameter's toggle.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from labctl.model.facts import Facts
from labctl.toggles.catalogue.hosts import HostCondition
from labctl.toggles.catalogue.rules import Gap, Override, Unsupported, Variant, VectorRule
from labctl.toggles.cmdline import CommandLine, name_of, normalise

ATTACK_VECTORS = ("user_kernel", "user_user", "guest_host", "guest_guest", "cross_thread")
"""The attack vectors that `mitigations=auto,no_VECTOR` can leave open."""

State = Literal["missing", "not_applicable", "fixed", "off", "strong", "on", "hidden"]
"""See `StatusPatterns`. `hidden` means that it can be switched, but the host does not show whether it is on."""

_LEVELS = {"off": 0, "on": 1, "strong": 2}
# These concern mitigations but belong to no single row.
_GENERAL_ARGUMENTS = ("mitigations", "nosmt", "noibrs", "noibpb")


@dataclass(frozen=True)
class Mode:
    """One value of a boot toggle."""

    arguments: str
    """The kernel arguments that select it, separated by spaces. Empty if the kernel does this by default."""
    pattern: str = ""
    """Matches the status text while this mode is active. Without one, any sign that the mitigation is on will do."""
    needs_one_of: tuple[str, ...] = ()
    """CPU flags or vendors, of which the host must have one."""
    works_if_unaffected: bool = False
    """Whether it takes effect even on a CPU that is not affected."""
    hidden: bool = False
    """Whether the status text fails to tell it from other modes."""
    requires: Mapping[str, str] = field(default_factory=dict)
    """Modes of other parameters, without which the kernel ignores this one."""
    nosmt: bool = False
    """Whether it turns SMT off, on the hosts of `KernelParameter.needs_smt_off`."""
    same_as_on: str = ""
    """Why it does no more than `on`, if that is so."""
    selectable: bool = True
    """False for a mode that only attack vectors bring about. It is not a value of the toggle."""

    def is_unavailable(self, facts: Facts) -> bool:
        """Return True if the host's CPU is known to have none of the flags or vendors that this mode needs."""
        if not self.needs_one_of or not facts.flags:
            return False
        return {*facts.flags, facts.vendor}.isdisjoint(self.needs_one_of)


@dataclass(frozen=True, kw_only=True)
class StatusPatterns:
    """Regular expressions that classify a status text. They are tried in this order; an empty one never matches."""

    missing: str = ""
    """The kernel is older than the mitigation."""
    not_applicable: str = "^Not affected$"
    """There is nothing to switch on this CPU."""
    fixed: str = "^Unknown"
    """The command line can't change it, for example because a hypervisor or the microcode decides."""
    off: str = "^Vulnerable"
    strong: str = ""
    """It is on, in a stronger mode than the usual one."""
    on: str = "^Mitigation"

    def classify(self, text: str) -> State:
        """Return the state whose pattern matches first, or `hidden` if none does."""
        patterns: dict[State, str] = {
            "missing": self.missing,
            "not_applicable": self.not_applicable,
            "fixed": self.fixed,
            "off": self.off,
            "strong": self.strong,
            "on": self.on,
        }
        for state, pattern in patterns.items():
            if pattern and re.search(pattern, text):
                return state
        return "hidden"


@dataclass(frozen=True)
class MitigationStatus:
    """The state of one kernel parameter on a host, and the status text that shows it."""

    state: State
    text: str

    @property
    def level(self) -> int | None:
        """0 for off, 1 for on, 2 for stronger than usual, and None in any other state."""
        return _LEVELS.get(self.state)


@dataclass(frozen=True, kw_only=True)
class KernelParameter:
    """One row of the catalogue: a mitigation or CPU feature that the kernel's command line switches."""

    name: str
    """The name of its toggle. The history stores this name, so it must never change."""
    summary: str = ""
    """One line for the manual and the TUI. Of rows with the same name, only the first needs one."""

    # How it is set.
    modes: Mapping[str, Mode]
    """By the toggle's value. Every row has `off` and `on`."""
    off_aliases: str = ""
    """Other arguments that turn it off, separated by spaces."""
    unsupported: tuple[Unsupported, ...] = ()
    variants: tuple[Variant, ...] = ()
    """Other values of its columns on some hosts. `parameters_for` applies them, in order."""

    # How a host shows it.
    file: str | None = None
    """Its file in /sys/devices/system/cpu/vulnerabilities, whose content is the status text."""
    borrows_file: bool = False
    """Whether that file is named after another row's vulnerability."""
    repeated_in: tuple[str, ...] = ()
    """Other files that repeat its status."""
    unlisted_on: HostCondition | None = None
    """Hosts that may have the mitigation although their kernels have no `vulnerabilities/` at all."""
    flag: str = ""
    """A CPU flag. If set, ` (flag NAME)` follows the file's text. With no file: `flag NAME` or `no flag NAME`."""
    status: StatusPatterns = StatusPatterns()
    fixed_advice: str = ""
    """What to do instead where its state is `fixed`."""
    techniques: Mapping[str, str] = field(default_factory=dict)
    """Patterns that tell its techniques apart. A technique that covers another must match that one's pattern too."""
    gaps: tuple[Gap, ...] = ()

    # How it is coupled to other rows. See also `Mode.requires`.
    shared_mechanism: str = ""
    """Rows with the same value share one mechanism, and the kernel keeps all of them on while any is on."""
    shared_costs: Mapping[str, str] = field(default_factory=dict)
    """Work that other rows may do too, each with a pattern for the status text. Its cost stays while any does it."""
    depends_on: str = ""
    """Another row. That one's own argument for off turns this one off too."""
    provided_by_parent: str = ""
    """Matches the status text while the row of `depends_on` gives the protection, and there is nothing to switch."""
    needs_feature: str = ""
    """The row of a CPU feature, without which the CPU is not affected."""
    overrides: tuple[Override, ...] = ()
    """How the modes of other rows replace this one's. The first that applies counts."""
    vector_rules: tuple[VectorRule, ...] = ()
    """What the attack vectors of `mitigations=` do to it. The first that applies counts."""
    needs_smt_off: HostCondition | None = None
    """The hosts on which its `nosmt` modes and `mitigations=auto,nosmt` turn SMT off."""

    protects: bool = True
    """False for a CPU feature that is not a mitigation itself."""
    on_by_default: bool = False
    """Whether the kernel always turns it on for an affected CPU, with no need for microcode."""
    follows_mitigations: bool = True
    """False if `mitigations=` does nothing to it."""
    survives_all_off: bool = False
    """Whether it may stay on under `mitigations=off` for reasons that the host does not show."""
    older_than_mitigations: bool = False
    """Whether kernels that predate `mitigations=` can have it."""

    @property
    def vulnerability(self) -> str:
        """The name of what is exposed while it is off."""
        return self.file if self.file and not self.borrows_file else self.name

    @property
    def values(self) -> tuple[str, ...]:
        """The modes that its toggle accepts."""
        return tuple(name for name, mode in self.modes.items() if mode.selectable)

    def may_be_unlisted(self, facts: Facts) -> bool:
        """Return True if the host may have this mitigation without a file for it."""
        return not facts.vulnerabilities and self.unlisted_on is not None and self.unlisted_on.matches(facts)

    def why_unsupported(self, mode: str, facts: Facts) -> str | None:
        """Return why a host's CPU or kernel can't be in this mode, or None if nothing is known against it."""
        if self.modes[mode].is_unavailable(facts):
            return f"it needs {self.modes[mode].needs_one_of[0]}, which this CPU or microcode lacks"
        return next(
            (rule.reason for rule in self.unsupported if mode in rule.modes and rule.hosts.matches(facts)), None
        )

    def is_set_by(self, argument: str) -> bool:
        """Return True if the argument sets this parameter, to any value."""
        return name_of(argument) in self._argument_names

    def is_turned_off_by(self, argument: str) -> bool:
        """Return True if the argument is one of this parameter's own ways to say off."""
        return normalise(argument) in self._off_arguments

    def vector_rule(self, mitigations: str | None) -> VectorRule | None:
        """Return the rule for attack vectors that applies under this value of `mitigations=`, if any."""
        options = (mitigations or "").split(",")
        return next((rule for rule in self.vector_rules if all(f"no_{name}" in options for name in rule.vectors)), None)

    def mode_under(self, mitigations: str | None) -> str:
        """Return the mode that this value of `mitigations=` gives it, if it has no argument of its own."""
        if not self.protects:
            return "default"
        if not mitigations or not self.follows_mitigations:
            return "on"
        if mitigations.partition(",")[0] == "off":
            return "off"
        rule = self.vector_rule(mitigations)
        return rule.mode if rule else "on"

    def is_weakened_by(self, mitigations: str | None) -> bool:
        """Return True if this value of `mitigations=` turns it off, wholly or in part."""
        return self.mode_under(mitigations) not in ("on", "default")

    def explicit_mode(self, line: CommandLine) -> str | None:
        """Return the mode that its own arguments on a command line select, or None if it has none there.

        An argument that the catalogue does not know is returned as it is.
        """
        arguments = [normalise(argument) for argument in line.arguments if self.is_set_by(argument)]
        if not arguments:
            return None
        if not self._off_arguments.isdisjoint(arguments):
            return "off"
        last = arguments[-1]
        return next((name for name, mode in self.modes.items() if mode.arguments == last), last)

    def read(self, facts: Facts) -> MitigationStatus:
        """Return its state on a host."""
        if not self.file and not self.flag:
            return MitigationStatus("hidden", "the kernel does not report it")
        text = self._status_text(facts)
        if text is None:
            return MitigationStatus("missing", f"no vulnerabilities/{self.file}" if self.file else "no CPU flags")
        return MitigationStatus(self.status.classify(text), text)

    def shows_mode(self, mode: str, status: MitigationStatus) -> bool:
        """Return True if the status is what the kernel reports in this mode."""
        if mode == "off":
            return status.state == "off"
        return bool(status.level) and bool(re.search(self.modes[mode].pattern, status.text))

    def _status_text(self, facts: Facts) -> str | None:
        has_flag = self.flag in facts.flags
        if not self.file:
            if not facts.flags:
                return None
            return f"flag {self.flag}" if has_flag else f"no flag {self.flag}"
        text = facts.vulnerabilities[self.file].text if self.file in facts.vulnerabilities else None
        return f"{text or 'Unlisted'} (flag {self.flag})" if has_flag else text

    @cached_property
    def _off_arguments(self) -> frozenset[str]:
        return frozenset([*self.modes["off"].arguments.split(), *self.off_aliases.split()])

    @cached_property
    def _argument_names(self) -> frozenset[str]:
        mode_arguments = [argument for mode in self.modes.values() for argument in mode.arguments.split()]
        return frozenset(map(name_of, [*self._off_arguments, *mode_arguments]))


Parameters = Mapping[str, KernelParameter]
"""The rows that apply to one host, by name."""


def is_mitigation_argument(argument: str, parameters: Parameters) -> bool:
    """Return True if the argument sets a row of the catalogue, or mitigations in general."""
    if name_of(argument) in _GENERAL_ARGUMENTS:
        return True
    return any(parameter.is_set_by(argument) for parameter in parameters.values())


def requested_mode(parameter: KernelParameter, parameters: Parameters, line: CommandLine) -> str:
    """Return the mode that a whole command line asks of a parameter.

    With no argument that concerns it, that is `on` for a mitigation and `default` for a CPU feature.
    """
    if parameter.depends_on and parameters[parameter.depends_on].explicit_mode(line) == "off":
        return "off"
    return parameter.explicit_mode(line) or parameter.mode_under(line.value("mitigations"))
