"""The commands that open the TUI."""

import gc
import sys
from typing import Annotated

import typer

from labctl.cli import options
from labctl.errors import InputError

LayoutName = Annotated[
    str | None, typer.Option("--layout", metavar="NAME", help="overview, compact, cores, compare, hosts, or your own.")
]
Blocks = Annotated[
    bool, typer.Option("--no-braille", help="Draw charts without braille glyphs; or set LABCTL_NO_BRAILLE.")
]
Light = Annotated[bool, typer.Option("--light", help="Use the light theme; or set LABCTL_LIGHT.")]
Watched = Annotated[str, typer.Argument(metavar="[ID]", help="An experiment's number; by default the last.")]


def ui(
    hosts: options.HostNames = None,
    layout: LayoutName = None,
    no_braille: Blocks = False,
    light: Light = False,
    forget: Annotated[bool, typer.Option("--forget", help="Only drop these from the remembered hosts.")] = False,
    ssh_config: options.SshConfig = None,
) -> None:
    """Open the TUI on these hosts, which are then remembered, or on all remembered ones."""
    if forget:
        _forget(hosts or [])
    else:
        _open(hosts or [], None, layout, no_braille, light)


def watch(
    id: Watched = "last",
    layout: LayoutName = None,
    no_braille: Blocks = False,
    light: Light = False,
    ssh_config: options.SshConfig = None,
) -> None:
    """Open the TUI on an experiment, running or past."""
    _open([], id, layout, no_braille, light)


def _open(hosts: list[str], watched: str | None, layout: str | None, no_braille: bool, light: bool) -> None:
    # What the imports make stays to the end, so looking for garbage in it only delays the first frame.
    gc.disable()
    import asyncio

    from labctl.cli import terminal
    from labctl.history.store import History
    from labctl.hosts.login import parse_address
    from labctl.tui.start import open_tui
    from labctl.tui.state.app_state import remember

    for name in hosts:
        parse_address(name)
    with History() as history:
        experiment = history.find(watched) if watched else None
        if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
            raise InputError("the TUI needs a terminal; `labctl --help` lists the commands that work without one")
        if hosts:
            remember(history, add=hosts)
        parting, status = asyncio.run(open_tui(history, hosts, experiment, layout, braille=not no_braille, light=light))
    if parting:
        terminal.say(parting)
    if status:
        sys.exit(status)


def _forget(hosts: list[str]) -> None:
    from labctl.history.store import History
    from labctl.text import suggestion
    from labctl.tui.state.app_state import remember

    with History() as history:
        known = history.remembered_hosts() or ["local"]
        if not hosts:
            raise InputError(f"--forget needs a host; remembered are {', '.join(known)}")
        for name in hosts:
            if name not in known:
                raise InputError(f"{name} is not a remembered host; {suggestion(name, known)}")
        remember(history, forget=hosts)
