"""What planning needs to know about a host beyond its facts. `survey` finds it out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from labctl.hosts.facts.read import Facts


@dataclass(frozen=True)
class BootSetup:
    """How a host can be booted once with other words."""

    loader: str | None = None
    """A key of `LOADERS`. None where there is no safe way."""
    passed_over: str = ""
    """Why the host's own boot loader, or any way at all, is not used."""
    kernels: Mapping[str, str] = field(default_factory=dict)
    """For each version that can be booted, what the loader needs for it."""
    default_kernel: str | None = None
    default_cmdline: str | None = None
    """What a plain reboot would bring, where that can be told."""
    details: Mapping[str, str] = field(default_factory=dict)
    """The loader's own: paths and the names of its tools."""
    dracut: bool = False


@dataclass(frozen=True)
class Preflight:
    """None, or empty, means that it was not looked at."""

    is_controller: bool = False
    """labctl itself runs on this kernel."""
    root_problem: str | None = None
    visited: bool = False
    """Whether `users` and `databases` are known."""
    users: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()
    package_manager: str | None = None
    """One that is running now."""
    attack_vectors: bool | None = None
    """Whether the kernel takes them in `mitigations=`."""
    knobs: Mapping[str, str] | None = None
    """Files that the facts lack, by path: those in debugfs, and which CPUs are offline."""
    boot: BootSetup | None = None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Preflight":
        """The reverse of `dataclasses.asdict`."""
        known = _known(cls, data)
        known["users"], known["databases"] = tuple(data.get("users", ())), tuple(data.get("databases", ()))
        known["boot"] = BootSetup(**_known(BootSetup, data["boot"])) if data.get("boot") else None
        return cls(**known)

    def merge_into(self, facts: Facts) -> Facts:
        return replace(facts, files={**facts.files, **(self.knobs or {})})


def _known(record: type, data: Mapping[str, Any]) -> dict[str, Any]:
    return {it.name: data[it.name] for it in fields(record) if it.name in data}
