"""Each core's load, from one long-lived awk on the host."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from itertools import compress, islice, zip_longest
from operator import add, mul, sub

from labctl.errors import Unreachable
from labctl.hosts.host import Host
from labctl.model.results import CoreSample

# Each newline sent gets one reading, ended by an empty line; no process is started for it. mawk buffers its
# input without `-W interactive`, which other awks refuse.
SCRIPT = r"""
case $(awk -W version 2>&1 </dev/null) in mawk*) w='-W interactive';; *) w=;; esac
exec awk $w -v f=/proc/stat '{
  s = ""
  while ((getline l < f) > 0) { if (l ~ /^c(pu[0-9]|txt)/) s = s l "\n"; if (l ~ /^ctxt/) break }
  close(f); print s; fflush()
}'
"""
_CPU_LINE = re.compile(r"(?m)^cpu([0-9][0-9 ]*)$")
_SWITCHES = re.compile(r"ctxt ([0-9]+)")
_COLUMNS = 8


@dataclass(frozen=True)
class Counters:
    """One reading of `/proc/stat`. It is kept by column, since `map` over one is far quicker than a loop over CPUs."""

    time: float
    cpus: tuple[int, ...]
    ticks: list[list[int]]
    """User, nice, system, idle, iowait, irq, softirq and steal, each for all `cpus`. Guest time is already in user."""
    context_switches: int

    def of(self, cpus: tuple[int, ...]) -> list[list[int]]:
        if cpus == self.cpus:
            return self.ticks
        places = {cpu: place for place, cpu in enumerate(self.cpus)}
        return [[column[places[cpu]] for cpu in cpus] for column in self.ticks]


def parse_stat(text: str, now: float) -> Counters:
    columns = zip_longest(*map(str.split, _CPU_LINE.findall(text)), fillvalue="0")
    cpus, *ticks = [list(map(int, column)) for column in islice(columns, 1 + _COLUMNS)] or [[]]
    ticks += [[0] * len(cpus)] * (_COLUMNS - len(ticks))
    switches = _SWITCHES.search(text)
    return Counters(now, tuple(cpus), ticks, int(switches[1]) if switches else 0)


def shares(before: Counters, after: Counters) -> tuple[tuple[int, ...], list[list[float]]]:
    """The CPUs that were online at both ends and have ticked, and a column of percents for each of `CORE_SHARES`."""
    cpus = after.cpus if after.cpus == before.cpus else tuple(sorted({*after.cpus} & {*before.cpus}))
    steps = [list(map(sub, new, old)) for old, new in zip(before.of(cpus), after.of(cpus), strict=True)]
    # iowait can go down.
    steps = [column if min(column, default=0) >= 0 else [max(0, it) for it in column] for column in steps]
    totals = list(map(sum, zip(*steps, strict=True)))
    user, nice, system, _, iowait, irq, softirq, steal = steps
    scales = [100 / total for total in totals if total]
    columns = (map(add, user, nice), system, map(add, irq, softirq), iowait, steal)
    return tuple(compress(cpus, totals)), [list(map(mul, compress(it, totals), scales)) for it in columns]


def core_sample(before: Counters, after: Counters) -> CoreSample | None:
    """None where no time has passed or the counters have started again."""
    cpus, columns = shares(before, after)
    switches = after.context_switches - before.context_switches
    if not cpus or switches < 0 or after.time <= before.time:
        return None
    user, system, irq, iowait, steal = (bytes(map(float.__round__, column)) for column in columns)
    return CoreSample(after.time, cpus, user, system, irq, iowait, steal, switches / (after.time - before.time))


async def sample_cores(host: Host, interval: Callable[[], float] = lambda: 1.0) -> AsyncGenerator[CoreSample, None]:
    """A sample each `interval()` seconds, until the link is lost. Use it in `contextlib.aclosing`.

    The first comes after a fifth of a second at most, so that a screen has something to show.
    """
    host.log("sample /proc/stat with awk")
    shell = await host.shell(SCRIPT)
    try:
        before = None
        due = time.monotonic()
        while True:
            shell.channel.write(b"\n")
            text = await shell.read_until(b"\n\n")
            if text is None:
                raise Unreachable(f"{host.name}: the connection was lost")
            after = parse_stat(text, time.time())
            if before and (sample := core_sample(before, after)):
                yield sample
            now = time.monotonic()
            due = max(due + (interval() if before else min(0.2, interval())), now + 0.1)
            before = after
            await asyncio.sleep(due - now)
    finally:
        shell.channel.close()
