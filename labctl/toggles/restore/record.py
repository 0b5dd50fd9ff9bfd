"""The record on a changed host: whose change it is, when it expires, and how the host was found.

Other controllers and later releases read it, so keys may be added but never change their meaning.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields

from labctl.hosts.facts.read import RECORD, Facts
from labctl.toggles.boot.cmdline import marker_in
from labctl.toggles.planning.records import SettingWrite
from labctl.units import format_clock

FOLDER = RECORD.rpartition("/")[0]
UNDO = f"{FOLDER}/undo"


@dataclass(frozen=True)
class RestoreRecord:
    owner: str = ""
    toggles: Mapping[str, str] = field(default_factory=dict)
    """Those asked for last."""
    expires: int = 0
    """By the host's clock. The lease keeps it up to date."""
    boot_id: str | None = None
    kernel: str | None = None
    cmdline: str | None = None
    vulnerabilities: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, int] = field(default_factory=dict)
    """Of each mitigation that could be seen."""
    knobs: tuple[SettingWrite, ...] = ()
    turned: tuple[str, ...] = ()
    """The knobs that labctl turns. The others are put back only after a reboot has lost them."""
    format: int = 1

    def text(self) -> str:
        """JSON with a line for each key, so that `sed` can change the expiry."""
        return "{\n" + ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in asdict(self).items()) + "\n}\n"

    @classmethod
    def parse(cls, text: str) -> "RestoreRecord | None":
        """None if it is damaged."""
        try:
            data = json.loads(text)
            known = {it.name: data[it.name] for it in fields(cls) if it.name in data}
            known["knobs"] = tuple(SettingWrite(it["knob"], it["path"], it["value"]) for it in data["knobs"])
            known["turned"], known["expires"] = tuple(data["turned"]), int(data["expires"])
            known["toggles"], known["levels"] = dict(data["toggles"]), dict(data["levels"])
            return cls(**known)
        except (ValueError, TypeError, KeyError):
            return None


def record_of(facts: Facts) -> RestoreRecord | None:
    return RestoreRecord.parse(facts.record) if facts.record else None


def owner_of(facts: Facts) -> str | None:
    record = record_of(facts)
    return record.owner if record else None


def is_unrestored(facts: Facts) -> bool:
    return facts.record is not None or marker_in(facts.cmdline) is not None


def unrestored_notice(host_name: str | None, facts: Facts) -> str | None:
    """What any command says on reaching a host that labctl has changed. Without a name, it speaks of "it"."""
    if not is_unrestored(facts):
        return None
    remedy = f"run `labctl restore {host_name or 'HOST'}`"
    start, record = f"{host_name or 'it'} is not restored", record_of(facts)
    if not record:
        sign = (
            "labctl's record there can't be read" if facts.record is not None else "it is still in a boot of labctl's"
        )
        return f"{start}: {sign}; {remedy}"
    toggles = " ".join(f"{name}={value}" for name, value in record.toggles.items())
    change = f"{record.owner} {f'set {toggles}' if toggles else 'holds it'}"
    if facts.boot_id != record.boot_id and not marker_in(facts.cmdline):
        return f"{start}: {change}, and it has rebooted since; {remedy} to check it and release it"
    return f"{start}: {change}, with a lease until {format_clock(record.expires)}; {remedy}"
