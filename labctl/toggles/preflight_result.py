"""What planning needs to know about a host beyond its facts. `labctl.toggles.preflight` finds it out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from labctl.model.facts import Facts
from labctl.toggles.plans import SettingWrite


@dataclass(frozen=True)
class BootSetup:
    """How a host can be booted once with other kernel parameters."""

    loader: str | None = None
    """A key of `LOADERS`, or None if there is no safe way."""
    fallback_reason: str = ""
    """Why the host's own boot loader is not used, or why there is no safe way at all."""
    kernels: Mapping[str, str] = field(default_factory=dict)
    """For each kernel version that can be booted, what the loader needs to boot it."""
    default_kernel: str | None = None
    """The kernel that a plain reboot would start, if that is known."""
    default_cmdline: str | None = None
    """The command line that a plain reboot would use, if that is known."""
    details: Mapping[str, str] = field(default_factory=dict)
    """Paths and tool names that only this loader uses."""
    dracut: bool = False

    def to_json(self) -> dict[str, Any]:
        """Return the form that the history stores."""
        return {
            "loader": self.loader,
            "passed_over": self.fallback_reason,
            "kernels": dict(self.kernels),
            "default_kernel": self.default_kernel,
            "default_cmdline": self.default_cmdline,
            "details": dict(self.details),
            "dracut": self.dracut,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "BootSetup":
        """Read what `to_json` wrote. Unknown keys are ignored, and missing ones get their defaults."""
        return cls(
            loader=data.get("loader"),
            fallback_reason=data.get("passed_over", ""),
            kernels=data.get("kernels", {}),
            default_kernel=data.get("default_kernel"),
            default_cmdline=data.get("default_cmdline"),
            details=data.get("details", {}),
            dracut=data.get("dracut", False),
        )


@dataclass(frozen=True)
class Preflight:
    """The results of the checks made before a host is changed. None or empty means that a check was not made."""

    is_controller: bool = False
    """Whether labctl itself runs on this kernel."""
    root_problem: str | None = None
    """Why labctl can't become root."""
    users_checked: bool = False
    """Whether `users` and `databases` were looked up."""
    users: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()
    package_manager: str | None = None
    """A package manager that is running now."""
    attack_vectors: bool | None = None
    """Whether the kernel accepts attack-vector options in `mitigations=`."""
    extra_files: Mapping[str, str] | None = None
    """The contents of files that the facts lack, by path: those in debugfs, and which CPUs are offline."""
    boot: BootSetup | None = None
    extra_settings: tuple[SettingWrite, ...] = ()
    """The writes that put back the sysctls, `irq` and custom toggles which the profiles name."""
    setting_problems: Mapping[str, str] = field(default_factory=dict)
    """Why each of the others can't be used on this host, by toggle."""

    def found(self, toggle: str) -> list[SettingWrite]:
        """Return those of `extra_settings` that belong to one toggle."""
        return [write for write in self.extra_settings if write.setting == toggle]

    def merge_into(self, facts: Facts) -> Facts:
        """Return the facts with the files that only the preflight read."""
        return replace(facts, files={**facts.files, **(self.extra_files or {})})

    def to_json(self) -> dict[str, Any]:
        """Return the form that the history stores."""
        return {
            "is_controller": self.is_controller,
            "root_problem": self.root_problem,
            "visited": self.users_checked,
            "users": list(self.users),
            "databases": list(self.databases),
            "package_manager": self.package_manager,
            "attack_vectors": self.attack_vectors,
            "knobs": None if self.extra_files is None else dict(self.extra_files),
            "boot": self.boot.to_json() if self.boot else None,
            "extra_settings": [write.to_json() for write in self.extra_settings],
            "setting_problems": dict(self.setting_problems),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Preflight":
        """Read what `to_json` wrote. Unknown keys are ignored, and missing ones get their defaults."""
        return cls(
            is_controller=data.get("is_controller", False),
            root_problem=data.get("root_problem"),
            users_checked=data.get("visited", False),
            users=tuple(data.get("users", ())),
            databases=tuple(data.get("databases", ())),
            package_manager=data.get("package_manager"),
            attack_vectors=data.get("attack_vectors"),
            extra_files=data.get("knobs"),
            boot=BootSetup.from_json(data["boot"]) if data.get("boot") else None,
            extra_settings=tuple(map(SettingWrite.from_json, data.get("extra_settings", ()))),
            setting_problems=data.get("setting_problems", {}),
        )
