"""The user's own PostgreSQL, of which labctl uses only databases that it made."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager

from labctl.errors import RunFailed
from labctl.workloads.base import Bench, Trial
from labctl.workloads.postgres.endpoint import (
    MAINTENANCE,
    SOCKET,
    Address,
    Connection,
    Endpoint,
    Server,
    as_failed_run,
    database_errors,
    describe,
)
from labctl.workloads.postgres.passwords import find_passwords, is_loopback
from labctl.workloads.server import ServerSpec, parse_server_address
from labctl.workloads.service import Storage, restart_existing, storage_at

_STARTING = ("57P03", "57P01", "08000", "08003", "08006")


def address_of(text: str) -> Address:
    """A folder stands for the socket of the usual port in it."""
    address = parse_server_address(text)
    if isinstance(address, str) and not re.search(rf"/{re.escape(SOCKET)}\d{{1,5}}$", address):
        return f"{address.rstrip('/')}/{SOCKET}5432"
    return address


def refusals(server: ServerSpec, *, process_toggles: bool, generator_apart: bool) -> list[str]:
    address = address_of(server.address or "")
    found = []
    if process_toggles:
        found.append("process toggles need a server that labctl starts; drop server.address, or those profiles")
    if generator_apart and (isinstance(address, str) or is_loopback(address[0])):
        found.append(f"a load host can't reach {server.address}; give server.address as a name and port that it can")
    return found


class ExistingServer(Server):
    own = False

    def __init__(self, bench: Bench, timeout_s: float) -> None:
        self._bench, self._timeout_s = bench, timeout_s
        self._address = address_of(bench.server.address or "")

    def preparing(self) -> AbstractAsyncContextManager[Endpoint]:
        return self._reached(patience_s=0)

    def maintaining(self) -> AbstractAsyncContextManager[Endpoint]:
        """The host may just have booted, so the server gets time to come up."""
        return self._reached(self._timeout_s)

    @contextlib.asynccontextmanager
    async def serving(self, trial: Trial, *, tcp: bool) -> AsyncIterator[Endpoint]:
        await restart_existing(self._bench)
        async with self.maintaining() as endpoint:
            yield endpoint

    async def storage(self, connection: Connection) -> Storage | None:
        # The row is hidden from a user who may not see it.
        folder = await connection.fetchval("SELECT setting FROM pg_settings WHERE name = 'data_directory'")
        return await storage_at(self._bench.host, folder) if folder else None

    @contextlib.asynccontextmanager
    async def _reached(self, patience_s: float) -> AsyncIterator[Endpoint]:
        host = self._bench.host
        user = self._bench.server.user or await host.output('echo "${PGUSER:-$(id -un)}"')
        password = await find_passwords(host, self._address, user)
        async with as_failed_run(host), host.tunnel(self._address) as tunnel:
            endpoint = Endpoint(self._address, self._address, tunnel, user, self._timeout_s, password)
            await self._wait_for(endpoint, time.monotonic() + patience_s)
            yield endpoint

    async def _wait_for(self, endpoint: Endpoint, deadline: float) -> None:
        while True:
            try:
                async with endpoint.connect(MAINTENANCE):
                    return
            except database_errors() as error:
                absent = isinstance(error, OSError) or getattr(error, "sqlstate", "") in _STARTING
                if not absent or time.monotonic() >= deadline:
                    await self._bench.host.run("true", label="check the link")
                    remedy = "check that it runs there" if absent else "check server.user, PGPASSWORD and ~/.pgpass"
                    where = f"{self._bench.server.address} as {endpoint.user}"
                    raise RunFailed(f"can't connect to {where} ({describe(error)}); {remedy}") from error
            await asyncio.sleep(0.2)
