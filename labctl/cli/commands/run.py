"""The commands that plan, start, continue, wait for and stop experiments."""

import sys
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labctl.cli import completion, options
from labctl.cli.gate_options import MaxCost, Metric, parse_limit
from labctl.errors import InputError, NotRestored

if TYPE_CHECKING:
    from labctl.analysis.gate import Limit
    from labctl.experiment.plan.build import Plan
    from labctl.history.store import History
    from labctl.hosts.login import Login
    from labctl.operations.callbacks import Confirm
    from labctl.operations.experiments import StartedExperiment
    from labctl.operations.outcome import Outcome
    from labctl.operations.request import ExperimentRequest

    StartOperation = Callable[[Login, History, Confirm[Plan]], Coroutine[Any, Any, StartedExperiment]]

RecipeName = Annotated[
    str,
    typer.Argument(
        metavar="RECIPE", autocompletion=completion.recipes, help="A name from `labctl recipes`, or a TOML file."
    ),
]
Hosts = Annotated[
    list[str] | None,
    typer.Option(
        "-H",
        "--host",
        metavar="HOST",
        autocompletion=completion.hosts,
        help=f"Run on this host. May be repeated. {options.HOST_LIST_HELP}",
    ),
]
Profiles = Annotated[
    list[str] | None,
    typer.Option(
        "-p",
        "--profile",
        metavar="PROFILE",
        autocompletion=completion.profiles,
        help='Measure this profile instead of the recipe\'s: a name, or toggles such as "pti=off pcid=off". '
        "May be repeated; the first is then the baseline.",
    ),
]
Each = Annotated[bool, typer.Option("--each", help="Turn off each of the host's active mitigations, one at a time.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the recipe. May be repeated.")
]
Rounds = Annotated[int | None, typer.Option("--rounds", metavar="N", help="Measure each profile N times.")]
Budget = Annotated[
    str | None, typer.Option("--budget", metavar="DURATION", help="Run as many rounds as fit in this time, as in 10h.")
]
Precision = Annotated[
    str | None,
    typer.Option(
        "--precision",
        metavar="PERCENT",
        help="Stop once every headline interval is this narrow on each side. --rounds or --budget is the cap.",
    ),
]
MaxChanged = Annotated[
    int | None, typer.Option("--max-changed", metavar="N", help="Change at most N hosts at a time. The others wait.")
]
Seed = Annotated[
    int | None, typer.Option("--seed", metavar="N", help="Fix the order of profiles and the load's random choices.")
]
Detach = Annotated[bool, typer.Option("--detach", help="Start the experiment, print its number and exit.")]


def recipes(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", autocompletion=completion.recipes, help="The recipe to print.")
    ] = None,
) -> None:
    """List the recipes, or print one to copy and edit."""
    from labctl import paths
    from labctl.cli import terminal
    from labctl.operations.recipes import list_recipes, recipe_source

    if name:
        terminal.print_result(recipe_source(name).rstrip("\n"))
        return
    entries = list_recipes()
    width = max((len(entry.name) for entry in entries), default=0)
    for entry in entries:
        description = f"BROKEN: {entry.error}" if entry.error else entry.description
        terminal.print_result(f"{entry.name:<{width}}  {description}".rstrip())
    terminal.print_status(f"\nPut your own recipes in {paths.home() / 'recipes'}.")


def plan(
    recipe: RecipeName,
    hosts: Hosts = None,
    profiles: Profiles = None,
    each: Each = False,
    settings: Settings = None,
    rounds: Rounds = None,
    budget: Budget = None,
    precision: Precision = None,
    seed: Seed = None,
    max_changed: MaxChanged = None,
    sysroot: options.Sysroot = None,
    as_json: options.Json = False,
    ssh_config: options.SshConfig = None,
) -> None:
    """Show what `run` would do, and how long it would take.

    This changes nothing. The default host is `local`.
    """
    import asyncio

    from labctl.cli import terminal
    from labctl.history.store import History
    from labctl.operations.planning import plan_for_sysroot, prepare_run
    from labctl.reports.consent import experiment_consent
    from labctl.reports.plan import plan_blocks, plan_warnings

    request = _request(recipe, hosts, profiles, each, settings, rounds, budget, seed, precision, max_changed)
    if sysroot:
        planned = plan_for_sysroot(request, sysroot)
    else:
        with History() as history:
            planned = asyncio.run(prepare_run(request, terminal.login(), history)).plan
    if as_json:
        terminal.print_json(planned.to_json())
        return
    terminal.print_blocks(plan_blocks(planned) + experiment_consent(planned), sys.stdout)
    terminal.print_warnings(plan_warnings(planned, advice=True))
    if planned.refusals:
        terminal.print_result("\n`labctl run` would refuse:")
        for refusal in planned.refusals:
            terminal.print_result(f"  {refusal}")


def run(
    recipe: RecipeName,
    hosts: Hosts = None,
    profiles: Profiles = None,
    each: Each = False,
    settings: Settings = None,
    rounds: Rounds = None,
    budget: Budget = None,
    precision: Precision = None,
    seed: Seed = None,
    max_changed: MaxChanged = None,
    yes: options.Yes = False,
    detach: Detach = False,
    as_json: options.Json = False,
    max_cost: MaxCost = None,
    metric: Metric = None,
    ssh_config: options.SshConfig = None,
) -> None:
    """Measure a recipe's workloads under each profile.

    This shows the plan, asks before it changes a host, and ends with a short report. The default host is `local`.
    """
    from labctl.operations.experiments import run_experiment

    request = _request(recipe, hosts, profiles, each, settings, rounds, budget, seed, precision, max_changed)
    _start_and_report(
        lambda login, history, confirm: run_experiment(request, login, history, confirm),
        yes,
        detach,
        as_json,
        parse_limit(max_cost, metric),
    )


def replay(
    name: options.Id,
    hosts: Hosts = None,
    max_changed: MaxChanged = None,
    yes: options.Yes = False,
    detach: Detach = False,
    as_json: options.Json = False,
    max_cost: MaxCost = None,
    metric: Metric = None,
    ssh_config: options.SshConfig = None,
) -> None:
    """Run a past experiment again.

    This uses the stored recipe and seed, on the same hosts or on those given with -H.
    """
    from labctl.cli import terminal
    from labctl.operations.experiments import replay_experiment

    host_names = terminal.host_names(hosts)
    _start_and_report(
        lambda login, history, confirm: replay_experiment(
            history.find(name), host_names, login, history, confirm, max_changed
        ),
        yes,
        detach,
        as_json,
        parse_limit(max_cost, metric),
    )


def resume(
    name: options.Id,
    max_changed: MaxChanged = None,
    yes: options.Yes = False,
    detach: Detach = False,
    as_json: options.Json = False,
    max_cost: MaxCost = None,
    metric: Metric = None,
    ssh_config: options.SshConfig = None,
) -> None:
    """Continue a stopped, interrupted or failed experiment."""
    from labctl.operations.experiments import resume_experiment

    _start_and_report(
        lambda login, history, confirm: resume_experiment(history.find(name), login, history, confirm, max_changed),
        yes,
        detach,
        as_json,
        parse_limit(max_cost, metric),
    )


def extend(
    name: options.Id,
    rounds: Annotated[
        int | None, typer.Option("--rounds", metavar="N", help="Add N rounds. The default is as many as it has.")
    ] = None,
    yes: options.Yes = False,
    detach: Detach = False,
    as_json: options.Json = False,
    max_cost: MaxCost = None,
    metric: Metric = None,
    ssh_config: options.SshConfig = None,
) -> None:
    """Add rounds to a finished experiment.

    Its hosts must be as they were. The report covers all rounds. Its intervals are wider, because testing the
    results again is another chance of a false verdict.
    """
    from labctl.operations.experiments import extend_experiment

    _start_and_report(
        lambda login, history, confirm: extend_experiment(history.find(name), rounds, login, history, confirm),
        yes,
        detach,
        as_json,
        parse_limit(max_cost, metric),
    )


def wait(name: options.Id, as_json: options.Json = False, max_cost: MaxCost = None, metric: Metric = None) -> None:
    """Wait for an experiment, and end as `run` would have.

    Ctrl-C ends only the waiting.
    """
    from labctl.cli import terminal
    from labctl.cli.follow import follow
    from labctl.experiment.plan.metrics import require_possible_metric
    from labctl.history.store import History
    from labctl.operations.experiments import last_log_line
    from labctl.operations.outcome import load_outcome
    from labctl.recipe.model import Recipe

    limit = parse_limit(max_cost, metric)
    with History() as history:
        id = history.find(name)
        experiment = history.experiment(id)
        if experiment.status == "running":
            if limit and limit.metric and not experiment.imported:
                require_possible_metric(Recipe.from_json(experiment.recipe).cases, limit.metric)
            terminal.print_status(f"Waiting for experiment {id}. Ctrl-C ends only the waiting.")
            follow(history, id, after=last_log_line(history, id), only_watch=True)
        outcome = load_outcome(history, id, limit)
    _report_and_exit(outcome, as_json)


def stop(name: options.Id) -> None:
    """Stop an experiment, and wait until its hosts are restored."""
    from labctl.analysis.status import unrestored_hosts, unrestored_notice
    from labctl.cli import terminal
    from labctl.cli.follow import follow
    from labctl.history.store import History
    from labctl.operations.experiments import last_log_line

    with History() as history:
        id = history.find(name)
        if history.experiment(id, brief=True).status == "running":
            follow(history, id, after=last_log_line(history, id), stop=True)
        experiment = history.experiment(id, brief=True)
    terminal.print_status(f"Experiment {id} is {experiment.status}.")
    if hosts := unrestored_hosts(experiment):
        raise NotRestored("\n".join(map(unrestored_notice, hosts)))


def _request(
    recipe: str,
    hosts: list[str] | None,
    profiles: list[str] | None,
    each: bool,
    settings: list[str] | None,
    rounds: int | None,
    budget: str | None,
    seed: int | None,
    precision: str | None,
    max_changed: int | None,
) -> "ExperimentRequest":
    from labctl.cli import terminal
    from labctl.hosts.login import LOCAL
    from labctl.operations.request import ExperimentRequest

    return ExperimentRequest(
        recipe,
        tuple(terminal.host_names(hosts) or [LOCAL]),
        tuple(profiles or ()),
        each,
        tuple(settings or ()),
        rounds,
        budget,
        seed,
        precision,
        max_changed,
    )


def _start_and_report(start: "StartOperation", yes: bool, detach: bool, as_json: bool, limit: "Limit | None") -> None:
    """Start an experiment and, unless `detach` is set, follow it to its end, print its report and exit."""
    import asyncio

    from labctl.cli import terminal
    from labctl.cli.follow import follow
    from labctl.cli.output import print_brief_report
    from labctl.experiment.plan.metrics import require_possible_metric
    from labctl.history.store import History
    from labctl.operations.outcome import load_outcome
    from labctl.operations.results import load_summary

    if limit and detach:
        raise InputError(
            "--max-cost checks the final result, which --detach doesn't wait for; give it to `labctl wait` instead"
        )

    async def confirm(plan: "Plan") -> bool:
        if limit and limit.metric:
            require_possible_metric(plan.recipe.cases, limit.metric)
        return await _confirm_plan(plan, yes)

    with History() as history:
        started = asyncio.run(start(terminal.login(), history, confirm))
        id = started.id
        if detach:
            terminal.print_status(
                f"Experiment {id} is running. `labctl watch {id}` shows it, and `labctl stop {id}` ends it."
            )
            if as_json:
                print_brief_report([load_summary(history, id)], as_json)
            else:
                terminal.print_result(str(id))
            return
        terminal.print_status(f"Experiment {id} has started. Ctrl-C stops it; closing this terminal does not.")
        follow(history, id, after=started.last_log_line)
        outcome = load_outcome(history, id, limit)
    _report_and_exit(outcome, as_json)


async def _confirm_plan(plan: "Plan", yes: bool) -> bool:
    """Show the plan, and ask only if it changes a host."""
    from labctl.cli import terminal
    from labctl.reports.consent import experiment_consent
    from labctl.reports.plan import plan_blocks, plan_warnings

    terminal.print_blocks(plan_blocks(plan), sys.stderr)
    terminal.print_status("")
    terminal.print_warnings(plan_warnings(plan, advice=plan.needs_consent))
    if not plan.needs_consent:
        return True
    terminal.print_blocks(experiment_consent(plan), sys.stderr)
    return terminal.go_ahead(yes)


def _report_and_exit(outcome: "Outcome", as_json: bool) -> None:
    from labctl.cli import terminal
    from labctl.cli.output import print_brief_report

    id = outcome.summary.experiment.id
    print_brief_report([outcome.summary], as_json)
    for error in outcome.errors:
        terminal.print_error(error)
    if outcome.can_resume:
        terminal.print_status(f"`labctl resume {id}` continues the experiment.")
    for notice in outcome.unrestored_notices:
        terminal.print_error(notice)
    if outcome.gate:
        terminal.print_status(f"--max-cost: {outcome.gate.reason}")
    raise typer.Exit(outcome.exit_status)
