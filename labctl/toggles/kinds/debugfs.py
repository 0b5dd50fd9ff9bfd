"""`pti`, `ibrs`, `retpoline` and `ibpb` as runtime toggles, through the files that RHEL 6 and 7 have in debugfs."""

import re
from collections.abc import Mapping

from labctl.model.facts import Facts
from labctl.toggles.kinds.base import ALREADY_SET, ObservedState, ProfileDraft, ToggleKind
from labctl.toggles.plans import ProfilePlan, SettingWrite, ToggleOutcome
from labctl.toggles.runtime.settings import PATHS, setting_mismatches, settings_as_found, values_of

_SETTINGS = ("pti", "ibrs", "retpoline", "ibpb")
_BOOT_ARGUMENTS = dict.fromkeys(_SETTINGS, "mitigations|pti|spectre_v2|retbleed|noibrs|noibpb")

# The values in the files. All but ibrs_enabled hold only the first two.
_OFF, _ON = "0", "1"
_IBRS_KERNEL, _IBRS_ALWAYS, _IBRS_USER, _IBRS_ENHANCED = "1", "2", "3", "4"

FileValues = Mapping[str, str]
"""The value in each setting's file, by the setting's name."""


class DebugfsKind(ToggleKind):
    """Switches four boot toggles through debugfs, on hosts that need no reboot for them. It defines no toggles."""

    via = "runtime"

    def handles(self, name: str, draft: ProfileDraft) -> bool:
        if name not in _SETTINGS:
            return False
        # These boot toggles change the value that the file starts from, so beside them it is a boot toggle too.
        conflicting = {"mitigations", "kernel"}
        if name != "pti":
            conflicting |= {"spectre_v2", "retbleed"}
        if not conflicting.isdisjoint(draft.profile.toggles):
            return False
        if found := _file_values(draft.facts):
            return name in found
        # Only root can read debugfs. Until the preflight has, the kernel's version is the best guide.
        return draft.preflight.extra_files is None and _is_rhel_6_or_7(draft.facts)

    def plan(self, toggles: Mapping[str, str], draft: ProfileDraft) -> None:
        found = _file_values(draft.facts)
        wanted, refusals = _wanted_values(toggles, found, draft.facts)
        for name, value in toggles.items():
            if name in wanted:
                is_already_set = found.get(name) == wanted[name]
            else:
                is_already_set = (found.get(name) == _OFF) == (value == "off")
            if name in refusals:
                draft.outcomes[name] = ToggleOutcome("unsupported", refusals[name])
            elif is_already_set:
                draft.outcomes[name] = ToggleOutcome("no_effect", ALREADY_SET)
            else:
                file_name = PATHS[name][0].rpartition("/")[2]
                draft.outcomes[name] = ToggleOutcome("changes", f"through {file_name} in debugfs")

        changed = draft.add_writes(SettingWrite(name, PATHS[name][0], value) for name, value in wanted.items())
        if "pti" in changed:
            draft.new_modes["pti"] = "off" if changed["pti"] == _OFF else "on"
            draft.affected.add("pti")
        if "ibrs" in changed or "retpoline" in changed:
            draft.new_modes["spectre_v2"] = "on" if _has_spectre_v2_protection({**found, **changed}) else "off"
            draft.affected.add("spectre_v2")
        if draft.kernel == draft.facts.kernel:
            draft.inherit_settings(settings_as_found(draft.facts.files), _BOOT_ARGUMENTS)

    def mismatches(self, plan: ProfilePlan, found: Facts, now: Facts) -> list[str]:
        writes = [write for write in plan.target.writes if write.setting in _SETTINGS]
        return setting_mismatches(writes, now.files, required=True)

    def observe(self, plan: ProfilePlan, now: Facts, state: ObservedState) -> None:
        for name, value in _file_values(now).items():
            is_strong = name == "ibrs" and value == _IBRS_ALWAYS
            state.protections[name] = 2 if is_strong else int(value != _OFF)


def _is_rhel_6_or_7(facts: Facts) -> bool:
    """Return True if the host runs Red Hat's own kernel of those releases. Oracle's UEK is a different kernel."""
    return bool(re.search(r"\.el[67][._]", facts.kernel or facts.cmdline or "")) and "uek" not in (facts.kernel or "")


def _file_values(facts: Facts) -> FileValues:
    return {name: value for name in _SETTINGS for value in values_of(name, facts.files).values()}


def _has_spectre_v2_protection(values: FileValues) -> bool:
    return values.get("ibrs", _OFF) != _OFF or values.get("retpoline", _OFF) != _OFF


def _wanted_values(toggles: Mapping[str, str], found: FileValues, facts: Facts) -> tuple[FileValues, dict[str, str]]:
    """Return the values to write, and the reason for each toggle that is unsupported."""
    requested = {name: _file_value(name, value, facts) for name, value in toggles.items()}
    refusals = {}
    for name in toggles:
        if reason := _unsupported_reason(name, requested, found, facts):
            refusals[name] = reason
    wanted = _pair_ibrs_and_retpoline({name: value for name, value in requested.items() if name not in refusals}, found)
    if "ibpb" in wanted and "retpoline" in found:
        wants_ibpb = wanted.pop("ibpb") != _OFF
        if wants_ibpb != _has_spectre_v2_protection({**found, **wanted}):
            refusals["ibpb"] = "on this kernel it is on exactly while ibrs or retpoline is on; switch those instead"
    return wanted, refusals


def _file_value(name: str, value: str, facts: Facts) -> str:
    """Return what a toggle's value means in its file."""
    if value == "off":
        return _OFF
    if name == "ibrs":
        if value == "user":
            return _IBRS_USER
        if "ibrs_enhanced" in facts.flags:
            return _IBRS_ENHANCED
        return _IBRS_ALWAYS if value == "force" else _IBRS_KERNEL
    meltdown = facts.vulnerabilities.get("meltdown")
    if name == "pti" and value != "force" and meltdown and meltdown.state == "not_affected":
        return _OFF
    return _ON


def _unsupported_reason(name: str, requested: FileValues, found: FileValues, facts: Facts) -> str | None:
    value = requested[name]
    if name in ("ibrs", "retpoline"):
        ibrs, retpoline = requested.get("ibrs"), requested.get("retpoline")
        if ibrs not in (None, _OFF) and retpoline is not None and (ibrs == _IBRS_USER) != (retpoline == _ON):
            return "this kernel combines retpolines with IBRS only as ibrs=user"
        retpoline_after = _pair_ibrs_and_retpoline(requested, found).get("retpoline")
        if ".el6" in (facts.kernel or "") and "retpoline" in found and retpoline_after != found["retpoline"]:
            return "it would change retpolines, which RHEL 6 can't switch back without a reboot"
    if name == "ibrs" and value == _IBRS_USER and "ibrs_enhanced" in facts.flags:
        return "on a CPU with enhanced IBRS it can only be off or on"
    if name in ("ibrs", "ibpb") and value != _OFF and facts.flags and {name, "spec_ctrl"}.isdisjoint(facts.flags):
        return f"the CPU has no flag {name}; it needs newer microcode"
    return None


def _pair_ibrs_and_retpoline(wanted: FileValues, found: FileValues) -> dict[str, str]:
    """Return the values with both of IBRS and retpolines, if they have one: the kernel changes each with the other."""
    if "retpoline" not in found:
        return dict(wanted)
    if "ibrs" in wanted:
        retpoline_by_ibrs = {_OFF: found["retpoline"], _IBRS_USER: _ON}
        return {"retpoline": retpoline_by_ibrs.get(wanted["ibrs"], _OFF), **wanted}
    if "retpoline" in wanted:
        if wanted["retpoline"] == _ON:
            ibrs_becomes = {_IBRS_KERNEL: _OFF, _IBRS_ENHANCED: _OFF, _IBRS_ALWAYS: _IBRS_USER}
        else:
            ibrs_becomes = {_IBRS_USER: _OFF}
        return {"ibrs": ibrs_becomes.get(found["ibrs"], found["ibrs"]), **wanted}
    return dict(wanted)
