"""Reading a host's facts. One command, or a copied tree, supplies the files, and a pure parser does the rest."""

import re
from collections.abc import Mapping
from pathlib import Path

from labctl.errors import HostError, InputError
from labctl.hosts.facts.cpuinfo import parse_cpuinfo
from labctl.hosts.host import Host
from labctl.hosts.script_files import shell_script
from labctl.model.facts import RECORD, WORST_FIRST, Facts, Vulnerability

CPU = "/sys/devices/system/cpu"
VULNERABILITIES = f"{CPU}/vulnerabilities/"

# These are large or change all the time, so they are parsed but left out of `Facts.files`.
_PARSED_ONLY = ("/proc/cpuinfo", "/proc/meminfo", "/proc/self/status", f"{CPU}/cpu[0-9]*/topology/thread_siblings_list")
_PARSED_ONLY_PATH = re.compile(r"@|/proc/(cpuinfo|meminfo|self/)|.*/topology/")
_STORED = (
    "/proc/cmdline",
    "/proc/sys/kernel/osrelease",
    "/proc/sys/kernel/hostname",
    "/proc/sys/kernel/random/boot_id",
    "/proc/sys/vm/nr_hugepages",
    "/etc/machine-id",
    "/etc/os-release",
    f"{VULNERABILITIES}*",
    f"{CPU}/online",
    f"{CPU}/smt/control",
    f"{CPU}/smt/active",
    f"{CPU}/cpufreq/policy*/scaling_governor",
    f"{CPU}/cpufreq/policy0/scaling_available_governors",
    f"{CPU}/cpufreq/boost",
    f"{CPU}/intel_pstate/no_turbo",
    "/sys/kernel/mm/*transparent_hugepage/enabled",
    "/sys/kernel/security/lockdown",
    "/sys/kernel/debug/x86/*_enabled",
    "/sys/class/dmi/id/bios_version",
    "/sys/class/dmi/id/bios_date",
    "/sys/class/dmi/id/sys_vendor",
    "/sys/class/dmi/id/product_name",
    RECORD,
)


async def read_facts(host: Host) -> Facts:
    """Read a host's facts with one command. This needs no root, and leaves nothing on the host."""
    script = shell_script("labctl.hosts.facts", "read_facts.sh", RECORD, " ".join(_PARSED_ONLY + _STORED))
    files = split_files(await host.output(script, label="read facts from /proc and /sys"))
    system = files.get("@system", "").partition(" ")[0]
    if system != "Linux":
        raise HostError(f"{host.name} runs {system or 'an unknown system'}; name a Linux host to reach over SSH")
    return parse_facts(files)


def read_sysroot(root: Path) -> Facts:
    """Read the facts from a copy of a machine's `/proc` and `/sys`."""
    if not (root / "proc").is_dir() and not (root / "sys").is_dir():
        raise InputError(f"{root} has neither proc/ nor sys/; give --sysroot the folder that holds them")
    files = {}
    for pattern in _PARSED_ONLY + _STORED:
        for path in root.glob(pattern.lstrip("/")):
            try:
                files[f"/{path.relative_to(root)}"] = path.read_text(errors="replace").strip("\0\n ")
            except OSError:
                continue
    return parse_facts(files)


def split_files(output: str) -> dict[str, str]:
    """Return each file's text by path, from lines of `path:text` as grep prints them."""
    lines: dict[str, list[str]] = {}
    for line in output.split("\n"):
        path, colon, text = line.partition(":")
        if colon:
            lines.setdefault(path, []).append(text)
    return {path: "\n".join(texts).strip() for path, texts in lines.items()}


def parse_facts(files: Mapping[str, str]) -> Facts:
    """Return the facts in these files, which are keyed by path. A missing file leaves its facts unknown."""

    def texts_matching(pattern: str) -> list[str]:
        return [text for path, text in files.items() if re.search(pattern, path)]

    cpu = parse_cpuinfo(files.get("/proc/cpuinfo", ""))
    meminfo = {key: int(number) for key, number in re.findall(r"(?m)^(\w+):\s+(\d+)", files.get("/proc/meminfo", ""))}
    kernel = files.get("/proc/sys/kernel/osrelease")
    firmware = [files.get(f"/sys/class/dmi/id/{name}") for name in ("sys_vendor", "bios_version", "bios_date")]
    return Facts(
        arch=files.get("@system", "").partition(" ")[2] or cpu.arch,
        vendor=cpu.vendor,
        model=cpu.model,
        cpus=cpu.cpus or len(parse_cpu_list(files.get(f"{CPU}/online", ""))) or None,
        sockets=cpu.sockets,
        cores=len(set(texts_matching("/thread_siblings_list$"))) or cpu.cores,
        flags=cpu.flags,
        bugs=cpu.bugs,
        microcode=cpu.microcode,
        firmware=" ".join(filter(None, firmware)) or None,
        os=_first_group(r'(?m)^PRETTY_NAME="?([^"\n]*)', files.get("/etc/os-release", "")),
        kernel=kernel,
        cmdline=files.get("/proc/cmdline"),
        vulnerabilities=_vulnerabilities(files),
        virtualisation=_virtualisation(files.get("@virtualisation"), cpu.flags, cpu.arch),
        container=_container(files.get("@container", ""), kernel or ""),
        smt=files.get(f"{CPU}/smt/control"),
        governor=", ".join(sorted(set(texts_matching("/scaling_governor$")))) or None,
        turbo=_turbo(files),
        thp=_first_group(r"\[(\w+)\]", "".join(texts_matching("transparent_hugepage/enabled$"))),
        hugepages=meminfo.get("HugePages_Total"),
        hugepage_bytes=meminfo.get("Hugepagesize", 0) * 1024 or None,
        memory_bytes=meminfo.get("MemTotal", 0) * 1024 or None,
        speculation=dict(re.findall(r"(?m)^(Speculation\w+):\s*(.*)", files.get("/proc/self/status", ""))),
        hostname=files.get("/proc/sys/kernel/hostname"),
        machine_id=files.get("/etc/machine-id"),
        boot_id=files.get("/proc/sys/kernel/random/boot_id"),
        uid=int(files["@uid"]) if files.get("@uid", "").isdecimal() else None,
        files={path: text for path, text in files.items() if not _PARSED_ONLY_PATH.match(path)},
    )


def parse_cpu_list(text: str) -> list[int]:
    """Return the CPU numbers in a list such as `0-3,8`."""
    spans = re.findall(r"(\d{1,5})(?:-(\d{1,5}))?", text)
    return [cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)]


def _first_group(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text)
    return match[1] if match else None


def _vulnerabilities(files: Mapping[str, str]) -> dict[str, Vulnerability]:
    """Return the kernel's report on each vulnerability, worst first."""
    reports = {
        path.removeprefix(VULNERABILITIES): Vulnerability.from_text(text)
        for path, text in files.items()
        if path.startswith(VULNERABILITIES)
    }
    return dict(sorted(reports.items(), key=lambda item: (WORST_FIRST.index(item[1].state), item[0])))


def _virtualisation(detected: str | None, flags: tuple[str, ...], arch: str | None) -> str | None:
    """Return `Facts.virtualisation`. `detected` is what systemd-detect-virt printed, if the host has it."""
    if detected and detected != "none":
        return detected
    if "hypervisor" in flags:
        return "guest"
    # Only on x86 does the lack of that flag prove bare metal.
    return "none" if detected or arch in ("x86_64", "i686") else None


def _container(detected: str, kernel: str) -> str | None:
    if "microsoft" in kernel.lower():
        return "wsl"
    return next((name for name in detected.split() if name != "none"), None)


def _turbo(files: Mapping[str, str]) -> bool | None:
    if no_turbo := files.get(f"{CPU}/intel_pstate/no_turbo"):
        return no_turbo == "0"
    boost = files.get(f"{CPU}/cpufreq/boost")
    return boost == "1" if boost else None
