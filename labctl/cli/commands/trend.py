"""The command `trend`."""

from typing import Annotated

import typer

from labctl.cli import completion, options
from labctl.cli.commands.history import RecipeFilter, Since
from labctl.cli.commands.report import ReportFormat


def trend(
    hosts: Annotated[
        list[str] | None,
        typer.Option(
            "-H",
            "--host",
            metavar="HOST",
            autocompletion=completion.hosts,
            help=f"Only the machine that has, or had, this name. {options.HOST_LIST_HELP}",
        ),
    ] = None,
    recipe: RecipeFilter = None,
    since: Since = None,
    format: ReportFormat = None,
    path: options.Output = None,
    as_json: options.Json = False,
) -> None:
    """Show cost and performance over experiments.

    This marks where either shifted beyond the noise between experiments, and names what else changed then.
    """
    from labctl.cli import terminal
    from labctl.cli.output import Destination
    from labctl.history.search import Filter, known_hosts, parse_moment
    from labctl.history.store import History
    from labctl.operations.export import render_trend
    from labctl.operations.trend import load_trend

    start = parse_moment(since, "--since")
    with History() as history:
        names = terminal.host_names(hosts, known_hosts(history)) if hosts else []
        series = load_trend(history, Filter(tuple(names), recipe, since=start))
    output = Destination(path)
    format = output.report_format(format, as_json)
    output.write(render_trend(series, format, terminal_width=output.terminal_width), format)
