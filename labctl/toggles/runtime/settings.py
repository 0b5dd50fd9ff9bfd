"""The runtime settings of the kernel: their files, their values on a host, and whether a write took effect."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from labctl.hosts.facts.read import CPU
from labctl.toggles.plans import SettingWrite

DEBUGFS = "/sys/kernel/debug/x86"
SMT_CONTROL = f"{CPU}/smt/control"
SMT_ACTIVE = f"{CPU}/smt/active"
INTEL_NO_TURBO = f"{CPU}/intel_pstate/no_turbo"
CPUFREQ_BOOST = f"{CPU}/cpufreq/boost"

PATHS: Mapping[str, tuple[str, ...]] = {
    "smt": (SMT_CONTROL,),
    "offline": (f"{CPU}/cpu[0-9]*/online",),
    "governor": (f"{CPU}/cpufreq/policy*/scaling_governor",),
    "turbo": (INTEL_NO_TURBO, CPUFREQ_BOOST),
    "thp": ("/sys/kernel/mm/*transparent_hugepage/enabled",),
    "hugepages": ("/proc/sys/vm/nr_hugepages",),
    "pti": (f"{DEBUGFS}/pti_enabled",),
    "ibrs": (f"{DEBUGFS}/ibrs_enabled",),
    "retpoline": (f"{DEBUGFS}/retp_enabled",),
    "ibpb": (f"{DEBUGFS}/ibpb_enabled",),
}
"""The files of each setting, as shell patterns. The restore record on a host holds these names.

Settings are written in this order, because turning SMT on brings back CPUs and their frequency policies, and writing
IBRS changes retpolines.
"""


def values_of(setting: str, files: Mapping[str, str]) -> dict[str, str]:
    """Return the value in each of a setting's files, by path."""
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


def setting_mismatches(writes: Iterable[SettingWrite], files: Mapping[str, str], *, required: bool) -> list[str]:
    """Return one message for each setting that does not have its value. A missing file counts only if `required`."""
    mismatches: dict[str, str] = {}
    for write in writes:
        values = values_at(write.path, files)
        if required and not values:
            values = {write.path: "no such file"}
        for path, value in values.items():
            if value != write.value:
                mismatches.setdefault(write.setting, f"{write.setting}: wanted {write.value} in {path}, found {value}")
        if write.setting == "smt" and write.value == "off" and files.get(SMT_ACTIVE) == "1":
            mismatches.setdefault("smt", "smt: wanted off, found sibling threads active")
    return list(mismatches.values())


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
