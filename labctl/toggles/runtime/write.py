"""Writing runtime settings on a host."""

from collections.abc import Iterable, Sequence

from labctl.hosts.host import Host
from labctl.hosts.script_files import script_text
from labctl.hosts.shell import quote
from labctl.text import last_lines
from labctl.toggles.plans import SettingWrite
from labctl.toggles.runtime.settings import PATHS


def put_function() -> str:
    """Return the shell function `put`, which writes a value to kernel files and reads it back."""
    return script_text(__package__, "put.sh")


def put_commands(writes: Iterable[SettingWrite]) -> list[str]:
    """Return a call of `put` for each write, in the order of `PATHS`.

    Only labctl's own patterns are left for the shell to expand. Paths that came from the host are quoted.
    """
    order = list(PATHS)
    commands = []
    for write in sorted(writes, key=lambda write: order.index(write.setting)):
        path = write.path if write.path in PATHS[write.setting] else quote(write.path)
        commands.append(f"put {quote(write.value)} {path}")
    return commands


async def write_settings(host: Host, writes: Sequence[SettingWrite]) -> str | None:
    """Write runtime settings as root, and return the last error that a write gave, if any.

    An error is not raised, because only reading the settings back shows whether they hold.
    """
    if not writes:
        return None
    label = "set " + ", ".join(dict.fromkeys(f"{write.setting} to {write.value}" for write in writes))
    script = put_function() + "\n".join(put_commands(writes))
    # With thousands of cpusets, the script is too long for an argument of sudo.
    result = await host.run(["sh"], stdin=f"{{\n{script}\n}}\n", root=True, check=False, timeout=600, label=label)
    return last_lines(result.stderr, 1) if result.stderr.strip() else None
