"""The worker's memory in a run of ten times the usual length. Takes ten minutes, but hardly any CPU."""

import time

from benchmarks._lab import IDLE_RECIPE, large_host_environment, own_lab, peak_memory
from benchmarks.figures import Figure
from labctl.units import format_size
from tests.support.experiments import worker_pid
from tests.support.processes import labctl
from tests.support.sshd import fleet


def measure() -> list[Figure]:
    with own_lab() as folder, fleet(folder, 2, large_host_environment(folder)) as config:
        peaks = {}
        for host, seconds in (("h1", 60), ("h2", 600)):
            (folder / "idle.toml").write_text(IDLE_RECIPE.format(rounds=1, seconds=seconds))
            id = int(labctl("run", folder / "idle.toml", "-F", config, "-H", host, "--detach").stdout)
            peaks[worker_pid(id)] = 0
        while alive := {pid: peak for pid in peaks if (peak := peak_memory(pid))}:
            peaks |= alive
            time.sleep(0.2)
    usual, long = peaks.values()
    what = "The worker's peak memory in a 10-minute run on a 256-CPU host"
    measured = f"{long / usual:.2f} times ({format_size(long)})"
    return [Figure(what, measured, f"a 1-minute run: {format_size(usual)}", "at most 1.1 times", long <= 1.1 * usual)]
