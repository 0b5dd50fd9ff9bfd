"""Runtime toggles, which are written to files of the running kernel: SMT, huge pages and CPU frequency."""

import re
from collections.abc import Mapping

from labctl.hosts.facts.read import CPU
from labctl.model.facts import Facts
from labctl.text import suggestion
from labctl.toggles.cmdline import SMT_ARGUMENT
from labctl.toggles.kinds.base import (
    ALREADY_SET,
    ObservedState,
    ProfileDraft,
    RawValue,
    Toggle,
    ToggleKind,
    by_name,
    fold_value,
)
from labctl.toggles.plans import ProfilePlan, SettingWrite, ToggleOutcome
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.runtime.cpusets import emptied_without_smt
from labctl.toggles.runtime.settings import (
    CPUFREQ_BOOST,
    PATHS,
    setting_mismatches,
    settings_as_found,
    values_at,
    values_of,
)
from labctl.units import format_size, parse_size

# For each setting, a pattern for the kernel arguments that set it at boot. `offline` and `cpusets` have none.
_BOOT_ARGUMENTS = {
    "smt": SMT_ARGUMENT,
    "offline": "",
    "cpusets": "",
    "governor": "pstate|cpufreq",
    "energy_preference": "pstate|cpufreq",
    "turbo": "pstate|cpufreq",
    "thp": "^transparent_hugepage",
    "hugepages": "hugepages|^mem=",
}
_THP_SYNONYMS = {"on": "always", "off": "never"}
_CPUFREQ_TOGGLES = ("governor", "turbo")
_DEFAULT_HUGEPAGE_BYTES = 2 << 20
_MAX_HUGEPAGE_SHARE = 0.9


class RuntimeKind(ToggleKind):
    """The toggles for settings in /sys and /proc/sys. A profile keeps those that it does not set as they were found."""

    via = "runtime"
    toggles = by_name(
        Toggle("smt", via, "Sibling threads. Turning them off closes the attacks across threads", ("off", "on")),
        Toggle("thp", via, "Transparent huge pages", ("always", "madvise", "never")),
        Toggle("hugepages", via, "Reserved huge pages", ("off",), 'a number of pages, or a size such as "8GB"'),
        Toggle("governor", via, "The CPU frequency governor", ("performance", "powersave"), "any that the host has"),
        Toggle("turbo", via, "Turbo frequencies", ("off", "on")),
    )

    def parse(self, toggle: Toggle, value: RawValue) -> str:
        keyword = fold_value(value)
        if toggle.name == "hugepages":
            return "off" if keyword == "off" else _parse_hugepages(toggle, str(value).strip().lower())
        if toggle.name == "thp" and keyword in _THP_SYNONYMS:
            return _THP_SYNONYMS[keyword]
        if toggle.name == "governor" and keyword not in ("on", "off") and re.fullmatch("[a-z][a-z_]{0,30}", keyword):
            return keyword
        return super().parse(toggle, value)

    def plan(self, toggles: Mapping[str, str], draft: ProfileDraft) -> None:
        writes = []
        for name, value in toggles.items():
            if result := _outcome_without_write(name, value, draft.facts):
                draft.outcomes[name] = result
                continue
            write = _write_for(name, value, draft.facts)
            writes.append(write)
            if set(values_at(write.path, draft.facts.files).values()) == {write.value}:
                draft.outcomes[name] = ToggleOutcome("no_effect", ALREADY_SET)
            else:
                current = self.current_value(name, draft.facts) or "unknown"
                draft.outcomes[name] = ToggleOutcome("changes", f"currently {current}")
        changed = draft.add_writes(writes)
        if "smt" in changed:
            draft.new_modes["smt"] = changed["smt"]
        as_found = settings_as_found(draft.facts.files)
        draft.inherit_settings((write for write in as_found if _can_keep(write.setting, changed)), _BOOT_ARGUMENTS)

    def mismatches(self, plan: ProfilePlan, found: Facts, now: Facts) -> list[str]:
        writes = [write for write in plan.target.writes if write.setting in self.toggles]
        return setting_mismatches(writes, now.files, required=True)

    def observe(self, plan: ProfilePlan, now: Facts, state: ObservedState) -> None:
        state.protections["nosmt"] = int(now.smt in ("off", "forceoff"))
        for name in self.toggles:
            if name != "smt" and (value := self.current_value(name, now)):
                state.settings[name] = value

    def choices(self, facts: Facts, preflight: Preflight) -> dict[str, tuple[str, ...]]:
        choices = super().choices(facts, preflight)
        choices["hugepages"] = ("off", "128MB", "1GB", "8GB")
        if governors := _available_governors(facts):
            choices["governor"] = governors
        return choices

    def current_value(self, name: str, facts: Facts) -> str | None:
        if name != "turbo":
            return ", ".join(sorted(set(values_of(name, facts.files).values()))) or None
        if facts.turbo is None:
            return None
        return "on" if facts.turbo else "off"


def _can_keep(setting: str, changed: Mapping[str, str]) -> bool:
    """Return False for a setting that follows from one of the changed ones, and so can't stay as it was found."""
    if setting == "cpusets":
        return changed.get("smt") != "off"
    return setting != "energy_preference" or "governor" not in changed


def _parse_hugepages(toggle: Toggle, text: str) -> str:
    """Return a number of pages, or a size with its unit, in its standard spelling."""
    error = ValueError(f"hugepages can't be {text!r}; give off, {toggle.free_form}")
    try:
        parse_size(text)
    except ValueError as cause:
        raise error from cause
    has_unit = text[-1].isalpha()
    if not (text.isdecimal() or has_unit):
        raise error
    return text.replace(" ", "").upper()


def _outcome_without_write(name: str, value: str, facts: Facts) -> ToggleOutcome | None:
    """Return the outcome of a toggle whose value can't be written on this host, or None if it can."""
    if name == "smt" and facts.smt in ("notsupported", "notimplemented", "forceoff"):
        if value == "off" and facts.smt != "notimplemented":
            return ToggleOutcome("no_effect", f"{ALREADY_SET}: smt/control reads {facts.smt}")
        return ToggleOutcome("unsupported", f"it can't be switched on this host: smt/control reads {facts.smt}")
    if (name, value) == ("smt", "off") and (emptied := emptied_without_smt(facts.files)):
        problem = f"it would leave the cpuset {emptied[0]} without a CPU, and the kernel would move its tasks for good"
        return ToggleOutcome("unsupported", f"{problem}; give that set another CPU, or use cmdline=nosmt")

    # A copied tree may just lack the file. Many hosts have no cpufreq, though, so that is never assumed.
    is_copied_tree = facts.uid is None
    if not values_of(name, facts.files) and (not is_copied_tree or name in _CPUFREQ_TOGGLES):
        note = ", as is usual in a guest" if facts.guest and name in _CPUFREQ_TOGGLES else ""
        return ToggleOutcome("unsupported", f"the kernel offers no such control{note}")

    if name == "hugepages" and facts.memory_bytes:
        size = _hugepage_count(value, facts) * _hugepage_bytes(facts)
        if size > _MAX_HUGEPAGE_SHARE * facts.memory_bytes:
            sizes = f"{format_size(size)} of the host's {format_size(facts.memory_bytes)}"
            return ToggleOutcome("unsupported", f"it would take {sizes}; the limit is {_MAX_HUGEPAGE_SHARE:.0%}")
    if name == "governor" and (governors := _available_governors(facts)) and value not in governors:
        return ToggleOutcome("unsupported", f"the host has no such governor; {suggestion(value, governors)}")
    return None


def _write_for(name: str, value: str, facts: Facts) -> SettingWrite:
    if name == "turbo":
        path = next(iter(values_of(name, facts.files)))
        # cpufreq's file says whether turbo is on, and intel_pstate's whether it is off.
        value_for_one = "on" if path == CPUFREQ_BOOST else "off"
        return SettingWrite(name, path, "1" if value == value_for_one else "0")
    if name == "hugepages":
        return SettingWrite(name, PATHS[name][0], str(_hugepage_count(value, facts)))
    return SettingWrite(name, PATHS[name][0], value)


def _hugepage_bytes(facts: Facts) -> int:
    return facts.hugepage_bytes or _DEFAULT_HUGEPAGE_BYTES


def _hugepage_count(value: str, facts: Facts) -> int:
    """Return the number of pages that a value of `hugepages` asks for. A size is rounded up."""
    if value == "off":
        return 0
    if value.isdecimal():
        return int(value)
    page_bytes = _hugepage_bytes(facts)
    return (parse_size(value) + page_bytes - 1) // page_bytes


def _available_governors(facts: Facts) -> tuple[str, ...]:
    return tuple(facts.files.get(f"{CPU}/cpufreq/policy0/scaling_available_governors", "").split())
