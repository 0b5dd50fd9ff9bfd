"""A light recipe whose runs can be held, and what must be true after any experiment."""

import contextlib
import json
import os
import signal
import sqlite3
from pathlib import Path

from labctl import paths
from labctl.history.store import History
from tests.support.processes import labctl, processes_with, wait_until

# Runs are counted from 1. One for which there is a file `hold.N` stays until that goes; `fail.N` makes it fail.
_RECIPE = """
rounds = {rounds}
[[workloads]]
kind = "command"
name = "light"
warmup = 0
duration = 1
sample = '^rate (?P<rate>\\d+)'
metrics = [{{ name = "ops_per_s", pattern = '^total (\\d+)', better = "higher" }}]
run = '''
cd {folder}; echo >>runs; n=$(wc -l <runs)
echo rate 100
if [ -e hold.$n ]; then echo $$ >held.$n; while [ -e hold.$n ]; do sleep 0.1; echo rate 100; done; fi
if [ -e fail.$n ]; then echo it broke; exit 7; fi
sleep {seconds}
echo total {total}
'''
[profiles.as-is]
[profiles.again]
"""


class Light:
    def __init__(self, folder, rounds=3, seconds=0, total="100"):
        self.folder = Path(folder) / "light"
        self.folder.mkdir()
        self.path = self.folder / "light.toml"
        self.path.write_text(_RECIPE.format(folder=self.folder, rounds=rounds, seconds=seconds, total=total))

    def hold(self, run):
        (self.folder / f"hold.{run}").touch()

    def fail(self, *runs):
        for run in runs:
            (self.folder / f"fail.{run}").touch()

    def held(self, run):
        """Wait until that run has started, and return its shell's process id."""
        file = self.folder / f"held.{run}"
        return int(wait_until(lambda: file.exists() and file.read_text().strip()))

    def release(self, run):
        (self.folder / f"hold.{run}").unlink()

    def start(self, *args):
        return int(labctl("run", self.path, "--detach", *args).stdout)


def worker_pid(id):
    """Return the process id of this test's worker for an experiment, or None if it has ended."""
    return next(iter(processes_with(f"labctl.experiment.worker\0{id}\0", f"LABCTL_HOME={paths.home()}\0")), None)


def kill_worker(id):
    """Kill the experiment's worker. Return False if it had ended already."""
    if pid := worker_pid(id):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    ended(id)
    return bool(pid)


def ended(id):
    with History() as history:
        wait_until(lambda: history.experiment(id).status != "running", 180)
        return history.experiment(id)


def report(id="last"):
    return json.loads(labctl("report", id, "--format", "json").stdout)


def runs_of(id):
    with History() as history:
        return history.runs(id)


def assert_sound(id, light, host="local"):
    """Assert that the history is intact, that no partial run counts, and that no process or lock is left."""
    with contextlib.closing(sqlite3.connect(paths.history_file())) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
    counted = [run for run in runs_of(id) if run.status == "ok"]
    assert all(run.ended and run.metrics for run in counted)
    assert len({(run.host, run.case, run.profile, run.round) for run in counted}) == len(counted)
    wait_until(lambda: not processes_with(str(light.folder)) and not worker_pid(id))
    wait_until(lambda: json.loads(labctl("plan", light.path, "-H", host, "--json").stdout)["runnable"])
