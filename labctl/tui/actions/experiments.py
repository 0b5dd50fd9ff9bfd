"""Starting, repeating, stopping, annotating and exporting experiments."""

import asyncio
import os
import shlex
import sys
from collections.abc import Awaitable
from pathlib import Path
from typing import TYPE_CHECKING

from labctl import paths
from labctl.errors import InputError, LabError
from labctl.model.experiment import Experiment
from labctl.text import last_lines
from labctl.tui.screens.dialogs import ChoiceDialog, ConfirmDialog, InputDialog

if TYPE_CHECKING:
    from labctl.operations.experiments import PreparedExperiment
    from labctl.tui.app import LabApp

_EXPORTS = {
    "runs.csv": ("Runs: a row for each run and metric", "export --level runs"),
    "comparisons.csv": ("Comparisons: ratios, intervals and verdicts", "export --level comparisons"),
    "samples.csv": ("Samples: throughput and latency by the second", "export --level samples"),
    "cores.csv": ("Cores: each CPU's load by the second", "export --level cores"),
    "report.html": ("The report, as a web page", "report --format html"),
    "report.md": ("The report, as Markdown", "report --format markdown"),
    "report.json": ("The report, as JSON", "report --format json"),
}


async def start(app: "LabApp", preparing: Awaitable["PreparedExperiment"], verb: str = "Run") -> None:
    """The user agrees to the plan that was made from the hosts just now, and that very plan is started."""
    from labctl.analysis.wording import join_names
    from labctl.operations import experiments
    from labctl.reports.plan import consent_question, plan_text

    asked_on = app.screen
    ready = await preparing
    if asked_on not in app.screen_stack:
        return
    plan = ready.plan
    plan.require_runnable()
    hosts = [it.host for it in plan.hosts]
    warnings = [*(f"{it.host}: {text}" for it in plan.hosts for text in it.warnings), *plan.warnings]
    parts = [consent_question(plan), plan_text(plan), "\n".join(f"Warning: {it}" for it in warnings)]
    answer = f"{verb}, with reboots" if any(it.reboots for it in plan.hosts) else verb
    title = f"{verb} {plan.recipe.name} on {join_names(hosts, 4)}?"
    if await app.ask(ConfirmDialog(title, "\n\n".join(filter(None, parts)), answer, grave=plan.needs_consent)):
        experiments.start(ready, app.lab.history)
        app.lab.pin(None)
        app.lab.adopt(hosts)
        app.go_home()


async def replay(app: "LabApp", id: int) -> None:
    from labctl.operations.experiments import prepare_replay

    await start(app, prepare_replay(id, (), app.lab.login, app.lab.history), "Replay")


async def resume(app: "LabApp", id: int) -> None:
    from labctl.operations.experiments import prepare_resume

    await start(app, prepare_resume(id, app.lab.login, app.lab.history), "Resume")


async def stop(app: "LabApp", experiment: Experiment) -> None:
    hosts = ", ".join(it.host for it in experiment.hosts if it.status == "running")
    text = (
        f"It is running on {hosts}. Finished runs are kept, and whatever was changed is restored. "
        f"`labctl resume {experiment.id}` goes on later."
    )
    if await app.ask(ConfirmDialog(f"Stop #{experiment.id} {experiment.name}?", text, "Stop it")):
        app.lab.history.request_stop(experiment.id)
        app.say(f"Experiment {experiment.id} is stopping.")


async def annotate(app: "LabApp", experiment: Experiment) -> None:
    title = f"Note on #{experiment.id} {experiment.name}"
    # Saved from within the dialog, so that a failure leaves the text there.
    save = lambda note: app.lab.history.set_note(experiment.id, note)  # noqa: E731
    await app.ask(InputDialog(title, "Reports show it, and filters find it.", experiment.note, check=save))


async def export(app: "LabApp", experiment: Experiment, baseline: str | None = None) -> None:
    """By the command itself, in a process of its own: the file is the same, and a large one holds nothing up."""
    id = experiment.id
    choice = await app.ask(ChoiceDialog(f"Export #{id}", {name: title for name, (title, _) in _EXPORTS.items()}))
    if not choice:
        return
    command, *flags = _EXPORTS[choice][1].split()
    flags += [f"--baseline={baseline}"] if baseline and command == "report" else []
    words = [command, str(id), *flags]
    text = f"The file, from {Path.cwd()}\nFrom a shell: labctl {shlex.join(words)} -o FILE"
    name = await app.ask(InputDialog(f"Export #{id}", text, f"labctl-{id}-{choice}", check=_check_file))
    if not name:
        return
    path = paths.expanded(name).absolute()
    if path.exists() and not await app.ask(ConfirmDialog("Replace the file?", f"{path} exists.", "Replace it")):
        return
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "labctl", *words, "-o", str(path)),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
        env={**os.environ, "LABCTL_HOME": str(app.lab.history.path.parent)},
    )
    _, complaint = await process.communicate()
    if process.returncode:
        raise LabError(last_lines(complaint.decode(errors="replace")).removeprefix("labctl: "))
    app.say(f"Wrote {path}")


def _check_file(name: str) -> None:
    path = paths.expanded(name)
    if not name or not name.isprintable() or os.path.isdir(path):
        raise InputError("give a file's name")
    if not os.path.isdir(path.parent):
        raise InputError(f"there is no folder {path.parent}")
