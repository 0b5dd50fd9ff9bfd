"""Starting pgbench on a host, with its files in a private folder."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from labctl.hosts.facts.read import Facts
from labctl.hosts.host import Host
from labctl.hosts.job import Job
from labctl.hosts.shell import quote
from labctl.servers import process
from labctl.servers.postgres.endpoint import PLAIN_START, Address, Endpoint, host_and_port
from labctl.servers.postgres.passwords import password_file
from labctl.servers.programs import Programs


@dataclass(frozen=True)
class Client:
    """pgbench on one host. Against the user's own server it runs as the login, which that server may go by."""

    host: Host
    facts: Facts
    programs: Programs
    own_server: bool

    @contextlib.asynccontextmanager
    async def for_database(
        self, endpoint: Endpoint, address: Address, database: str
    ) -> AsyncIterator["PgbenchCommand"]:
        async with process.temp_dir(self.host, self.facts, for_login=not self.own_server) as folder:
            environment = {}
            if password := endpoint.password(database):
                environment["PGPASSFILE"] = await folder.write("pgpass", password_file(password))
            name, port = host_and_port(address)
            yield PgbenchCommand(
                self, folder, ("-h", name, "-p", str(port), "-U", endpoint.user, database), environment
            )


@dataclass(frozen=True)
class PgbenchCommand:
    client: Client
    folder: process.TempDir
    """pgbench's working directory."""
    target: Sequence[str]
    environment: Mapping[str, str]

    def command(self, options: Sequence[str], cpus: str | None = None, **environment: str) -> list[str]:
        variables = [f"{name}={value}" for name, value in {**self.environment, **environment}.items()]
        argv = process.pinned(cpus, [self.client.programs.path("pgbench"), *options, *self.target])
        return ["env", *variables, *argv] if variables else argv

    def start(self, command: Sequence[str]) -> AbstractAsyncContextManager[Job]:
        return self.client.host.start(self.script(command), label=quote(*command))

    def script(self, command: Sequence[str]) -> str:
        start = PLAIN_START if self.client.own_server else ""
        return f"{start}cd {quote(self.folder.path)} && exec {quote(*self.folder.as_owner, *command)}"
