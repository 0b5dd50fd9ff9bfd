"""A data set: the database that a PostgreSQL workload runs on."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any, Self

from labctl.errors import HostError
from labctl.servers.postgres.endpoint import MAINTENANCE_DATABASE, Connection, Endpoint, database_errors

# These comments stay on servers, where other releases of labctl read them. Don't reword them.
_COMMENT_PREFIX = "Made by labctl: "
_LOADING_COMMENT = f"{_COMMENT_PREFIX}not whole"
_LOADED_COMMENT = f"{_COMMENT_PREFIX}whole"

READ_ONLY = {"default_transaction_read_only": "on"}
"""The settings of a read-only session."""

_SLOWEST_BYTES_PER_S = 1_000_000
"""Loading or reading a data set more slowly than this counts as a hang."""

_LABCTL_DATABASES = """
SELECT datname, pg_database_size(oid) FROM pg_database
WHERE datname ~ '^labctl_[a-z0-9_]+$' AND pg_get_userbyid(datdba) = current_user
  AND strpos(shobj_description(oid, 'pg_database'), $1) = 1
ORDER BY 1
"""
_FROM_USER_RELATIONS = """
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'm', 'i') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
  AND relispopulated AND has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(pg_class.oid, 'SELECT')
"""
_SEARCH_PATH_OF_DATABASE = """
SELECT substr(setting, length('search_path=') + 1)
FROM pg_db_role_setting JOIN pg_database ON pg_database.oid = setdatabase, unnest(setconfig) AS setting
WHERE datname = $1 AND setrole = 0 AND strpos(setting, 'search_path=') = 1
"""
_PG_PREWARM_SCHEMA = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_prewarm'"


@dataclass(frozen=True)
class Dataset(ABC):
    """A database to measure on. This interface can only read it; see `ManagedDataset` for the rest."""

    name: str
    size_bytes: int
    load_s: float
    """About how long loading it takes."""

    @property
    @abstractmethod
    def database(self) -> str:
        """The name of its database."""

    @property
    def session_settings(self) -> Mapping[str, str]:
        """The settings that every session in it must have."""
        return {}

    @property
    def identity(self) -> dict[str, str]:
        """The values that identify the user's data. See `Run.identity`."""
        return {}

    @property
    def copies(self) -> int:
        """How many times labctl stores the data."""
        return 1

    @property
    def reload_s(self) -> float:
        """About how long loading it again takes."""
        return self.load_s

    def deadline_s(self, timeout_s: float) -> float:
        """Return the time limit for a step that goes through all of the data, given the workload's `timeout`."""
        return 5 * timeout_s + self.size_bytes / _SLOWEST_BYTES_PER_S

    def fits(self, buffers_bytes: int) -> bool:
        """Return True if the data fits in shared buffers of this size."""
        return self.size_bytes <= 0.9 * buffers_bytes

    async def find(self, endpoint: Endpoint, connection: Connection, saved_state: MutableMapping[str, Any]) -> Self:
        """Check the data's source, and return the data set with its real size if the server knows that."""
        return self

    @abstractmethod
    async def is_loaded(self, connection: Connection) -> bool:
        """Return True if the database exists and has all its data."""

    @abstractmethod
    async def checkpoint(self, endpoint: Endpoint) -> bool:
        """Flush whatever labctl has written. Return False if the user is not allowed to."""

    async def prewarm(self, endpoint: Endpoint, buffers_bytes: int, memory_bytes: int) -> str:
        """Read the data into shared buffers or, if it is too large, into the page cache. Return where it went.

        The text is stored in the run's identity, which is compared between runs.
        """
        deadline_s = self.deadline_s(endpoint.timeout_s)
        if self.size_bytes > 0.8 * memory_bytes:
            return "nothing"
        # A separate backend has reported its reads by the time it ends, so they don't count in the run.
        settings = {**self.session_settings, "enable_indexonlyscan": "off"}
        async with endpoint.connect(self.database, settings) as connection:
            if schema := await connection.fetchval(_PG_PREWARM_SCHEMA):
                mode, cache = ("buffer", "shared buffers") if self.fits(buffers_bytes) else ("read", "page cache")
                prewarm = f"SELECT {schema}.pg_prewarm(pg_class.oid, '{mode}') {_FROM_USER_RELATIONS}"
                await connection.execute(prewarm, timeout=deadline_s)
                return cache
            list_tables = f"SELECT pg_class.oid::regclass::text {_FROM_USER_RELATIONS} AND relkind <> 'i'"
            for (table,) in await connection.fetch(list_tables):
                await connection.execute(f"SELECT count(*) FROM {table}", timeout=deadline_s)
            return "page cache, tables only"


@dataclass(frozen=True)
class ManagedDataset(Dataset):
    """A database that labctl makes, whose comment says whether it is completely loaded.

    Its name is made of lower-case letters, digits and `_`. The same name always means the same data.
    """

    template: str = "template0"
    """The database that it starts as a copy of."""

    @property
    def database(self) -> str:
        return f"labctl_{self.name}"

    @property
    def source(self) -> str | None:
        """Where the data comes from, for messages. None for data that the workload generates."""
        return None

    @property
    def source_bytes(self) -> int:
        """The size of what is loaded, for messages."""
        return self.size_bytes

    async def is_loaded(self, connection: Connection) -> bool:
        return await self._comment(connection) == _LOADED_COMMENT

    async def drop(self, endpoint: Endpoint, connection: Connection, *, own_server: bool) -> None:
        """Drop the database if it exists. On the user's server, refuse to drop one that labctl did not make."""
        comment = await self._comment(connection)
        if comment is None:
            return
        if not own_server and not comment.startswith(_COMMENT_PREFIX):
            raise HostError(f"the server has a database {self.database} that labctl did not make; rename or drop it")
        await connection.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = $1 AND usename = current_user AND application_name IN ('labctl', 'pgbench')",
            self.database,
        )
        await connection.execute(f"DROP DATABASE {self.database}", timeout=self.deadline_s(endpoint.timeout_s))

    async def create(self, endpoint: Endpoint, connection: Connection, load: Callable[[], Awaitable[None]]) -> None:
        """Create the database, call `load` to fill it, and mark it as loaded. Drop it again if `load` fails."""
        deadline_s = self.deadline_s(endpoint.timeout_s)
        template = await connection.fetchval("SELECT quote_ident($1)", self.template)
        await connection.execute(f"CREATE DATABASE {self.database} TEMPLATE {template}", timeout=deadline_s)
        await connection.execute(f"COMMENT ON DATABASE {self.database} IS '{_LOADING_COMMENT}'")
        try:
            await self._copy_search_path(connection)
            await load()
        except Exception:
            with contextlib.suppress(*database_errors()):
                await connection.execute(f"DROP DATABASE {self.database}", timeout=min(30, endpoint.timeout_s))
            raise
        async with endpoint.connect(self.database) as dataset_connection:
            with contextlib.suppress(*_unavailable_errors()):
                await dataset_connection.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        await connection.execute(f"COMMENT ON DATABASE {self.database} IS '{_LOADED_COMMENT}'")

    async def checkpoint(self, endpoint: Endpoint) -> bool:
        async with endpoint.connect(MAINTENANCE_DATABASE) as connection:
            with contextlib.suppress(*_unavailable_errors()):
                await connection.execute("CHECKPOINT", timeout=self.deadline_s(endpoint.timeout_s))
                return True
        return False

    async def _copy_search_path(self, connection: Connection) -> None:
        """Give the database its template's search_path, which PostgreSQL does not copy, and which scripts rely on."""
        if search_path := await connection.fetchval(_SEARCH_PATH_OF_DATABASE, self.template):
            async with connection.transaction():
                await connection.execute("SELECT set_config('search_path', $1, true)", search_path)
                await connection.execute(f"ALTER DATABASE {self.database} SET search_path FROM CURRENT")

    async def _comment(self, connection: Connection) -> str | None:
        """Return the database's comment, or None if there is no such database."""
        query = "SELECT coalesce(shobj_description(oid, 'pg_database'), '') FROM pg_database WHERE datname = $1"
        comment: str | None = await connection.fetchval(query, self.database)
        return comment


async def own_databases(connection: Connection) -> dict[str, int]:
    """Return the databases that labctl made as the connected user, with their sizes in bytes."""
    return dict(map(tuple, await connection.fetch(_LABCTL_DATABASES, _COMMENT_PREFIX)))


def _unavailable_errors() -> tuple[type[Exception], ...]:
    """Return the errors that mean that the user lacks a privilege, or that an extension can't be added."""
    import asyncpg

    return (
        asyncpg.InsufficientPrivilegeError,
        asyncpg.UndefinedFileError,
        asyncpg.FeatureNotSupportedError,
        asyncpg.InvalidSchemaNameError,
    )
