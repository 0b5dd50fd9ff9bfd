"""What a toggle's name says about it. Reports use this, since the toggles themselves take long to import."""

SYSCALL_DELAY = "syscall_delay"
"""The toggle that simulates a mitigation."""

IGNORED = "ignored"
"""In `HostState.settings`, the value of a server setting that the server accepted but does not have."""


def is_case_toggle(name: str) -> bool:
    """Return True for a server or workload toggle, which changes how a case is run and not the host."""
    return name.startswith(("server.", "workload."))
