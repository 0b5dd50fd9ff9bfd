"""A server's folders on a host, temporary and lasting, and the free space for them."""

import contextlib
import hashlib
import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from labctl.errors import HostError
from labctl.hosts.host import Host
from labctl.hosts.script_files import shell_script
from labctl.hosts.shell import quote
from labctl.model.facts import Facts
from labctl.servers.context import ServerContext
from labctl.servers.spec import ServerSpec
from labctl.servers.user import chown_script, unprivileged
from labctl.text import last_lines
from labctl.units import format_size

_SOCKET_FOLDER_BYTES = 80  # a socket's whole path may have 107


@dataclass(frozen=True)
class TempDir:
    """A folder that only its owner can enter, with a path short enough for sockets."""

    host: Host
    path: str
    as_owner: Sequence[str]
    """The command prefix that runs a program as the folder's owner."""

    async def write(self, name: str, text: str) -> str:
        """Write a private file, and return its path. The text appears in no command line and no log."""
        path = f"{self.path}/{name}"
        command = [*self.as_owner, "sh", "-c", 'umask 077; cat >"$1"', "sh", path]
        await self.host.run(command, stdin=text, label=f"write {path}")
        return path


@contextlib.asynccontextmanager
async def temp_dir(host: Host, facts: Facts, *, for_login: bool = False) -> AsyncIterator[TempDir]:
    """Make a private folder that is removed when the block ends, when labctl dies or when the connection is lost.

    It belongs to the servers' user, or with `for_login` to the login.
    """
    name = f"labctl-{secrets.token_hex(5)}"
    path = f"{await host.directory()}/run/{name}"
    # PostgreSQL reads its socket folder as a list, in which commas and double quotes are special.
    if len(path.encode()) > _SOCKET_FOLDER_BYTES or "," in path or '"' in path:
        path = f"/tmp/{name}"
    give = "" if for_login else chown_script(facts, path)
    script = shell_script("labctl.servers", "hold_temp_dir.sh", path, give)
    async with host.start(script, cleanup=quote("rm", "-rf", path), label=f"hold the private folder {path}") as job:
        async for line in job.lines():
            if line == "made":
                break
        else:
            await job.wait()
            raise HostError(f"{host.name}: {last_lines(job.output)}; make room there, or set LABCTL_HOST_DIR")
        yield TempDir(host, path, unprivileged(facts, []) if give else [])


async def data_folder(context: ServerContext, name: str) -> str:
    """Make a folder that is private to the servers' user and stays until `labctl clean`. Return its path."""
    host, facts, data_dir = context.host, context.facts, context.server.data_dir
    directory = await host.directory()
    if data_dir:
        # Several hosts, or several users of one host, may share the same data_dir.
        base = f"{data_dir.rstrip('/')}/labctl-{short_hash(f'{facts.hostname} {directory}')}"
        link = f"{directory}/elsewhere/{short_hash(base)}"
    else:
        base, link = f"{directory}/data", ""
    path = f"{base}/{name}"
    arguments = [base, path, data_dir or "", link, chown_script(facts, path), *unprivileged(facts, [])]
    script = shell_script("labctl.servers", "make_data_folder.sh", *arguments)
    result = await host.run(script, check=False, label=f"make the data folder {path}")
    if result.status:
        raise HostError(f"{host.name}: {last_lines(result.stderr)}")
    return path


def short_hash(text: str) -> str:
    """Return eight hex digits for use in a file name. Names on hosts depend on it, so it must not change."""
    return hashlib.sha256(text.encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Storage:
    """A path on a host, and the file system that holds it."""

    path: str
    device: str
    free_bytes: int

    def to_json(self) -> dict[str, str | int]:
        """Return the record as `plan --json` and the history hold it."""
        return {"path": self.path, "device": self.device, "free_bytes": self.free_bytes}

    def require(self, host: str, size: int, what: str) -> None:
        """Raise HostError unless `size` bytes are free. `what` names the thing that needs them."""
        if size > self.free_bytes:
            raise HostError(
                f"{host}: {what} needs {format_size(size)}, but {self.path} has {format_size(self.free_bytes)} free; "
                "choose a smaller size or another server.data_dir, or free space with `labctl clean`"
            )


async def storage_at(host: Host, path: str) -> Storage:
    """Return the file system that holds `path`, or would hold it. This creates nothing."""
    output = await host.output(shell_script("labctl.servers", "free_space.sh", path), label=f"df {path}")
    # The columns are device, size, used, available, capacity and mount point. The first and last may contain
    # spaces, so find the others from the capacity, which ends in a percent sign.
    fields = output.splitlines()[-1].split()
    for index in range(4, len(fields)):
        if fields[index].endswith("%"):
            *device, _size, _used, available_kb = fields[:index]
            if available_kb.removeprefix("-").isdecimal():
                return Storage(path, " ".join(device), max(0, int(available_kb)) * 1024)
            break
    raise HostError(f"{host.name}: can't tell the free space of {path} from df's {last_lines(output, 1)!r}")


async def data_storage(host: Host, server: ServerSpec) -> Storage:
    """Return the file system that a managed server's data goes to."""
    return await storage_at(host, server.data_dir or await host.directory())
