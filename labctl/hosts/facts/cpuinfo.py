"""`/proc/cpuinfo`, which has another shape on each architecture."""

import re
from collections import defaultdict
from dataclasses import dataclass

_ARM_MAKERS = {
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
    """None, or empty, where the file doesn't say."""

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
    fields: defaultdict[str, list[str]] = defaultdict(list)
    for line in text.splitlines():
        key, colon, value = line.partition(":")
        if colon:
            fields[key.strip()].append(value.strip())

    def first(*keys: str) -> str | None:
        return next((" ".join(fields[key][0].split()) for key in keys if fields.get(key)), None)

    flags = tuple((first("flags", "Features", "features") or "").split())
    arch, vendor, model = None, first("vendor_id"), first("model name")
    cpus = len(fields["processor"])
    if vendor == "IBM/S390":
        numbered = [values[0] for key, values in fields.items() if re.fullmatch(r"processor \d+", key)]
        machine = re.search(r"machine = (\w+)", " ".join(numbered))
        arch, cpus, model = "s390x", len(numbered), f"IBM/S390 {machine[1]}" if machine else vendor
    elif maker := first("CPU implementer"):
        arch, vendor = "aarch64" if "asimd" in flags else "arm", _ARM_MAKERS.get(maker, maker)
        parts = dict.fromkeys(_ARM_PARTS.get((maker, part), f"part {part}") for part in fields["CPU part"])
        model = f"{vendor} {' + '.join(parts)}".strip()
    elif isa := first("isa"):
        arch, model, flags = "riscv64" if isa.startswith("rv64") else "riscv32", first("uarch") or isa, _extensions(isa)
    elif first("timebase", "revision") and first("cpu"):
        arch, model = "ppc64", (first("cpu") or "").partition(",")[0]
    elif first("flags"):
        arch = "x86_64" if "lm" in flags else "i686"
    return CpuInfo(
        arch=arch,
        vendor=vendor,
        model=model,
        cpus=cpus or None,
        sockets=len(set(fields["physical id"])) or None,
        cores=len(set(zip(fields["physical id"], fields["core id"], strict=False))) or None,
        flags=flags,
        bugs=tuple((first("bugs") or "").split()),
        microcode=first("microcode"),
    )


def _extensions(isa: str) -> tuple[str, ...]:
    """`rv64imac_zicsr` has the extensions i, m, a, c and zicsr."""
    base, *named = isa.split("_")
    return (*base[4:], *named)
