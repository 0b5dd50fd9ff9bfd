"""Starting a process under prctl's speculation controls, and checking them in /proc/PID/status."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labctl.hosts.script_files import perl_command
from labctl.model.facts import Facts

_SYSCALL_NUMBERS = {
    "x86_64": 157,
    "i686": 172,
    "aarch64": 167,
    "riscv64": 167,
    "ppc64": 171,
    "ppc64le": 171,
    "s390x": 172,
}
# PR_SPEC_ENABLE, PR_SPEC_DISABLE and PR_SPEC_FORCE_DISABLE. They speak of speculation, so hardening `on` is DISABLE.
_PRCTL_VALUES = {"off": 2, "on": 4, "force": 8}


@dataclass(frozen=True, kw_only=True)
class PrctlControl:
    """One speculation control of prctl, and how the kernel reports it."""

    number: int
    """Its PR_SPEC_* constant."""
    boot_toggle: str
    """The boot toggle that decides whether a process may choose."""
    status_field: str
    """Its field in /proc/PID/status. A status is the text of that field."""
    status_by_value: Mapping[str, str]
    """The status for each value of the toggle, on a host where a process may choose."""
    status_always_on: str
    """The status on a host that hardens every process."""
    status_not_affected: str
    file: str
    """Its file in `vulnerabilities/`."""
    status_by_file: Mapping[str, str]
    """The default status, by patterns for the text of `file`. Used when /proc/PID/status lacks the field."""

    def default_status(self, facts: Facts) -> str | None:
        """Return the status of a process that has not called prctl, or None if it is unknown."""
        if self.status_field in facts.speculation:
            return facts.speculation[self.status_field]
        if self.file not in facts.vulnerabilities:
            return None
        for pattern, status in self.status_by_file.items():
            if re.search(pattern, facts.vulnerabilities[self.file].text):
                return status
        return "unsupported"

    def is_hardened(self, status: str | None) -> bool:
        """Return True if a process with this status is protected."""
        return status in (self.status_by_value["on"], self.status_by_value["force"], self.status_always_on)


CONTROLS = {
    "process_ssbd": PrctlControl(
        number=0,
        boot_toggle="spec_store_bypass",
        status_field="Speculation_Store_Bypass",
        status_by_value={"off": "thread vulnerable", "on": "thread mitigated", "force": "thread force mitigated"},
        status_always_on="globally mitigated",
        status_not_affected="not vulnerable",
        file="spec_store_bypass",
        status_by_file={
            "^Not aff": "not vulnerable",
            "via prctl": "thread vulnerable",
            "^Mitigation": "globally mitigated",
        },
    ),
    "process_stibp": PrctlControl(
        number=1,
        boot_toggle="spectre_v2_user",
        status_field="SpeculationIndirectBranch",
        status_by_value={
            "off": "conditional enabled",
            "on": "conditional disabled",
            "force": "conditional force disabled",
        },
        status_always_on="always disabled",
        status_not_affected="not affected",
        file="spectre_v2",
        status_by_file={
            "^Not aff": "not affected",
            "conditional": "conditional enabled",
            "always-on": "always disabled",
        },
    ),
}
"""By the name of the toggle."""


def prctl_syscall_number(arch: str | None) -> int | None:
    """Return the number of the prctl system call, or None if labctl does not know it. No `arch` means x86_64."""
    return _SYSCALL_NUMBERS.get(arch or "x86_64")


def wrap(argv: Sequence[str], toggles: Mapping[str, str], arch: str | None) -> list[str]:
    """Return a command that sets the speculation controls and then executes `argv`, with the same process id."""
    requests = ",".join(
        f"{control.number}={_PRCTL_VALUES[toggles[name]]}" for name, control in CONTROLS.items() if name in toggles
    )
    if not requests:
        return list(argv)
    return perl_command("labctl.toggles.runtime", "prctl.pl", prctl_syscall_number(arch), requests, *argv)


def process_mismatches(status: str, toggles: Mapping[str, str], facts: Facts) -> list[str]:
    """Return a message for each control that is wrong in the text of a /proc/PID/status.

    A control that no toggle sets must be the same as in any other process.
    """
    fields = dict(re.findall(r"(?m)^(Speculation\w+):\s*(.*)", status))
    mismatches = []
    for name, control in CONTROLS.items():
        if control.status_field not in facts.speculation:
            continue
        wanted = control.status_by_value[toggles[name]] if name in toggles else facts.speculation[control.status_field]
        found = fields.get(control.status_field, "nothing")
        if found != wanted:
            mismatches.append(f"{name}: wanted {wanted!r}, found {found!r}")
    return mismatches
