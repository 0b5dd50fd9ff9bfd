"""What is known about a host's CPU, kernel and vulnerabilities, and what changed between two readings of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

RECORD = "/var/lib/labctl-change/record"
"""The restore record on a host. All users can read it, and it exists only while labctl has changed the host."""

State = Literal["vulnerable", "partial", "unknown", "mitigated", "not_affected"]
WORST_FIRST: tuple[State, ...] = ("vulnerable", "partial", "unknown", "mitigated", "not_affected")


def classify(text: str) -> State:
    """Return the state that a file in `/sys/devices/system/cpu/vulnerabilities` describes."""
    status = text.strip().lower().removeprefix("kvm: ")  # letter case varies between kernels
    if status == "not affected":
        return "not_affected"
    if status.startswith(("vulnerable", "processor vulnerable")):
        return "vulnerable"
    if not status.startswith("mitigation"):
        return "unknown"
    # Disabling AVX fully mitigates GDS, with or without new microcode.
    lacks_microcode = "no microcode" in status and "avx disabled" not in status
    if "vulnerable" in status or "but not bhb" in status or lacks_microcode:
        return "partial"
    return "mitigated"


@dataclass(frozen=True)
class Vulnerability:
    """The kernel's report on one CPU vulnerability."""

    state: State
    text: str

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Return the record for the text of a file in `/sys/devices/system/cpu/vulnerabilities`."""
        return cls(classify(text), text)

    def to_json(self) -> dict[str, str]:
        """Return the record as the history and `inspect --json` hold it."""
        return {"state": self.state, "text": self.text}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Return the record that `to_json` wrote."""
        return cls(data["state"], data["text"])


@dataclass(frozen=True)
class Facts:
    """One reading of a host. A field that is None or empty is unknown."""

    arch: str | None = None
    vendor: str | None = None
    model: str | None = None
    cpus: int | None = None
    """The number of online logical CPUs."""
    sockets: int | None = None
    cores: int | None = None
    flags: tuple[str, ...] = ()
    bugs: tuple[str, ...] = ()
    microcode: str | None = None
    firmware: str | None = None
    os: str | None = None
    kernel: str | None = None
    cmdline: str | None = None
    vulnerabilities: Mapping[str, Vulnerability] = field(default_factory=dict)
    """By name, worst first."""
    virtualisation: str | None = None
    """The hypervisor's name, `guest` if its name is unknown, or `none` on bare metal."""
    container: str | None = None
    """The kind of container, or `wsl`; None for neither."""
    smt: str | None = None
    governor: str | None = None
    turbo: bool | None = None
    thp: str | None = None
    hugepages: int | None = None
    hugepage_bytes: int | None = None
    memory_bytes: int | None = None
    speculation: Mapping[str, str] = field(default_factory=dict)
    """The `Speculation...` lines of an ordinary process's `/proc/PID/status`."""
    hostname: str | None = None
    machine_id: str | None = None
    boot_id: str | None = None
    uid: int | None = None
    """The user id of the login. None for a copied tree."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The text of the small files that were read, by path, for code that needs more than the fields above."""

    @property
    def guest(self) -> bool:
        """Whether the host is a virtual machine."""
        return self.virtualisation not in (None, "none")

    @property
    def record(self) -> str | None:
        """The text of the restore record, if labctl has changed the host and not restored it."""
        return self.files.get(RECORD)

    def to_json(self) -> dict[str, Any]:
        """Return the facts as the history stores them. `inspect --json` prints the same, without `files`."""
        return {
            "arch": self.arch,
            "vendor": self.vendor,
            "model": self.model,
            "cpus": self.cpus,
            "sockets": self.sockets,
            "cores": self.cores,
            "flags": list(self.flags),
            "bugs": list(self.bugs),
            "microcode": self.microcode,
            "firmware": self.firmware,
            "os": self.os,
            "kernel": self.kernel,
            "cmdline": self.cmdline,
            "vulnerabilities": {name: report.to_json() for name, report in self.vulnerabilities.items()},
            "virtualisation": self.virtualisation,
            "container": self.container,
            "smt": self.smt,
            "governor": self.governor,
            "turbo": self.turbo,
            "thp": self.thp,
            "hugepages": self.hugepages,
            "hugepage_bytes": self.hugepage_bytes,
            "memory_bytes": self.memory_bytes,
            "speculation": dict(self.speculation),
            "hostname": self.hostname,
            "machine_id": self.machine_id,
            "boot_id": self.boot_id,
            "uid": self.uid,
            "files": dict(self.files),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Return the facts that `to_json` wrote. A missing key is an unknown fact, and an extra key is ignored."""
        vulnerabilities = data.get("vulnerabilities", {})
        return cls(
            arch=data.get("arch"),
            vendor=data.get("vendor"),
            model=data.get("model"),
            cpus=data.get("cpus"),
            sockets=data.get("sockets"),
            cores=data.get("cores"),
            flags=tuple(data.get("flags", ())),
            bugs=tuple(data.get("bugs", ())),
            microcode=data.get("microcode"),
            firmware=data.get("firmware"),
            os=data.get("os"),
            kernel=data.get("kernel"),
            cmdline=data.get("cmdline"),
            vulnerabilities={name: Vulnerability.from_json(report) for name, report in vulnerabilities.items()},
            virtualisation=data.get("virtualisation"),
            container=data.get("container"),
            smt=data.get("smt"),
            governor=data.get("governor"),
            turbo=data.get("turbo"),
            thp=data.get("thp"),
            hugepages=data.get("hugepages"),
            hugepage_bytes=data.get("hugepage_bytes"),
            memory_bytes=data.get("memory_bytes"),
            speculation=data.get("speculation", {}),
            hostname=data.get("hostname"),
            machine_id=data.get("machine_id"),
            boot_id=data.get("boot_id"),
            uid=data.get("uid"),
            files=data.get("files", {}),
        )


@dataclass(frozen=True)
class FactChange:
    """One fact that differs between two readings. None stands for a side that does not know it."""

    name: str
    before: Any
    after: Any


def diff(before: Facts, after: Facts, names: Iterable[str], *, skip_unknown: bool = False) -> list[FactChange]:
    """List which of the named facts differ between two readings, in the order of `names`.

    A name is a key of `Facts.to_json`, or one of these:

    - `vulnerabilities` compares the kernel's text for each vulnerability, and names a change after that vulnerability.
    - `vulnerability_states` does the same with each one's `State`, so a change of wording alone does not count.
    - `kernel_parameters` compares `cmdline` without the parameters that a boot loader adds and kexec does not.

    With `skip_unknown`, a fact that only one side recorded is not a change. Imported runs record few facts.
    """
    changes = []
    for name in names:
        old, new = _comparable_values(before, name), _comparable_values(after, name)
        if skip_unknown and not (old and new):
            continue
        changes += [FactChange(key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]
    return changes


def _comparable_values(facts: Facts, name: str) -> dict[str, Any]:
    """Return the values that `diff` compares for one name. The result is empty if the fact is unknown."""
    if name == "vulnerabilities":
        return {key: report.text for key, report in facts.vulnerabilities.items()}
    if name == "vulnerability_states":
        return {key: report.state for key, report in facts.vulnerabilities.items()}
    if name == "kernel_parameters":
        if facts.cmdline is None:
            return {}
        parameters = [word for word in facts.cmdline.split() if not word.startswith(("BOOT_IMAGE=", "initrd="))]
        return {name: " ".join(parameters)}
    value = facts.to_json()[name]
    return {} if value is None else {name: value}
