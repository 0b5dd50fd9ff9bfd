"""Telling tuning and simulations from mitigations, so that neither is ever called a real mitigation's cost."""

from dataclasses import replace

from labctl.analysis.exposure import changed_settings, weaker_protections
from labctl.model.results import Comparison, HostState
from labctl.model.toggle_names import SYSCALL_DELAY

_TUNING_TOGGLES = ("server", "workload", "sysctl", "custom", "irq", "thp", "hugepages", "governor", "turbo")
"""Toggles, and families of them, that have nothing to do with mitigations, unlike the kernel's version or PCID."""


def is_tuning_toggle(name: str) -> bool:
    """Return True if a toggle has nothing to do with mitigations."""
    return name.partition(".")[0] in _TUNING_TOGGLES


def classify(comparison: Comparison, state: HostState | None, baseline: HostState | None) -> Comparison:
    """Return the comparison with `tuning` and `simulated` set from the states of its two sides, if they are known."""
    if not state or not baseline:
        return comparison
    changed = changed_settings(state, baseline)
    return replace(comparison, tuning=_is_tuning(state, baseline), simulated=SYSCALL_DELAY in changed)


def _is_tuning(state: HostState, baseline: HostState) -> bool:
    """Return True if two states differ in tuning, or in any other setting while their protections are the same."""
    changed = changed_settings(state, baseline).keys() - {SYSCALL_DELAY}
    if any(map(is_tuning_toggle, changed)):
        return True
    return bool(changed) and has_same_protections(state, baseline)


def has_same_protections(state: HostState, baseline: HostState) -> bool:
    """Return True if no real protection is known or suspected to differ."""
    differ = weaker_protections(state, baseline) or weaker_protections(baseline, state)
    return not differ and state.unverified == baseline.unverified
