"""The worker's hold on one machine: the connection, the lock and the sampler."""

import asyncio
import contextlib
import time

from labctl.errors import HostError, Unreachable
from labctl.experiment.worker.progress import ProgressLog
from labctl.hosts.host import Host
from labctl.hosts.job import Job
from labctl.hosts.lock import HostBusy, host_lock
from labctl.hosts.sampler import sample_cores
from labctl.hosts.transport import link_timeout
from labctl.units import duration_setting, format_duration


def reconnect_timeout() -> float:
    """How long a lost host is waited for. The default outlasts the lease, whose reboot may bring the host back."""
    return duration_setting("LABCTL_PATIENCE", "45m")


class HostConnection:
    def __init__(self, host: Host, owner: str, journal: ProgressLog) -> None:
        self.host = host
        self._owner, self._journal = owner, journal
        self._held = contextlib.AsyncExitStack()
        self._lock: Job | None = None
        self._sampler: asyncio.Task[None] | None = None

    async def connect_and_lock(self, patience: float) -> None:
        """Make a new connection and hold the machine, trying for up to `patience` seconds."""
        deadline, pause = time.monotonic() + patience, 0.5
        while True:
            # Closing first ends the old jobs at once, where a dead link would make each wait for its time-out.
            await self.release()
            try:
                await self.host.connect()
                return await self.hold()
            except Unreachable as error:
                if time.monotonic() + pause > deadline:
                    waited = f" (tried for {format_duration(patience)})" if patience else ""
                    raise HostError(f"{error}{waited}") from error
            await asyncio.sleep(pause)
            pause = min(pause * 2, 15)

    async def hold(self) -> None:
        """Take the lock and start the sampler, unless they are there. A reboot ends both."""
        if self.holding:
            return
        await self._let_go()
        # What this worker or its dead forerunner left there ends when its guard misses the heartbeat.
        deadline = time.monotonic() + 2 * link_timeout()
        holder, part = f"{self._owner} as {self.host.name}", ""
        while not self.holding:
            try:
                self._lock = await self._held.enter_async_context(host_lock(self.host, holder, part))
            except HostBusy as busy:
                if not busy.holder.startswith(self._owner) or time.monotonic() > deadline:
                    raise
                if busy.holder == holder or part:
                    await asyncio.sleep(1)
                else:
                    part = f":{self.host.name}"  # this experiment has the machine under another name too
        self._sampler = asyncio.create_task(self._sample())

    @property
    def holding(self) -> bool:
        return self._lock is not None and self._lock.running

    async def is_connected(self) -> bool:
        """Whether the link answers and has never been given up."""
        try:
            await self.host.run("true", timeout=link_timeout())
        except Unreachable:
            return False
        return self.holding

    async def release(self) -> None:
        await self.host.close()
        await self._let_go()

    async def _let_go(self) -> None:
        if self._sampler:
            self._sampler.cancel()
        self._lock = self._sampler = None
        await self._held.aclose()

    async def _sample(self) -> None:
        with contextlib.suppress(HostError):
            async with contextlib.aclosing(sample_cores(self.host)) as samples:
                async for sample in samples:
                    self._journal.cores(self.host.name, sample)
