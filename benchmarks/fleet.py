"""How `inspect` and reports grow with the number of hosts."""

import itertools
import os
import random
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks._lab import own_lab, peak_memory
from benchmarks.figures import Figure
from labctl.units import format_size
from tests.support.processes import LABCTL, labctl
from tests.support.sshd import fleet

_MOST_LINES = 60
_MOST_GROWTH = 12


@dataclass(frozen=True)
class _Usage:
    seconds: float
    cpu_seconds: float
    memory: int
    lines: int


def measure(inspected: int = 200, reported: int = 1000) -> list[Figure]:
    with own_lab() as folder:
        # As after an ordinary install, bytecode is cached.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
        return [*_inspect(folder, inspected), *_reports(folder, reported)]


def _usage(arguments: list[str]) -> _Usage:
    start = time.perf_counter()
    memory = 0
    with tempfile.TemporaryFile() as output, subprocess.Popen([*LABCTL, *arguments], stdout=output) as process:
        # Not `ru_maxrss`, which starts at the size of this process.
        while peak := peak_memory(process.pid):
            memory = peak
            time.sleep(0.01)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        lines = sum(1 for _ in output)
    assert status == 0, arguments
    return _Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, memory, lines)


def _medians(small: list[str], large: list[str], times: int) -> tuple[_Usage, _Usage]:
    """Return each command's run of median time. The commands alternate, after a call that warms the caches."""
    _usage(small)
    pairs = [(_usage(small), _usage(large)) for _ in range(times)]
    first, second = (sorted(usages, key=lambda usage: usage.seconds)[times // 2] for usages in zip(*pairs, strict=True))
    return first, second


def _inspect(folder: Path, count: int) -> list[Figure]:
    """The servers run on this machine too, so the time includes theirs. The CPU time is labctl's and `ssh -G`'s."""
    with fleet(folder, count) as config:
        one, many = _medians(*(["inspect", "-F", str(config), hosts] for hosts in ("h1", "h*")), times=3)
    what = f"`labctl inspect` on {count} like SSH hosts"
    growth = many.seconds / one.seconds
    return [
        Figure(f"Output of {what}", f"{many.lines} lines", "", f"at most {_MOST_LINES}", many.lines <= _MOST_LINES),
        Figure(
            f"Time of {what}",
            f"{growth:.1f} times ({many.seconds:.2f} s; the controller's CPU time is {many.cpu_seconds:.2f} s)",
            f"one host: {one.seconds:.2f} s",
            f"at most {_MOST_GROWTH} times",
            growth <= _MOST_GROWTH,
        ),
    ]


def _reports(folder: Path, count: int) -> list[Figure]:
    for hosts in (count // 10, count):
        (folder / "noise.csv").write_text(_noise(hosts))
        labctl("import", folder / "noise.csv")
    figures = []
    for format in ("text", "json"):
        few, many = _medians(*(["report", id, "--format", format] for id in ("1", "2")), times=1)
        time_growth, memory_growth = many.seconds / few.seconds, many.memory / few.memory
        figures.append(
            Figure(
                f"The full report on {count:,} hosts, as {format}",
                f"{time_growth:.1f} times the time ({many.seconds:.1f} s), "
                f"{memory_growth:.1f} times the memory ({format_size(many.memory)})",
                f"{count // 10} hosts: {few.seconds:.1f} s, {format_size(few.memory)}",
                f"at most {_MOST_GROWTH} times each",
                max(time_growth, memory_growth) <= _MOST_GROWTH,
            )
        )
    return figures


def _noise(hosts: int) -> str:
    """Return a table with ten cases, two profiles and three rounds for each host."""
    chance = random.Random(1)
    rows = [
        f"h{host},c{case},{profile},{round + 1},tps,{1000 * chance.lognormvariate(0, 0.03):.2f}\n"
        for host, case, round, profile in itertools.product(range(hosts), range(10), range(3), ("as-is", "hard"))
    ]
    return "host,case,profile,round,metric,value\n" + "".join(rows)
