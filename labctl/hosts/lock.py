"""The lock that lets only one labctl at a time measure or change a machine."""

import contextlib
import getpass
import socket
from collections.abc import AsyncIterator

from labctl.errors import HostError
from labctl.hosts.host import Host
from labctl.hosts.job import Job
from labctl.hosts.script_files import perl_command
from labctl.text import last_lines


class HostBusy(HostError):
    """Another labctl holds the machine's lock."""

    def __init__(self, host: str, holder: str) -> None:
        super().__init__(f"{host} is in use by {holder or 'another labctl'}; wait for it, or stop it there")
        self.holder = holder


def holder_name(purpose: str) -> str:
    """Return the name under which this process takes a lock, such as `ann@laptop (experiment 14)`."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "someone"
    return f"{user}@{socket.gethostname()} ({purpose})"


async def lock_holder(host: Host) -> str | None:
    """Return the name of whoever holds the machine's lock, or None. This does not take the lock."""
    command = perl_command("labctl.hosts", "lock.pl", "ask")
    result = await host.run(command, check=False, label="ask who holds the host's lock")
    return result.stdout.strip() or None


@contextlib.asynccontextmanager
async def host_lock(host: Host, holder: str, suffix: str = "") -> AsyncIterator[Job]:
    """Hold the machine's lock until the block ends, the connection is lost or the host reboots.

    Yield the job that holds it. Raise HostBusy if it is taken. A `suffix` names a separate lock, for an experiment
    that already holds the machine under another host name.
    """
    command = perl_command("labctl.hosts", "lock.pl", "hold", holder, suffix)
    async with host.start(command, label=f"take the host's lock for {holder}") as job:
        async for line in job.lines():
            if line == "held":
                yield job
                return
            if line.startswith("busy"):
                raise HostBusy(host.name, line.removeprefix("busy").strip())
        await job.wait()
        raise HostError(f"{host.name}: can't take the lock: {last_lines(job.output)}; labctl needs Perl there")
