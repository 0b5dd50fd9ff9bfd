"""The `labctl` command: its subcommands, and how a failure reaches the user."""

import os
import sys
from typing import Annotated

import typer

from labctl.cli import options
from labctl.cli.commands import host, inspect, report, run, ui
from labctl.errors import Exit, LabError

# Plain help, since typer's other kind imports rich and takes twice as long.
app = typer.Typer(
    help="Measure what CPU mitigations cost your workload on your server. With no command, open the TUI.",
    epilog="Start with `labctl run quick`.",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    ui.ui,
    inspect.inspect,
    run.recipes,
    run.plan,
    run.run,
    run.replay,
    run.resume,
    ui.watch,
    run.stop,
    host.apply,
    host.restore,
    host.clean,
    *report.COMMANDS,
):
    app.command(command.__name__.removesuffix("_"))(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print(f"labctl {metadata.version('labctl')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    ssh_config: options.SshConfig = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    if context.invoked_subcommand is None:
        ui.ui()


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    try:
        if sys.argv[1:] or "_LABCTL_COMPLETE" in os.environ:
            app(prog_name="labctl")
        else:
            ui.ui()  # without typer's parser, which imports pydantic: a fifth of the time to the first frame
    except LabError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        # Whatever is left in stdout's buffer would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        _fail(f"{error.filename or 'the output'}: {error.strerror or error}", Exit.FAILED)


def _fail(message: str, status: Exit) -> None:
    from labctl.text import printable

    for line in message.splitlines():
        print(f"labctl: {printable(line)}", file=sys.stderr)
    sys.exit(status)
