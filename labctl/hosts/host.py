"""Running commands on a Linux machine, in the same way whether it is this machine or one reached over SSH."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Self

from labctl.errors import CommandFailed, HostError, Unreachable
from labctl.hosts import sudo
from labctl.hosts.job import Job, with_watchdog
from labctl.hosts.limits import raise_file_limit
from labctl.hosts.login import LOCAL, Login
from labctl.hosts.script_files import perl_command, script_text
from labctl.hosts.shell import Command, CommandResult, Shell, as_script, as_text, exports, with_prelude
from labctl.hosts.ssh.options import resolve_route
from labctl.hosts.transport import LocalTransport, SocketAddress, Transport, link_timeout
from labctl.text import last_lines

# By default sshd allows ten sessions on one connection. The other seven are left for jobs and the sampler.
_CONCURRENT_COMMANDS = 3


class Host:
    """A connection to one machine. Use it as `async with Host(name, login) as host`.

    Commands run in `sh` and jobs in `bash`, both with `LC_ALL=C`. Each one, or its `label`, is passed to `log`,
    so send secrets only through `stdin` or a job's `environment`.
    """

    def __init__(self, name: str, login: Login | None = None, log: Callable[[str], None] | None = None) -> None:
        self.name = name
        self.login = login or Login()
        self.log = log or (lambda command: None)
        self.jobs: set[Job] = set()
        """The jobs that are running."""
        self._transport: Transport | None = None
        self._sudo: list[str] | None = None
        self._directory: str | None = None
        self._command_slots = asyncio.Semaphore(_CONCURRENT_COMMANDS)

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def is_local(self) -> bool:
        """Whether this is the machine that labctl runs on, reached without SSH."""
        return self.name == LOCAL

    @property
    def connected(self) -> bool:
        """Whether a connection was made and not closed. It may have been lost since."""
        return self._transport is not None

    @property
    def used_agent(self) -> bool:
        """Whether the login used a key that only an SSH agent holds."""
        return self._connected().used_agent

    async def connect(self) -> None:
        """Make a new connection, closing any old one. Raise Unreachable if trying again may help."""
        await self.close()
        if self.is_local:
            self._transport = LocalTransport()
        else:
            raise_file_limit()
            route = await resolve_route(self.name, self.login)
            from labctl.hosts.ssh.transport import connect  # asyncssh takes 0.2 s to import

            self._transport = await connect(route, self.login)

    async def close(self) -> None:
        """Close the connection, which also ends its jobs."""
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
    ) -> CommandResult:
        """Run a short command. With `check`, raise CommandFailed unless its exit status is 0.

        The host sends it SIGTERM if `stdin` stalls or is cut short. Nothing else ends it if labctl goes away, so use
        `start` or `run_job` for a command that may take long.
        """
        description = label or as_text(command)
        self.log(f"sudo {description}" if root and await self.require_root() else description)
        async with self._command_slots:
            shell = await self.shell(_guarding_input(as_script(command), stdin), root=root)
            try:
                async with asyncio.timeout(timeout):
                    _, stdout, stderr = await asyncio.gather(
                        _send_input(shell, stdin), shell.read_all(), shell.read_all(stderr=True)
                    )
                    status = await shell.channel.wait()
            except TimeoutError:
                raise Unreachable(f"{self.name}: no answer to `{_shorten(description)}` within {timeout:g} s") from None
            finally:
                shell.channel.close()
        if status is None:
            raise Unreachable(f"{self.name}: the connection was lost")
        if check and status:
            raise self._command_failed(description, status, stderr or stdout)
        return CommandResult(status, stdout, stderr)

    async def output(self, command: Command, *, root: bool = False, label: str | None = None) -> str:
        """Run a short command that must succeed, and return its stdout without the last newline."""
        return (await self.run(command, root=root, label=label)).stdout.removesuffix("\n")

    @contextlib.asynccontextmanager
    async def start(
        self,
        command: Command,
        *,
        root: bool = False,
        environment: Mapping[str, str] | None = None,
        signal: str = "TERM",
        grace_s: int = 3,
        cleanup: str = "",
        keep: Callable[[str], bool] | None = None,
        label: str | None = None,
    ) -> AsyncIterator[Job]:
        """Start a job. It is ended when the block ends, when labctl dies, or when the connection is lost.

        To end it, the host sends `signal`, then SIGKILL after `grace_s`. The script `cleanup` runs on the host once
        the job is gone, however it ended. `keep` chooses the lines that `Job.output` holds. Unless sudo is
        used, `environment` is never among a process's arguments.
        """
        self.log(label or as_text(command))
        script = exports(environment or {}) + with_watchdog(as_script(command), signal, grace_s, cleanup)
        shell = await self.shell(script, root=root)
        job = Job(self.name, shell, grace_s, keep)
        self.jobs.add(job)
        try:
            await job.started()
            if not job.pid:
                raise self._command_failed("bash", await job.wait(), job.output)
            yield job
        finally:
            self.jobs.discard(job)
            await job.stop()

    async def run_job(
        self,
        command: Command,
        *,
        root: bool = False,
        environment: Mapping[str, str] | None = None,
        label: str | None = None,
    ) -> str:
        """Run a job that must succeed, wait for it however long it takes, and return its output."""
        async with self.start(command, root=root, environment=environment, label=label) as job:
            if status := await job.wait():
                raise self._command_failed(label or as_text(command).removeprefix("exec "), status, job.output)
            return job.output

    async def shell(self, script: str, *, root: bool = False) -> Shell:
        """Start a script, and leave its input and output to the caller. The script must end when its input does."""
        prefix = await self.require_root() if root else []
        if prefix:
            script = as_script([*prefix, "sh", "-c", with_prelude(script)])
        shell = Shell(await self._connected().open(), script)
        if prefix == sudo.WITH_PASSWORD:
            shell.channel.write(self.login.secrets[sudo.password_key(self.name)].encode() + b"\n")
        return shell

    def tunnel(self, target: SocketAddress) -> AbstractAsyncContextManager[SocketAddress]:
        """Open a local address that leads to one on the host. Use it for set-up and statistics, never for load."""
        return self._connected().tunnel(target)

    async def directory(self) -> str:
        """Return the folder in which labctl keeps programs and data on this host. It may not exist yet."""
        if self._directory is None:
            path = await self.output(script_text("labctl.hosts", "host_directory.sh"), label="find labctl's directory")
            if not path.startswith("/") or not path.strip("/"):
                raise HostError(f"{self.name}: LABCTL_HOST_DIR must be an absolute path below /, not {path!r}")
            self._directory = path.rstrip("/")
        return self._directory

    async def has_root(self) -> bool:
        """Return True if commands can run as root without a question to the user."""
        return await sudo.has_root(self.run, self.name, self.login)

    async def require_root(self) -> list[str]:
        """Return the arguments that make a command run as root, asking for sudo's password if it is needed."""
        if self._sudo is None:
            self._sudo = await sudo.find_sudo_prefix(self.run, self.name, self.login)
        return self._sudo

    def _connected(self) -> Transport:
        if self._transport is None:
            raise Unreachable(f"{self.name}: not connected")
        return self._transport

    def _command_failed(self, description: str, status: int, output: str) -> CommandFailed:
        message = f"{self.name}: `{_shorten(description)}` failed ({status}): {last_lines(output)}"
        if "No space left" in output or "quota exceeded" in output:
            message += "; free some space there"
        return CommandFailed(message)


def _shorten(command: str) -> str:
    """Return a command as one line of at most 80 characters."""
    line = " ".join(command.split())
    return line if len(line) <= 80 else f"{line[:77]}..."


def _guarding_input(script: str, stdin: str | bytes | Path) -> str:
    """Return a script that runs `script` under `scripts/input_guard.pl`, if there is any input."""
    data = stdin.encode() if isinstance(stdin, str) else stdin
    size = data.stat().st_size if isinstance(data, Path) else len(data)
    return as_script(perl_command("labctl.hosts", "input_guard.pl", link_timeout(), size, script)) if size else script


async def _send_input(shell: Shell, stdin: str | bytes | Path) -> None:
    """Write text, bytes or a file's contents to a script's input, and close it."""
    if isinstance(stdin, Path):
        with stdin.open("rb") as file:
            while data := file.read(1 << 18):
                shell.channel.write(data)
                await shell.channel.drain()
    elif stdin:
        shell.channel.write(stdin.encode() if isinstance(stdin, str) else stdin)
    shell.channel.write_eof()
