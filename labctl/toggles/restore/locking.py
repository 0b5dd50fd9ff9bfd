"""Which holders of a host's lock a restore must give way to.

Any user of a host can take its lock. That must not let them keep the host's mitigations switched off.
"""

import contextlib
from collections.abc import AsyncIterator

from labctl.hosts.host import Host
from labctl.hosts.lock import LockHolder, LockTaken, holder_name, host_lock
from labctl.toggles.restore.lease import lease_uid


async def blocks_restore(host: Host, holder: LockHolder) -> bool:
    """Return True if the holder runs as root, as this login, or as the login that changed the host."""
    return holder.uid is not None and (holder.uid == 0 or holder.is_login or holder.uid == await lease_uid(host))


@contextlib.asynccontextmanager
async def ignoring_unprivileged_holder(host: Host) -> AsyncIterator[None]:
    """Suppress the block's failure to take the lock, unless its holder blocks a restore."""
    try:
        yield
    except LockTaken as taken:
        if await blocks_restore(host, taken.holder):
            raise
        host.log(f"restore without the lock, which is held by {taken.holder}")


@contextlib.asynccontextmanager
async def restore_lock(host: Host) -> AsyncIterator[None]:
    """Hold the host's lock for a restore, or do without it if an unprivileged process has it."""
    async with contextlib.AsyncExitStack() as stack:
        async with ignoring_unprivileged_holder(host):
            await stack.enter_async_context(host_lock(host, holder_name("restore")))
        yield
