"""Whether labctl measures the same as bare pgbench, and how much of `quick` is not measuring."""

import asyncio
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

from benchmarks._lab import cpu_seconds, own_lab, wait_until_measuring
from benchmarks.figures import Figure
from labctl.analysis import stats
from labctl.analysis.compare import compare
from labctl.experiment.plan.schedule import profile_order
from labctl.history.store import History
from labctl.hosts.host import Host
from labctl.model.results import Metric, Run
from labctl.recipe.loading import load_recipe
from tests.support.experiments import runs_of, worker_pid
from tests.support.postgres import users_server
from tests.support.processes import LABCTL, labctl

ROUNDS, WARMUP_S, SECONDS = 20, 1, 5


def measure() -> list[Figure]:
    with own_lab() as folder:
        return [_quick(), *asyncio.run(_against_bare(folder))]


def _quick() -> Figure:
    labctl("run", "quick", "--rounds", 1, "--set", "duration=1")
    recipe = load_recipe("quick")
    with History() as history:
        profiles = history.experiment(1).profile_names  # a host that can't harden gets one more
    useful = recipe.rounds * len(profiles) * sum(case.params.warmup + case.params.duration for case in recipe.cases)
    start = time.perf_counter()
    labctl("run", "quick")
    total = time.perf_counter() - start
    share = 1 - useful / total
    what = "Wall time of `quick` outside warm-up and measurement"
    return Figure(what, f"{share:.1%} ({total - useful:.1f} s of {total:.1f} s)", "", "at most 10%", share <= 0.1)


async def _against_bare(folder: Path) -> list[Figure]:
    """Compare pgbench under labctl with the same command run bare, on one running server."""
    async with Host("local") as host, users_server(host) as (_, owner):
        settings = [f"server.address={owner.address}", f"server.user={owner.user}", "server.settings={}"]
        settings += ["scale=2", f"warmup={WARMUP_S}", f"duration={SECONDS}"]
        command = [*LABCTL, "run", "quick", "-pas-is", "--rounds=1", *(f"--set={setting}" for setting in settings)]
        # In a thread, so that the heartbeat of the server's folder goes on.
        return await asyncio.to_thread(_interleaved, command, folder)


def _interleaved(command: list[str], folder: Path) -> list[Figure]:
    stored = _under_labctl(command)[0].command
    runs, shares = [], []
    for round in range(1, ROUNDS + 1):
        for side in profile_order(["bare", "labctl"], round, 1):
            if side == "bare":
                tps = Metric(_bare(stored, folder), "higher")
            else:
                run, share = _under_labctl(command)
                tps = run.metrics["tps"]
                shares.append(share)
            runs.append(Run("local", "pgbench", side, round, metrics={"tps": tps}, headline="tps"))
    (comparison,) = compare(runs, "bare")
    met = True if comparison.low >= 0.99 else False if comparison.high < 0.99 else None
    measured = f"{comparison.relative:.3f} ({comparison.low:.3f} to {comparison.high:.3f}, {ROUNDS} rounds)"
    share = stats.mean(shares)
    return [
        Figure(
            "pgbench's TPS under labctl", measured, f"bare: {comparison.baseline_value:,.0f} tps", "at least 0.99", met
        ),
        Figure(
            "The share of the host's CPU that worker and display took meanwhile",
            f"{share:.2%}",
            "",
            "under 1%",
            share < 0.01,
        ),
    ]


def _under_labctl(command: list[str]) -> tuple[Run, float]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as display:
        id = int(next(found[1] for line in display.stderr if (found := re.match(r"Experiment (\d+)", line))))
        wait_until_measuring(id)
        processes = (worker_pid(id), display.pid)
        before = sum(map(cpu_seconds, processes))
        time.sleep(SECONDS - 2)
        share = (sum(map(cpu_seconds, processes)) - before) / (SECONDS - 2) / os.cpu_count()
        display.communicate()
    return runs_of(id)[0], share


def _bare(stored: str, folder: Path) -> float:
    """Return the TPS of bare pgbench. It runs a second longer, since pgbench may not report its last second."""
    argv = shlex.split(stored)
    argv[argv.index("-T") + 1] = str(WARMUP_S + SECONDS + 1)
    progress = subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=True).stderr
    rates = [float(rate) for rate in re.findall(r"progress: \S+ s, (\S+) tps", progress)]
    return stats.mean(rates[WARMUP_S : WARMUP_S + SECONDS])
