"""The worker's connection to one machine, with that machine's lock and CPU sampler."""

import asyncio
import contextlib
import time

from labctl.errors import HostError, Unreachable
from labctl.experiment.worker.progress import ProgressLog
from labctl.hosts.host import Host
from labctl.hosts.job import Job
from labctl.hosts.lock import LockTaken, host_lock
from labctl.hosts.retry import retry
from labctl.hosts.sampler import sample_cores
from labctl.hosts.transport import link_timeout
from labctl.units import duration_setting


def reconnect_timeout() -> float:
    """Return how many seconds the worker waits for a lost host.

    The default is longer than the lease, because the reboot at the end of a lease may bring the host back.
    """
    return duration_setting("LABCTL_PATIENCE", "45m")


class HostConnection:
    """A connection that holds the machine's lock and samples its CPUs for as long as it is open."""

    def __init__(self, host: Host, owner: str, progress: ProgressLog) -> None:
        self.host = host
        self._owner = owner
        self._progress = progress
        self._exit_stack = contextlib.AsyncExitStack()
        self._lock: Job | None = None
        self._sampler: asyncio.Task[None] | None = None

    async def connect_and_lock(self, timeout_s: float) -> None:
        """Make a new connection and take the lock. Raise ReconnectFailed if that fails for `timeout_s`."""

        async def attempt() -> None:
            # Closing first ends the old jobs at once. On a dead link, each would wait for its time-out.
            await self.close()
            await self.host.connect()
            await self.acquire_lock()

        await retry(attempt, timeout_s)

    async def acquire_lock(self) -> None:
        """Take the lock and start the sampler, unless they are running already. A reboot ends both."""
        if self.has_lock:
            return
        await self._release_lock()
        # A lock left by this experiment's earlier connection or worker ends when its heartbeat times out.
        deadline = time.monotonic() + 2 * link_timeout()
        holder, suffix = f"{self._owner} as {self.host.name}", ""
        while not self.has_lock:
            try:
                self._lock = await self._exit_stack.enter_async_context(host_lock(self.host, holder, suffix))
            except LockTaken as busy:
                if not busy.holder.name.startswith(self._owner) or time.monotonic() > deadline:
                    raise
                if busy.holder.name == holder or suffix:
                    await asyncio.sleep(1)
                else:
                    # This experiment already holds the machine under another host name, so take a second lock.
                    suffix = f":{self.host.name}"
        self._sampler = asyncio.create_task(self._store_core_samples())

    @property
    def has_lock(self) -> bool:
        """Whether the lock is still held. It ends with the connection."""
        return self._lock is not None and self._lock.running

    async def is_connected(self) -> bool:
        """Return True if the host answers now, and the connection has not been lost since the lock was taken."""
        try:
            await self.host.run("true", timeout=link_timeout())
        except Unreachable:
            return False
        return self.has_lock

    async def close(self) -> None:
        """Close the connection, which releases the lock and stops the sampler."""
        await self.host.close()
        await self._release_lock()

    async def _release_lock(self) -> None:
        if self._sampler:
            self._sampler.cancel()
        self._lock = self._sampler = None
        await self._exit_stack.aclose()

    async def _store_core_samples(self) -> None:
        with contextlib.suppress(HostError):
            async with contextlib.aclosing(sample_cores(self.host)) as samples:
                async for sample in samples:
                    self._progress.add_core_sample(self.host.name, sample)
