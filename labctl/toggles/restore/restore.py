"""Putting a host back by the record on it, from any controller, and proving that it is back."""

import re
from collections.abc import Callable

from labctl.errors import HostError, NotRestored, Unreachable
from labctl.hosts.facts.read import Facts, read_facts
from labctl.hosts.host import Host
from labctl.hosts.lock import holder_name, host_lock
from labctl.text import last_lines
from labctl.toggles.boot.cmdline import CommandLine, difference, marker_in
from labctl.toggles.boot.reboot import Rebooter
from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.preflight import is_controller
from labctl.toggles.restore.record import FOLDER, UNDO, RestoreRecord, is_unrestored, record_of
from labctl.toggles.runtime.settings import DEBUGFS, setting_mismatches
from labctl.toggles.state import read_state
from labctl.toggles.verify import visible_levels


class RestoreOutcome(str):
    """How a successful restore went. As text it follows the host's name: "db1: restored"."""

    text: str
    needs_attention: bool
    """The text says more than that all is well: for example, that the host came back on a newer kernel."""

    def __new__(cls, text: str, needs_attention: bool = False) -> "RestoreOutcome":
        outcome = super().__new__(cls, text)
        outcome.text, outcome.needs_attention = text, needs_attention
        return outcome


RESTORED = RestoreOutcome("restored")
NOTHING_TO_RESTORE = RestoreOutcome("nothing to restore")


async def restore_host(host: Host, say: Callable[[str], None]) -> RestoreOutcome:
    """Says how it went, in words that follow the host's name. Refuses a host that an experiment is using."""
    rebooter = Rebooter(host, say)
    await rebooter.reach()
    if not is_unrestored(await read_facts(host)):
        return NOTHING_TO_RESTORE
    try:
        async with host_lock(host, holder_name("restore")):
            facts = await read_facts(host)
            return await restore_from_record(host, facts, record_of(facts), rebooter, say)
    except HostError as error:
        raise NotRestored(f"{host.name} is NOT restored: {error}") from error


async def restore_from_record(
    host: Host, facts: Facts, record: RestoreRecord | None, rebooter: Rebooter, say: Callable[[str], None]
) -> RestoreOutcome:
    """The steps are those of the host's own undo script. Without a record to check against, that script judges."""
    await _step(host, "disarm", "labctl's boot entry can't be removed")
    if marker_in(facts.cmdline):
        if is_controller(host, facts):
            raise NotRestored(f"{host.name} needs a reboot, and labctl runs on it; to reboot it now: sudo sh {UNDO}")
        await rebooter.wait_for_package_manager()
        say(f"rebooting {host.name} into its default entry")
        await rebooter.reboot(facts.boot_id or "")
        await rebooter.settle()
    if not record:
        await _step(host, "finish", "its record is damaged, and its undo script could not prove it restored")
        now = await read_facts(host)
        if is_unrestored(now):
            raise NotRestored(f"{host.name} is NOT restored: check its default boot entry, then remove {FOLDER}")
        return RestoreOutcome("restored to its default entry; there was no readable record to check it against", True)
    complaint = await _step(host, "knobs", None)
    now, _ = await read_state(host, root=any(write.path.startswith(DEBUGFS) for write in record.original_settings))
    if wrong := still_changed(record, now):
        remedy = f"put that right and run `labctl restore {host.name}`, or accept it with `sudo sh {UNDO} forget` there"
        raise NotRestored(f"{host.name} is NOT restored: {'; '.join([*wrong, *complaint])}; {remedy}")
    await _step(host, "forget", "labctl's record can't be removed")
    return outcome(record, now)


def still_changed(record: RestoreRecord, now: Facts) -> list[str]:
    """What stands between the host and being restored. A host that is better protected than it was is restored."""
    if marker_in(now.cmdline):
        return ["it came back with labctl's words, so its default boot entry must have taken them over"]
    knobs = record.settings_to_restore(rebooted=now.boot_id != record.boot_id)
    switches, levels = parameters_for(now), visible_levels(now)
    weaker = [name for name, level in record.levels.items() if levels.get(name, level) < level]
    wrong = setting_mismatches(knobs, now.files, required=False)
    for name in weaker:
        before = record.vulnerabilities.get(switches[name].file or "")
        wrong.append(f"{name}: wanted {before!r}, found {switches[name].read(now).text!r}")
    return wrong


def outcome(record: RestoreRecord, now: Facts) -> RestoreOutcome:
    """Hosts update themselves, so the default that comes back need not be what was running."""
    notes = []
    if now.kernel != record.kernel:
        newer = _version(now.kernel) > _version(record.kernel)
        notes.append(f"on {'a newer' if newer else 'an older'} kernel ({now.kernel}, was {record.kernel})")
    if words := difference(CommandLine.parse(record.cmdline), CommandLine.parse(now.cmdline)):
        notes.append(f"to its default kernel command line, which is now {words}")
    texts = {name: it.text for name, it in now.vulnerabilities.items()}
    if not notes:
        changed = [name for name, text in record.vulnerabilities.items() if texts.get(name) != text]
        notes += [f"though the kernel's {name} now reads {texts.get(name)!r}" for name in changed]
    return RestoreOutcome(", ".join(["restored", *notes]), bool(notes))


async def _step(host: Host, verb: str, failure: str | None) -> list[str]:
    """A script that is gone has done its work: the lease ran out, and it found the host restored."""
    result = await host.run(f"[ ! -e {UNDO} ] || sh {UNDO} {verb}", root=True, check=False, label=f"sh {UNDO} {verb}")
    if result.status > 128:
        raise Unreachable(f"{host.name}: the undo script was interrupted")
    if result.status and failure:
        raise NotRestored(f"{host.name} is NOT restored: {failure}: {last_lines(result.stderr)}")
    return [last_lines(result.stderr, 1)] if result.stderr.strip() else []


def _version(kernel: str | None) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", kernel or "")]
