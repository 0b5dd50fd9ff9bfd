"""Toggles that harden one process and its children through prctl, and need no privilege."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labctl.hosts.facts.read import Facts
from labctl.toggles.planning.records import ToggleOutcome

_PRCTL_CALL = {"x86_64": 157, "i686": 172, "aarch64": 167, "riscv64": 167, "ppc64": 171, "ppc64le": 171, "s390x": 172}
# These name what becomes of speculation: 2 enables it, 4 disables it, and 8 disables it for good.
_PRCTL_VALUE = {"off": 2, "on": 4, "force": 8}
# Perl is on hosts that have no Python. It passes a string as a pointer, hence the additions. 53 sets the control.
_WRAPPER = (
    "$n = shift; for (split /,/, shift) { ($which, $value) = split /=/;"
    ' syscall($n+0, 53, $which+0, $value+0, 0, 0) == 0 or die "labctl: prctl $_: $!\\n" }'
    ' exec { $ARGV[0] } @ARGV or die "$ARGV[0]: $!\\n"'
)


@dataclass(frozen=True)
class PrctlControl:
    number: int
    line: str
    """In /proc/PID/status."""
    switch: str
    """The boot toggle that decides whether a process may choose."""
    file: str
    texts: Mapping[str, str]
    """What the line reads for each value, where a process may choose."""
    always: str
    not_affected: str
    by_file: Mapping[str, str]
    """The line of an ordinary process, by patterns for `file`, where the line itself is not to be had."""

    def ordinary(self, facts: Facts) -> str | None:
        """What the line reads for a process that asked for nothing."""
        if self.line in facts.speculation:
            return facts.speculation[self.line]
        if self.file not in facts.vulnerabilities:
            return None
        text = facts.vulnerabilities[self.file].text
        return next((line for pattern, line in self.by_file.items() if re.search(pattern, text)), "unsupported")

    def hardened(self, line: str | None) -> bool:
        return line in (self.texts["on"], self.texts["force"], self.always)


CONTROLS = {
    "process_ssbd": PrctlControl(
        0,
        "Speculation_Store_Bypass",
        "spec_store_bypass",
        "spec_store_bypass",
        {"off": "thread vulnerable", "on": "thread mitigated", "force": "thread force mitigated"},
        always="globally mitigated",
        not_affected="not vulnerable",
        by_file={"^Not aff": "not vulnerable", "via prctl": "thread vulnerable", "^Mitigation": "globally mitigated"},
    ),
    "process_stibp": PrctlControl(
        1,
        "SpeculationIndirectBranch",
        "spectre_v2_user",
        "spectre_v2",
        {"off": "conditional enabled", "on": "conditional disabled", "force": "conditional force disabled"},
        always="always disabled",
        not_affected="not affected",
        by_file={"^Not aff": "not affected", "conditional": "conditional enabled", "always-on": "always disabled"},
    ),
}


def plan_process_toggle(name: str, value: str, facts: Facts, effects: Mapping[str, str]) -> ToggleOutcome:
    """`effects` are the modes that the same profile gives to boot switches."""
    control = CONTROLS[name]
    line = control.ordinary(facts)
    if line == control.not_affected:
        return "no_effect", "the CPU is not affected"
    if effects.get(control.switch) == "off":
        if value == "off":
            return "no_effect", f"the profile turns {control.switch} off for all processes"
        return "unsupported", f"the profile turns {control.switch} off, and then no process can ask for it"
    if control.switch in effects:
        line = control.always if effects[control.switch] == "force" else control.texts["off"]
    if line is None and facts.uid is None:
        return ("no_effect", "it is off unless asked for") if value == "off" else ("changes", "if the kernel offers it")
    if control.hardened(line) == (value != "off"):
        return "no_effect", f"already so: {control.line} reads {line!r}"
    if line not in (control.texts["off"], control.texts["on"]):
        shown = f"{control.line} reads {line!r}" if line else "the kernel is too old"
        return "unsupported", f"a process has no choice here ({shown}); that needs microcode and {control.switch}=prctl"
    if (facts.arch or "x86_64") not in _PRCTL_CALL:
        return "unsupported", f"labctl doesn't know the number of the prctl call on {facts.arch}"
    return "changes", "the server is started under prctl"


def wrap(argv: Sequence[str], toggles: Mapping[str, str], arch: str | None) -> list[str]:
    """A command that sets the toggles and then becomes `argv`, with the same process id."""
    if not toggles:
        return list(argv)
    requests = ",".join(f"{CONTROLS[name].number}={_PRCTL_VALUE[value]}" for name, value in toggles.items())
    return ["perl", "-e", _WRAPPER, str(_PRCTL_CALL[arch or "x86_64"]), requests, *argv]


def process_mismatches(status: str, toggles: Mapping[str, str], facts: Facts) -> list[str]:
    """Wanted against found, from a process's status. What no toggle sets must be as in any other process."""
    found = dict(re.findall(r"(?m)^(Speculation\w+):\s*(.*)", status))
    mismatches = []
    for name, control in CONTROLS.items():
        if control.line in facts.speculation:
            wanted = control.texts[toggles[name]] if name in toggles else facts.speculation[control.line]
            if found.get(control.line) != wanted:
                mismatches.append(f"{name}: wanted {wanted!r}, found {found.get(control.line, 'nothing')!r}")
    return mismatches
