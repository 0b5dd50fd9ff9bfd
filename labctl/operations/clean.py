"""Finding and removing what labctl keeps on a host."""

import contextlib
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass

from labctl.errors import HostError, NotRestored, RunFailed
from labctl.hosts.facts.read import read_facts
from labctl.hosts.host import Host
from labctl.hosts.lock import holder_name, host_lock
from labctl.hosts.shell import quote
from labctl.servers.postgres import existing
from labctl.servers.postgres.endpoint import MAINTENANCE, Connection
from labctl.servers.spec import ServerSpec
from labctl.text import last_lines
from labctl.toggles.restore.record import unrestored_notice
from labctl.workloads.postgres.dataset import own_databases

# LABCTL_HOST_DIR may name a disk that has a `data` folder of its own, so only what bears labctl's names is taken.
_OWN = ("data/postgresql-[0-9]*-*", f"programs/*-{'[0-9a-f]' * 10}*", "programs/.*.part", "run/labctl-*")
# Records end in NUL, since a name can hold anything else.
_LIST = f"""
show() {{ printf '%s %s\\000' "$(du -skx "$1" | awk '{{ print $1; exit }}')" "$1"; }}
cd "$directory" 2>/dev/null || exit 0
printf 'directory\\000'
for link in elsewhere/*; do
  target=$(readlink "$link") || continue
  case ${{target##*/}} in labctl-?*) ;; *) continue ;; esac
  printf 'link %s\\000' "$directory/$link"
  [ -d "$target" ] && [ ! -L "$target" ] && show "$target"
done
for kept in {" ".join(_OWN)}; do [ -e "$kept" ] && show "$directory/$kept"; done
for note in {existing.NOTES}*; do [ -f "$note" ] && printf 'note %s\\000' "$directory/$note"; done
exit 0
"""
_SERVER_TIMEOUT_S = 30
_REMOVAL_S = 3600


@dataclass(frozen=True)
class StoredPath:
    path: str
    size_bytes: int


@dataclass(frozen=True)
class ExternalDatabases:
    """labctl's databases in a server of the user's."""

    note: str
    """The file that names the server."""
    server: ServerSpec
    databases: Mapping[str, int]


@dataclass(frozen=True)
class StoredData:
    directory: str | None
    """None if it does not exist."""
    items: Sequence[StoredPath]
    links: Sequence[str]
    """To the items that lie elsewhere. They go last, so that a second try finds what the first one left."""
    lodgings: Sequence[ExternalDatabases]
    unseen: Sequence[str]
    """Why a server that may hold some could not be looked into."""

    @property
    def listing(self) -> list[tuple[str, int]]:
        """Each thing in words, and its bytes."""
        return [(it.path, it.size_bytes) for it in self.items] + [
            (f"the database {name} at {it.server.address}", size)
            for it in self.lodgings
            for name, size in it.databases.items()
        ]


async def list_stored_data(host: Host) -> StoredData:
    """Raises NotRestored for a host that labctl has changed."""
    if notice := unrestored_notice(host.name, await read_facts(host)):
        raise NotRestored(notice)
    directory = await host.directory()
    listed = await host.run(f"directory={quote(directory)}\n{_LIST}", timeout=1800, label=f"list {directory}")
    records = listed.stdout.split("\0")
    items = [
        StoredPath(it[2], 1024 * int(it[1] or 0)) for text in records if (it := re.fullmatch(r"(?s)(\d*) (/.*)", text))
    ]
    links = [text.removeprefix("link ") for text in records if text.startswith("link ")]
    lodgings, unseen = [], []
    for note in (text.removeprefix("note ") for text in records if text.startswith("note ")):
        try:
            lodgings.append(await _lodging(host, note))
        except RunFailed as error:
            unseen.append(f"{host.name}: labctl's databases may remain: {error}. To forget that server, remove {note}")
    return StoredData(directory if "directory" in records else None, items, links, lodgings, unseen)


async def remove_stored_data(host: Host, belongings: StoredData) -> str | None:
    """Refuses a host that is in use. Gives a note if labctl's directory had to stay."""
    directory = belongings.directory
    if directory is None:
        return None
    removal = " && ".join(
        [
            quote("rm", "-rf", "--", *(item.path for item in belongings.items)),
            quote("rm", "-f", "--", *belongings.links, *(it.note for it in belongings.lodgings)),
        ]
    )
    folders = [f"{directory}/{name}" for name in ("data", "programs", "run", "elsewhere", "servers")]
    async with host_lock(host, holder_name("clean")):
        for lodging in belongings.lodgings:
            await _drop(host, lodging)
        result = await host.run(removal, check=False, timeout=_REMOVAL_S)
        if result.status:
            raise HostError(f"{host.name}: not all could be removed: {last_lines(result.stderr, 1)}")
        stays = (await host.run(f"{quote('rmdir', *folders)}; {quote('rmdir', directory)}", check=False)).status
    if stays and not belongings.unseen:
        return f"{directory} stays, since it holds files that are not labctl's, or can't be removed"
    return None


async def _lodging(host: Host, note: str) -> ExternalDatabases:
    try:
        server = ServerSpec.model_validate_json(await host.output(["cat", note]))
    except ValueError:
        server = ServerSpec()
    if not server.address:
        raise RunFailed("the note of their server is damaged")
    async with _connected(host, server) as connection:
        return ExternalDatabases(note, server, await own_databases(connection))


async def _drop(host: Host, lodging: ExternalDatabases) -> None:
    """The server refuses while anyone is connected, as another host's experiment may be."""
    try:
        async with _connected(host, lodging.server) as connection:
            for name in sorted(lodging.databases.keys() & await own_databases(connection)):
                await connection.execute(f"DROP DATABASE {name}", timeout=_REMOVAL_S)
    except RunFailed as error:
        raise HostError(f"{host.name}: not all could be removed from {lodging.server.address}: {error}") from error


@contextlib.asynccontextmanager
async def _connected(host: Host, server: ServerSpec) -> AsyncIterator[Connection]:
    async with (
        existing.connect_existing(host, server, _SERVER_TIMEOUT_S, patience_s=0) as endpoint,
        endpoint.connect(MAINTENANCE) as connection,
    ):
        yield connection
