"""Every toggle: its name, its values and what it is for. The kernel's side is in `x86` and `other_arches`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from labctl.hosts.facts.read import Facts
from labctl.toggles.catalogue.other_arches import ARM64, IBM_Z, POWER, RISCV
from labctl.toggles.catalogue.parameters import KernelParameter
from labctl.toggles.catalogue.x86 import X86

Via = Literal["process", "runtime", "boot"]

ARCHITECTURES = {"x86": X86, "arm64": ARM64, "ppc": POWER, "s390": IBM_Z, "riscv": RISCV}
_FAMILIES = {"x86_64": "x86", "i686": "x86", "aarch64": "arm64", "ppc64": "ppc", "ppc64le": "ppc", "s390x": "s390"}
_THREE = ("off", "on", "force")


@dataclass(frozen=True)
class Toggle:
    name: str
    via: Via
    """The usual way. A host may offer a cheaper one."""
    summary: str
    values: tuple[str, ...]
    free_form: str = ""
    """What it takes beyond `values`."""


def _switch(name: str, summary: str) -> Toggle:
    rows = [row for rows in ARCHITECTURES.values() for row in rows if row.name == name]
    return Toggle(name, "boot", summary, tuple(dict.fromkeys(value for row in rows for value in row.modes)))


_TOGGLES = (
    Toggle("process_ssbd", "process", "Speculative store bypass disabled, for the server alone", _THREE),
    Toggle("process_stibp", "process", "Indirect branch speculation restricted (STIBP, IBPB), likewise", _THREE),
    Toggle("smt", "runtime", "Sibling threads; off closes the attacks across threads", ("off", "on")),
    Toggle("thp", "runtime", "Transparent huge pages", ("always", "madvise", "never")),
    Toggle("hugepages", "runtime", "Reserved huge pages", ("off",), 'a number of pages, or a size such as "8GB"'),
    Toggle("governor", "runtime", "The CPU frequency governor", ("performance", "powersave"), "any that the host has"),
    Toggle("turbo", "runtime", "Turbo frequencies", ("off", "on")),
    Toggle(
        "mitigations",
        "boot",
        "All optional mitigations at once",
        (*_THREE, "auto", "auto,nosmt"),
        "auto, then attack vectors to leave open, as in auto,no_guest_host,no_guest_guest",
    ),
    _switch("pti", "Page-table isolation, against Meltdown; paid on each system call and interrupt"),
    _switch("pcid", "Tagged TLB entries, which make PTI cheaper; no protection itself"),
    _switch("invpcid", "The instruction that flushes one PCID; no protection itself"),
    _switch("spectre_v1", "Barriers against bounds-check bypass"),
    _switch("spectre_v2", "Retpolines or IBRS, against branch target injection into the kernel"),
    Toggle("ibrs", "boot", "Spectre v2 by restricted speculation in the CPU", (*_THREE, "user")),
    Toggle("retpoline", "boot", "Spectre v2 by return trampolines", _THREE),
    Toggle("ibpb", "boot", "The branch predictor barrier between processes", _THREE),
    _switch("spectre_v2_user", "IBPB and STIBP, against Spectre v2 between processes"),
    _switch("spectre_bhi", "Clearing branch history, against BHI (Spectre-BHB on Arm)"),
    _switch("spec_store_bypass", "Against speculative store bypass; usually only for processes that ask"),
    _switch("l1tf", "Flushing the L1 cache on entry to a KVM guest, against L1TF"),
    _switch("mds", "Clearing CPU buffers, against MDS"),
    _switch("tsx_async_abort", "Clearing CPU buffers, against TAA"),
    _switch("mmio_stale_data", "Clearing CPU buffers, against stale data from MMIO"),
    _switch("reg_file_data_sampling", "Clearing the register file on Atom cores, against RFDS"),
    _switch("tsx", "Transactional memory itself; off closes TAA"),
    _switch("srbds", "Microcode that guards RDRAND and RDSEED"),
    _switch("retbleed", "Against return address injection"),
    _switch("spec_rstack_overflow", "Safe returns on AMD Zen, against SRSO (Inception)"),
    _switch("gather_data_sampling", "Microcode that guards AVX gathers, against Downfall"),
    _switch("indirect_target_selection", "Aligned branch thunks, against ITS"),
    _switch("tsa", "Clearing CPU buffers on AMD, against transient scheduler attacks"),
    _switch("vmscape", "IBPB after a KVM guest has run, against VMSCAPE"),
    _switch("itlb_multihit", "Splitting the huge pages of KVM guests, against a machine check"),
    _switch("entry_flush", "Flushing the L1 cache on entry to the kernel"),
    _switch("uaccess_flush", "Flushing the L1 cache after access to user memory"),
    _switch("ghostwrite", "Doing without T-Head's vector extension, against GhostWrite"),
    Toggle("kernel", "boot", "Another installed kernel", (), "a version, or a start that only one version has"),
    Toggle("cmdline", "boot", "Further words for the kernel", (), "words, separated by spaces"),
)
TOGGLES: Mapping[str, Toggle] = {toggle.name: toggle for toggle in _TOGGLES}


def family(facts: Facts) -> str:
    """A key of `ARCHITECTURES`, or else the host's own name for its architecture. An unknown one is taken for x86."""
    arch = facts.arch or "x86_64"
    return "riscv" if arch.startswith("riscv") else _FAMILIES.get(arch, arch)


def parameters_for(facts: Facts) -> dict[str, KernelParameter]:
    switches = {row.name: row for row in ARCHITECTURES.get(family(facts), ())}
    if "retbleed" in switches and facts.vendor not in (None, "GenuineIntel"):
        switches["retbleed"] = replace(switches["retbleed"], parent="")
    return switches


def toggle_for(vulnerability: str) -> str | None:
    """The toggle that switches the mitigation of a file in `vulnerabilities/`."""
    return next((row.name for rows in ARCHITECTURES.values() for row in rows if row.file == vulnerability), None)
