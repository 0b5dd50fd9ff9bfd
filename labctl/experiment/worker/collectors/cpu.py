"""Where a host's CPU time went while a run was measured."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from labctl.analysis import stats
from labctl.hosts.host import Host
from labctl.hosts.sampler import Counters, parse_stat, shares
from labctl.model.results import CORE_SHARES, Metric

# The shell's parent, which is the worker or its SSH session, is the root of all that labctl runs on the host.
_READ = "echo $PPID; cat /proc/uptime; grep '^c' /proc/stat; cat /proc/[0-9]*/stat 2>/dev/null; exit 0"
_PROCESS = re.compile(r"(?m)^(\d+) \(.*\) \S (\d+)(?: \S+){9} (\d+) (\d+) (\d+) (\d+) ")
_TICKS_PER_S = 100
_KERNEL_THREADS = 2


@dataclass(frozen=True)
class CpuSnapshot:
    counters: Counters
    root: int
    parents: Mapping[int, int]
    ticks: Mapping[int, int]
    """Of each process, with those of the children that it has waited for."""

    def seconds_under(self, *roots: int) -> float:
        children = defaultdict(list)
        for pid, parent in self.parents.items():
            children[parent].append(pid)
        found, pending = set(), list(roots)
        while pending:
            if (pid := pending.pop()) not in found:
                found.add(pid)
                pending += children[pid]
        return sum(self.ticks.get(pid, 0) for pid in found) / _TICKS_PER_S


@dataclass(frozen=True)
class CpuUsage:
    """Between the end of the warm-up and the end of the run."""

    seconds: float
    cores: Mapping[int, Mapping[str, float]]
    """For each CPU, the percent of each of `CORE_SHARES`, and of `busy`."""
    context_switches: int
    server_cpu_s: float
    other_cpus: float
    """How many CPUs were kept busy by what is neither labctl's nor the kernel's."""

    def mean(self, share: str) -> float:
        return stats.mean([core[share] for core in self.cores.values()])

    @property
    def busiest(self) -> int:
        return max(self.cores, key=lambda cpu: self.cores[cpu]["busy"])

    def metrics(self, operations_per_s: float | None) -> dict[str, Metric]:
        values = {}
        if operations_per_s and self.server_cpu_s > 0:
            values["server_cpu_us_per_op"] = self.server_cpu_s / self.seconds / operations_per_s * 1e6
        values |= {f"cpu_{share}_percent": self.mean(share) for share in ("busy", *CORE_SHARES)}
        values["busiest_core_percent"] = self.cores[self.busiest]["busy"]
        values["context_switches_per_s"] = self.context_switches / self.seconds
        return {name: Metric(round(value, 3), "lower") for name, value in values.items()}


async def read(host: Host) -> CpuSnapshot:
    return parse_reading(await host.output(_READ, label="read CPU times from /proc"))


def parse_reading(text: str) -> CpuSnapshot:
    root, uptime, rest = text.split("\n", 2)
    # The processes come last, and can name themselves anything.
    stat = re.split(r"(?m)^\d", rest, maxsplit=1)[0]
    processes = [list(map(int, fields)) for fields in _PROCESS.findall(rest)]
    return CpuSnapshot(
        parse_stat(stat, float(uptime.split()[0])),
        int(root),
        {pid: parent for pid, parent, *_ in processes},
        {pid: sum(times) for pid, _, *times in processes},
    )


def window(before: CpuSnapshot, after: CpuSnapshot, server_pid: int | None) -> CpuUsage | None:
    """None if it is too short for the kernel's clock to show anything."""
    seconds = after.counters.time - before.counters.time
    cpus, columns = shares(before.counters, after.counters)
    if seconds <= 0 or not cpus:
        return None
    rows = zip(cpus, *columns, strict=True)
    cores = {cpu: dict(zip(CORE_SHARES, it, strict=True), busy=sum(it[:3])) for cpu, *it in rows}
    server = [server_pid] if server_pid else []

    def used(*roots: int) -> float:
        return after.seconds_under(*roots) - before.seconds_under(*roots)

    working_cpus = sum(core["user"] + core["system"] for core in cores.values()) / 100
    other_cpus = working_cpus - used(after.root, _KERNEL_THREADS, *server) / seconds
    switches = after.counters.context_switches - before.counters.context_switches
    return CpuUsage(seconds, cores, switches, used(*server), max(0, other_cpus))
