"""What watching costs: the sampler on the host, and the worker on the controller."""

import contextlib
import shutil
import subprocess
import time
from pathlib import Path

from benchmarks._lab import IDLE_RECIPE, cpu_seconds, large_host_environment, own_lab, wait_until_measuring
from benchmarks.figures import Figure
from labctl.hosts import sampler
from tests.support.experiments import worker_pid
from tests.support.processes import labctl
from tests.support.sshd import fleet

SECONDS = 30


def measure() -> list[Figure]:
    return [_sampler(), _worker(1), _worker(8)]


def _sampler() -> Figure:
    what, target = "The sampler's CPU for each sample", "no more than mpstat, and no new process"
    if not shutil.which("mpstat"):
        return Figure(what, "not measured: mpstat (sysstat) is not installed", "", target, None)
    quiet = {"stdout": subprocess.DEVNULL}
    with (
        subprocess.Popen(["sh", "-c", sampler.SCRIPT], stdin=subprocess.PIPE, bufsize=0, **quiet) as ours,
        subprocess.Popen(["mpstat", "-P", "ALL", "1"], **quiet) as theirs,
    ):
        readings = []
        for seconds in (2, SECONDS):
            for _ in range(seconds):
                ours.stdin.write(b"\n")
                time.sleep(1)
            # Any child that it had started and waited for would have had page faults.
            child_faults = int(Path(f"/proc/{ours.pid}/stat").read_text().split()[10])
            readings.append((cpu_seconds(ours.pid), cpu_seconds(theirs.pid), child_faults))
        theirs.terminate()
    own, other, forked = (after - before for before, after in zip(*readings, strict=True))
    measured = f"{own / other:.2f} times ({own / SECONDS * 1e3:.2f} ms), {'with' if forked else 'no'} new processes"
    return Figure(
        what, measured, f"`mpstat -P ALL 1`: {other / SECONDS * 1e3:.2f} ms", target, own <= other and not forked
    )


def _worker(count: int) -> Figure:
    with (
        own_lab() as folder,
        fleet(folder, count, large_host_environment(folder)) as config,
        contextlib.ExitStack() as stack,
    ):
        (folder / "idle.toml").write_text(IDLE_RECIPE.format(rounds=1, seconds=10 * SECONDS))
        hosts = [f"-Hh{number}" for number in range(1, count + 1)]
        id = int(labctl("run", folder / "idle.toml", "-F", config, *hosts, "--detach").stdout)
        stack.callback(labctl, "stop", id)
        wait_until_measuring(id)
        time.sleep(2)
        before = cpu_seconds(worker := worker_pid(id))
        time.sleep(SECONDS)
        share = (cpu_seconds(worker) - before) / SECONDS / count
    what = f"The worker's CPU for each 256-CPU host, with {count} over SSH"
    return Figure(what, f"{share:.2%} of a core", "", "at most 0.6%", share <= 0.006)
