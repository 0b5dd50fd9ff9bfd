"""What the PostgreSQL workloads share: their server and data set, and the reset before each run."""

import contextlib
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

from labctl.errors import HostError, RunFailed
from labctl.hosts.facts.read import Facts
from labctl.servers.postgres import existing, settings
from labctl.servers.postgres import identity as evidence
from labctl.servers.postgres.endpoint import MAINTENANCE, Connection, Endpoint, Server
from labctl.servers.postgres.managed import ManagedServer
from labctl.servers.postgres.settings import MB
from labctl.servers.programs import Package, Programs, find_programs, parse_version
from labctl.servers.spec import ServerSpec, pinning_refusals
from labctl.units import format_size
from labctl.workloads.base import Measurement, Requirements, RunHooks, Workload
from labctl.workloads.postgres.dataset import Dataset
from labctl.workloads.postgres.params import PostgresParams

FOLDERS = ("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/lib/postgresql[0-9]*/bin", "/usr/local/pgsql/bin")
"""Debian's, Red Hat's, SUSE's and a build from source."""

P = TypeVar("P", bound=PostgresParams)

_VACUUMS = {"vacuum": "VACUUM (FREEZE, ANALYZE)", "vacuum_full": "VACUUM (FULL, ANALYZE)"}
_DROP_CACHES = "sync && echo 3 >/proc/sys/vm/drop_caches"


@dataclass(frozen=True)
class WarmServer:
    """A server that is reset, verified and warm."""

    endpoint: Endpoint
    connection: Connection
    """To the data set's database."""
    server_pid: int | None
    cached: bool
    """Whether the data set fits in shared buffers."""


class PostgresWorkload(Workload[P]):
    server_kind = "postgresql"
    oldest: ClassVar[str] = "9.5"
    has_generator: ClassVar[bool] = False

    scale: float
    dataset: Dataset
    server: Server
    programs: Programs | None = None
    """Those of labctl's own server."""
    _buffers: int
    _where: dict[str, Any]

    @classmethod
    @abstractmethod
    def scale_for(cls, params: P, facts: Facts, buffers: int) -> float:
        """Raises ValueError if the host has no such size."""

    @classmethod
    @abstractmethod
    def dataset_for(cls, params: P, facts: Facts, scale: float) -> Dataset: ...

    @abstractmethod
    async def load(self, endpoint: Endpoint, progress: Callable[[float], None]) -> None:
        """Fill the data set's empty database. `progress` takes the share that is done."""

    @abstractmethod
    async def measure(self, ready: WarmServer, hooks: RunHooks) -> Measurement: ...

    async def choose_tools(self) -> None:
        """Find whatever `load` and `measure` need beside the server."""

    def server_defaults(self) -> dict[str, str]:
        """Settings for labctl's own server, which the recipe's displace."""
        return {}

    @property
    def wants_tcp(self) -> bool:
        return False

    @classmethod
    def needs(
        cls, params: P, server: ServerSpec, facts: Facts, *, process_toggles: bool, load_host: bool
    ) -> Requirements:
        refusals, warnings = [*pinning_refusals("server.cpus", server.cpus, facts)], []
        if server.address:
            apart = load_host and cls.has_generator
            refusals += existing.refusals(server, process_toggles=process_toggles, generator_apart=apart)
            if not server.restart:
                warnings.append("the existing server is not restarted between runs; give server.restart to start equal")
        elif server.version and (asked := parse_version(server.version)) < parse_version(cls.oldest)[: len(asked)]:
            refusals.append(f"{cls.kind} needs PostgreSQL {cls.oldest} or later; raise server.version")
        if params.drop_caches and facts.container:
            refusals.append("drop_caches can't be had in a container; drop it, or name the machine itself as the host")
        if params.writes and params.reset_with == "none":
            warnings.append('with reset = "none", each run starts from what the last one wrote; use "reload"')
        if load_host and not cls.has_generator:
            warnings.append(f"{cls.kind} runs inside the server, so it makes no use of the load host")
        try:
            refusals += settings.refusals(server, facts)
            buffers = settings.size_setting(server, "shared_buffers", settings.default_buffers(facts))
            dataset = cls._dataset(params, facts, cls.scale_for(params, facts, buffers))
            disk_bytes = _disk_bytes(params, server, dataset)
        except ValueError as error:
            return Requirements(params.warmup + params.duration, refusals=(*refusals, str(error)))
        reset_s = {"none": 0, "vacuum": 0.2, "vacuum_full": 1, "reload": 1}[params.reset_with] * dataset.load_s
        prewarm_s = params.prewarm * min(dataset.size_bytes, settings.memory_of(facts)) / (800 * MB)
        return Requirements(
            seconds=params.warmup + params.duration + reset_s + prewarm_s + 0.4,
            setup_seconds=dataset.load_s + 2,
            disk_bytes=0 if server.address else disk_bytes,
            dataset=f"postgresql {dataset.name}",
            host_wide="drops the page cache before each run" if params.drop_caches else None,
            refusals=tuple(refusals),
            warnings=tuple(warnings),
        )

    async def prepare(self) -> None:
        try:
            await self._choose_server()
            await self.choose_tools()
            async with self.server.start_for_setup() as endpoint, endpoint.connect(MAINTENANCE) as connection:
                if not await self.dataset.is_loaded(connection):
                    await self._load_anew(endpoint, connection, first=True)
                    await self.dataset.checkpoint(endpoint)
                storage = await self.server.storage(connection)
                self._where = {f"data_{name}": value for name, value in vars(storage).items()} if storage else {}
        except RunFailed as error:
            raise HostError(f"{self.context.host.name}: can't prepare {self.case}: {error}") from error

    async def run(self, hooks: RunHooks) -> Measurement:
        warnings = await self._reset()
        async with self._ready(hooks) as (ready, backend, identity):
            measured = await self.measure(ready, hooks)
            # A server that has crashed meanwhile has lost this connection too.
            await ready.connection.execute("SELECT 1")
            if self.params.writes:
                await self.dataset.checkpoint(ready.endpoint)  # or shutting down could outlast its grace
        derived = {
            "scale": self.scale,
            "reset": self.params.reset_with,
            "huge_pages": backend.huge_pages,
            **self._where,
        }
        return replace(
            measured,
            warnings=(*measured.warnings, *warnings, *evidence.backend_warnings(backend)),
            derived={**derived, **measured.derived},
            identity={**identity, **measured.identity},
        )

    def package(self, *programs: str) -> Package:
        return Package("postgresql", programs, FOLDERS, self.oldest)

    @classmethod
    def _dataset(cls, params: P, facts: Facts, scale: float) -> Dataset:
        """Cases that change their data get a copy apart, so that those that only read always find it as loaded."""
        dataset = cls.dataset_for(params, facts, scale)
        return replace(dataset, name=f"{dataset.name}_changing") if _changes(params) else dataset

    async def _choose_server(self) -> None:
        context, spec, params = self.context, self.context.server, self.params
        if spec.address:
            self.server = existing.ExistingServer(context, params.timeout)
            async with self.server.start_for_setup() as endpoint, endpoint.connect(MAINTENANCE) as connection:
                version = await connection.fetchval("SHOW server_version")
                if parse_version(version) < parse_version(self.oldest):
                    raise RunFailed(f"{self.kind} needs PostgreSQL {self.oldest} or later, but the server is {version}")
                self._settle_size(await evidence.shared_buffers(connection))
            return
        package = self.package("postgres", "initdb", *(["pgbench"] if self.has_generator else []))
        self.programs = await find_programs(context, package, folder=spec.programs, version=spec.version)
        default = context.saved_state.setdefault("postgres shared_buffers", settings.default_buffers(context.facts))
        self._settle_size(settings.size_setting(spec, "shared_buffers", default))
        defaults = {"shared_buffers": f"{default // 1024}kB", **self.server_defaults()}
        if not _changes(params):
            defaults["autovacuum"] = "off"  # it would take the load for news, and go over the tables in mid-run
        start_s = self.dataset.deadline_s(params.timeout)
        self.server = ManagedServer(context, self.programs, self.dataset.name, defaults, params.timeout, start_s)

    def _settle_size(self, buffers: int) -> None:
        kept, key = self.context.saved_state, f"postgres scale {self.case}"
        if key not in kept:
            try:
                kept[key] = self.scale_for(self.params, self.context.facts, buffers)
            except ValueError as error:
                raise RunFailed(str(error)) from error
        self.scale, self._buffers = kept[key], buffers
        self.dataset = self._dataset(self.params, self.context.facts, self.scale)

    async def _load_anew(self, endpoint: Endpoint, connection: Connection, *, first: bool) -> None:
        what = f"{self.kind}'s data ({format_size(self.dataset.size_bytes)})"
        await self.dataset.drop(endpoint, connection, own_server=self.server.own)
        if storage := await self.server.storage(connection):
            # A reload finds the WAL's share already taken.
            size = _disk_bytes(self.params, self.context.server, self.dataset, wal=first)
            storage.require(self.context.host.name, size, f"{self.kind} at scale {self.scale:.10g}")
        self.context.report_progress(f"loading {what}" + (f" into {storage.path}" if storage else ""))
        told = 0

        def progress(share: float) -> None:
            nonlocal told
            if (percent := int(share * 10) * 10) > told and self.dataset.load_s > 5:
                told = percent
                self.context.report_progress(f"loading {what}: {percent}%")

        await self.dataset.create(endpoint, connection, lambda: self.load(endpoint, progress))

    async def _reset(self) -> list[str]:
        """Bring the data to the state that every run starts from, and give any warnings."""
        reset, deadline_s = self.params.reset_with, self.dataset.deadline_s(self.params.timeout)
        warnings = []
        if reset != "none":
            async with self.server.start_for_maintenance() as endpoint, endpoint.connect(MAINTENANCE) as connection:
                if reset == "reload" or not await self.dataset.is_loaded(connection):
                    await self._load_anew(endpoint, connection, first=False)
                if reset != "reload":
                    async with endpoint.connect(self.dataset.database) as inside:
                        await inside.execute(_VACUUMS[reset], timeout=deadline_s)
                if not await self.dataset.checkpoint(endpoint):
                    warnings.append(f"no checkpoint was made before the run; grant pg_checkpoint to {endpoint.user}")
        if self.params.drop_caches:
            await self.context.host.run(_DROP_CACHES, root=True, timeout=deadline_s, label="drop the page cache")
        return warnings

    @contextlib.asynccontextmanager
    async def _ready(self, hooks: RunHooks) -> AsyncIterator[tuple[WarmServer, evidence.Backend, dict[str, str]]]:
        dataset = self.dataset
        async with (
            self.server.start_for_run(hooks, tcp=self.wants_tcp) as endpoint,
            endpoint.connect(dataset.database) as connection,
        ):
            if not await dataset.is_loaded(connection):
                raise RunFailed(f"the database {dataset.database} is not whole; resume the experiment to load it again")
            backend = await evidence.backend_of(self.context.host, connection, dataset.database)
            if pid := (connection.get_server_pid() if self.server.own else backend.pid):
                await hooks.verify(pid)
            identity = await evidence.identity(connection)
            if self.params.prewarm:
                identity["prewarmed"] = await dataset.prewarm(endpoint, self._buffers, backend.memory_bytes)
            yield WarmServer(endpoint, connection, backend.postmaster, dataset.fits(self._buffers)), backend, identity


def _changes(params: PostgresParams) -> bool:
    return params.writes or params.reset_with != "none"


def _disk_bytes(params: PostgresParams, server: ServerSpec, dataset: Dataset, *, wal: bool = True) -> int:
    """With room to sort for indexes, to grow, and for VACUUM FULL's copy. Raises ValueError."""
    data = dataset.size_bytes * (2.2 if params.reset_with == "vacuum_full" else 1.2)
    most_wal = settings.size_setting(server, "max_wal_size", 1024 * MB)
    return int(data + wal * (most_wal if params.writes else min(most_wal, data)) + 32 * MB)
