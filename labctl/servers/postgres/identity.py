"""Reading a running PostgreSQL server's version and settings, and finding its processes on the host."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from labctl.files import fold_key
from labctl.hosts.host import Host
from labctl.servers.postgres.endpoint import Connection
from labctl.servers.postgres.settings import FIXED_SETTINGS, LISTEN_SETTINGS

_CHANGED_SETTINGS_QUERY = """
SELECT name, current_setting(name) FROM pg_settings WHERE source NOT IN ('default', 'override', 'client', 'session')
UNION ALL VALUES ('data_checksums', current_setting('data_checksums')), ('version', version())
"""
# These settings can hold secrets, or have no effect on speed.
_IGNORED_SETTINGS = re.compile(
    r"conninfo|command|passw|passphrase|secret|token|key|^(lc|log|ssl)_|style|zone|text_search", re.I
)


@dataclass(frozen=True)
class Backend:
    """The server process behind one connection, and the host's memory."""

    pid: int | None
    """None if the process is not visible on the host."""
    postmaster: int | None
    huge_pages: bool | None
    """Whether the process uses huge pages, if the kernel tells."""
    pool_pages: int
    """The number of huge pages that the host has reserved."""
    memory_bytes: int
    """The host's memory under the current profile."""


async def identity(connection: Connection) -> dict[str, str]:
    """Return the server's version and non-default settings, which must be the same for all runs of a case."""
    settings = dict(map(tuple, await connection.fetch(_CHANGED_SETTINGS_QUERY)))
    version = settings.pop("version")
    set_by_labctl = (*FIXED_SETTINGS, *LISTEN_SETTINGS)
    names = [name for name in sorted(settings) if name not in set_by_labctl and not _IGNORED_SETTINGS.search(name)]
    return {"server": version, "server settings": ", ".join(f"{name}={settings[name]}" for name in names)}


async def settings_in_effect(connection: Connection, names: Iterable[str]) -> dict[str, str]:
    """Return the values of these settings. The server accepts any name with a dot; those it lacks are left out."""
    query = "SELECT current_setting(name) FROM pg_settings WHERE lower(name) = $1"
    values = {}
    for name in names:
        value = await connection.fetchval(query, fold_key(name))
        if fold_key(name) == "jit" and value == "on" and not await connection.fetchval("SELECT pg_jit_available()"):
            value = "off"  # this build has no JIT compiler
        if value is not None:
            values[name] = value
    return values


async def shared_buffers(connection: Connection) -> int:
    """Return the server's shared_buffers in bytes."""
    query = "SELECT setting::int8 * current_setting('block_size')::int8 FROM pg_settings WHERE name = 'shared_buffers'"
    return int(await connection.fetchval(query))


async def read_backend(host: Host, connection: Connection, database: str) -> Backend:
    """Read from `/proc` on the host about the process that serves this connection."""
    pid = connection.get_server_pid()
    # If the server is in a container or on another machine, an unrelated process may have the same id here.
    # A real backend has the database's name in its process title.
    script = 'grep -qsF -e " $2 " "/proc/$1/cmdline" && cat "/proc/$1/status"; cat /proc/meminfo'
    text = await host.output(["sh", "-c", script, "sh", str(pid), database], label=f"read /proc/{pid}/status")
    numbers = {name: int(number) for name, number in re.findall(r"(?m)^(\w+):\s+(\d+)", text)}
    return Backend(
        pid=numbers.get("Pid"),
        postmaster=numbers.get("PPid"),
        huge_pages=numbers["HugetlbPages"] > 0 if "HugetlbPages" in numbers else None,
        pool_pages=numbers.get("HugePages_Total", 0),
        memory_bytes=numbers.get("MemTotal", 0) * 1024,
    )


def backend_warnings(backend: Backend) -> list[str]:
    """Warn if the server's processes are not visible, or if it leaves the host's huge pages unused."""
    if backend.pid is None:
        return [
            "the server's processes can't be seen on this host, so its CPU time is unknown; "
            "make sure that it runs there, since profiles change no other machine"
        ]
    if backend.pool_pages and backend.huge_pages is False:
        return [
            f"huge pages: the host has {backend.pool_pages:,} set aside, but the server uses none; "
            "set aside a tenth more than shared_buffers, and leave huge_pages at try or on"
        ]
    return []
