"""Applying toggles to a host by hand, and restoring a host."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from textual.app import App

from labctl.hosts.host import Host
from labctl.model.results import format_toggles
from labctl.operations import apply as apply_operation
from labctl.operations import restore as restore_operation
from labctl.operations.callbacks import ReportProgress
from labctl.reports.consent import apply_consent, restore_consent
from labctl.toggles.restore import lease
from labctl.tui.dialogs.confirm import ConfirmDialog
from labctl.tui.dialogs.input import InputDialog
from labctl.tui.state.app_state import AppState
from labctl.units import format_clock, format_duration


async def read_choices(state: AppState, name: str) -> apply_operation.ToggleChoices:
    """Connect to a host, and return the toggles that it offers."""
    async with _host(state, name) as host:
        return await apply_operation.read_toggle_choices(host)


async def apply(app: App[Any], state: AppState, name: str, toggles: Mapping[str, str]) -> None:
    """Ask how long the toggles are to last and for consent, then apply them."""
    parse_lease = partial(apply_operation.parse_lease, label="the time")
    text = f"After this time {name} undoes the change by itself, as with `labctl apply --for`."
    dialog = InputDialog("For how long?", text, format_duration(lease.lease_seconds()), check=parse_lease)
    duration = await app.push_screen_wait(dialog)
    if not duration:
        return

    async def confirm(plan: apply_operation.ApplyPlan) -> bool:
        if not plan.changes.changes_host:
            return True
        body = apply_consent(name, plan.changes, plan.preflight)
        answer = "Apply, and reboot" if plan.changes.reboots else "Apply"
        return await _confirm_change(app, state, name, ConfirmDialog(f"Change {name}?", body, answer, dangerous=True))

    with _tracking_progress(state, name) as report_progress:
        async with _host(state, name) as host:
            result = await apply_operation.apply(host, toggles, confirm, report_progress, for_s=parse_lease(duration))
    if result.expires is None:
        app.notify(f"{name} is already in this state; nothing was changed.")
        return
    outcome = f"{name}: {format_toggles(toggles)} in effect until {format_clock(result.expires)}."
    if result.state.unverified:
        outcome += f" Not verified: {', '.join(result.state.unverified)}."
    state.monitor.add_log_line(name, outcome)
    app.notify(outcome, severity="warning" if result.state.unverified else "information")


async def restore(app: App[Any], state: AppState, name: str) -> None:
    """Ask for consent, then put a host back as labctl found it."""

    async def confirm(plan: restore_operation.RestorePlan) -> bool:
        body = restore_consent(name, plan.facts, plan.preflight, plan.undrain_commands)
        dialog = ConfirmDialog(f"Restore {name}?", body, "Restore it", dangerous=True)
        return await _confirm_change(app, state, name, dialog)

    with _tracking_progress(state, name) as report_progress:
        async with _host(state, name) as host:
            result = await restore_operation.restore(host, confirm, report_progress, state.history.path)
    state.monitor.add_log_line(name, f"{name}: {result.outcome}")
    app.notify(f"{name}: {result.outcome}")
    for warning in result.warnings:
        app.notify(warning, severity="warning")


def _host(state: AppState, name: str) -> Host:
    """Return a host whose commands are logged. A watched experiment's is reached by that experiment's SSH config."""
    login, view = state.login, state.snapshot.experiment_view
    if state.watched_id and view and not login.ssh_config:
        login = replace(login, ssh_config=view.experiment.ssh_config)
    return Host(name, login, lambda command: state.monitor.add_log_line(name, command, "command"))


async def _confirm_change(app: App[Any], state: AppState, name: str, dialog: ConfirmDialog) -> bool:
    """Return True if the user agrees. From then on, the host is shown as changing and the TUI won't quit."""
    if not await app.push_screen_wait(dialog):
        return False
    state.changing[name] = "starting"
    return True


@contextlib.contextmanager
def _tracking_progress(state: AppState, name: str) -> Iterator[ReportProgress]:
    """Yield a callback that shows and logs each step. Afterwards the monitor reads the host again."""

    def report_progress(step: str) -> None:
        state.changing[name] = step
        state.monitor.add_log_line(name, step)

    try:
        yield report_progress
    finally:
        if state.changing.pop(name, None) is not None:
            state.monitor.reconnect(name)
