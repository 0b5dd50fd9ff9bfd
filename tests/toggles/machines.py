"""Facts of made-up machines, built from texts that real kernels print, and shortcuts for planning on them."""

from labctl.hosts.facts.read import CPU, VULNERABILITIES, parse_facts
from labctl.model.results import Profile
from labctl.toggles.catalogue.x86 import X86
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.profiles import BUILT_IN, parse_toggles

BASE = "root=/dev/sda1 ro quiet"
THP = "/sys/kernel/mm/transparent_hugepage/enabled"
UNAFFECTED = {row.file: "Not affected" for row in X86 if row.file}
_USUAL = {
    "spectre_v1": "Mitigation: usercopy/swapgs barriers and __user pointer sanitization",
    "spec_store_bypass": "Mitigation: Speculative Store Bypass disabled via prctl",
}
SKYLAKE = {
    **UNAFFECTED,
    **_USUAL,
    "meltdown": "Mitigation: PTI",
    "spectre_v2": "Mitigation: IBRS; IBPB: conditional; STIBP: conditional; RSB filling; BHI: Not affected",
    "l1tf": "Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT vulnerable",
    "mds": "Mitigation: Clear CPU buffers; SMT vulnerable",
    "tsx_async_abort": "Mitigation: TSX disabled",
    "mmio_stale_data": "Mitigation: Clear CPU buffers; SMT vulnerable",
    "retbleed": "Mitigation: IBRS",
    "gather_data_sampling": "Mitigation: Microcode (locked)",
    "itlb_multihit": "KVM: Mitigation: VMX unsupported",
}
SKYLAKE_OFF = {
    **SKYLAKE,
    "meltdown": "Vulnerable",
    "spectre_v1": "Vulnerable: __user pointer sanitization and usercopy barriers only; no swapgs barriers",
    "spectre_v2": "Vulnerable; IBPB: disabled; STIBP: disabled; BHI: Not affected",
    "spec_store_bypass": "Vulnerable",
    "l1tf": "Mitigation: PTE Inversion; VMX: vulnerable",
    "mds": "Vulnerable; SMT vulnerable",
    "mmio_stale_data": "Vulnerable",
    "retbleed": "Vulnerable",
}
ZEN = {
    **UNAFFECTED,
    **_USUAL,
    "spectre_v2": "Mitigation: Retpolines; IBPB: conditional; IBRS_FW; STIBP: always-on; BHI: Not affected",
    "spec_rstack_overflow": "Mitigation: Safe RET",
    "tsa": "Mitigation: Clear CPU buffers",
}
_INTEL_FLAGS = "lm pcid invpcid ibrs ibpb stibp ssbd"


def files_of(vulnerabilities, cmdline=BASE, flags=None, vendor="GenuineIntel", kernel="6.1.0-9-amd64", **more):
    """Return a machine's files by path. Keywords in `more` replace the texts of vulnerabilities; None removes one."""
    texts = {name: text for name, text in {**vulnerabilities, **more}.items() if text is not None}
    if not flags:
        flags = f"{_INTEL_FLAGS} pti" if texts.get("meltdown") == "Mitigation: PTI" else _INTEL_FLAGS
    return {
        "/proc/cpuinfo": f"processor: 0\nvendor_id: {vendor}\nflags: {flags}",
        "/proc/meminfo": "MemTotal: 16777216 kB\nHugePages_Total: 0\nHugepagesize: 2048 kB",
        "/proc/cmdline": f"BOOT_IMAGE=/vmlinuz-{kernel} {cmdline}",
        "/proc/sys/kernel/osrelease": kernel,
        "/proc/sys/kernel/random/boot_id": "00000000-0000-0000-0000-000000000000",
        "/proc/sys/vm/nr_hugepages": "0",
        THP: "[always] madvise never",
        f"{CPU}/smt/control": "on",
        f"{CPU}/smt/active": "1",
        f"{CPU}/cpufreq/policy0/scaling_governor": "powersave",
        f"{CPU}/cpufreq/policy1/scaling_governor": "schedutil",
        f"{CPU}/cpufreq/policy0/scaling_available_governors": "performance powersave schedutil",
        f"{CPU}/intel_pstate/no_turbo": "0",
        **{VULNERABILITIES + name: text for name, text in texts.items()},
    }


def machine(vulnerabilities=SKYLAKE, *, files=(), arch="x86_64", **options):
    """Return the facts of a machine, by default a Skylake. `files` adds or replaces files; None removes one."""
    found = {"@system": f"Linux {arch}", "@uid": "1000", **files_of(vulnerabilities, **options), **dict(files)}
    return parse_facts({path: text for path, text in found.items() if text is not None})


def zen(**options):
    """Return the facts of an AMD Zen machine."""
    return machine(ZEN, **{"vendor": "AuthenticAMD", "flags": _INTEL_FLAGS, **options})


def profiles(*texts):
    """Return a profile for each text, which is a built-in name or toggles."""
    return [Profile(text, BUILT_IN[text] if text in BUILT_IN else parse_toggles(text)) for text in texts]


def changes(facts, *texts, preflight=None, skip=False):
    """Return the plan for several profiles."""
    return plan_changes(facts, preflight or Preflight(), profiles(*texts), skip_unsupported=skip)


def plan(facts, text, **options):
    """Return the plan of one profile."""
    return changes(facts, text, **options).profiles[0]


def outcomes(facts, text, **options):
    """Return the outcome of each toggle of one profile."""
    return [toggle.outcome for toggle in plan(facts, text, **options).toggles]
