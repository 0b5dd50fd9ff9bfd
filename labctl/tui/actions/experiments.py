"""Starting, repeating, stopping and annotating experiments."""

from functools import partial
from typing import Any

from textual.app import App

from labctl.analysis.wording import join_names
from labctl.experiment.plan.build import Plan
from labctl.model.experiment import Experiment
from labctl.operations import experiments
from labctl.operations.callbacks import Confirm
from labctl.operations.request import ExperimentRequest
from labctl.operations.results import set_note
from labctl.reports.blocks import bullets, section
from labctl.reports.consent import experiment_consent
from labctl.reports.plan import plan_blocks, plan_warnings
from labctl.tui.dialogs.confirm import ConfirmDialog
from labctl.tui.dialogs.input import InputDialog
from labctl.tui.messages import ShowDashboard
from labctl.tui.state.app_state import AppState


async def run(app: App[Any], state: AppState, request: ExperimentRequest) -> None:
    """Plan a new experiment, ask the user, and start it."""
    started = await experiments.run_experiment(request, state.login, state.history, _confirm_plan(app, "Run"))
    _show_started(app, state, started.plan)


async def replay(app: App[Any], state: AppState, id: int) -> None:
    """Plan a past experiment again on the same hosts, ask the user, and start it."""
    started = await experiments.replay_experiment(id, (), state.login, state.history, _confirm_plan(app, "Replay"))
    _show_started(app, state, started.plan)


async def resume(app: App[Any], state: AppState, id: int) -> None:
    """Plan what is left of an experiment, ask the user, and start it."""
    started = await experiments.resume_experiment(id, state.login, state.history, _confirm_plan(app, "Resume"))
    _show_started(app, state, started.plan)


async def extend(app: App[Any], state: AppState, id: int) -> None:
    """Plan as many rounds again for a finished experiment, ask the user, and start them."""
    started = await experiments.extend_experiment(id, None, state.login, state.history, _confirm_plan(app, "Extend"))
    _show_started(app, state, started.plan)


async def stop(app: App[Any], state: AppState, experiment: Experiment) -> None:
    """Ask the user, then ask the experiment's worker to stop."""
    hosts = ", ".join(record.host for record in experiment.hosts if record.status == "running")
    text = (
        f"It is running on {hosts}. Finished runs are kept, and whatever was changed is restored. "
        f"`labctl resume {experiment.id}` continues it later."
    )
    if await app.push_screen_wait(ConfirmDialog(f"Stop #{experiment.id} {experiment.name}?", text, "Stop it")):
        experiments.stop_experiment(state.history, experiment.id)
        app.notify(f"Experiment {experiment.id} is stopping.")


async def edit_note(app: App[Any], state: AppState, experiment: Experiment) -> None:
    """Let the user write the experiment's note."""
    title = f"Note on #{experiment.id} {experiment.name}"
    # Save as the dialog's check, so that the text is not lost if the history can't be written.
    save = partial(set_note, state.history, experiment.id)
    await app.push_screen_wait(InputDialog(title, "Reports show it, and filters find it.", experiment.note, check=save))


def _confirm_plan(app: App[Any], verb: str) -> Confirm[Plan]:
    """Return a callback that shows a plan in a dialog. It declines if the user has left the screen meanwhile."""
    screen = app.screen

    async def confirm(plan: Plan) -> bool:
        if screen not in app.screen_stack:
            return False
        title = f"{verb} {plan.recipe.name} on {join_names([host.host for host in plan.hosts], 4)}?"
        warnings = section("Warnings", bullets(plan_warnings(plan, advice=False), "warning"), level=3)
        body = [*experiment_consent(plan), *plan_blocks(plan), *warnings]
        answer = f"{verb}, with reboots" if any(host.reboots for host in plan.hosts) else verb
        return bool(await app.push_screen_wait(ConfirmDialog(title, body, answer, dangerous=plan.needs_consent)))

    return confirm


def _show_started(app: App[Any], state: AppState, plan: Plan) -> None:
    state.show_hosts([host.host for host in plan.hosts])
    app.post_message(ShowDashboard())
