"""The catalogue's rows for arm64, POWER, IBM Z and RISC-V."""

from labctl.toggles.catalogue.parameters import KernelParameter, Mode


def _only_off(words: str) -> dict[str, Mode]:
    return {"off": Mode(words), "on": Mode(""), "force": Mode("")}


ARM64 = (
    # On a safe core the file reads `Not affected` either way, and KASLR can keep KPTI on under mitigations=off.
    KernelParameter(
        "pti",
        "meltdown",
        {"off": Mode("kpti=0"), "on": Mode(""), "force": Mode("kpti=1", anywhere=True, hidden=True)},
        also_off="kpti=off",
        survives_all_off=True,
    ),
    # CSV2 is in the hardware: with it, only the BHB part can go.
    KernelParameter(
        "spectre_v2",
        "spectre_v2",
        _only_off("nospectre_v2"),
        fixed="^Mitigation: CSV2$",
        off="^Vulnerable$|CSV2, but not BHB",
        on="^Mitigation|eBPF",
    ),
    KernelParameter(
        "spectre_bhi",
        "spectre_v2",
        _only_off("nospectre_bhb"),
        not_applicable="^Not affected|^Mitigation(?!.*BHB)",
        off="but not BHB|^Vulnerable$",
        on=", BHB|eBPF",
        parent="spectre_v2",
    ),
    KernelParameter(
        "spec_store_bypass",
        "spec_store_bypass",
        {"off": Mode("ssbd=force-off"), "on": Mode("ssbd=kernel"), "force": Mode("ssbd=force-on", hidden=True)},
    ),
)

POWER = (
    KernelParameter("pti", "meltdown", _only_off("nopti"), also_off="no_rfi_flush"),
    KernelParameter("entry_flush", None, _only_off("no_entry_flush")),
    KernelParameter("uaccess_flush", None, _only_off("no_uaccess_flush")),
    KernelParameter("spectre_v1", "spectre_v1", _only_off("nospectre_v1")),
    KernelParameter("spectre_v2", "spectre_v2", _only_off("nospectre_v2"), fixed="^Mitigation: Indirect branch [^,]*$"),
    KernelParameter(
        "spec_store_bypass",
        "spec_store_bypass",
        _only_off("spec_store_bypass_disable=off"),
        also_off="no_stf_barrier nospec_store_bypass_disable",
    ),
)

IBM_Z = (
    KernelParameter(
        "spectre_v2",
        "spectre_v2",
        {
            "off": Mode("nospectre_v2 nobp=0"),
            "on": Mode("spectre_v2=auto"),
            "force": Mode("spectre_v2=on", "execute trampolines"),
            "auto": Mode("spectre_v2=auto"),
            "nobp": Mode("nobp=1", "limited branch prediction"),
        },
        also_off="spectre_v2=off",
        fixed="etokens",
        parts={"trampolines": "trampolines", "nobp": "limited"},
    ),
)

RISCV = (KernelParameter("ghostwrite", "ghostwrite", _only_off("mitigations=off")),)
