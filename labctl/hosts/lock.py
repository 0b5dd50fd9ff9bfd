"""The lock that lets only one labctl at a time measure or change a machine."""

import contextlib
import getpass
import socket
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Self

from labctl.errors import HostError
from labctl.hosts.host import Host
from labctl.hosts.job import Job
from labctl.hosts.script_files import perl_command
from labctl.text import last_lines, printable


@dataclass(frozen=True)
class LockHolder:
    """The process that holds a machine's lock. All but `name` is from the kernel, and is empty if not known."""

    uid: int | None
    user: str
    pid: str
    program: str
    is_login: bool
    """Whether it runs as the user that labctl has logged in as."""
    name: str
    """What it calls itself, which can be anything."""

    @classmethod
    def parse(cls, line: str) -> Self:
        """Parse a holder as `scripts/lock.pl` prints it."""
        uid, user, pid, program, is_login, name = printable(line.removesuffix("\n")).split("\t")
        return cls(int(uid) if uid else None, user, pid, program, bool(is_login), name)

    def __str__(self) -> str:
        if self.uid is None:
            return "a process that is not labctl (`sudo ss -xap | grep @labctl:` there shows it)"
        process = " ".join(filter(None, ["process", self.pid, self.program and f"({self.program})"]))
        process += f" of user {self.user or self.uid}"
        return f"{self.name}, in {process}" if self.name else f"{process}, which does not answer as labctl does"


class HostBusy(HostError):
    """Another process holds the machine's lock."""

    def __init__(self, host: str, holder: str) -> None:
        super().__init__(f"{host} is in use by {holder}; wait for it, or stop it there")


class LockTaken(HostBusy):
    """An attempt to take the lock found this holder."""

    def __init__(self, host: str, holder: LockHolder) -> None:
        super().__init__(host, str(holder))
        self.holder = holder


def holder_name(purpose: str) -> str:
    """Return the name under which this process takes a lock, such as `ann@laptop (experiment 14)`."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "someone"
    return f"{user}@{socket.gethostname()} ({purpose})"


async def find_holder(host: Host) -> LockHolder | None:
    """Return whoever holds the machine's lock, or None. This does not take the lock."""
    command = perl_command("labctl.hosts", "lock.pl", "ask")
    result = await host.run(command, check=False, label="ask who holds the host's lock")
    return LockHolder.parse(result.stdout) if result.stdout else None


async def lock_holder(host: Host) -> str | None:
    """Describe whoever holds the machine's lock, starting with the name that it gives, or return None."""
    holder = await find_holder(host)
    return str(holder) if holder else None


@contextlib.asynccontextmanager
async def host_lock(host: Host, holder: str, suffix: str = "") -> AsyncIterator[Job]:
    """Hold the machine's lock until the block ends, the connection is lost or the host reboots.

    Yield the job that holds it. Raise LockTaken if it is taken. A `suffix` names a separate lock, for an experiment
    that already holds the machine under another host name.
    """
    command = perl_command("labctl.hosts", "lock.pl", "hold", holder, suffix)
    async with host.start(command, label=f"take the host's lock for {holder}") as job:
        async for line in job.lines():
            if line == "held":
                yield job
                return
            if line.startswith("busy "):
                raise LockTaken(host.name, LockHolder.parse(line.removeprefix("busy ")))
        await job.wait()
        raise HostError(f"{host.name}: can't take the lock: {last_lines(job.output)}; labctl needs Perl there")
