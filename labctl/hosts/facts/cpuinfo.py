"""Parsing `/proc/cpuinfo`, whose format differs on each architecture."""

import re
from collections import defaultdict
from dataclasses import dataclass

_ARM_IMPLEMENTERS = {
    "0x41": "Arm", "0x42": "Broadcom", "0x43": "Cavium", "0x46": "Fujitsu", "0x48": "HiSilicon", "0x4e": "NVIDIA",
    "0x50": "APM", "0x51": "Qualcomm", "0x61": "Apple", "0x6d": "Microsoft", "0xc0": "Ampere",
}  # fmt: skip
_ARM_PARTS = {
    ("0x41", "0xd03"): "Cortex-A53", ("0x41", "0xd08"): "Cortex-A72", ("0x41", "0xd0b"): "Cortex-A76",
    ("0x41", "0xd0c"): "Neoverse-N1", ("0x41", "0xd40"): "Neoverse-V1", ("0x41", "0xd49"): "Neoverse-N2",
    ("0x41", "0xd4f"): "Neoverse-V2", ("0x41", "0xd84"): "Neoverse-V3", ("0x41", "0xd85"): "Cortex-X925",
    ("0x41", "0xd87"): "Cortex-A725", ("0x48", "0xd01"): "Kunpeng-920",
}  # fmt: skip


@dataclass(frozen=True)
class CpuInfo:
    """What `/proc/cpuinfo` says. A field is None or empty if the file does not have it."""

    arch: str | None = None
    vendor: str | None = None
    model: str | None = None
    cpus: int | None = None
    sockets: int | None = None
    cores: int | None = None
    flags: tuple[str, ...] = ()
    bugs: tuple[str, ...] = ()
    microcode: str | None = None


def parse_cpuinfo(text: str) -> CpuInfo:
    """Parse the file of an x86, Arm, RISC-V, POWER or s390 machine. The keys in it tell which it is."""
    values_by_key: defaultdict[str, list[str]] = defaultdict(list)
    for line in text.splitlines():
        key, colon, value = line.partition(":")
        if colon:
            values_by_key[key.strip()].append(value.strip())

    def first_value(*keys: str) -> str:
        """Return the first CPU's value for the first of these keys that is present, or an empty string."""
        for key in keys:
            if values := values_by_key.get(key):
                return " ".join(values[0].split())
        return ""

    arch = None
    vendor = first_value("vendor_id")
    model = first_value("model name")
    flags = tuple(first_value("flags", "Features", "features").split())
    cpus = len(values_by_key["processor"])
    if vendor == "IBM/S390":
        arch = "s390x"
        processors = [values[0] for key, values in values_by_key.items() if re.fullmatch(r"processor \d+", key)]
        cpus = len(processors)
        machine = re.search(r"machine = (\w+)", " ".join(processors))
        model = f"{vendor} {machine[1]}" if machine else vendor
    elif implementer := first_value("CPU implementer"):
        arch = "aarch64" if "asimd" in flags else "arm"
        vendor = _ARM_IMPLEMENTERS.get(implementer, implementer)
        parts = [_ARM_PARTS.get((implementer, part), f"part {part}") for part in values_by_key["CPU part"]]
        model = f"{vendor} {' + '.join(dict.fromkeys(parts))}".strip()
    elif isa := first_value("isa"):
        arch = "riscv64" if isa.startswith("rv64") else "riscv32"
        model = first_value("uarch") or isa
        flags = _riscv_extensions(isa)
    elif first_value("timebase", "revision") and first_value("cpu"):
        arch = "ppc64"
        model = first_value("cpu").partition(",")[0]
    elif first_value("flags"):
        arch = "x86_64" if "lm" in flags else "i686"

    sockets = set(values_by_key["physical id"])
    cores = set(zip(values_by_key["physical id"], values_by_key["core id"], strict=False))
    return CpuInfo(
        arch=arch,
        vendor=vendor or None,
        model=model or None,
        cpus=cpus or None,
        sockets=len(sockets) or None,
        cores=len(cores) or None,
        flags=flags,
        bugs=tuple(first_value("bugs").split()),
        microcode=first_value("microcode") or None,
    )


def _riscv_extensions(isa: str) -> tuple[str, ...]:
    """Return the extensions in an ISA string: `rv64imac_zicsr` has i, m, a, c and zicsr."""
    base, *long_names = isa.split("_")
    letters = base[len("rv64") :]
    return (*letters, *long_names)
