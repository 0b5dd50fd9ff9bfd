"""Running the queries in turn over one connection, with a sample each second."""

import asyncio
import hashlib
import statistics
import time
from collections.abc import Callable
from typing import Any

from labctl.errors import RunFailed
from labctl.model.results import Sample
from labctl.servers.postgres.endpoint import Connection, database_errors, describe_error
from labctl.units import format_duration

_QUERY_CANCELED = "57014"  # the SQLSTATE of a statement timeout


class QueryRunner:
    """Runs passes over a set of queries, and records their times, results and plans."""

    def __init__(
        self, connection: Connection, queries: dict[str, str], timeout_s: float, on_sample: Callable[[Sample], None]
    ) -> None:
        self.results: dict[str, set[str]] = {name: set() for name in queries}
        """The row counts and checksums that each query gave. A deterministic query has one."""
        self._connection = connection
        self._queries = queries
        self._timeout_s = timeout_s
        self._on_sample = on_sample
        self._output_lines: list[str] = []
        self._in_warmup = True
        self._started_at = self._sampled_at = time.monotonic()
        self._times_since_sample: list[float] = []

    @property
    def output(self) -> str:
        """The run's raw output: the plans, then the times of each pass."""
        return "\n".join(self._output_lines)

    async def plan_digests(self) -> dict[str, str]:
        """Explain each query, and return a digest of each plan for the run's identity."""
        digests = {}
        for name, query in self._queries.items():
            plan = "\n".join(row[0] for row in await self._fetch(name, f"EXPLAIN (COSTS OFF) {query}"))
            digests[f"{name} plan"] = hashlib.sha256(plan.encode()).hexdigest()[:12]
            self._output_lines.append(f"plan of {name}:\n{plan}\n")
        return digests

    async def run_passes(self, seconds: float) -> dict[str, list[float]]:
        """Run complete passes over the queries until `seconds` have gone by. Return each query's times."""
        times: dict[str, list[float]] = {name: [] for name in self._queries}
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            for name, query in self._queries.items():
                times[name].append(await self._time_query(name, query))
            phase = "warm-up" if self._in_warmup else "measured"
            last_pass = " ".join(f"{name}={query_times[-1]:.6f}" for name, query_times in times.items())
            self._output_lines.append(f"{phase}: {last_pass}")
        return times

    def end_warmup(self) -> None:
        """Record the warm-up's last sample. Later ones count as measured."""
        self.record_sample()
        self._in_warmup = False

    async def sample_each_second(self) -> None:
        """Record a sample a second after the last one, until cancelled."""
        while True:
            await asyncio.sleep(self._sampled_at + 1 - time.monotonic())
            if time.monotonic() >= self._sampled_at + 1:
                self.record_sample(even_if_idle=True)

    def record_sample(self, *, even_if_idle: bool = False) -> None:
        """Record the queries that have finished since the last sample, if there are any."""
        now, times = time.monotonic(), self._times_since_sample
        if not times and not even_if_idle:
            return
        # The last interval of a phase can be far shorter than the query that ended in it.
        interval_s = max(now - self._sampled_at, min(1, sum(times)))
        latency_us = 1e6 * statistics.fmean(times) if times else None
        self._on_sample(Sample(now - self._started_at, self._in_warmup, len(times) / interval_s, latency_us))
        self._sampled_at, self._times_since_sample = now, []

    async def _time_query(self, name: str, query: str) -> float:
        """Run one query, record its result, and return the seconds that it took in the server."""
        ((seconds, rows, checksum),) = await self._fetch(name, "SELECT * FROM labctl_time($1)", query)
        if seconds <= 0:
            raise RunFailed(f"{name} took {seconds} s, so the host's clock was set back; wait until it is steady")
        self._times_since_sample.append(seconds)
        self.results[name].add(f"{rows} rows, {int(checksum) % 2**32:08x}")
        return float(seconds)

    async def _fetch(self, name: str, statement: str, *arguments: str) -> Any:
        """Return a statement's rows. An error in the statement becomes a RunFailed that names the query."""
        try:
            return await self._connection.fetch(statement, *arguments, timeout=self._timeout_s + 5)
        except database_errors() as error:
            if isinstance(error, OSError) or self._connection.is_closed():
                raise
            if getattr(error, "sqlstate", "") == _QUERY_CANCELED:
                limit = format_duration(self._timeout_s)
                raise RunFailed(f"{name} was cancelled; if it needs over {limit}, raise timeout") from error
            raise RunFailed(f"{name}: {describe_error(error)}") from error
