"""One run of the user's commands: set up, verify, measure, tear down."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Callable

from labctl.errors import CommandFailed, RunFailed
from labctl.hosts.facts.read import Facts
from labctl.hosts.job import Job
from labctl.hosts.shell import quote
from labctl.model.results import Metric
from labctl.servers.process import pinned
from labctl.servers.spec import ServerSpec, pinning_refusals
from labctl.text import last_lines
from labctl.units import format_duration
from labctl.workloads.base import Measurement, Requirements, RunHooks, Workload
from labctl.workloads.command.output import OutputReader
from labctl.workloads.command.params import CommandParams

_MARK = "--labctl-command--"
_BASH = ("bash", "-e", "-o", "pipefail", "-c")

# The shell that will start the benchmark waits to be verified first, and stays afterwards, so that even the
# shortest command is checked beforehand and has its CPU time read. USR1 lets it go.
_RUN = f"""
sleep 99999999 & gate=$!
trap 'kill -KILL $gate' USR1
echo {_MARK}
{{ wait $gate; wait $gate; }} 2>/dev/null
TIMEFORMAT=$'\\n{_MARK} %3R'
time {" ".join(_BASH)} "$1" run
echo {_MARK} $?
exec sleep 99999999
"""

# Holds whatever `setup` left in the background until the run is over. The guard ends it with a signal that means
# nothing to other programs and that they are made to ignore. So `teardown` finds them running, and runs even when
# labctl has died.
_END = "RTMIN+9"
_SURROUND = f"""
trap 'kill $waited 2>/dev/null; {" ".join(_BASH)} "$2" teardown; exit' {_END}
(trap '' {_END}; exec {" ".join(_BASH)} "$1" setup) & waited=$!
wait $waited
printf '\\n%s\\n' "{_MARK} $?"
sleep 99999999 >/dev/null 2>&1 & waited=$!
wait $waited
"""


def _is_output(line: str) -> bool:
    return not line.startswith(_MARK)


async def _next_mark(job: Job, what: str, read: Callable[[str], None] = lambda line: None) -> str:
    """What follows the next mark. The lines before it go to `read`."""
    async for line in job.lines():
        if not _is_output(line):
            return line.removeprefix(_MARK).strip()
        read(line)
    raise RunFailed(f"{what} was cut short ({await job.wait()}): {last_lines(job.output)}")


class CommandWorkload(Workload[CommandParams]):
    kind = "command"
    params_type = CommandParams
    unit = "ops/s"

    @classmethod
    def needs(
        cls, params: CommandParams, server: ServerSpec, facts: Facts, *, process_toggles: bool, load_host: bool
    ) -> Requirements:
        refusals = list(pinning_refusals("server.cpus", server.cpus, facts))
        if not load_host:
            refusals += pinning_refusals("generator_cpus", params.generator_cpus, facts)
        if process_toggles and load_host and not (params.setup and params.server_pid):
            refusals.append(
                "with a load host, process toggles reach only what `setup` starts; "
                "start the server there, and give `server_pid` so that they can be verified"
            )
        if params.warmup and not params.metrics:
            refusals.append("a command without `metrics` is timed whole, so it has no warm-up; set `warmup = 0`")
        return Requirements(params.warmup + params.duration, refusals=tuple(refusals))

    async def prepare(self) -> None:
        if self.params.prepare:
            self.context.report_progress(f"{self.case}: running `prepare`")
            await self.context.host.complete(
                self._argv(*_BASH, self.params.prepare, "prepare"), label=self.params.prepare
            )

    async def run(self, hooks: RunHooks) -> Measurement:
        jobs: dict[str, Job] = {}
        try:
            async with self._surrounded(hooks, jobs):
                return await self._measure(hooks, jobs)
        finally:
            outputs = [f"[{name}]\n{job.output}" if len(jobs) > 1 else job.output for name, job in jobs.items()]
            variables = [f"{name}={value}" for name, value in self._variables().items()]
            hooks.keep(quote("env", *variables, *_BASH, self.params.run), "\n".join(outputs))

    @property
    def _apart(self) -> bool:
        return self.context.load_host is not self.context.host

    def _variables(self) -> dict[str, object]:
        params = self.params
        return {
            "LABCTL_WARMUP": math.ceil(params.warmup),
            "LABCTL_DURATION": math.ceil(params.duration),
            "LABCTL_SECONDS": math.ceil(params.warmup) + math.ceil(params.duration),
            "LABCTL_CLIENTS": params.clients,
            "LABCTL_VARIANT": params.variant,
            "LABCTL_SEED": self.context.seed,
            **params.env,
        }

    def _argv(self, *words: str, cpus: str | None = None) -> list[str]:
        """In the login's home, which is where SSH starts, so that `local` behaves as any other host does."""
        variables = [f"{name}={value}" for name, value in self._variables().items()]
        return ["sh", "-c", 'cd 2>/dev/null; exec "$@"', "sh", *pinned(cpus, ["env", *variables, *words])]

    @contextlib.asynccontextmanager
    async def _watchdog(self, what: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.params.limit_s):
                yield
        except TimeoutError:
            limit = format_duration(self.params.limit_s)
            raise RunFailed(f"{what} had not ended after {limit}; if it needs longer, raise `timeout`") from None

    @contextlib.asynccontextmanager
    async def _surrounded(self, hooks: RunHooks, jobs: dict[str, Job]) -> AsyncIterator[None]:
        params = self.params
        if not (params.setup or params.teardown or self._apart):
            yield
            return
        argv = self._argv(
            "bash", "-c", _SURROUND, "labctl", params.setup, params.teardown, cpus=self.context.server.cpus
        )
        async with self.context.host.start(
            hooks.wrap(argv),
            signal=_END,
            grace_s=math.ceil(params.limit_s),
            keep=_is_output,
            label=params.setup or ":",
        ) as job:
            jobs["setup and teardown"] = job
            async with self._watchdog("`setup`"):
                if (status := await _next_mark(job, "`setup`")) != "0":
                    raise RunFailed(f"`setup` failed ({status}): {last_lines(job.output)}")
            yield
        if job.running or await job.wait():
            raise RunFailed(f"`teardown` failed or ran out of time: {last_lines(job.output)}")

    async def _server_pid(self) -> int:
        try:
            found = await self.context.host.output(
                self._argv(*_BASH, self.params.server_pid), label=self.params.server_pid
            )
        except CommandFailed as error:
            raise RunFailed(f"`server_pid` found no server: {error}") from error
        if not (found.strip().isascii() and found.strip().isdecimal()):
            raise RunFailed(f"`server_pid` must print one process id, but printed: {last_lines(found)}")
        return int(found)

    async def _measure(self, hooks: RunHooks, jobs: dict[str, Job]) -> Measurement:
        params, load_host = self.params, self.context.load_host
        server = await self._server_pid() if params.server_pid else None
        argv = self._argv("bash", "-c", _RUN, "labctl", params.run, cpus=params.generator_cpus)
        async with load_host.start(argv if self._apart else hooks.wrap(argv), keep=_is_output, label=params.run) as job:
            jobs["run"] = job
            async with self._watchdog("starting the command"):
                await _next_mark(job, "the command")
            await hooks.verify(server or (jobs["setup and teardown"] if self._apart else job).pid)
            # What `setup` started is no descendant of `run`, whose CPU time would then be the client's alone.
            worker = server or (None if self._apart or params.setup else job.pid)
            measurement = await self._follow(job, hooks, worker)
            if server and not await self._lives(server):
                raise RunFailed(f"the server (process {server}) died during the run")
            await hooks.end()
            return measurement

    async def _lives(self, pid: int) -> bool:
        alive = f"grep -qs '^State:.[^ZX]' /proc/{pid}/status"
        return not (await self.context.host.run(alive, check=False)).status

    async def _follow(self, job: Job, hooks: RunHooks, worker: int | None) -> Measurement:
        """Let the command go, and read it to its end."""
        params, reader = self.params, OutputReader(self.params)
        if not params.warmup:
            await hooks.begin(worker)
        await self.context.load_host.run(f"kill -USR1 {job.pid}", label="start the command")
        start = time.monotonic()

        def read(line: str) -> None:
            elapsed = time.monotonic() - start
            # A line that tells of the warm-up's last second comes just after that second.
            warmup = bool(params.warmup) and elapsed < params.warmup + min(0.5, params.duration / 4)
            if sample := reader.read(line, elapsed, warmup=warmup):
                hooks.sample(sample)

        reading = asyncio.create_task(_next_mark(job, "the command", read))
        try:
            async with self._watchdog("the command"):
                early = bool(params.warmup and (await asyncio.wait([reading], timeout=params.warmup))[0])
                if params.warmup and not early:
                    await hooks.begin(worker)
                seconds = await reading
                status = await _next_mark(job, "the command")
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)
        if status != "0":
            raise RunFailed(f"the command failed ({status}): {last_lines(job.output)}")
        if early:
            raise RunFailed(f"the command ended after {seconds} s, within its warm-up; shorten `warmup`")
        if sample := reader.flush(time.monotonic() - start, warmup=False):
            hooks.sample(sample)
        metrics = reader.metrics() or {"elapsed_s": Metric(float(seconds.replace(",", ".")), "lower")}
        held_back = params.sample and params.warmup >= 5 and not reader.sampled_in_warmup
        warning = (
            "no sample came during the warm-up, so the command may hold its output back, and warm-up lines may "
            "have been counted; run it under `stdbuf -oL`"
        )
        return Measurement(metrics, reader.rate, (warning,) if held_back else ())
