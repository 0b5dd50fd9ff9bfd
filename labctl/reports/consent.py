"""What a person is told before labctl changes a host."""

from labctl.hosts.facts.read import Facts
from labctl.toggles.boot.cmdline import marker_in
from labctl.toggles.boot.loaders import LOADERS
from labctl.toggles.planning.preflight import Preflight
from labctl.toggles.planning.records import ChangePlan
from labctl.toggles.restore.record import record_of
from labctl.units import format_duration


def consent_text(host_name: str, changes: ChangePlan, survey: Preflight) -> str:
    if not changes.changes_host:
        return f"No setting of {host_name} will be changed."
    toggles = [
        it for plan in changes.profiles for it in plan.toggles if it.outcome == "changes" and it.via != "process"
    ]
    exposes = dict.fromkeys(name for plan in changes.profiles for name in plan.exposes)
    what = "REBOOT" if changes.reboots else "change the kernel settings of"
    lines = [f"This will {what} {host_name}, as root, for: {', '.join(dict.fromkeys(map(str, toggles)))}."]
    if exposes:
        lines.append(f"Meanwhile it is open to: {', '.join(exposes)}.")
    lines += _who_is_there(survey, reboots=changes.reboots)
    if changes.reboots:
        way = f" through {LOADERS[survey.boot.loader].title}" if survey.boot and survey.boot.loader else ""
        lines.append(f"Each boot is for one time only{way}, and one that fails falls back to the default entry.")
        lines.append("A boot that hangs needs a console or a power switch.")
    how = ", by a reboot" if changes.reboots else ""
    silence = format_duration(changes.lease_s)
    lines.append(f"Lease: after {silence} without word from labctl, the host undoes the change by itself{how}.")
    return "\n  ".join(lines)


def restore_consent_text(host_name: str, facts: Facts, survey: Preflight) -> str:
    record, reboots = record_of(facts), bool(marker_in(facts.cmdline))
    whose = f"the change by {record.owner}" if record else "labctl's change"
    what = "REBOOT" if reboots else "change the kernel settings of"
    lines = [f"This will {what} {host_name}, as root, to undo {whose}.", *_who_is_there(survey, reboots=reboots)]
    return "\n  ".join(lines + (["A boot that hangs needs a console or a power switch."] if reboots else []))


def _who_is_there(survey: Preflight, *, reboots: bool) -> list[str]:
    if not survey.visited:
        return []
    stopped = ", which a reboot stops" if reboots and survey.databases else ""
    return [
        f"Logged in: {', '.join(survey.users) or 'no one'}.",
        f"Databases running: {', '.join(survey.databases) or 'none'}{stopped}.",
    ]
