"""The `inspect` command."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from labctl.cli import options
from labctl.errors import HostError, InputError

if TYPE_CHECKING:
    from labctl.operations.inspect import InspectResult

Format = Literal["text", "csv", "json"]

_FORMAT_BY_SUFFIX: dict[str, Format] = {".csv": "csv", ".json": "json"}


def inspect(
    hosts: options.HostNames = None,
    more_hosts: options.MoreHosts = None,
    summary: Annotated[
        bool, typer.Option("--summary", help="Show a row for each group of like hosts. The default above 8 hosts.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Show each host in full, however many there are.")] = False,
    format: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="Default: by the extension of the -o file, or text."),
    ] = None,
    path: options.Output = None,
    sysroot: options.Sysroot = None,
    as_json: options.Json = False,
    ssh_config: options.SshConfig = None,
) -> None:
    """Show the CPU, flags and vulnerabilities of a host or a fleet.

    This changes nothing. The default host is `local`.
    """
    import asyncio

    from labctl import paths
    from labctl.analysis.host_groups import MANY_HOSTS
    from labctl.cli import terminal
    from labctl.cli.output import Destination
    from labctl.hosts.login import LOCAL
    from labctl.operations import inspect as operation
    from labctl.operations.output_file import check_output_path

    if sysroot and (hosts or more_hosts):
        raise InputError("--sysroot is read instead of a host; give one or the other")
    if summary and full:
        raise InputError("give either --summary or --full")
    output = Destination(path)
    if output.file:
        check_output_path(output.file, paths.history_file())
        format = format or _FORMAT_BY_SUFFIX.get(output.file.suffix.lower())
    if sysroot:
        result = operation.inspect_copy(sysroot)
    else:
        names = terminal.host_names([*(hosts or []), *(more_hosts or [])])
        result = asyncio.run(operation.inspect(names or [LOCAL], terminal.login()))
    format = "json" if as_json else format or "text"
    summary = summary or (not full and len(result.facts) + len(result.errors) > MANY_HOSTS)
    if text := _render(result, format, summary, terminal.text_width(None if output.file else sys.stdout)):
        output.write(text, format)
    terminal.print_warnings(result.warnings)
    if result.errors:
        raise HostError("\n".join(result.errors.values()))


def _render(result: "InspectResult", format: Format, summary: bool, width: int) -> str:
    import json

    from labctl.analysis.host_groups import group_hosts
    from labctl.reports.fleet import fleet_blocks, fleet_csv, group_json
    from labctl.reports.host import host_blocks, host_json

    groups = group_hosts(result.facts)
    if format == "csv":
        return fleet_csv(groups, result.facts, result.errors)
    if format == "json":
        document = {
            "hosts": [host_json(name, facts) for name, facts in result.facts.items()],
            "errors": [{"host": name, "error": error} for name, error in result.errors.items()],
            "groups": [group_json(group) for group in groups],
        }
        return json.dumps(document, indent=2)
    from labctl.reports.render.text import as_text

    if summary:
        return as_text(fleet_blocks(groups, result.facts, list(result.errors)), width)
    return as_text([block for name, facts in result.facts.items() for block in host_blocks(name, facts)], width)
