"""Starting pgbench on a host, with its files in a private folder."""

import contextlib
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from labctl.hosts.host import Host
from labctl.hosts.job import Job
from labctl.hosts.shell import quote
from labctl.model.facts import Facts
from labctl.servers.postgres.endpoint import CLEAR_PG_ENVIRONMENT, Address, Endpoint, host_and_port
from labctl.servers.postgres.passwords import password_file
from labctl.servers.process import pinned
from labctl.servers.programs import Programs
from labctl.servers.storage import TempDir, temp_dir


@dataclass(frozen=True)
class PgbenchClient:
    """The pgbench program on one host.

    Against the user's own server it runs as the login, because that server may authenticate by the system user.
    """

    host: Host
    facts: Facts
    programs: Programs
    own_server: bool
    """Whether the server is labctl's own."""

    @contextlib.asynccontextmanager
    async def for_database(
        self, endpoint: Endpoint, address: Address, database: str
    ) -> AsyncIterator["PgbenchCommand"]:
        """Make a temporary folder, with a password file if needed, in which pgbench can run against a database."""
        async with temp_dir(self.host, self.facts, for_login=not self.own_server) as folder:
            environment = {}
            if password := endpoint.password(database):
                environment["PGPASSFILE"] = await folder.write("pgpass", password_file(password))
            name, port = host_and_port(address)
            connection_arguments = ("-h", name, "-p", str(port), "-U", endpoint.user, _database_argument(database))
            yield PgbenchCommand(self, folder, connection_arguments, environment)


@dataclass(frozen=True)
class PgbenchCommand:
    """Builds and starts pgbench commands for one database."""

    client: PgbenchClient
    folder: TempDir
    """pgbench's working directory."""
    connection_arguments: Sequence[str]
    environment: Mapping[str, str]

    def argv(self, options: Sequence[str], cpus: str | None = None, **environment: str) -> list[str]:
        """Return the command that runs pgbench with these options and variables, pinned to `cpus` if given."""
        variables = [f"{name}={value}" for name, value in {**self.environment, **environment}.items()]
        argv = pinned(cpus, [self.client.programs.path("pgbench"), *options, *self.connection_arguments])
        return ["env", *variables, *argv] if variables else argv

    def start(self, argv: Sequence[str]) -> AbstractAsyncContextManager[Job]:
        """Start a command in the working directory, as a job."""
        return self.client.host.start(self.in_folder(argv), label=quote(*argv))

    def in_folder(self, argv: Sequence[str]) -> str:
        """Return a shell command that runs `argv` in the working directory, as the directory's owner."""
        clear_variables = CLEAR_PG_ENVIRONMENT if self.client.own_server else ""
        return f"{clear_variables}cd {quote(self.folder.path)} && exec {quote(*self.folder.as_owner, *argv)}"


def _database_argument(database: str) -> str:
    """Return a database's name in a form that pgbench can't take for an option or a connection string."""
    if re.fullmatch(r"\w+", database):
        return database
    escaped = database.replace("\\", "\\\\").replace("'", "\\'")
    return f"dbname='{escaped}'"
