"""The commands that read the history, and those that add to it or tidy it. Each imports its work when it is called."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from labctl.cli import completion, options

if TYPE_CHECKING:
    from labctl.history.store import History

Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Experiments' numbers, or `last`.")]
Output = Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write here, not to stdout.")]
ReportFormat = Annotated[
    Literal["text", "markdown", "html", "json"] | None,
    typer.Option("--format", case_sensitive=False, help="The default follows -o's ending, and is else text."),
]
Baseline = Annotated[str | None, typer.Option(metavar="PROFILE", help="Compare against this profile.")]


def history(
    host: Annotated[
        str | None, typer.Option("-H", "--host", metavar="HOST", autocompletion=completion.hosts, help="Ran there.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", autocompletion=completion.recipes, help="Of this recipe.")
    ] = None,
    profile: Annotated[str | None, typer.Option("-p", "--profile", metavar="NAME", help="Has this profile.")] = None,
    status: Annotated[
        Literal["running", "done", "stopped", "failed", "interrupted"] | None, typer.Option(case_sensitive=False)
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="Started since 2026-03-01, or 7d ago.")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Started up to then, that day included.")] = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="In the name, description or note.")] = None,
    limit: Annotated[
        int | None, typer.Option("-n", "--limit", metavar="N", min=0, help="0 for all. Default: 20, or all as JSON.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List past and running experiments, newest first."""
    from labctl.cli.commands import history as housekeeping
    from labctl.history.search import Filter, parse_moment

    start, end = parse_moment(since, "--since"), parse_moment(until, "--until", day_end=True)
    housekeeping.list_experiments(Filter(host, recipe, profile, status, start, end, search), limit, as_json)


def report(
    ids: Ids,
    baseline: Baseline = None,
    format: ReportFormat = None,
    output: Output = None,
    brief: Annotated[bool, typer.Option("--brief", help="The short form, as after `labctl run`.")] = False,
    as_json: options.Json = False,
) -> None:
    """Say what each profile costs, with the evidence. Several experiments stand side by side."""
    from labctl.cli import reporting

    reporting.report(ids, baseline, "json" if as_json else format, output, brief)


def compare(
    before: options.Id,
    after: options.Id,
    format: ReportFormat = None,
    output: Output = None,
    as_json: options.Json = False,
) -> None:
    """Say whether performance and cost changed from one experiment to another, and what differs between them."""
    from labctl.cli import reporting

    reporting.compare(before, after, "json" if as_json else format, output)


def export(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="None for the whole history.")] = None,
    level: Annotated[
        Literal["runs", "comparisons", "samples", "cores"], typer.Option(case_sensitive=False, help="What a row is.")
    ] = "runs",
    format: Annotated[
        Literal["csv", "json"] | None,
        typer.Option(case_sensitive=False, help="The default follows -o's ending, and is else csv."),
    ] = None,
    output: Output = None,
) -> None:
    """Write a tidy table for pandas, R or a spreadsheet."""
    from labctl.cli import reporting

    reporting.export(ids or [], level, format, output)


def import_(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="CSV, labctl's export, pgbench's output or an AWR report.")
    ],
    profiles: Annotated[
        list[str] | None,
        typer.Option(
            "-p", "--profile", metavar="NAME", help="For files that name none: once for all, or once for each."
        ),
    ] = None,
    into: Annotated[str | None, typer.Option(metavar="ID", help="Add to an experiment that was imported.")] = None,
    host: Annotated[str | None, typer.Option("-H", "--host", metavar="NAME", help="Where a file names none.")] = None,
    case: Annotated[str | None, typer.Option(metavar="NAME", help="Where a file names none.")] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The experiment's; default: the file's.")] = None,
    baseline: Baseline = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(case_sensitive=False, help="Settles what 1,234 means.")
    ] = None,
    better: Annotated[
        Literal["higher", "lower"] | None,
        typer.Option(case_sensitive=False, help="For metrics whose names don't tell."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Add results that were collected without labctl, or exported from it. All or nothing."""
    from labctl.cli import reporting
    from labctl.importers.records import ImportOptions

    choices = ImportOptions(tuple(profiles or ()), host, case, name, baseline, decimal, better)
    reporting.import_files(files, choices, into, as_json)


def note(
    id: options.Id,
    text: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...", help='None shows it; "" clears it.')] = None,
) -> None:
    """Set or show an experiment's note."""
    from labctl.cli.commands import history as housekeeping

    housekeeping.note(id, " ".join(text) if text else None)


def delete(
    ids: Ids,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Even one whose host is not restored.")] = False,
) -> None:
    """Delete experiments, with all that they measured."""
    from labctl.cli.commands import history as housekeeping

    housekeeping.delete(ids, yes, force)


def print_report(history: "History", id: int, *, as_json: bool) -> None:
    """What `labctl run` ends with."""
    from labctl.cli import reporting

    reporting.print_brief(history, [id], as_json)


COMMANDS = (history, report, compare, export, import_, note, delete)
