"""A large import against `sqlite-utils insert` of the same file, and how long it keeps another writer waiting."""

import itertools
import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks._lab import own_lab
from benchmarks.figures import Figure
from labctl.history.store import History
from tests.support.processes import LABCTL

_CASES, _ROUNDS, _PROFILES = 500, 10, ("as-is", "hard")
_MOST_TIMES = 3
_MOST_MB = 200


@dataclass(frozen=True)
class _Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float
    longest_wait_s: float
    """How long another writer had to wait for the history."""


def measure(hosts: int = 20) -> list[Figure]:
    with own_lab() as folder:
        file = folder / "noise.csv"
        rows = _write_table(file, hosts)
        with History() as history:
            path = history.path
        plain = _usage([sys.executable, "-m", "sqlite_utils", "insert", folder / "plain.db", "t", file, "--csv"], path)
        ours = _usage([*LABCTL, "import", file], path)
        with History() as history:
            assert history.run_count(1) == rows
    ratio = ours.seconds / plain.seconds
    return [
        Figure(
            f"Importing {rows:,} rows, with the report",
            f"{ratio:.2f} times ({ours.seconds:.1f} s); CPU time {ours.cpu_seconds / plain.cpu_seconds:.2f} times",
            f"`sqlite-utils insert`: {plain.seconds:.1f} s, {plain.cpu_seconds:.1f} s of CPU",
            f"at most {_MOST_TIMES} times",
            ratio <= _MOST_TIMES,
        ),
        Figure(
            "Peak memory of that import",
            f"{ours.megabytes:.0f} MB",
            "",
            f"under {_MOST_MB} MB",
            ours.megabytes < _MOST_MB,
        ),
        Figure(
            "Another writer's longest wait during that import",
            f"{ours.longest_wait_s / ours.seconds:.1%} ({ours.longest_wait_s:.1f} s)",
            "the import's time",
            "brief (at most 10%)",
            ours.longest_wait_s <= ours.seconds / 10,
        ),
    ]


def _write_table(file: Path, hosts: int) -> int:
    """Write a table of noise in which each row is a run, and return its number of rows."""
    source = random.Random(1)
    with file.open("w") as table:
        table.write("experiment,host,case,profile,round,metric,value\n")
        for host, case, round, profile in itertools.product(range(hosts), range(_CASES), range(_ROUNDS), _PROFILES):
            table.write(f"e,h{host},c{case},{profile},{round + 1},tps,{1000 * source.lognormvariate(0, 0.03):.2f}\n")
    return hosts * _CASES * _ROUNDS * len(_PROFILES)


def _usage(command: list[str | Path], history: Path) -> _Usage:
    """Run a command, and meanwhile take the history's write lock 20 times a second."""
    start, longest_wait_s = time.perf_counter(), 0.0
    with (
        closing(sqlite3.connect(history, timeout=600, isolation_level=None)) as other_writer,
        subprocess.Popen(command, stdout=subprocess.DEVNULL) as process,
    ):
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            asked = time.perf_counter()
            other_writer.executescript("BEGIN IMMEDIATE; ROLLBACK")
            longest_wait_s = max(longest_wait_s, time.perf_counter() - asked)
            time.sleep(0.05)
    _, status, usage = ended
    assert status == 0, command
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return _Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6, longest_wait_s)
