"""Starting a server's process on a host: its command, its TCP address, and waiting for it."""

import asyncio
from collections.abc import Sequence

from labctl.errors import CommandFailed, HostError, RunFailed
from labctl.hosts.job import Job
from labctl.hosts.script_files import perl_command, shell_script
from labctl.servers.context import ServerContext, Wrap
from labctl.servers.user import unprivileged
from labctl.text import last_lines
from labctl.units import format_duration

_RESTART_TIMEOUT_S = 900


def pinned(cpus: str | None, argv: Sequence[str]) -> list[str]:
    """Return a command that runs `argv` on these CPUs, or on any CPU if none are given."""
    return ["taskset", "-c", cpus, *argv] if cpus else list(argv)


def server_command(context: ServerContext, argv: Sequence[str], wrap: Wrap | None) -> list[str]:
    """Return the command that starts a server: pinned to `server.cpus`, never as root, and passed through `wrap`."""
    command = pinned(context.server.cpus, unprivileged(context.facts, argv))
    return wrap(command) if wrap else command


async def wait_for_line(job: Job, text: str, timeout_s: float, program: str) -> None:
    """Wait until a job prints a line that contains `text`. Raise RunFailed if it ends first, or takes too long."""
    try:
        async with asyncio.timeout(timeout_s):
            async for line in job.lines():
                if text in line:
                    return
    except TimeoutError:
        waited = format_duration(timeout_s)
        raise RunFailed(f"{program} was not ready after {waited}: {last_lines(job.output)}") from None
    await job.wait()
    raise RunFailed(f"{program} did not start: {last_lines(job.output, 3)}")


async def wait_for_end(job: Job, timeout_s: float, program: str) -> int:
    """Wait for a job to end, and return its exit status. Raise RunFailed if it takes too long."""
    try:
        return await asyncio.wait_for(job.wait(), timeout_s)
    except TimeoutError:
        raise RunFailed(f"{program} hangs: it had not ended after {format_duration(timeout_s)}") from None


async def tcp_address(context: ServerContext) -> tuple[str, int]:
    """Return the address and port for a managed server: on loopback, unless a load host has to reach it."""
    address = context.server.listen or await _address_for_load_host(context)
    port = context.server.port
    if port is None:
        port = int(await context.host.output(perl_command("labctl.servers", "free_port.pl"), label="find a free port"))
    return address, port


async def _address_for_load_host(context: ServerContext) -> str:
    """Return an IP address at which the load host should be able to reach the host."""
    host, load_host = context.host, context.load_host
    if load_host is host or (host.is_local and load_host.is_local):
        return "127.0.0.1"
    # Use the host's end of an SSH connection: it is the client if labctl runs on it, and otherwise the server.
    remote = load_host if host.is_local else host
    fields = (await remote.output('echo "$SSH_CONNECTION"')).split()
    if len(fields) != 4:
        raise HostError(f"{host.name}: can't tell its address; set server.listen to one that the load host reaches")
    client_address, _client_port, server_address, _server_port = fields
    return client_address if host.is_local else server_address


async def restart_existing(context: ServerContext) -> None:
    """Restart the existing server with the recipe's `server.restart` command, if there is one."""
    command = context.server.restart
    if not command:
        return
    # This is not a job, because the end of a job would kill a server that the command leaves in the background.
    script = shell_script("labctl.servers", "restart_existing.sh", command, _RESTART_TIMEOUT_S)
    try:
        await context.host.run(script, timeout=_RESTART_TIMEOUT_S + 30, label=command)
    except CommandFailed as error:
        limit = format_duration(_RESTART_TIMEOUT_S)
        raise RunFailed(f"server.restart failed, or took longer than {limit}: {error}") from error
