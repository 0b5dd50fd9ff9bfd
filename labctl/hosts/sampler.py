"""Sampling each core's load from `/proc/stat`, through one long-lived awk process on the host."""

import asyncio
import math
import re
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from itertools import compress, islice, zip_longest
from operator import add, mul, sub

from labctl.errors import Unreachable
from labctl.hosts.host import Host
from labctl.hosts.script_files import script_text, shell_script
from labctl.hosts.shell import Shell
from labctl.hosts.transport import link_timeout
from labctl.model.results import CoreSample

SCRIPT = shell_script(
    "labctl.hosts",
    "sampler.sh",
    script_text("labctl.hosts", "sampler.awk"),
    script_text("labctl.hosts", "sampler_watchdog.bash"),
)
"""Answers each empty line on its input with one reading, which ends in an empty line."""

_CPU_LINE = re.compile(r"(?m)^cpu([0-9][0-9 ]*)$")
_CONTEXT_SWITCHES = re.compile(r"ctxt ([0-9]+)")
_HEARTBEATS_PER_TIMEOUT = 6
_TICK_COLUMNS = 8
_FIRST_INTERVAL_S = 0.2
_SHORTEST_INTERVAL_S = 0.1


@dataclass(frozen=True)
class Counters:
    """One reading of `/proc/stat`.

    The ticks are stored by column, because `map` over a column is far quicker than a loop over hundreds of CPUs.
    """

    time: float
    cpus: tuple[int, ...]
    ticks: list[list[int]]
    """User, nice, system, idle, iowait, irq, softirq and steal, each for all `cpus`. User includes guest time."""
    context_switches: int

    def ticks_for(self, cpus: tuple[int, ...]) -> list[list[int]]:
        """Return `ticks` for only these CPUs."""
        if cpus == self.cpus:
            return self.ticks
        index_of = {cpu: index for index, cpu in enumerate(self.cpus)}
        return [[column[index_of[cpu]] for cpu in cpus] for column in self.ticks]


def parse_stat(text: str, now: float) -> Counters:
    """Parse the text of `/proc/stat`. A column that an old kernel lacks counts as zero."""
    rows = map(str.split, _CPU_LINE.findall(text))
    columns = [list(map(int, column)) for column in islice(zip_longest(*rows, fillvalue="0"), 1 + _TICK_COLUMNS)]
    cpus = tuple(columns[0]) if columns else ()
    ticks = columns[1:]
    while len(ticks) < _TICK_COLUMNS:
        ticks.append([0] * len(cpus))
    switches = _CONTEXT_SWITCHES.search(text)
    return Counters(now, cpus, ticks, int(switches[1]) if switches else 0)


def shares(before: Counters, after: Counters) -> tuple[tuple[int, ...], list[list[float]]]:
    """Return the CPUs that ran between two readings, and a column of percentages for each of `CORE_SHARES`.

    A CPU is left out if it was offline at either reading, or if none of its counters rose.
    """
    cpus = after.cpus if after.cpus == before.cpus else tuple(sorted({*after.cpus} & {*before.cpus}))
    increases = list(map(_increases, before.ticks_for(cpus), after.ticks_for(cpus)))
    totals = list(map(sum, zip(*increases, strict=True)))
    user, nice, system, _idle, iowait, irq, softirq, steal = increases
    columns = (map(add, user, nice), system, map(add, irq, softirq), iowait, steal)
    # `compress` keeps the CPUs whose total is not zero.
    percent_per_tick = [100 / total for total in totals if total]
    percentages = [list(map(mul, compress(column, totals), percent_per_tick)) for column in columns]
    return tuple(compress(cpus, totals)), percentages


def _increases(before: list[int], after: list[int]) -> list[int]:
    """Return how much each counter rose. One that fell, as iowait can, counts as zero."""
    differences = list(map(sub, after, before))
    if min(differences, default=0) >= 0:
        return differences
    return [max(0, difference) for difference in differences]


def core_sample(before: Counters, after: Counters) -> CoreSample | None:
    """Return the load between two readings, or None if no time has passed or the counters were reset."""
    cpus, columns = shares(before, after)
    switches = after.context_switches - before.context_switches
    if not cpus or switches < 0 or after.time <= before.time:
        return None
    user, system, irq, iowait, steal = (bytes(map(float.__round__, column)) for column in columns)
    return CoreSample(after.time, cpus, user, system, irq, iowait, steal, switches / (after.time - before.time))


async def sample_cores(host: Host, interval: Callable[[], float] = lambda: 1.0) -> AsyncGenerator[CoreSample, None]:
    """Yield a sample every `interval()` seconds until the connection is lost. Use it in `contextlib.aclosing`.

    The first sample comes within a fifth of a second, so that a screen has something to show.
    """
    host.log("sample /proc/stat with awk")
    shell = await host.shell(SCRIPT)
    try:
        before = None
        next_reading = next_heartbeat = time.monotonic()
        _send_heartbeat(shell, 0)
        while True:
            shell.channel.write(b"\n")
            text = await shell.read_until(b"\n\n")
            if text is None:
                raise Unreachable(f"{host.name}: the connection was lost")
            after = parse_stat(text, time.time())
            if before and (sample := core_sample(before, after)):
                yield sample
            interval_s = interval() if before else min(_FIRST_INTERVAL_S, interval())
            now = time.monotonic()
            next_reading = max(next_reading + interval_s, now + _SHORTEST_INTERVAL_S)
            if next_reading >= next_heartbeat:
                _send_heartbeat(shell, next_reading - now)
                next_heartbeat = now + link_timeout() / _HEARTBEATS_PER_TIMEOUT
            before = after
            await asyncio.sleep(next_reading - now)
    finally:
        shell.channel.close()


def _send_heartbeat(shell: Shell, pause_s: float) -> None:
    """Tell the sampler to end unless it hears from labctl within the link's time-out after a pause."""
    shell.channel.write(f"{math.ceil(pause_s + link_timeout())}\n".encode())
