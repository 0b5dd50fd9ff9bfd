"""What every server needs on a host: a user other than root, private folders, an address, a restart."""

import asyncio
import contextlib
import hashlib
import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from labctl.errors import CommandFailed, HostError, RunFailed
from labctl.hosts.facts.read import Facts
from labctl.hosts.host import Host
from labctl.hosts.job import Job
from labctl.hosts.shell import quote
from labctl.servers.spec import ServerSpec
from labctl.text import last_lines
from labctl.units import format_duration, format_size
from labctl.workloads.base import RunHooks, WorkloadContext

USER = "nobody"
"""Whom servers run as where the login is root."""

# Unlike su and runuser, this leaves no parent between the guard and the server; old hosts lack setpriv.
_DROP = (
    f'($u, $g) = (getpwnam "{USER}")[2, 3]; $u or die "there is no user {USER}\\n"; '
    '$( = $g; $) = "$g $g"; ($<, $>) = ($u, $u); $< == $u && $> == $u && $( == $g or die "setuid: $!\\n"; '
    '$ENV{HOME} = "/nonexistent"; exec { $ARGV[0] } @ARGV or die "$ARGV[0]: $!\\n"'
)
_FREE_PORT = 'use Socket; socket S, PF_INET, SOCK_STREAM, 0; bind S, sockaddr_in(0, INADDR_ANY) or die "bind: $!\\n"; '
_FREE_PORT += "print((sockaddr_in(getsockname S))[0])"
_RESTART_S = 900
_SOCKET_FOLDER_BYTES = 80  # of the 107 that a socket's path may have


def unprivileged(facts: Facts, argv: Sequence[str]) -> list[str]:
    """The command, run as `nobody` if the login is root. It keeps its process id."""
    return ["perl", "-e", _DROP, "--", *argv] if facts.uid == 0 else list(argv)


def pinned(cpus: str | None, argv: Sequence[str]) -> list[str]:
    return ["taskset", "-c", cpus, *argv] if cpus else list(argv)


def server_command(bench: WorkloadContext, argv: Sequence[str], trial: RunHooks | None) -> list[str]:
    """A server's command: pinned, under the profile's process toggles if there is a trial, and never as root."""
    command = pinned(bench.server.cpus, unprivileged(bench.facts, argv))
    return trial.wrap(command) if trial else command


async def wait_for_line(job: Job, text: str, seconds: float, what: str) -> None:
    """Until the job prints a line with `text` in it. Raises RunFailed if it ends first, or takes too long."""
    try:
        async with asyncio.timeout(seconds):
            async for line in job.lines():
                if text in line:
                    return
    except TimeoutError:
        raise RunFailed(f"{what} was not ready after {format_duration(seconds)}: {last_lines(job.output)}") from None
    await job.wait()
    raise RunFailed(f"{what} did not start: {last_lines(job.output, 3)}")


async def wait_for_end(job: Job, seconds: float, what: str) -> int:
    """The job's exit status. Raises RunFailed if it takes too long."""
    try:
        return await asyncio.wait_for(job.wait(), seconds)
    except TimeoutError:
        raise RunFailed(f"{what} hangs: it had not ended after {format_duration(seconds)}") from None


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


async def data_folder(bench: WorkloadContext, name: str) -> str:
    """Make a folder that is private to the servers' user and stays until `labctl clean`, and give its path."""
    host, chosen = bench.host, bench.server.data_dir
    directory = await host.directory()
    steps = ["set -e; umask 022; cd /"]
    if chosen:
        # Hosts may share the chosen folder, and users of one host may too.
        base = f"{chosen.rstrip('/')}/labctl-{digest(f'{bench.facts.hostname} {directory}')}"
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
    if bench.facts.uid == 0:
        closed = f"{USER}, whom servers run as, can't enter {base}; open the folders above it, or set server.data_dir"
        steps.append(quote("chown", "-h", USER, path))
        steps.append(f"{quote(*unprivileged(bench.facts, ['test', '-w', path]))} || {_fail(closed)}")
    made = await host.run("\n".join(steps), check=False, label=f"make the data folder {path}")
    if made.status:
        raise HostError(f"{host.name}: {last_lines(made.stderr)}")
    return path


@dataclass(frozen=True)
class Storage:
    path: str
    device: str
    free_bytes: int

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


async def tcp_address(bench: WorkloadContext) -> tuple[str, int]:
    """Where labctl's own server should listen: on loopback, unless a load host has to reach it."""
    host, name = bench.host, bench.server.listen
    if not name and (bench.load_host is host or (host.is_local and bench.load_host.is_local)):
        name = "127.0.0.1"
    elif not name:
        # The words are the client's address and port, then the server's.
        asked, word = (bench.load_host, 0) if host.is_local else (host, 2)
        words = (await asked.output('echo "$SSH_CONNECTION"')).split()
        if len(words) != 4:
            raise HostError(f"{host.name}: can't tell its address; set server.listen to one that the load host reaches")
        name = words[word]
    return name, bench.server.port or int(await host.output(["perl", "-e", _FREE_PORT], label="find a free port"))


async def restart_existing(bench: WorkloadContext) -> None:
    """Run the recipe's command for the user's own server, if it has one."""
    if not (command := bench.server.restart):
        return
    # Not a job, whose end would take with it a server that the command leaves in the background. For the same
    # reason its output goes through a file: that server would hold a pipe open.
    script = f"""log=$(mktemp) && exec 4>>"$log" 5<"$log" && rm "$log" || exit
timeout --foreground {_RESTART_S} {quote("sh", "-c", command)} </dev/null >&4 2>&4 4>&- 5<&-
status=$?; tail -n 5 <&5; exit $status"""
    try:
        await bench.host.run(script, timeout=_RESTART_S + 30, label=command)
    except CommandFailed as error:
        raise RunFailed(f"server.restart, which gets {format_duration(_RESTART_S)}: {error}") from error


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _fail(message: str) -> str:
    return f"{{ printf '%s\\n' {quote(message)} >&2; exit 1; }}"
