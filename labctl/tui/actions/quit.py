"""Quitting, without leaving anything running or changed unnoticed."""

from typing import TYPE_CHECKING

from labctl.errors import InputError
from labctl.tui.screens.dialogs import ConfirmDialog

if TYPE_CHECKING:
    from labctl.tui.app import LabApp

_LEAVE, _STOP = "Quit, and leave it running", "Stop it, and quit"


async def leave(app: "LabApp") -> None:
    lab = app.lab
    if lab.changing:
        names = ", ".join(lab.changing)
        raise InputError(f"{names} is being changed from this terminal; quit when that has ended")
    parting = list(lab.scene.changed.values())
    if running := list(lab.running):
        shown = lab.scene.standing and lab.scene.standing.experiment.id
        target = next((it for it in running if it.id == shown), running[0] if len(running) == 1 else None)
        lines = [f"#{it.id} {it.name} is running on {', '.join(host.host for host in it.hosts)}." for it in running]
        text = "\n".join([*lines, "An experiment doesn't need the TUI; `labctl watch` attaches again."])
        stop = _STOP.replace("it,", f"#{target.id},") if target else ""
        answer = await app.ask(ConfirmDialog("Quit?", text, *filter(None, [_LEAVE, stop])))
        if not answer:
            return
        for it in running:
            if answer == stop and it is target:
                lab.history.request_stop(it.id)
                parting.append(f"Experiment {it.id} is stopping and restoring; `labctl stop {it.id}` waits for that.")
            else:
                parting.append(
                    f"Experiment {it.id} goes on. `labctl watch {it.id}` shows it, and `labctl stop {it.id}` ends it."
                )
    app.exit("\n".join(parting))
