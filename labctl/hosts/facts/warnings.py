"""What a host's facts mean for someone about to measure it."""

import re

from labctl.hosts.facts.read import Facts

FLAG_MEANINGS = {
    "pcid": "tags TLB entries by process, which makes page-table isolation much cheaper",
    "invpcid": "flushes one process's TLB entries, which page-table isolation leans on",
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
"""x86 flags. All but `pti` say what the CPU can do, not what is in use."""


def host_warnings(facts: Facts) -> list[str]:
    """Each says what was seen and what to do about it."""
    warnings = []
    meltdown = facts.vulnerabilities.get("meltdown")
    # RHEL 7 has no `pti` flag.
    if facts.flags and ("pti" in facts.flags or (meltdown and meltdown.text == "Mitigation: PTI")):
        remedy = "remove it from the kernel command line" if _switched_off(facts, "pcid") else _pass_through(facts)
        if "pcid" not in facts.flags:
            cause = "`nopcid` is set: " if _switched_off(facts, "pcid") else ""
            warnings.append(f"PTI is on without PCID, so every system call flushes the TLB; {cause}{remedy}")
        elif "invpcid" not in facts.flags:
            remedy = "remove `noinvpcid`" if _switched_off(facts, "invpcid") else _pass_through(facts)
            warnings.append(f"PTI is on without INVPCID, which makes it dearer; {remedy}")
    lacking = [name for name, it in facts.vulnerabilities.items() if "no microcode" in it.text.lower()]
    if (old := facts.vulnerabilities.get("old_microcode")) and old.state == "vulnerable":
        lacking.append("old_microcode")
    if lacking:
        remedy = "update the hypervisor and its CPU model" if facts.guest else "update the microcode or the firmware"
        warnings.append(f"microcode is missing or old ({', '.join(lacking)}), so the full cost can't show; {remedy}")
    if facts.guest:
        warnings.append(
            "this is a guest: its hypervisor's mitigations cost time too, but can't be seen or switched here; "
            "measure on the hypervisor for those"
        )
    if facts.container:
        warnings.append(
            f"this is a container ({facts.container}): the kernel is its host's, so only process toggles can be used"
        )
    if _switched_off(facts, "mitigations"):
        warnings.append("it boots with mitigations=off, so `as-is` is unprotected; the profile `default` is not")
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
    if facts.uid is not None and not facts.vulnerabilities:
        warnings.append("the kernel reports no vulnerabilities, which means that it predates them, not that it is safe")
    return warnings


def _switched_off(facts: Facts, name: str) -> bool:
    return bool(re.search(rf"(?:^|\s)(?:no{name}|{name}=off)(?:\s|$)", facts.cmdline or ""))


def _pass_through(facts: Facts) -> str:
    return "give the guest a CPU model that has it" if facts.guest else "only a newer CPU or microcode helps"
