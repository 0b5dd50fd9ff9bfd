"""The user's own PostgreSQL, of which labctl uses only databases that it made."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager

from labctl.errors import RunFailed
from labctl.hosts.host import Host
from labctl.servers.context import HasWrap, ServerContext, Wrap
from labctl.servers.postgres.endpoint import (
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
from labctl.servers.postgres.passwords import find_passwords, is_loopback
from labctl.servers.process import restart_existing
from labctl.servers.spec import ServerSpec, parse_server_address
from labctl.servers.storage import Storage, digest, storage_at

NOTES = "servers/postgresql-"
"""In labctl's directory, a file for each server that may hold labctl's databases tells `clean` its address and user."""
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

    def __init__(self, context: ServerContext, timeout_s: float) -> None:
        self._context, self._timeout_s = context, timeout_s

    @contextlib.asynccontextmanager
    async def start_for_setup(self) -> AsyncIterator[Endpoint]:
        host, server = self._context.host, self._context.server
        async with connect_existing(host, server, self._timeout_s, patience_s=0) as endpoint:
            await _leave_note(host, ServerSpec(address=server.address, user=endpoint.user))
            yield endpoint

    def start_for_maintenance(self) -> AbstractAsyncContextManager[Endpoint]:
        """The host may just have booted, so the server gets time to come up."""
        return connect_existing(self._context.host, self._context.server, self._timeout_s, patience_s=self._timeout_s)

    @contextlib.asynccontextmanager
    async def start_for_run(self, wrap: Wrap | HasWrap, *, tcp: bool) -> AsyncIterator[Endpoint]:
        await restart_existing(self._context)
        async with self.start_for_maintenance() as endpoint:
            yield endpoint

    async def storage(self, connection: Connection) -> Storage | None:
        # The row is hidden from a user who may not see it.
        folder = await connection.fetchval("SELECT setting FROM pg_settings WHERE name = 'data_directory'")
        return await storage_at(self._context.host, folder) if folder else None


@contextlib.asynccontextmanager
async def connect_existing(
    host: Host, server: ServerSpec, timeout_s: float, *, patience_s: float
) -> AsyncIterator[Endpoint]:
    """The server once it answers, for which it gets `patience_s`. Raises RunFailed."""
    address = address_of(server.address or "")
    user = server.user or await host.output('echo "${PGUSER:-$(id -un)}"')
    password = await find_passwords(host, address, user)
    deadline = time.monotonic() + patience_s
    async with as_failed_run(host), host.tunnel(address) as tunnel:
        endpoint = Endpoint(address, address, tunnel, user, timeout_s, password)
        while error := await _refusal(endpoint):
            absent = isinstance(error, OSError) or getattr(error, "sqlstate", "") in _STARTING
            if not absent or time.monotonic() >= deadline:
                await host.run("true", label="check the link")
                remedy = "check that it runs there" if absent else "check server.user, PGPASSWORD and ~/.pgpass"
                raise RunFailed(f"can't connect to {server.address} as {user} ({describe(error)}); {remedy}") from error
            await asyncio.sleep(0.2)
        yield endpoint


async def _refusal(endpoint: Endpoint) -> Exception | None:
    try:
        async with endpoint.connect(MAINTENANCE):
            return None
    except database_errors() as error:
        return error


async def _leave_note(host: Host, server: ServerSpec) -> None:
    text = server.model_dump_json(exclude_defaults=True)
    path = f"{await host.directory()}/{NOTES}{digest(text)}"
    script = 'umask 022; mkdir -p "${1%/*}" && cat >"$1.new" && mv "$1.new" "$1"'
    await host.run(["sh", "-c", script, "sh", path], stdin=text, label=f"write {path}")
