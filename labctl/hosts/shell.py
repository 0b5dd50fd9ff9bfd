"""The one place where arguments are quoted and scripts are sent."""

import shlex
from collections.abc import Sequence

from labctl.errors import InputError
from labctl.hosts.transport import Channel

Command = str | Sequence[str]
"""A script for the POSIX shell, or one program's arguments, which are quoted here."""

_MARK = b"--labctl--\n"
_PRELUDE = "export LC_ALL=C PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin; unset LANGUAGE CDPATH\n"


def quote(*words: object) -> str:
    """Words that stay words in a script."""
    texts = [str(word) for word in words]
    if any("\0" in text for text in texts):
        raise InputError("a NUL character can't be passed to a command; remove it")
    return shlex.join(texts)


def script_of(command: Command) -> str:
    return command if isinstance(command, str) else f"exec {quote(*command)}"


def with_prelude(script: str) -> str:
    return _PRELUDE + script


class Shell:
    """A script running on a host, whose output is free of whatever the login shell printed before it."""

    def __init__(self, channel: Channel, script: str) -> None:
        self.channel = channel
        self._buffer = b""
        self._started = False
        mark = _MARK.decode().strip()
        whole = f"echo {mark}; echo {mark} >&2; {with_prelude(script)}"
        line = whole.replace("\\", "\\\\").replace("\n", "\\n")
        channel.write(line.encode(errors="surrogateescape") + b"\n")

    async def read_until(self, end: bytes, limit: int = 1 << 24) -> str | None:
        """The output up to the next `end`, which is dropped, or `limit` bytes of it. None when there is no more."""
        if not self._started:
            self._started = True
            await self.read_until(_MARK)
        while end not in self._buffer and len(self._buffer) < limit and (data := await self.channel.read()):
            self._buffer += data
        if not self._buffer:
            return None
        piece, _, self._buffer = self._buffer.partition(end)
        return piece.decode(errors="replace")

    async def read_all(self, *, stderr: bool = False) -> str:
        pieces = []
        while data := await self.channel.read(stderr=stderr):
            pieces.append(data)
        banner, mark, output = b"".join(pieces).partition(_MARK)
        return (output if mark else banner).decode(errors="replace")
