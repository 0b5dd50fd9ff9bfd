"""Loading the eight tables. tpchgen-cli generates them on the controller, and they are streamed to the server."""

import asyncio
import contextlib
import os
import shutil
import sysconfig
from collections.abc import AsyncIterator, Callable

from labctl.errors import RunFailed
from labctl.hosts.script_files import script_text
from labctl.servers.postgres.endpoint import Connection
from labctl.text import last_lines

_TABLES = ("region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem")
_CSV_BYTES_PER_SCALE = 1.1e9


def find_generator() -> str | None:
    """Return the path of tpchgen-cli, or None if it is not installed.

    The folder of labctl's own program is searched before PATH, because tool installers leave that out of PATH.
    """
    return shutil.which("tpchgen-cli", path=f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ.get('PATH', '')}")


async def load(connection: Connection, scale: float, deadline_s: float, progress: Callable[[float], None]) -> None:
    """Create, fill, index and vacuum the tables, and create the function that times a query."""
    sent_bytes = 0

    async def with_progress(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        nonlocal sent_bytes
        async for chunk in chunks:
            sent_bytes += len(chunk)
            progress(0.7 * min(1, sent_bytes / (scale * _CSV_BYTES_PER_SCALE)))  # keys and vacuum take the rest
            yield chunk

    await connection.execute(script_text(__package__, "tables.sql"))
    for table in _TABLES:
        async with _generate_csv(table, scale) as chunks:
            source = with_progress(chunks)
            await connection.copy_to_table(table, source=source, format="csv", header=True, timeout=deadline_s)
    await connection.execute(script_text(__package__, "indexes.sql"), timeout=deadline_s)
    await connection.execute(f"VACUUM (FREEZE, ANALYZE) {', '.join(_TABLES)}", timeout=deadline_s)
    await connection.execute(script_text(__package__, "timer.sql"))


@contextlib.asynccontextmanager
async def _generate_csv(table: str, scale: float) -> AsyncIterator[AsyncIterator[bytes]]:
    """Run tpchgen-cli for one table and yield its output. Raise RunFailed at the end of the block if it failed."""
    process = await asyncio.create_subprocess_exec(
        find_generator() or "tpchgen-cli",
        *("csv", "--quiet", "--stdout", "-s", str(scale), "-T", table),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )

    async def chunks() -> AsyncIterator[bytes]:
        while process.stdout and (chunk := await process.stdout.read(1 << 18)):
            yield chunk

    try:
        yield chunks()
        _, stderr = await process.communicate()
    except BaseException:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        raise
    if process.returncode:
        raise RunFailed(f"tpchgen-cli failed ({process.returncode}): {last_lines(stderr.decode(errors='replace'))}")
