"""The Valkey server for a run: a managed one that starts empty, or the user's existing one."""

import asyncio
import contextlib
import os
import re
import secrets
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

from labctl.errors import RunFailed
from labctl.hosts.job import Job
from labctl.hosts.shell import quote
from labctl.model.facts import Facts
from labctl.servers.context import ServerContext, Wrap
from labctl.servers.process import restart_existing, server_command, tcp_address, wait_for_line
from labctl.servers.programs import Package, Programs
from labctl.servers.spec import ServerSpec, existing_server_refusals, pinning_refusals
from labctl.servers.storage import data_folder, temp_dir
from labctl.servers.user import unprivileged
from labctl.text import last_lines

VALKEY = Package("valkey-server", ("valkey-server",), oldest="7.2")
PASSWORD_VARIABLES = ("VALKEYCLI_AUTH", "REDISCLI_AUTH")

# By default Valkey opts out of transparent huge pages, so the `thp` toggle would have no effect on it.
_DEFAULT_SETTINGS = {"save": "", "appendonly": "no", "disable-thp": "no"}
# A recipe may not set these. The server must stay private, in the foreground and stand-alone, and log to stdout.
_RESERVED_SETTINGS = re.compile(
    r"port|bind|unixsocket.*|tls-.*|rdma-.*|protected-mode|requirepass|user|aclfile|include|dir|daemonize|supervised"
    r"|pidfile|logfile|loglevel|cluster-.*|replicaof|slaveof|(master|primary)(auth|user)|rename-command"
)
_START_TIMEOUT_S = 60
_KILLED_STATUS = 137  # 128 plus SIGKILL


@dataclass(frozen=True)
class Endpoint:
    """How the load host connects to a running server."""

    address: str
    user: str | None = None
    password_file: str | None = None
    job: Job | None = None
    """The server's job, if it is a managed server."""


def refusals(server: ServerSpec, facts: Facts, *, process_toggles: bool, load_host: bool) -> list[str]:
    """List the reasons why this `[server]` table can't be used for Valkey on this host."""
    reasons = list(pinning_refusals("server.cpus", server.cpus, facts))
    for name in map(setting_name, server.settings):
        if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
            reasons.append(f"server.settings: {name!r} is not the name of a Valkey setting")
        elif _RESERVED_SETTINGS.fullmatch(name):
            reasons.append(f"server.settings: {name!r} can't be set on labctl's own Valkey; remove it")
    return reasons + existing_server_refusals(server, process_toggles=process_toggles, load_host=load_host)


def setting_name(key: str) -> str:
    """Return a key of `server.settings` as Valkey spells it."""
    return key.lower().replace("_", "-")


def managed_settings(server: ServerSpec) -> dict[str, str]:
    """Return a managed server's settings as Valkey spells them: labctl's defaults, overridden by the recipe's."""
    settings = dict(_DEFAULT_SETTINGS)
    for key, value in server.settings.items():
        if isinstance(value, bool):
            value = "yes" if value else "no"
        settings[setting_name(key)] = str(value)
    return settings


def config_text(settings: Mapping[str, str]) -> str:
    """Return the text of a `valkey.conf`. Each value is one quoted word, whatever characters it has."""
    lines = []
    for name, value in settings.items():
        escaped = "".join(map(_escape_byte, value.encode()))
        lines.append(f'{name} "{escaped}"\n')
    return "".join(lines)


def _escape_byte(byte: int) -> str:
    is_plain = 32 <= byte < 127 and byte not in b'"\\'
    return chr(byte) if is_plain else f"\\x{byte:02x}"


@contextlib.asynccontextmanager
async def _password_file(context: ServerContext, password: str | None) -> AsyncIterator[str | None]:
    """Keep a password in a private file on the load host until the block ends, and yield the file's path."""
    if not password:
        yield None
        return
    async with temp_dir(context.load_host, context.load_facts) as folder:
        yield await folder.write("password", password)


@contextlib.asynccontextmanager
async def managed_server(
    context: ServerContext, programs: Programs, wrap: Wrap | None, *, tcp: bool
) -> AsyncIterator[Endpoint]:
    """Run an empty server until the block ends: on a socket in a private folder, or on TCP with a new password."""
    host = context.host
    async with contextlib.AsyncExitStack() as stack:
        folder = await stack.enter_async_context(temp_dir(host, context.facts))
        settings = managed_settings(context.server) | {"dir": folder.path}

        delete_data = ""
        if context.server.data_dir:
            data_path = settings["dir"] = await data_folder(context, "valkey")
            delete_data = quote(*unprivileged(context.facts, ["sh", "-c", 'cd "$1" && rm -rf ./*', "sh", data_path]))
            await host.run(delete_data, label=f"empty {data_path}")

        password_file = None
        if tcp:
            name, port = await tcp_address(context)
            address = f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
            password = secrets.token_hex(24)
            settings |= {"bind": name, "port": str(port), "requirepass": password}
            if context.load_host is host:
                password_file = await folder.write("password", password)
            else:
                password_file = await stack.enter_async_context(_password_file(context, password))
        else:
            address = f"{folder.path}/valkey.sock"
            settings |= {"port": "0", "unixsocket": address, "unixsocketperm": "700"}

        argv = [programs.path("valkey-server"), await folder.write("valkey.conf", config_text(settings))]
        command = server_command(context, argv, wrap)
        # Each run loads its own data, so a clean shutdown would have nothing to save.
        job = await stack.enter_async_context(
            host.start(command, signal="KILL", cleanup=delete_data, label=quote(*argv))
        )
        await wait_for_line(job, "Ready to accept connections", _START_TIMEOUT_S, "Valkey")
        try:
            yield Endpoint(address, None, password_file, job)
        except RunFailed as error:
            # If the server has died, that is the real cause.
            with contextlib.suppress(TimeoutError):
                status = await asyncio.wait_for(job.wait(), 0.5)
                cause = "was killed, perhaps for lack of memory" if status == _KILLED_STATUS else f"ended ({status})"
                raise RunFailed(f"Valkey {cause}; its log ends: {last_lines(job.output, 1)}") from error
            raise


@contextlib.asynccontextmanager
async def existing_server(context: ServerContext, *, restart: bool) -> AsyncIterator[Endpoint]:
    """Yield the user's server, with the password from labctl's environment. With `restart`, restart it first."""
    server = context.server
    assert server.address
    if restart:
        await restart_existing(context)
    password = next((os.environ[name] for name in PASSWORD_VARIABLES if os.environ.get(name)), None)
    async with _password_file(context, password) as password_file:
        try:
            yield Endpoint(server.address, server.user, password_file)
        except RunFailed as error:
            if re.search(r"answered: (NOAUTH|WRONGPASS|ERR AUTH)", str(error)):
                raise RunFailed(f"{error} Check server.user, and ${PASSWORD_VARIABLES[0]} where labctl runs") from error
            raise


async def find_process(context: ServerContext, info: Mapping[str, str]) -> int | None:
    """Return the process id in a server's INFO, if that process is a Valkey or Redis on the host.

    A server in a container reports an id that means something else on the host.
    """
    pid = info.get("process_id", "")
    if not re.fullmatch(r"[0-9]{1,9}", pid):
        return None
    name = await context.host.run(["cat", f"/proc/{pid}/comm"], check=False)
    return int(pid) if name.stdout.startswith(("valkey", "redis")) else None


def product(info: Mapping[str, str]) -> str:
    """Return the name and version in a server's INFO. Valkey also reports a Redis version, for old clients."""
    if "valkey_version" in info:
        return f"Valkey {info['valkey_version']}"
    return f"Redis {info.get('redis_version', 'of unknown version')}"
