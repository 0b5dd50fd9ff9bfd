"""Writing runtime settings on a host, and reading the extra ones back."""

from collections.abc import Iterable, Sequence

from labctl.hosts.host import Host
from labctl.hosts.script_files import script_text
from labctl.hosts.shell import quote
from labctl.text import last_lines
from labctl.toggles.plans import SettingWrite
from labctl.toggles.runtime.settings import PATHS

SETTINGS_TIMEOUT_S = 600
"""How long reading or writing all settings may take. Each command of a custom toggle gets a minute."""


def command_functions() -> str:
    """Return the shell functions that run the commands of a setting."""
    return script_text(__package__, "commands.sh")


def put_functions() -> str:
    """Return the shell functions that `put_commands` calls."""
    return script_text(__package__, "put.sh") + command_functions()


def put_commands(writes: Iterable[SettingWrite]) -> list[str]:
    """Return a command for each write: first in the order of `PATHS`, then the extra settings in the order given."""
    ranks = {setting: rank for rank, setting in enumerate(PATHS)}
    return [_put_command(write) for write in sorted(writes, key=lambda write: ranks.get(write.setting, len(ranks)))]


def read_script(writes: Iterable[SettingWrite]) -> str:
    """Return a script that prints the present value of each write's setting as PATH:LINE."""
    lines = []
    for write in {write.path: write for write in writes}.values():
        if commands := write.commands:
            value = f"$(read_by_command {quote(commands.uid, commands.read)})"
            lines.append(f"""printf '%s\\n' "{value}" | sed {quote(f"s/^/{write.path}:/")}\n""")
        else:
            lines.append(f"grep -sH '' {quote(write.path)}\n")
    return command_functions() + "".join(lines) if lines else ""


async def write_settings(host: Host, writes: Sequence[SettingWrite]) -> str | None:
    """Write runtime settings as root, and return the last error that a write gave, if any.

    An error is not raised, because only reading the settings back shows whether they hold.
    """
    if not writes:
        return None
    label = "set " + ", ".join(dict.fromkeys(f"{write.setting} to {write.value}" for write in writes))
    script = put_functions() + "\n".join(put_commands(writes))
    # With thousands of cpusets, the script is too long for an argument of sudo.
    result = await host.run(
        ["sh"], stdin=f"{{\n{script}\n}}\n", root=True, check=False, timeout=SETTINGS_TIMEOUT_S, label=label
    )
    return last_lines(result.stderr, 1) if result.stderr.strip() else None


def _put_command(write: SettingWrite) -> str:
    if commands := write.commands:
        command = f"put_by_command {quote(write.value, commands.uid, commands.read, commands.write)}"
    else:
        # Only labctl's own patterns are left for the shell to expand. Paths that came from the host are quoted.
        path = write.path if write.path in PATHS.get(write.setting, ()) else quote(write.path)
        command = f"put {quote(write.value)} {path}"
    # A subshell keeps a failure to itself.
    return command if write.checked else f"({command})"
