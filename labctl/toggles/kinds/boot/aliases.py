"""`ibrs`, `retpoline` and `ibpb` on x86 kernels without RHEL's debugfs files, where they stand for Spectre v2 modes."""

import re
from collections.abc import Mapping

from labctl.model.facts import Facts
from labctl.toggles.kinds.base import ALREADY_SET, OFF_ON_FORCE, Toggle, by_name
from labctl.toggles.plans import ExpectedMode, ToggleOutcome

ALIASES = by_name(
    Toggle("ibrs", "boot", "Restricted speculation in the CPU, against Spectre v2", (*OFF_ON_FORCE, "user")),
    Toggle("retpoline", "boot", "Return trampolines, against Spectre v2", OFF_ON_FORCE),
    Toggle("ibpb", "boot", "The branch predictor barrier between processes", OFF_ON_FORCE),
)


def techniques_in_use(facts: Facts) -> dict[str, bool]:
    """Return whether each of the three is in use, going by the `spectre_v2` file. Empty if there is no such file."""
    if "spectre_v2" not in facts.vulnerabilities:
        return {}
    text = facts.vulnerabilities["spectre_v2"].text
    main_mode = re.split("[,;]", text)[0]
    return {
        "ibrs": "IBRS" in main_mode,
        "retpoline": "retpoline" in main_mode.lower(),
        "ibpb": bool(re.search("IBPB(?!: disabled)", text)) and "without IBPB" not in text,
    }


def resolve_alias(name: str, toggles: Mapping[str, str], facts: Facts) -> ExpectedMode | ToggleOutcome:
    """Return the mode that one of the three stands for among these toggles, or its outcome if there is none to set."""
    value = toggles[name]
    if name == "ibpb":
        if facts.flags and "ibpb" not in facts.flags:
            return ToggleOutcome("no_effect" if value == "off" else "unsupported", "the CPU has no flag ibpb")
        return ExpectedMode(name, "spectre_v2_user", "prctl,ibpb" if value == "force" else value)
    if value == "user":
        return ToggleOutcome("unsupported", "only the kernels of RHEL 6 and 7 have this mode")

    in_use = techniques_in_use(facts)
    wanted = {technique: toggles[technique] != "off" for technique in ("ibrs", "retpoline") if technique in toggles}
    if not any(wanted.values()) and all(in_use.get(technique) is False for technique in wanted):
        return ToggleOutcome("no_effect", ALREADY_SET)
    has_enhanced_ibrs = "ibrs_enhanced" in facts.flags
    keeps_ibrs = wanted == {"retpoline": False} and in_use.get("ibrs")
    if wanted.get("ibrs") and wanted.get("retpoline"):
        if not has_enhanced_ibrs:
            return ToggleOutcome("unsupported", "the kernel combines IBRS and retpolines only with enhanced IBRS")
        mode = "eibrs,retpoline"
    elif wanted.get("ibrs") or keeps_ibrs:
        mode = "eibrs" if has_enhanced_ibrs else "ibrs"
    else:
        mode = "retpoline" if wanted.get("retpoline", True) else "off"
    return ExpectedMode(name, "spectre_v2", mode)
