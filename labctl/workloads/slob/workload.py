"""The slob workload: loading a table for each client, and running their loops side by side."""

import asyncio
import contextlib
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from labctl.errors import RunFailed
from labctl.model.facts import Facts
from labctl.model.results import Sample
from labctl.servers.postgres.endpoint import Endpoint
from labctl.servers.postgres.settings import BLOCK_BYTES, MB, host_memory_bytes
from labctl.units import format_duration
from labctl.workloads.base import Measurement, RunHooks
from labctl.workloads.postgres.dataset import ManagedDataset
from labctl.workloads.postgres.workload import PostgresWorkload, WarmServer, connection_settings
from labctl.workloads.slob import sql
from labctl.workloads.slob.client import ClientStats, SlobClient, stop_clients
from labctl.workloads.slob.metrics import build_measurement, logical_reads_per_s
from labctl.workloads.slob.params import SlobParams

_BLOCKS_PER_MB = MB // BLOCK_BYTES


class SlobWorkload(PostgresWorkload[SlobParams]):
    """Runs SLOB's method on PostgreSQL: each client reads random ranges of its own table, inside the server."""

    kind = "slob"
    params_type = SlobParams
    oldest_version = "12"

    @classmethod
    def scale_for(cls, params: SlobParams, facts: Facts, buffers_bytes: int) -> float:
        """Return the megabytes in each client's table."""
        scale = params.scale_for(params.clients_on(facts) * MB, buffers_bytes, host_memory_bytes(facts))
        if params.work_unit > scale * _BLOCKS_PER_MB:
            raise ValueError(
                f"work_unit is {params.work_unit} blocks, but each client's table has {scale * _BLOCKS_PER_MB}; "
                "lower work_unit, or raise the scale"
            )
        return scale

    @classmethod
    def dataset_for(cls, params: SlobParams, facts: Facts, scale: float) -> ManagedDataset:
        """Return the data set, which has one table for each client."""
        clients = params.clients_on(facts)
        return ManagedDataset(
            f"slob_{clients}x{scale:.0f}", int(clients * scale * MB), load_s=0.5 + clients * scale / 250
        )

    @property
    def clients(self) -> int:
        """The number of connections, each of which runs the loop."""
        return self.params.clients_on(self.context.facts)

    @property
    def _blocks_per_table(self) -> int:
        return int(self.scale * _BLOCKS_PER_MB)

    def server_defaults(self) -> dict[str, str]:
        """Allow enough connections for the clients."""
        return connection_settings(self.clients)

    def session_settings(self) -> dict[str, str]:
        """Force a plain index scan."""
        return sql.SESSION_SETTINGS

    async def load(self, endpoint: Endpoint, progress: Callable[[float], None]) -> None:
        """Create the loop's procedure and each client's table."""
        deadline_s = self.dataset.deadline_s(self.params.timeout)
        async with endpoint.connect(self.dataset.database) as connection:
            await connection.execute(sql.create_procedure())
            for client in range(self.clients):
                await connection.execute(sql.create_table(client, self._blocks_per_table), timeout=deadline_s)
                vacuum = f"VACUUM (FREEZE, ANALYZE) {sql.client_schema(client)}.blocks"
                await connection.execute(vacuum, timeout=deadline_s)
                progress((client + 1) / self.clients)

    async def measure(self, server: WarmServer, hooks: RunHooks) -> Measurement:
        """Run every client's loop through the warm-up and the measured time, and sum their reports."""
        params = self.params
        warmup_s = math.ceil(params.warmup)
        run_s = warmup_s + math.ceil(params.duration)
        call = sql.call_procedure(self._blocks_per_table, params.work_unit, params.update_percent, run_s)
        async with contextlib.AsyncExitStack() as stack:
            clients = await self._connect_clients(server.endpoint, stack)
            # If the server was not found on the host, these ids would name other processes there.
            backend_pids = [client.backend_pid for client in clients] if server.pid else []
            output = ["elapsed_s clients_s passes logical_reads physical_reads"]
            stack.callback(lambda: hooks.save_output(call, "\n".join(output)))
            stack.push_async_callback(stop_clients, clients)
            for client in clients:
                client.start(call, run_s * (params.timeout + 1))

            measured = [ClientStats()] * len(clients)
            elapsed_s = 0.0
            for second in range(run_s):
                in_warmup = second < warmup_s
                if second == warmup_s:
                    await hooks.begin_measurement(server.pid)
                    user_before, kernel_before = await self._cpu_ticks(backend_pids)
                reports = await self._next_reports(clients)
                total = sum(reports, ClientStats())
                elapsed_s += total.seconds / len(clients)
                hooks.sample(Sample(elapsed_s, in_warmup, logical_reads_per_s(reports), total.pass_us))
                output.append(
                    f"{elapsed_s:.3f} {total.seconds:.6f} {total.passes} {total.logical_reads} {total.physical_reads}"
                )
                if not in_warmup:
                    measured = [so_far + report for so_far, report in zip(measured, reports, strict=True)]
            await hooks.end_measurement()
            user_after, kernel_after = await self._cpu_ticks(backend_pids)
            await asyncio.gather(*(client.task for client in clients))
        measurement = build_measurement(
            measured,
            user_after - user_before,
            kernel_after - kernel_before,
            fits_in_buffers=server.fits_in_buffers,
            writes=params.writes,
        )
        return replace(measurement, derived={"clients": self.clients})

    async def _connect_clients(self, endpoint: Endpoint, stack: contextlib.AsyncExitStack) -> list[SlobClient]:
        """Connect each client to its own table, and seed its random numbers. `stack` closes the connections."""
        seeds = random.Random(self.context.seed)
        clients = []
        for number in range(self.clients):
            settings = {**self.session_settings(), "search_path": sql.client_schema(number)}
            connection = await stack.enter_async_context(endpoint.connect(self.dataset.database, settings))
            await connection.execute(f"SELECT setseed({seeds.random():.6f})")
            clients.append(SlobClient(connection))
        return clients

    async def _next_reports(self, clients: Sequence[SlobClient]) -> list[ClientStats]:
        """Wait for one report from each client. Raise RunFailed if that takes longer than `timeout`."""
        try:
            async with asyncio.timeout(self.params.timeout + 1):
                return [await client.next_report() for client in clients]
        except TimeoutError:
            raise RunFailed(
                f"a slob client reported nothing for {format_duration(self.params.timeout)}, so the server hangs; "
                "if it is only slow, raise the workload's timeout"
            ) from None

    async def _cpu_ticks(self, pids: Sequence[int]) -> tuple[int, int]:
        """Return the clock ticks that these processes have spent in user mode and in the kernel."""
        if not pids:
            return 0, 0
        command = ["cat", *(f"/proc/{pid}/stat" for pid in pids)]
        result = await self.context.host.run(command, check=False, label="read the backends' CPU time")
        # After the process's name, which ends with ")", utime is the 12th field and stime the 13th.
        rows = [line.rpartition(")")[2].split() for line in result.stdout.splitlines()]
        return sum(int(row[11]) for row in rows), sum(int(row[12]) for row in rows)


WORKLOAD = SlobWorkload
