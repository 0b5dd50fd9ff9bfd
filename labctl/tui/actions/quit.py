"""Quitting, without leaving an experiment running or a host changed unnoticed."""

from typing import Any

from textual.app import App

from labctl.errors import InputError
from labctl.model.experiment import Experiment
from labctl.tui.dialogs.confirm import ConfirmDialog
from labctl.tui.state.app_state import AppState


async def quit_app(app: App[Any], state: AppState) -> None:
    """Exit with a message about running experiments and changed hosts. While an experiment runs, ask first."""
    if state.changing:
        raise InputError(f"{', '.join(state.changing)} is being changed from this terminal; quit when that has ended")
    messages = list(state.snapshot.change_notices.values())
    running, stopped = list(state.running), None
    if running:
        stoppable = _stoppable_experiment(state)
        answers: dict[str, Experiment | None] = {"Quit, and leave it running": None}
        if stoppable:
            answers[f"Stop #{stoppable.id}, and quit"] = stoppable
        lines = [*map(_describe, running), "An experiment doesn't need the TUI; `labctl watch` attaches again."]
        answer = await app.push_screen_wait(ConfirmDialog("Quit?", "\n".join(lines), *answers))
        if not answer:
            return
        stopped = answers[answer]
    for experiment in running:
        id = experiment.id
        if experiment is stopped:
            from labctl.operations.experiments import stop_experiment  # slow to import, and quitting should be quick

            stop_experiment(state.history, id)
            messages.append(f"Experiment {id} is stopping and restoring; `labctl stop {id}` waits for that.")
        else:
            messages.append(f"Experiment {id} goes on. `labctl watch {id}` shows it, and `labctl stop {id}` ends it.")
    app.exit("\n".join(messages))


def _stoppable_experiment(state: AppState) -> Experiment | None:
    """Return the running experiment that the dialog offers to stop: the only one, or else the one that is shown."""
    if len(state.running) == 1:
        return state.running[0]
    view = state.snapshot.experiment_view
    return next((experiment for experiment in state.running if view and experiment.id == view.experiment.id), None)


def _describe(experiment: Experiment) -> str:
    hosts = ", ".join(record.host for record in experiment.hosts)
    return f"#{experiment.id} {experiment.name} is running on {hosts}."
