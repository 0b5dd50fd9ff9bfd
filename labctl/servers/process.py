"""What every server needs on a host: a user other than root, private folders, an address, a restart."""

import asyncio
from collections.abc import Sequence

from labctl.errors import CommandFailed, HostError, RunFailed
from labctl.hosts.job import Job
from labctl.hosts.shell import quote
from labctl.servers.context import HasWrap, ServerContext, Wrap
from labctl.servers.storage import Storage as Storage
from labctl.servers.storage import TempDir as TempDir
from labctl.servers.storage import data_storage as data_storage
from labctl.servers.storage import temp_dir as temp_dir
from labctl.servers.user import unprivileged as unprivileged
from labctl.text import last_lines
from labctl.units import format_duration

_FREE_PORT = 'use Socket; socket S, PF_INET, SOCK_STREAM, 0; bind S, sockaddr_in(0, INADDR_ANY) or die "bind: $!\\n"; '
_FREE_PORT += "print((sockaddr_in(getsockname S))[0])"
_RESTART_S = 900
_SOCKET_FOLDER_BYTES = 80  # of the 107 that a socket's path may have


def pinned(cpus: str | None, argv: Sequence[str]) -> list[str]:
    return ["taskset", "-c", cpus, *argv] if cpus else list(argv)


def server_command(context: ServerContext, argv: Sequence[str], wrap: Wrap | HasWrap | None) -> list[str]:
    """A server's command: pinned, under the profile's process toggles if there is a wrap, and never as root."""
    command = pinned(context.server.cpus, unprivileged(context.facts, argv))
    if wrap is None:
        return command
    return wrap(command) if callable(wrap) else wrap.wrap(command)


async def wait_for_line(job: Job, text: str, seconds: float, what: str) -> None:
    """Until the job prints a line with `text` in it. Raises RunFailed if it ends first, or takes too long."""
    try:
        async with asyncio.timeout(seconds):
            async for line in job.lines():
                if text in line:
                    return
    except TimeoutError:
        raise RunFailed(f"{what} was not ready after {format_duration(seconds)}: {last_lines(job.output)}") from None
    await job.wait()
    raise RunFailed(f"{what} did not start: {last_lines(job.output, 3)}")


async def wait_for_end(job: Job, seconds: float, what: str) -> int:
    """The job's exit status. Raises RunFailed if it takes too long."""
    try:
        return await asyncio.wait_for(job.wait(), seconds)
    except TimeoutError:
        raise RunFailed(f"{what} hangs: it had not ended after {format_duration(seconds)}") from None


async def tcp_address(context: ServerContext) -> tuple[str, int]:
    """Where labctl's own server should listen: on loopback, unless a load host has to reach it."""
    host, name = context.host, context.server.listen
    if not name and (context.load_host is host or (host.is_local and context.load_host.is_local)):
        name = "127.0.0.1"
    elif not name:
        # The words are the client's address and port, then the server's.
        asked, word = (context.load_host, 0) if host.is_local else (host, 2)
        words = (await asked.output('echo "$SSH_CONNECTION"')).split()
        if len(words) != 4:
            raise HostError(f"{host.name}: can't tell its address; set server.listen to one that the load host reaches")
        name = words[word]
    return name, context.server.port or int(await host.output(["perl", "-e", _FREE_PORT], label="find a free port"))


async def restart_existing(context: ServerContext) -> None:
    """Run the recipe's command for the user's own server, if it has one."""
    if not (command := context.server.restart):
        return
    # Not a job, whose end would take with it a server that the command leaves in the background. For the same
    # reason its output goes through a file: that server would hold a pipe open.
    script = f"""log=$(mktemp) && exec 4>>"$log" 5<"$log" && rm "$log" || exit
timeout --foreground {_RESTART_S} {quote("sh", "-c", command)} </dev/null >&4 2>&4 4>&- 5<&-
status=$?; tail -n 5 <&5; exit $status"""
    try:
        await context.host.run(script, timeout=_RESTART_S + 30, label=command)
    except CommandFailed as error:
        raise RunFailed(f"server.restart, which gets {format_duration(_RESTART_S)}: {error}") from error
