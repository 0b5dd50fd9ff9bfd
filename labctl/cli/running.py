"""From a plan to an exit status: showing it, asking, starting the worker, following it, reporting."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

import typer

from labctl.analysis import compare
from labctl.cli import terminal
from labctl.cli.commands.report import print_report
from labctl.cli.progress import follow
from labctl.errors import Exit, InputError
from labctl.experiment.plan.build import Plan, make_plan
from labctl.experiment.plan.inspection import inspect_sysroot
from labctl.history.locks import worker_file
from labctl.history.store import History
from labctl.hosts.facts.warnings import host_warnings
from labctl.hosts.login import LOCAL, Login
from labctl.model.experiment import Experiment
from labctl.operations import experiments
from labctl.operations.planning import remaining_rounds
from labctl.operations.request import ExperimentRequest
from labctl.reports.plan import consent_question, plan_text
from labctl.text import last_lines

Preparation = Callable[[Login, History], Coroutine[Any, Any, experiments.PreparedExperiment]]


def request(
    recipe: str,
    hosts: list[str] | None,
    profiles: list[str] | None,
    each: bool,
    settings: list[str] | None,
    rounds: int | None,
    budget: str | None,
    seed: int | None,
) -> ExperimentRequest:
    return ExperimentRequest(
        recipe, tuple(hosts or [LOCAL]), tuple(profiles or ()), each, tuple(settings or ()), rounds, budget, seed
    )


def show_plan(asked: ExperimentRequest, sysroot: Path | None, as_json: bool) -> None:
    if sysroot and len(asked.hosts) > 1:
        raise InputError("--sysroot stands in for one host; give at most one -H, as its name")
    if sysroot:
        look = inspect_sysroot(
            sysroot, sysroot.resolve().name or "sysroot" if asked.hosts == (LOCAL,) else asked.hosts[0]
        )
        plan = make_plan(asked.load(), [look], seed=asked.seed, budget_s=asked.budget_s())
    else:
        with History() as history:
            plan = asyncio.run(experiments.prepare(asked, terminal.login(), history)).plan
    if as_json:
        return terminal.show_json(plan.to_json())
    terminal.show("\n\n".join(filter(None, [plan_text(plan), consent_question(plan)])))
    for text in _warnings(plan, advice=True):
        terminal.say(f"warning: {text}")
    if plan.refusals:
        terminal.show("\n".join(["", "`labctl run` would refuse:", *(f"  {it}" for it in plan.refusals)]))
    return None


def run_and_report(prepare: Preparation, yes: bool, detach: bool, as_json: bool, max_cost: str | None) -> None:
    most_cost = _most_cost(max_cost, detach)
    with History() as history:
        ready = asyncio.run(prepare(terminal.login(), history))
        ready.plan.require_runnable()
        terminal.say(plan_text(ready.plan) + "\n")
        for text in _warnings(ready.plan, advice=ready.plan.needs_consent):
            terminal.say(f"warning: {text}")
        if ready.plan.needs_consent:
            terminal.consent(consent_question(ready.plan), yes)
        seen = max((line.id for line in history.log(ready.resumes or 0, last=1)), default=0)
        id = experiments.start(ready, history)
        if detach:
            terminal.say(f"Experiment {id} is running. `labctl watch {id}` shows it, and `labctl stop {id}` ends it.")
        else:
            terminal.say(f"Experiment {id}. Ctrl-C stops it; it goes on if this terminal is lost.")
            follow(history, id, after=seen)
        if as_json or not detach:
            print_report(history, id, as_json=as_json)
        else:
            terminal.show(str(id))
        if not detach:
            raise typer.Exit(_exit_status(history, history.experiment(id), most_cost))


def stop(name: str) -> None:
    with History() as history:
        id = history.find(name)
        if history.experiment(id, brief=True).status == "running":
            follow(history, id, after=max((line.id for line in history.log(id, last=1)), default=0), stop=True)
        experiment = history.experiment(id, brief=True)
        terminal.say(f"Experiment {id} is {experiment.status}.")
        if _warn_of_unrestored(experiment):
            raise typer.Exit(Exit.NOT_RESTORED)


def _warnings(plan: Plan, *, advice: bool) -> list[str]:
    """Hosts that share a warning share its line."""
    hosts: dict[str, list[str]] = {}
    for host in plan.hosts:
        for text in [*host.warnings, *(host_warnings(host.inspection.facts) if advice else [])]:
            hosts.setdefault(text, []).append(host.host)
    return [*(f"{', '.join(names)}: {text}" for text, names in hosts.items()), *plan.warnings]


def _most_cost(text: str | None, detach: bool) -> float | None:
    if text is None:
        return None
    if detach:
        raise InputError("--max-cost judges the end, which --detach doesn't wait for; leave out one of them")
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent <= 100:
        raise InputError(f"--max-cost must be a percentage from 0 to 100, not {text!r}")
    return percent / 100


def _warn_of_unrestored(experiment: Experiment) -> bool:
    changed = [host.host for host in experiment.hosts if not host.restored]
    for name in changed:
        terminal.say(f"labctl: {name} is NOT restored; run `labctl restore {name}`")
    return bool(changed)


def _exit_status(history: History, experiment: Experiment, most_cost: float | None) -> Exit:
    id, statuses = experiment.id, {host.status for host in experiment.hosts}
    for host in experiment.hosts:
        for line in (host.error or "").splitlines():
            terminal.say(f"labctl: {line if line.startswith(host.host) else f'{host.host}: {line}'}")
    if "interrupted" in statuses:
        log = worker_file(history.path, id, "log")
        words = log.read_text(errors="replace") if log.exists() else ""
        terminal.say(f"labctl: the worker died{f': {last_lines(words, 1)}' if words.strip() else ''}")
    if remaining_rounds(history, experiment):
        terminal.say(f"`labctl resume {id}` goes on from there.")
    if _warn_of_unrestored(experiment):
        return Exit.NOT_RESTORED
    if "stopped" in statuses:
        return Exit.STOPPED
    if experiment.status != "done":
        return Exit.FAILED
    return Exit.DONE if most_cost is None else _gate(history, experiment, most_cost)


def _gate(history: History, experiment: Experiment, most_cost: float) -> Exit:
    runs = history.runs(experiment.id, headline_only=True)
    comparisons = compare.compare(runs, experiment.baseline, margin=experiment.margin)
    expected = sum(len(host.profiles) - 1 for host in experiment.hosts) * len(experiment.recipe["cases"])
    # Runs that failed may be the very ones that the profile hurt.
    whole = sum(it.rounds > (experiment.rounds or 0) * 3 / 4 for it in comparisons)
    status = compare.check_max_cost(comparisons, most_cost, complete=whole == expected)
    words = {
        Exit.DONE: "every headline cost is within",
        Exit.TOO_COSTLY: "a headline cost is surely above",
        Exit.UNDECIDED: "the data can't tell whether every headline cost is within",
    }
    terminal.say(f"--max-cost: {words[status]} {most_cost * 100:g}%.")
    return status
