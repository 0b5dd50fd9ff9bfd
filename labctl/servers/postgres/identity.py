"""What a running server is: its build, its settings, and its processes on the host."""

import re
from dataclasses import dataclass

from labctl.hosts.host import Host
from labctl.servers.postgres.endpoint import Connection
from labctl.servers.postgres.settings import FIXED, PLACEMENT

_SETTINGS = """
SELECT name, current_setting(name) FROM pg_settings WHERE source NOT IN ('default', 'override', 'client', 'session')
UNION ALL VALUES ('data_checksums', current_setting('data_checksums')), ('version', version())
"""
# These can hold secrets, or say nothing about speed.
_LEFT_OUT = re.compile(
    r"conninfo|command|passw|passphrase|secret|token|key|^(lc|log|ssl)_|style|zone|text_search", re.I
)


@dataclass(frozen=True)
class Backend:
    """The process behind one connection. Its id is None if the host doesn't show it."""

    pid: int | None
    postmaster: int | None
    huge_pages: bool | None
    pool_pages: int
    """The huge pages that the host has set aside."""
    memory_bytes: int
    """As the host is now."""


async def identity(connection: Connection) -> dict[str, str]:
    settings = dict(map(tuple, await connection.fetch(_SETTINGS)))
    version = settings.pop("version")
    shown = [name for name in sorted(settings) if name not in (*FIXED, *PLACEMENT) and not _LEFT_OUT.search(name)]
    return {"server": version, "server settings": ", ".join(f"{name}={settings[name]}" for name in shown)}


async def shared_buffers(connection: Connection) -> int:
    query = "SELECT setting::int8 * current_setting('block_size')::int8 FROM pg_settings WHERE name = 'shared_buffers'"
    return int(await connection.fetchval(query))


async def backend_of(host: Host, connection: Connection, database: str) -> Backend:
    pid = connection.get_server_pid()
    # The title tells the backend from a stranger with its number, where the server is in a container or elsewhere.
    script = f"grep -qs ' {database} ' /proc/{pid:d}/cmdline && cat /proc/{pid:d}/status; cat /proc/meminfo"
    text = await host.output(script, label=f"read /proc/{pid}/status")
    numbers = {name: int(number) for name, number in re.findall(r"(?m)^(\w+):\s+(\d+)", text)}
    return Backend(
        pid=numbers.get("Pid"),
        postmaster=numbers.get("PPid"),
        huge_pages=numbers["HugetlbPages"] > 0 if "HugetlbPages" in numbers else None,
        pool_pages=numbers.get("HugePages_Total", 0),
        memory_bytes=numbers.get("MemTotal", 0) * 1024,
    )


def backend_warnings(backend: Backend) -> list[str]:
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
