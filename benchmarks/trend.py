"""`trend` and `history` over ten years of nights, against one year."""

import random
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

from benchmarks.figures import Figure
from benchmarks.history import LABCTL, PROFILES, START, run_record, timed_run
from labctl.history.store import History
from labctl.history.writer import Recorder, add_experiment
from labctl.model.experiment import Experiment, HostRecord
from labctl.model.results import Metric, Profile

NIGHTS, ROUNDS, NIGHTS_PER_KERNEL = 365, 6, 60
COMMANDS = {"trend": (12, 3), "history": (1.5, 9)}
"""Each command's target, and how often it is timed."""


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="labctl-bench-", dir="/var/tmp") as name:
        small, large = Path(name) / "small", Path(name) / "large"
        _fill(small, NIGHTS)
        _fill(large, 10 * NIGHTS)
        for command, (target, repeats) in COMMANDS.items():
            times = [[timed_run([*LABCTL, command], home)[0] for home in (small, large)] for _ in range(repeats)]
            few, many = map(min, zip(*times, strict=True))
            yield Figure(
                f"`labctl {command}` over {10 * NIGHTS:,} experiments, best of {repeats}",
                f"{many / few:.2f} times ({many:.2f} s)",
                f"{few:.2f} s over {NIGHTS}",
                f"at most {target} times",
                many / few <= target,
            )


def _fill(home: Path, nights: int) -> None:
    """Store nights that differ by 2%, with a new kernel now and then that moves the throughput by 10%."""
    chance = random.Random(1)
    # Checking the whole file before each new experiment would make this take minutes.
    with History(home / "history.db") as history, history.db.transaction(), mock.patch.object(history.db, "check"):
        for night in range(nights):
            started, kernel = START + night * 86400, night // NIGHTS_PER_KERNEL
            level = chance.gauss(1 - kernel % 2 / 10, 0.02)
            facts = {"machine_id": "1" * 32, "hostname": "db1", "kernel": f"6.1.{kernel}"}
            host = HostRecord("db1", tuple(map(Profile, PROFILES)), "done", ended=started, facts=facts)
            id = add_experiment(history, Experiment("cost", (host,), PROFILES[0], started, rounds=ROUNDS))
            recorder = Recorder(history, id, "db1")
            for round in range(1, ROUNDS + 1):
                for profile in PROFILES:
                    run = run_record(chance, round, profile, 0)
                    throughput = Metric(run.metrics["tps"].value * level, "higher")
                    recorder.add_run(replace(run, metrics={**run.metrics, "tps": throughput}))
