"""Shared set-up for benchmarks: a temporary history, a stand-in large host, and a process's CPU and memory."""

import contextlib
import os
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from labctl.history.store import History
from tests.support.processes import wait_until

# Prints a sample each second, as a real workload does, and uses no CPU.
IDLE_RECIPE = """
rounds = {rounds}
[[workloads]]
kind = "command"
warmup = 0
duration = {seconds}
sample = '^rate (?P<rate>\\d+)'
run = '''perl -e '$| = 1; for (1 .. {seconds}) {{ sleep 1; print "rate $_\\n" }}' '''
"""


@contextlib.contextmanager
def own_lab() -> Iterator[Path]:
    """Yield a temporary folder that holds the history and the local host's data."""
    with tempfile.TemporaryDirectory(prefix="labctl-bench-", dir="/var/tmp") as name:
        Path(name).chmod(0o755)
        own = {"LABCTL_HOME": f"{name}/home", "LABCTL_HOST_DIR": f"{name}/host", "LABCTL_SSH_CONFIG": os.devnull}
        own["LABCTL_TEST_LOCK"] = Path(name).name
        with mock.patch.dict(os.environ, own):
            yield Path(name)


def large_host_environment(folder: Path, cpus: int = 256) -> str:
    """Return the environment for an sshd whose `awk` answers the sampler as a busy machine of that size would."""
    awk = folder / "bin" / "awk"
    awk.parent.mkdir()
    awk.write_text(
        f"#!/bin/sh\ncase $* in *version*) exit;; esac\n"
        f"PYTHONPATH={Path(__file__).parents[1]} exec {sys.executable} -m benchmarks._lab {cpus}\n"
    )
    awk.chmod(0o755)
    return f"PATH={awk.parent}:/usr/bin:/bin"


def wait_until_measuring(id: int) -> None:
    with History() as history:
        hosts = len(history.experiment(id).hosts)
        wait_until(lambda: [host.step for host in history.progress(id).values()] == ["measuring"] * hosts)


def cpu_seconds(pid: int) -> float:
    """Return the CPU time of all the process's threads, to the nanosecond."""
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def peak_memory(pid: int) -> int | None:
    """Return the process's peak memory in bytes, or None once it has ended."""
    with contextlib.suppress(OSError):
        if match := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(match[1]) * 1024
    return None


def _answer_as_a_large_host(cpus: int) -> None:
    ticks = [[random.randrange(10**8) for _ in range(10)] for _ in range(cpus)]
    for switches, _ in enumerate(sys.stdin):
        for counters in ticks:
            for column, most in enumerate((70, 0, 30, 10, 2, 1, 5, 1)):
                counters[column] += random.randint(most // 2, most)
        lines = [f"cpu{cpu} {' '.join(map(str, counters))}" for cpu, counters in enumerate(ticks)]
        print("\n".join(lines), f"ctxt {switches * 10**6}\n", sep="\n", flush=True)


if __name__ == "__main__":
    _answer_as_a_large_host(int(sys.argv[1]))
