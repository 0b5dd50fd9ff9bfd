"""A running PostgreSQL as its clients see it."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from labctl.errors import RunFailed
from labctl.hosts.host import Host
from labctl.servers.context import HasWrap, Wrap
from labctl.servers.process import Storage
from labctl.text import last_lines

Connection: TypeAlias = Any
"""asyncpg's, which has no types."""

Address = str | tuple[str, int]
"""A socket's path, or a name and a port."""

SOCKET = ".s.PGSQL."
MAINTENANCE = "postgres"
"""The database that is always there."""

PLAIN_START = "cd /; unset $(env | sed -n 's/^\\(PG[A-Z_]*\\)=.*/\\1/p') PGDATA; "
"""Starts a script: the login's own PGOPTIONS and the like must not reach labctl's server or its clients."""

# With the version that each needs. The last makes a backend notice, in mid-query, that labctl is gone.
_SESSION = {
    "statement_timeout": (9, "0"),
    "idle_session_timeout": (14, "0"),
    "transaction_timeout": (17, "0"),
    "client_connection_check_interval": (14, "'10s'"),
}


def host_and_port(address: Address) -> tuple[str, int]:
    """As libpq takes them: a socket's folder stands for the host."""
    if isinstance(address, tuple):
        return address
    folder, _, name = address.rpartition("/")
    return folder or "/", int(name.removeprefix(SOCKET))


def database_errors() -> tuple[type[Exception], ...]:
    """What a connection raises; TimeoutError is an OSError."""
    import asyncpg

    return asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError


def describe(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "PostgreSQL stopped answering; if it is only slow, raise the workload's timeout"
    advice = "; free some space there" if getattr(error, "sqlstate", "") == "53100" else ""
    return f"PostgreSQL: {last_lines(str(error) or type(error).__name__)}{advice}"


@contextlib.asynccontextmanager
async def as_failed_run(host: Host) -> AsyncIterator[None]:
    """Turns a connection's errors into RunFailed, or into Unreachable if it was the link that broke."""
    try:
        yield
    except database_errors() as error:
        await host.run("true", label="check the link")
        raise RunFailed(describe(error)) from error


@dataclass(frozen=True)
class Endpoint:
    address: Address
    """For programs on the host."""
    load_address: Address
    """For the generator."""
    tunnel: Address
    """For the controller."""
    user: str
    timeout_s: float
    password: Callable[[str], str | None] = field(repr=False, default=lambda database: None)
    """By database."""

    @contextlib.asynccontextmanager
    async def connect(self, database: str, settings: Mapping[str, str] | None = None) -> AsyncIterator[Connection]:
        """Each statement has `timeout_s`, unless it is given a `timeout` of its own."""
        import asyncpg

        host, port = host_and_port(self.tunnel)
        connection = await asyncpg.connect(
            host=host,
            port=port,
            user=self.user,
            password=self.password(database) or "",
            database=database,
            ssl="disable" if isinstance(self.tunnel, str) else None,
            target_session_attrs="any",
            timeout=self.timeout_s,
            command_timeout=self.timeout_s,
            server_settings={"application_name": "labctl", **(settings or {})},
        )
        try:
            major = connection.get_server_version().major
            steps = [f"SET {name} = {value}" for name, (since, value) in _SESSION.items() if major >= since]
            await connection.execute("; ".join(steps))
            yield connection
        finally:
            # Closing first waits for an interrupted statement to be cancelled in the server.
            try:
                with contextlib.suppress(*database_errors()):
                    await asyncio.wait_for(connection.close(), 3)
            finally:
                connection.terminate()


class Server(ABC):
    """labctl's own server, or the user's."""

    own: bool

    @abstractmethod
    def start_for_setup(self) -> AbstractAsyncContextManager[Endpoint]:
        """Running for the first time in an experiment. The block ends normally only if the data set is whole."""

    @abstractmethod
    def start_for_maintenance(self) -> AbstractAsyncContextManager[Endpoint]:
        """Running, for work that is not measured."""

    @abstractmethod
    def start_for_run(self, wrap: Wrap | HasWrap, *, tcp: bool) -> AbstractAsyncContextManager[Endpoint]:
        """Freshly started for a run, as far as that is in labctl's hands."""

    @abstractmethod
    async def storage(self, connection: Connection) -> Storage | None:
        """Where the data is, if that can be told."""
