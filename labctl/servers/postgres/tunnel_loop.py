"""Letting asyncpg use TLS through an SSH tunnel.

asyncpg offers TLS only over TCP. But the tunnel ends in a private Unix socket, because a TCP port would open the
server to every user of the controller.
"""

import asyncio
from collections.abc import Callable
from typing import Any


class TunnelLoop:
    """The running event loop, except that its TCP connections go to a Unix socket."""

    def __init__(self, path: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._path = path

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop, name)

    async def create_connection(
        self, protocol_factory: Callable[[], asyncio.Protocol], host: str, port: int, **options: Any
    ) -> tuple[asyncio.Transport, asyncio.Protocol]:
        """Connect to the tunnel, which leads to `host` and `port`."""
        return await self._loop.create_unix_connection(protocol_factory, self._path, **options)
