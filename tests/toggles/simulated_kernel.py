"""A model of how x86 Linux 6.12 and 6.18 choose mitigations, for CPUs that can't be booted here.

It shares nothing with the catalogue: it goes from a CPU's bugs and a command line to the texts in `vulnerabilities/`.
"""

from dataclasses import dataclass

from labctl.hosts.facts.read import CPU
from tests.toggles.machines import UNAFFECTED, machine

INTEL, AMD = "GenuineIntel", "AuthenticAMD"
_VECTORS = ("user_kernel", "user_user", "guest_host", "guest_guest")


@dataclass(frozen=True)
class Cpu:
    vendor: str
    bugs: str
    """Names of files in `vulnerabilities/`, and `bhi`. Every CPU has both Spectres and store bypass."""
    flags: str = ""
    traits: str = ""
    """What `/proc/cpuinfo` does not show: `old_microcode`, `zen5`."""


CPUS = {
    "skylake": Cpu(INTEL, "meltdown l1tf mds mmio_stale_data retbleed"),
    "skylake-guest": Cpu(INTEL, "meltdown mds mmio_stale_data retbleed", "hypervisor"),
    "cascadelake": Cpu(INTEL, "mmio_stale_data retbleed bhi indirect_target_selection vmscape", "ibrs_enhanced"),
    "alderlake": Cpu(INTEL, "reg_file_data_sampling bhi", "ibrs_enhanced", "old_microcode"),
    "zen2": Cpu(AMD, "retbleed spec_rstack_overflow vmscape"),
    "zen3": Cpu(AMD, "spec_rstack_overflow tsa vmscape"),
    "zen5": Cpu(AMD, "spec_rstack_overflow vmscape", "ibrs_enhanced avx512_vp2intersect", "zen5"),
}
KERNELS = ("6.12.48", "6.18.2")


def boot(cpu, kernel, cmdline):
    """Return the facts of a machine that has booted with this command line."""
    return _Boot(CPUS[cpu], kernel, cmdline).facts()


class _Boot:
    def __init__(self, cpu, kernel, cmdline):
        self.cpu, self.kernel, self.cmdline = cpu, kernel, cmdline
        self.is_new, self.is_intel = kernel.startswith("6.18"), cpu.vendor == INTEL
        self.has_eibrs = "ibrs_enhanced" in cpu.flags
        self.given = dict(argument.partition("=")[::2] for argument in cmdline.split())
        options = self.given.get("mitigations", "auto").split(",")
        self.all_off = options[0] == "off"
        self.guarded = {
            name for name in (*_VECTORS, "cross_thread") if not self.all_off and f"no_{name}" not in options
        }
        self.wants_nosmt = "nosmt" in options and "cross_thread" in self.guarded
        self.bugs = set(cpu.bugs.split())
        if self.given.get("indirect_target_selection") == "force":
            self.bugs.add("indirect_target_selection")
        if self.given.get("vmscape") == "force":
            self.bugs.add("vmscape")
        self.smt = "nosmt" not in self.given

    def choice(self, name, usual, *vectors):
        """Return a parameter's value: its own, or else `usual` if any of these attack vectors is guarded."""
        value = self.given.get(name, "auto")
        if self.all_off and not self.is_new:
            return "off"
        if value.startswith("auto") or (name, value) == ("vmscape", "force"):
            return usual if self.guarded.intersection(vectors) else "off"
        return value

    def facts(self):
        pti = "nopti" not in self.given and self.choice("pti", "auto", "user_kernel")
        has_pti = pti == "on" or (pti == "auto" and "meltdown" in self.bugs)
        has_v1 = "nospectre_v1" not in self.given and "user_kernel" in self.guarded
        store_bypass = {"off": "", "on": " disabled", "prctl": " disabled via prctl"}.get(
            self.choice("spec_store_bypass_disable", "prctl", "user_user"), " disabled via prctl and seccomp"
        )
        texts = {
            "meltdown": "Mitigation: PTI" if has_pti else "Vulnerable",
            "spectre_v1": "Mitigation: usercopy/swapgs barriers" if has_v1 else "Vulnerable: no swapgs barriers",
            "spec_store_bypass": f"Mitigation: Speculative Store Bypass{store_bypass}"
            if store_bypass
            else "Vulnerable",
            **self.buffers(),
            **self.branches(),
        }
        shown = {
            name: texts[name] for name in (*self.bugs, "spectre_v1", "spectre_v2", "spec_store_bypass") if name in texts
        }
        flags = ["lm ibrs ibpb stibp ssbd", self.cpu.flags, "pti" * has_pti, "pcid" * ("nopcid" not in self.given)]
        control = "on" if self.smt else "forceoff" if self.given.get("l1tf") == "full,force" else "off"
        return machine(
            {**UNAFFECTED, **shown},
            cmdline=self.cmdline,
            flags=" ".join(flags),
            vendor=self.cpu.vendor,
            kernel=self.kernel,
            files={f"{CPU}/smt/control": control, f"{CPU}/smt/active": str(int(self.smt))},
        )

    def buffers(self):
        """Return the texts of the mitigations that flush something, and switch SMT as they do."""
        flushes = [self.choice(name, "full", *_VECTORS) for name in ("mds", "mmio_stale_data") if name in self.bugs]
        clears = any(value != "off" for value in flushes)
        l1tf = self.choice("l1tf", "flush", "user_kernel", "guest_host") if "l1tf" in self.bugs else "off"
        if any("nosmt" in value for value in (*flushes, l1tf)) or l1tf.startswith("full"):
            self.smt = False
        if self.wants_nosmt and (clears or l1tf != "off"):
            self.smt = False
        smt = "SMT vulnerable" if self.smt else "SMT disabled"
        host_smt = "SMT Host state unknown" if "hypervisor" in self.cpu.flags else smt
        vmx = "conditional cache flushes" if l1tf.startswith("flush") else "cache flushes"

        halves = {
            "user": {"user_kernel", "user_user"} & self.guarded,
            "vm": {"guest_host", "guest_guest"} & self.guarded,
        }
        usual_tsa = "on" if all(halves.values()) else "user" if halves["user"] else "vm"
        tsa = {"on": "", "user": ": user/kernel boundary", "vm": ": VM"}.get(self.choice("tsa", usual_tsa, *_VECTORS))
        rfds = "Vulnerable: No microcode" if "old_microcode" in self.cpu.traits else "Mitigation: Clear Register File"
        return {
            "mds": f"{'Mitigation: Clear CPU buffers' if clears else 'Vulnerable'}; {host_smt}",
            "mmio_stale_data": f"Mitigation: Clear CPU buffers; {host_smt}" if clears else "Vulnerable",
            "l1tf": f"Mitigation: PTE Inversion; VMX: {'vulnerable' if l1tf == 'off' else f'{vmx}, {smt}'}",
            "tsa": "Vulnerable" if tsa is None else f"Mitigation: Clear CPU buffers{tsa}",
            "reg_file_data_sampling": rfds
            if self.choice("reg_file_data_sampling", "on", *_VECTORS) != "off"
            else "Vulnerable",
        }

    def branches(self):
        """Return the texts of the mitigations that concern branch prediction, which all depend on each other."""
        into_kernel = ("user_kernel", "guest_host")
        asked = self.choice("spectre_v2", "auto", *into_kernel)
        is_named_off = self.given.get("spectre_v2") == "off" or (self.all_off and not self.is_new)
        retbleed = (
            self.choice("retbleed", "unret", *into_kernel).partition(",")[0] if "retbleed" in self.bugs else "off"
        )
        mode = {"retpoline,generic": "retpoline", "retpoline,amd": "retpoline,lfence"}.get(asked, asked)
        if asked in ("auto", "on"):
            wants_ibrs = self.is_intel and retbleed not in ("off", "stuff") and (asked == "auto" or not self.is_new)
            mode = "eibrs" if self.has_eibrs else "ibrs" if wants_ibrs else "retpoline"

        is_zen5 = "zen5" in self.cpu.traits
        needs_safe_ret = "guest_host" in self.guarded or ("user_kernel" in self.guarded and not is_zen5)
        usual = "safe-ret" if needs_safe_ret else "microcode" if {"user_user", "guest_guest"} & self.guarded else "off"
        srso = self.choice("spec_rstack_overflow", usual, *_VECTORS) if "spec_rstack_overflow" in self.bugs else "off"
        if srso == "safe-ret" and is_zen5:
            srso = "ibpb-vmexit"
        if self.is_new and srso == "ibpb" and "retbleed" in self.bugs:
            retbleed = "ibpb"
        if retbleed == "ibpb" and (self.is_new or srso != "off"):
            srso = "ibpb"

        its = self.choice("indirect_target_selection", "on", *into_kernel)
        if self.is_new and its == "stuff" and "indirect_target_selection" in self.bugs and "retbleed" in self.bugs:
            retbleed = "stuff"
        if mode == "off" or "lfence" in mode:
            its = "off"
        elif retbleed == "stuff" and mode == "retpoline" and (self.is_new or its != "off"):
            its = "stuff"

        between, stibp = self.between_processes(asked, is_named_off, mode, retbleed)
        bhi = self.choice("spectre_bhi", "on" if "user_kernel" in self.guarded else "vmexit", "guest_host")
        bhi_text = {"on": "SW loop, KVM: SW loop", "vmexit": "Vulnerable, KVM: SW loop"}.get(
            "off" if is_named_off else bhi, "Vulnerable"
        )
        vmscape = "Vulnerable"
        if retbleed == "ibpb" or srso == "ibpb-vmexit":
            vmscape = "Mitigation: IBPB on VMEXIT"
        elif self.choice("vmscape", "ibpb", "guest_host") != "off":
            vmscape = "Mitigation: IBPB before exit to userspace"
        return {
            "spectre_v2": f"{_SPECTRE_V2[mode]}; {between}; BHI: {bhi_text if 'bhi' in self.bugs else 'Not affected'}",
            "retbleed": self.retbleed_text(retbleed, mode, stibp),
            "spec_rstack_overflow": _SRSO[srso],
            "indirect_target_selection": _ITS.get(its, "Mitigation: Aligned branch/return thunks"),
            "vmscape": vmscape,
        }

    def between_processes(self, asked, is_named_off, mode, retbleed):
        """Return the part of the `spectre_v2` text about IBPB and STIBP, and the mode of STIBP."""
        user = self.choice("spectre_v2_user", "auto", "user_user", "guest_guest")
        user = "off" if is_named_off else "on" if asked == "on" else user
        ibpb = "disabled" if user == "off" else "always-on" if user == "on" or "ibpb" in user else "conditional"
        if user == "off" or (user == "auto" and "cross_thread" not in self.guarded):
            stibp = "disabled"
        elif not self.is_intel and retbleed in ("unret", "ibpb"):
            stibp = "always-on"
        else:
            stibp = "forced" if user == "on" else "conditional"
        is_shown = not (self.is_intel and mode.startswith("eibrs")) and (self.smt or stibp != "conditional")
        return f"IBPB: {ibpb}{f'; STIBP: {stibp}' * is_shown}", stibp

    def retbleed_text(self, retbleed, mode, stibp):
        if not self.is_intel:
            smt = "vulnerable" if stibp == "disabled" else "enabled with STIBP protection"
            technique = "IBPB" if retbleed == "ibpb" else "untrained return thunk"
            return (
                "Vulnerable" if retbleed == "off" else f"Mitigation: {technique}; SMT {smt if self.smt else 'disabled'}"
            )
        if "ibrs" in mode and (retbleed != "off" or self.is_new):
            return "Mitigation: IBRS" if mode == "ibrs" else "Mitigation: Enhanced IBRS"
        return "Mitigation: Stuffing" if (retbleed, mode) == ("stuff", "retpoline") else "Vulnerable"


_SPECTRE_V2 = {
    "off": "Vulnerable",
    "retpoline": "Mitigation: Retpolines",
    "retpoline,lfence": "Vulnerable: LFENCE",
    "ibrs": "Mitigation: IBRS",
    "eibrs": "Mitigation: Enhanced / Automatic IBRS",
    "eibrs,lfence": "Mitigation: Enhanced / Automatic IBRS + LFENCE",
    "eibrs,retpoline": "Mitigation: Enhanced / Automatic IBRS + Retpolines",
}
_SRSO = {
    "off": "Vulnerable",
    "microcode": "Vulnerable: Microcode, no safe RET",
    "safe-ret": "Mitigation: Safe RET",
    "ibpb": "Mitigation: IBPB",
    "ibpb-vmexit": "Mitigation: IBPB on VMEXIT only",
}
_ITS = {"off": "Vulnerable", "stuff": "Mitigation: Retpolines, Stuffing RSB"}
