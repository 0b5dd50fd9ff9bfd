"""The record on a changed host: who changed it, when the lease expires, and how the host was found.

Other controllers and other releases read the record, so keys may be added but never change their meaning.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from labctl.model.facts import RECORD, Facts
from labctl.model.results import format_toggles
from labctl.toggles.cmdline import marker_in
from labctl.toggles.plans import SettingWrite
from labctl.toggles.runtime.settings import extra_writes, writes_to_repeat
from labctl.units import format_clock

FOLDER = RECORD.rpartition("/")[0]
UNDO = f"{FOLDER}/undo"


@dataclass(frozen=True)
class RestoreRecord:
    """Who changed a host, and the state to restore. `boot_id` and the fields after it describe the host as found."""

    owner: str = ""
    toggles: Mapping[str, str] = field(default_factory=dict)
    """The toggles that were applied last."""
    expires: int = 0
    """When the lease expires, in Unix time by the host's clock. The lease script keeps it up to date."""
    boot_id: str | None = None
    kernel: str | None = None
    cmdline: str | None = None
    vulnerabilities: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, int] = field(default_factory=dict)
    """The level of protection of each mitigation whose state could be read."""
    original_settings: tuple[SettingWrite, ...] = ()
    """The value of every runtime setting."""
    changed_settings: tuple[str, ...] = ()
    """The names of the runtime settings that labctl changes."""

    def settings_to_restore(self, *, rebooted: bool) -> list[SettingWrite]:
        """Return the writes that restore the runtime settings."""
        return writes_to_repeat(self.original_settings, self.changed_settings, rebooted=rebooted)

    def to_json(self) -> dict[str, Any]:
        """Return the record with the keys that it has on a host.

        The first release can't check extra settings, and would call a host restored without them. So a record that has
        any is of format 2, with `settings` in place of `knobs`. That release then lets the undo script judge.
        """
        settings_key, record_format = ("settings", 2) if extra_writes(self.original_settings) else ("knobs", 1)
        return {
            "owner": self.owner,
            "toggles": dict(self.toggles),
            "expires": self.expires,
            "boot_id": self.boot_id,
            "kernel": self.kernel,
            "cmdline": self.cmdline,
            "vulnerabilities": dict(self.vulnerabilities),
            "levels": dict(self.levels),
            settings_key: [write.to_json() for write in self.original_settings],
            "turned": list(self.changed_settings),
            "format": record_format,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Return the record that `to_json` wrote. Keys that a later release has added are ignored."""
        return cls(
            owner=data.get("owner", ""),
            toggles=dict(data["toggles"]),
            expires=int(data["expires"]),
            boot_id=data.get("boot_id"),
            kernel=data.get("kernel"),
            cmdline=data.get("cmdline"),
            vulnerabilities=dict(data.get("vulnerabilities", {})),
            levels=dict(data["levels"]),
            original_settings=tuple(map(SettingWrite.from_json, data["knobs" if "knobs" in data else "settings"])),
            changed_settings=tuple(data["turned"]),
        )

    def text(self) -> str:
        """Return the text of the record file.

        It is JSON with one line for each key, because scripts on the host find the owner with grep and change the
        expiry with sed.
        """
        lines = [f'"{key}": {json.dumps(value)}' for key, value in self.to_json().items()]
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Return the record in the text of a record file, or None if the file is damaged."""
        try:
            return cls.from_json(json.loads(text))
        except (ValueError, TypeError, KeyError, AttributeError):
            return None


def record_of(facts: Facts) -> RestoreRecord | None:
    """Return the host's record, or None if it has none or the record is damaged."""
    return RestoreRecord.parse(facts.record) if facts.record else None


def owner_of(facts: Facts) -> str | None:
    """Return who changed the host, or None if it has no readable record."""
    record = record_of(facts)
    return record.owner if record else None


def is_unrestored(facts: Facts) -> bool:
    """Return True if the host has a record, or was booted with labctl's kernel parameters."""
    return facts.record is not None or marker_in(facts.cmdline) is not None


def unrestored_notice(host_name: str | None, facts: Facts) -> str | None:
    """Return the warning that every command gives about a host that is not restored, or None if it is restored.

    Without a name, the warning calls the host "it".
    """
    if not is_unrestored(facts):
        return None
    problem = f"{host_name or 'it'} is not restored"
    remedy = f"run `labctl restore {host_name or 'HOST'}`"
    if facts.record is None:
        return f"{problem}: it is still running with labctl's kernel parameters; {remedy}"
    record = record_of(facts)
    if record is None:
        return f"{problem}: labctl's record there can't be read; {remedy}"
    change = f"{record.owner} set {format_toggles(record.toggles)}" if record.toggles else f"{record.owner} holds it"
    if facts.boot_id != record.boot_id and not marker_in(facts.cmdline):
        return f"{problem}: {change}, and it has rebooted since; {remedy} to check it and release it"
    return f"{problem}: {change}, with a lease until {format_clock(record.expires)}; {remedy}"
