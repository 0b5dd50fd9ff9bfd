"""`pti`, `ibrs`, `ibpb` and `retpoline`: knobs in debugfs on RHEL 6 and 7, and boot modes on other kernels."""

import re
from collections.abc import Mapping

from labctl.hosts.facts.read import Facts
from labctl.toggles.planning.records import SettingWrite, ToggleOutcome
from labctl.toggles.runtime.settings import PATHS, values_of

DEBUG_KNOBS = ("pti", "ibrs", "retpoline", "ibpb")


def is_old_rhel(facts: Facts) -> bool:
    return bool(re.search(r"\.el[67][._]", facts.kernel or facts.cmdline or "")) and "uek" not in (facts.kernel or "")


def debug_values(facts: Facts) -> dict[str, str]:
    return {name: value for name in DEBUG_KNOBS for value in values_of(name, facts.files).values()}


def plan_debug_knobs(
    toggles: Mapping[str, str], facts: Facts
) -> tuple[dict[str, ToggleOutcome], tuple[SettingWrite, ...]]:
    """IBRS and retpolines are planned as a pair, since the kernel changes one when the other is written."""
    found = debug_values(facts)
    enhanced = "ibrs_enhanced" in facts.flags
    numbers = {"on": "4" if enhanced else "1", "force": "4" if enhanced else "2", "user": "3"}
    wanted = {
        name: "0" if value == "off" else numbers[value] if name == "ibrs" else "1" for name, value in toggles.items()
    }
    if toggles.get("pti") in ("on", "auto") and "meltdown" in facts.vulnerabilities:
        wanted["pti"] = "0" if facts.vulnerabilities["meltdown"].state == "not_affected" else "1"
    refused = {name: why for name in toggles if (why := _obstacle(name, wanted, found, facts))}
    wanted = _with_partner({name: value for name, value in wanted.items() if name not in refused}, found)
    if "ibpb" in wanted and "retpoline" in found:
        after = {**found, **wanted}
        if wanted.pop("ibpb") != str(int(after["ibrs"] != "0" or after["retpoline"] != "0")):
            refused["ibpb"] = "on this kernel it is on exactly while ibrs or retpoline is; switch those"
    judgements: dict[str, ToggleOutcome] = {}
    for name, value in toggles.items():
        same = found.get(name) == wanted[name] if name in wanted else (found.get(name) == "0") == (value == "off")
        file = PATHS[name][0].rpartition("/")[2]
        judgements[name] = ("no_effect", "already so") if same else ("changes", f"through {file} in debugfs")
    judgements.update({name: ("unsupported", why) for name, why in refused.items()})
    return judgements, tuple(SettingWrite(name, PATHS[name][0], value) for name, value in wanted.items())


def _obstacle(name: str, wanted: Mapping[str, str], found: Mapping[str, str], facts: Facts) -> str | None:
    value = wanted[name]
    if name in ("ibrs", "retpoline"):
        pair = wanted.get("ibrs"), wanted.get("retpoline")
        if pair in (("1", "1"), ("2", "1"), ("4", "1"), ("3", "0")):
            return "this kernel has retpolines together with IBRS only as ibrs=user"
        after = _with_partner(wanted, found).get("retpoline")
        if ".el6" in (facts.kernel or "") and "retpoline" in found and after != found["retpoline"]:
            return "it would change retpolines, which RHEL 6 can't switch back while it runs"
    if name == "ibrs" and value == "3" and "ibrs_enhanced" in facts.flags:
        return "a CPU with enhanced IBRS has only off and on"
    if name in ("ibrs", "ibpb") and value != "0" and facts.flags and not {name, "spec_ctrl"} & {*facts.flags}:
        return f"the CPU has no flag {name}; it needs newer microcode"
    return None


def _with_partner(wanted: Mapping[str, str], found: Mapping[str, str]) -> dict[str, str]:
    if "retpoline" not in found or not {"ibrs", "retpoline"} & {*wanted}:
        return dict(wanted)
    if "ibrs" in wanted:
        follows = {"0": found["retpoline"], "3": "1"}.get(wanted["ibrs"], "0")
        return {"retpoline": follows, **wanted}
    becomes = {"1": "0", "4": "0", "2": "3"} if wanted["retpoline"] == "1" else {"3": "0"}
    return {"ibrs": becomes.get(found["ibrs"], found["ibrs"]), **wanted}


def branch_techniques(facts: Facts) -> dict[str, bool]:
    """Which of the three are in use, as far as `spectre_v2` says."""
    if "spectre_v2" not in facts.vulnerabilities:
        return {}
    text = facts.vulnerabilities["spectre_v2"].text
    mode = re.split("[,;]", text)[0]
    ibpb = bool(re.search("IBPB(?!: disabled)", text)) and "without IBPB" not in text
    return {"ibrs": "IBRS" in mode, "retpoline": "retpoline" in mode.lower(), "ibpb": ibpb}


def boot_equivalent(name: str, toggles: Mapping[str, str], facts: Facts) -> tuple[str, str] | ToggleOutcome:
    """The switch and mode that do on today's kernels what the knob did, or else why there is none to set."""
    value, now = toggles[name], branch_techniques(facts)
    if name == "ibpb":
        if facts.flags and "ibpb" not in facts.flags:
            return "no_effect" if value == "off" else "unsupported", "the CPU has no flag ibpb"
        return "spectre_v2_user", "prctl,ibpb" if value == "force" else value
    if value == "user":
        return "unsupported", "only the kernels of RHEL 6 and 7 have this mode"
    asked = {key: toggles[key] != "off" for key in ("ibrs", "retpoline") if key in toggles}
    if not any(asked.values()) and all(now.get(key) is False for key in asked):
        return "no_effect", "already so"
    enhanced = "ibrs_enhanced" in facts.flags
    if asked.get("ibrs") and asked.get("retpoline"):
        both = "the kernel combines the two only on a CPU with enhanced IBRS"
        return ("spectre_v2", "eibrs,retpoline") if enhanced else ("unsupported", both)
    if asked.get("ibrs") or (asked == {"retpoline": False} and now.get("ibrs")):
        return "spectre_v2", "eibrs" if enhanced else "ibrs"
    return "spectre_v2", "retpoline" if asked.get("retpoline", True) else "off"
