"""One `kv` case: a fresh server, its keys, then the generator."""

import contextlib
import hashlib
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from labctl.errors import HostError, RunFailed
from labctl.hosts.facts.read import Facts, parse_cpu_list
from labctl.hosts.shell import quote
from labctl.model.results import Sample
from labctl.servers import valkey
from labctl.servers.programs import Programs, find_programs
from labctl.servers.spec import ServerSpec, pinning_refusals
from labctl.units import format_size
from labctl.workloads.base import Measurement, Requirements, RunHooks, Workload
from labctl.workloads.kv.driver import Generator
from labctl.workloads.kv.generator.keys import PREFIX, memory_needed
from labctl.workloads.kv.metrics import metrics_of, warnings_of
from labctl.workloads.kv.params import KvParams

_CALIBRATION = {"warmup": 2, "duration": 10}
"""Seconds, at most."""
_SERVER_WAIT_S = 120
"""For an existing server to listen, after its restart or the host's."""


def _loading_s(params: KvParams) -> float:
    return params.keys / 300_000 + params.keys * params.value_size / 300e6


@dataclass
class _Loaded:
    """A server that holds the keys."""

    endpoint: valkey.Endpoint
    info: dict[str, str]
    settings: dict[str, str]
    warnings: list[str] = field(default_factory=list)


class KvWorkload(Workload[KvParams]):
    kind = "kv"
    params_type = KvParams
    server_kind = "valkey"
    unit = "ops/s"

    _generator: Generator
    _programs: Programs

    @classmethod
    def needs(
        cls, params: KvParams, server: ServerSpec, facts: Facts, *, process_toggles: bool, load_host: bool
    ) -> Requirements:
        refusals = valkey.refusals(server, facts, process_toggles=process_toggles, load_host=load_host)
        if not load_host:
            refusals += pinning_refusals("generator_cpus", params.generator_cpus, facts)
        if server.address and params.transport:
            refusals.append("server.address already says how to reach the server; drop `transport`")
        elif load_host and params.transport == "socket":
            refusals.append('a load host can\'t use a socket; drop `transport`, or set it to "tcp"')
        memory = memory_needed(params.keys, params.value_size)
        if facts.memory_bytes and memory > 0.8 * facts.memory_bytes:
            refusals.append(
                f"the keys need about {format_size(memory)} of the host's {format_size(facts.memory_bytes)} of "
                "memory; lower `keys` or `value_size`"
            )
        start_s = 0.5 + _loading_s(params)
        calibration_s = start_s + sum(min(getattr(params, key), most) for key, most in _CALIBRATION.items())
        return Requirements(
            seconds=start_s + params.warmup + params.duration,
            setup_seconds=1,
            calibration_seconds=calibration_s if params.share else 0,
            refusals=tuple(refusals),
        )

    async def prepare(self) -> None:
        """Tries the server and the way to it, so that a bad setting or a firewall shows before the host is changed."""
        context, server = self.context, self.context.server
        for refusal in pinning_refusals("generator_cpus", self.params.generator_cpus, context.load_facts):
            raise HostError(f"{context.load_host.name}: {refusal}")
        self._generator = await Generator.install(context, self.params.python)
        if not server.address:
            self._programs = await find_programs(context, valkey.VALKEY, folder=server.programs, version=server.version)
        try:
            async with self._server(None) as endpoint, self._loaded(endpoint, "check"):
                pass
        except RunFailed as error:
            raise HostError(f"{context.host.name}: {self.case}: {error}") from error

    @property
    def calibrates(self) -> bool:
        return self.params.share is not None and self._peak_key not in self.context.saved_state

    async def calibrate(self, hooks: RunHooks) -> None:
        if not self.calibrates:
            return
        shorter = {key: min(getattr(self.params, key), most) for key, most in _CALIBRATION.items()}
        found = await self._run(hooks, self.params.model_copy(update=shorter), None)
        self.context.saved_state[self._peak_key] = peak = round(found.metrics["ops_per_s"].value)
        self.context.report_progress(f"{self.case}: the baseline's peak is {peak:,} requests a second")
        for warning in found.warnings:
            self.context.report_progress(f"{self.case}: while calibrating, {warning}")

    async def run(self, hooks: RunHooks) -> Measurement:
        params = self.params
        if params.share is None:
            return await self._run(hooks, params, params.rate if isinstance(params.rate, int) else None)
        if self.calibrates:
            raise RunFailed(f"the rate of {params.rate} has not been calibrated under the baseline")
        peak = self.context.saved_state[self._peak_key]
        found = await self._run(hooks, params, max(1, round(peak * params.share)))
        return replace(found, derived={**found.derived, "peak_per_s": peak})

    @property
    def _peak_key(self) -> str:
        """Cases that differ only in what leaves the peak alone share one, so that 50% is twice 25%."""
        shape = self.params.model_dump_json(exclude={"rate", "arrivals", "warmup", "duration", "timeout"})
        return "kv peak " + hashlib.sha256((shape + self.context.server.model_dump_json()).encode()).hexdigest()[:12]

    @property
    def _apart(self) -> bool:
        return self.context.load_host is not self.context.host

    @property
    def _usable_cpus(self) -> int:
        """From the facts as found, so that every profile gets as many processes."""
        if self.params.generator_cpus:
            return len(set(parse_cpu_list(self.params.generator_cpus)))
        return max(1, (self.context.load_facts.cpus or 1) - (0 if self._apart else 1))

    def _server(self, hooks: RunHooks | None) -> AbstractAsyncContextManager[valkey.Endpoint]:
        if self.context.server.address:
            return valkey.existing_server(self.context, restart=hooks is not None)
        return valkey.managed_server(
            self.context, self._programs, hooks, tcp=self._apart or self.params.transport == "tcp"
        )

    def _options(self, endpoint: valkey.Endpoint) -> dict[str, object]:
        reach = {"address": endpoint.address, "user": endpoint.user, "password_file": endpoint.password_file}
        return reach | self.params.model_dump(include={"timeout", "keys", "value_size"})

    @contextlib.asynccontextmanager
    async def _loaded(self, endpoint: valkey.Endpoint, action: str) -> AsyncIterator[_Loaded]:
        """On the user's server the keys go again with the block, with labctl or with the link."""
        borrowed = endpoint.job is None and action == "load"
        options = self._options(endpoint) | ({"hold": True, "wait": _SERVER_WAIT_S} if borrowed else {})
        grace_s = round(30 + 5 * _loading_s(self.params)) if borrowed else 1
        async with self._generator.start(self._generator.command(action, options), grace_s) as job:
            told = 0
            while (event := await self._generator.next_event(job, self.params.timeout))["event"] != "server":
                if event["event"] == "loading" and event["percent"] >= told + 20:
                    told = event["percent"]
                    self.context.report_progress(f"{self.case}: loading the keys: {told}%")
            loaded = _Loaded(endpoint, event["info"], event["settings"])
            yield loaded
        if borrowed and (job.running or await job.wait()):
            loaded.warnings.append(
                f"the keys under {PREFIX.decode()} could not be removed from {endpoint.address}; "
                "the next run removes them"
            )

    async def _run(self, hooks: RunHooks, params: KvParams, rate: int | None) -> Measurement:
        """`rate` is None for the peak."""
        processes = params.processes_for(rate, self._usable_cpus)
        options = {"rate": rate, "processes": processes, "seed": self.context.seed}
        options |= params.model_dump(include={"arrivals", "read_percent", "clients", "warmup", "duration"})
        async with self._server(hooks) as endpoint, self._loaded(endpoint, "load") as loaded:
            pid = endpoint.job.pid if endpoint.job else await valkey.find_process(self.context, loaded.info)
            if pid:
                await hooks.verify(pid)
            else:
                loaded.warnings.append(
                    f"the server's process was not found on {self.context.host.name}, so its CPU time is unknown; "
                    "unless it is in a container there, server.address names a machine that the profiles don't touch"
                )
            command = self._generator.command("run", self._options(endpoint) | options, params.generator_cpus)
            result = await self._follow(hooks, command, endpoint, pid, params.warmup)
        metrics = metrics_of(result, params.duration, peak=rate is None)
        product = valkey.product(loaded.info)
        settings = loaded.settings | (valkey.settings_of(self.context.server) if endpoint.job else {})
        return Measurement(
            metrics,
            metrics["ops_per_s"].value,
            (*warnings_of(result, params.duration, rate), *loaded.warnings),
            derived={
                "server": product,
                "transport": "socket" if endpoint.address.startswith("/") else "tcp",
                "processes": processes,
                **({"rate_per_s": rate} if rate else {}),
            },
            identity={
                "server version": f"{product}, build {loaded.info.get('redis_build_id', 'unknown')}",
                "server settings": " ".join(f"{name}={value}" for name, value in sorted(settings.items())),
                "generator": self._generator.build,
            },
        )

    async def _follow(
        self, hooks: RunHooks, command: list[str], endpoint: valkey.Endpoint, pid: int | None, warmup_s: float
    ) -> dict[str, Any]:
        """Run the generator, and give its result."""
        async with self._generator.start(command) as job:
            try:
                while (event := await self._generator.next_event(job, self.params.timeout))["event"] != "result":
                    if event["event"] == "second":
                        latency = event["latency_us"]
                        figures = (event["rate"], latency.get("mean"), latency.get("p99"))
                        hooks.sample(Sample(event["elapsed_s"], event["warmup"], *figures))
                    if event.get("elapsed_s", 0) == warmup_s:
                        await hooks.begin(pid)
                await hooks.end()
                return event
            finally:
                log = f"\n[server]\n{endpoint.job.output}" if endpoint.job else ""
                hooks.keep(quote(*command), job.output + log)
