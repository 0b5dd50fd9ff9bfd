"""The tpch workload: complete passes over the queries, one query at a time."""

import asyncio
import statistics
from collections.abc import Callable
from dataclasses import replace

from labctl.errors import RunFailed
from labctl.model.facts import Facts
from labctl.model.results import Metric
from labctl.servers.postgres.endpoint import Endpoint
from labctl.servers.postgres.settings import MB
from labctl.servers.spec import ServerSpec
from labctl.workloads.base import Measurement, Requirements, RunHooks
from labctl.workloads.postgres.dataset import ManagedDataset
from labctl.workloads.postgres.workload import PostgresWorkload, WarmServer
from labctl.workloads.tpch import data, queries
from labctl.workloads.tpch.params import HEADLINE_NAME, TpchParams
from labctl.workloads.tpch.runner import QueryRunner

_BYTES_PER_SCALE = 1650 * MB
_QUERY_S_PER_SCALE = 1.2
"""A guess at the time of one query at scale 1, on one core."""


class TpchWorkload(PostgresWorkload[TpchParams]):
    """Runs analytic queries derived from TPC-H, and times each inside the server."""

    kind = "tpch"
    params_type = TpchParams
    oldest_version = "12"

    _queries: dict[str, str]

    @classmethod
    def scale_for(cls, params: TpchParams, facts: Facts, buffers_bytes: int) -> float:
        """Return the recipe's scale factor, which does not depend on the host."""
        return params.scale

    @classmethod
    def dataset_for(cls, params: TpchParams, facts: Facts, scale: float) -> ManagedDataset:
        """Return the data set of the eight tables."""
        return ManagedDataset(f"tpch_{scale:g}".replace(".", "_"), int(scale * _BYTES_PER_SCALE), load_s=3 + 60 * scale)

    @classmethod
    def requirements(
        cls, params: TpchParams, server: ServerSpec, facts: Facts, *, process_toggles: bool, load_host: bool
    ) -> Requirements:
        """Add the time to complete each phase's last pass, and refuse if the extra `tpch` is missing."""
        common = super().requirements(params, server, facts, process_toggles=process_toggles, load_host=load_host)
        pass_s = params.query_count * params.scale * _QUERY_S_PER_SCALE
        # A phase runs over by half a pass on average, and lasts at least one pass.
        overrun_s = sum(max(pass_s - phase_s, pass_s / 2) for phase_s in (params.warmup, params.duration) if phase_s)
        refusals = (*common.refusals, *_missing_tool_refusals(params))
        return replace(common, seconds=common.seconds + overrun_s, refusals=refusals)

    def server_defaults(self) -> dict[str, str]:
        """Allow memory for sorts and hashes, and enough processes for `workers`."""
        workers = max(8, self.params.workers)
        return {"work_mem": "64MB", "max_worker_processes": str(workers + 1), "max_parallel_workers": str(workers)}

    def session_settings(self) -> dict[str, str]:
        """Fix what would otherwise vary between builds and passes, and forbid writes."""
        return {
            "jit": "off",
            "max_parallel_workers_per_gather": str(self.params.workers),
            "default_transaction_read_only": "on",
            "synchronize_seqscans": "off",
        }

    async def find_tools(self) -> None:
        """Check for tpchgen-cli, and get the texts of the case's queries."""
        params = self.params
        if refusals := _missing_tool_refusals(params):
            raise RunFailed(refusals[0])
        if params.query_dir:
            texts = params.query_dir.texts
        else:
            texts = await asyncio.to_thread(queries.standard_queries, self.scale)
        names = [queries.query_name(number) for number in sorted(params.queries)] or list(texts)
        self._queries = {name: queries.with_checksum(texts[name]) for name in names}

    async def load(self, endpoint: Endpoint, progress: Callable[[float], None]) -> None:
        """Generate the tables and stream them to the server."""
        async with endpoint.connect(self.dataset.database) as connection:
            await data.load(connection, self.scale, self.dataset.deadline_s(self.params.timeout), progress)

    async def measure(self, server: WarmServer, hooks: RunHooks) -> Measurement:
        """Record the plans, then run passes over the queries for the warm-up and the measured time."""
        params = self.params
        async with server.endpoint.connect(self.dataset.database, self.session_settings()) as connection:
            await connection.execute(f"SET statement_timeout = {params.timeout * 1000:.0f}")
            runner = QueryRunner(connection, self._queries, params.timeout, hooks.sample)
            sampling = asyncio.create_task(runner.sample_each_second())
            try:
                plan_digests = await runner.plan_digests()
                await runner.run_passes(params.warmup)
                runner.end_warmup()
                await hooks.begin_measurement(server.pid)
                times = await runner.run_passes(params.duration)
                await hooks.end_measurement()
                runner.record_sample()
            finally:
                sampling.cancel()
                hooks.save_output(
                    "\n\n".join(f"-- {name}\n{text};" for name, text in self._queries.items()), runner.output
                )
        return _build_measurement(times, runner.results, plan_digests)


def _build_measurement(
    times: dict[str, list[float]], results: dict[str, set[str]], plan_digests: dict[str, str]
) -> Measurement:
    """Return each query's median time, with the geometric mean of those as the headline."""
    medians = {name: statistics.median(query_times) for name, query_times in times.items()}
    seconds = {HEADLINE_NAME: statistics.geometric_mean(medians.values()), **medians}
    all_times = [time for query_times in times.values() for time in query_times]
    return Measurement(
        metrics={f"{name}_s": Metric(value, "lower") for name, value in seconds.items()},
        operations_per_s=len(all_times) / sum(all_times),
        warnings=tuple(
            f"{name} gave different results within one run; make it deterministic, or leave it out"
            for name, query_results in results.items()
            if len(query_results) > 1
        ),
        derived={"passes": len(all_times) // len(times)},
        identity=plan_digests | {f"{name} result": min(query_results) for name, query_results in results.items()},
    )


def _missing_tool_refusals(params: TpchParams) -> list[str]:
    """Return a refusal if the controller lacks a tool that this case needs."""
    missing = []
    if not data.find_generator():
        missing.append("tpchgen-cli")
    if not params.query_dir and not queries.has_standard_queries():
        missing.append("DuckDB 1.2")
    if not missing:
        return []
    return [f"tpch needs {' and '.join(missing)} on this machine; {queries.INSTALL_ADVICE}"]


WORKLOAD = TpchWorkload
