"""The slob workload: a backend for each client, and what is made of their reports."""

import asyncio
import contextlib
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from labctl.errors import RunFailed
from labctl.hosts.facts.read import Facts
from labctl.model.results import Metric, Sample
from labctl.servers.postgres.endpoint import Connection, Endpoint
from labctl.servers.postgres.settings import BLOCK_BYTES, MB, memory_of
from labctl.units import format_duration
from labctl.workloads.base import Measurement, RunHooks
from labctl.workloads.postgres.dataset import Dataset
from labctl.workloads.postgres.params import SizedParams
from labctl.workloads.postgres.workload import PostgresWorkload, WarmServer
from labctl.workloads.slob import sql
from labctl.workloads.slob.sql import ClientStats

_BLOCKS_PER_MB = MB // BLOCK_BYTES
_KERNEL_PERCENT = 5


class SlobParams(SizedParams):
    """`scale` is the megabytes in each client's table."""

    work_unit: int = Field(256, ge=1, le=1_000_000)
    update_percent: float = Field(0, ge=0, le=100)

    @property
    def writes(self) -> bool:
        return self.update_percent > 0


class Slob(PostgresWorkload[SlobParams]):
    kind = "slob"
    params_type = SlobParams
    unit = "reads/s"
    oldest = "12"

    @classmethod
    def scale_for(cls, params: SlobParams, facts: Facts, buffers: int) -> float:
        scale = params.scale_for(params.clients_on(facts) * MB, buffers, memory_of(facts))
        if params.work_unit > scale * _BLOCKS_PER_MB:
            raise ValueError(
                f"work_unit is {params.work_unit} blocks, but each client's table has {scale * _BLOCKS_PER_MB}; "
                "lower it, or raise the scale"
            )
        return scale

    @classmethod
    def dataset_for(cls, params: SlobParams, facts: Facts, scale: float) -> Dataset:
        clients = params.clients_on(facts)
        return Dataset(f"slob_{clients}x{scale:.0f}", int(clients * scale * MB), 0.5 + clients * scale / 250)

    @property
    def clients(self) -> int:
        return self.params.clients_on(self.context.facts)

    @property
    def _blocks(self) -> int:
        return int(self.scale * _BLOCKS_PER_MB)

    def server_defaults(self) -> dict[str, str]:
        return {"max_connections": str(max(100, self.clients + 20))}

    async def load(self, endpoint: Endpoint, progress: Callable[[float], None]) -> None:
        deadline_s = self.dataset.deadline_s(self.params.timeout)
        async with endpoint.connect(self.dataset.database) as connection:
            await connection.execute(f"CREATE SCHEMA slob; {sql.PROCEDURE}")
            for client in range(self.clients):
                await connection.execute(sql.table(client, self._blocks), timeout=deadline_s)
                await connection.execute(f"VACUUM (FREEZE, ANALYZE) {sql.schema(client)}.blocks", timeout=deadline_s)
                progress((client + 1) / self.clients)

    async def measure(self, ready: WarmServer, hooks: RunHooks) -> Measurement:
        params, seeds = self.params, random.Random(self.context.seed)
        warmup, duration = math.ceil(params.warmup), math.ceil(params.duration)
        call = sql.call(self._blocks, params.work_unit, params.update_percent, warmup + duration)
        async with contextlib.AsyncExitStack() as stack:
            clients = []
            for number in range(self.clients):
                session = {**sql.SESSION, "search_path": sql.schema(number)}
                connection = await stack.enter_async_context(ready.endpoint.connect(self.dataset.database, session))
                await connection.execute(f"SELECT setseed({seeds.random():.6f})")
                clients.append(_Client(connection))
            pids = [it.pid for it in clients] if ready.server_pid else []
            lines = ["elapsed_s clients_s passes logical_reads physical_reads"]
            stack.callback(lambda: hooks.keep(call, "\n".join(lines)))
            stack.push_async_callback(_stop, clients)
            for client in clients:
                client.start(call, (warmup + duration) * (params.timeout + 1))

            totals, elapsed_s = [ClientStats()] * len(clients), 0.0
            for second in range(warmup + duration):
                if second == warmup:
                    await hooks.begin(ready.server_pid)
                    before = await self._cpu_ticks(pids)
                slices = await self._next_slices(clients)
                every = sum(slices, ClientStats())
                elapsed_s += every.seconds / len(clients)
                hooks.sample(Sample(elapsed_s, second < warmup, _rate(slices), 1e6 * every.seconds / every.passes))
                lines.append(f"{elapsed_s:.3f} {every.seconds:.6f} {every.passes} {every.logical} {every.physical}")
                if second >= warmup:
                    totals = [total + it for total, it in zip(totals, slices, strict=True)]
            await hooks.end()
            user, system = (now - then for now, then in zip(await self._cpu_ticks(pids), before, strict=True))
            await asyncio.gather(*(it.task for it in clients))
        result = judge(totals, user, system, cached=ready.cached, writes=params.writes)
        return replace(result, derived={"clients": self.clients})

    async def _next_slices(self, clients: Sequence["_Client"]) -> list[ClientStats]:
        try:
            async with asyncio.timeout(self.params.timeout + 1):
                return [await it.next_slice() for it in clients]
        except TimeoutError:
            raise RunFailed(
                f"a slob client reported nothing for {format_duration(self.params.timeout)}, so the server hangs; "
                "if it is only slow, raise the workload's timeout"
            ) from None

    async def _cpu_ticks(self, pids: Sequence[int]) -> tuple[int, int]:
        """The backends' time in user mode and in the kernel."""
        if not pids:
            return 0, 0
        command = ["cat", *(f"/proc/{pid}/stat" for pid in pids)]
        result = await self.context.host.run(command, check=False, label="read the backends' CPU time")
        rows = [line.rpartition(")")[2].split() for line in result.stdout.splitlines()]
        return sum(int(row[11]) for row in rows), sum(int(row[12]) for row in rows)


class _Client:
    task: "asyncio.Task[object]"

    def __init__(self, connection: Connection) -> None:
        self.pid: int = connection.get_server_pid()
        self._connection = connection
        self._slices: asyncio.Queue[ClientStats | None] = asyncio.Queue()

    def start(self, call: str, timeout_s: float) -> None:
        def heard(_: Connection, message: Any) -> None:
            if found := sql.parse_client_stats(message.message):
                self._slices.put_nowait(found)

        self._connection.add_log_listener(heard)
        self.task = asyncio.create_task(self._connection.execute(call, timeout=timeout_s))
        self.task.add_done_callback(lambda _: self._slices.put_nowait(None))

    def abandon(self) -> None:
        """The loop ends at its next message. Waiting for each of many hung backends to confirm would take minutes."""
        if not self.task.done():
            self.task.cancel()
            self._connection.terminate()

    async def next_slice(self) -> ClientStats:
        if (found := await self._slices.get()) is None:
            self.task.result()
            raise RunFailed("a slob client's loop ended early")
        return found


async def _stop(clients: Sequence[_Client]) -> None:
    for client in clients:
        client.abandon()
    await asyncio.gather(*(it.task for it in clients), return_exceptions=True)


def _rate(slices: Sequence[ClientStats]) -> float:
    """Each client's reads go by its own clock."""
    return sum(it.logical / it.seconds for it in slices)


def judge(totals: Sequence[ClientStats], user: int, system: int, *, cached: bool, writes: bool) -> Measurement:
    """From each client's measured time, and all of their CPU ticks."""
    every = sum(totals, ClientStats())
    if every.logical < every.passes or every.physical < 0:
        raise RunFailed("the server did not count its block reads; set track_counts = on")
    metrics = {
        "logical_reads_per_s": Metric(_rate(totals), "higher"),
        "physical_reads_per_s": Metric(sum(it.physical / it.seconds for it in totals), "lower"),
        "latency_mean_us": Metric(1e6 * every.seconds / every.passes, "lower"),
    }
    warnings = []
    # Updates also touch the visibility and free-space maps, which are not prewarmed.
    if cached and every.physical > writes * every.logical / 1000:
        warnings.append(
            f"physical reads: {every.physical:,} blocks were not in shared buffers, though the data should fit; "
            "lengthen the warm-up, or raise shared_buffers"
        )
    if user + system > 0:
        kernel = metrics["server_kernel_percent"] = Metric(100 * system / (user + system), "lower")
        if cached and not writes and kernel.value > _KERNEL_PERCENT and system > 5:
            warnings.append(
                f"kernel time: the backends spent {kernel.value:.0f}% of their time in the kernel, where a cached run "
                "spends none; lengthen the warm-up, and check that the host's clock source needs no system call"
            )
    return Measurement(metrics, _rate(totals), tuple(warnings))
