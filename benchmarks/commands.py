"""How long commands take: `--help`, and `inspect` and `run` on many hosts."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks._lab import IDLE_RECIPE, own_lab, peak_memory
from benchmarks.figures import Figure
from labctl.units import format_size
from tests.support.experiments import ended, worker_pid
from tests.support.processes import LABCTL, labctl
from tests.support.sshd import fleet

HOSTS = [f"h{number}" for number in range(1, 65)]
_EMPTY_APP = "import typer\napp = typer.Typer({})\n@app.command()\ndef a(): pass\n@app.command()\ndef b(): pass\napp()"


def measure() -> list[Figure]:
    with own_lab() as folder:
        # As after an ordinary install, bytecode is cached.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
        figures = [_help()]
        with fleet(folder, len(HOSTS), settings="LogLevel VERBOSE") as config:
            os.environ["LABCTL_SSH_CONFIG"] = str(config)
            return [*figures, _inspect(folder), *_run(folder)]


def _medians(*commands: list[str], times: int) -> list[float]:
    """Return each command's median time. The commands alternate, and a first call of each warms the caches."""
    seconds: list[list[float]] = [[] for _ in commands]
    for _ in range(times + 1):
        for command, taken in zip(commands, seconds, strict=True):
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in seconds]


def _help() -> Figure:
    empty = [[sys.executable, "-c", _EMPTY_APP.format(option), "--help"] for option in ("", "rich_markup_mode=None")]
    ours, usual, plain = _medians([*LABCTL, "--help"], *empty, times=20)
    baseline = f"an empty typer app: {usual * 1e3:.0f} ms ({plain * 1e3:.0f} ms with plain help, as labctl has)"
    return Figure(
        "`labctl --help`",
        f"{ours / usual:.2f} times ({ours * 1e3:.0f} ms)",
        baseline,
        "at most 1.3 times",
        ours <= 1.3 * usual,
    )


def _inspect(folder: Path) -> Figure:
    times = 5
    many, one = _medians([*LABCTL, "inspect", *HOSTS], [*LABCTL, "inspect", HOSTS[0]], times=times)
    commands = (folder / HOSTS[-1] / "sshd.log").read_text().count("Starting session") / (times + 1)
    measured = f"{many / one:.1f} times ({many:.2f} s), {commands:g} command for each host"
    target = "at most 6 times; one command"
    return Figure(
        "`labctl inspect` on 64 SSH hosts",
        measured,
        f"one host: {one:.2f} s",
        target,
        many <= 6 * one and commands == 1,
    )


def _run(folder: Path) -> list[Figure]:
    (folder / "idle.toml").write_text(IDLE_RECIPE.format(rounds=3, seconds=2))
    seconds, memory = {}, {}
    for count in (8, 64):
        start = time.perf_counter()
        hosts = [f"-H{name}" for name in HOSTS[:count]]
        id = json.loads(labctl("run", folder / "idle.toml", *hosts, "-pas-is", "-pas-is", "--detach").stdout)
        worker = worker_pid(id)
        while peak := peak_memory(worker):
            memory[count] = peak
            time.sleep(0.1)
        seconds[count] = time.perf_counter() - start
        assert ended(id).status == "done"
    return [
        Figure(
            f"{what} of a light experiment on 64 SSH hosts",
            f"{values[64] / values[8]:.1f} times ({shown(values[64])})",
            f"8 hosts: {shown(values[8])}",
            "at most 8 times",
            values[64] <= 8 * values[8],
        )
        for what, values, shown in (("Time", seconds, "{:.1f} s".format), ("Worker's memory", memory, format_size))
    ]
