"""How a shell is started on a host: here, or through SSH."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager

from labctl.units import duration_setting

# The script is the first line of the shell's input, so the login shell, which may be csh or fish, sees only
# this fixed text. `read` takes no more than that line, and leaves the rest for the script.
BOOTSTRAP = 'IFS= read -r s; eval "$(printf %b "$s")"'


def link_timeout() -> float:
    """Seconds of silence after which each end gives the other up."""
    return max(2.0, duration_setting("LABCTL_LINK_TIMEOUT", "60s"))


class Channel(ABC):
    """A running `sh -c BOOTSTRAP`. No method raises when the link is lost: reads end and `wait` gives None."""

    @abstractmethod
    async def read(self, *, stderr: bool = False) -> bytes:
        """The next bytes; empty at the end."""

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    @abstractmethod
    async def drain(self) -> None: ...

    @abstractmethod
    def write_eof(self) -> None: ...

    @abstractmethod
    async def wait(self) -> int | None:
        """The exit status."""

    @abstractmethod
    def close(self) -> None: ...


class Transport(ABC):
    used_agent = False
    """Whether the login rests on a key that only an agent holds."""

    @abstractmethod
    async def open(self) -> Channel: ...

    @abstractmethod
    def tunnel(self, target: str | tuple[str, int]) -> AbstractAsyncContextManager[str | tuple[str, int]]:
        """An address here that leads to a socket's path, or to a name and port, as the host sees them.

        Through SSH it is always a private socket: `.s.PGSQL.PORT` for a port, else named as the target is.
        """

    @abstractmethod
    async def close(self) -> None: ...


class LocalTransport(Transport):
    def __init__(self) -> None:
        self._processes: list[asyncio.subprocess.Process] = []

    async def open(self) -> Channel:
        pipe = asyncio.subprocess.PIPE
        # A session of its own keeps the terminal's Ctrl-C away, and makes sudo behave as it does for the worker.
        process = await asyncio.create_subprocess_exec(
            "/bin/sh", "-c", BOOTSTRAP, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        self._processes = [process, *(other for other in self._processes if other.returncode is None)]
        return _LocalChannel(process)

    @contextlib.asynccontextmanager
    async def tunnel(self, target: str | tuple[str, int]) -> AsyncIterator[str | tuple[str, int]]:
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
