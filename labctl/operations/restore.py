"""Restoring a host that labctl has changed, and recording that in the history."""

from dataclasses import dataclass
from pathlib import Path

from labctl.errors import HostError, LabError, NotRestored
from labctl.history.store import History
from labctl.history.writer import mark_restored
from labctl.hosts.facts.read import read_facts
from labctl.hosts.host import Host
from labctl.hosts.lock import LockTaken, find_holder
from labctl.model.facts import Facts
from labctl.operations.callbacks import Confirm, ReportProgress, require_confirmation
from labctl.operations.undrain import pending_undrains, undrain
from labctl.toggles.preflight import list_users_and_databases
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.restore.locking import blocks_restore
from labctl.toggles.restore.record import is_unrestored, unrestored_notice
from labctl.toggles.restore.restore import restore_host


@dataclass(frozen=True)
class RestorePlan:
    """A changed or drained host that is about to be restored, for the user to agree to."""

    host_name: str
    facts: Facts
    preflight: Preflight
    """Who is logged in, and which databases are running."""
    undrain_commands: tuple[str, ...] = ()
    """The hooks that will put the host back into service afterwards."""


@dataclass(frozen=True)
class RestoreResult:
    """What `restore` did."""

    outcome: str
    """A short status to follow the host's name, such as "restored" or "nothing to restore"."""
    warnings: tuple[str, ...] = ()


async def restore(
    host: Host, confirm: Confirm[RestorePlan], report_progress: ReportProgress, history_path: Path | None = None
) -> RestoreResult:
    """Undo labctl's changes by the record on the host. The user is asked only if there is something to undo.

    A host that an experiment left drained is then undrained. Raise NotRestored if the host is in use, or if either step
    fails.
    """
    facts = await read_facts(host)
    pending = pending_undrains(history_path, host.name, facts)
    if is_unrestored(facts) or pending:
        commands = tuple(entry.hooks.undrain for entry in pending)
        await require_confirmation(confirm, await _plan_restore(host, facts, commands))
    outcome = await restore_host(host, report_progress)
    warnings = _update_history(history_path, host.name, facts)
    await undrain(history_path, pending, report_progress)
    return RestoreResult(f"{outcome.text}; undrained" if pending else outcome.text, tuple(warnings))


async def require_restored(host: Host) -> Facts:
    """Read and return a host's facts. Raise NotRestored if a change by labctl is still in place."""
    facts = await read_facts(host)
    if notice := unrestored_notice(host.name, facts):
        raise NotRestored(notice)
    return facts


async def _plan_restore(host: Host, facts: Facts, undrain_commands: tuple[str, ...]) -> RestorePlan:
    """Return the plan of a restore, or raise NotRestored if the lock is taken or root access is missing.

    These are checked first, so that the user is not asked about a restore that can't be done.
    """
    try:
        if (holder := await find_holder(host)) and await blocks_restore(host, holder):
            raise LockTaken(host.name, holder)
        await host.require_root()
    except HostError as error:
        raise NotRestored(f"{host.name} is NOT restored: {error}") from error
    return RestorePlan(host.name, facts, await list_users_and_databases(host, root=True), undrain_commands)


def _update_history(history_path: Path | None, name: str, facts: Facts) -> list[str]:
    """Clear this machine's "not restored" marks, and return warnings. A broken history never fails a restore."""
    try:
        with History(history_path) as history:
            marks = mark_restored(history, name, facts)
    except LabError as error:
        return [f"the history could not be updated: {error}"]
    return [
        f"experiment {id} left a different machine named {name} changed, so it is still marked NOT RESTORED; "
        f"restore that machine, or if it is gone, run `labctl delete {id} --force`"
        for id in marks.left_marked
    ]
