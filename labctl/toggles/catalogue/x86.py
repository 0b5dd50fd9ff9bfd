"""The catalogue's rows for x86, after the kernel's arch/x86/kernel/cpu/bugs.c.

In `Mode(arguments, pattern)`, the arguments select the mode and the pattern recognises it in the status text.
"""

from dataclasses import replace

from labctl.toggles.catalogue.hosts import RHEL_6_OR_7, HostCondition
from labctl.toggles.catalogue.parameters import ATTACK_VECTORS, KernelParameter, Mode, StatusPatterns
from labctl.toggles.catalogue.rules import SIBLINGS, Gap, Override, Unsupported, Variant, VectorRule

# Vendors and CPU flags, for `needs_one_of`.
_INTEL = ("GenuineIntel",)
_AMD = ("AuthenticAMD", "HygonGenuine")
_IBPB = ("ibpb",)
_IBRS = ("ibrs",)
_IBRS_ENHANCED = ("ibrs_enhanced",)
_SSBD = ("ssbd", "virt_ssbd", "amd_ssbd")

# Kinds of host.
_NOT_RED_HAT = r"^(?!.*\.el\d(?!.*uek))."
_WITHOUT_STUFFING = HostCondition(before=(6, 2), kernel=_NOT_RED_HAT)
_SRSO_WITHOUT_MICROCODE = HostCondition(shows={"spec_rstack_overflow": "(?i)no microcode"})
_SRSO_WITH_MICROCODE = HostCondition(shows={"spec_rstack_overflow": "(?i)^(?!.*no microcode)"})
_SRSO_FOR_GUESTS = "VMEXIT only|Reduced Speculation"
_SRSO_MICROCODE_ONLY = ": [Mm]icrocode"  # Linux 6.1 has `Mitigation: microcode`, and later kernels call it vulnerable.
# From Zen 5 on, SRSO can't cross from user space to the kernel, but no flag says so. Such a CPU is known by the mode
# that the kernel chose for it, or by a flag that AMD introduced with it.
_ZEN_5 = (
    HostCondition(shows={"spec_rstack_overflow": _SRSO_FOR_GUESTS}, cmdline="^(?!.*ibpb-vmexit)"),
    HostCondition(has=("avx512_vp2intersect",), shows={"spec_rstack_overflow": "(?i)^(?!.*: safe RET)"}),
)

# Sets of attack vectors.
_INTO_KERNEL = ("user_kernel", "guest_host")
_ALL_BUT_CROSS_THREAD = ("user_kernel", "user_user", "guest_host", "guest_guest")

# Sets of modes.
_LFENCE_MODES = ("retpoline,lfence", "retpoline,amd")
_WITHOUT_IBRS = ("off", "retpoline", "retpoline,generic", "retpoline,force", *_LFENCE_MODES)
_WITH_IBRS = ("ibrs", "ibrs_always", "eibrs", "eibrs,retpoline", "eibrs,lfence")
_RETBLEED_IBPB = ("force", "ibpb,nosmt")
_RETBLEED_USUAL = ("on", "auto,nosmt")

# Patterns that several modes share.
_RETPOLINE = r"(?i)^(Mitigation: (Full (generic |AMD )?)?|Vulnerable: )retpoline"
_EIBRS = r"^Mitigation: Enhanced (/ Automatic )?IBRS"
_SMT_MATTERS = "SMT (vulnerable|disabled)"

# Keys of `shared_costs`.
_RETURN_THUNK = "the return thunk"
_BARRIER = "the branch predictor barrier"
_STUFFING = "call depth tracking"


def _buffer_flush(
    name: str, summary: str, *, smt_needless: tuple[str, ...] = (), needs_feature: str = ""
) -> KernelParameter:
    """Return the row for one of the mitigations that clear the CPU's buffers with VERW.

    Without microcode the kernel still makes the flush, and the file reads `Vulnerable: Clear CPU buffers attempted`.
    That counts as on. `smt_needless` names the bugs of CPUs on which the flush protects sibling threads too.
    """
    return KernelParameter(
        name=name,
        summary=summary,
        modes={
            "off": Mode(f"{name}=off"),
            "on": Mode(f"{name}=full"),
            "force": Mode(f"{name}=full,nosmt", nosmt=True),
            "full": Mode(f"{name}=full"),
            "full,nosmt": Mode(f"{name}=full,nosmt", nosmt=True),
        },
        file=name,
        status=StatusPatterns(
            not_applicable="^Not affected|TSX disabled|No mitigations",
            off="^Vulnerable(;|$)",
            on="Clear CPU buffers",
        ),
        gaps=(Gap(SIBLINGS, _SMT_MATTERS),),
        shared_mechanism="buffers",
        needs_feature=needs_feature,
        needs_smt_off=HostCondition(
            lacks=smt_needless, shows={name: "^(Vulnerable|Mitigation: Clear)(?!.*SMT mitigated)"}
        ),
        vector_rules=(VectorRule(_ALL_BUT_CROSS_THREAD),),
        on_by_default=True,
    )


def _cpu_feature(name: str, summary: str) -> KernelParameter:
    """Return the row for a CPU feature that `noNAME` turns off, and that shows as the CPU flag NAME."""
    return KernelParameter(
        name=name,
        summary=summary,
        modes={"off": Mode(f"no{name}"), "on": Mode("")},
        flag=name,
        status=StatusPatterns(off="^no flag", on="^flag"),
        protects=False,
    )


X86 = (
    KernelParameter(
        name="pti",
        summary="Page-table isolation, against Meltdown. It costs time on each system call and interrupt",
        modes={
            "off": Mode("nopti"),
            "on": Mode("pti=auto"),
            "force": Mode("pti=on", works_if_unaffected=True),
            "auto": Mode("pti=auto"),
        },
        off_aliases="pti=off",
        file="meltdown",
        unlisted_on=HostCondition(before=(4, 15)),
        flag="pti",
        older_than_mitigations=True,
        status=StatusPatterns(on="^Mitigation|flag pti"),
        vector_rules=(VectorRule(("user_kernel",)),),
        on_by_default=True,
    ),
    _cpu_feature("pcid", "Tagged TLB entries, which make PTI cheaper. Not a mitigation itself"),
    _cpu_feature("invpcid", "The instruction that flushes one PCID. Not a mitigation itself"),
    KernelParameter(
        name="spectre_v1",
        summary="Barriers against bounds-check bypass",
        modes={
            "off": Mode("nospectre_v1"),
            "on": Mode(""),
            "force": Mode(""),
        },
        file="spectre_v1",
        status=StatusPatterns(fixed="^Mitigation(?!.*swapgs)"),
        vector_rules=(VectorRule(("user_kernel",)),),
        on_by_default=True,
    ),
    KernelParameter(
        name="spectre_v2",
        summary="Retpolines or IBRS, against branch target injection into the kernel",
        modes={
            "off": Mode("spectre_v2=off"),
            "on": Mode("spectre_v2=auto"),
            "force": Mode("spectre_v2=on", "^(?!.*IBPB: (conditional|disabled))", works_if_unaffected=True),
            "auto": Mode("spectre_v2=auto"),
            "retpoline": Mode("spectre_v2=retpoline", _RETPOLINE),
            "retpoline,generic": Mode("spectre_v2=retpoline,generic", _RETPOLINE),
            "retpoline,lfence": Mode("spectre_v2=retpoline,lfence", "^Vulnerable: LFENCE|AMD retpoline"),
            "retpoline,amd": Mode("spectre_v2=retpoline,amd", "^Vulnerable: LFENCE|AMD retpoline"),
            "ibrs": Mode("spectre_v2=ibrs", "^Mitigation: IBRS", needs_one_of=_IBRS),
            "eibrs": Mode("spectre_v2=eibrs", rf"{_EIBRS}(?! \+)|: eIBRS with", needs_one_of=_IBRS_ENHANCED),
            "eibrs,retpoline": Mode(
                "spectre_v2=eibrs,retpoline", rf"{_EIBRS} \+ Retpolines", needs_one_of=_IBRS_ENHANCED
            ),
            "eibrs,lfence": Mode("spectre_v2=eibrs,lfence", r"IBRS ?\+ ?LFENCE", needs_one_of=_IBRS_ENHANCED),
            "ibrs_always": Mode("spectre_v2=ibrs_always", r"IBRS \(kernel and user space\)", needs_one_of=_IBRS),
            "retpoline,ibrs_user": Mode("spectre_v2=retpoline,ibrs_user", r"IBRS \(user space\)", needs_one_of=_IBRS),
            "retpoline,force": Mode("spectre_v2=retpoline,force", _RETPOLINE),
        },
        off_aliases="nospectre_v2",
        unsupported=(
            Unsupported(
                ("ibrs",),
                HostCondition(has=_AMD, kernel=r"^(?!.*\.el[67])"),
                "the kernel uses plain IBRS only on Intel CPUs",
            ),
            Unsupported(
                ("ibrs",), HostCondition(shows={"meltdown": "XEN PV"}), "the kernel does not use IBRS under Xen PV"
            ),
            Unsupported(
                ("ibrs_always", "retpoline,ibrs_user", "retpoline,force"),
                HostCondition(kernel=_NOT_RED_HAT),
                "only Red Hat's kernels have this mode",
            ),
        ),
        file="spectre_v2",
        unlisted_on=RHEL_6_OR_7,
        status=StatusPatterns(off="^Vulnerable([,;]|$)", on="^Mitigation|^Vulnerable: "),
        techniques={
            "retpoline": r"^[^,;]*[Rr]etpoline|^Mitigation: IBRS",
            "lfence": r"^[^,;]*LFENCE",
            "ibrs": "^Mitigation: IBRS",
            "eibrs": r"^[^,;]*(Enhanced|eIBRS)",
            "ibrs_user": "user space",
        },
        gaps=(Gap("weak", "^Vulnerable: ", _LFENCE_MODES),),
        # Without enhanced IBRS, the kernel chooses IBRS only because of Retbleed.
        overrides=(
            Override("retbleed", ("off",), "retpoline", ("on",), HostCondition(lacks=(*_AMD, *_IBRS_ENHANCED))),
        ),
        older_than_mitigations=True,
        vector_rules=(VectorRule(_INTO_KERNEL),),
        on_by_default=True,
    ),
    KernelParameter(
        name="spectre_v2_user",
        summary="IBPB and STIBP, against Spectre v2 between processes",
        modes={
            "off": Mode("spectre_v2_user=off"),
            "on": Mode("spectre_v2_user=auto"),
            "force": Mode("spectre_v2_user=on", "^(?!.*(IBPB|STIBP): conditional)"),
            "auto": Mode("spectre_v2_user=auto"),
            "prctl": Mode("spectre_v2_user=prctl", "conditional"),
            "prctl,ibpb": Mode("spectre_v2_user=prctl,ibpb", "IBPB: always-on(?!.*forced)", needs_one_of=_IBPB),
            "seccomp": Mode("spectre_v2_user=seccomp", hidden=True),
            "seccomp,ibpb": Mode("spectre_v2_user=seccomp,ibpb", needs_one_of=_IBPB, hidden=True),
            "ibpb_only": Mode("", "^(?!.*STIBP: (conditional|always-on|forced))", selectable=False),
        },
        file="spectre_v2",
        borrows_file=True,
        status=StatusPatterns(
            missing="^(?!Not affected|.*(IBPB:|STIBP:|eBPF))",
            not_applicable="^Not affected|^(?!.*IBPB).*STIBP: disabled",
            off="IBPB: disabled",
            strong="IBPB: always-on|STIBP: forced",
            on="IBPB: conditional|STIBP: (conditional|always-on)",
        ),
        techniques={"stibp": "STIBP: (forced|always-on)"},
        depends_on="spectre_v2",
        gaps=(Gap(SIBLINGS, "IBPB.*STIBP: disabled", ("ibpb_only",)),),
        overrides=(Override("spectre_v2", ("force",), "force"),),
        vector_rules=(VectorRule(("user_user", "guest_guest")), VectorRule(("cross_thread",), "ibpb_only")),
        older_than_mitigations=True,
    ),
    KernelParameter(
        name="spectre_bhi",
        summary="Clearing branch history, against BHI (Spectre-BHB on Arm)",
        modes={
            "off": Mode("spectre_bhi=off"),
            "on": Mode("spectre_bhi=on"),
            "force": Mode("spectre_bhi=on", "BHI: (?!Vulnerable)"),
            "vmexit": Mode("spectre_bhi=vmexit", "BHI: Vulnerable, KVM|BHI_DIS_S"),
        },
        file="spectre_v2",
        borrows_file=True,
        status=StatusPatterns(
            missing="^(?!Not affected|.*(BHI:|eBPF))",
            not_applicable="^Not affected|BHI: (Not affected|Retpoline)",
            off="BHI: Vulnerable(?!, KVM)",
            on="BHI: ",
        ),
        techniques={"kernel": "BHI: (?!Vulnerable)"},
        gaps=(Gap("kernel", "BHI: Vulnerable, KVM", ("vmexit",)),),
        depends_on="spectre_v2",
        provided_by_parent="BHI: Retpoline",
        vector_rules=(VectorRule(("guest_host",)), VectorRule(("user_kernel",), "vmexit")),
    ),
    KernelParameter(
        name="spec_store_bypass",
        summary="Disabling speculative store bypass, by default only in processes that ask for it",
        modes={
            "off": Mode("spec_store_bypass_disable=off"),
            "on": Mode("spec_store_bypass_disable=auto", needs_one_of=_SSBD),
            "force": Mode("spec_store_bypass_disable=on", "disabled$", needs_one_of=_SSBD),
            "auto": Mode("spec_store_bypass_disable=auto", needs_one_of=_SSBD),
            "prctl": Mode("spec_store_bypass_disable=prctl", "via prctl$", needs_one_of=_SSBD),
            "seccomp": Mode("spec_store_bypass_disable=seccomp", "and seccomp$", needs_one_of=_SSBD),
        },
        off_aliases="nospec_store_bypass_disable",
        file="spec_store_bypass",
        status=StatusPatterns(strong="disabled$"),
        techniques={"seccomp": "(seccomp|disabled)$"},
        vector_rules=(VectorRule(("user_user",)),),
        older_than_mitigations=True,
    ),
    # PTE inversion is always on. The parameter affects only KVM, whose state shows only while kvm_intel is loaded.
    KernelParameter(
        name="l1tf",
        summary="Flushing the L1 cache on entry to a KVM guest, against L1TF",
        modes={
            "off": Mode("l1tf=off"),
            "on": Mode("l1tf=flush"),
            "force": Mode("l1tf=full", "VMX: cache flushes", nosmt=True),
            "flush": Mode("l1tf=flush", "conditional"),
            "flush,nowarn": Mode("l1tf=flush,nowarn", "conditional"),
            "flush,nosmt": Mode("l1tf=flush,nosmt", "conditional", nosmt=True),
            "full": Mode("l1tf=full", "VMX: cache flushes", nosmt=True),
            "full,force": Mode("l1tf=full,force", "VMX: cache flushes", nosmt=True),
        },
        file="l1tf",
        status=StatusPatterns(
            not_applicable="^Not affected|EPT disabled|flush not necessary",
            fixed="^Vulnerable",
            off="VMX: vulnerable",
            strong="VMX: cache flushes",
            on="conditional cache flushes",
        ),
        gaps=(Gap(SIBLINGS, _SMT_MATTERS),),
        needs_smt_off=HostCondition(shows={"l1tf": "^(?!Not affected)"}),
        older_than_mitigations=True,
        vector_rules=(VectorRule(_INTO_KERNEL),),
    ),
    _buffer_flush("mds", "Clearing CPU buffers, against MDS", smt_needless=("msbds_only",)),
    _buffer_flush("tsx_async_abort", "Clearing CPU buffers, against TAA", needs_feature="tsx"),
    _buffer_flush("mmio_stale_data", "Clearing CPU buffers, against stale data from MMIO"),
    KernelParameter(
        name="reg_file_data_sampling",
        summary="Clearing the register file on Atom cores, against RFDS",
        modes={
            "off": Mode("reg_file_data_sampling=off"),
            "on": Mode("reg_file_data_sampling=on"),
            "force": Mode("reg_file_data_sampling=on"),
        },
        file="reg_file_data_sampling",
        status=StatusPatterns(fixed="No microcode"),
        shared_mechanism="buffers",
        vector_rules=(VectorRule(_ALL_BUT_CROSS_THREAD),),
    ),
    KernelParameter(
        name="tsx",
        summary="Transactional memory. Not a mitigation, but turning it off closes TAA",
        modes={
            "off": Mode("tsx=off"),
            "on": Mode("tsx=on", needs_one_of=_INTEL),
            "auto": Mode("tsx=auto", needs_one_of=_INTEL, hidden=True),
        },
        # The kernel switches TSX through a register that only IA32_ARCH_CAPABILITIES can announce.
        unsupported=(
            Unsupported(
                ("off", "on", "auto"),
                HostCondition(has=_INTEL, lacks=("arch_capabilities",)),
                "this CPU, its microcode or the hypervisor offers no control of TSX",
            ),
        ),
        flag="rtm",
        status=StatusPatterns(off="^no flag", on="^flag"),
        protects=False,
    ),
    KernelParameter(
        name="srbds",
        summary="Microcode that guards RDRAND and RDSEED",
        modes={
            "off": Mode("srbds=off"),
            "on": Mode(""),
            "force": Mode(""),
        },
        file="srbds",
        status=StatusPatterns(not_applicable="^Not affected|TSX disabled", fixed="^Unknown|No microcode"),
        vector_rules=(VectorRule(_ALL_BUT_CROSS_THREAD),),
    ),
    # On Intel, IBRS protects against it, so it follows from the Spectre v2 mode. Stuffing is the only alternative.
    KernelParameter(
        name="retbleed",
        summary="Protected returns, against return address injection (Retbleed)",
        modes={
            "off": Mode("retbleed=off"),
            "on": Mode("retbleed=auto"),
            "force": Mode("retbleed=ibpb", "^Mitigation: IBPB", needs_one_of=_IBPB),
            "auto": Mode("retbleed=auto"),
            "auto,nosmt": Mode("retbleed=auto,nosmt", nosmt=True),
            "unret": Mode("retbleed=unret", "untrained return thunk", needs_one_of=_AMD),
            "unret,nosmt": Mode("retbleed=unret,nosmt", "untrained return thunk", needs_one_of=_AMD, nosmt=True),
            "ibpb": Mode("retbleed=ibpb", "^Mitigation: IBPB", needs_one_of=_IBPB),
            "ibpb,nosmt": Mode("retbleed=ibpb,nosmt", "^Mitigation: IBPB", needs_one_of=_IBPB, nosmt=True),
            "stuff": Mode("retbleed=stuff", "Stuffing", needs_one_of=_INTEL, requires={"spectre_v2": "retpoline"}),
        },
        unsupported=(
            Unsupported(
                ("force", "ibpb", "ibpb,nosmt"),
                HostCondition(has=_INTEL),
                "on Intel CPUs the kernel never shows this mode, and only some versions apply it",
            ),
            Unsupported(("stuff",), _WITHOUT_STUFFING, "this mode came with Linux 6.2"),
            Unsupported(
                ("auto,nosmt",),
                HostCondition(
                    has=_INTEL, shows={"retbleed": "^Vulnerable$"}, cmdline="^(?!.*(retbleed|_v2|mitigations=off))"
                ),
                "the kernel's own choice leaves this CPU vulnerable, as it does without IBRS",
            ),
        ),
        variants=(Variant(HostCondition(lacks=_AMD), {"depends_on": "spectre_v2"}),),
        file="retbleed",
        status=StatusPatterns(off="^Vulnerable$", strong="^Mitigation: IBPB", on="^Mitigation|^Vulnerable: "),
        techniques={"stuff": "Stuffing"},
        gaps=(Gap(SIBLINGS, _SMT_MATTERS, ("off", "ibpb_only"), "spectre_v2_user", HostCondition(has=_AMD)),),
        shared_costs={_RETURN_THUNK: "^Mitigation: untrained", _BARRIER: "^Mitigation: IBPB", _STUFFING: "Stuffing"},
        overrides=(
            Override("spectre_v2", _WITHOUT_IBRS, "off", _RETBLEED_USUAL, HostCondition(lacks=_AMD)),
            Override(
                "spectre_v2",
                ("force",),
                "off",
                _RETBLEED_USUAL,
                HostCondition(lacks=(*_AMD, *_IBRS_ENHANCED), since=(6, 16)),
            ),
            Override("spectre_v2", _WITH_IBRS, "on", ("off",), HostCondition(lacks=_AMD)),
            Override("spectre_v2", ("on", "force"), "on", ("off",), HostCondition(has=_IBRS_ENHANCED, lacks=_AMD)),
            Override(
                "spec_rstack_overflow", ("force",), "force", hosts=HostCondition(since=(6, 16)), turns_source_off=True
            ),
        ),
        vector_rules=(VectorRule(_INTO_KERNEL),),
        needs_smt_off=HostCondition(has=_AMD, lacks=("stibp",), shows={"retbleed": "^(?!Not affected)"}),
    ),
    KernelParameter(
        name="spec_rstack_overflow",
        summary="Safe returns on AMD Zen, against SRSO (Inception)",
        modes={
            "off": Mode("spec_rstack_overflow=off"),
            "on": Mode("spec_rstack_overflow=safe-ret"),
            "force": Mode("spec_rstack_overflow=ibpb", "IBPB$", needs_one_of=_IBPB),
            "safe-ret": Mode("spec_rstack_overflow=safe-ret", "(?i): safe RET"),
            "microcode": Mode("spec_rstack_overflow=microcode", "(?i): microcode"),
            "ibpb": Mode("spec_rstack_overflow=ibpb", "IBPB$", needs_one_of=_IBPB),
            "ibpb-vmexit": Mode("spec_rstack_overflow=ibpb-vmexit", _SRSO_FOR_GUESTS, needs_one_of=_IBPB),
        },
        unsupported=(
            Unsupported(
                ("force", "microcode", "ibpb", "ibpb-vmexit"), _SRSO_WITHOUT_MICROCODE, "it needs newer microcode"
            ),
            *(
                Unsupported(("safe-ret",), hosts, "on this CPU the kernel protects only against guests instead")
                for hosts in _ZEN_5
            ),
        ),
        variants=(
            Variant(_SRSO_WITHOUT_MICROCODE, {"vector_rules": (VectorRule(_INTO_KERNEL),)}),
            *(
                Variant(
                    hosts,
                    {
                        "gaps": (Gap("guests", _SRSO_MICROCODE_ONLY, ("microcode",)),),
                        "vector_rules": (
                            VectorRule(("user_user", "guest_host", "guest_guest")),
                            VectorRule(("guest_host",), "microcode"),
                        ),
                    },
                )
                for hosts in _ZEN_5
            ),
        ),
        file="spec_rstack_overflow",
        status=StatusPatterns(
            not_applicable="^Not affected|SMT disabled",
            off="^Vulnerable(?!: (Safe RET|Microcode))",
            strong="IBPB$",
            on="^Mitigation|^Vulnerable: ",
        ),
        techniques={"kernel": "(?i): safe RET|IBPB$", "guests": "(?i): safe RET|IBPB|Reduced"},
        gaps=(
            Gap("kernel", f"{_SRSO_MICROCODE_ONLY}|{_SRSO_FOR_GUESTS}", ("microcode", "ibpb-vmexit")),
            Gap("guests", _SRSO_MICROCODE_ONLY, ("microcode",)),
        ),
        shared_costs={_RETURN_THUNK: "(?i): safe RET", _BARRIER: "IBPB"},
        overrides=(
            Override("retbleed", _RETBLEED_IBPB, "force", ("on", "microcode", "ibpb-vmexit"), _SRSO_WITH_MICROCODE),
            Override(
                "retbleed",
                _RETBLEED_IBPB,
                "force",
                hosts=replace(_SRSO_WITH_MICROCODE, since=(6, 16)),
                turns_source_off=True,
            ),
        ),
        vector_rules=(VectorRule(_ALL_BUT_CROSS_THREAD), VectorRule(_INTO_KERNEL, "microcode")),
    ),
    KernelParameter(
        name="gather_data_sampling",
        summary="Microcode that guards AVX gathers, against Downfall",
        modes={
            "off": Mode("gather_data_sampling=off"),
            "on": Mode(""),
            "force": Mode("gather_data_sampling=force"),
        },
        file="gather_data_sampling",
        status=StatusPatterns(fixed=r"^Unknown|\(locked\)"),
        vector_rules=(VectorRule(ATTACK_VECTORS),),
    ),
    KernelParameter(
        name="indirect_target_selection",
        summary="Aligned branch thunks, against ITS",
        modes={
            "off": Mode("indirect_target_selection=off"),
            "on": Mode("indirect_target_selection=on"),
            "force": Mode("indirect_target_selection=force", "Aligned", works_if_unaffected=True),
            "vmexit": Mode("indirect_target_selection=vmexit", "Vulnerable, KVM"),
            "stuff": Mode(
                "indirect_target_selection=stuff", "Stuffing", requires={"spectre_v2": "retpoline", "retbleed": "stuff"}
            ),
        },
        unsupported=(
            Unsupported(
                ("stuff",), _WITHOUT_STUFFING, "this mode needs call depth tracking, which came with Linux 6.2"
            ),
            Unsupported(
                ("stuff",),
                HostCondition(before=(6, 16), shows={"retbleed": "^Not affected"}),
                "this kernel tracks call depth only on CPUs that Retbleed affects",
            ),
            Unsupported(
                ("vmexit",),
                HostCondition(has=_INTEL, lacks=("its_native_only",)),
                "guests can attack this CPU too, so the kernel keeps the whole mitigation",
            ),
        ),
        file="indirect_target_selection",
        techniques={"kernel": "Aligned|Stuffing", "stuff": "Stuffing"},
        gaps=(Gap("kernel", "Vulnerable, KVM", ("vmexit",)),),
        shared_costs={_STUFFING: "Stuffing"},
        depends_on="spectre_v2",
        overrides=(
            Override("spectre_v2", ("off", "eibrs,lfence", *_LFENCE_MODES), "off"),
            Override("retbleed", ("stuff",), "stuff", hosts=HostCondition(since=(6, 16)), turns_source_off=True),
            Override("retbleed", ("stuff",), "stuff", ("on", "force", "vmexit")),
        ),
        vector_rules=(VectorRule(_INTO_KERNEL),),
    ),
    # Without microcode nothing is cleared, except that kernels whose text says `attempted` do try in a guest.
    KernelParameter(
        name="tsa",
        summary="Clearing CPU buffers on AMD, against transient scheduler attacks",
        modes={
            "off": Mode("tsa=off"),
            "on": Mode("tsa=on"),
            "force": Mode("tsa=on", "buffers($| attempted)"),
            "user": Mode("tsa=user", "user/kernel"),
            "vm": Mode("tsa=vm", ": VM"),
        },
        unsupported=(
            Unsupported(("user", "vm"), HostCondition(shows={"tsa": "attempted"}), "it needs newer microcode"),
        ),
        variants=(
            Variant(
                HostCondition(has=("hypervisor",)),
                {"status": StatusPatterns(fixed="No microcode", off="^Vulnerable$", on="Clear CPU buffers")},
            ),
        ),
        file="tsa",
        status=StatusPatterns(fixed="(?i)no microcode"),
        techniques={"user": "buffers(?!: VM)", "vm": "buffers(?!: user)"},
        gaps=(Gap("kernel", ": VM", ("vm",)), Gap("guests", "user/kernel", ("user",))),
        vector_rules=(
            VectorRule(_ALL_BUT_CROSS_THREAD),
            VectorRule(("user_kernel", "user_user"), "vm"),
            VectorRule(("guest_host", "guest_guest"), "user"),
        ),
    ),
    KernelParameter(
        name="vmscape",
        summary="IBPB after a KVM guest has run, against VMSCAPE",
        modes={
            "off": Mode("vmscape=off"),
            "on": Mode("vmscape=ibpb", needs_one_of=_IBPB),
            "force": Mode("vmscape=force", needs_one_of=_IBPB, works_if_unaffected=True),
            "ibpb": Mode("vmscape=ibpb", needs_one_of=_IBPB),
        },
        file="vmscape",
        shared_costs={_BARRIER: "on VMEXIT"},
        # A barrier on each VM exit protects against it too. `Reduced Speculation` needs no barrier.
        overrides=(
            Override("retbleed", _RETBLEED_IBPB, "on", ("off",), turns_source_off=True),
            Override(
                "spec_rstack_overflow",
                ("force",),
                "on",
                ("off",),
                HostCondition(since=(6, 16), shows={"retbleed": "^(Mitigation|Vulnerable)"}),
                turns_source_off=True,
            ),
            Override(
                "spec_rstack_overflow",
                ("on",),
                "on",
                ("off",),
                HostCondition(shows={"spec_rstack_overflow": "VMEXIT only"}, cmdline="^(?!.*ibpb-vmexit)"),
                turns_source_off=True,
            ),
            Override(
                "spec_rstack_overflow",
                ("ibpb-vmexit",),
                "on",
                ("off",),
                HostCondition(shows={"spec_rstack_overflow": "^(?!.*Reduced)"}),
                turns_source_off=True,
            ),
        ),
        vector_rules=(VectorRule(("guest_host",)),),
    ),
    # `VMX disabled` matches no pattern, because it only says that no guest is running.
    KernelParameter(
        name="itlb_multihit",
        summary="Splitting the huge pages of KVM guests, against a machine check",
        modes={
            "off": Mode("kvm.nx_huge_pages=off"),
            "on": Mode("kvm.nx_huge_pages=auto"),
            "force": Mode("kvm.nx_huge_pages=force"),
            "auto": Mode("kvm.nx_huge_pages=auto"),
        },
        file="itlb_multihit",
        status=StatusPatterns(
            not_applicable="^Not affected|VMX unsupported",
            fixed="^Processor vulnerable",
            off="KVM: Vulnerable",
            on="Split huge pages",
        ),
    ),
)
