"""The interface for starting shells on a host, and its implementation for this machine."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager

from labctl.units import duration_setting

# Reads a script from the first line of its input, and runs it. The login shell, which may be csh or fish, therefore
# only ever parses this fixed text. `read` stops at the end of that line, and leaves the rest for the script.
BOOTSTRAP = 'IFS= read -r s; eval "$(printf %b "$s")"'

SocketAddress = str | tuple[str, int]
"""The path of a Unix socket, or a host name and a TCP port."""


def link_timeout() -> float:
    """Return how many seconds labctl and a host wait for an answer before they treat the connection as lost."""
    return max(2.0, duration_setting("LABCTL_LINK_TIMEOUT", "60s"))


class Channel(ABC):
    """The input, output and exit status of one `sh -c BOOTSTRAP`.

    No method raises when the connection is lost: `read` returns no bytes, and `wait` returns None.
    """

    @abstractmethod
    async def read(self, *, stderr: bool = False) -> bytes:
        """Return the next bytes of stdout or stderr, or no bytes at the end."""

    @abstractmethod
    def write(self, data: bytes) -> None:
        """Queue bytes for the shell's input."""

    @abstractmethod
    async def drain(self) -> None:
        """Wait until there is room to queue more input."""

    @abstractmethod
    def write_eof(self) -> None:
        """Close the shell's input."""

    @abstractmethod
    async def wait(self) -> int | None:
        """Wait for the shell to end, and return its exit status: 128 plus the signal if it was killed."""

    @abstractmethod
    def close(self) -> None:
        """Release the channel. This does not kill the shell."""


class Transport(ABC):
    """A connection to a host."""

    used_agent = False
    """Whether the login used a key that only an SSH agent holds."""

    @abstractmethod
    async def open(self) -> Channel:
        """Start a shell on the host."""

    @abstractmethod
    def tunnel(self, target: SocketAddress) -> AbstractAsyncContextManager[SocketAddress]:
        """Open an address on this machine that leads to `target`, an address as the host sees it.

        Over SSH the result is always a private Unix socket. It has the target's file name, or `.s.PGSQL.PORT`.
        """

    @abstractmethod
    async def close(self) -> None:
        """Close the connection and all of its channels."""


class LocalTransport(Transport):
    """Starts shells on this machine, as child processes."""

    def __init__(self) -> None:
        self._processes: list[asyncio.subprocess.Process] = []

    async def open(self) -> Channel:
        pipe = asyncio.subprocess.PIPE
        # In a new session, Ctrl-C on the terminal does not reach the shell, and sudo behaves as it does for the worker.
        process = await asyncio.create_subprocess_exec(
            "/bin/sh", "-c", BOOTSTRAP, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        self._processes = [process, *(other for other in self._processes if other.returncode is None)]
        return _LocalChannel(process)

    @contextlib.asynccontextmanager
    async def tunnel(self, target: SocketAddress) -> AsyncIterator[SocketAddress]:
        yield target

    async def close(self) -> None:
        for process in self._processes:
            _LocalChannel(process).close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(process.wait() for process in self._processes)), 1)


class _LocalChannel(Channel):
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr

    async def read(self, *, stderr: bool = False) -> bytes:
        return await (self._stderr if stderr else self._stdout).read(1 << 16)

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    async def drain(self) -> None:
        with contextlib.suppress(OSError):
            await self._stdin.drain()

    def write_eof(self) -> None:
        self._stdin.close()

    async def wait(self) -> int:
        status = await self._process.wait()
        return status if status >= 0 else 128 - status

    def close(self) -> None:
        self._stdin.close()
