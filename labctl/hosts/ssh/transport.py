"""Starting shells and opening tunnels on a host over SSH."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import PurePosixPath

import asyncssh

from labctl.errors import InputError, Unreachable
from labctl.hosts.login import Login
from labctl.hosts.ssh.login import Hop
from labctl.hosts.transport import BOOTSTRAP, Channel, SocketAddress, Transport

_CONNECTION_ERRORS = (OSError, asyncssh.Error)
_MAX_HOPS = 10


async def connect(name: str, login: Login) -> "SshTransport":
    """Log in to a host, through any jump hosts that the SSH config names."""
    route = [Hop(name, login)]
    # As in `ssh`, only the first jump host's own ProxyJump counts.
    while jumps := route[0].jump_hosts:
        route = [Hop(jump, login) for jump in jumps] + route
        if len(route) > _MAX_HOPS:
            raise InputError(f"{name}: the ProxyJump lines of the SSH config go round in a circle")
    transport = SshTransport(name)
    try:
        for hop in route:
            previous = transport.chain[-1] if transport.chain else None
            transport.chain.append(await hop.log_in(previous))
    except BaseException:
        await transport.close()
        raise
    transport.used_agent = any(hop.used_agent for hop in route)
    return transport


class SshTransport(Transport):
    """An SSH connection to a host."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.chain: list[asyncssh.SSHClientConnection] = []
        """One for each jump host, then one for the host."""

    async def open(self) -> Channel:
        command = f"exec sh -c '{BOOTSTRAP}'"
        try:
            process = await self.chain[-1].create_process(command, encoding=None, request_pty=False)
        except (*_CONNECTION_ERRORS, asyncssh.ChannelOpenError) as error:
            raise Unreachable(f"{self._name}: can't start a command: {error}") from error
        return _SshChannel(process)

    @contextlib.asynccontextmanager
    async def tunnel(self, target: SocketAddress) -> AsyncIterator[str]:
        # A socket's path is limited to about 100 bytes, which macOS's own temporary folder nearly fills.
        with tempfile.TemporaryDirectory(prefix="labctl-", dir="/tmp") as folder:
            if isinstance(target, str):
                path = f"{folder}/{PurePosixPath(target).name}"
                listener = await self.chain[-1].forward_local_path(path, target)
            else:
                path = f"{folder}/.s.PGSQL.{target[1]}"
                listener = await self.chain[-1].forward_local_path_to_port(path, *target)
            try:
                yield path
            finally:
                listener.close()

    async def close(self) -> None:
        for connection in reversed(self.chain):
            connection.close()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(connection.wait_closed(), 1)
            connection.abort()


class _SshChannel(Channel):
    def __init__(self, process: asyncssh.SSHClientProcess[bytes]) -> None:
        self._process = process

    async def read(self, *, stderr: bool = False) -> bytes:
        try:
            return await (self._process.stderr if stderr else self._process.stdout).read(1 << 16)
        except _CONNECTION_ERRORS:
            return b""

    def write(self, data: bytes) -> None:
        with contextlib.suppress(*_CONNECTION_ERRORS):
            self._process.stdin.write(data)

    async def drain(self) -> None:
        with contextlib.suppress(*_CONNECTION_ERRORS):
            await self._process.stdin.drain()

    def write_eof(self) -> None:
        with contextlib.suppress(*_CONNECTION_ERRORS):
            self._process.stdin.write_eof()

    async def wait(self) -> int | None:
        await self._process.wait_closed()
        status = self._process.returncode
        return status if status is None or status >= 0 else 128 - status

    def close(self) -> None:
        self._process.close()
