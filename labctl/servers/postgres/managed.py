"""labctl's own PostgreSQL: a cluster for each data set, so that the upkeep of one never runs beside another's load."""

import contextlib
import re
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

from labctl.errors import LabError, RunFailed
from labctl.hosts.job import Job
from labctl.hosts.shell import quote
from labctl.servers import process
from labctl.servers.context import HasWrap, ServerContext, Wrap
from labctl.servers.postgres.endpoint import (
    MAINTENANCE,
    PLAIN_START,
    SOCKET,
    Connection,
    Endpoint,
    Server,
    as_failed_run,
    database_errors,
    describe,
)
from labctl.servers.postgres.settings import own_settings
from labctl.servers.programs import Programs
from labctl.servers.storage import data_folder, storage_at
from labctl.text import last_lines

_USER = "labctl"
_PORT = 5432  # without TCP, only a part of the socket's name
_GRACE_S = 20
_USED = "labctl-used"
"""Marks a cluster that once held a whole data set. Any other is made anew, which is quicker than its recovery."""

# Backends leave the process group and can outlive their postmaster. After a reboot, the number in postmaster.pid
# may be another process's, and PostgreSQL would refuse to start. $1 is the cluster.
_END_LEFTOVERS = """
while found=; do
  for process in /proc/[0-9]*; do
    [ "$process/cwd" -ef "$1" ] && grep -qs '^postgres$' "$process/comm" && found=1 && kill -KILL "${process#/proc/}"
  done 2>/dev/null
  [ "$found" ] || break
  sleep 0.1
done
rm -f "$1/postmaster.pid"
"""
# $2 is the socket's folder, which tells this start from a later one. The rest is a command that attaches to
# nothing, but frees the shared memory of a killed server.
_AFTER = f"""
grep -qsF -e "$2" "$1/postmaster.pid" || exit 0
{_END_LEFTOVERS}
shift 2; "$@"
"""
_CREATE = f"""
[ -e "$1/{_USED}" ] && exit
{_END_LEFTOVERS}
rm -rf "$1" && "$2" -D "$1" -U {_USER} -A trust -E UTF8 --locale=C >/dev/null &&
  printf '%s\\n' 'local all all trust' "host all {_USER} all $3" >"$1/pg_hba.conf"
"""
_DISCARD = f'[ -e "$1/{_USED}" ] || rm -rf "$1"'
_TROUBLE = re.compile(
    r"(?m)(?:PANIC|FATAL):  (?!terminating conn|the database system|connection to client).*|.*by signal.*"
)


class ManagedServer(Server):
    """Trusts whoever can enter its socket's folder. TCP is on only where a run needs it, with a new password."""

    own = True

    def __init__(
        self,
        context: ServerContext,
        programs: Programs,
        dataset: str,
        defaults: Mapping[str, str],
        timeout_s: float,
        start_s: float,
    ) -> None:
        self._context, self._programs, self._timeout_s, self._start_s = context, programs, timeout_s, start_s
        self._settings = own_settings(context.server, programs.version, defaults)
        modern = programs.version >= (10,)
        self._name = f"postgresql-{'.'.join(map(str, programs.version[: 1 if modern else 2]))}-{dataset}"
        self._method = "scram-sha-256" if modern else "md5"
        self._folder = ""

    @property
    def _cluster(self) -> str:
        return f"{self._folder}/cluster"

    @contextlib.asynccontextmanager
    async def start_for_setup(self) -> AsyncIterator[Endpoint]:
        host = self._context.host
        self._folder = await data_folder(self._context, self._name)
        try:
            await self._create()
            async with self.start_for_maintenance() as endpoint:
                await self._check_tunnel(endpoint)
                yield endpoint
                await host.run(self._as_owner(f': >"$1/{_USED}"'), label=f"mark {self._cluster} as loaded")
        except BaseException:
            # A load that filled the disk must not leave it full.
            with contextlib.suppress(LabError):
                script = f"cd /; {self._as_owner(_DISCARD)}; rmdir {quote(self._folder)}"
                await host.run(script, check=False, label=f"remove {self._folder}, unless it is loaded")
            raise

    def start_for_maintenance(self) -> AbstractAsyncContextManager[Endpoint]:
        # Huge pages may exist only under a profile.
        return self._running(None, {"huge_pages": "try"})

    @contextlib.asynccontextmanager
    async def start_for_run(self, wrap: Wrap | HasWrap, *, tcp: bool) -> AsyncIterator[Endpoint]:
        if not tcp:
            async with self._running(wrap, {}) as endpoint:
                yield endpoint
            return
        name, port = await process.tcp_address(self._context)
        password = secrets.token_hex(24)
        async with self._running(wrap, {"listen_addresses": name, "port": str(port)}) as endpoint:
            async with endpoint.connect(MAINTENANCE) as connection:
                await self._set_password(connection, password)
            yield replace(endpoint, load_address=(name, port), password=lambda database: password)

    async def storage(self, connection: Connection) -> process.Storage:
        return await storage_at(self._context.host, self._folder)

    async def _create(self) -> None:
        script = PLAIN_START + self._as_owner(_CREATE, self._programs.path("initdb"), self._method)
        async with self._context.host.start(script, label=f"initdb {self._cluster}, unless it is loaded") as job:
            if await process.wait_for_end(job, self._start_s, "initdb"):
                raise RunFailed(f"initdb failed: {_trouble(job) or last_lines(job.output, 3)}")

    async def _check_tunnel(self, endpoint: Endpoint) -> None:
        if self._context.host.is_local:
            return
        try:
            async with endpoint.connect(MAINTENANCE):
                return
        except database_errors() as error:
            await self._context.host.run("true", label="check the link")
            raise RunFailed(
                f"the server runs, but can't be reached through SSH ({describe(error)}); "
                "sshd must allow this login AllowStreamLocalForwarding and AllowTcpForwarding"
            ) from error

    async def _set_password(self, connection: Connection, password: str) -> None:
        """With the server's log silenced first, whatever the recipe's settings ask of it."""
        quiet = "SET log_min_messages = panic; SET log_min_error_statement = panic; SET debug_print_parse = off"
        method = f"; SET password_encryption = '{self._method}'" if self._method != "md5" else ""
        await connection.execute(quiet + method)
        await connection.execute(f"ALTER ROLE {_USER} PASSWORD '{password}'")

    @contextlib.asynccontextmanager
    async def _running(self, wrap: Wrap | HasWrap | None, overrides: Mapping[str, str]) -> AsyncIterator[Endpoint]:
        context, host, postgres = self._context, self._context.host, self._programs.path("postgres")
        async with process.temp_dir(host, context.facts) as sockets:
            placement = {"listen_addresses": "", "port": str(_PORT), "unix_socket_directories": sockets.path}
            settings = self._settings | placement | dict(overrides)
            argv = [postgres, "-D", self._cluster, *(word for it in settings.items() for word in ("-c", "=".join(it)))]
            if_unclean = f"[ ! -e {quote(f'{self._cluster}/postmaster.pid')} ] ||"
            command = quote(*process.server_command(context, argv, wrap))
            script = f"{PLAIN_START}{if_unclean} {self._as_owner(_END_LEFTOVERS)} && exec {command}"
            check = ["--check"] if self._programs.version >= (15,) else ["--boot", "-x0"]
            tidy = self._as_owner(_AFTER, sockets.path, postgres, *check, "-D", self._cluster)
            after = f"{if_unclean} {{ {PLAIN_START}{tidy}; }}"
            socket = f"{sockets.path}/{SOCKET}{settings['port']}"
            job = None
            try:
                # SIGTERM would wait for the clients to leave.
                async with host.start(script, signal="INT", grace_s=_GRACE_S, cleanup=after, label=quote(*argv)) as job:
                    await process.wait_for_line(job, "ready to accept connections", self._start_s, "PostgreSQL")
                    async with as_failed_run(host), host.tunnel(socket) as tunnel:
                        yield Endpoint(socket, socket, tunnel, _USER, self._timeout_s)
            except RunFailed as error:
                if job and (trouble := _trouble(job)) and trouble not in str(error):
                    raise RunFailed(f"{error} (the server's log: {trouble})") from error
                raise

    def _as_owner(self, script: str, *arguments: str) -> str:
        """Root touches nothing inside a folder that another user can change. `$1` is the cluster."""
        return quote(*process.unprivileged(self._context.facts, ["sh", "-c", script, "sh", self._cluster, *arguments]))


def _trouble(job: Job) -> str:
    """The first sign in the server's log of why it gave up."""
    match = _TROUBLE.search(job.output)
    return match[0].rpartition("LOG:  ")[2][:300] if match else ""
