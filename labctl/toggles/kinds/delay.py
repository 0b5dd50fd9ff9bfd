"""`syscall_delay`, a simulated mitigation that adds a known time to each system call of a process."""

from collections.abc import Mapping

from labctl.model.facts import Facts
from labctl.model.toggle_names import SYSCALL_DELAY
from labctl.toggles.kinds.base import ObservedState, ProfileDraft, RawValue, Toggle, ToggleKind, by_name, fold_value
from labctl.toggles.plans import ProfilePlan, ToggleOutcome
from labctl.toggles.runtime.seccomp import knows_architecture
from labctl.units import format_short_time, parse_short_time

_LONGEST_NS = 20_000
"""A longer filter no longer fits the CPU's caches, and its time varies."""


class DelayKind(ToggleKind):
    """The `syscall_delay` toggle. Its seccomp filter is calibrated and verified by `SyscallDelays`."""

    via = "process"
    toggles = by_name(
        Toggle(
            SYSCALL_DELAY,
            via,
            "Simulates a mitigation, by adding a time to each system call of the server",
            ("off", "200ns", "1us"),
            free_form="any time up to `20us`",
        )
    )

    def parse(self, toggle: Toggle, value: RawValue) -> str:
        nanoseconds = 0 if fold_value(value) == "off" else parse_short_time(value)
        if nanoseconds > _LONGEST_NS:
            raise ValueError(f"{toggle.name} can be at most {format_short_time(_LONGEST_NS)}, not {value}")
        return format_short_time(nanoseconds) if nanoseconds else "off"

    def plan(self, toggles: Mapping[str, str], draft: ProfileDraft) -> None:
        for name, value in toggles.items():
            if value == "off":
                draft.outcomes[name] = ToggleOutcome("no_effect", "nothing is simulated")
            elif not knows_architecture(draft.facts.arch):
                reason = f"labctl doesn't know the number of the seccomp system call on {draft.facts.arch}"
                draft.outcomes[name] = ToggleOutcome("unsupported", reason)
            else:
                draft.outcomes[name] = ToggleOutcome("changes", "a simulation: a seccomp filter slows each system call")
                draft.process[name] = draft.differences[name] = value

    def observe(self, plan: ProfilePlan, now: Facts, state: ObservedState) -> None:
        if delay := plan.target.process.get(SYSCALL_DELAY):
            state.settings[SYSCALL_DELAY] = delay
