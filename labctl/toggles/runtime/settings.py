"""Settings of the running kernel: what a toggle writes, what was there before, and whether a write held."""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase

from labctl.hosts.facts.read import CPU, Facts
from labctl.hosts.shell import quote
from labctl.text import suggestion
from labctl.toggles.planning.records import SettingWrite, ToggleOutcome
from labctl.units import format_size, parse_size

DEBUGFS = "/sys/kernel/debug/x86"
SMT = f"{CPU}/smt/control"
_NO_TURBO, _BOOST = f"{CPU}/intel_pstate/no_turbo", f"{CPU}/cpufreq/boost"

# In the order of writing: turning SMT on brings back CPUs and their policies, and IBRS changes retpolines.
PATHS: Mapping[str, tuple[str, ...]] = {
    "smt": (SMT,),
    "offline": (f"{CPU}/cpu[0-9]*/online",),
    "governor": (f"{CPU}/cpufreq/policy*/scaling_governor",),
    "turbo": (_NO_TURBO, _BOOST),
    "thp": ("/sys/kernel/mm/*transparent_hugepage/enabled",),
    "hugepages": ("/proc/sys/vm/nr_hugepages",),
    "pti": (f"{DEBUGFS}/pti_enabled",),
    "ibrs": (f"{DEBUGFS}/ibrs_enabled",),
    "retpoline": (f"{DEBUGFS}/retp_enabled",),
    "ibpb": (f"{DEBUGFS}/ibpb_enabled",),
}
_MITIGATION_WORDS = "mitigations|pti|spectre_v2|retbleed|noibrs|noibpb"
BOOT_WORDS = {
    "smt": "nosmt|^l1tf=full",
    "governor": "pstate|cpufreq",
    "turbo": "pstate|cpufreq",
    "thp": "^transparent_hugepage",
    "hugepages": "hugepages|^mem=",
    **dict.fromkeys(("pti", "ibrs", "retpoline", "ibpb"), _MITIGATION_WORDS),
}
"""A profile that adds or removes such a word leaves the knob as the boot sets it."""

# A file that can't be read is passed over: it belongs to an offline CPU, or to another kernel. `cat`, since the
# shell's `read` gets only the first byte of a sysctl.
PUT = """put() {
  value=$1; shift
  for file; do
    now=$(cat "$file" 2>/dev/null) || continue
    case $now in "$value" | *"[$value]"*) continue ;; esac
    printf '%s\\n' "$value" | tee "$file" >/dev/null
    case $(cat "$file") in "$value" | *"[$value]"*) ;; *) failed=yes ;; esac
  done
}"""


def put_lines(writes: Iterable[SettingWrite]) -> str:
    """Calls of `PUT`. Only a pattern from `PATHS` is left for the shell to expand."""
    ordered = sorted(writes, key=lambda write: list(PATHS).index(write.knob))
    return "\n".join(
        f"put {quote(write.value)} {write.path if write.path in PATHS[write.knob] else quote(write.path)}"
        for write in ordered
    )


def values_of(knob: str, files: Mapping[str, str]) -> dict[str, str]:
    return {path: value for pattern in PATHS[knob] for path, value in _matching(pattern, files).items()}


def settings_as_found(files: Mapping[str, str]) -> tuple[SettingWrite, ...]:
    """The writes that bring back every knob that can be turned."""
    turnable: dict[str, Callable[[str], bool]] = {
        "smt": lambda value: value in ("on", "off") or value.isdecimal(),
        "offline": lambda value: value == "0" and files.get(SMT) not in ("off", "forceoff"),
        # Where there are retpolines, IBPB only follows the others.
        "ibpb": lambda value: not values_of("retpoline", files),
    }
    return tuple(
        SettingWrite(knob, path, value)
        for knob in PATHS
        for path, value in values_of(knob, files).items()
        if turnable.get(knob, bool)(value)
    )


def setting_mismatches(writes: Iterable[SettingWrite], files: Mapping[str, str], *, required: bool) -> list[str]:
    """Wanted against found, once for each knob. A file that is absent counts only if it is `required`."""
    mismatches: dict[str, str] = {}
    for write in writes:
        found = _matching(write.path, files) or ({write.path: "no such file"} if required else {})
        for path, value in found.items():
            if value != write.value:
                mismatches.setdefault(write.knob, f"{write.knob}: wanted {write.value} in {path}, found {value}")
        if write.knob == "smt" and write.value == "off" and files.get(f"{CPU}/smt/active") == "1":
            mismatches.setdefault("smt", "smt: wanted off, found sibling threads active")
    return list(mismatches.values())


def plan_setting(name: str, value: str, facts: Facts) -> tuple[ToggleOutcome, tuple[SettingWrite, ...]]:
    """For `smt`, `governor`, `turbo`, `thp` and `hugepages`."""
    found = values_of(name, facts.files)
    if name == "smt" and facts.smt in ("notsupported", "notimplemented", "forceoff"):
        if value == "off" and facts.smt != "notimplemented":
            return ("no_effect", f"already so: smt/control reads {facts.smt}"), ()
        return ("unsupported", f"it can't be switched here: smt/control reads {facts.smt}"), ()
    if not found and (facts.uid is not None or name in ("governor", "turbo")):
        why = ", as is usual in a guest" if facts.guest and name in ("governor", "turbo") else ""
        return ("unsupported", f"the kernel offers no such control{why}"), ()
    path, wanted = PATHS[name][0], value
    if name == "turbo":
        path = next(iter(found))
        wanted = str(int((value == "on") == (path == _BOOST)))
    elif name == "hugepages":
        page = facts.hugepage_bytes or 2 << 20
        pages = 0 if value == "off" else int(value) if value.isdecimal() else -(-parse_size(value) // page)
        if facts.memory_bytes and pages * page > 0.9 * facts.memory_bytes:
            sizes = f"{format_size(pages * page)} of the host's {format_size(facts.memory_bytes)}"
            return ("unsupported", f"it would take {sizes}; the limit is 90%"), ()
        wanted = str(pages)
    elif name == "governor":
        offered = facts.files.get(f"{CPU}/cpufreq/policy0/scaling_available_governors", value).split()
        if value not in offered:
            return ("unsupported", f"the host has no such governor; {suggestion(value, offered)}"), ()
    writes = (SettingWrite(name, path, wanted),)
    before = sorted(set(_matching(path, facts.files).values()))
    if before == [wanted]:
        return ("no_effect", "already so"), writes
    return ("changes", f"at present {current_value(name, facts) or 'unknown'}"), writes


def current_value(name: str, facts: Facts) -> str | None:
    """In the toggle's own words."""
    if name == "turbo":
        return None if facts.turbo is None else "on" if facts.turbo else "off"
    return ", ".join(sorted(set(values_of(name, facts.files).values()))) or None


def _matching(pattern: str, files: Mapping[str, str]) -> dict[str, str]:
    """A file that lists its choices has the present one in brackets."""
    paths = [pattern] if pattern in files else [path for path in files if "*" in pattern and fnmatchcase(path, pattern)]
    return {path: chosen[1] if (chosen := re.search(r"\[(\w+)\]", files[path])) else files[path] for path in paths}
