"""Finding the catalogue's rows for a host or a vulnerability."""

from dataclasses import replace
from typing import Any

from labctl.model.facts import Facts
from labctl.toggles.catalogue.hosts import predates_mitigations
from labctl.toggles.catalogue.other_arches import ARM64, IBM_Z, POWER, RISCV
from labctl.toggles.catalogue.parameters import KernelParameter
from labctl.toggles.catalogue.x86 import X86

ARCHITECTURES = {"x86": X86, "arm64": ARM64, "ppc": POWER, "s390": IBM_Z, "riscv": RISCV}
ALL_PARAMETERS = tuple(parameter for table in ARCHITECTURES.values() for parameter in table)

_FAMILIES = {"x86_64": "x86", "i686": "x86", "aarch64": "arm64", "ppc64": "ppc", "ppc64le": "ppc", "s390x": "s390"}


def family(facts: Facts) -> str:
    """Return the host's key in `ARCHITECTURES`, or its `uname -m` if it has none. Assume x86 if that is unknown."""
    arch = facts.arch or "x86_64"
    return "riscv" if arch.startswith("riscv") else _FAMILIES.get(arch, arch)


def parameters_for(facts: Facts) -> dict[str, KernelParameter]:
    """Return the rows that apply to a host, by name, with the variants for its CPU and kernel applied."""
    ignores_mitigations = predates_mitigations(facts)
    parameters = {}
    for parameter in ARCHITECTURES.get(family(facts), ()):
        columns: dict[str, Any] = {"follows_mitigations": False} if ignores_mitigations else {}
        for variant in parameter.variants:
            if variant.hosts.matches(facts):
                columns.update(variant.columns)
        parameters[parameter.name] = replace(parameter, **columns) if columns else parameter
    return parameters


def toggle_for(vulnerability: str) -> str | None:
    """Return the toggle that switches the mitigation of a file in `vulnerabilities/`, if there is one."""
    return next((parameter.name for parameter in ALL_PARAMETERS if parameter.file == vulnerability), None)
