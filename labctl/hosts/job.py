"""Long-running commands on a host, which die when labctl does."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable

from labctl.errors import Unreachable
from labctl.hosts.shell import Shell, quote
from labctl.hosts.transport import link_timeout

# Closing an SSH channel ends nothing, and a stalled link closes nothing. So the job gets a process group of its
# own, and is signalled when its guard's input ends or stays silent. The job's first line of output is its pid.
_GUARD = r"""
script=$1 silence=$2 signal=$3 grace=$4 cleanup=$5
trap : HUP PIPE
exec 3<&0
set -m
bash -c "echo \$\$; $script" </dev/null 3<&- 2>&1 &
job=$!
set +m
exec >/dev/null 2>&1
{
  while read -r -t "$silence" _; do :; done
  kill -"$signal" -- -$job; kill -CONT -- -$job
  for ((i = 0; i < grace * 5; i++)); do sleep 0.2; done
  for child in $(grep -ls "^PPid:.$job\$" /proc/[0-9]*/status); do child=${child%/*}; kill -KILL ${child##*/}; done
  kill -KILL -- -$job
} <&3 &
watch=$!
while wait $job; status=$?; kill -0 $job; do :; done
kill -KILL $watch
kill -KILL -- -$job
eval "$cleanup"
exit $status
"""
_HEAD_BYTES = 1 << 18
_TAIL_BYTES = 1 << 20


def with_watchdog(script: str, signal: str, grace_s: int, cleanup: str) -> str:
    return "exec " + quote(
        "bash", "-c", _GUARD, "labctl-guard", script, round(link_timeout()), signal, grace_s, cleanup
    )


class Transcript:
    """The start and the end of a program's output, in bounded memory."""

    def __init__(self) -> None:
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._head_size = self._tail_size = self._dropped = 0

    def add(self, line: str) -> None:
        if self._head_size < _HEAD_BYTES:
            self._head.append(line)
            self._head_size += len(line) + 1
            return
        self._tail.append(line)
        self._tail_size += len(line) + 1
        while self._tail_size > _TAIL_BYTES and len(self._tail) > 1:
            self._tail_size -= len(self._tail.popleft()) + 1
            self._dropped += 1

    def __str__(self) -> str:
        gap = [f"[{self._dropped} lines left out]"] if self._dropped else []
        return "\n".join([*self._head, *gap, *self._tail])


class Job:
    """A guarded command, its stdout and stderr as one. `Host.start` makes it."""

    def __init__(self, host: str, shell: Shell, grace_s: int, keep: Callable[[str], bool] | None) -> None:
        self.pid = 0
        """Of the command itself, if its script ends in `exec`; also its process group."""
        self._host, self._shell, self._grace_s, self._keep = host, shell, grace_s, keep
        self._transcript = Transcript()
        self._unread: deque[str] = deque(maxlen=100_000)
        self._news = asyncio.Event()
        self._heart = asyncio.create_task(self._beat())
        self._pump = asyncio.create_task(self._read())

    @property
    def output(self) -> str:
        return str(self._transcript)

    @property
    def running(self) -> bool:
        return not self._pump.done()

    async def started(self) -> None:
        while self.running and not self.pid:
            await self._wait_for_news()

    async def lines(self) -> AsyncIterator[str]:
        """Each line as it comes, until the job ends. For one reader at a time; a later call goes on from there."""
        while self._unread or self.running:
            if self._unread:
                yield self._unread.popleft()
            else:
                await self._wait_for_news()

    async def wait(self) -> int:
        """The exit status. Raises Unreachable if the link was lost first."""
        status = await asyncio.shield(self._pump)
        if status is None:
            raise Unreachable(f"{self._host}: the connection was lost")
        return status

    async def stop(self) -> None:
        """Signal the job and wait until it is gone, or until the link is given up."""
        self._heart.cancel()
        self._shell.channel.write_eof()
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(self._pump), self._grace_s + link_timeout())
        finally:
            self._pump.cancel()
            self._shell.channel.close()

    async def _wait_for_news(self) -> None:
        self._news.clear()
        await self._news.wait()

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(link_timeout() / 6)
            self._shell.channel.write(b"\n")

    async def _read(self) -> int | None:
        try:
            while (line := await self._shell.read_until(b"\n", 1 << 20)) is not None:
                if not self.pid and line.isdecimal():
                    self.pid = int(line)
                else:
                    self._unread.append(line)
                    if self._keep is None or self._keep(line):
                        self._transcript.add(line)
                self._news.set()
            if complaint := (await self._shell.read_all(stderr=True)).strip():
                self._transcript.add(complaint)
            return await self._shell.channel.wait()
        finally:
            self._heart.cancel()
            self._news.set()
