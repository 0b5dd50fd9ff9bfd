"""The pgbench workload: its data, its command line, and what is made of a run."""

import asyncio
import contextlib
import hashlib
import math
import re
from collections.abc import Callable
from dataclasses import replace

from labctl.errors import HostError, RunFailed
from labctl.hosts.facts.read import Facts, parse_cpu_list
from labctl.hosts.shell import quote
from labctl.servers.postgres.endpoint import Endpoint
from labctl.servers.postgres.existing import address_of
from labctl.servers.postgres.settings import MB, memory_of
from labctl.servers.process import wait_for_end
from labctl.servers.programs import find_programs
from labctl.servers.spec import ServerSpec, pinning_refusals
from labctl.text import last_lines
from labctl.workloads.base import Measurement, Requirements, RunHooks
from labctl.workloads.pgbench import latencies
from labctl.workloads.pgbench.client import Client, PgbenchCommand
from labctl.workloads.pgbench.metrics import measurement
from labctl.workloads.pgbench.output import Totals
from labctl.workloads.pgbench.params import PgbenchParams
from labctl.workloads.pgbench.progress import SPARE_S, finish, follow
from labctl.workloads.postgres.dataset import Dataset
from labctl.workloads.postgres.workload import PostgresWorkload, WarmServer

_UNIT_BYTES = 15 * MB
_BUILT_IN = {"read": ["-S"], "write": ["-N"], "rw": []}
_CALIBRATION_S = 15
_BLOCKS = "SELECT blks_hit, blks_read FROM pg_stat_database WHERE datname = current_database()"


class Pgbench(PostgresWorkload[PgbenchParams]):
    kind = "pgbench"
    params_type = PgbenchParams
    unit = "tps"
    has_generator = True

    _loader: Client
    _generator: Client

    @classmethod
    def scale_for(cls, params: PgbenchParams, facts: Facts, buffers: int) -> float:
        return params.scale_for(_UNIT_BYTES, buffers, memory_of(facts))

    @classmethod
    def dataset_for(cls, params: PgbenchParams, facts: Facts, scale: float) -> Dataset:
        setup = f"_{hashlib.sha256(params.setup.text.encode()).hexdigest()[:8]}" if params.setup else ""
        return Dataset(f"pgbench_{scale:.0f}{setup}", int(scale * _UNIT_BYTES), 0.5 + 0.15 * scale)

    @classmethod
    def needs(
        cls, params: PgbenchParams, server: ServerSpec, facts: Facts, *, process_toggles: bool, load_host: bool
    ) -> Requirements:
        needs = super().needs(params, server, facts, process_toggles=process_toggles, load_host=load_host)
        refusals = [] if load_host else [*pinning_refusals("generator_cpus", params.generator_cpus, facts)]
        if load_host and params.transport == "socket":
            refusals.append('a load host reaches the server only by TCP; drop transport = "socket"')
        if server.address and params.transport not in (None, _transport_to(server.address)):
            refusals.append(f"transport = {params.transport!r} doesn't fit server.address; drop it")
        if params.threads and params.threads > params.clients_on(facts):
            refusals.append(
                f"pgbench has {params.clients_on(facts)} clients for {params.threads} threads; lower threads"
            )
        calibration_s = needs.seconds - params.duration + min(params.duration, _CALIBRATION_S)
        return replace(
            needs,
            calibration_seconds=calibration_s if isinstance(params.rate, str) else 0,
            refusals=(*needs.refusals, *refusals),
        )

    @property
    def clients(self) -> int:
        return self.params.clients_on(self.context.facts)

    @property
    def wants_tcp(self) -> bool:
        return self.params.transport == "tcp" or self.context.load_host is not self.context.host

    def server_defaults(self) -> dict[str, str]:
        return {"max_connections": str(max(100, self.clients + 20))}

    async def choose_tools(self) -> None:
        context, package, own = self.context, self.package("pgbench"), self.server.own
        version = context.server.version
        programs = self.programs or await find_programs(
            context, package, folder=context.server.programs, version=version
        )
        self._loader = self._generator = Client(context.host, context.facts, programs, own)
        if context.load_host is not context.host:
            if refusals := pinning_refusals("generator_cpus", self.params.generator_cpus, context.load_facts):
                raise HostError(f"{context.load_host.name}: {refusals[0]}")
            programs = await find_programs(context, package, version=version, load_host=True)
            self._generator = Client(context.load_host, context.load_facts, programs, own)
        if programs.version < (9, 6) and any(script.weight != 1 for script in self.params.scripts):
            raise RunFailed("pgbench 9.5 has no weights for scripts; drop them, or raise server.version")

    async def load(self, endpoint: Endpoint, progress: Callable[[float], None]) -> None:
        database, deadline_s = self.dataset.database, self.dataset.deadline_s(self.params.timeout)
        async with (
            self._loader.for_database(endpoint, endpoint.address, database) as pgbench,
            pgbench.start(pgbench.command(["-i", "-q", "-s", f"{self.scale:.0f}"])) as job,
        ):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(deadline_s):
                    async for line in job.lines():
                        if match := re.match(r"(\d+) of (\d+) tuples", line):
                            progress(0.7 * int(match[1]) / int(match[2]))  # the rest is vacuum and keys
            if await wait_for_end(job, 1, "pgbench -i"):
                errors = [line for line in job.output.splitlines() if re.search("ERROR|error|FATAL|PANIC", line)]
                raise RunFailed(f"pgbench -i failed: {last_lines(errors[0] if errors else job.output)}")
        if self.params.setup:
            async with endpoint.connect(database) as connection:
                await connection.execute(self.params.setup.text, timeout=deadline_s)
                await connection.execute("VACUUM (FREEZE, ANALYZE)", timeout=deadline_s)

    @property
    def calibrates(self) -> bool:
        return isinstance(self.params.rate, str) and self._rate is None

    async def calibrate(self, hooks: RunHooks) -> None:
        params = self.params
        self.params = params.model_copy(update={"duration": min(params.duration, _CALIBRATION_S), "rate": None})
        try:
            peak = (await self.run(hooks)).metrics["tps"].value
        finally:
            self.params = params
        rate = max(1, round(peak * float(str(params.rate).removesuffix("%")) / 100))
        self.context.saved_state[f"pgbench rate {self.case}"] = rate
        self.context.report_progress(f"{self.case}: the peak is {peak:,.0f} tps, so {params.rate} is {rate:,} tps")

    async def measure(self, ready: WarmServer, hooks: RunHooks) -> Measurement:
        params, endpoint = self.params, ready.endpoint
        if self.calibrates:
            raise RunFailed(f"rate = {params.rate!r} has not been calibrated")
        async with self._generator.for_database(endpoint, endpoint.load_address, self.dataset.database) as pgbench:
            options = self._options()
            for number, script in enumerate(params.scripts, 1):
                await pgbench.folder.write(f"script{number}.sql", script.text)
                options += ["-f", f"script{number}.sql" + (f"@{script.weight}" if script.weight != 1 else "")]
            # Other cases share the data that a read-only case uses.
            guard = {"PGOPTIONS": "-c default_transaction_read_only=on"} if params.scripts and not params.writes else {}
            command = pgbench.command(options, params.generator_cpus, **guard)
            totals, hits, reads = await self._drive(pgbench, command, ready, hooks)
            reduce = ["perl", "-e", latencies.REDUCE, str(totals.until_s - totals.seconds), str(totals.until_s)]
            reduced = await self._generator.host.run(pgbench.script(reduce), timeout=900, label="read pgbench's log")
        result = measurement(
            totals, latencies.Latencies(reduced.stdout), self._sampling, self._rate, hits, reads, cached=ready.cached
        )
        warnings = []
        if params.mode == "rw" and not params.scripts and self.scale < self.clients:
            warnings.append(f"{self.clients} clients queue for {self.scale:.0f} branch rows; use a scale above clients")
        derived = {"clients": self.clients, "threads": self._threads, "sampling": self._sampling, "rate": self._rate}
        return replace(
            result,
            warnings=(*result.warnings, *warnings),
            derived={**derived, "transport": "socket" if isinstance(endpoint.load_address, str) else "tcp"},
            identity={"pgbench": self._generator.programs.build.partition("(PostgreSQL) ")[2]},
        )

    async def _drive(
        self, pgbench: PgbenchCommand, command: list[str], ready: WarmServer, hooks: RunHooks
    ) -> tuple[Totals, int, int]:
        """Also gives the blocks that were found in shared buffers meanwhile, and those that were not."""
        blocks = []

        async def begin() -> None:
            await hooks.begin(ready.server_pid)
            blocks.append(await ready.connection.fetchrow(_BLOCKS))

        async with pgbench.start(command) as job:
            try:
                totals = await follow(job, *self._seconds, self.params.timeout, begin, hooks.sample)
                await hooks.end()
                await finish(self._generator.host, job, self.params.timeout)
            finally:
                hooks.keep(quote(*command), job.output)
        hits, reads = await ready.connection.fetchrow(_BLOCKS)
        return totals, hits - blocks[0][0], reads - blocks[0][1]

    def _options(self) -> list[str]:
        params = self.params
        # Without -s, a script's :scale is 1.
        options = ["-n", *(["-s", f"{self.scale:.0f}"] if params.scripts else _BUILT_IN[params.mode or "read"])]
        options += ["-M", params.protocol, "-c", str(self.clients), "-j", str(self._threads)]
        options += ["-T", str(sum(self._seconds) + SPARE_S), "-P", "1", "-l", f"--sampling-rate={self._sampling}"]
        options += ["-R", str(self._rate)] if self._rate else []
        if self._generator.programs.version >= (11,):
            options.append(f"--random-seed={self.context.seed % 2**31}")
        return options

    @property
    def _seconds(self) -> tuple[int, int]:
        return math.ceil(self.params.warmup), math.ceil(self.params.duration)

    @property
    def _rate(self) -> float | None:
        rate = self.params.rate
        return self.context.saved_state.get(f"pgbench rate {self.case}") if isinstance(rate, str) else rate

    @property
    def _threads(self) -> int:
        if self.params.threads:
            return self.params.threads
        cpus = self.context.load_facts.cpus or 1
        if self.params.generator_cpus:
            cpus = len(parse_cpu_list(self.params.generator_cpus))
        elif self.context.load_host is self.context.host:
            cpus = max(1, cpus // 2)
        most = min(self.clients, cpus)
        if self._generator.programs.version < (9, 6):  # it wants the clients shared out evenly
            return max(threads for threads in range(1, most + 1) if self.clients % threads == 0)
        return most

    @property
    def _sampling(self) -> float:
        """From a guess at the throughput and never from a run, so that it is the same for every profile."""
        params = self.params
        each = 2000 if params.writes or params.scripts or params.size == "disk" else 15_000
        expected = self._rate or each * min(self.clients, self.context.facts.cpus or 1)
        return params.sampling or latencies.sampling_for(expected, sum(self._seconds))


def _transport_to(address: str) -> str:
    return "socket" if isinstance(address_of(address), str) else "tcp"
