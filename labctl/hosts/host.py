"""A Linux machine on which commands are run, the same whether it is this one or reached over SSH."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from labctl.errors import CommandFailed, HostError, Unreachable
from labctl.hosts.job import Job, with_watchdog
from labctl.hosts.login import LOCAL, Login
from labctl.hosts.shell import Command, Shell, quote, script_of, with_prelude
from labctl.hosts.transport import LocalTransport, Transport
from labctl.text import last_lines

# The name of the machine is in the default so that hosts which share a home directory don't share data.
# A server never runs as root, and /root is closed to other users.
_DIRECTORY = """
if [ -n "$LABCTL_HOST_DIR" ]; then echo "$LABCTL_HOST_DIR"
elif [ "$(id -u)" = 0 ]; then echo /var/lib/labctl
else echo "$HOME/.labctl-$(uname -n)"; fi
"""


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str


class Host:
    """Use as `async with Host(name, login) as host`. Commands run under `LC_ALL=C`, in `sh`; jobs in `bash`.

    Whatever a command is, it goes to `log` (or its `label` does), so secrets travel only on `stdin`.
    """

    def __init__(self, name: str, login: Login | None = None, log: Callable[[str], None] | None = None) -> None:
        self.name = name
        self.login = login or Login()
        self.log = log or (lambda command: None)
        self.jobs: set[Job] = set()
        """Those that are running."""
        self._transport: Transport | None = None
        self._sudo: list[str] | None = None
        self._directory: str | None = None
        # sshd allows ten sessions on a connection by default; the rest are left to jobs and the sampler.
        self._slots = asyncio.Semaphore(3)

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def is_local(self) -> bool:
        return self.name == LOCAL

    @property
    def connected(self) -> bool:
        """Whether a connection was made and not closed. It may have been lost since."""
        return self._transport is not None

    @property
    def used_agent(self) -> bool:
        return self._connected().used_agent

    async def connect(self) -> None:
        """Make a new connection, in place of any old one. Raises Unreachable where trying again may help."""
        await self.close()
        if self.is_local:
            self._transport = LocalTransport()
        else:
            from labctl.hosts.ssh.transport import connect  # asyncssh takes 0.2 s to import

            self._transport = await connect(self.name, self.login)

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            await transport.close()

    async def run(
        self,
        command: Command,
        *,
        root: bool = False,
        stdin: str | bytes | Path = b"",
        timeout: float = 120,
        check: bool = True,
        label: str | None = None,
    ) -> Result:
        """Run a short command. One that may take long belongs in `start` or `complete`, which never leave it behind."""
        shown = label or (command if isinstance(command, str) else quote(*command))
        self.log(f"sudo {shown}" if root and await self.require_root() else shown)
        async with self._slots:
            shell = await self.shell(script_of(command), root=root)
            try:
                async with asyncio.timeout(timeout):
                    _, stdout, stderr = await asyncio.gather(
                        _feed(shell, stdin), shell.read_all(), shell.read_all(stderr=True)
                    )
                    status = await shell.channel.wait()
            except TimeoutError:
                raise Unreachable(f"{self.name}: no answer to `{_brief(shown)}` within {timeout:g} s") from None
            finally:
                shell.channel.close()
        if status is None:
            raise Unreachable(f"{self.name}: the connection was lost")
        if check and status:
            raise self._failure(shown, status, stderr or stdout)
        return Result(status, stdout, stderr)

    async def output(self, command: Command, *, root: bool = False, label: str | None = None) -> str:
        """What a short command that must succeed prints, less the last newline."""
        return (await self.run(command, root=root, label=label)).stdout.removesuffix("\n")

    @contextlib.asynccontextmanager
    async def start(
        self,
        command: Command,
        *,
        root: bool = False,
        signal: str = "TERM",
        grace_s: int = 3,
        cleanup: str = "",
        keep: Callable[[str], bool] | None = None,
        label: str | None = None,
    ) -> AsyncIterator[Job]:
        """A job that ends with the block, with labctl, or with the link.

        It gets `signal`, then SIGKILL after `grace_s`. The script `cleanup` runs on the host once the job is gone,
        however that came about. `keep` chooses the lines that `Job.output` holds.
        """
        self.log(label or (command if isinstance(command, str) else quote(*command)))
        shell = await self.shell(with_watchdog(script_of(command), signal, grace_s, cleanup), root=root)
        job = Job(self.name, shell, grace_s, keep)
        self.jobs.add(job)
        try:
            await job.started()
            if not job.pid:
                raise self._failure("bash", await job.wait(), job.output)
            yield job
        finally:
            self.jobs.discard(job)
            await job.stop()

    async def complete(self, command: Command, *, root: bool = False, label: str | None = None) -> str:
        """Run a job that must succeed to its end, however long it takes, and give its output."""
        async with self.start(command, root=root, label=label) as job:
            if status := await job.wait():
                raise self._failure(label or script_of(command).removeprefix("exec "), status, job.output)
            return job.output

    async def shell(self, script: str, *, root: bool = False) -> Shell:
        """A bare script, whose input and output are the caller's business. It must end when its input does."""
        sudo = await self.require_root() if root else []
        if sudo:
            script = "exec " + quote(*sudo, "sh", "-c", with_prelude(script))
        shell = Shell(await self._connected().open(), script)
        if "-S" in sudo:
            shell.channel.write(self.login.secrets[f"sudo {self.name}"].encode() + b"\n")
        return shell

    def tunnel(self, target: str | tuple[str, int]) -> AbstractAsyncContextManager[str | tuple[str, int]]:
        """See `Transport.tunnel`. For set-up and statistics, never for load."""
        return self._connected().tunnel(target)

    async def directory(self) -> str:
        """Where labctl keeps programs and data on this host. It may not exist yet."""
        if self._directory is None:
            found = await self.output(_DIRECTORY, label="find labctl's directory")
            if not found.startswith("/") or not found.strip("/"):
                raise HostError(f"{self.name}: LABCTL_HOST_DIR must be an absolute path below /, not {found!r}")
            self._directory = found.rstrip("/")
        return self._directory

    async def require_root(self) -> list[str]:
        """Settle how to become root, asking for sudo's password if need be. Gives the words to put first."""
        if self._sudo is None:
            from labctl.hosts.sudo import find_sudo

            self._sudo = await find_sudo(self)
        return self._sudo

    def _connected(self) -> Transport:
        if self._transport is None:
            raise Unreachable(f"{self.name}: not connected")
        return self._transport

    def _failure(self, command: str, status: int, output: str) -> CommandFailed:
        advice = "; free some space there" if "No space left" in output or "quota exceeded" in output else ""
        return CommandFailed(f"{self.name}: `{_brief(command)}` failed ({status}): {last_lines(output)}{advice}")


def _brief(command: str) -> str:
    line = " ".join(command.split())
    return line if len(line) <= 80 else f"{line[:77]}..."


async def _feed(shell: Shell, stdin: str | bytes | Path) -> None:
    if isinstance(stdin, Path):
        with stdin.open("rb") as file:
            while data := file.read(1 << 18):
                shell.channel.write(data)
                await shell.channel.drain()
    elif stdin:
        shell.channel.write(stdin.encode() if isinstance(stdin, str) else stdin)
    shell.channel.write_eof()
