"""A PostgreSQL server that labctl creates, starts and stops.

Each data set has its own cluster, so that vacuuming one never runs during a measurement of another.
"""

import contextlib
import re
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

from labctl.errors import LabError, RunFailed
from labctl.hosts.job import Job
from labctl.hosts.script_files import script_text
from labctl.hosts.shell import quote
from labctl.servers.context import ServerContext, Wrap
from labctl.servers.postgres.endpoint import (
    CLEAR_PG_ENVIRONMENT,
    MAINTENANCE_DATABASE,
    SOCKET_PREFIX,
    Connection,
    Endpoint,
    Server,
    as_failed_run,
    check_link,
    database_errors,
    describe_error,
)
from labctl.servers.postgres.settings import managed_settings
from labctl.servers.process import server_command, tcp_address, wait_for_end, wait_for_line
from labctl.servers.programs import Programs
from labctl.servers.storage import Storage, data_folder, storage_at, temp_dir
from labctl.servers.user import unprivileged, with_user_name
from labctl.text import last_lines

_USER = "labctl"
_PORT = 5432  # without TCP, this is only a part of the socket's name
_GRACE_S = 20
_FATAL_LOG_LINE = re.compile(
    r"(?m)(?:PANIC|FATAL):  (?!terminating conn|the database system|connection to client).*|.*by signal.*"
)


class ManagedServer(Server):
    """labctl's own server for one data set.

    It trusts whoever can enter its socket's private folder. It listens on TCP only for a run that needs that,
    and then with a new password.
    """

    managed = True

    def __init__(
        self,
        context: ServerContext,
        programs: Programs,
        dataset: str,
        defaults: Mapping[str, str],
        timeout_s: float,
        start_timeout_s: float,
    ) -> None:
        """`defaults` are the workload's server settings, which the recipe overrides. `timeout_s` is for a statement."""
        self._context = context
        self._host = context.host
        self._programs = programs
        self._timeout_s = timeout_s
        self._start_timeout_s = start_timeout_s
        self._settings = managed_settings(context.server, programs.version, defaults)
        self._auth_method = "scram-sha-256" if programs.version >= (10,) else "md5"
        self._folder_name = f"postgresql-{major_version(programs.version)}-{dataset}"
        self._folder = ""
        """Set by `start_for_setup`."""

    @property
    def _cluster(self) -> str:
        return f"{self._folder}/cluster"

    @contextlib.asynccontextmanager
    async def start_for_setup(self) -> AsyncIterator[Endpoint]:
        self._folder = await data_folder(self._context, self._folder_name)
        try:
            await self._create_cluster()
            async with self.start_for_maintenance() as endpoint:
                await self._check_tunnel(endpoint)
                yield endpoint
                await self._host.run(self._cluster_command("mark-loaded"), label=f"mark {self._cluster} as loaded")
        except BaseException:
            # A load that filled the disk must not leave it full.
            with contextlib.suppress(LabError):
                script = f"cd /; {self._cluster_command('remove-unless-loaded')}; rmdir {quote(self._folder)}"
                await self._host.run(script, check=False, label=f"remove {self._folder}, unless it is loaded")
            raise

    def start_for_maintenance(self) -> AbstractAsyncContextManager[Endpoint]:
        # The host may have huge pages only while a profile is applied.
        return self._start(None, {"huge_pages": "try"})

    @contextlib.asynccontextmanager
    async def start_for_run(self, wrap: Wrap, *, tcp: bool) -> AsyncIterator[Endpoint]:
        if not tcp:
            async with self._start(wrap, {}) as endpoint:
                yield endpoint
            return
        name, port = await tcp_address(self._context)
        password = secrets.token_hex(24)
        async with self._start(wrap, {"listen_addresses": name, "port": str(port)}) as endpoint:
            async with endpoint.connect(MAINTENANCE_DATABASE) as connection:
                await self._set_password(connection, password)
            yield replace(endpoint, load_address=(name, port), password=lambda database: password)

    async def storage(self, connection: Connection) -> Storage:
        return await storage_at(self._host, self._folder)

    async def _create_cluster(self) -> None:
        """Run initdb, unless the cluster already holds a complete data set."""
        create = self._cluster_argv("create", self._programs.path("initdb"), _USER, self._auth_method)
        script = (
            f"{CLEAR_PG_ENVIRONMENT}{self._cluster_command('is-loaded')} && exit; "
            f"{self._cluster_command('remove-unless-loaded')} && "
            f"exec {quote(*with_user_name(self._context.facts, self._folder, create))}"
        )
        async with self._host.start(script, label=f"initdb {self._cluster}, unless it is loaded") as job:
            if await wait_for_end(job, self._start_timeout_s, "initdb"):
                raise RunFailed(f"initdb failed: {_fatal_message(job) or last_lines(job.output, 3)}")

    async def _check_tunnel(self, endpoint: Endpoint) -> None:
        """Raise RunFailed if sshd does not let labctl through to the server's socket."""
        if self._host.is_local:
            return
        try:
            async with endpoint.connect(MAINTENANCE_DATABASE):
                return
        except database_errors() as error:
            await check_link(self._host)
            raise RunFailed(
                f"the server runs, but can't be reached through SSH ({describe_error(error)}); "
                "sshd must allow this login AllowStreamLocalForwarding and AllowTcpForwarding"
            ) from error

    async def _set_password(self, connection: Connection, password: str) -> None:
        """Set the password for logins over TCP. Logging is turned off first, whatever the recipe's settings are."""
        settings = {"log_min_messages": "panic", "log_min_error_statement": "panic", "debug_print_parse": "off"}
        if self._auth_method != "md5":
            settings["password_encryption"] = self._auth_method
        await connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in settings.items()))
        await connection.execute(f"ALTER ROLE {_USER} PASSWORD '{password}'")

    @contextlib.asynccontextmanager
    async def _start(self, wrap: Wrap | None, overrides: Mapping[str, str]) -> AsyncIterator[Endpoint]:
        """Run the server until the block ends. If the block fails, add the cause from the server's log."""
        async with temp_dir(self._host, self._context.facts) as socket_folder:
            listening = {"listen_addresses": "", "port": str(_PORT), "unix_socket_directories": socket_folder.path}
            settings = self._settings | listening | dict(overrides)
            socket = f"{socket_folder.path}/{SOCKET_PREFIX}{settings['port']}"
            argv = [self._programs.path("postgres"), "-D", self._cluster]
            for name, value in settings.items():
                argv += ["-c", f"{name}={value}"]
            job = None
            try:
                async with self._host.start(
                    self._start_script(server_command(self._context, argv, wrap)),
                    signal="INT",  # SIGTERM would wait for the clients to disconnect
                    grace_s=_GRACE_S,
                    cleanup=self._cleanup_script(socket_folder.path),
                    label=quote(*argv),
                ) as job:
                    await wait_for_line(job, "ready to accept connections", self._start_timeout_s, "PostgreSQL")
                    async with as_failed_run(self._host), self._host.tunnel(socket) as tunnel:
                        yield Endpoint(socket, socket, tunnel, _USER, self._timeout_s)
            except RunFailed as error:
                if job and (message := _fatal_message(job)) and message not in str(error):
                    raise RunFailed(f"{error} (the server's log: {message})") from error
                raise

    def _start_script(self, command: list[str]) -> str:
        """Return the script that kills any leftovers of an earlier server, and then becomes `command`."""
        kill_leftovers = self._unless_shut_down(self._cluster_command("kill-leftovers"))
        return f"{CLEAR_PG_ENVIRONMENT}{kill_leftovers} && exec {quote(*command)}"

    def _cleanup_script(self, socket_folder: str) -> str:
        """Return the script that cleans up after a server that was killed."""
        # This starts no server, but it frees the shared memory of a dead one.
        mode = ["--check"] if self._programs.version >= (15,) else ["--boot", "-x0"]
        free_shared_memory = [self._programs.path("postgres"), *mode, "-D", self._cluster]
        clean_up = self._cluster_command("clean-up", socket_folder, *free_shared_memory)
        return self._unless_shut_down(CLEAR_PG_ENVIRONMENT + clean_up)

    def _unless_shut_down(self, script: str) -> str:
        """Return a script that runs `script` only if the last server did not shut down cleanly."""
        return f"if [ -e {quote(f'{self._cluster}/postmaster.pid')} ]; then {script}; fi"

    def _cluster_command(self, action: str, *arguments: str) -> str:
        """Return shell text that runs an action of `scripts/cluster.sh`.

        It runs as the cluster's owner, because root must not work inside a folder that another user can change.
        """
        return quote(*unprivileged(self._context.facts, self._cluster_argv(action, *arguments)))

    def _cluster_argv(self, action: str, *arguments: str) -> list[str]:
        script = script_text("labctl.servers.postgres", "cluster.sh")
        return ["sh", "-c", script, "sh", self._cluster, action, *arguments]


def major_version(version: tuple[int, ...]) -> str:
    """Return the part of a version that decides the format of its data: `17`, or `9.6`."""
    return ".".join(map(str, version[:1] if version >= (10,) else version[:2]))


def _fatal_message(job: Job) -> str:
    """Return the first message in a server's log that says why it stopped, or an empty string."""
    match = _FATAL_LOG_LINE.search(job.output)
    return match[0].rpartition("LOG:  ")[2][:300] if match else ""
