"""The limit that `--max-changed` puts on how many hosts are changed or drained at a time."""

import asyncio
from collections.abc import Iterable

from labctl.errors import HostError
from labctl.model.experiment import HostRecord


class ChangeSlots:
    """Gives hosts their turns, in the order in which they ask.

    A host that ends unrestored or drained keeps its slot. Otherwise one fault could take a whole fleet out of service.
    """

    def __init__(self, limit: int | None, hosts: Iterable[HostRecord] = ()) -> None:
        """Those of `hosts` that an earlier worker left changed or drained have a slot already."""
        out_of_service = [record for record in hosts if not record.restored or record.drained]
        self._limit = limit
        self._active = {record.host for record in out_of_service if record.status == "running"}
        self._stuck = {record.host for record in out_of_service if record.status != "running"}
        self._queue: list[str] = []
        self._changed = asyncio.Condition()

    def must_wait(self, host: str) -> bool:
        """Return True if the host can't have a slot now."""
        if self._limit is None or host in self._active:
            return False
        is_next = not self._queue or self._queue[0] == host
        return not is_next or len(self._active | self._stuck) >= self._limit

    async def acquire(self, host: str) -> None:
        """Wait for a slot. Raise HostError if hosts that were not restored hold them all."""
        async with self._changed:
            self._queue.append(host)
            try:
                await self._changed.wait_for(lambda: not self.must_wait(host) or self._all_stuck())
                if self.must_wait(host):
                    raise HostError(
                        f"{host} was left alone: --max-changed is {self._limit}, and labctl could not put "
                        f"{', '.join(sorted(self._stuck))} back into service"
                    )
                self._active.add(host)
            finally:
                self._queue.remove(host)
                self._changed.notify_all()

    async def release(self, host: str, *, back_in_service: bool) -> None:
        """End a host's turn. Its slot is free again only if it is back in service."""
        async with self._changed:
            self._active.discard(host)
            if not back_in_service:
                self._stuck.add(host)
            self._changed.notify_all()

    def _all_stuck(self) -> bool:
        return self._limit is not None and len(self._stuck) >= self._limit
