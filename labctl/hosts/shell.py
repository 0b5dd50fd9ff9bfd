"""Quoting arguments, sending a script to a host's shell, and reading its output."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labctl.errors import InputError
from labctl.hosts.transport import Channel

Command = str | Sequence[str]
"""A script for the POSIX shell, or one program's arguments, which labctl quotes."""

_START_MARKER = "--labctl--"
"""Printed before a script's own output, to separate it from a login banner."""
_START_LINE = f"{_START_MARKER}\n".encode()
_PRELUDE = "export LC_ALL=C PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin; unset LANGUAGE CDPATH\n"


@dataclass(frozen=True)
class CommandResult:
    """The exit status and output of a finished command."""

    status: int
    stdout: str
    stderr: str


def quote(*arguments: object) -> str:
    """Return the arguments as shell text, quoted so that each stays one literal word."""
    texts = [str(argument) for argument in arguments]
    if any("\0" in text for text in texts):
        raise InputError("a NUL character can't be passed to a command; remove it")
    return shlex.join(texts)


def as_script(command: Command) -> str:
    """Return the shell script that runs a command. A program replaces the shell, so it keeps the process id."""
    return command if isinstance(command, str) else f"exec {quote(*command)}"


def exports(environment: Mapping[str, str]) -> str:
    """Return the lines that set these variables. They start no process, so `ps` never shows the values."""
    return "".join(f"export {quote(f'{name}={value}')}\n" for name, value in environment.items())


def as_text(command: Command) -> str:
    """Return a command as the log and error messages show it."""
    return command if isinstance(command, str) else quote(*command)


def with_prelude(script: str) -> str:
    """Return the script, set to run in the C locale and with the system's sbin folders in PATH."""
    return _PRELUDE + script


class Shell:
    """A script that is running on a host. Whatever the login shell printed before it is left out of its output."""

    def __init__(self, channel: Channel, script: str) -> None:
        self.channel = channel
        self._buffer = b""
        self._banner_skipped = False
        marked_script = f"echo {_START_MARKER}; echo {_START_MARKER} >&2; {with_prelude(script)}"
        # `BOOTSTRAP` reads one line, and undoes these escapes.
        line = marked_script.replace("\\", "\\\\").replace("\n", "\\n")
        channel.write(line.encode(errors="surrogateescape") + b"\n")

    async def read_until(self, separator: bytes, limit: int = 1 << 24) -> str | None:
        """Return the output up to the next separator, or about `limit` bytes of it. Return None at the end."""
        if not self._banner_skipped:
            self._banner_skipped = True
            await self.read_until(_START_LINE)
        while separator not in self._buffer and len(self._buffer) < limit and (data := await self.channel.read()):
            self._buffer += data
        if not self._buffer:
            return None
        piece, _, self._buffer = self._buffer.partition(separator)
        return piece.decode(errors="replace")

    async def read_lines(self, limit: int) -> list[str]:
        """Return the next line and all complete lines that have arrived after it. Return none at the end.

        A line is split after about `limit` bytes.
        """
        first = await self.read_until(b"\n", limit)
        if first is None:
            return []
        block, separator, self._buffer = self._buffer.rpartition(b"\n")
        return [first, *block.decode(errors="replace").split("\n")] if separator else [first]

    async def read_all(self, *, stderr: bool = False) -> str:
        """Return all of the script's stdout or stderr. If it never started, return what the login shell printed."""
        pieces = []
        while data := await self.channel.read(stderr=stderr):
            pieces.append(data)
        banner, marker, output = b"".join(pieces).partition(_START_LINE)
        return (output if marker else banner).decode(errors="replace")
