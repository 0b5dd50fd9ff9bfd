"""Running the queries in turn over one connection, with a sample each second."""

import asyncio
import hashlib
import statistics
import time
from typing import Any

from labctl.errors import RunFailed
from labctl.model.results import Sample
from labctl.servers.postgres.endpoint import Connection, database_errors, describe
from labctl.units import format_duration
from labctl.workloads.base import RunHooks

_CANCELLED = "57014"


class QueryRunner:
    def __init__(self, connection: Connection, texts: dict[str, str], timeout_s: float, hooks: RunHooks) -> None:
        self.results: dict[str, set[str]] = {name: set() for name in texts}
        self._connection, self._texts, self._timeout_s, self._trial = connection, texts, timeout_s, hooks
        self._lines: list[str] = []
        self._warming = True
        self._start = self._sampled = time.monotonic()
        self._recent: list[float] = []

    @property
    def output(self) -> str:
        return "\n".join(self._lines)

    async def plans(self) -> dict[str, str]:
        """A digest of each."""
        digests = {}
        for name, text in self._texts.items():
            plan = "\n".join(row[0] for row in await self._ask(name, f"EXPLAIN (COSTS OFF) {text}"))
            digests[f"{name} plan"] = hashlib.sha256(plan.encode()).hexdigest()[:12]
            self._lines.append(f"plan of {name}:\n{plan}\n")
        return digests

    async def run(self, seconds: float) -> dict[str, list[float]]:
        """Whole passes until the time is up. Gives each query's times."""
        times: dict[str, list[float]] = {name: [] for name in self._texts}
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            for name, text in self._texts.items():
                ((took, rows, checksum),) = await self._ask(name, "SELECT * FROM labctl_time($1)", text)
                if took <= 0:
                    raise RunFailed(f"{name} took {took} s: the host's clock was set back; let it settle first")
                times[name].append(took)
                self._recent.append(took)
                self.results[name].add(f"{rows} rows, {int(checksum) % 2**32:08x}")
            phase = "warm-up" if self._warming else "measured"
            self._lines.append(f"{phase}: " + " ".join(f"{name}={values[-1]:.6f}" for name, values in times.items()))
        return times

    def end_warmup(self) -> None:
        self.sample()
        self._warming = False

    async def tick(self) -> None:
        while True:
            await asyncio.sleep(self._sampled + 1 - time.monotonic())
            if time.monotonic() >= self._sampled + 1:
                self.sample(even_if_idle=True)

    def sample(self, *, even_if_idle: bool = False) -> None:
        now, done = time.monotonic(), self._recent
        if done or even_if_idle:
            # The last piece of a phase can be far shorter than the query that ended in it.
            rate = len(done) / max(now - self._sampled, min(1, sum(done)))
            latency_us = 1e6 * statistics.fmean(done) if done else None
            self._trial.sample(Sample(now - self._start, self._warming, rate, latency_us))
            self._sampled, self._recent = now, []

    async def _ask(self, name: str, statement: str, *arguments: str) -> Any:
        try:
            return await self._connection.fetch(statement, *arguments, timeout=self._timeout_s + 5)
        except database_errors() as error:
            if isinstance(error, OSError) or self._connection.is_closed():
                raise
            if getattr(error, "sqlstate", "") == _CANCELLED:
                limit = format_duration(self._timeout_s)
                raise RunFailed(f"{name} was cancelled; if it needs over {limit}, raise timeout") from error
            raise RunFailed(f"{name}: {describe(error)}") from error
