"""The runtime settings of the kernel: their files, their values on a host, and whether a write took effect."""

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

from labctl.hosts.facts.read import CPU
from labctl.toggles.plans import SettingWrite
from labctl.toggles.runtime.cpusets import cpusets_in

DEBUGFS = "/sys/kernel/debug/x86"
SMT_CONTROL = f"{CPU}/smt/control"
SMT_ACTIVE = f"{CPU}/smt/active"
INTEL_NO_TURBO = f"{CPU}/intel_pstate/no_turbo"
CPUFREQ_BOOST = f"{CPU}/cpufreq/boost"

PATHS: Mapping[str, tuple[str, ...]] = {
    "smt": (SMT_CONTROL,),
    "offline": (f"{CPU}/cpu[0-9]*/online",),
    "cpusets": (),
    "governor": (f"{CPU}/cpufreq/policy*/scaling_governor",),
    "energy_preference": (f"{CPU}/cpufreq/policy*/energy_performance_preference",),
    "turbo": (INTEL_NO_TURBO, CPUFREQ_BOOST),
    "thp": ("/sys/kernel/mm/*transparent_hugepage/enabled",),
    "hugepages": ("/proc/sys/vm/nr_hugepages",),
    "pti": (f"{DEBUGFS}/pti_enabled",),
    "ibrs": (f"{DEBUGFS}/ibrs_enabled",),
    "retpoline": (f"{DEBUGFS}/retp_enabled",),
    "ibpb": (f"{DEBUGFS}/ibpb_enabled",),
}
"""The files of each setting, as shell patterns. The restore record on a host holds these names. No pattern can
name the files of `cpusets`, which a script lists. Any other setting is an extra one: see `extra_settings`.

Settings are written in this order, because turning SMT on brings back CPUs and their frequency policies, the governor
`performance` refuses any other energy preference, and writing IBRS changes retpolines.
"""

_SIDE_EFFECTS = {"smt": "cpusets", "governor": "energy_preference"}
"""Settings that the kernel changes along with another, and does not change back: turning SMT off shrinks cpusets, and
amd-pstate keeps the preference of the governor `performance` under the next governor."""


def extra_writes(writes: Iterable[SettingWrite]) -> list[SettingWrite]:
    """Return those of the writes that are checked, and that reading the files of `PATHS` does not cover."""
    return [write for write in writes if write.checked and write.setting not in PATHS]


def values_of(setting: str, files: Mapping[str, str]) -> dict[str, str]:
    """Return the value in each of a setting's files, by path."""
    if setting == "cpusets":
        return cpusets_in(files)
    return {path: value for pattern in PATHS[setting] for path, value in values_at(pattern, files).items()}


def values_at(pattern: str, files: Mapping[str, str]) -> dict[str, str]:
    """Return the value in each file that a path or a shell pattern names."""
    if pattern in files:
        return {pattern: _selected_value(files[pattern])}
    if "*" not in pattern:
        return {}
    return {path: _selected_value(text) for path, text in files.items() if fnmatchcase(path, pattern)}


def settings_as_found(files: Mapping[str, str]) -> tuple[SettingWrite, ...]:
    """Return the writes that put every writable setting back to its value in these files."""
    return tuple(
        SettingWrite(setting, path, value)
        for setting in PATHS
        for path, value in values_of(setting, files).items()
        if _can_write_back(setting, value, files)
    )


def writes_to_repeat(
    writes: Iterable[SettingWrite], changed_settings: Collection[str], *, rebooted: bool
) -> list[SettingWrite]:
    """Return those of the writes that are needed to put settings back as they were found.

    A reboot loses every setting that was made by hand, so all are written again, except for cpusets: their owners make
    those anew. Without a reboot, only the changed ones are written, and what an administrator set meanwhile stays.
    """
    if rebooted:
        return [write for write in writes if write.setting != "cpusets"]
    side_effects = [effect for setting, effect in _SIDE_EFFECTS.items() if setting in changed_settings]
    return [write for write in writes if write.setting in changed_settings or write.setting in side_effects]


def setting_mismatches(writes: Iterable[SettingWrite], files: Mapping[str, str], *, required: bool) -> list[str]:
    """Return one message for each setting that does not have its value. A missing file counts only if `required`."""
    mismatches: dict[str, str] = {}
    for write in writes:
        if not write.checked:
            continue
        values = _values_for(write, files)
        if required and not values:
            values = {write.path: "no such file"}
        for path, value in values.items():
            if value != write.value:
                wanted = write.value if path == write.setting else f"{write.value} in {path}"
                message = f"{write.setting}: wanted {wanted or 'nothing'}, found {value or 'nothing'}"
                mismatches.setdefault(write.setting, message.replace("\t", " "))
        if write.setting == "smt" and write.value == "off" and files.get(SMT_ACTIVE) == "1":
            mismatches.setdefault("smt", "smt: wanted off, found sibling threads active")
    return list(mismatches.values())


def _values_for(write: SettingWrite, files: Mapping[str, str]) -> dict[str, str]:
    """Return the values that a write concerns, by path. An extra setting has no patterns and no lists of choices."""
    if write.setting in PATHS:
        return values_at(write.path, files)
    return {write.path: files[write.path]} if write.path in files else {}


def _selected_value(text: str) -> str:
    """Return a file's value. A file that lists its choices has the selected one in brackets."""
    match = re.search(r"\[(\w+)\]", text)
    return match[1] if match else text


def _can_write_back(setting: str, value: str, files: Mapping[str, str]) -> bool:
    if setting == "smt":
        return value in ("on", "off") or value.isdecimal()
    if setting == "offline":
        # Only CPUs that were taken offline one by one: with SMT off, its control takes care of the siblings.
        return value == "0" and files.get(SMT_CONTROL) not in ("off", "forceoff")
    if setting == "ibpb":
        # On a kernel with retpolines, IBPB only follows the other settings.
        return not values_of("retpoline", files)
    return bool(value)
