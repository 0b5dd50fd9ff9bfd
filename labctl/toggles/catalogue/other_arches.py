"""The catalogue's rows for arm64, POWER, IBM Z and RISC-V.

A row with the same name as one for x86 is the same toggle, and takes its summary from there.
"""

from labctl.toggles.catalogue.hosts import HostCondition
from labctl.toggles.catalogue.parameters import KernelParameter, Mode, StatusPatterns
from labctl.toggles.catalogue.rules import Variant

# KASLR needs KPTI on a core without E0PD. No flag shows E0PD, but it came with Armv8.5, as these flags did.
_KASLR_NEEDS_KPTI = HostCondition(lacks=("frint", "flagm2"), cmdline=r"^(?!.*\bnokaslr\b)")
_WITH_CSV2 = HostCondition(shows={"spectre_v2": "CSV2"})


def _default_or_off(off_arguments: str) -> dict[str, Mode]:
    """Return the modes of a mitigation that is on by default and has no argument but the one to turn it off."""
    return {"off": Mode(off_arguments), "on": Mode(""), "force": Mode("")}


ARM64 = (
    # On an unaffected core the file reads `Not affected` whether KPTI is on or off.
    KernelParameter(
        name="pti",
        modes={
            "off": Mode("kpti=0"),
            "on": Mode(""),
            "force": Mode("kpti=1", works_if_unaffected=True, hidden=True),
        },
        off_aliases="kpti=off",
        variants=(
            Variant(
                _KASLR_NEEDS_KPTI,
                {
                    "modes": {
                        "off": Mode("kpti=0"),
                        "on": Mode(""),
                        "force": Mode("kpti=1", same_as_on="KASLR keeps it on for this core; compare with pti=off"),
                    },
                    "status": StatusPatterns(not_applicable=""),
                    "follows_mitigations": False,
                },
            ),
        ),
        file="meltdown",
        survives_all_off=True,
        older_than_mitigations=True,
    ),
    # CSV2 is a mitigation in the hardware. On a core that has it, `nospectre_v2` does nothing, not even to the BHB
    # part. The text about eBPF hides CSV2, so `off` always names that part too.
    KernelParameter(
        name="spectre_v2",
        modes={**_default_or_off("nospectre_v2"), "off": Mode("nospectre_v2", requires={"spectre_bhi": "off"})},
        file="spectre_v2",
        status=StatusPatterns(fixed="CSV2", off="^Vulnerable$", on="^Mitigation|eBPF"),
        fixed_advice="spectre_bhi=off turns off the part that is not in the hardware",
        older_than_mitigations=True,
    ),
    KernelParameter(
        name="spectre_bhi",
        modes=_default_or_off("nospectre_bhb"),
        variants=(Variant(_WITH_CSV2, {"depends_on": ""}),),
        file="spectre_v2",
        borrows_file=True,
        status=StatusPatterns(
            not_applicable="^Not affected|^Mitigation(?!.*BHB)",
            off="but not BHB|^Vulnerable$",
            on=", BHB|eBPF",
        ),
        depends_on="spectre_v2",
        provided_by_parent="^Mitigation(?!.*BHB)",
    ),
    KernelParameter(
        name="spec_store_bypass",
        modes={
            "off": Mode("ssbd=force-off"),
            "on": Mode("ssbd=kernel"),
            "force": Mode("ssbd=force-on", hidden=True),
        },
        file="spec_store_bypass",
        older_than_mitigations=True,
    ),
)

POWER = (
    KernelParameter(
        name="pti",
        modes=_default_or_off("nopti"),
        off_aliases="no_rfi_flush",
        file="meltdown",
        repeated_in=("l1tf",),
        older_than_mitigations=True,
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
        older_than_mitigations=True,
    ),
    KernelParameter(
        name="spectre_v2",
        modes=_default_or_off("nospectre_v2"),
        file="spectre_v2",
        status=StatusPatterns(fixed="^Mitigation: Indirect branch [^,]*$"),
        older_than_mitigations=True,
    ),
    KernelParameter(
        name="spec_store_bypass",
        modes=_default_or_off("spec_store_bypass_disable=off"),
        off_aliases="no_stf_barrier nospec_store_bypass_disable",
        file="spec_store_bypass",
        older_than_mitigations=True,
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
        older_than_mitigations=True,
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
