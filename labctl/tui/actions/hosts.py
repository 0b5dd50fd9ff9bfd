"""Adding and dropping hosts, and changing and restoring one by hand."""

import contextlib
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from labctl.errors import HostError, InputError, NotRestored
from labctl.history.writer import mark_restored
from labctl.hosts.facts.read import read_facts
from labctl.hosts.host import Host
from labctl.hosts.login import LOCAL, parse_address
from labctl.hosts.ssh.config import aliases
from labctl.model.results import Profile
from labctl.operations.apply import apply_toggles, plan_apply
from labctl.reports.consent import restore_consent_text
from labctl.reports.plan import profile_lines as profile_lines
from labctl.toggles.planning.build import available_toggles, plan_changes
from labctl.toggles.preflight import list_users_and_databases, run_preflight
from labctl.toggles.restore import lease
from labctl.toggles.restore.record import is_unrestored, unrestored_notice
from labctl.toggles.restore.restore import restore_host
from labctl.tui.screens.dialogs import ConfirmDialog, InputDialog
from labctl.tui.screens.toggles import Preview, TogglePicker, written
from labctl.tui.state.snapshot import HostView
from labctl.units import format_clock, format_duration, parse_duration

if TYPE_CHECKING:
    from labctl.tui.app import LabApp


async def add_host(app: "LabApp") -> None:
    known = [it for it in (LOCAL, *aliases(app.lab.login.ssh_config)) if it not in app.lab.names]
    text = "[user@]name[:port], or an alias from the SSH config." + (" ↓ picks one of these." if known else "")
    if name := await app.ask(InputDialog("Add a host", text, check=parse_address, suggestions=known)):
        app.lab.add(name)


async def forget_host(app: "LabApp", host: HostView) -> None:
    text = "\n".join(filter(None, [host.changed, "Its experiments stay in the history, and nothing on it is touched."]))
    if await app.ask(ConfirmDialog(f"Drop {host.name} from the list?", text, "Drop it", grave=bool(host.changed))):
        app.lab.forget(host.name)


async def apply(app: "LabApp", name: str) -> None:
    async with _host(app, name) as host:
        facts = await read_facts(host)
        if notice := unrestored_notice(name, facts):
            raise NotRestored(notice)
        found = await run_preflight(host, facts, None)

    def preview(toggles: Mapping[str, str]) -> Preview:
        changes = plan_changes(facts, found, [Profile(written(toggles), toggles)], skip_unsupported=False)
        lines = profile_lines(changes.profiles[0], False)
        lines += ["It takes a reboot, and another to restore the host."] if changes.reboots else []
        command = shlex.join(["labctl", "apply", name, *(f"{key}={value}" for key, value in toggles.items())])
        return Preview("\n".join(lines), changes.warnings, changes.refusals, command)

    picker = TogglePicker(f"Toggles on {name}", available_toggles(facts, found), {}, preview, by_hand=True)
    toggles = await app.ask(picker)
    if not toggles:
        return
    text = f"After this time {name} undoes the change by itself, as with `labctl apply --for`."
    lasting = await app.ask(InputDialog("For how long?", text, format_duration(lease.lease_seconds()), check=_lease))
    if not lasting:
        return
    async with _host(app, name) as host:
        application = await plan_apply(host, toggles, for_s=_lease(lasting))
        if not application.changes.changes_host:
            app.say(f"{name} is already so; nothing was changed.")
            return
        answer = "Apply, and reboot" if application.changes.reboots else "Apply"
        if not await app.ask(ConfirmDialog(f"Change {name}?", application.consent, answer, grave=True)):
            return
        with _changing(app, name) as say:
            applied = await apply_toggles(host, application, say)
            unverified = f" Not verified: {', '.join(applied.state.unverified)}." if applied.state.unverified else ""
            outcome = f"{name}: {written(toggles)} in effect until {format_clock(applied.expires or 0)}.{unverified}"
            say(outcome)
    app.say(outcome, warning=bool(unverified))


async def restore(app: "LabApp", name: str) -> None:
    async with _host(app, name) as host:
        facts = await read_facts(host)
        if is_unrestored(facts):
            try:
                await host.require_root()
            except HostError as error:
                raise NotRestored(f"{name} is NOT restored: {error}") from error
            text = restore_consent_text(name, facts, await list_users_and_databases(host, root=True))
            if not await app.ask(ConfirmDialog(f"Restore {name}?", text, "Restore it", grave=True)):
                return
        with _changing(app, name) as say:
            outcome = f"{name}: {await restore_host(host, say)}"
            mark_restored(app.lab.history, name)
            say(outcome)
    app.say(outcome)


def _host(app: "LabApp", name: str) -> Host:
    """A watched experiment's host is the one that its own SSH config named."""
    login, standing = app.lab.login, app.lab.scene.standing
    if app.lab.pinned and standing and not login.ssh_config:
        login = replace(login, ssh_config=standing.experiment.ssh_config)
    return Host(name, login, lambda command: app.lab.fleet.note(name, command, "command"))


@contextlib.contextmanager
def _changing(app: "LabApp", name: str) -> Iterator[Callable[[str], None]]:
    """Gives a way to tell the present step. Afterwards the host is read afresh."""

    def say(step: str) -> None:
        app.lab.changing[name] = step
        app.lab.fleet.note(name, step)

    app.lab.changing[name] = "starting"
    try:
        yield say
    finally:
        del app.lab.changing[name]
        app.lab.fleet.reconnect(name)


def _lease(text: str) -> float:
    try:
        return lease.check_lease(parse_duration(text), "the time")
    except ValueError as error:
        raise InputError(str(error)) from error
