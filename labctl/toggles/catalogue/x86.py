"""The catalogue's rows for x86."""

from labctl.toggles.catalogue.parameters import VECTORS, KernelParameter, Mode

_INTEL, _AMD = "GenuineIntel", "AuthenticAMD HygonGenuine"
_SSBD = "ssbd virt_ssbd amd_ssbd"
_KERNEL_OR_HOST = ("user_kernel", "guest_host")
_ANY_CROSSING = VECTORS[:4]
_RETPOLINE = r"(?i)^(Mitigation: (Full (generic |AMD )?)?|Vulnerable: )retpoline"
_EIBRS = r"^Mitigation: Enhanced (/ Automatic )?IBRS"
_NO_SMT = r"SMT (disabled|mitigated|Host state unknown)"


def _buffer_flush(name: str) -> KernelParameter:
    """Without microcode the flush is still made, and the file reads `Vulnerable: Clear CPU buffers attempted`."""
    full, nosmt = Mode(f"{name}=full"), Mode(f"{name}=full,nosmt", _NO_SMT)
    modes = {"off": Mode(f"{name}=off"), "on": full, "force": nosmt, "full": full, "full,nosmt": nosmt}
    moot = "^Not affected|TSX disabled|No mitigations"
    return KernelParameter(
        name, name, modes, not_applicable=moot, off="^Vulnerable(;|$)", on="Clear CPU buffers",
        group="buffers", vectors=_ANY_CROSSING, certain=True,
    )  # fmt: skip


def _setting(name: str) -> KernelParameter:
    modes = {"off": Mode(f"no{name}"), "on": Mode("")}
    return KernelParameter(name, None, modes, flag=name, off="^no flag", on="^flag", protects=False)


X86 = (
    KernelParameter(
        "pti",
        "meltdown",
        {
            "off": Mode("nopti"),
            "on": Mode("pti=auto"),
            "force": Mode("pti=on", anywhere=True),
            "auto": Mode("pti=auto"),
        },
        flag="pti",
        also_off="pti=off",
        on="^Mitigation|flag pti",
        vectors=("user_kernel",),
        certain=True,
    ),
    _setting("pcid"),
    _setting("invpcid"),
    KernelParameter(
        "spectre_v1",
        "spectre_v1",
        {"off": Mode("nospectre_v1"), "on": Mode(""), "force": Mode("")},
        fixed="^Mitigation(?!.*swapgs)",
        vectors=("user_kernel",),
        certain=True,
    ),
    KernelParameter(
        "spectre_v2",
        "spectre_v2",
        {
            "off": Mode("spectre_v2=off"),
            "on": Mode("spectre_v2=auto"),
            "force": Mode("spectre_v2=on", "^(?!.*IBPB: (conditional|disabled))", anywhere=True),
            "auto": Mode("spectre_v2=auto"),
            "retpoline": Mode("spectre_v2=retpoline", _RETPOLINE),
            "retpoline,generic": Mode("spectre_v2=retpoline,generic", _RETPOLINE),
            "retpoline,lfence": Mode("spectre_v2=retpoline,lfence", "^Vulnerable: LFENCE|AMD retpoline"),
            "retpoline,amd": Mode("spectre_v2=retpoline,amd", "^Vulnerable: LFENCE|AMD retpoline"),
            "ibrs": Mode("spectre_v2=ibrs", "^Mitigation: IBRS", needs="ibrs"),
            "eibrs": Mode("spectre_v2=eibrs", rf"{_EIBRS}(?! \+)|: eIBRS with", needs="ibrs_enhanced"),
            "eibrs,retpoline": Mode("spectre_v2=eibrs,retpoline", rf"{_EIBRS} \+ Retpolines", needs="ibrs_enhanced"),
            "eibrs,lfence": Mode("spectre_v2=eibrs,lfence", r"IBRS ?\+ ?LFENCE", needs="ibrs_enhanced"),
            "ibrs_always": Mode("spectre_v2=ibrs_always", r"IBRS \(kernel and user space\)", needs="ibrs"),
            "retpoline,ibrs_user": Mode("spectre_v2=retpoline,ibrs_user", r"IBRS \(user space\)", needs="ibrs"),
            "retpoline,force": Mode("spectre_v2=retpoline,force", _RETPOLINE),
        },
        also_off="nospectre_v2",
        off="^Vulnerable([,;]|$)",
        on="^Mitigation|^Vulnerable: ",
        parts={
            "retpoline": r"^[^,;]*[Rr]etpoline|^Mitigation: IBRS",
            "lfence": r"^[^,;]*LFENCE",
            "ibrs": "^Mitigation: IBRS",
            "eibrs": r"^[^,;]*(Enhanced|eIBRS)",
            "ibrs_user": "user space",
        },
        vectors=_KERNEL_OR_HOST,
        certain=True,
    ),
    KernelParameter(
        "spectre_v2_user",
        "spectre_v2",
        {
            "off": Mode("spectre_v2_user=off"),
            "on": Mode("spectre_v2_user=auto"),
            "force": Mode("spectre_v2_user=on", "^(?!.*(IBPB|STIBP): conditional)"),
            "auto": Mode("spectre_v2_user=auto"),
            "prctl": Mode("spectre_v2_user=prctl", "conditional"),
            "prctl,ibpb": Mode("spectre_v2_user=prctl,ibpb", "IBPB: always-on(?!.*forced)", needs="ibpb"),
            "seccomp": Mode("spectre_v2_user=seccomp", hidden=True),
            "seccomp,ibpb": Mode("spectre_v2_user=seccomp,ibpb", needs="ibpb", hidden=True),
        },
        missing="^(?!Not affected|.*(IBPB:|STIBP:|eBPF))",
        not_applicable="^Not affected|^(?!.*IBPB).*STIBP: disabled",
        off="IBPB: disabled",
        strong="IBPB: always-on|STIBP: forced",
        on="IBPB: conditional|STIBP: (conditional|always-on)",
        parts={"stibp": "STIBP: (forced|always-on)"},
        parent="spectre_v2",
        vectors=("user_user", "guest_guest"),
    ),
    KernelParameter(
        "spectre_bhi",
        "spectre_v2",
        {
            "off": Mode("spectre_bhi=off"),
            "on": Mode("spectre_bhi=on"),
            "force": Mode("spectre_bhi=on", "BHI: (?!Vulnerable)"),
            "vmexit": Mode("spectre_bhi=vmexit", "BHI: Vulnerable, KVM|BHI_DIS_S"),
        },
        missing="^(?!Not affected|.*(BHI:|eBPF))",
        not_applicable="^Not affected|BHI: (Not affected|Retpoline)",
        off="BHI: Vulnerable(?!, KVM)",
        on="BHI: ",
        parts={"kernel": "BHI: (?!Vulnerable)"},
        parent="spectre_v2",
        vectors=_KERNEL_OR_HOST,
    ),
    KernelParameter(
        "spec_store_bypass",
        "spec_store_bypass",
        {
            "off": Mode("spec_store_bypass_disable=off"),
            "on": Mode("spec_store_bypass_disable=auto", needs=_SSBD),
            "force": Mode("spec_store_bypass_disable=on", "disabled$", needs=_SSBD),
            "auto": Mode("spec_store_bypass_disable=auto", needs=_SSBD),
            "prctl": Mode("spec_store_bypass_disable=prctl", "via prctl$", needs=_SSBD),
            "seccomp": Mode("spec_store_bypass_disable=seccomp", "and seccomp$", needs=_SSBD),
        },
        also_off="nospec_store_bypass_disable",
        strong="disabled$",
        parts={"seccomp": "(seccomp|disabled)$"},
        vectors=("user_user",),
    ),
    # PTE inversion is unconditional. The switch concerns KVM, whose part shows only while kvm_intel is loaded.
    KernelParameter(
        "l1tf",
        "l1tf",
        {
            "off": Mode("l1tf=off"),
            "on": Mode("l1tf=flush"),
            "force": Mode("l1tf=full", "VMX: cache flushes"),
            "flush": Mode("l1tf=flush", "conditional"),
            "flush,nowarn": Mode("l1tf=flush,nowarn", "conditional"),
            "flush,nosmt": Mode("l1tf=flush,nosmt", "conditional.*SMT disabled"),
            "full": Mode("l1tf=full", "VMX: cache flushes"),
            "full,force": Mode("l1tf=full,force", "VMX: cache flushes"),
        },
        not_applicable="^Not affected|EPT disabled|flush not necessary",
        fixed="^Vulnerable",
        off="VMX: vulnerable",
        strong="VMX: cache flushes",
        on="conditional cache flushes",
        vectors=_KERNEL_OR_HOST,
    ),
    _buffer_flush("mds"),
    _buffer_flush("tsx_async_abort"),
    _buffer_flush("mmio_stale_data"),
    KernelParameter(
        "reg_file_data_sampling",
        "reg_file_data_sampling",
        {
            "off": Mode("reg_file_data_sampling=off"),
            "on": Mode("reg_file_data_sampling=on"),
            "force": Mode("reg_file_data_sampling=on"),
        },
        off="^Vulnerable$",
        on="^Mitigation|No microcode",
        group="buffers",
        vectors=_ANY_CROSSING,
    ),
    KernelParameter(
        "tsx",
        None,
        {"off": Mode("tsx=off"), "on": Mode("tsx=on", needs=_INTEL), "auto": Mode("tsx=auto", hidden=True)},
        flag="rtm",
        off="^no flag",
        on="^flag",
        protects=False,
    ),
    KernelParameter(
        "srbds",
        "srbds",
        {"off": Mode("srbds=off"), "on": Mode(""), "force": Mode("")},
        not_applicable="^Not affected|TSX disabled",
        fixed="^Unknown|No microcode",
        vectors=_ANY_CROSSING,
    ),
    # On Intel it is a by-product of the Spectre v2 mode, and with enhanced IBRS there is nothing more to switch.
    KernelParameter(
        "retbleed",
        "retbleed",
        {
            "off": Mode("retbleed=off"),
            "on": Mode("retbleed=auto"),
            "force": Mode("retbleed=ibpb", "^Mitigation: IBPB", needs="ibpb"),
            "auto": Mode("retbleed=auto"),
            "auto,nosmt": Mode("retbleed=auto,nosmt", "^(?!.*SMT vulnerable)"),
            "unret": Mode("retbleed=unret", "untrained return thunk", needs=_AMD),
            "unret,nosmt": Mode("retbleed=unret,nosmt", "untrained return thunk; SMT (?!vulnerable)", needs=_AMD),
            "ibpb": Mode("retbleed=ibpb", "^Mitigation: IBPB", needs="ibpb"),
            "ibpb,nosmt": Mode("retbleed=ibpb,nosmt", "^Mitigation: IBPB(?!.*SMT vulnerable)", needs="ibpb"),
            "stuff": Mode("retbleed=stuff", "Stuffing", needs=_INTEL, implies={"spectre_v2": "retpoline"}),
        },
        not_applicable="^Not affected|Enhanced IBRS",
        off="^Vulnerable$",
        strong="^Mitigation: IBPB",
        on="^Mitigation|^Vulnerable: ",
        parts={"stuff": "Stuffing"},
        parent="spectre_v2",
        vectors=_KERNEL_OR_HOST,
    ),
    KernelParameter(
        "spec_rstack_overflow",
        "spec_rstack_overflow",
        {
            "off": Mode("spec_rstack_overflow=off"),
            "on": Mode("spec_rstack_overflow=safe-ret"),
            "force": Mode("spec_rstack_overflow=ibpb", "IBPB$", needs="ibpb"),
            "safe-ret": Mode("spec_rstack_overflow=safe-ret", "(?i): safe RET"),
            "microcode": Mode("spec_rstack_overflow=microcode", "(?i): microcode"),
            "ibpb": Mode("spec_rstack_overflow=ibpb", "IBPB$", needs="ibpb"),
            "ibpb-vmexit": Mode("spec_rstack_overflow=ibpb-vmexit", "VMEXIT only|Reduced Speculation", needs="ibpb"),
        },
        not_applicable="^Not affected|SMT disabled",
        off="^Vulnerable(?!: (Safe RET|Microcode))",
        strong="IBPB$",
        on="^Mitigation|^Vulnerable: ",
        parts={"kernel": "(?i): safe RET|IBPB$", "guests": "(?i): safe RET|IBPB|Reduced"},
        vectors=_ANY_CROSSING,
    ),
    KernelParameter(
        "gather_data_sampling",
        "gather_data_sampling",
        {"off": Mode("gather_data_sampling=off"), "on": Mode(""), "force": Mode("gather_data_sampling=force")},
        fixed=r"^Unknown|\(locked\)",
        vectors=VECTORS,
    ),
    KernelParameter(
        "indirect_target_selection",
        "indirect_target_selection",
        {
            "off": Mode("indirect_target_selection=off"),
            "on": Mode("indirect_target_selection=on"),
            "force": Mode("indirect_target_selection=force", "Aligned", anywhere=True),
            "vmexit": Mode("indirect_target_selection=vmexit", hidden=True),
            "stuff": Mode(
                "indirect_target_selection=stuff", "Stuffing", implies={"spectre_v2": "retpoline", "retbleed": "stuff"}
            ),
        },
        parts={"kernel": "Aligned|Stuffing", "stuff": "Stuffing"},
        parent="spectre_v2",
        vectors=_KERNEL_OR_HOST,
    ),
    KernelParameter(
        "tsa",
        "tsa",
        {
            "off": Mode("tsa=off"),
            "on": Mode("tsa=on"),
            "force": Mode("tsa=on", "buffers($| attempted)"),
            "user": Mode("tsa=user", "user/kernel"),
            "vm": Mode("tsa=vm", ": VM"),
        },
        off="^Vulnerable$",
        on="^Mitigation|^Vulnerable: ",
        parts={"user": "buffers(?!: VM)", "vm": "buffers(?!: user)"},
        vectors=_ANY_CROSSING,
    ),
    KernelParameter(
        "vmscape",
        "vmscape",
        {
            "off": Mode("vmscape=off"),
            "on": Mode("vmscape=ibpb", needs="ibpb"),
            "force": Mode("vmscape=force", needs="ibpb", anywhere=True),
            "ibpb": Mode("vmscape=ibpb", needs="ibpb"),
        },
        vectors=("guest_host",),
    ),
    # `VMX disabled` only says that no guest is running.
    KernelParameter(
        "itlb_multihit",
        "itlb_multihit",
        {
            "off": Mode("kvm.nx_huge_pages=off"),
            "on": Mode("kvm.nx_huge_pages=auto"),
            "force": Mode("kvm.nx_huge_pages=force"),
            "auto": Mode("kvm.nx_huge_pages=auto"),
        },
        not_applicable="^Not affected|VMX unsupported",
        fixed="^Processor vulnerable",
        off="KVM: Vulnerable",
        on="Split huge pages",
    ),
)
