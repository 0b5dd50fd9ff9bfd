"""Checking that a host is in a profile's state, and describing that state. It does no I/O."""

from labctl.model.facts import Facts
from labctl.model.results import HostState
from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.cmdline import CommandLine
from labctl.toggles.exposure import gaps, unmitigated
from labctl.toggles.kinds.base import ObservedState
from labctl.toggles.kinds.registry import KINDS
from labctl.toggles.plans import ProfilePlan


def mismatches(plan: ProfilePlan, found: Facts, now: Facts) -> list[str]:
    """Return a message for each way in which the host is not as planned. `found` is the host before any change."""
    return [message for kind in KINDS for message in kind.mismatches(plan, found, now)]


def host_state(plan: ProfilePlan, now: Facts) -> HostState:
    """Return the state to store with a run. It comes from what the host shows, not from what was asked for.

    Only where the host shows nothing does the command line count.
    """
    state = ObservedState()
    host_gaps = gaps(now, {})
    for kind in KINDS:
        kind.observe(plan, now, state)
    return HostState(
        toggles=plan.in_effect,
        protections=state.protections,
        settings=state.settings,
        vulnerabilities={name: vulnerability.text for name, vulnerability in now.vulnerabilities.items()},
        exposed=unmitigated(host_gaps),
        kernel=now.kernel or "",
        cmdline=str(CommandLine.parse(now.cmdline)),
        unverified=tuple(toggle.name for toggle in plan.toggles if toggle.name in state.unverified),
        gaps=host_gaps,
    )


def visible_levels(facts: Facts) -> dict[str, int]:
    """Return the level of each mitigation whose state the host shows: 0 off, 1 on, 2 stronger than usual."""
    levels = {}
    for name, parameter in parameters_for(facts).items():
        level = parameter.read(facts).level
        if parameter.protects and level is not None:
            levels[name] = level
    return levels
