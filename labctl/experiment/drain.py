"""Running a recipe's `drain` and `undrain` hooks on the controller."""

import asyncio
import contextlib
import os
import signal
import tempfile
from typing import Literal

from labctl.errors import LabError
from labctl.recipe.drain_hooks import DrainHooks
from labctl.text import last_lines
from labctl.units import format_duration

_OUTPUT_BYTES_SHOWN = 2000


class HookFailed(LabError):
    """A hook could not be started, or ended with a status other than 0."""


class HookTimedOut(HookFailed):
    """A hook was killed at its time-out, so it may have done a part of its work."""


async def run_hook(hooks: DrainHooks, name: Literal["drain", "undrain"], host: str) -> None:
    """Run one of the hooks for a host, and wait for it. Raise HookFailed unless it succeeds.

    The host's name is passed only in the environment, so it never becomes part of the shell command.
    """
    command = hooks.drain if name == "drain" else hooks.undrain
    # A file, not a pipe: a process that the hook leaves running, such as an SSH master, would keep a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            process = await asyncio.create_subprocess_shell(
                command,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=hooks.folder,
                env={**os.environ, "LABCTL_HOST": host},
                start_new_session=True,
            )
        except OSError as error:
            raise HookFailed(f"the {name} hook could not start in {hooks.folder}: {error.strerror}") from error
        try:
            status = await asyncio.wait_for(process.wait(), hooks.timeout_s)
        except TimeoutError:
            limit = format_duration(hooks.timeout_s)
            raise HookTimedOut(f"the {name} hook did not end within {limit}, the limit in hooks.timeout") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if status:
            output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES_SHOWN))
            raise HookFailed(f"the {name} hook failed ({status}): {last_lines(output.read().decode(errors='replace'))}")
