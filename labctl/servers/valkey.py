"""The Valkey that a run talks to: labctl's own, started afresh, or the user's."""

import asyncio
import contextlib
import os
import re
import secrets
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

from labctl.errors import RunFailed
from labctl.hosts.facts.read import Facts
from labctl.hosts.job import Job
from labctl.hosts.shell import quote
from labctl.servers.context import HasWrap, ServerContext, Wrap
from labctl.servers.process import (
    restart_existing,
    server_command,
    tcp_address,
    temp_dir,
    unprivileged,
    wait_for_line,
)
from labctl.servers.programs import Package, Programs
from labctl.servers.spec import ServerSpec, parse_server_address, pinning_refusals
from labctl.servers.storage import data_folder
from labctl.text import last_lines

VALKEY = Package("valkey-server", ("valkey-server",), oldest="7.2")
PASSWORD_VARIABLES = ("VALKEYCLI_AUTH", "REDISCLI_AUTH")

# Left to itself, Valkey opts out of transparent huge pages, and the `thp` toggle would not reach it.
_DEFAULTS = {"save": "", "appendonly": "no", "disable-thp": "no"}
# These keep the server private, in the foreground, on its own and audible.
_RESERVED = re.compile(
    r"port|bind|unixsocket.*|tls-.*|rdma-.*|protected-mode|requirepass|user|aclfile|include|dir|daemonize|supervised"
    r"|pidfile|logfile|loglevel|cluster-.*|replicaof|slaveof|(master|primary)(auth|user)|rename-command"
)
_START_S = 60


@dataclass(frozen=True)
class Endpoint:
    """A running server, as the load host reaches it."""

    address: str
    user: str | None = None
    password_file: str | None = None
    job: Job | None = None
    """Of labctl's own server."""


def refusals(server: ServerSpec, facts: Facts, *, process_toggles: bool, load_host: bool) -> list[str]:
    found = list(pinning_refusals("server.cpus", server.cpus, facts))
    for name in map(_setting_name, server.settings):
        if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
            found.append(f"server.settings: {name!r} is not the name of a Valkey setting")
        elif _RESERVED.fullmatch(name):
            found.append(f"server.settings: labctl can't let {name!r} be set on its own Valkey; drop it")
    if server.address:
        address = parse_server_address(server.address)
        if process_toggles:
            found.append("process toggles apply only to labctl's own server; drop them, or drop server.address")
        if load_host and (isinstance(address, str) or re.fullmatch(r"localhost|127\..*|::1", address[0])):
            found.append(f"a load host can't reach {server.address}; set server.address to the host's name and port")
    return found


def _setting_name(key: str) -> str:
    return key.lower().replace("_", "-")


def settings_of(server: ServerSpec) -> dict[str, str]:
    chosen = {
        _setting_name(key): ("yes" if value else "no") if isinstance(value, bool) else str(value)
        for key, value in server.settings.items()
    }
    return _DEFAULTS | chosen


def config_text(settings: Mapping[str, str]) -> str:
    """Each value is one quoted word, whatever it holds."""

    def escaped(value: str) -> str:
        return "".join(
            chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}" for byte in value.encode()
        )

    return "".join(f'{name} "{escaped(value)}"\n' for name, value in settings.items())


@contextlib.asynccontextmanager
async def _password_file(context: ServerContext, password: str | None) -> AsyncIterator[str | None]:
    if not password:
        yield None
        return
    async with temp_dir(context.load_host, context.load_facts) as folder:
        yield await folder.write("password", password)


@contextlib.asynccontextmanager
async def managed_server(
    context: ServerContext, programs: Programs, wrap: Wrap | HasWrap | None, *, tcp: bool
) -> AsyncIterator[Endpoint]:
    """An empty server, on a socket in a private folder, or on TCP behind a password made for this start."""
    async with contextlib.AsyncExitStack() as stack:
        folder = await stack.enter_async_context(temp_dir(context.host, context.facts))
        settings, password_file, wipe = settings_of(context.server) | {"dir": folder.path}, None, ""
        if context.server.data_dir:
            settings["dir"] = await data_folder(context, "valkey")
            wipe = quote(*unprivileged(context.facts, ["sh", "-c", 'cd "$1" && rm -rf ./*', "sh", settings["dir"]]))
            await context.host.run(wipe, label=f"empty {settings['dir']}")
        if tcp:
            name, port = await tcp_address(context)
            address, password = f"[{name}]:{port}" if ":" in name else f"{name}:{port}", secrets.token_hex(24)
            settings |= {"bind": name, "port": str(port), "requirepass": password}
            if context.load_host is context.host:
                password_file = await folder.write("password", password)
            else:
                password_file = await stack.enter_async_context(_password_file(context, password))
        else:
            address = f"{folder.path}/valkey.sock"
            settings |= {"port": "0", "unixsocket": address, "unixsocketperm": "700"}
        argv = [programs.path("valkey-server"), await folder.write("valkey.conf", config_text(settings))]
        command = server_command(context, argv, wrap)
        # Its data is made anew for each run, so there is nothing to shut down for.
        job = await stack.enter_async_context(
            context.host.start(command, signal="KILL", cleanup=wipe, label=quote(*argv))
        )
        await wait_for_line(job, "Ready to accept connections", _START_S, "Valkey")
        try:
            yield Endpoint(address, None, password_file, job)
        except RunFailed as error:
            with contextlib.suppress(TimeoutError):
                status = await asyncio.wait_for(job.wait(), 0.5)
                cause = "was killed, perhaps for lack of memory" if status == 137 else f"ended ({status})"
                raise RunFailed(f"Valkey {cause}; its log ends: {last_lines(job.output, 1)}") from error
            raise


@contextlib.asynccontextmanager
async def existing_server(context: ServerContext, *, restart: bool) -> AsyncIterator[Endpoint]:
    server = context.server
    assert server.address
    if restart:
        await restart_existing(context)
    password = next(filter(None, map(os.environ.get, PASSWORD_VARIABLES)), None)
    async with _password_file(context, password) as password_file:
        try:
            yield Endpoint(server.address, server.user, password_file)
        except RunFailed as error:
            if re.search(r"answered: (NOAUTH|WRONGPASS|ERR AUTH)", str(error)):
                raise RunFailed(f"{error} Check server.user, and ${PASSWORD_VARIABLES[0]} where labctl runs") from error
            raise


async def find_process(context: ServerContext, info: Mapping[str, str]) -> int | None:
    """The id that a server gives for itself, if that is a Valkey or Redis on the host: in a container it is not."""
    pid = info.get("process_id", "")
    if not re.fullmatch(r"[0-9]{1,9}", pid):
        return None
    name = await context.host.run(["cat", f"/proc/{pid}/comm"], check=False)
    return int(pid) if name.stdout.startswith(("valkey", "redis")) else None


def product(info: Mapping[str, str]) -> str:
    """Valkey also gives a Redis version, for old clients."""
    if "valkey_version" in info:
        return f"Valkey {info['valkey_version']}"
    return f"Redis {info.get('redis_version', 'of unknown version')}"
