"""Long-running commands on a host, which end when labctl goes away."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator, Callable

from labctl.errors import Unreachable
from labctl.hosts.script_files import script_text
from labctl.hosts.shell import Shell, quote
from labctl.hosts.transport import link_timeout

_HEAD_BYTES = 1 << 18
_TAIL_BYTES = 1 << 20
_LONGEST_LINE_BYTES = 1 << 20
_MOST_UNREAD_LINES = 100_000
_LONGEST_TURN_S = 0.02
_HEARTBEATS_PER_TIMEOUT = 6


def with_watchdog(script: str, signal: str, grace_s: int, cleanup: str) -> str:
    """Return a script that runs `script` under `scripts/job_guard.bash`, which ends it when heartbeats stop."""
    guard = script_text("labctl.hosts", "job_guard.bash")
    return "exec " + quote("bash", "-c", guard, "labctl-guard", script, round(link_timeout()), signal, grace_s, cleanup)


class Transcript:
    """The start and the end of a program's output, in bounded memory."""

    def __init__(self) -> None:
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._head_size = 0
        self._tail_size = 0
        self._dropped_lines = 0

    def add(self, line: str) -> None:
        """Append a line, dropping lines from the middle if there are too many."""
        if self._head_size < _HEAD_BYTES:
            self._head.append(line)
            self._head_size += len(line) + 1
            return
        self._tail.append(line)
        self._tail_size += len(line) + 1
        while self._tail_size > _TAIL_BYTES and len(self._tail) > 1:
            self._tail_size -= len(self._tail.popleft()) + 1
            self._dropped_lines += 1

    def __str__(self) -> str:
        gap = [f"[{self._dropped_lines} lines left out]"] if self._dropped_lines else []
        return "\n".join([*self._head, *gap, *self._tail])


class Job:
    """A command that `Host.start` has started. Its stdout and stderr are one stream."""

    def __init__(self, host_name: str, shell: Shell, grace_s: int, keep: Callable[[str], bool] | None) -> None:
        self.pid = 0
        """The id of the job's process group, and of the command itself if its script ends in `exec`."""
        self._host_name = host_name
        self._shell = shell
        self._grace_s = grace_s
        self._keep = keep
        self._transcript = Transcript()
        self._unread_lines: deque[str] = deque(maxlen=_MOST_UNREAD_LINES)
        self._catching_up = False
        """True while `lines` has unread lines, and is letting other tasks run."""
        self._changed = asyncio.Event()
        """Set when a line arrives or the job ends."""
        self._heartbeat = asyncio.create_task(self._send_heartbeats())
        self._reader = asyncio.create_task(self._read_output())

    @property
    def output(self) -> str:
        """The output so far. The middle of a long one is left out."""
        return str(self._transcript)

    @property
    def running(self) -> bool:
        """False once the job has ended or the connection is lost."""
        return not self._reader.done()

    async def started(self) -> None:
        """Wait until the job has reported its process id, or has ended without one."""
        while self.running and not self.pid:
            await self._wait_for_change()

    async def lines(self) -> AsyncIterator[str]:
        """Yield each line as it arrives, until the job ends.

        Only one reader may use this at a time. A later call continues where the last one stopped. However slowly
        the lines are handled, other tasks get their turns, so time limits and stops still work.
        """
        turn_ends = time.monotonic() + _LONGEST_TURN_S
        while self._unread_lines or self.running:
            if self._unread_lines and time.monotonic() < turn_ends:
                yield self._unread_lines.popleft()
            else:
                await (self._let_others_run() if self._unread_lines else self._wait_for_change())
                turn_ends = time.monotonic() + _LONGEST_TURN_S

    async def wait(self) -> int:
        """Wait for the job to end, and return its exit status. Raise Unreachable if the connection is lost first."""
        status = await asyncio.shield(self._reader)
        if status is None:
            raise Unreachable(f"{self._host_name}: the connection was lost")
        return status

    async def stop(self) -> None:
        """Signal the job and wait until it is gone, or until the connection times out."""
        self._heartbeat.cancel()
        self._shell.channel.write_eof()
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(self._reader), self._grace_s + link_timeout())
        finally:
            self._reader.cancel()
            self._shell.channel.close()

    async def _let_others_run(self) -> None:
        self._catching_up = True
        try:
            await asyncio.sleep(0)
        finally:
            self._catching_up = False

    async def _wait_for_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    async def _send_heartbeats(self) -> None:
        while True:
            await asyncio.sleep(link_timeout() / _HEARTBEATS_PER_TIMEOUT)
            self._shell.channel.write(b"\n")

    async def _read_output(self) -> int | None:
        """Collect the output until the job ends. Return its exit status, or None if the connection was lost."""
        try:
            while lines := await self._shell.read_lines(_LONGEST_LINE_BYTES):
                for line in lines:
                    if not self.pid and line.isdecimal():
                        self.pid = int(line)
                    else:
                        self._unread_lines.append(line)
                        if self._keep is None or self._keep(line):
                            self._transcript.add(line)
                self._changed.set()
                # Read no more until `lines` has caught up, or unread lines would be dropped.
                await asyncio.sleep(0)
                while self._catching_up:
                    await asyncio.sleep(0)
            # The job's own stderr is part of its output. What arrives here is from a shell that could not start it.
            if shell_errors := (await self._shell.read_all(stderr=True)).strip():
                self._transcript.add(shell_errors)
            return await self._shell.channel.wait()
        finally:
            self._heartbeat.cancel()
            self._changed.set()
