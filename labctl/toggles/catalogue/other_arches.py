"""The catalogue's rows for arm64, POWER, IBM Z and RISC-V.

A row with the same name as one for x86 is the same toggle, and takes its summary from there.
"""

from labctl.toggles.catalogue.parameters import KernelParameter, Mode, StatusPatterns


def _default_or_off(off_arguments: str) -> dict[str, Mode]:
    """Return the modes of a mitigation that is on by default and has no argument but the one to turn it off."""
    return {"off": Mode(off_arguments), "on": Mode(""), "force": Mode("")}


ARM64 = (
    # On an unaffected core the file reads `Not affected` whether KPTI is on or off.
    # KASLR can keep KPTI on under mitigations=off.
    KernelParameter(
        name="pti",
        modes={
            "off": Mode("kpti=0"),
            "on": Mode(""),
            "force": Mode("kpti=1", works_if_unaffected=True, hidden=True),
        },
        off_aliases="kpti=off",
        file="meltdown",
        survives_all_off=True,
    ),
    # CSV2 is a mitigation in the hardware. On a core that has it, only the BHB part can be turned off.
    KernelParameter(
        name="spectre_v2",
        modes=_default_or_off("nospectre_v2"),
        file="spectre_v2",
        status=StatusPatterns(
            fixed="^Mitigation: CSV2$",
            off="^Vulnerable$|CSV2, but not BHB",
            on="^Mitigation|eBPF",
        ),
    ),
    KernelParameter(
        name="spectre_bhi",
        modes=_default_or_off("nospectre_bhb"),
        file="spectre_v2",
        status=StatusPatterns(
            not_applicable="^Not affected|^Mitigation(?!.*BHB)",
            off="but not BHB|^Vulnerable$",
            on=", BHB|eBPF",
        ),
        depends_on="spectre_v2",
    ),
    KernelParameter(
        name="spec_store_bypass",
        modes={
            "off": Mode("ssbd=force-off"),
            "on": Mode("ssbd=kernel"),
            "force": Mode("ssbd=force-on", hidden=True),
        },
        file="spec_store_bypass",
    ),
)

POWER = (
    KernelParameter(
        name="pti",
        modes=_default_or_off("nopti"),
        off_aliases="no_rfi_flush",
        file="meltdown",
    ),
    KernelParameter(
        name="entry_flush",
        summary="Flushing the L1 cache on entry to the kernel",
        modes=_default_or_off("no_entry_flush"),
    ),
    KernelParameter(
        name="uaccess_flush",
        summary="Flushing the L1 cache after access to user memory",
        modes=_default_or_off("no_uaccess_flush"),
    ),
    KernelParameter(
        name="spectre_v1",
        modes=_default_or_off("nospectre_v1"),
        file="spectre_v1",
    ),
    KernelParameter(
        name="spectre_v2",
        modes=_default_or_off("nospectre_v2"),
        file="spectre_v2",
        status=StatusPatterns(fixed="^Mitigation: Indirect branch [^,]*$"),
    ),
    KernelParameter(
        name="spec_store_bypass",
        modes=_default_or_off("spec_store_bypass_disable=off"),
        off_aliases="no_stf_barrier nospec_store_bypass_disable",
        file="spec_store_bypass",
    ),
)

IBM_Z = (
    KernelParameter(
        name="spectre_v2",
        modes={
            "off": Mode("nospectre_v2 nobp=0"),
            "on": Mode("spectre_v2=auto"),
            "force": Mode("spectre_v2=on", "execute trampolines"),
            "auto": Mode("spectre_v2=auto"),
            "nobp": Mode("nobp=1", "limited branch prediction"),
        },
        off_aliases="spectre_v2=off",
        file="spectre_v2",
        status=StatusPatterns(fixed="etokens"),
        techniques={"trampolines": "trampolines", "nobp": "limited"},
    ),
)

RISCV = (
    KernelParameter(
        name="ghostwrite",
        summary="Disabling T-Head's vector extension, against GhostWrite",
        modes=_default_or_off("mitigations=off"),
        file="ghostwrite",
    ),
)
