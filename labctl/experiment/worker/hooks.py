"""One run, from its workload's side: what it may ask for, and what it hands in."""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import replace

from labctl.errors import RunFailed
from labctl.experiment.worker import validity
from labctl.experiment.worker.collectors import cpu
from labctl.experiment.worker.progress import ProgressLog
from labctl.hosts.host import Host
from labctl.model.results import Metric, Run, Sample
from labctl.toggles.switcher import ProfileSwitcher
from labctl.workloads.base import Measurement


class RecordingHooks:
    """A `Trial`. With no run's id, as in a calibration, it stores nothing."""

    def __init__(
        self, custody: ProfileSwitcher, machines: Sequence[Host], journal: ProgressLog, run: int | None
    ) -> None:
        self._custody, self._machines, self._journal, self._run = custody, machines, journal, run
        self._server_pid: int | None = None
        self._before: list[cpu.CpuSnapshot] = []
        self._windows: list[cpu.CpuUsage | None] = []
        self._trend = validity.Trend()
        self._verified = False
        self.command = self.output = ""

    def wrap(self, argv: Sequence[str]) -> list[str]:
        return self._custody.wrap(argv)

    async def verify(self, pid: int) -> None:
        await self._custody.verify_process(pid)
        self._verified = True
        if self._run:
            self._journal.advance(step="warming up", verified=True)

    async def begin(self, server_pid: int | None) -> None:
        self._server_pid = server_pid
        self._before = await self._read()
        if self._run:
            self._journal.advance(step="measuring", verified=True)

    def sample(self, sample: Sample) -> None:
        if self._run:
            self._trend.add(sample)
            self._journal.recorder.add_samples(self._run, [sample], time.time())

    async def end(self) -> None:
        if self._before:
            pairs = zip(self._before, await self._read(), (self._server_pid, None), strict=False)
            self._windows = [cpu.window(*pair) for pair in pairs]

    def keep(self, command: str, output: str) -> None:
        self.command, self.output = command, output

    def finished(self, run: Run, measurement: Measurement) -> Run:
        """The run with its figures, the host's side of them, and the doubts about them."""
        headline, first = next(iter(measurement.metrics.items()))
        if not math.isfinite(first.value):
            raise RunFailed(f"{headline} came to {first.value}, which is no figure")
        if not self._verified and self.wrap(["true"]) != ["true"]:
            raise RunFailed("the process toggles were not verified in any process, so the figure is not kept")
        params = {**run.params, **measurement.derived}
        metrics, warnings = dict(measurement.metrics), [*measurement.warnings, *self._trend.warnings()]
        own, load = (*self._windows, None, None)[:2]
        if own:
            metrics = {**metrics, **own.metrics(measurement.operations_per_s), **metrics}
            warnings += validity.host_warnings(own, int(params.get("clients") or params.get("connections") or 1))
        if load:
            metrics["load_host_busy_percent"] = Metric(round(load.mean("busy"), 3), "lower")
            warnings += validity.load_host_warnings(load)
        return replace(
            run,
            status="ok",
            error=None,
            headline=headline,
            metrics=metrics,
            warnings=tuple(warnings),
            params=params,
            identity=measurement.identity,
        )

    async def _read(self) -> list[cpu.CpuSnapshot]:
        return list(await asyncio.gather(*map(cpu.read, self._machines)))
