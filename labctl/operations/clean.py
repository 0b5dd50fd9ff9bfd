"""Listing and removing the programs, data sets and databases that labctl stores on a host."""

import contextlib
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass

from labctl.errors import HostError, RunFailed
from labctl.hosts.host import Host
from labctl.hosts.lock import holder_name, host_lock
from labctl.hosts.script_files import shell_script
from labctl.hosts.shell import quote
from labctl.operations.callbacks import Confirm, require_confirmation
from labctl.operations.restore import require_restored
from labctl.servers.postgres import existing
from labctl.servers.postgres.endpoint import MAINTENANCE_DATABASE, Connection
from labctl.servers.spec import ServerSpec
from labctl.text import last_lines
from labctl.workloads.postgres.dataset import own_databases

_SUBDIRECTORIES = ("data", "programs", "run", "elsewhere", "servers")
_SERVER_TIMEOUT_S = 30
_LIST_TIMEOUT_S = 1800
_REMOVE_TIMEOUT_S = 3600


@dataclass(frozen=True)
class StoredPath:
    """A file or directory of labctl's on a host."""

    path: str
    size_bytes: int


@dataclass(frozen=True)
class ExternalDatabases:
    """labctl's databases in one of the user's own servers."""

    note: str
    """The path of the file on the host that names the server."""
    server: ServerSpec
    sizes: Mapping[str, int]
    """In bytes, by database name."""


@dataclass(frozen=True)
class StoredData:
    """Everything that labctl stores on a host."""

    directory: str | None
    """labctl's directory, or None if it does not exist."""
    paths: Sequence[StoredPath]
    links: Sequence[str]
    """Links to the paths on other disks. They are removed last, so that a second try finds what the first left."""
    external: Sequence[ExternalDatabases]
    errors: Sequence[str]
    """One for each server that may hold databases of labctl's but could not be checked."""

    @property
    def entries(self) -> list[tuple[str, int]]:
        """A description of each path and database, with its size in bytes."""
        entries = [(stored.path, stored.size_bytes) for stored in self.paths]
        for databases in self.external:
            for name, size in databases.sizes.items():
                entries.append((f"the database {name} at {databases.server.address}", size))
        return entries

    @property
    def size_bytes(self) -> int:
        """The total size of the entries."""
        return sum(size for _, size in self.entries)


@dataclass(frozen=True)
class CleanResult:
    """What `clean` removed."""

    removed: StoredData
    warning: str | None
    """Why labctl's directory itself is still there."""


async def clean(host: Host, confirm: Confirm[StoredData]) -> CleanResult:
    """Remove all that labctl stores on a host. The user is asked only if there is data to remove."""
    stored = await list_stored_data(host)
    if stored.entries:
        await require_confirmation(confirm, stored)
    return CleanResult(stored, await remove_stored_data(host, stored))


async def list_stored_data(host: Host) -> StoredData:
    """Return all that labctl stores on a host. Raise NotRestored if a change by labctl is still in place."""
    await require_restored(host)
    directory = await host.directory()
    script = shell_script("labctl.operations", "list_stored_data.sh", directory, existing.SERVER_FILE_PREFIX)
    records = (await host.run(script, timeout=_LIST_TIMEOUT_S, label=f"list {directory}")).stdout.split("\0")
    paths, links, external, errors = [], [], [], []
    for record in records:
        kind, _, path = record.partition(" ")
        if kind == "link":
            links.append(path)
        elif kind == "note":
            try:
                external.append(await _list_databases(host, path))
            except RunFailed as error:
                remedy = f"To forget that server, remove {path}"
                errors.append(f"{host.name}: labctl's databases may remain: {error}. {remedy}")
        elif re.fullmatch(r"\d*", kind) and path.startswith("/"):
            paths.append(StoredPath(path, 1024 * int(kind or 0)))
    return StoredData(directory if "directory" in records else None, paths, links, external, errors)


async def remove_stored_data(host: Host, stored: StoredData) -> str | None:
    """Remove what `list_stored_data` found, and return a warning if labctl's directory could not go with it.

    Raise HostBusy if the host is in use.
    """
    if stored.directory is None:
        return None
    remove_paths = quote("rm", "-rf", "--", *(entry.path for entry in stored.paths))
    remove_links = quote("rm", "-f", "--", *stored.links, *(databases.note for databases in stored.external))
    remove_subdirectories = quote("rmdir", *(f"{stored.directory}/{name}" for name in _SUBDIRECTORIES))
    async with host_lock(host, holder_name("clean")):
        for databases in stored.external:
            await _drop_databases(host, databases)
        result = await host.run(f"{remove_paths} && {remove_links}", check=False, timeout=_REMOVE_TIMEOUT_S)
        if result.status:
            raise HostError(f"{host.name}: some files could not be removed: {last_lines(result.stderr, 1)}")
        result = await host.run(f"{remove_subdirectories}; {quote('rmdir', stored.directory)}", check=False)
    if result.status and not stored.errors:
        return f"{stored.directory} stays: it holds files that are not labctl's, or it can't be removed"
    return None


async def _list_databases(host: Host, note: str) -> ExternalDatabases:
    """Return labctl's databases in the server that a note names. Raise RunFailed if they can't be listed."""
    try:
        server = ServerSpec.model_validate_json(await host.output(["cat", note]))
    except ValueError:
        server = None
    if not server or not server.address:
        raise RunFailed("the file that names their server is damaged")
    async with _connect(host, server) as connection:
        return ExternalDatabases(note, server, await own_databases(connection))


async def _drop_databases(host: Host, databases: ExternalDatabases) -> None:
    """Drop the listed databases. The server refuses while anyone is connected, as another host's experiment may be."""
    try:
        async with _connect(host, databases.server) as connection:
            for name in sorted(databases.sizes.keys() & await own_databases(connection)):
                await connection.execute(f"DROP DATABASE {name}", timeout=_REMOVE_TIMEOUT_S)
    except RunFailed as error:
        address = databases.server.address
        raise HostError(f"{host.name}: some databases could not be dropped from {address}: {error}") from error


@contextlib.asynccontextmanager
async def _connect(host: Host, server: ServerSpec) -> AsyncIterator[Connection]:
    async with (
        existing.connect_existing(host, server, _SERVER_TIMEOUT_S, wait_s=0) as endpoint,
        endpoint.connect(MAINTENANCE_DATABASE) as connection,
    ):
        yield connection
