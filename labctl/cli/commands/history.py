"""The commands that list and edit the history: `history`, `import`, `note` and `delete`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from labctl.cli import completion, options

_DEFAULT_LIMIT = 20

RecipeFilter = Annotated[
    str | None,
    typer.Option("--recipe", metavar="NAME", autocompletion=completion.recipes, help="Only those of this recipe."),
]
Since = Annotated[
    str | None,
    typer.Option("--since", metavar="WHEN", help="Only those started since a date (2026-03-01) or an age (7d)."),
]


def list_history(
    hosts: Annotated[
        list[str] | None,
        typer.Option(
            "-H",
            "--host",
            metavar="HOST",
            autocompletion=completion.hosts,
            help=f"Only those on this host. May be repeated. {options.HOST_LIST_HELP}",
        ),
    ] = None,
    recipe: RecipeFilter = None,
    profile: Annotated[
        str | None, typer.Option("-p", "--profile", metavar="NAME", help="Only those with this profile.")
    ] = None,
    status: Annotated[
        Literal["running", "done", "stopped", "failed", "interrupted"] | None,
        typer.Option("--status", case_sensitive=False, help="Only those with this status."),
    ] = None,
    since: Since = None,
    until: Annotated[
        str | None, typer.Option("--until", metavar="WHEN", help="Only those started up to then, that day included.")
    ] = None,
    text: Annotated[
        str | None,
        typer.Option("--search", metavar="TEXT", help="Only those with this text in their name, description or note."),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            "-n", "--limit", metavar="N", min=0, help="List at most N; 0 for all. Default: 20, or all with --json."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List past and running experiments, newest first."""
    from labctl.cli import terminal
    from labctl.history.search import Filter, known_hosts, parse_moment
    from labctl.history.store import History
    from labctl.operations.results import list_experiments, load_headline_summary
    from labctl.reports.history_table import history_table
    from labctl.reports.json_format import listing_json

    start, end = parse_moment(since, "--since"), parse_moment(until, "--until", day_end=True)
    if limit is None and not as_json:
        limit = _DEFAULT_LIMIT
    with History() as history:
        names = terminal.host_names(hosts, known_hosts(history)) if hosts else []
        wanted = Filter(tuple(names), recipe, profile, status, start, end, text)
        listing = list_experiments(history, wanted, limit)
        if as_json:
            terminal.print_json([listing_json(experiment) for experiment in listing.experiments])
        elif listing.experiments:
            summaries = [load_headline_summary(history, experiment) for experiment in listing.experiments]
            terminal.print_blocks([history_table(summaries)], sys.stdout)
            if listing.has_older:
                terminal.print_status("There are older experiments; `--limit 0` lists all.")
        elif wanted == Filter():
            terminal.print_status("The history has no experiment yet; try `labctl run quick`.")
        else:
            terminal.print_status("No experiment matches.")


def import_files(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="CSV files, exports of labctl, pgbench's output or AWR reports."),
    ],
    profiles: Annotated[
        list[str] | None,
        typer.Option(
            "-p",
            "--profile",
            metavar="NAME",
            help="The profile, for files that name none. Give it once for all files, or once for each.",
        ),
    ] = None,
    into: Annotated[
        str | None, typer.Option("--into", metavar="ID", help="Add the runs to this imported experiment.")
    ] = None,
    host: Annotated[
        str | None, typer.Option("-H", "--host", metavar="NAME", help="The host, for files that name none.")
    ] = None,
    case: Annotated[
        str | None, typer.Option("--case", metavar="NAME", help="The case, for files that name none.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="TEXT", help="The experiment's name. Default: the file's name.")
    ] = None,
    baseline: options.Baseline = None,
    decimal: Annotated[
        Literal["point", "comma"] | None,
        typer.Option("--decimal", case_sensitive=False, help="The decimal mark, where a number like 1,234 is unclear."),
    ] = None,
    better: Annotated[
        Literal["higher", "lower"] | None,
        typer.Option("--better", case_sensitive=False, help="Which way is better, where a metric's name doesn't say."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Add results from files to the history.

    They may have been collected without labctl, or exported from it. If any file is refused, nothing is imported.
    """
    from labctl.cli import terminal
    from labctl.cli.output import print_brief_report
    from labctl.history.store import History
    from labctl.importers.records import ImportOptions
    from labctl.operations import results

    import_options = ImportOptions(tuple(profiles or ()), host, case, name, baseline, decimal, better)
    with History() as history:
        target = None if into is None else history.find(into)
        summaries = results.import_files(history, files, import_options, target)
    print_brief_report(summaries, as_json)
    noun = "experiment" if len(summaries) == 1 else "experiments"
    terminal.print_status(f"Imported as {noun} {', '.join(str(summary.experiment.id) for summary in summaries)}.")


def note(
    name: options.Id,
    text: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]...", help='The new note; "" clears it. Leave it out to show the note.'),
    ] = None,
) -> None:
    """Set or show an experiment's note."""
    from labctl.cli import terminal
    from labctl.history.store import History
    from labctl.operations.results import set_note

    with History() as history:
        id = history.find(name)
        if text:
            set_note(history, id, " ".join(text))
        elif current := history.experiment(id, brief=True).note:
            terminal.print_result(current)


def delete(
    names: options.Ids,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Delete even an experiment that left a host changed.")] = False,
) -> None:
    """Delete experiments and all of their results."""
    import asyncio

    from labctl.analysis.wording import join_names
    from labctl.cli import terminal
    from labctl.history.store import History
    from labctl.model.experiment import Experiment
    from labctl.operations.results import delete_experiments, find_experiments
    from labctl.text import pluralise

    async def confirm(experiments: Sequence[Experiment]) -> bool:
        if not yes and terminal.is_interactive():
            terminal.print_status("This will delete these experiments and all of their results:")
            for experiment in experiments:
                hosts = join_names([record.host for record in experiment.hosts])
                terminal.print_status(f"  {experiment.id}: {experiment.name} on {hosts}")
        return terminal.go_ahead(yes, "deleting can't be undone")

    with History() as history:
        deleted = asyncio.run(delete_experiments(history, find_experiments(history, names), confirm, force=force))
    terminal.print_status(f"Deleted {pluralise(len(deleted), 'experiment')}.")
