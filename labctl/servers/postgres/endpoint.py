"""Connecting to a running PostgreSQL server, and the interface that managed and existing servers share."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from labctl.errors import RunFailed
from labctl.hosts.host import Host
from labctl.hosts.transport import SocketAddress
from labctl.servers.context import Wrap
from labctl.servers.postgres.tunnel_loop import TunnelLoop
from labctl.servers.storage import Storage
from labctl.text import last_lines

Connection: TypeAlias = Any
"""An asyncpg connection. asyncpg has no type annotations."""

Address: TypeAlias = SocketAddress

SOCKET_PREFIX = ".s.PGSQL."
"""A socket's file name is this, followed by the port."""

MAINTENANCE_DATABASE = "postgres"
"""The database that every server has."""

CLEAR_PG_ENVIRONMENT = "cd /; unset $(env | sed -n 's/^\\(PG[A-Z_]*\\)=.*/\\1/p') PGDATA; "
"""Shell text that keeps the login's PGOPTIONS and other PG variables away from a managed server and its clients."""

# For each setting: the first major version that has it, and labctl's value.
# The last one makes a backend notice during a query that labctl has disconnected.
_SESSION_SETTINGS = {
    "statement_timeout": (9, "0"),
    "idle_session_timeout": (14, "0"),
    "transaction_timeout": (17, "0"),
    "client_connection_check_interval": (14, "'10s'"),
}
_DISK_FULL_SQLSTATE = "53100"


def host_and_port(address: Address) -> tuple[str, int]:
    """Return an address as libpq takes it. For a socket, the host is the socket's folder."""
    if isinstance(address, tuple):
        return address
    folder, _, name = address.rpartition("/")
    return folder or "/", int(name.removeprefix(SOCKET_PREFIX))


def database_errors() -> tuple[type[Exception], ...]:
    """Return the exceptions that a connection can raise. OSError includes TimeoutError."""
    import asyncpg

    return asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError


def describe_error(error: BaseException) -> str:
    """Return a message for one of the `database_errors`."""
    if isinstance(error, TimeoutError):
        return "PostgreSQL stopped answering; if it is only slow, raise the workload's timeout"
    message = f"PostgreSQL: {last_lines(str(error) or type(error).__name__)}"
    if getattr(error, "sqlstate", "") == _DISK_FULL_SQLSTATE:
        message += "; free some space there"
    return message


async def check_link(host: Host) -> None:
    """Raise Unreachable if the connection to the host is lost, which would explain a database error."""
    await host.run("true", label="check the link")


@contextlib.asynccontextmanager
async def as_failed_run(host: Host) -> AsyncIterator[None]:
    """Turn database errors in the block into RunFailed, or into Unreachable if the connection to the host is lost."""
    try:
        yield
    except database_errors() as error:
        await check_link(host)
        raise RunFailed(describe_error(error)) from error


@dataclass(frozen=True)
class Endpoint:
    """How to connect to a running server."""

    address: Address
    """The address for programs on the host."""
    load_address: Address
    """The address for the load generator."""
    tunnel: Address
    """The address for labctl itself."""
    user: str
    timeout_s: float
    password: Callable[[str], str | None] = field(repr=False, default=lambda database: None)
    """Returns the password for a database."""

    @contextlib.asynccontextmanager
    async def connect(self, database: str, settings: Mapping[str, str] | None = None) -> AsyncIterator[Connection]:
        """Open a connection for the block. Each statement may take `timeout_s`, unless it has its own `timeout`."""
        import asyncpg

        connection = await asyncpg.connect(
            **self._route(),
            user=self.user,
            password=self.password(database) or "",
            database=database,
            target_session_attrs="any",
            timeout=self.timeout_s,
            command_timeout=self.timeout_s,
            server_settings={"application_name": "labctl", **(settings or {})},
        )
        try:
            major = connection.get_server_version().major
            supported = {name: value for name, (since, value) in _SESSION_SETTINGS.items() if major >= since}
            await connection.execute("; ".join(f"SET {name} = {value}" for name, value in supported.items()))
            yield connection
        finally:
            # Unlike `terminate`, `close` waits until the server has cancelled an interrupted statement.
            try:
                with contextlib.suppress(*database_errors()):
                    await asyncio.wait_for(connection.close(), 3)
            finally:
                connection.terminate()

    def _route(self) -> dict[str, Any]:
        """Return asyncpg's arguments for where to connect. A server on TCP is offered TLS, also through a tunnel."""
        if isinstance(self.tunnel, str) and isinstance(self.address, tuple):
            return {"host": self.address[0], "port": self.address[1], "ssl": "prefer", "loop": TunnelLoop(self.tunnel)}
        host, port = host_and_port(self.tunnel)
        return {"host": host, "port": port, "ssl": "disable" if isinstance(self.tunnel, str) else None}


class Server(ABC):
    """A managed or an existing server. Each `start_` method makes it available for one `async with` block."""

    managed: bool
    """True for a managed server."""

    @abstractmethod
    def start_for_setup(self) -> AbstractAsyncContextManager[Endpoint]:
        """Start the server to load its data, before any other use. Leave the block normally only once it is loaded."""

    @abstractmethod
    def start_for_maintenance(self) -> AbstractAsyncContextManager[Endpoint]:
        """Start the server for work that is not measured."""

    @abstractmethod
    def start_for_run(self, wrap: Wrap, *, tcp: bool) -> AbstractAsyncContextManager[Endpoint]:
        """Start the server anew for a measured run. An existing one is restarted only if the recipe says how."""

    @abstractmethod
    async def storage(self, connection: Connection) -> Storage | None:
        """Return the file system that holds the data, or None if the server does not tell."""
