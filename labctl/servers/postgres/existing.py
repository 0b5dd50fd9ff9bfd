"""The user's existing PostgreSQL server. labctl writes only to databases that it created there."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager

from labctl.errors import RunFailed
from labctl.hosts.host import Host
from labctl.servers.context import ServerContext, Wrap
from labctl.servers.postgres.endpoint import (
    MAINTENANCE_DATABASE,
    SOCKET_PREFIX,
    Address,
    Connection,
    Endpoint,
    Server,
    as_failed_run,
    check_link,
    database_errors,
    describe_error,
)
from labctl.servers.postgres.passwords import find_passwords
from labctl.servers.process import restart_existing
from labctl.servers.spec import ServerSpec, parse_server_address
from labctl.servers.storage import Storage, short_hash, storage_at

SERVER_FILE_PREFIX = "servers/postgresql-"
"""The start of the path, in labctl's directory, of a file for each server that may hold labctl's databases.

The file gives `labctl clean` the server's address and user.
"""

# The server is starting up or shutting down, or the connection broke.
_NOT_RUNNING_SQLSTATES = ("57P03", "57P01", "08000", "08003", "08006")
_NO_SUCH_DATABASE_SQLSTATE = "3D000"


def parse_postgres_address(text: str) -> Address:
    """Parse `server.address` for PostgreSQL. A folder stands for the socket of port 5432 in that folder."""
    address = parse_server_address(text)
    if isinstance(address, str) and not re.search(rf"/{re.escape(SOCKET_PREFIX)}\d{{1,5}}$", address):
        return f"{address.rstrip('/')}/{SOCKET_PREFIX}5432"
    return address


def first_database(server: ServerSpec) -> str:
    """Return the database for labctl's own connections. A role for reading one database may be kept out of others."""
    return server.database or MAINTENANCE_DATABASE


class ExistingServer(Server):
    """The server that `server.address` names. labctl restarts it only with the recipe's `server.restart`."""

    managed = False

    def __init__(self, context: ServerContext, timeout_s: float) -> None:
        self._context = context
        self._timeout_s = timeout_s

    @contextlib.asynccontextmanager
    async def start_for_setup(self) -> AsyncIterator[Endpoint]:
        host, server = self._context.host, self._context.server
        async with connect_existing(host, server, self._timeout_s, wait_s=0) as endpoint:
            if not server.database:
                await _record_for_clean(host, ServerSpec(address=server.address, user=endpoint.user))
            yield endpoint

    def start_for_maintenance(self) -> AbstractAsyncContextManager[Endpoint]:
        # The host may just have booted, so give the server time to start.
        return connect_existing(self._context.host, self._context.server, self._timeout_s, wait_s=self._timeout_s)

    @contextlib.asynccontextmanager
    async def start_for_run(self, wrap: Wrap, *, tcp: bool) -> AsyncIterator[Endpoint]:
        await restart_existing(self._context)
        async with self.start_for_maintenance() as endpoint:
            yield endpoint

    async def storage(self, connection: Connection) -> Storage | None:
        # pg_settings has no such row for a user who lacks the privilege.
        folder = await connection.fetchval("SELECT setting FROM pg_settings WHERE name = 'data_directory'")
        return await storage_at(self._context.host, folder) if folder else None


@contextlib.asynccontextmanager
async def connect_existing(
    host: Host, server: ServerSpec, timeout_s: float, *, wait_s: float
) -> AsyncIterator[Endpoint]:
    """Yield the server's endpoint once it accepts a connection, or raise RunFailed.

    A server that is not running yet gets `wait_s` to start. `timeout_s` is the limit for one statement.
    """
    address = parse_postgres_address(server.address or "")
    user = server.user or await host.output('echo "${PGUSER:-$(id -un)}"')
    password = await find_passwords(host, address, user)
    deadline = time.monotonic() + wait_s
    async with as_failed_run(host), host.tunnel(address) as tunnel:
        endpoint = Endpoint(address, address, tunnel, user, timeout_s, password)
        while error := await _connection_error(endpoint, first_database(server)):
            not_running = isinstance(error, OSError) or getattr(error, "sqlstate", "") in _NOT_RUNNING_SQLSTATES
            if not_running and time.monotonic() < deadline:
                await asyncio.sleep(0.2)
                continue
            await check_link(host)
            remedy = "check that it runs there" if not_running else "check server.user, PGPASSWORD and ~/.pgpass"
            if server.database and getattr(error, "sqlstate", "") == _NO_SUCH_DATABASE_SQLSTATE:
                remedy = "correct server.database"
            raise RunFailed(
                f"can't connect to {server.address} as {user} ({describe_error(error)}); {remedy}"
            ) from error
        yield endpoint


async def _connection_error(endpoint: Endpoint, database: str) -> Exception | None:
    """Try to connect, and return the error if that fails."""
    try:
        async with endpoint.connect(database):
            return None
    except database_errors() as error:
        return error


async def _record_for_clean(host: Host, server: ServerSpec) -> None:
    """Write the file that tells `labctl clean` to look for labctl's databases in this server."""
    text = server.model_dump_json(exclude_defaults=True)
    path = f"{await host.directory()}/{SERVER_FILE_PREFIX}{short_hash(text)}"
    script = 'umask 022; mkdir -p "${1%/*}" && printf %s "$2" >"$1.new" && mv "$1.new" "$1"'
    await host.run(["sh", "-c", script, "sh", path, text], label=f"write {path}")
