"""The data sets that hold the user's own data: a restored dump, a copy of a template, or a database read in place."""

from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from labctl.errors import RunFailed
from labctl.servers.dump_file import DumpFile, inspect_dump
from labctl.servers.postgres.endpoint import Connection, Endpoint
from labctl.servers.postgres.settings import MB
from labctl.servers.spec import ServerSpec
from labctl.servers.storage import short_hash
from labctl.text import suggestion
from labctl.workloads.postgres.dataset import READ_ONLY, Dataset, ManagedDataset
from labctl.workloads.postgres.params import PostgresParams

_RESTORE_BYTES_PER_S = 30 * MB
_COPY_BYTES_PER_S = 200 * MB
_EMPTY_DATABASE_BYTES = 8 * MB


def user_dataset(server: ServerSpec, params: PostgresParams, setup_sql: str) -> Dataset | None:
    """Return the data set that `[server]` names, if it names one. Raise ValueError for a dump that can't be read."""
    if server.database:
        return InPlaceDataset(server.database, size_bytes=0, load_s=0)
    suffix = f"_{short_hash(setup_sql)}" if setup_sql else ""
    if params.changes_data:
        suffix += "_changing"
    reloads = params.reset_method == "reload"
    if server.template:
        name = f"template_{short_hash(server.template)}{suffix}"
        return TemplateDataset(name, size_bytes=0, load_s=1, template=server.template, keeps_original=reloads)
    if server.dump:
        dump = inspect_dump(Path(server.dump))
        size_bytes = dump.restored_bytes + _EMPTY_DATABASE_BYTES
        load_s = 1 + size_bytes / _RESTORE_BYTES_PER_S
        return DumpDataset(f"dump_{dump.fingerprint}{suffix}", size_bytes, load_s, keeps_original=reloads, dump=dump)
    return None


@dataclass(frozen=True)
class InPlaceDataset(Dataset):
    """A database of the user's, called `name`. labctl only reads it, in read-only sessions."""

    @property
    def database(self) -> str:
        return self.name

    @property
    def session_settings(self) -> Mapping[str, str]:
        return READ_ONLY

    @property
    def identity(self) -> dict[str, str]:
        return {"data": f"the database {self.name}, in place"}

    async def find(self, endpoint: Endpoint, connection: Connection, saved_state: MutableMapping[str, Any]) -> Self:
        return replace(self, size_bytes=await _database_size(connection, "database", self.name))

    async def is_loaded(self, connection: Connection) -> bool:
        return True

    async def checkpoint(self, endpoint: Endpoint) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class _CopiedDataset(ManagedDataset):
    """labctl's copy of the user's data."""

    keeps_original: bool
    """Whether a second database keeps the data as it was loaded, so that each reload only has to copy that."""

    @property
    def copies(self) -> int:
        return 2 if self.keeps_original else 1

    @property
    def reload_s(self) -> float:
        return 0.5 + self.size_bytes / _COPY_BYTES_PER_S

    @property
    def _original(self) -> ManagedDataset:
        return ManagedDataset(f"{self.name}_original", self.size_bytes, self.load_s, template=self.database)

    async def create(self, endpoint: Endpoint, connection: Connection, load: Callable[[], Awaitable[None]]) -> None:
        original = self._original
        if await original.is_loaded(connection):
            copy = ManagedDataset(self.name, self.size_bytes, self.load_s, template=original.database)
            await copy.create(endpoint, connection, _load_nothing)
            return
        await super().create(endpoint, connection, load)
        if self.keeps_original:
            await original.drop(endpoint, connection, own_server=False)
            await original.create(endpoint, connection, _load_nothing)


@dataclass(frozen=True, kw_only=True)
class DumpDataset(_CopiedDataset):
    """A dump, restored into labctl's own server. Its name changes with the file, so a changed file is restored anew."""

    dump: DumpFile

    @property
    def source(self) -> str:
        return self.dump.path.name

    @property
    def source_bytes(self) -> int:
        return self.dump.size_bytes

    @property
    def identity(self) -> dict[str, str]:
        return {"data": f"{self.source}, {self.dump.size_bytes:,} bytes"}

    async def find(self, endpoint: Endpoint, connection: Connection, saved_state: MutableMapping[str, Any]) -> Self:
        try:
            self.dump.require_unchanged(saved_state)
        except ValueError as error:
            raise RunFailed(str(error)) from error
        if not await self.is_loaded(connection):
            return self
        # Only now is the size known. A run may have changed it, so every run goes by the first that was seen.
        size_bytes = await _database_size(connection, "dump", self.database)
        return replace(self, size_bytes=saved_state.setdefault(f"postgres size {self.name}", size_bytes))


@dataclass(frozen=True, kw_only=True)
class TemplateDataset(_CopiedDataset):
    """A copy of a database on the user's server. Each experiment copies it anew, because it may have changed."""

    @property
    def source(self) -> str:
        return f"a copy of {self.template}"

    @property
    def identity(self) -> dict[str, str]:
        return {"data": self.source}

    async def find(self, endpoint: Endpoint, connection: Connection, saved_state: MutableMapping[str, Any]) -> Self:
        key = f"postgres size {self.name}"
        if key not in saved_state:
            size_bytes = await _database_size(connection, "template", self.template)
            for earlier_copy in (self, self._original):
                await earlier_copy.drop(endpoint, connection, own_server=False)
            saved_state[key] = size_bytes
        return replace(self, size_bytes=saved_state[key])

    async def create(self, endpoint: Endpoint, connection: Connection, load: Callable[[], Awaitable[None]]) -> None:
        import asyncpg

        try:
            await super().create(endpoint, connection, load)
        except asyncpg.ObjectInUseError as error:
            raise RunFailed(
                f"PostgreSQL copies a database only while nobody is connected to it ({error.message}); "
                "end those sessions, or use server.dump"
            ) from error
        except asyncpg.InsufficientPrivilegeError as error:
            raise RunFailed(
                f"{endpoint.user} can't copy {self.template} ({error.message}); it needs CREATEDB, and must own that "
                "database unless it is marked IS_TEMPLATE"
            ) from error


async def _load_nothing() -> None:
    """Do nothing, because a copy has its data from the start."""


async def _database_size(connection: Connection, key: str, database: str) -> int:
    """Return a database's size in bytes. Raise RunFailed, naming the recipe's key, if there is no such database."""
    names = [name for (name,) in await connection.fetch("SELECT datname FROM pg_database")]
    if database not in names:
        raise RunFailed(f"server.{key}: the server has no database {database!r}; {suggestion(database, names)}")
    return int(await connection.fetchval("SELECT pg_database_size($1::name)", database))
