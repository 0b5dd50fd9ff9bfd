"""The arguments and flags that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from labctl.cli import completion


def _use_ssh_config(path: str | None) -> None:
    if path:
        os.environ["LABCTL_SSH_CONFIG"] = path


SshConfig = Annotated[
    str | None,
    typer.Option("-F", "--ssh-config", metavar="FILE", callback=_use_ssh_config, help="In place of ~/.ssh/config."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Change settings and reboot without asking.")]
Id = Annotated[str, typer.Argument(metavar="ID", help="An experiment's number, or `last`.")]
HostNames = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[HOST]...",
        autocompletion=completion.hosts,
        help="`local`, an alias from the SSH config, or [user@]name[:port].",
    ),
]
Sysroot = Annotated[Path | None, typer.Option(metavar="DIR", help="Read a copied /proc and /sys tree, not a host.")]

RecipeName = Annotated[
    str,
    typer.Argument(
        metavar="RECIPE", autocompletion=completion.recipes, help="A name from `labctl recipes`, or a path."
    ),
]
Hosts = Annotated[
    list[str] | None,
    typer.Option(
        "-H", "--host", metavar="HOST", autocompletion=completion.hosts, help="Where to run; may be repeated."
    ),
]
Profiles = Annotated[
    list[str] | None,
    typer.Option(
        "-p",
        "--profile",
        metavar="PROFILE",
        autocompletion=completion.profiles,
        help='A name, or toggles such as "pti=off pcid=off". Replaces the recipe\'s; the first is the baseline.',
    ),
]
Each = Annotated[bool, typer.Option("--each", help="One profile for each mitigation that is active on the host.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the recipe; may be repeated.")
]
Rounds = Annotated[int | None, typer.Option(metavar="N", help="How often each profile is measured.")]
Budget = Annotated[str | None, typer.Option(metavar="DURATION", help="As many rounds as fit, such as in 10h.")]
Seed = Annotated[
    int | None, typer.Option(metavar="N", help="Fixes the order of profiles and the load's random choices.")
]

Detach = Annotated[bool, typer.Option("--detach", help="Start it, and leave it running.")]
MaxCost = Annotated[
    str | None,
    typer.Option(metavar="PERCENT", help="Exit 3 if a headline cost is surely above this, 5 if the data can't tell."),
]
