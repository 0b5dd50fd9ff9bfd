"""Reading from a running server the values that a profile's server toggles can change."""

import re
from collections.abc import Mapping

from labctl.hosts.host import Host


async def running_values(host: Host, pid: int | None, version: str, settings: Mapping[str, str]) -> dict[str, str]:
    """Return a server's values by the keys that toggles set. Its CPUs and programs are read from `/proc`."""
    script = 'tr "\\0" "\\n" <"/proc/$1/cmdline" | head -n 1; echo; cat "/proc/$1/status"'
    text = await host.output(["sh", "-c", script, "sh", str(pid)], label=f"read the program and CPUs of process {pid}")
    # Valkey appends its address to its program's path.
    folder = re.match(r"(.*?)/(?:postgres|valkey-server)\s", text)
    cpus = re.search(r"(?m)^Cpus_allowed_list:\s*(\S+)", text)
    return {
        "server.version": version,
        "server.programs": folder[1] if folder else "unknown",
        "server.cpus": cpus[1] if cpus else "unknown",
        **{f"server.settings.{name}": value for name, value in settings.items()},
    }
