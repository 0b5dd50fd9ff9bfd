"""Restoring a host from the record on it, from any controller, and verifying that it is restored."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from labctl.errors import HostError, NotRestored, Unreachable
from labctl.hosts.facts.read import read_facts
from labctl.hosts.host import Host
from labctl.hosts.shell import CommandResult
from labctl.model.facts import Facts, Vulnerability, diff
from labctl.text import last_lines
from labctl.toggles.boot.reboot import Rebooter, is_controller
from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.cmdline import CommandLine, describe_difference, marker_in
from labctl.toggles.restore.locking import restore_lock
from labctl.toggles.restore.record import FOLDER, UNDO, RestoreRecord, is_unrestored, record_of
from labctl.toggles.restore.undo import UndoStep, marked_boot_files, run_undo_step
from labctl.toggles.runtime.settings import DEBUGFS, extra_writes, setting_mismatches
from labctl.toggles.state import read_state
from labctl.toggles.verify import visible_levels


@dataclass(frozen=True)
class RestoreOutcome:
    """How a successful restore went. As text it follows the host's name: "db1: restored"."""

    text: str
    needs_attention: bool = False
    """The text says more than that all is well: for example, that the host came back on a newer kernel."""

    def __str__(self) -> str:
        return self.text


RESTORED = RestoreOutcome("restored")
NOTHING_TO_RESTORE = RestoreOutcome("nothing to restore")


async def restore_host(host: Host, report_progress: Callable[[str], None]) -> RestoreOutcome:
    """Restore a host, whoever changed it. Raise NotRestored on failure, or if an experiment is using the host."""
    rebooter = Rebooter(host, report_progress)
    await rebooter.wait_until_up()
    if not is_unrestored(await read_facts(host)):
        return NOTHING_TO_RESTORE
    try:
        async with restore_lock(host):
            facts = await read_facts(host)
            return await restore_from_record(host, facts, record_of(facts), rebooter, report_progress)
    except HostError as error:
        raise NotRestored(f"{host.name} is NOT restored: {error}") from error


async def restore_from_record(
    host: Host, facts: Facts, record: RestoreRecord | None, rebooter: Rebooter, report_progress: Callable[[str], None]
) -> RestoreOutcome:
    """Run the steps of the host's own undo script, rebooting it if need be, and verify the result against `record`.

    `facts` describe the host now. Without a record, the undo script decides whether the host is restored.
    """
    await _run_required_step(host, "disarm", "labctl's boot entry can't be removed")
    if marker_in(facts.cmdline):
        if is_controller(host, facts):
            raise NotRestored(f"{host.name} needs a reboot, and labctl runs on it; to reboot it now: sudo sh {UNDO}")
        await rebooter.wait_for_package_manager()
        report_progress(f"rebooting {host.name} into its default entry")
        await rebooter.reboot(facts.boot_id or "")
        await rebooter.settle()
    if record is None:
        return await _finish_without_record(host)

    settings_result = await _run_step(host, "knobs")
    extra = extra_writes(record.original_settings)
    needs_root = bool(extra) or any(write.path.startswith(DEBUGFS) for write in record.original_settings)
    now, _ = await read_state(host, extra, root=needs_root)
    differences = _remaining_differences(record, now)
    if now.boot_id != record.boot_id and (files := await marked_boot_files(host)):
        as_found = CommandLine.parse(record.cmdline)
        differences.append(f"labctl's kernel parameters were copied into {', '.join(files)}, in place of: {as_found}")
    if differences:
        if settings_result.stderr.strip():
            differences.append(last_lines(settings_result.stderr, 1))
        remedy = f"fix that and run `labctl restore {host.name}`, or accept it with `sudo sh {UNDO} forget` there"
        raise NotRestored(f"{host.name} is NOT restored: {'; '.join(differences)}; {remedy}")
    await _run_required_step(host, "forget", "labctl's record can't be removed")
    return _describe_outcome(record, now)


async def _finish_without_record(host: Host) -> RestoreOutcome:
    await _run_required_step(host, "finish", "its record is damaged, and its undo script could not prove it restored")
    if is_unrestored(await read_facts(host)):
        raise NotRestored(f"{host.name} is NOT restored: check its default boot entry, then remove {FOLDER}")
    text = "restored to its default entry; there was no readable record to check it against"
    return RestoreOutcome(text, needs_attention=True)


def _remaining_differences(record: RestoreRecord, now: Facts) -> list[str]:
    """List what keeps the host from counting as restored. Better protection than before is not a difference."""
    if marker_in(now.cmdline):
        return ["it came back with labctl's kernel parameters, so its default boot entry must have taken them over"]
    settings = record.settings_to_restore(rebooted=now.boot_id != record.boot_id)
    differences = setting_mismatches(settings, now.files, required=False)
    parameters, levels = parameters_for(now), visible_levels(now)
    for name, original_level in record.levels.items():
        if name in levels and levels[name] < original_level:
            wanted = record.vulnerabilities.get(parameters[name].file or "")
            differences.append(f"{name}: wanted {wanted!r}, found {parameters[name].read(now).text!r}")
    return differences


def _describe_outcome(record: RestoreRecord, now: Facts) -> RestoreOutcome:
    """Say how a restored host differs from the record. Hosts update themselves, so its default entry may be new."""
    notes = []
    if now.kernel != record.kernel:
        age = "a newer" if _version_numbers(now.kernel) > _version_numbers(record.kernel) else "an older"
        notes.append(f"on {age} kernel ({now.kernel}, was {record.kernel})")
    if cmdline_change := describe_difference(CommandLine.parse(record.cmdline), CommandLine.parse(now.cmdline)):
        notes.append(f"to its default kernel command line, which is now {cmdline_change}")
    # Another kernel or command line already explains any change in the vulnerabilities.
    if not notes:
        as_found = {name: Vulnerability.from_text(text) for name, text in record.vulnerabilities.items()}
        for change in diff(Facts(vulnerabilities=as_found), now, ["vulnerabilities"]):
            if change.before is not None:
                notes.append(f"though the kernel's {change.name} now reads {change.after!r}")
    if not notes:
        return RESTORED
    return RestoreOutcome(", ".join(["restored", *notes]), needs_attention=True)


async def _run_step(host: Host, step: UndoStep) -> CommandResult:
    """Run a step of the undo script. Raise Unreachable if a signal ended it, as a shutdown does."""
    result = await run_undo_step(host, step, check=False)
    if result.status > 128:
        raise Unreachable(f"{host.name}: the undo script was interrupted")
    return result


async def _run_required_step(host: Host, step: UndoStep, failure: str) -> None:
    """Run a step of the undo script, and raise NotRestored with the text `failure` if it fails."""
    result = await _run_step(host, step)
    if result.status:
        raise NotRestored(f"{host.name} is NOT restored: {failure}: {last_lines(result.stderr)}")


def _version_numbers(kernel: str | None) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", kernel or "")]
