"""A data set: a database that labctl made, whose comment says whether it is whole."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from labctl.errors import HostError
from labctl.servers.postgres.endpoint import MAINTENANCE, Connection, Endpoint, database_errors

_MINE = "Made by labctl: "
_LOADING, _WHOLE = f"{_MINE}not whole", f"{_MINE}whole"
_SLOWEST = 1_000_000  # bytes a second, below which loading or reading a data set is taken to hang

_OWN_DATABASES = """
SELECT datname, pg_database_size(oid) FROM pg_database
WHERE datname ~ '^labctl_[a-z0-9_]+$' AND pg_get_userbyid(datdba) = current_user
  AND strpos(shobj_description(oid, 'pg_database'), $1) = 1
ORDER BY 1
"""
_RELATIONS = """
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'm', 'i') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
"""


@dataclass(frozen=True)
class Dataset:
    name: str
    """Of lower-case letters, digits and `_`. The same name means the same data."""
    size_bytes: int
    load_s: float
    """An estimate."""

    @property
    def database(self) -> str:
        return f"labctl_{self.name}"

    def deadline_s(self, timeout_s: float) -> float:
        """For a step that goes through all of the data."""
        return 5 * timeout_s + self.size_bytes / _SLOWEST

    async def is_loaded(self, connection: Connection) -> bool:
        return await self._comment(connection) == _WHOLE

    async def drop(self, endpoint: Endpoint, connection: Connection, *, own_server: bool) -> None:
        comment = await self._comment(connection)
        if comment is None:
            return
        if not own_server and not comment.startswith(_MINE):
            raise HostError(f"the server has a database {self.database} that labctl did not make; rename or drop it")
        await connection.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = $1 AND usename = current_user AND application_name IN ('labctl', 'pgbench')",
            self.database,
        )
        await connection.execute(f"DROP DATABASE {self.database}", timeout=self.deadline_s(endpoint.timeout_s))

    async def create(self, endpoint: Endpoint, connection: Connection, fill: Callable[[], Awaitable[None]]) -> None:
        deadline_s = self.deadline_s(endpoint.timeout_s)
        await connection.execute(f"CREATE DATABASE {self.database} TEMPLATE template0", timeout=deadline_s)
        await connection.execute(f"COMMENT ON DATABASE {self.database} IS '{_LOADING}'")
        try:
            await fill()
        except Exception:
            with contextlib.suppress(*database_errors()):
                await connection.execute(f"DROP DATABASE {self.database}", timeout=min(30, endpoint.timeout_s))
            raise
        async with endpoint.connect(self.database) as inside:
            with contextlib.suppress(*_refusals()):
                await inside.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        await connection.execute(f"COMMENT ON DATABASE {self.database} IS '{_WHOLE}'")

    async def checkpoint(self, endpoint: Endpoint) -> bool:
        """False if the user may not."""
        async with endpoint.connect(MAINTENANCE) as connection:
            with contextlib.suppress(*_refusals()):
                await connection.execute("CHECKPOINT", timeout=self.deadline_s(endpoint.timeout_s))
                return True
        return False

    def fits(self, buffers: int) -> bool:
        return self.size_bytes <= 0.9 * buffers

    async def prewarm(self, endpoint: Endpoint, buffers: int, memory: int) -> str:
        """Read the data into the nearest cache that can hold it, and name that."""
        deadline_s = self.deadline_s(endpoint.timeout_s)
        if self.size_bytes > 0.8 * memory:
            return "nothing"
        # A backend of its own has reported its reads by the time it ends, so they don't count in the run.
        async with endpoint.connect(self.database, {"enable_indexonlyscan": "off"}) as connection:
            if await connection.fetchval("SELECT count(*) FROM pg_extension WHERE extname = 'pg_prewarm'"):
                mode = "buffer" if self.fits(buffers) else "read"
                await connection.execute(f"SELECT pg_prewarm(pg_class.oid, '{mode}') {_RELATIONS}", timeout=deadline_s)
                return "shared buffers" if self.fits(buffers) else "page cache"
            tables = await connection.fetch(f"SELECT pg_class.oid::regclass::text {_RELATIONS} AND relkind <> 'i'")
            for (table,) in tables:
                await connection.execute(f"SELECT count(*) FROM {table}", timeout=deadline_s)
            return "page cache, tables only"

    async def _comment(self, connection: Connection) -> str | None:
        """None if there is no such database."""
        query = "SELECT coalesce(shobj_description(oid, 'pg_database'), '') FROM pg_database WHERE datname = $1"
        comment: str | None = await connection.fetchval(query, self.database)
        return comment


async def own_databases(connection: Connection) -> dict[str, int]:
    """Those that labctl made as this user, with their sizes in bytes."""
    return dict(map(tuple, await connection.fetch(_OWN_DATABASES, _MINE)))


def _refusals() -> tuple[type[Exception], ...]:
    """The user lacks the right, or the server lacks the extension."""
    import asyncpg

    return asyncpg.InsufficientPrivilegeError, asyncpg.UndefinedFileError, asyncpg.FeatureNotSupportedError
