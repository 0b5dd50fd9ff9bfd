"""What a toggle's name says about it. Reports use this, since the toggles themselves take long to import."""

SYSCALL_DELAY = "syscall_delay"
"""The toggle that simulates a mitigation."""

IRQ = "irq"
"""The toggle that moves network interrupts."""

IGNORED = "ignored"
"""In `HostState.settings`, the value of a server setting that the server accepted but does not have."""


def is_extra_setting(name: str) -> bool:
    """Return True for a toggle whose setting on the host is looked at only if some profile names it."""
    return name == IRQ or name.startswith(("sysctl.", "custom."))


def is_case_toggle(name: str) -> bool:
    """Return True for a server or workload toggle, which changes how a case is run and not the host."""
    return name.startswith(("server.", "workload."))
