"""The pgbench workload: loading its tables, building its command line, and measuring a run."""

import asyncio
import contextlib
import hashlib
import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from labctl.errors import HostError, RunFailed
from labctl.hosts.facts.read import parse_cpu_list
from labctl.hosts.shell import quote
from labctl.model.facts import Facts
from labctl.servers.postgres.endpoint import Address, Endpoint
from labctl.servers.postgres.existing import parse_postgres_address
from labctl.servers.postgres.restore import find_restore_programs, restore_dump
from labctl.servers.postgres.settings import MB, host_memory_bytes
from labctl.servers.process import wait_for_end
from labctl.servers.programs import find_programs
from labctl.servers.spec import ServerSpec, pinning_refusals
from labctl.text import last_lines
from labctl.workloads.base import Measurement, Requirements, RunHooks
from labctl.workloads.pgbench.client import PgbenchClient, PgbenchCommand
from labctl.workloads.pgbench.latencies import Latencies, count_command, sampling_for
from labctl.workloads.pgbench.metrics import BlockCounts, build_measurement, with_script_metrics
from labctl.workloads.pgbench.output import Totals
from labctl.workloads.pgbench.params import PgbenchParams
from labctl.workloads.pgbench.progress import EXTRA_RUN_S, follow_progress, stop_and_check
from labctl.workloads.postgres.dataset import Dataset, ManagedDataset
from labctl.workloads.postgres.user_data import DumpDataset, user_dataset
from labctl.workloads.postgres.workload import PostgresWorkload, WarmServer, connection_settings
from labctl.workloads.rate import not_calibrated, peak_share, rate_at_share
from labctl.workloads.slo import search_rate, search_seconds

_BYTES_PER_SCALE = 15 * MB
_MODE_OPTIONS = {"read": ["-S"], "write": ["-N"], "rw": []}
_MAX_CALIBRATION_S = 15
_BLOCK_COUNTS = "SELECT blks_hit, blks_read FROM pg_stat_database WHERE datname = current_database()"


class PgbenchWorkload(PostgresWorkload[PgbenchParams]):
    """Runs the real pgbench, at its peak, at a fixed rate, or in search of a rate."""

    kind = "pgbench"
    params_type = PgbenchParams

    _loader: PgbenchClient
    """Loads the tables, on the server's host."""
    _generator: PgbenchClient
    """Sends the measured load, from the load host if there is one."""

    @classmethod
    def scale_for(cls, params: PgbenchParams, facts: Facts, buffers_bytes: int) -> float:
        """Return pgbench's scale factor."""
        return params.scale_for(_BYTES_PER_SCALE, buffers_bytes, host_memory_bytes(facts))

    @classmethod
    def dataset_for(cls, params: PgbenchParams, facts: Facts, scale: float) -> ManagedDataset:
        """Return the data set. Its name has a digest of the `setup` script, which can change the data."""
        name = f"pgbench_{scale:.0f}"
        if params.setup:
            name += f"_{hashlib.sha256(params.setup.text.encode()).hexdigest()[:8]}"
        return ManagedDataset(name, int(scale * _BYTES_PER_SCALE), load_s=0.5 + 0.15 * scale)

    @classmethod
    def choose_dataset(cls, params: PgbenchParams, server: ServerSpec, facts: Facts, scale: float) -> Dataset:
        """Return the user's own data if `[server]` names any, and else pgbench's tables."""
        users = user_dataset(server, params, params.setup.text if params.setup else "")
        return users or super().choose_dataset(params, server, facts, scale)

    @classmethod
    def requirements(
        cls, params: PgbenchParams, server: ServerSpec, facts: Facts, *, process_toggles: bool, load_host: bool
    ) -> Requirements:
        """Add pgbench's own refusals and its calibration time to the common requirements."""
        common = super().requirements(params, server, facts, process_toggles=process_toggles, load_host=load_host)
        refusals = list(common.refusals)
        if not load_host:
            refusals += pinning_refusals("generator_cpus", params.generator_cpus, facts)
        if load_host and params.transport == "socket":
            refusals.append('a load host reaches the server only by TCP; remove transport = "socket"')
        if server.address and params.transport not in (None, _transport(parse_postgres_address(server.address))):
            refusals.append(f"transport = {params.transport!r} doesn't fit server.address; remove it")
        clients = params.clients_on(facts)
        if params.threads and params.threads > clients:
            refusals.append(f"pgbench has {clients} clients for {params.threads} threads; lower threads")
        calibration_s = 0.0
        if peak_share(params.rate):
            calibration_s = common.seconds - params.duration + min(params.duration, _MAX_CALIBRATION_S)
        seconds = common.seconds + (search_seconds(params, params.steps) if params.slo else 0)
        return replace(common, seconds=seconds, calibration_seconds=calibration_s, refusals=tuple(refusals))

    @property
    def clients(self) -> int:
        """The number of connections."""
        return self.params.clients_on(self.context.facts)

    @property
    def uses_tcp(self) -> bool:
        """Whether pgbench connects by TCP, as it must from a load host."""
        return self.params.transport == "tcp" or self.context.has_load_host

    def server_defaults(self) -> dict[str, str]:
        """Allow enough connections for the clients."""
        return connection_settings(self.clients)

    async def find_tools(self) -> None:
        """Find pgbench on the host, and on the load host if there is one."""
        context, spec, package = self.context, self.context.server, self.package("pgbench")
        programs = self.programs or await find_programs(context, package, folder=spec.programs, version=spec.version)
        self._loader = self._generator = PgbenchClient(context.host, context.facts, programs, self.server.managed)
        if self.baseline is not self:
            # Another version of pgbench would be taken for a difference between the servers.
            self._generator = self.baseline._generator
        elif context.has_load_host:
            if refusals := pinning_refusals("generator_cpus", self.params.generator_cpus, context.load_facts):
                raise HostError(f"{context.load_host.name}: {refusals[0]}")
            programs = await find_programs(context, package, version=spec.version, load_host=True)
            self._generator = PgbenchClient(context.load_host, context.load_facts, programs, self.server.managed)
        if self._generator.programs.version < (9, 6) and any(script.weight != 1 for script in self.params.scripts):
            raise RunFailed("pgbench 9.5 has no weights for scripts; remove them, or raise server.version")

    async def load(self, endpoint: Endpoint, progress: Callable[[float], None]) -> None:
        """Restore the dump or run `pgbench -i`, unless the database is a copy. Then run the `setup` script."""
        dataset, setup, deadline_s = self.dataset, self.params.setup, self.dataset.deadline_s(self.params.timeout)
        if isinstance(dataset, DumpDataset):
            programs = await find_restore_programs(self.context, self.package(), self._loader.programs, dataset.dump)
            await restore_dump(
                self.context,
                dataset.dump,
                programs,
                endpoint,
                dataset.database,
                timeout_s=deadline_s,
                progress=progress,
            )
        elif not self.context.server.template:
            await self._initialise(endpoint, deadline_s, progress)
        if setup or isinstance(dataset, DumpDataset):
            async with endpoint.connect(dataset.database) as connection:
                if setup:
                    await connection.execute(setup.text, timeout=deadline_s)
                await connection.execute("VACUUM (FREEZE, ANALYZE)", timeout=deadline_s)

    async def _initialise(self, endpoint: Endpoint, deadline_s: float, progress: Callable[[float], None]) -> None:
        """Run `pgbench -i`."""
        async with (
            self._loader.for_database(endpoint, endpoint.address, self.dataset.database) as pgbench,
            pgbench.start(pgbench.argv(["-i", "-q", "-s", f"{self.scale:.0f}"])) as job,
        ):
            # After a timeout, `wait_for_end` reports the hang.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(deadline_s):
                    async for line in job.lines():
                        if match := re.match(r"(\d+) of (\d+) tuples", line):
                            progress(0.7 * int(match[1]) / int(match[2]))  # vacuum and keys take the rest
            if await wait_for_end(job, 1, "pgbench -i"):
                errors = [line for line in job.output.splitlines() if re.search("ERROR|error|FATAL|PANIC", line)]
                raise RunFailed(f"pgbench -i failed: {last_lines(errors[0] if errors else job.output)}")

    @property
    def calibrates(self) -> bool:
        """Whether the rate is a share of a peak that has not been measured yet."""
        return peak_share(self.params.rate) is not None and self._rate is None

    async def calibrate(self, hooks: RunHooks) -> None:
        """Measure the peak in a short run, and save the rate that is the recipe's share of it."""
        params, share = self.params, peak_share(self.params.rate)
        if share is None:
            return
        self.params = params.model_copy(update={"duration": min(params.duration, _MAX_CALIBRATION_S), "rate": None})
        try:
            peak = (await self.run(hooks)).metrics["tps"].value
        finally:
            self.params = params
        rate = rate_at_share(peak, share)
        self.context.saved_state[self._rate_key] = rate
        self.context.report_progress(f"{self.case}: the peak is {peak:,.0f} tps, so {params.rate} is {rate:,} tps")

    async def measure(self, server: WarmServer, hooks: RunHooks) -> Measurement:
        """Measure at the recipe's rate, or search for the highest one that meets its latency target."""
        params = self.params
        if self.calibrates:
            raise not_calibrated(params.rate)
        if params.slo and params.steps:
            return await search_rate(params.slo, params.steps, partial(self._measure_at, server), hooks)
        return await self._measure_at(server, self._rate, hooks)

    async def _measure_at(self, server: WarmServer, rate: float | None, hooks: RunHooks) -> Measurement:
        """Run pgbench through the warm-up and the measured time, then read its latency log."""
        params, endpoint, sampling = self.params, server.endpoint, self._sampling(rate)
        async with self._generator.for_database(endpoint, endpoint.load_address, self.dataset.database) as pgbench:
            options = self._options(rate) + await self._write_scripts(pgbench)
            environment = {}
            if self.context.server.database or (params.scripts and not params.writes):
                # The data is the user's, or other cases share it, so the server must stop a script that writes.
                environment["PGOPTIONS"] = "-c default_transaction_read_only=on"
            argv = pgbench.argv(options, params.generator_cpus, **environment)
            totals, blocks = await self._run_pgbench(pgbench, argv, server, hooks)
            latencies = await self._read_latencies(pgbench, totals)
        measurement = build_measurement(
            totals, latencies, blocks, sampling=sampling, rate=rate, fits_in_buffers=server.fits_in_buffers
        )
        measurement = with_script_metrics(measurement, latencies, params.script_names)
        warnings = list(measurement.warnings)
        if params.mode == "rw" and not params.scripts and self.scale < self.clients:
            warnings.append(f"{self.clients} clients queue for {self.scale:.0f} branch rows; use a scale above clients")
        return replace(
            measurement,
            warnings=tuple(warnings),
            derived={
                "clients": self.clients,
                "threads": self._threads,
                "sampling": sampling,
                "rate": rate,
                "transport": _transport(endpoint.load_address),
            },
            identity={"pgbench": self._generator.programs.build.partition("(PostgreSQL) ")[2]},
        )

    async def _write_scripts(self, pgbench: PgbenchCommand) -> list[str]:
        """Write the recipe's scripts to pgbench's folder, and return the options that name them."""
        options = []
        for number, script in enumerate(self.params.scripts, 1):
            name = f"script{number}.sql"
            await pgbench.folder.write(name, script.text)
            options += ["-f", name if script.weight == 1 else f"{name}@{script.weight}"]
        return options

    async def _run_pgbench(
        self, pgbench: PgbenchCommand, argv: list[str], server: WarmServer, hooks: RunHooks
    ) -> tuple[Totals, BlockCounts]:
        """Run pgbench, and return its totals and the server's block counts for the measured time."""
        hits_before = reads_before = 0

        async def on_warmup_end() -> None:
            nonlocal hits_before, reads_before
            await hooks.begin_measurement(server.pid)
            hits_before, reads_before = await server.connection.fetchrow(_BLOCK_COUNTS)

        timeout_s = self.params.timeout
        async with pgbench.start(argv) as job:
            try:
                totals = await follow_progress(
                    job, self._warmup_s, self._duration_s, timeout_s, on_warmup_end, hooks.sample
                )
                await hooks.end_measurement()
                await stop_and_check(self._generator.host, job, timeout_s)
            finally:
                hooks.save_output(quote(*argv), job.output)
        hits, reads = await server.connection.fetchrow(_BLOCK_COUNTS)
        return totals, BlockCounts(hits - hits_before, reads - reads_before)

    async def _read_latencies(self, pgbench: PgbenchCommand, totals: Totals) -> Latencies:
        """Return the latencies that pgbench logged in the measured time."""
        command = pgbench.in_folder(count_command(totals.until_s - totals.seconds, totals.until_s))
        result = await self._generator.host.run(command, timeout=900, label="read pgbench's log")
        return Latencies(result.stdout)

    def _options(self, rate: float | None) -> list[str]:
        """Return pgbench's options for a run, without those that name the recipe's scripts."""
        params = self.params
        options = ["-n"]
        if params.scripts:
            options += ["-s", f"{self.scale:.0f}"]  # without -s, a script's :scale is 1
        else:
            options += _MODE_OPTIONS[params.mode or "read"]
        options += ["-M", params.protocol, "-c", str(self.clients), "-j", str(self._threads)]
        options += ["-T", str(self._warmup_s + self._duration_s + EXTRA_RUN_S)]
        options += ["-P", "1", "-l", f"--sampling-rate={self._sampling(rate)}"]
        if rate:
            options += ["-R", str(rate)]
        if self._generator.programs.version >= (11,):
            options.append(f"--random-seed={self.context.seed % 2**31}")
        return options

    @property
    def _warmup_s(self) -> int:
        return math.ceil(self.params.warmup)

    @property
    def _duration_s(self) -> int:
        return math.ceil(self.params.duration)

    @property
    def _rate_key(self) -> str:
        """The key of the calibrated rate in `saved_state`."""
        return f"pgbench rate {self.case}"

    @property
    def _rate(self) -> float | None:
        """Transactions a second. None at the peak, and for a share that has not been calibrated."""
        rate = self.params.rate
        return self.context.saved_state.get(self._rate_key) if isinstance(rate, str) else rate

    @property
    def _threads(self) -> int:
        """The recipe's `threads`, or else one for each client, as far as pgbench has CPUs."""
        if self.params.threads:
            return self.params.threads
        cpus = self.context.load_facts.cpus or 1
        if self.params.generator_cpus:
            cpus = len(parse_cpu_list(self.params.generator_cpus))
        elif not self.context.has_load_host:
            cpus = max(1, cpus // 2)  # the other half is left to the server
        max_threads = min(self.clients, cpus)
        if self._generator.programs.version < (9, 6):
            # pgbench 9.5 needs the same number of clients in each thread.
            return max(threads for threads in range(1, max_threads + 1) if self.clients % threads == 0)
        return max_threads

    def _sampling(self, rate: float | None) -> float:
        """Return the share of transactions to log.

        It comes from a guess at the throughput, never from a run, so that it is the same for every profile.
        """
        params = self.params
        if params.sampling:
            return params.sampling
        tps_per_cpu = 2000 if params.writes or params.scripts or params.size == "disk" else 15_000
        expected_tps = rate or tps_per_cpu * min(self.clients, self.context.facts.cpus or 1)
        return sampling_for(expected_tps, self._warmup_s + self._duration_s)


def _transport(address: Address) -> str:
    return "socket" if isinstance(address, str) else "tcp"


WORKLOAD = PgbenchWorkload
