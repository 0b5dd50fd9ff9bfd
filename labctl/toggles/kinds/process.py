"""Process toggles, which harden one process and its children through prctl and need no privilege."""

from collections.abc import Mapping

from labctl.model.facts import Facts
from labctl.toggles.kinds.base import (
    ALREADY_SET,
    OFF_ON_FORCE,
    ObservedState,
    ProfileDraft,
    Toggle,
    ToggleKind,
    by_name,
)
from labctl.toggles.plans import ProfilePlan, ToggleOutcome
from labctl.toggles.runtime.prctl import CONTROLS, PrctlControl, prctl_syscall_number


class ProcessKind(ToggleKind):
    """The toggles that set prctl's speculation controls. `prctl.process_mismatches` verifies the process later."""

    via = "process"
    toggles = by_name(
        Toggle("process_ssbd", via, "Disables speculative store bypass, in the server only", OFF_ON_FORCE),
        Toggle("process_stibp", via, "Restricts branch speculation (STIBP, IBPB), in the server only", OFF_ON_FORCE),
    )

    def plan(self, toggles: Mapping[str, str], draft: ProfileDraft) -> None:
        for name, value in toggles.items():
            control = CONTROLS[name]
            boot_mode = draft.new_modes.get(control.boot_toggle)
            draft.outcomes[name] = result = _outcome(control, value, draft.facts, boot_mode)
            if result.outcome == "changes":
                draft.process[name] = value
                # `on` and `force` protect alike, so they count as the same state.
                draft.differences[name] = "set by prctl"

    def observe(self, plan: ProfilePlan, now: Facts, state: ObservedState) -> None:
        for name, control in CONTROLS.items():
            if value := plan.target.process.get(name):
                state.protections[name] = int(value != "off")
                if control.status_field not in now.speculation:
                    state.unverified.add(name)
            else:
                state.protections[name] = int(control.is_hardened(control.default_status(now)))

    def current_value(self, name: str, facts: Facts) -> str | None:
        control = CONTROLS[name]
        status = control.default_status(facts)
        if status in (None, control.status_not_affected):
            return None
        return "on" if control.is_hardened(status) else "off"


def hardening_changes_nothing(toggles: Mapping[str, str], facts: Facts) -> bool:
    """Return True if the toggles ask to harden a process, and none of those would change anything on this host."""
    outcomes = [_outcome(CONTROLS[name], value, facts, None) for name, value in toggles.items() if name in CONTROLS]
    return bool(outcomes) and all(result.outcome != "changes" for result in outcomes)


def _outcome(control: PrctlControl, value: str, facts: Facts, boot_mode: str | None) -> ToggleOutcome:
    """Decide what a process toggle would do. `boot_mode` is the profile's new mode for `control.boot_toggle`."""
    status = control.default_status(facts)
    if status == control.status_not_affected:
        return ToggleOutcome("no_effect", "the CPU is not affected")
    if boot_mode == "off":
        if value == "off":
            return ToggleOutcome("no_effect", f"the profile turns {control.boot_toggle} off for all processes")
        return ToggleOutcome("unsupported", f"the profile turns {control.boot_toggle} off, so no process can use it")
    if boot_mode == "force":
        status = control.status_always_on
    elif boot_mode:
        status = control.status_by_value["off"]

    is_copied_tree = facts.uid is None
    if status is None and is_copied_tree:
        if value == "off":
            return ToggleOutcome("no_effect", "it is off unless a process asks for it")
        return ToggleOutcome("changes", "if the kernel offers it")
    if control.is_hardened(status) == (value != "off"):
        return ToggleOutcome("no_effect", f"{ALREADY_SET}: {control.status_field} reads {status!r}")
    if status not in (control.status_by_value["off"], control.status_by_value["on"]):
        evidence = f"{control.status_field} reads {status!r}" if status else "the kernel is too old"
        return ToggleOutcome(
            "unsupported",
            f"a process has no choice on this host ({evidence}); that needs microcode and {control.boot_toggle}=prctl",
        )
    if prctl_syscall_number(facts.arch) is None:
        return ToggleOutcome("unsupported", f"labctl doesn't know the number of the prctl system call on {facts.arch}")
    return ToggleOutcome("changes", "the server is started under prctl")
