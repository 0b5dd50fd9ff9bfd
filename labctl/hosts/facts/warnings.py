"""Warnings about a host that matter to someone who is about to measure it."""

import re

from labctl.model.facts import Facts

FLAG_MEANINGS = {
    "pcid": "tags TLB entries by process, which makes page-table isolation much cheaper",
    "invpcid": "flushes one process's TLB entries, which makes page-table isolation cheaper",
    "pti": "page-table isolation, the Meltdown mitigation, is in use",
    "ibrs": "the CPU can restrict indirect branch speculation (Spectre v2)",
    "ibrs_enhanced": "the CPU restricts it at all times, at little cost",
    "ibpb": "the CPU can flush its branch predictor between processes",
    "stibp": "the CPU can keep sibling threads' branch predictions apart",
    "ssbd": "the CPU can disable speculative store bypass (Spectre v4)",
    "md_clear": "the microcode can clear CPU buffers (MDS, TAA, MMIO)",
    "flush_l1d": "the microcode can flush the level 1 data cache (L1TF)",
    "hypervisor": "this is a guest of a hypervisor",
}
"""The x86 flags that bear on mitigations. All but `pti` say what the CPU can do, not what is in use."""


def host_warnings(facts: Facts) -> list[str]:
    """List the warnings for a host. Each says what was seen and what to do about it."""
    warnings = list(filter(None, [_pti_warning(facts), microcode_warning(facts)]))
    if facts.guest:
        warnings.append(
            "this is a guest: its hypervisor's mitigations cost time too, but can't be seen or switched here; "
            "measure on the hypervisor for those"
        )
    if facts.container:
        warnings.append(
            f"this is a container ({facts.container}): the kernel is its host's, so only process toggles can be used"
        )
    if _disabled_at_boot(facts, "mitigations"):
        warnings.append(
            "it boots with mitigations=off, so `as-is` is unprotected; the profile `default` turns mitigations on"
        )
    if facts.governor and facts.governor != "performance":
        warnings.append(
            f"the CPU governor is {facts.governor}, so clock changes add noise; "
            'put governor = "performance" in the recipe\'s [toggles]'
        )
    if facts.thp == "always":
        warnings.append(
            "transparent huge pages are always on, which can cause latency spikes in databases; "
            "compare with the toggle thp=never"
        )
    is_live_host = facts.uid is not None  # a copied tree may simply lack the files
    if is_live_host and not facts.vulnerabilities:
        warnings.append("the kernel reports no vulnerabilities, which means that it predates them, not that it is safe")
    return warnings


def _pti_warning(facts: Facts) -> str | None:
    """Warn if page-table isolation runs without the CPU features that make it cheap."""
    meltdown = facts.vulnerabilities.get("meltdown")
    # RHEL 7 has no `pti` flag.
    pti_is_on = "pti" in facts.flags or (meltdown is not None and meltdown.text == "Mitigation: PTI")
    if not facts.flags or not pti_is_on:
        return None
    remedy = "give the guest a CPU model that has it" if facts.guest else "only a newer CPU or microcode helps"
    if "pcid" not in facts.flags:
        if _disabled_at_boot(facts, "pcid"):
            remedy = "`nopcid` is set: remove it from the kernel command line"
        return f"PTI is on without PCID, so every system call flushes the TLB; {remedy}"
    if "invpcid" not in facts.flags:
        if _disabled_at_boot(facts, "invpcid"):
            remedy = "remove `noinvpcid`"
        return f"PTI is on without INVPCID, which makes it more expensive; {remedy}"
    return None


def microcode_warning(facts: Facts) -> str | None:
    """Warn if the kernel says that a mitigation lacks its microcode."""
    names = [name for name, report in facts.vulnerabilities.items() if "no microcode" in report.text.lower()]
    old_microcode = facts.vulnerabilities.get("old_microcode")
    if old_microcode and old_microcode.state == "vulnerable":
        names.append("old_microcode")
    if not names:
        return None
    remedy = "update the hypervisor and its CPU model" if facts.guest else "update the microcode or the firmware"
    return f"microcode is missing or old ({', '.join(names)}), so the full cost can't be measured; {remedy}"


def _disabled_at_boot(facts: Facts, name: str) -> bool:
    """Return True if the kernel command line has `noNAME` or `NAME=off`."""
    return bool(re.search(rf"(?:^|\s)(?:no{name}|{name}=off)(?:\s|$)", facts.cmdline or ""))
