"""The arguments and flags that commands in more than one module share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from labctl.cli import completion

HOST_HELP = "`local`, an alias from your SSH config, or [user@]name[:port]."
HOST_LIST_HELP = "@FILE, @- (stdin) or a pattern such as 'db*' gives several."


def _use_ssh_config(path: str | None) -> None:
    """Put the path in the environment, where `Login` reads it. So the flag works before or after the command."""
    if path:
        os.environ["LABCTL_SSH_CONFIG"] = path


SshConfig = Annotated[
    str | None,
    typer.Option(
        "-F", "--ssh-config", metavar="FILE", callback=_use_ssh_config, help="Use this file instead of ~/.ssh/config."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Change settings and reboot without asking.")]
Id = Annotated[str, typer.Argument(metavar="ID", help="An experiment's number, `last` or `previous`.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Experiment numbers, `last` or `previous`.")]
HostNames = Annotated[
    list[str] | None,
    typer.Argument(metavar="[HOST]...", autocompletion=completion.hosts, help=f"{HOST_HELP} {HOST_LIST_HELP}"),
]
MoreHosts = Annotated[
    list[str] | None,
    typer.Option("-H", "--host", metavar="HOST", autocompletion=completion.hosts, help="The same as an argument."),
]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write to this file instead of stdout.")
]
Sysroot = Annotated[
    Path | None, typer.Option("--sysroot", metavar="DIR", help="Read a copy of /proc and /sys instead of a host.")
]
Baseline = Annotated[str | None, typer.Option("--baseline", metavar="PROFILE", help="Compare against this profile.")]
