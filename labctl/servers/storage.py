"""What every server needs on a host: a user other than root, private folders, an address, a restart."""

import contextlib
import hashlib
import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from labctl.errors import HostError
from labctl.hosts.facts.read import Facts
from labctl.hosts.host import Host
from labctl.hosts.shell import quote
from labctl.servers.context import ServerContext
from labctl.servers.spec import ServerSpec
from labctl.servers.user import USER, unprivileged
from labctl.text import last_lines
from labctl.units import format_size

_SOCKET_FOLDER_BYTES = 80


@dataclass(frozen=True)
class TempDir:
    """A folder that only its owner can enter, with a path short enough for sockets."""

    host: Host
    path: str
    as_owner: Sequence[str]

    async def write(self, name: str, text: str) -> str:
        """Make a private file, and give its path. The text reaches no command line and no log."""
        path = f"{self.path}/{name}"
        command = [*self.as_owner, "sh", "-c", 'umask 077; cat >"$1"', "sh", path]
        await self.host.run(command, stdin=text, label=f"write {path}")
        return path


@contextlib.asynccontextmanager
async def temp_dir(host: Host, facts: Facts, *, for_login: bool = False) -> AsyncIterator[TempDir]:
    """A folder that goes with the block, with labctl or with the link. It is the servers' user's, or the login's."""
    parent = f"{await host.directory()}/run"
    name = f"labctl-{secrets.token_hex(5)}"
    if len(f"{parent}/{name}".encode()) > _SOCKET_FOLDER_BYTES or set(parent) & set(',"'):
        parent = "/tmp"
    path = f"{parent}/{name}"
    hand_over = facts.uid == 0 and not for_login
    steps = ["umask 022", quote("mkdir", "-p", parent), quote("mkdir", "-m", "700", path)]
    steps += [quote("chown", "-h", USER, path)] if hand_over else []
    script = " && ".join([*steps, "echo made", "exec sleep 99999999"])
    async with host.start(script, cleanup=quote("rm", "-rf", path), label=f"hold the private folder {path}") as job:
        async for line in job.lines():
            if line == "made":
                break
        else:
            await job.wait()
            raise HostError(f"{host.name}: {last_lines(job.output)}; make room there, or set LABCTL_HOST_DIR")
        yield TempDir(host, path, unprivileged(facts, []) if hand_over else [])


async def data_folder(context: ServerContext, name: str) -> str:
    """Make a folder that is private to the servers' user and stays until `labctl clean`, and give its path."""
    host, chosen = context.host, context.server.data_dir
    directory = await host.directory()
    steps = ["set -e; umask 022; cd /"]
    if chosen:
        # Hosts may share the chosen folder, and users of one host may too.
        base = f"{chosen.rstrip('/')}/labctl-{digest(f'{context.facts.hostname} {directory}')}"
        link = f"{directory}/elsewhere/{digest(base)}"
        steps += [
            f"[ -d {quote(chosen)} ] || {_fail(f'{chosen} is not a folder; make it, or change server.data_dir')}",
            quote("mkdir", "-p", f"{directory}/elsewhere", base),
            f"[ ! -L {quote(base)} ] && [ -O {quote(base)} ] || {_fail(f'{base} belongs to someone else')}",
            quote("ln", "-sfn", base, link),
        ]
    else:
        base = f"{directory}/data"
        steps.append(quote("mkdir", "-p", base))
    path = f"{base}/{name}"
    steps.append(f"[ -d {quote(path)} ] || {quote('mkdir', '-m', '700', path)}")
    if context.facts.uid == 0:
        closed = f"{USER}, whom servers run as, can't enter {base}; open the folders above it, or set server.data_dir"
        steps.append(quote("chown", "-h", USER, path))
        steps.append(f"{quote(*unprivileged(context.facts, ['test', '-w', path]))} || {_fail(closed)}")
    made = await host.run("\n".join(steps), check=False, label=f"make the data folder {path}")
    if made.status:
        raise HostError(f"{host.name}: {last_lines(made.stderr)}")
    return path


@dataclass(frozen=True)
class Storage:
    path: str
    device: str
    free_bytes: int

    def to_json(self) -> dict[str, str | int]:
        return {"path": self.path, "device": self.device, "free_bytes": self.free_bytes}

    def require(self, host: str, size: int, what: str) -> None:
        if size > self.free_bytes:
            raise HostError(
                f"{host}: {what} needs {format_size(size)}, but {self.path} has {format_size(self.free_bytes)} free; "
                "choose a smaller size or another server.data_dir, or free space with `labctl clean`"
            )


async def storage_at(host: Host, path: str) -> Storage:
    """The file system that holds `path`, or would. Touches nothing."""
    script = f'p={quote(path)}; until [ -e "$p" ]; do p=$(dirname "$p"); done; df -Pk "$p"'
    output = await host.output(script, label=f"df {path}")
    words = output.splitlines()[-1].split()
    capacity = next((at for at, word in enumerate(words) if at > 3 and word.endswith("%")), None)
    if capacity is None or not words[capacity - 1].lstrip("-").isdecimal():
        raise HostError(f"{host.name}: can't tell the free space of {path} from df's {last_lines(output, 1)!r}")
    return Storage(path, " ".join(words[: capacity - 3]), max(0, int(words[capacity - 1])) * 1024)


async def data_storage(host: Host, server: ServerSpec) -> Storage:
    """Where the data of labctl's own servers goes."""
    return await storage_at(host, server.data_dir or await host.directory())


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _fail(message: str) -> str:
    return f"{{ printf '%s\\n' {quote(message)} >&2; exit 1; }}"
